"""What the docs of 0.2.0 show to programs still works. Names and flags that they do not show may change."""

import inspect
from importlib import import_module

import click
import inspect_ai
import pytest
from inspect_ai.agent import agent, react
from inspect_ai.tool import bash

import mlebench_inspect
from mlebench_inspect import agent_tools, current_attempt, grade, place, prepare, toolkit, validate, validate_submission
from mlebench_inspect._util.exports import our_solvers
from mlebench_inspect.attempts.record import SearchNode
from mlebench_inspect.cli import main
from mlebench_inspect.reports import attempts_df, report_dfs, snapshots_df
from mlebench_inspect.sandboxes import workspace
from tests.support.attempts import COMPETITION, make_task, records, run_attempt
from tests.support.interrupting import COPY_SAMPLE
from tests.support.model_server import call, scripted_model

SPLITS = "dev full high lite medium practice small system_card"
NAMES = {
    "": (
        "Competition SearchNode agent_tools check_competition choose coding_agent current_attempt engineer_tools grade "
        "medals place prepare register status validate validate_submission view_image wait"
    ),
    ".tasks": f"custom familiarity {SPLITS}",
    ".solvers": "agent_tools aide baseline claude_code codex dummy engineer external mlab react",
    ".reports": "IncompleteRunError ReportError attempts_df comparison_dfs report_dfs snapshots_df",
    ".sandboxes": "workspace",
}
OPTIONS = (
    "edition description audits notebooks agent agent_args steps first_seed checkpoints sandbox image network cpus "
    "memory gpus prices"
)
ARGUMENTS = {
    **dict.fromkeys(SPLITS.split(), f"competitions data_dir {OPTIONS}"),
    "custom": f"path competitions split data_dir {OPTIONS}",
    "familiarity": "competitions data_dir split posts description window",
    "aide": "steps drafts debug_probability debug_depth timeout folds temperature data_preview",
    "react": "steps timeout compaction",
    "mlab": "steps retries recent_steps timeout temperature",
    "external": "agent args env build",
    "engineer": "timeout compaction reminders patience images",
    "claude_code": "patience attempts build options",
    "codex": "patience attempts build options",
    "baseline": "timeout",
    "dummy": "",
}
TOOLKIT = (
    "Competition Split KnownIssue Seal Generated competition Download Output TableSplit one_hot split_rows "
    "split_groups split_list Revision Rows numbers probabilities distribution integer_labels text_labels CsvFile "
    "Table Column InvalidSubmissionError accuracy macro_f1 matthews quadratic_kappa roc_auc mean_roc_auc log_loss "
    "multiclass_log_loss mae rmse mean_rmse mean_rmsle pearson mean_spearman metric Metric read_medal_table "
    "Leaderboard check_competition CompetitionCheckError"
)
SELECTING = "-c --competition-id --competition --lite --split -a --all -l --list --data-dir"
RUNNING = (
    "--agent --solver --model -c --competition --split --seeds --time-limit --token-limit --cost-limit --prices "
    "--model-role --sandbox --data-dir -T -S --log-dir --retries"
)
READING = "--split --pad-missing --seeds --merge --prices --label"
WRITING = "--published --json --csv --markdown --latex --html"
FLAGS = {
    "list": f"{SELECTING} --edition --faults --issues --json",
    "doctor": "--data-dir --json --model",
    "prepare": f"{SELECTING} --edition --archive --keep-raw --skip-verification -j --jobs",
    "verify": SELECTING,
    "new": (
        "--out --target --metric --positive --id-column --drop --file-column --split --by "
        "--test-size --seed --thresholds --leaderboard --title --description --encoding --decimal "
        "--time-format --hf-config --hf-split"
    ),
    "medal-table": "--kaggle --lower-is-better --higher-is-better --out",
    "check-competition": "-c --archive",
    "grade": "--submission --competition -c --output-dir --data-dir --edition",
    "grade-sample": "--data-dir --edition",
    "plan": f"{RUNNING} --like",
    "run": RUNNING,
    "status": "--watch --json",
    "show": "--seed --run --at --out --node",
    "regrade": "--data-dir --dry-run",
    "audit": "--judge --notebooks --only --again --data-dir",
    "report": f"{READING} {WRITING} --figures --figure-format --trees",
    "compare": f"{READING} {WRITING} --at --measure --allow-differences",
    "export": f"{READING} --out --bundle --no-submissions --overwrite",
    "check": "--data-dir",
    "published list": "",
    "published pull": "",
    "published rank": "--split -c",
    "image build": "--base --apptainer",
    "weights list": "",
    "weights pull": "",
    "weights remove": "--unused",
}


@pytest.mark.parametrize("package", NAMES)
def test_names_are_still_exported(package):
    module = import_module(f"mlebench_inspect{package}")
    assert set(NAMES[package].split()) <= {name for name in module.__all__ if hasattr(module, name)}


def test_the_toolkit_keeps_its_names():
    assert set(TOOLKIT.split()) <= {name for name in toolkit.__all__ if hasattr(toolkit, name)}


@pytest.mark.parametrize("name", ARGUMENTS)
def test_tasks_and_solvers_come_from_the_package_with_their_arguments_explained(name):
    function = getattr(mlebench_inspect, name)
    for argument in ARGUMENTS[name].split():
        assert argument in inspect.signature(function).parameters
        assert f"{argument}: " in function.__doc__


def test_every_task_and_solver_comes_from_the_package():
    offered = {*mlebench_inspect.tasks.__all__, *our_solvers()}
    assert offered <= {name for name in mlebench_inspect.__all__ if hasattr(mlebench_inspect, name)}


@pytest.mark.parametrize("words", FLAGS)
def test_commands_still_take_their_flags(words):
    command = main
    for word in words.split():
        command = command.get_command(click.Context(command), word)
    assert set(FLAGS[words].split()) <= {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}


def test_the_documented_functions_for_grading():
    file = prepare(COMPETITION, data_dir=None, archive=None, verify=True).sample_submission
    report = grade(file, COMPETITION)
    assert (report.status, report.score, report.any_medal, report.error) == ("graded", 0.5, False, None)
    assert (validate(file, COMPETITION), place(0.28, "spooky-author-identification").any_medal) == (None, True)


@agent
def my_agent():
    return react(tools=[bash(), validate_submission()])


@agent
def careful():
    return react(prompt="Validate every file that you write.", tools=agent_tools(timeout=3600))


@pytest.mark.parametrize("name", ["my_agent", "careful"])
def test_the_documented_agents(tmp_path, name):
    replies = [call("bash", command=COPY_SAMPLE), call("validate_submission"), call("submit", answer="Done.")]
    (log,) = inspect_ai.eval(make_task(agent=name), scripted_model(replies), log_dir=str(tmp_path), display="none")
    assert [record.status for record in records(log)] == ["graded"]


def test_the_documented_attempt_workspace_and_frames(tmp_path):
    async def act(_, state):
        attempt, box = current_attempt(), workspace()
        assert attempt.description.strip() in attempt.instructions == state.input_text
        assert attempt.machine in attempt.instructions
        assert (attempt.resumed, attempt.folder.is_dir(), attempt.meter.limit_steps(2)) == (False, True, 2)
        (attempt.folder / "log.jsonl").write_text("The solver's own file.")
        await box.env.write_file("train.py", f"import os; os.system({COPY_SAMPLE!r}); print('trained')")
        run = await box.run(["python", "train.py"], timeout=3600)
        assert (run.success, run.problem, run.output) == (True, None, "trained\n")
        file = (await attempt.validate(attempt.workspace.paths.submission, keep=True)).submission
        await attempt.choose(file)
        attempt.add_node(SearchNode(number=1, parent=None, stage="draft", plan="", buggy=False, submission=file))
        attempt.meter.count_step()
        assert (attempt.meter.steps_left(), attempt.meter.seconds_left() > 80_000) == (1, True)
        assert "1 step left" in attempt.meter.left()

    record = run_attempt(act, tmp_path)
    assert (record.error, record.search[0].test_score) == (None, 0.5)
    assert list(attempts_df(tmp_path, at="6h")["score"]) == list(snapshots_df(tmp_path)["score"])[-1:] == [0.5]
    assert len(report_dfs(tmp_path)["leaderboard"]) == 1
