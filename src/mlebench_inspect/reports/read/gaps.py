"""Rejecting a run that has gaps. The store says whether its launch is still at work on them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from mlebench_inspect._util.text import listed, printable
from mlebench_inspect.attempts.launch_files import read_launches
from mlebench_inspect.reports.runs.run import IncompleteRunError, Run
from mlebench_inspect.studies.slurm.queue import has_queued_jobs

_MOST_LINES = 40


def is_going_on(run: Run) -> bool:
    """Whether a process is still working on a gap of the run, or a job for it is in Slurm's queue."""
    folders = {gap.store.folder.parent: gap.store.artifacts for gap in run.gaps if gap.store}
    if any(launch.alive for folder in folders for launch in read_launches(folder)):
        return True
    return any(has_queued_jobs(store, folder.name) for folder, store in folders.items())


def require_complete(runs: Sequence[Run]) -> None:
    lines = [printable(line) for run in runs for line in _describe_gaps(run)]
    if not lines:
        return
    shown = lines[:_MOST_LINES]
    if any(map(is_going_on, runs)):
        seeds = [line for line in shown if not line.startswith("    ")]
        raise IncompleteRunError(
            "This run is still running, so it has no rate yet.\n"
            + "\n".join(seeds)
            + "\n`mlebench status` shows how far it has come. For a lower bound so far, pass --pad-missing; for the "
            "seeds that are complete, --seeds N."
        )
    if len(lines) > len(shown):
        shown.append(f"  and {len(lines) - len(shown)} more")
    heading = "Some seeds are incomplete. A fault of the machine is not the agent's failure, so they have no rate."
    advice = dict.fromkeys(_advice(run) for run in runs if run.gaps)
    raise IncompleteRunError("\n".join([heading, *shown, *advice]))


def _advice(run: Run) -> str:
    if not run.planned:
        return (
            "Finish them (`inspect eval-retry LOG`, or run just those competitions with -T first_seed=SEED), "
            "leave out the log of a launch that you gave up, keep only the first seeds with --seeds N, or count the "
            "gaps as failures with --pad-missing. If competitions were given different seeds on purpose, pass "
            "--merge first_seed."
        )
    advice = (
        "To finish a study, give its `mlebench run` command again; `mlebench status` shows what is left or queued. "
        "Or keep only the first seeds with --seeds N, or count the gaps as failures with --pad-missing."
    )
    planned = {key for each in run.planned for key in each.attempts()}
    if any((gap.competition.id, gap.seed) not in planned for gap in run.gaps):
        advice += " Its plan gives some competitions fewer seeds than others, so ask for the same number for all."
    return advice


def _describe_gaps(run: Run) -> Iterable[str]:
    by_seed = defaultdict(list)
    for gap in run.gaps:
        by_seed[gap.seed].append(gap)
    for seed, gaps in sorted(by_seed.items()):
        names = listed([f"{gap.competition.id} ({gap.status})" for gap in gaps], most=10)
        yield f"  {run.label}, seed {seed} lacks {len(gaps)} of {len(run.grid)}: {names}"
        sources = dict.fromkeys(PurePath(gap.source).name for gap in gaps if gap.source)
        if sources:
            yield f"    in {listed(sources, most=3)}"
        reason = next((gap.error for gap in gaps if gap.status == "error" and gap.error), None)
        if reason:
            yield f"    first error: {' '.join(reason.split())[:200]}"
        by_cause = defaultdict(list)
        for gap in gaps:
            if gap.status == "missing" and gap.error:
                by_cause[gap.error].append(gap.competition.id)
        yield from (f"    {listed(ids, most=3)}: {cause}" for cause, ids in by_cause.items())
    if by_seed:
        yield from (f"    {note}" for note in run.notes[:3])
