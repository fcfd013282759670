"""A bundle's claim against its own records: every honest export agrees with them, and no edited one does."""

import json
import tarfile
from pathlib import Path

import pytest
from click.testing import CliRunner
from inspect_ai.model import GenerateConfig, ModelConfig

from mlebench_inspect.attempts.conditions import Budget, Hardware
from mlebench_inspect.attempts.record import Draw, Tokens, Usage
from mlebench_inspect.attempts.store import Artifacts
from mlebench_inspect.benchmark import catalog
from mlebench_inspect.cli import main
from mlebench_inspect.models.counts import CallCounts
from mlebench_inspect.reports import ReportError, report_dfs
from tests.support.bundles import EditedBundle, contradictions, members
from tests.support.logs import HOUR, conditions, grid, write_log
from tests.support.made_up_study import MadeUpRun, without_scores

A, B, MEDIUM = "leaf-classification", "spooky-author-identification", "cassava-leaf-disease-classification"
FIRST_DRAW = Draw(reason="A bad node.", status="graded", score=0.5)
MINUTE = {"under": conditions(budget=Budget(seconds=60)), "hours": 0.01}
"""The limit in the plan of a `MadeUpRun`."""


def launch(path, competitions=(A,), seeds=1, first_seed=1, fields=None, **spec):
    """A log whose records know the size of their launch."""
    planned = {"planned_competitions": len(competitions), "planned_seeds": seeds, "first_seed": first_seed}
    records = grid(dict.fromkeys(competitions, ["nothing"] * seeds), **planned | (fields or {}))
    return write_log(path, records, **{"task_args": {"first_seed": first_seed}} | spec)


def shards(logs):
    for name in (A, B):
        for seed in (3, 7):
            launch(logs / f"{name}-{seed}.eval", [name], first_seed=seed)


def launched_twice(logs):
    launch(logs / "a.eval", [A, B])
    launch(logs / "b.eval", [A, B])


def two_splits(logs):
    launch(logs / "a.eval", [A, MEDIUM], seeds=2)


def unlike_launches(logs):
    small = conditions(hardware=Hardware(cpus=8, memory_gb=30), budget=Budget(seconds=12 * HOUR, steps=500))
    usual = {"under": conditions(budget=Budget(seconds=24 * HOUR, steps=500))}
    launch(logs / "a.eval", [A], fields={"under": small}, task_args={"steps": 500}, params={"drafts": 2})
    launch(logs / "b.eval", [B], fields=usual, model_generate_config=GenerateConfig(temperature=0.3))


def other_seeds_by_competition(logs):
    launch(logs / "a.eval", [A], seeds=2)
    launch(logs / "b.eval", [B], seeds=2, first_seed=5)


def a_gap_that_was_launched_again(logs):
    write_log(logs / "a.eval", grid({A: ["gold", "error"]}, planned_seeds=2))
    launch(logs / "b.eval", first_seed=2)


def launched_again_after_an_error(logs):
    write_log(logs / "a.eval", grid({A: ["error", "gold"], B: ["gold", "gold"]}, planned_seeds=2))
    launch(logs / "b.eval", seeds=2)


def a_dated_model(logs):
    launch(logs / "a.eval", model="lab/small-2024-08-06")


def killed(logs):
    without_scores(launch(logs / "a.eval", seeds=2, first_seed=5))


def records_without_a_first_seed(logs):
    write_log(logs / "a.eval", grid({A: ["gold", "gold"]}, planned_seeds=2, format=1), task_args={"first_seed": 5})


def one_attempt_on_another_machine(logs):
    records = grid({A: ["gold", "gold", "gold"]}, planned_seeds=3)
    records[0].conditions = conditions(hardware=Hardware(cpus=8, memory_gb=30), network=True)
    write_log(logs / "a.eval", records)


def a_solver_that_calls_another_model(logs):
    launch(logs / "a.eval", fields={"model_calls": {"lab/large": CallCounts()}})


def a_last_call_past_the_limit(logs):
    under = conditions(budget=Budget(tokens=990_000))
    launch(logs / "a.eval", fields={"under": under, "ended_by": "tokens", "usage": Usage(turns=50)})


def a_solver_that_went_past_the_limit(logs):
    under = conditions(budget=Budget(tokens=100_000))
    launch(logs / "a.eval", fields={"under": under, "ended_by": "tokens", "usage": Usage(turns=50)})


def amended_study_of_jobs(logs):
    run = MadeUpRun(logs, [A], first_seed=3)
    run.add([A, B], 2)
    for record in grid({A: ["gold", "nothing"], B: ["nothing", "gold"]}, **MINUTE):
        run.job(record)
    return run


def a_study_that_waits_for_a_new_draw(logs):
    run = MadeUpRun(logs, [A], seeds=2)
    run.launch([run.keep(each) for each in grid({A: ["gold", "nothing"]}, planned_seeds=2, **MINUTE)])
    run.redo(A, 2, "A bad node.")


MERGE_ALL = [
    f"--merge={name}"
    for name in ("hardware", "time limit", "step limit", "scaffold's steps", "aide.drafts", "temperature")
]


@pytest.mark.parametrize(
    ("write", "options", "caveats"),
    [
        (shards, [], {}),
        (shards, ["--seeds=1"], {"part": "first 1 of 2 seeds"}),
        (shards, ["--seeds=5", "--split=lite", "--label=baseline"], {}),
        (shards, ["--label=lab/small + ours"], {}),
        (launched_twice, [], {}),
        (launched_twice, ["--seeds=1"], {"part": "first 1 of 2 seeds"}),
        (two_splits, ["--split=lite", "--seeds=1"], {"part": "1 of 2 competitions, first 1 of 2 seeds"}),
        (unlike_launches, [], {}),
        (unlike_launches, MERGE_ALL, {}),
        (other_seeds_by_competition, ["--merge=first_seed"], {}),
        (other_seeds_by_competition, ["--pad-missing"], {}),
        (a_gap_that_was_launched_again, [], {}),
        (launched_again_after_an_error, ["--pad-missing"], {}),
        (a_dated_model, ["--label=lab/small + aide"], {}),
        (killed, ["--pad-missing"], {}),
        (records_without_a_first_seed, [], {}),
        (one_attempt_on_another_machine, [], {}),
        (a_solver_that_calls_another_model, [], {"other_models": "lab/large"}),
        (a_last_call_past_the_limit, [], {}),
        (a_solver_that_went_past_the_limit, [], {"over_limit": 1}),
        (amended_study_of_jobs, [], {}),
        (amended_study_of_jobs, ["--seeds=1"], {"part": "first 1 of 2 seeds"}),
        (a_study_that_waits_for_a_new_draw, ["--pad-missing"], {"redrawn": 1}),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_an_honest_export_agrees_with_its_records_and_its_row_has_the_caveats(
    mlebench, tmp_path, write, options, caveats
):
    write(tmp_path / "logs")
    mlebench("export", tmp_path / "logs", "--bundle", path := tmp_path / "a.zip", *options)
    assert contradictions(path) == []
    row = json.loads(members(path)["bundle.json"])["runs"][0]["row"]
    assert {name: row[name] for name in row.keys() - {"competitions", "seeds"} if not isinstance(row[name], dict)} == (
        caveats
    )
    tables = report_dfs(path, pad_missing=True)
    assert caveats.get("part", "") in tables["leaderboard"].run[0]
    assert ("A bad node." in " ".join(tables["notes"].note)) == ("redrawn" in caveats)


def test_one_log_of_a_study_says_which_part_it_is_and_carries_the_plan(mlebench, tmp_path):
    run = amended_study_of_jobs(tmp_path / "logs")
    mlebench("export", run.logs[-1], "--bundle", path := tmp_path / "a.zip")
    claim = EditedBundle(path).claim
    assert (contradictions(path), claim["row"]["part"]) == ([], "1 of 2 competitions, 1 of 2 seeds, namely 4")
    assert claim["study"][0]["additions"] == json.loads((run.folder / "study.json").read_text())["runs"][0]["additions"]
    checked = " ".join(CliRunner().invoke(main, ["check", str(path)]).output.split())
    assert f"The study's plan asked for 1 seed of {A} on 20" in checked and f"then 2 seeds of {A}, {B} on" in checked


def test_export_says_when_a_label_names_another_model(tmp_path):
    arguments = [launch(tmp_path / "a.eval"), "--bundle", tmp_path / "a.zip", "--label", "lab/tiny + aide"]
    assert "will not confirm it" in CliRunner().invoke(main, ["export", *map(str, arguments)]).stderr


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    """A study of jobs, so that only its plan says how large it is. Its attempt (A, 1) is a second draw."""
    folder = tmp_path_factory.mktemp("honest")
    run = MadeUpRun(folder, [A, B], seeds=2)
    calls = {"lab/small": CallCounts(), "lab/cheap (feedback)": CallCounts()}
    usage = Usage(by_model={"lab/small": Tokens(), "lab/cheap": Tokens()}, by_role={"feedback": Tokens()})
    under = conditions(budget=Budget(seconds=60, tokens=5000), image="cpu", weights=[], solver_source="abc")
    file = Artifacts(folder / "artifacts").add_bytes(b"id\n")
    fields = {"under": under, "hours": 0.01, "model_calls": calls, "usage": usage, "submission": file}
    records = grid({A: ["gold", "nothing"], B: ["nothing", "gold"]}, **fields)
    records[0].earlier_draws = [FIRST_DRAW]
    records[1].resumptions = 2
    for record in records:
        record.snapshots[-1].submission = file
        run.job(
            record,
            solver="aide",
            params={"drafts": 2},
            model_generate_config=GenerateConfig(temperature=0.3),
            model_roles={"feedback": ModelConfig(model="lab/cheap")},
        )
    result = CliRunner().invoke(main, ["export", str(folder), "--bundle", str(folder / "a.zip")])
    assert (result.exit_code, contradictions(folder / "a.zip")) == (0, []), result.output
    edited = EditedBundle(folder / "a.zip")
    edited.config["solver"] = {"solver": "mlebench_inspect/aide", "args": {"drafts": 2}}
    del edited.config["metadata"]
    assert contradictions(edited.save(folder / "b.zip")) == []
    return folder / "b.zip"


def swap_seeds(bundle):
    first, second = (bundle.files[f"run-1/{B}/seed-{seed}/attempt.json"] for seed in (1, 2))
    first["record"], second["record"] = second["record"], first["record"]


def best_seed_called_the_first(bundle):
    swap_seeds(bundle)
    bundle.cut(seeds=[1])
    bundle.claim["row"] |= {"part": "first 1 of 2 seeds", "resumed": None}


def another_model_everywhere(bundle):
    bundle.claim.update(model="lab/tiny", name="lab/tiny + aide", study=[])
    bundle.config["model"]["model"] = "lab/tiny"


def the_model_called_a_role(bundle):
    another_model_everywhere(bundle)
    bundle.claim["settings"]["feedback model"] = bundle.config["model_roles"]["feedback"]["model"] = "lab/small"


def claimed(name, value):
    def change(bundle):
        bundle.claim["settings"][name] = value
        if value is None:
            del bundle.claim["settings"][name]

    return change


def in_the_plan(**changes):
    return lambda bundle: bundle.claim["study"][0]["settings"].update(changes)


def in_one_record(*path, **changes):
    def change(bundle):
        part = bundle.record(B, 2)
        for name in path:
            part = part[name]
        part.update(changes)

    return change


UNTRUE = {
    "the model: it is claimed as lab/tiny, and the records name only lab/small.": another_model_everywhere,
    "the records name only lab/cheap, lab/small.": the_model_called_a_role,
    "its model is lab/small, and none is claimed": lambda bundle: bundle.claim.update(model=None, name="Ours"),
    "and the run's model is lab/small": lambda bundle: bundle.claim.update(name="lab/tiny + aide"),
    "and the run's solver is aide": lambda bundle: bundle.claim.update(name="lab/small + react"),
    "its solver is mlebench_inspect/aide, and mine is claimed": lambda bundle: bundle.claim.update(scaffold="mine"),
    "cost limit is claimed as 1 USD, and the records say not set": claimed("cost limit", "1 USD"),
    "step limit is claimed as 5, and the records say not set": claimed("step limit", "5"),
    "time limit is claimed as 1 min | 1 s, and": claimed("time limit", "1 min | 1 s"),
    "token limit is claimed as not set, and": claimed("token limit", None),
    "hardware is claimed as a laptop": claimed("hardware", "a laptop"),
    "edition is claimed as sealed": claimed("edition", "sealed"),
    "description is claimed as obfuscated, and the records say original": claimed("description", "obfuscated"),
    "solver source is claimed as def": claimed("solver source", "def"),
    "its temperature is 0.3, and 1 is claimed": claimed("temperature", "1"),
    "its temperature is 0.3, and not set is claimed": claimed("temperature", None),
    "it has no reasoning_effort, which is claimed as low": claimed("reasoning_effort", "low"),
    "its aide.drafts is 2, and 1 is claimed": claimed("aide.drafts", "1"),
    "its feedback model is lab/cheap, and not set is claimed": claimed("feedback model", None),
    "its time_limit is 30, and the records say 60": lambda bundle: bundle.config["eval_config"].update(time_limit=30),
    "its epochs is 1, and the bundle has 2": lambda bundle: bundle.config["eval_config"].pop("epochs"),
    "its gpus is 0, and the records say 1": lambda bundle: bundle.config["task"]["args"].update(gpus=0),
    "its competitions is": lambda bundle: bundle.config["task"]["args"].update(competitions=[A]),
    "run-config.yaml is missing": lambda bundle: bundle.files.pop("run-1/run-config.yaml"),
    "plan: its time_limit is 9": in_the_plan(time_limit=9),
    "plan: its token_limit is 9": in_the_plan(token_limit="all:9"),
    "plan: its aide.drafts is 9": in_the_plan(agent_args={"drafts": 9}),
    "plan: its feedback model is lab/large": in_the_plan(model_roles={"feedback": "lab/large"}),
    "plan: its agent is react": in_the_plan(agent="react"),
    "plan: its model is lab/tiny": in_the_plan(model="lab/tiny"),
    "not the run's competitions in high": lambda bundle: bundle.manifest.update(split="high"),
    "not the run's first 1": lambda bundle: bundle.manifest.update(first_seeds=1),
    f"{B}, seed 1: the record is that of seed 2": swap_seeds,
    "it ran version 2 of the task": in_one_record("conditions", task_version=2),
    "and a snapshot of the same file 9": in_one_record("snapshots", 0, score=9),
    "claimed (1) are not those of its record (0)": lambda bundle: bundle.record(A, 1).update(earlier_draws=[]),
    "claimed (1) are not those of its record (1)": lambda bundle: bundle.record(A, 1).update(earlier_draws=[{}]),
}
INCOMPLETE = {
    "only a part: 1 of 2 seeds, namely 2.": lambda bundle: (
        bundle.cut(seeds=[2]) or bundle.claim["earlier_draws"].clear()
    ),
    "only a part: first 1 of 2 seeds.": lambda bundle: bundle.cut(seeds=[1]),
    "only a part: 1 of 2 competitions.": lambda bundle: bundle.cut(competitions=[A]),
    "with attempts that were launched as seed 2": best_seed_called_the_first,
    f"network is claimed as off, and is on in ({B}, seed 2)": in_one_record("conditions", network=True),
    "time limit is claimed as 1 min, and is 24 h in": in_one_record("conditions", "budget", seconds=86400),
    "and is not set in": in_one_record("conditions", "budget", tokens=None),
    "and is 36 CPUs, 440 GB, 8 × A10 in": in_one_record("conditions", "hardware", gpus=8),
    "isolated is claimed as yes": in_one_record("conditions", isolated=False),
    "pretrained weights is claimed as none": in_one_record("conditions", weights=["a/b"]),
    "spent 86,400 of 60 seconds": in_one_record("spent", seconds=86400),
    "spent 6,000 of 5,000 tokens": in_one_record("spent", tokens=6000),
    "the records say lab/large.": in_one_record("usage", "by_model", **{"lab/large": {}}),
    "the records say lab/small.": in_one_record("model_calls", **{"lab/small (feedback)": {}}),
    "claimed (0) are not those of its record (1)": lambda bundle: bundle.claim.pop("earlier_draws"),
    "redrawn is claimed as absent": lambda bundle: bundle.claim["row"].pop("redrawn"),
    "resumed is claimed as absent": lambda bundle: (
        bundle.claim["row"].pop("resumed") and bundle.manifest.update(format=1)
    ),
}


def edited(path, change, folder):
    bundle = EditedBundle(path)
    change(bundle)
    return bundle.save(folder / "edited.zip")


@pytest.mark.parametrize("said", UNTRUE)
def test_a_claim_that_is_untrue_is_named_and_no_report_shows_it(honest, tmp_path, said):
    path = edited(honest, UNTRUE[said], tmp_path)
    assert said in "\n".join(contradictions(path))
    with pytest.raises(ReportError, match="contradicts itself"):
        report_dfs(path)


@pytest.mark.parametrize("said", INCOMPLETE)
def test_a_claim_that_leaves_something_out_is_named_and_a_report_shows_what(honest, tmp_path, said):
    path = edited(honest, INCOMPLETE[said], tmp_path)
    assert said in "\n".join(contradictions(path))
    tables = report_dfs(path)
    assert "not as claimed" in tables["leaderboard"].run[0] and said in " ".join(tables["notes"].note)


def test_second_draws_and_resumptions_show_in_the_claim_the_check_and_the_report(honest):
    claim = EditedBundle(honest).claim
    assert (claim["row"]["redrawn"], claim["row"]["resumed"]) == (1, 1)
    assert claim["earlier_draws"] == {f"{A}, seed 1": [FIRST_DRAW.model_dump()]}
    for command in ("check", "report"):
        output = " ".join(CliRunner().invoke(main, [command, str(honest)]).output.split())
        assert f"“A bad node.”: {A}, seed 1, draw 1 (score 0.5, no medal)" in output
        assert "1 attempt resumed after an interruption (2 resumptions in all)" in output


@pytest.mark.parametrize(
    ("seed", "notes", "holds"),
    [(1, ["Only the first 1 of 2 seeds are counted."], True), (1, [], False), (2, ["Only the first 1 of 2"], False)],
)
def test_a_released_bundle_may_be_cut_only_as_its_export_cut_it(tmp_path, seed, notes, holds):
    with tarfile.open(Path(__file__).parents[1] / "compatibility" / "c50acb4.tar.gz") as archive:
        archive.extract("finished.zip", tmp_path, filter="data")
    bundle = EditedBundle(tmp_path / "finished.zip")
    bundle.cut(seeds=[seed])
    bundle.manifest["first_seeds"] = 1
    bundle.claim["notes"] = notes
    assert (contradictions(bundle.save(tmp_path / "cut.zip")) == []) == holds


def all_of_lite_and_more(logs):
    launch(logs / "a.eval", [*catalog.split("lite"), MEDIUM])


def retried_on_another_version(logs):
    records = grid({A: ["gold", "gold"], B: ["gold", "gold"]}, planned_competitions=2, planned_seeds=2)
    write_log(logs / "a.eval", records)
    launch(logs / "b.eval", seeds=2, fields={"planned_competitions": 2, "under": conditions(competition_version=2)})


@pytest.mark.parametrize(
    ("write", "options", "holds"),
    [
        (all_of_lite_and_more, ["--split=lite"], True),
        (retried_on_another_version, [], True),
        (two_splits, ["--split=lite"], False),
    ],
)
def test_a_row_of_format_1_may_lack_competitions_only_if_none_was_picked(mlebench, tmp_path, write, options, holds):
    write(tmp_path / "logs")
    mlebench("export", tmp_path / "logs", "--bundle", tmp_path / "a.zip", *options)
    bundle = EditedBundle(tmp_path / "a.zip")
    bundle.manifest["format"] = 1
    parts = [run["row"].pop("part", None) for run in bundle.manifest["runs"]]
    bundle.claim["launched"] = None
    for name, content in bundle.files.items():
        if name.endswith("attempt.json"):
            content["record"]["format"] = 2
    assert any(parts) and (contradictions(bundle.save(tmp_path / "old.zip")) == []) == holds
