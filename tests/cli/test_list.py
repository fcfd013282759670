import json
import subprocess
import sys

from inspect_ai.util import registry_info

from mlebench_inspect import prepare, solvers
from mlebench_inspect.benchmark.catalog import all_competitions
from tests.support.miniatures import FLAT, NESTED, TABLE, download_of, mlebench
from tests.support.vectors import unpack_prepared


def test_json_gives_the_facts_and_the_state_of_each_competition(data_dir):
    prepare(FLAT, archive=download_of(FLAT))
    unpack_prepared(TABLE, data_dir)
    (unpack_prepared(NESTED, data_dir) / "private" / "answers.csv").unlink()
    listing = json.loads(mlebench("list", "--json").stdout)
    rows = {row["id"]: row for row in listing["competitions"]}
    assert rows.keys() == all_competitions().keys()
    states = [rows[name]["state"] for name in (FLAT, TABLE, NESTED, "AI4Code")]
    assert states == ["verified", "unverified", "damaged", "missing"]
    assert (rows[NESTED]["split"], rows[NESTED]["metric"], rows[NESTED]["size_gb"]) == ("lite", "log loss", 0.85)
    assert "label leak" in [fault["kind"] for fault in rows[NESTED]["faults"]]
    assert listing["solvers"][0]["name"] == "mlebench_inspect/aide"


def test_the_table_has_one_whole_line_for_each(data_dir):
    lines = mlebench("list", "--lite").stdout.splitlines()
    (row,) = (line for line in lines if line.startswith(NESTED))
    assert all(cell in row for cell in ("lite", "Image Classification", "log loss", "850.0 MB", "missing", "leak"))
    assert f"0 of 22 prepared in {data_dir}" in lines
    assert "well-known file names" in mlebench("list", "-c", NESTED).stdout


def test_every_solver_is_listed():
    exported = [getattr(solvers, name) for name in solvers.__all__]
    registered = [each for each in exported if hasattr(each, "__wrapped__") and registry_info(each).type != "tool"]
    listed = json.loads(mlebench("list", "--json").stdout)["solvers"]
    assert (len(listed), listed[0]["name"]) == (len(registered), "mlebench_inspect/aide")
    for each in registered:
        assert {"name": registry_info(each).name, "summary": each.__doc__.splitlines()[0]} in listed


def test_listing_loads_neither_inspect_nor_the_other_slow_libraries():
    script = (
        "import sys; from mlebench_inspect.cli import main; main(['list'], standalone_mode=False); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split()
    assert "pandas" in loaded
    assert not {"inspect_ai", "sklearn", "kaggle", "datasets"} & set(loaded)


def test_help_names_the_commands_after_list_has_run():
    mlebench("list")
    assert "grade-sample" in mlebench("--help").stdout
