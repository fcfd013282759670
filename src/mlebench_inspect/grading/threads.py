"""Work on long columns: side by side, since Arrow and NumPy let go of the GIL, and in memory that is reused."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import pyarrow as pa

Part = TypeVar("Part")
Result = TypeVar("Result")


def side_by_side(work: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
    """The results of `work` on each part, in order, computed by one thread for each core."""
    if len(parts) < 2:
        return [work(part) for part in parts]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(work, parts))


def pooled_array(length: int, dtype: type[np.generic]) -> np.ndarray:
    """`np.empty` from Arrow's pool. NumPy gives large arrays back to the kernel, which then has to clear new pages."""
    return np.frombuffer(pa.allocate_buffer(length * np.dtype(dtype).itemsize), dtype)
