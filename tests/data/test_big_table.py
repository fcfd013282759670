import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlebench_inspect.data.big_table import BigTable
from mlebench_inspect.data.csv_text import write_csv
from mlebench_inspect.data.download import Download
from mlebench_inspect.data.splits import split_rows


def download_of(text, folder):
    with zipfile.ZipFile(folder / "download.zip", "w") as archive:
        archive.writestr("table.csv", text)
    return Download(folder / "download.zip", folder)


def ours(blocks):
    file = io.BytesIO()
    write_csv(file, blocks)
    return file.getvalue().decode()


def plain(table):
    return table.to_csv(index=False, lineterminator="\n")


texts = st.lists(st.sampled_from(["a", "é", " ", ",", '"', "\n", "\r\n"]), max_size=4).map("".join)


@given(st.lists(st.tuples(st.integers(-(2**63), 2**63 - 1), st.floats(), st.none() | texts, st.booleans())))
def test_rows_are_written_as_pandas_writes_them(rows):
    table = pd.DataFrame(rows, columns=["whole", "real", 'a "text", too', "truth"])
    table["single"] = np.linspace(0, 1, len(table), dtype=np.float32)
    assert ours([table[:0], table[:2], table[2:]]) == plain(table)


def test_floats_of_every_size_keep_pythons_notation():
    sizes = 10.0 ** np.arange(-25, 25)
    values = np.outer([1, -1, 0, -0.0, 1.5, *np.random.default_rng(0).normal(size=50)], sizes).ravel()
    table = pd.DataFrame({"value": values, "below": np.nextafter(values, 0), "rounded": values.round(6)})
    assert ours([table]) == plain(table)


def test_a_lone_carriage_return_is_quoted():
    assert ours([pd.DataFrame({"a": ["x\ry"], "b": [1]})]) == 'a,b\n"x\ry",1\n'


@settings(max_examples=10)
@given(
    st.lists(st.tuples(st.sampled_from(["7", "007", "-3", "7", "2.50", "", "NA"]), texts), min_size=3, max_size=20),
    st.integers(1, 7),
    st.integers(100, 900),
)
def test_tiny_blocks_and_piles_give_what_pandas_gives(tmp_path_factory, rows, block_rows, pile_bytes):
    text = plain(pd.DataFrame(rows, columns=["number", "text"]).reset_index())
    table = BigTable(download_of(text, tmp_path_factory.mktemp("big")), "table.csv", block_rows, pile_bytes)
    whole = pd.read_csv(io.StringIO(text))
    train, test = table.split(0.3)
    assert [ours(train), ours([test])] == [plain(part) for part in split_rows(whole, 0.3)]
    assert ours(table.blocks()) == plain(whole)


def test_one_late_gap_makes_earlier_integers_floats(tmp_path):
    table = BigTable(download_of("id,count\n1,5\n2,6\n3,\n", tmp_path), "table.csv", block_rows=1)
    assert ours(table.blocks()) == "id,count\n1,5.0\n2,6.0\n3,\n"


@pytest.mark.filterwarnings("ignore::pandas.errors.DtypeWarning")
def test_numbers_before_text_are_typed_in_pandas_own_blocks(tmp_path):
    # With 64 columns pandas types 8,192 rows at a time.
    text = "".join(f"{first}{',1' * 63}\n" for first in ["code", *["007"] * 8200, "x"])
    written = ours(BigTable(download_of(text, tmp_path), "table.csv").blocks())
    assert [line.partition(",")[0] for line in written.splitlines()[8192:8194]] == ["7", "007"]
    assert written == plain(pd.read_csv(io.StringIO(text)))
