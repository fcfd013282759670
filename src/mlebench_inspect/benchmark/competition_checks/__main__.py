"""The second preparation of a check: `python -m ... ID DATA_DIR [ARCHIVE]`."""

import sys
from pathlib import Path

from mlebench_inspect.benchmark import catalog
from mlebench_inspect.benchmark.competition_checks import prepare_with_hiding

if __name__ == "__main__":
    name, data_dir, *archive = sys.argv[1:]
    prepare_with_hiding(catalog.competition(name), Path(archive[0]) if archive else None, Path(data_dir))
