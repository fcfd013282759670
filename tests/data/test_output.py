import re
from collections import defaultdict
from contextlib import closing

import pandas as pd
import pytest

from mlebench_inspect import prepare
from mlebench_inspect._util import disk
from mlebench_inspect.data.output import Output
from tests.support.miniatures import download_of
from tests.support.vectors import COMPETITIONS

TABLES_AND_FOLDERS = re.compile(r"/test_data/|/(metadata\.json|sample_submission\.csv|)$")


@pytest.mark.parametrize("competition", COMPETITIONS)
def test_the_order_of_writing_test_files_says_no_more_than_their_names(tmp_path, monkeypatch, competition):
    written = defaultdict(list)

    def noting(method):
        def noted(self, name, *rest):
            place = name.split("::")[0] if "::" in name else "/".join(name.split("/")[:2])
            written[self.root, place].append(name)  # The copy without leaks has a root of its own.
            return method(self, name, *rest)

        return noted

    monkeypatch.setattr(disk, "_THREADS", 1)
    monkeypatch.setattr(Output, "_pack", noting(Output._pack))
    monkeypatch.setattr(Output, "_path", noting(Output._path))
    prepare(competition, tmp_path, download_of(competition), verify=False)
    assert written
    for (_, place), names in written.items():
        if place.startswith("public/") and ("test" in place.lower() or place == "public/images"):
            files = [name for name in names if name != place and not TABLES_AND_FOLDERS.search(name)]
            assert files == sorted(files)


def test_a_template_over_an_absent_column_is_an_error(tmp_path):
    with closing(Output(tmp_path, tmp_path, "", "")) as out, pytest.raises(KeyError, match="id"):
        out.copy_each(pd.DataFrame({"other": [1]}), {"train/{id}.jpg": "public/{id}.jpg"})
