"""One task for each split."""

from collections.abc import Callable, Sequence

from inspect_ai import Task

from mlebench_inspect.attempts.record import DataSource
from mlebench_inspect.benchmark import catalog
from mlebench_inspect.benchmark.prepare import prepare
from mlebench_inspect.benchmark.prepared import data_folder
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.tasks.build import build_task
from mlebench_inspect.tasks.options import Options


def _task_of(split: str, summary: str) -> Callable[..., Task]:
    def build(options: Options) -> Task:
        return _build(split, options)

    build.__name__ = split
    build.__doc__ = summary
    return Options.task(build)


lite = _task_of("lite", "The 22 competitions of low complexity.")
medium = _task_of("medium", "The 38 competitions of medium complexity.")
high = _task_of("high", "The 15 competitions of high complexity.")
full = _task_of("full", "All 75 competitions of the benchmark.")
small = _task_of("small", "The 27 whose download is at most 1 GB, 7.3 GB in all. It is not a split of the leaderboard.")
dev = _task_of("dev", "The 7 competitions outside the benchmark, for developing a solver.")
system_card = _task_of("system_card", "The 30 competitions that OpenAI's system cards report.")
practice = _task_of("practice", "Four small competitions, prepared on first use with no account and no download.")


def smallest_task_for(competitions: Sequence[str]) -> str:
    wanted = {catalog.competition(competition).id for competition in competitions}
    if any(catalog.competition(competition).package for competition in wanted):
        return "custom"
    for split in ("practice", "dev", "lite", "medium", "high", "full"):
        if wanted <= set(catalog.split(split)):
            return split
    raise MlebenchError("The benchmark, dev and practice competitions do not mix in one run. Run each kind on its own.")


def _build(split: str, options: Options) -> Task:
    members = catalog.split(split)
    chosen = options.competitions or members
    for competition in chosen:
        if competition not in members:
            home = smallest_task_for([competition])
            raise MlebenchError(f"{competition} is not in {split}. Use the task mlebench_inspect/{home}.")
    folder = str(data_folder(options.data_dir))
    sources = [DataSource(competition=each, data_dir=folder, edition=options.edition) for each in chosen]
    for source in sources:
        if split == "practice" and not source.locate().exists:
            prepare(source.competition, folder, edition=options.edition)
    return build_task(split, sources, options, of=len(members) if len(chosen) < len(members) else None)
