"""The solvers that need no model: a floor for the scores, and a check that everything around an agent works."""

from inspect_ai.log import transcript
from inspect_ai.solver import Generate, Solver, TaskState, solver

from mlebench_inspect._util.text import clip, fenced
from mlebench_inspect.attempts.attempt import current_attempt
from mlebench_inspect.sandboxes import workspace
from mlebench_inspect.solvers import scripts
from mlebench_inspect.solvers.arguments import require_seconds
from mlebench_inspect.solvers.progress import conclude
from mlebench_inspect.solvers.traits import solver_traits

_UNSUITED = 3  # as train_baseline.py exits; importing it would load scikit-learn


@solver_traits(model="unused", conversation=False, feedback_role=False)
@solver
def dummy() -> Solver:
    """Hands in the sample submission. Needs no language model."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        await _place_sample()
        return conclude(state, "Handed in the sample submission.")

    return solve


@solver_traits(model="unused", conversation=False, feedback_role=False)
@solver
def baseline(timeout: float = 3600) -> Solver:
    """Trains ordinary scikit-learn models. Needs no language model.

    It reads what to predict from the sample submission and the training table: class probabilities, labels or numbers,
    for one target or several. It compares linear models, extra trees and gradient boosting on held-out rows, and trains
    the best on up to 100,000 rows. Text gets linear models on TF-IDF. Where the tables only name images of at most 128
    pixels a side, it learns from the pixels of up to 20,000 of them, without boosting.

    Where it cannot learn from the data, as with sound, or where training fails, it hands in the sample submission. Its
    last message and the attempt's notes then say why.

    Args:
        timeout: Seconds that training may take.
    """
    require_seconds("timeout", timeout)

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        attempt = current_attempt()
        box = attempt.workspace
        paths = attempt.workspace.paths
        script = f"{paths.code}/train_baseline.py"
        trained = f"{paths.scratch}/trained.csv"
        await _place_sample()  # First, so that there is a result whenever a limit strikes.
        await box.env.write_file(script, scripts.source("train_baseline.py"))
        metric = attempt.prepared.competition.metric.name
        run = await box.run(["python3", script, paths.data, paths.submission, trained, metric], timeout)
        transcript().info(fenced(run.output), source="baseline")
        outcome = clip(run.output.strip().rpartition("\n")[2], 500)
        if not run.success:
            reason = f"{outcome}." if run.exit_code == _UNSUITED else f"training failed. {run.problem or outcome}"
        else:
            verdict = await attempt.validate(trained, keep=True)
            if verdict.valid and verdict.submission:
                await attempt.put_back(verdict.submission)
                return conclude(state, outcome)
            reason = f"the models' predictions were not valid. {verdict.message}"
        fallback = f"Handed in the sample submission, because {reason}"
        attempt.note(fallback)
        return conclude(state, fallback)

    return solve


async def _place_sample() -> None:
    # From the host, because a few competitions give the agent their sample only inside an archive.
    box = workspace()
    await box.copy_in(current_attempt().data.sample_submission, box.paths.submission)
