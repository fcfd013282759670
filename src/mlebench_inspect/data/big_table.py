"""A CSV table that is too large for memory, typed and split as if pandas had read it whole."""

import math
import pickle
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlebench_inspect.data.download import Download
from mlebench_inspect.data.splits import split_positions


class BigTable:
    """Reads the table once to count its rows and settle its types, and again for each use.

    Args:
        download: Holds the table.
        name: The table's member.
        block_rows: By default the size of the blocks in which pandas itself infers types.
        pile_bytes: About how much of a shuffled table is in memory at a time.
        options: For `pandas.read_csv`.
    """

    def __init__(
        self, download: Download, name: str, block_rows: int | None = None, pile_bytes: int = 256 << 20, **options: Any
    ) -> None:
        self._download, self._name, self._options = download, name, options
        width = len(download.table(name, nrows=0).columns)
        self._block_rows = block_rows or 1 << (max(2**20 // width - 1, 1).bit_length() - 1)
        self.rows, size = 0, 0
        found: dict[str, set[Any]] = defaultdict(set)
        for block in self._read():
            self.rows += len(block)
            size += block.memory_usage(deep=True).sum()
            for column, dtype in block.dtypes.items():
                found[column].add(dtype)
        self._piles = math.ceil(size / pile_bytes)
        # One missing cell makes a whole column of integers floats. Any other mixture keeps each block's values.
        self._common_types = {
            column: np.float64 if all(dtype.kind in "iuf" for dtype in dtypes) else object
            for column, dtypes in found.items()
            if len(dtypes) > 1
        }

    def _read(self) -> Iterator[pd.DataFrame]:
        with self._download.open(self._name) as content:
            yield from pd.read_csv(content, chunksize=self._block_rows, **self._options)

    def blocks(self) -> Iterator[pd.DataFrame]:
        """The rows in the file's order."""
        return (block.astype(self._common_types) for block in self._read())

    def split(self, test_size: float) -> tuple[Iterator[pd.DataFrame], pd.DataFrame]:
        """What `split_rows` gives, with the train part in blocks.

        Each row is dealt to the pile on disk that covers its new place, and each pile is then sorted in memory.
        """
        train, test = split_positions(self.rows, test_size)
        places = np.empty(self.rows, np.int64)
        places[train], places[test] = np.arange(len(train)), np.arange(-len(test), 0)
        pile_rows = math.ceil(len(train) / self._piles)
        folder = Path(tempfile.mkdtemp(dir=self._download.scratch))
        for block in self.blocks():
            block.index = places[block.index]
            for pile, rows in block.groupby(np.maximum(block.index // pile_rows, -1)):
                with (folder / str(pile)).open("ab") as file:
                    pickle.dump(rows, file, pickle.HIGHEST_PROTOCOL)
        train_piles = range(math.ceil(len(train) / pile_rows))
        return (_pick_up(folder / str(pile)) for pile in train_piles), _pick_up(folder / "-1")


def _pick_up(pile: Path) -> pd.DataFrame:
    parts = []
    with pile.open("rb") as file:
        while file.peek(1):
            parts.append(pickle.load(file))
    pile.unlink()
    return pd.concat(parts).sort_index()
