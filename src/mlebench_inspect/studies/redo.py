"""Setting one attempt of a study aside, at the user's word."""

import secrets
from typing import NamedTuple

from mlebench_inspect._util.text import listed, printable
from mlebench_inspect.attempts.draws import set_aside
from mlebench_inspect.attempts.log_files import Location
from mlebench_inspect.attempts.record import Draw
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.studies.levels import marks_in
from mlebench_inspect.studies.plan import NO_MODEL, AttemptKey, Plan, PlannedRun, read_plan
from mlebench_inspect.studies.results import RunResults
from mlebench_inspect.tasks.solver_plan import OURS

MAX_REASON_CHARACTERS = 2000
"""Characters of the reason for `mlebench redo`."""


class Choice(NamedTuple):
    """Which run is meant. What is `None` does not narrow it."""

    model: str | None = None
    agent: str | None = None
    run: str | None = None
    """The start of its id."""

    def fits(self, run: PlannedRun) -> bool:
        model = NO_MODEL if self.model == "none" else self.model
        if model and model != run.settings.model:
            return False
        if self.agent and self.agent.removeprefix(OURS) != run.settings.agent.removeprefix(OURS):
            return False
        return run.id.startswith(self.run or "")


def redo(logs: Location, key: AttemptKey, reason: str, choice: Choice) -> tuple[str, Draw]:
    """Set an attempt aside. Returns the name of its run, and what is kept of the draw.

    Args:
        logs: The study's folder.
        key: The attempt's competition and seed.
        reason: The user's.
        choice: It must leave one run that has the attempt.
    """
    reason = reason.strip()
    if not 0 < len(reason) <= MAX_REASON_CHARACTERS:
        raise MlebenchError(f"Give a --reason of 1 to {MAX_REASON_CHARACTERS:,} characters. Readers will see it.")
    plan = read_plan(logs)
    if plan is None:
        raise MlebenchError(
            f"{logs} holds no study's plan. Give the folder that `mlebench run` logs to; a grid of 0.2.0 gets its plan "
            "when you give its command again. For a log of `inspect eval`, use Inspect's invalidate_samples, and "
            "then `inspect eval-retry`."
        )
    run = _the_run(plan, key, choice)
    results = RunResults(logs, run.id, run.settings.first_seed)
    store = results.store(key)
    name = f"{key[0]}, seed {key[1]},"
    if not store.lock():
        raise MlebenchError(f"{name} is running. Stop its process or cancel its job first, or wait for its result.")
    try:
        logged = results.latest(key)
        if logged is None and not store.has_begun():
            raise MlebenchError(f"{name} has nothing to set aside: its next draw has yet to begin.")
        draw = set_aside(store, f"redo-{secrets.token_hex(6)}", reason, logged.record if logged else None)
    except OSError as error:
        raise MlebenchError(f"{store.folder} cannot be set aside: {error.strerror}.") from None
    finally:
        store.unlock()
    assert draw
    return run.settings.label + marks_in(plan.runs)[run.id], draw


def _the_run(plan: Plan, key: AttemptKey, choice: Choice) -> PlannedRun:
    competition, seed = key
    chosen = [run for run in plan.runs if choice.fits(run)]
    if not chosen:
        raise MlebenchError(f"The study has no such run. It has:\n{_listing(plan, plan.runs)}")
    having = [run for run in chosen if key in run.attempts()]
    if len(having) > 1:
        listing = _listing(plan, having)
        raise MlebenchError(f"Several runs have it. Choose one with --model, --solver or --run:\n{listing}")
    if having:
        return having[0]
    planned = [each for run in chosen for each in run.attempts()]
    seeds = sorted({number for name, number in planned if name == competition})
    if seeds:
        raise MlebenchError(f"{competition} has no seed {seed}. The plan has {listed(list(map(str, seeds)), 12)}.")
    names = sorted({name for name, _ in planned})
    raise MlebenchError(printable(f"The plan has no competition {competition}. It has {listed(names, 12)}."))


def _listing(plan: Plan, runs: list[PlannedRun]) -> str:
    marks = marks_in(plan.runs)
    return "\n".join(printable(f"  --run {run.id[:6]}  {run.settings.label}{marks[run.id]}") for run in runs)
