"""The table of conditions covers everything, and what it does not cover separates runs."""

import pytest
from pydantic import BaseModel

from mlebench_inspect._version import Package
from mlebench_inspect.attempts.conditions import (
    IGNORED_OPTIONS,
    RECORDED_OPTIONS,
    TABLE,
    Budget,
    Conditions,
    Context,
    Hardware,
    changed_conditions,
    labelled,
)
from mlebench_inspect.reports import attempts_df, comparison_dfs
from mlebench_inspect.tasks import custom, lite
from mlebench_inspect.tasks.options import Options
from tests.support.logs import attempt, conditions, write_log

SPOOKY = "spooky-author-identification"
CONTEXT = Context(steps_given=True, task_version="1", has_hiding=False, own_thresholds=None, agent_version=None)
FULL = conditions(
    hiding=2,
    image="full",
    image_digest="sha256:1",
    weights=["b", "a"],
    task_version=2,
    plugin=Package("extra", "1.0"),
    description="obfuscated",
    hardware=Hardware(cpus=36, memory_gb=439.6, gpus=1, gpu_model="A10", unenforced=["memory", "cpus"]),
    budget=Budget(
        seconds=5400, tokens=2_000_000, token_kind="output", usd=5, steps=9, other={"message": 3, "working": 60.5}
    ),
    solver_source="abc",
    model_facts="m: reasoning true",
)


def fields_of(model, prefix=""):
    for name, field in model.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from fields_of(field.annotation, f"{prefix}{name}.")
        else:
            yield prefix + name


def test_every_field_is_in_a_row_and_every_row_names_real_fields():
    in_rows = {field for condition in TABLE for field in condition.fields}
    other_limits = {f"budget.other.{kind}" for kind in ("message", "turn", "working")}
    assert in_rows == set(fields_of(Conditions)) - {"budget.other"} | other_limits
    assert len({condition.label for condition in TABLE}) == len(TABLE)


def test_every_option_of_a_task_is_recorded_or_ignored_for_a_reason():
    options = {*Options.model_fields, *lite.__signature__.parameters, *custom.__signature__.parameters} - {"others"}
    assert options <= RECORDED_OPTIONS | IGNORED_OPTIONS.keys()
    assert options >= RECORDED_OPTIONS
    assert not RECORDED_OPTIONS & IGNORED_OPTIONS.keys()


def test_labels_are_those_that_bundles_and_the_ids_of_exports_hold():
    assert list(labelled(FULL, CONTEXT).items()) == [
        ("time limit", "1.5 h"),
        ("token limit", "2,000,000 tokens"),
        ("tokens counted", "output"),
        ("cost limit", "5 USD"),
        ("step limit", "9"),
        ("message limit", "3"),
        ("working limit", "60.5"),
        ("hardware", "36 CPUs, 440 GB, 1 × A10"),
        ("unenforced limits", "cpus, memory"),
        ("network", "off"),
        ("sandbox", "docker"),
        ("isolated", "yes"),
        ("image", "full"),
        ("pretrained weights", "a, b"),
        ("task version", "2"),
        ("edition", "default"),
        ("obfuscated", "yes"),
        ("known leak", "hidden (version 2)"),
        ("data fingerprint", "f00d"),
        ("data verified", "yes"),
        ("description", "obfuscated"),
        ("competition version", "1"),
        ("plug-in", "extra 1.0"),
        ("image digest", "sha256:1"),
        ("package version", "0.1.0"),
        ("solver source", "abc"),
        ("model facts", "m: reasoning true"),
    ]


def test_a_field_that_is_in_no_row_separates_runs_and_bars_a_ranking(tmp_path):
    for amount in (1, 2):
        under = conditions(budget=Budget(other={"energy": amount}))
        write_log(tmp_path / f"{amount}.eval", [attempt(SPOOKY, 1, "gold", under=under)])
    assert attempts_df(tmp_path)["run"].nunique() == 2
    assert "pairs" not in comparison_dfs(tmp_path)


def test_an_option_that_is_in_no_row_separates_runs(tmp_path):
    for value in ("a", "b"):
        write_log(tmp_path / f"{value}.eval", [attempt(SPOOKY, 1, "gold")], task_args={"new_option": value})
    assert attempts_df(tmp_path)["run"].nunique() == 2


@pytest.mark.parametrize(
    ("before", "now", "changed", "barred"),
    [
        ({}, {}, [], False),
        ({}, {"weights": ["a"], "solver_source": "abc", "hiding": 0}, [], False),
        ({"data_fingerprint": None}, {}, [], False),
        ({"solver_source": "abc"}, {"solver_source": "def"}, ["solver source"], False),
        ({}, {"budget": Budget(seconds=86400, tokens=5)}, ["token limit"], False),
        ({}, {"data_fingerprint": "beef"}, ["data fingerprint"], True),
        ({}, {"edition": "sealed"}, ["edition"], True),
        ({}, {"competition_version": 2}, ["competition version"], True),
        ({}, {"hiding": 1}, ["known leak"], True),
        ({"hiding": 1}, {"hiding": 0}, ["known leak"], True),
    ],
)
def test_what_is_noted_and_what_is_rejected_when_an_attempt_resumes(before, now, changed, barred):
    rows = changed_conditions(conditions(**before), conditions(**now))
    assert ([row.label for row in rows], any(row.bars_resuming for row in rows)) == (changed, barred)
