"""pandas 2's default float parser, which can be wrong in the last digits. pandas 3.1 no longer has it."""

import re
from typing import Any

import numpy as np
import pandas as pd

from mlebench_inspect.data.download import Download

_DECIMAL = re.compile(r"\s*([+-]?)(\d*)\.?(\d*)(?:[eE]([+-]?\d+))?\s*")
_DIGITS_READ = 17


def inexact_float(text: str) -> float:
    """Sum the first 17 digits, leading zeros included, in floating point, then scale by a power of ten."""
    if not (parts := _DECIMAL.fullmatch(text)):
        return float(text)
    sign, whole, fraction, power = parts.groups()
    digits = (whole + fraction)[:_DIGITS_READ]
    exponent = int(power or 0) + len(whole) - len(digits)
    if abs(exponent) > 308:
        return float(text)
    number = 0.0
    for digit in digits:
        number = number * 10 + int(digit)
    number = number * float(10**exponent) if exponent > 0 else number / float(10**-exponent)
    return -number if sign == "-" else number


def inexact_table(download: Download, name: str, **options: Any) -> pd.DataFrame:
    """For the tables that the reference reads without asking for floats that survive a round trip."""
    table = download.table(name, **options)
    if floats := list(table.select_dtypes(float)):
        for column, texts in download.table(name, usecols=floats, dtype=str).items():
            codes, distinct = pd.factorize(texts)
            table[column] = np.array([*map(inexact_float, distinct), np.nan])[codes]  # a missing cell has the code -1
    return table
