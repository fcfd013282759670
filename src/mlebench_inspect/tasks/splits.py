"""One task for each split."""

from collections.abc import Callable, Sequence
from typing import Any

from inspect_ai import Task, task

from mlebench_inspect.attempts.evidence import Source
from mlebench_inspect.benchmark import catalog
from mlebench_inspect.benchmark.prepare import prepare
from mlebench_inspect.benchmark.prepared import data_folder
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.tasks.build import build_task, refusing_clearly
from mlebench_inspect.tasks.options import Options


def _task_of(split: str, summary: str) -> Callable[..., Task]:
    def make(**arguments: Any) -> Task:
        with refusing_clearly():
            return _build(split, Options.parse(arguments))

    make.__name__ = make.__qualname__ = split
    make.__doc__ = f"{summary}\n\nThe arguments are the fields of `mlebench_inspect.tasks.options.Options`."
    return task(make)


lite = _task_of("lite", "The 22 competitions of low complexity.")
medium = _task_of("medium", "The 38 competitions of medium complexity.")
high = _task_of("high", "The 15 competitions of high complexity.")
full = _task_of("full", "All 75 competitions of the benchmark.")
dev = _task_of("dev", "The 7 competitions outside the benchmark, for developing an agent.")
system_card = _task_of("system_card", "The competitions that OpenAI's system cards report.")
practice = _task_of("practice", "Four small competitions that need no account and no download.")


def smallest_task_for(competitions: Sequence[str]) -> str:
    wanted = {catalog.entry(competition).id for competition in competitions}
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
    sources = [Source(competition=each, data_dir=folder, edition=options.edition) for each in chosen]
    for source in sources:
        if split == "practice" and not source.locate().exists:
            prepare(source.competition, folder, edition=options.edition)
    return build_task(split, sources, options, of=len(members) if len(chosen) < len(members) else None)
