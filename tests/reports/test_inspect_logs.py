import shutil
import zipfile

import pytest
from inspect_ai.log import EvalConfig, read_eval_log, write_eval_log
from inspect_ai.model import GenerateConfig, ModelConfig

from mlebench_inspect.attempts.conditions import Budget, Hardware
from mlebench_inspect.attempts.record import Spent
from mlebench_inspect.reports import attempts_df, report_dfs
from tests.support.logs import attempt, conditions, grid, write_log

A, B = "leaf-classification", "spooky-author-identification"


def medals(folder, **options):
    """By run, and then by competition and seed."""
    attempts = attempts_df(folder, **options)
    return {run: part.groupby("competition_id").any_medal.agg(list).to_dict() for run, part in attempts.groupby("run")}


def one_run(folder, **options):
    (run,) = medals(folder, **options).values()
    return run


def test_a_retried_attempt_counts_once(tmp_path):
    write_log(tmp_path / "z.eval", grid({A: ["gold"], B: ["error"]}), task_id="one")
    write_log(tmp_path / "a.eval", grid({A: ["gold"], B: ["silver"]}), task_id="one")
    assert one_run(tmp_path) == {A: [True], B: [True]}


def test_a_retry_that_was_cut_short_takes_nothing_away(tmp_path):
    write_log(tmp_path / "a.eval", grid({A: ["gold"], B: ["nothing"]}), task_id="one")
    write_log(tmp_path / "b.eval", grid({A: ["error"]}), competitions=[A, B], task_id="one")
    assert one_run(tmp_path) == {A: [True], B: [False]}


def test_copies_and_merged_shards_count_once(tmp_path):
    shutil.copy(write_log(tmp_path / "a.eval", grid({A: ["gold"]}), uuids=["a"]), tmp_path / "copy.eval")
    write_log(tmp_path / "b.json", grid({B: ["nothing"]}), uuids=["b"])
    assert one_run(tmp_path) == {A: [True], B: [False]}
    write_log(tmp_path / "merged.eval", grid({A: ["gold"], B: ["nothing"]}), uuids=["a", "b"])
    assert one_run(tmp_path) == {A: [True], B: [False]}


def test_repeats_are_further_seeds_in_the_order_of_launch(tmp_path):
    write_log(tmp_path / "z.eval", grid({A: ["gold", "nothing"]}), model_generate_config=GenerateConfig(seed=1))
    write_log(tmp_path / "a.eval", grid({A: ["bronze"]}), model_generate_config=GenerateConfig(max_connections=3))
    assert one_run(tmp_path) == {A: [True, False, True]}


def test_shards_merge_into_one_run(tmp_path):
    for number, (name, result) in enumerate([(A, "gold"), (B, "nothing"), (B, "gold"), (A, "gold")]):
        machine = Hardware(cpus=36, memory_gb=440 + number / 10)
        under = conditions(hardware=machine, data_fingerprint=name)
        arguments = {"competitions": name, "data_dir": f"/scratch/{number}"}
        write_log(tmp_path / str(number) / "log.eval", grid({name: [result]}, under=under), task_args=arguments)
    assert one_run(tmp_path) == {A: [True, True], B: [False, True]}


def test_an_error_is_a_gap_even_if_its_last_snapshot_won(mlebench, tmp_path):
    dead = attempt(B, 2, "gold", status="error", error="The container died.")
    write_log(tmp_path / "run.eval", [*grid({A: ["gold", "gold"], B: ["gold"]}), dead])
    error = mlebench("report", tmp_path, fails=True)
    assert f"seed 2 lacks 1 of 2: {B} (error) in run.eval first error: The container died." in error
    assert one_run(tmp_path, pad_missing=True) == {A: [True, True], B: [True, False]}


def test_the_denominator_is_the_plan(tmp_path):
    write_log(tmp_path / "run.eval", grid({A: ["gold"]}), competitions=[A, B], seeds=2)
    tables = report_dfs(tmp_path, pad_missing=True)
    assert tables["leaderboard"].low[0] == 25
    assert tables["statuses"].iloc[0][["planned", "missing"]].tolist() == [4, 3]


def test_a_later_launch_of_only_the_failed_competition_fills_its_gap(tmp_path):
    write_log(tmp_path / "a.eval", grid({A: ["nothing", "nothing"], B: ["error", "nothing"]}))
    write_log(tmp_path / "b.eval", grid({B: ["gold"]}))
    assert one_run(tmp_path) == {A: [False, False], B: [True, False]}
    assert report_dfs(tmp_path)["notes"].note.str.contains("made up for 1 attempt").any()


def test_a_launch_that_died_at_once_is_an_incomplete_seed_of_its_run(mlebench, tmp_path):
    write_log(tmp_path / "a.eval", grid({A: ["gold"], B: ["gold"]}))
    write_log(tmp_path / "b.eval", grid({A: ["error"], B: ["error"]}, conditions=None))
    assert "lab/small + aide, seed 2 lacks 2 of 2" in mlebench("report", tmp_path, fails=True)


@pytest.mark.parametrize(
    ("launch", "under", "mark"),
    [
        ({"model": "lab/large"}, {}, "lab/large + aide"),
        ({"solver": "react"}, {}, "lab/small + react"),
        ({"params": {"drafts": 9}}, {}, "[aide.drafts: 9]"),
        ({"model_generate_config": GenerateConfig(temperature=0.5)}, {}, "[temperature: 0.5]"),
        ({"model_roles": {"feedback": ModelConfig(model="lab/judge")}}, {}, "[feedback model: lab/judge]"),
        ({}, {"budget": Budget(seconds=6 * 3600)}, "[time limit: 6 h]"),
        ({}, {"hardware": Hardware(cpus=36, memory_gb=440)}, "no GPU]"),
        ({}, {"network": True}, "[network: on]"),
        ({"task_version": 2}, {"task_version": 2}, "[task version: 2]"),
        ({"task_version": "b"}, {}, "[task version: b]"),
        ({}, {"edition": "sealed"}, "[sealed edition]"),
        ({}, {"description": "obfuscated"}, "[obfuscated: yes]"),
        ({}, {"description": "brief"}, "[data: variant 2]"),
        ({}, {"data_fingerprint": "beef"}, "[data: variant 2]"),
    ],
)
def test_other_settings_make_another_run_and_its_label_says_which(tmp_path, launch, under, mark):
    write_log(tmp_path / "a.eval", grid({A: ["nothing"]}))
    write_log(tmp_path / "b.eval", grid({A: ["gold"]}, under=conditions(**under)), **launch)
    runs = medals(tmp_path)
    assert len(runs) == 2
    assert [run for label, run in runs.items() if label.endswith(mark)] == [{A: [True]}]


def test_pretrained_weights_separate_runs_and_bar_a_ranking(mlebench, tmp_path):
    for name, weights in {"a": ["x", "y"], "b": ["y", "x"], "c": []}.items():
        write_log(tmp_path / f"{name}.eval", grid({A: ["gold"]}, under=conditions(weights=weights)))
    assert medals(tmp_path) == {
        "lab/small + aide [pretrained weights: none]": {A: [True]},
        "lab/small + aide [pretrained weights: x, y]": {A: [True, True]},
    }
    assert "Not ranked: these runs differ in pretrained weights." in mlebench("compare", tmp_path)


def test_a_launch_from_before_a_setting_was_recorded_joins_the_same_command(tmp_path):
    new = {"task_args": {"pace": "even"}, "task_args_passed": {}, "defaults": {"steps": 5, "memory": True}}
    write_log(tmp_path / "old.eval", grid({A: ["gold"]}), defaults={"steps": 5})
    write_log(tmp_path / "new.eval", grid({A: ["nothing"]}, under=conditions(weights=["x"])), **new)
    assert one_run(tmp_path) == {A: [True, False]}
    (note,) = report_dfs(tmp_path)["notes"].note[1:]
    assert "did not record aide.memory, pretrained weights, task.pace" in note
    write_log(tmp_path / "other.eval", grid({A: ["nothing"]}, under=conditions(weights=[])), **new)
    assert len(medals(tmp_path)) == 3


def test_an_argument_that_was_switched_off_is_not_taken_for_its_default(tmp_path):
    write_log(tmp_path / "a.eval", grid({A: ["gold"]}), params={"steps": None})
    write_log(tmp_path / "b.eval", grid({A: ["gold"]}), defaults={"steps": 5})
    assert len(medals(tmp_path)) == 2


def test_a_run_that_an_older_version_began_stays_one_run(tmp_path):
    write_log(tmp_path / "a.eval", grid({A: ["gold"], B: ["error"]}), task_id="one")
    finished = [attempt(A, 1, "gold"), attempt(B, 1, "gold", under=conditions(weights=["x"]))]
    write_log(tmp_path / "b.eval", finished, task_id="one")
    assert medals(tmp_path) == {"lab/small + aide": {A: [True], B: [True]}}
    assert not report_dfs(tmp_path)["notes"].note.str.contains("differ").any()


def test_what_inspect_itself_changed_is_read(tmp_path):
    approval = {"approvers": [{"name": "auto", "tools": "bash"}]}
    write_log(tmp_path / "a.eval", grid({A: ["gold"]}), config=EvalConfig(epochs=1, approval=approval))
    write_log(tmp_path / "b.eval", grid({A: ["gold"]}))
    log = read_eval_log(write_log(tmp_path / "c.eval", grid({A: ["gold"]})))
    change = {"changes": [{"config": "eval", "name": "time_limit", "value": 9}], "scope": "task"}
    updates = {"config_updates": [change | {"provenance": {"author": "someone"}}]}
    write_eval_log(log.model_validate(dict(log) | updates), tmp_path / "c.eval")
    labels = " ".join(medals(tmp_path))
    assert len(medals(tmp_path)) == 3 and "approvers" in labels and "time_limit changed while running: to 9" in labels


def test_other_thresholds_for_a_private_competition_make_another_run(tmp_path):
    for name in (A, B):
        write_log(tmp_path / f"{name}.eval", [attempt(name, 1, "gold", competition_id="churn")])
    assert len(medals(tmp_path)) == 2


def test_a_setting_can_be_merged_and_the_report_says_so(mlebench, tmp_path):
    write_log(tmp_path / "a.eval", grid({A: ["nothing"]}))
    write_log(tmp_path / "b.eval", grid({B: ["gold"]}, under=conditions(hardware=Hardware(cpus=8, memory_gb=64))))
    assert one_run(tmp_path, merge=["hardware"]) == {A: [False], B: [True]}
    assert "differ in hardware are merged" in mlebench("report", tmp_path, "--merge", "hardware")
    assert "They have: data, first_seed, hardware" in mlebench("report", tmp_path, "--merge", "gpu", fails=True)


@pytest.mark.parametrize("merge", [[], ["data"]])
def test_two_versions_of_a_competition_are_never_seeds_of_one_run(tmp_path, merge):
    write_log(tmp_path / "a.eval", grid({A: ["nothing"]}))
    write_log(tmp_path / "b.eval", grid({A: ["gold"]}, under=conditions(competition_version=2)))
    assert list(medals(tmp_path, merge=merge).values()) == [{A: [False]}, {A: [True]}]


def test_a_retry_after_an_upgrade_does_not_pool_two_versions(tmp_path):
    newer = conditions(competition_version=2)
    write_log(tmp_path / "a.eval", [attempt(A, 1, "nothing"), attempt(A, 2, "gold", under=newer)])
    assert list(medals(tmp_path).values()) == [{A: [True]}, {A: [False]}]


def test_what_weakens_a_result_is_noted(tmp_path):
    weak = conditions(isolated=False, data_verified=False, description="brief")
    write_log(tmp_path / "a.eval", [attempt(A, 1, "gold", under=weak), attempt(A, 2, "gold")])
    notes = " ".join(report_dfs(tmp_path)["notes"].note)
    assert all(part in notes for part in ("without isolation", "not verified", "our brief", "differ in: description"))


def test_spending(tmp_path):
    write_log(tmp_path / "a.eval", grid({A: ["gold", "nothing"], B: ["silver", "invalid"]}, hours=5))
    unpriced = attempt(B, 1, "gold", spent=Spent(tokens=5))
    write_log(tmp_path / "b.eval", [attempt(A, 1, "gold"), unpriced], model="lab/unpriced")
    spending = report_dfs(tmp_path)["spending"]
    assert spending.iloc[0].tolist()[1:] == [1_800_000, 200_000, 20, 20, 2, 10]
    assert spending.iloc[1][["usd", "usd_per_medal"]].isna().all()


def test_logs_of_other_tasks_are_passed_over_and_damaged_ones_are_not(mlebench, tmp_path):
    foreign = write_log(tmp_path / "foreign.eval", grid({A: ["gold"]}), metadata=None)
    assert "Not a log of an MLE-bench task" in mlebench("report", foreign, fails=True)
    ours = write_log(tmp_path / "ours.eval", grid({A: ["nothing"]}))
    assert one_run(tmp_path) == {A: [False]}
    (tmp_path / "cut.eval").write_bytes(ours.read_bytes()[:500])
    assert "cut.eval cannot be read" in mlebench("report", tmp_path, fails=True)


def test_transcripts_are_never_read(mlebench, tmp_path):
    whole = write_log(tmp_path / "whole.eval", grid({A: ["gold"]}))
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(tmp_path / "hollow.eval", "w") as hollow:
        assert any(name.startswith("samples/") for name in source.namelist())
        for name in source.namelist():
            hollow.writestr(name, "not JSON" if name.startswith("samples/") else source.read(name))
    assert mlebench("report", hollow.filename) == mlebench("report", whole)


def test_a_custom_competition_is_labelled_and_placed_by_its_own_thresholds(tmp_path):
    facts = {"competition_id": "churn", "category": "Tabular", "medal_source": "model pool"}
    write_log(tmp_path / "a.eval", [attempt(A, 1, "nothing", [(1, "silver")], **facts)])
    tables = report_dfs(tmp_path)
    assert tables["leaderboard"].run[0].endswith("[custom]") and tables["by_category"].category[0] == "Tabular"
    assert "The medals of churn are from a pool of models, not human." in tables["notes"].note.tolist()
    assert attempts_df(tmp_path, at="2h").medal[0] == "silver"


def test_a_given_temperature_is_another_run_than_aides_default_in_any_release(tmp_path):
    launches = {"0.2.0": {"defaults": {"temperature": 0.5}}, "now": {"defaults": {"temperature": "auto"}}}
    launches |= {"repeated": {"params": {"temperature": "auto"}}, "given": {"params": {"temperature": 0.5}}}
    for name, arguments in launches.items():
        write_log(tmp_path / f"{name}.eval", [attempt(A, 1, "gold")], **arguments)
    assert attempts_df(tmp_path)["run"].value_counts().to_dict() == {
        "lab/small + aide [aide.temperature: 0.5]": 3,
        "lab/small + aide [aide.temperature: 0.5, for reasoning models too]": 1,
    }


@pytest.mark.parametrize(("sources", "seeds"), [([None, "a", "a"], [3]), ([None, "a", "b"], [1, 1, 1])])
def test_a_launch_that_recorded_no_source_joins_the_newer_ones_if_they_agree(tmp_path, sources, seeds):
    for number, source in enumerate(sources):
        write_log(tmp_path / f"{number}.eval", [attempt(A, 1, "gold", under=conditions(solver_source=source))])
    assert attempts_df(tmp_path)["run"].value_counts().tolist() == seeds


def test_launches_of_three_releases_are_one_run(tmp_path):
    for number, recorded in enumerate([{}, {"weights": []}, {"weights": [], "solver_source": "a"}]):
        write_log(tmp_path / f"{number}.eval", [attempt(A, 1, "gold", under=conditions(**recorded))])
    assert attempts_df(tmp_path)["run"].value_counts().tolist() == [3]


def test_a_coding_agents_version_separates_runs(tmp_path):
    for version in ("2.1.0", "2.2.0"):
        record = attempt(A, 1, "gold", under=conditions(solver_source="a"), agent_version=version)
        write_log(tmp_path / f"{version}.eval", [record])
    assert attempts_df(tmp_path)["run"].nunique() == 2


def test_a_launch_that_died_at_once_belongs_to_the_edit_that_was_launched_next(tmp_path):
    write_log(tmp_path / "1.eval", [attempt(A, 1, "gold", under=conditions(solver_source="a"))])
    write_log(tmp_path / "2.eval", [], competitions=[A], seeds=1)
    write_log(tmp_path / "3.eval", [attempt(A, 1, "gold", under=conditions(solver_source="b"))])
    assert attempts_df(tmp_path)["run"].value_counts().tolist() == [1, 1]


@pytest.mark.parametrize(("source", "is_noted"), [(None, True), ("a", False)])
def test_seeds_that_an_earlier_release_may_have_replayed_are_pointed_out(tmp_path, source, is_noted):
    attempts = grid({A: ["gold", "gold"]}, under=conditions(solver_source=source))
    write_log(tmp_path / "log.eval", attempts, model_generate_config=GenerateConfig(cache=True))
    assert ("may only replay another" in " ".join(report_dfs(tmp_path)["notes"].note)) == is_noted
