"""The task for competitions of your own."""

from pathlib import Path
from typing import Any

from inspect_ai import Task, task

from mlebench_inspect.attempts.evidence import Source
from mlebench_inspect.benchmark.prepared import locate
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.tasks.build import build_task, refusing_clearly
from mlebench_inspect.tasks.options import Options


@task
def custom(path: str | list[str] | None = None, **arguments: Any) -> Task:
    """Competitions that `mlebench new` made.

    Args:
        path: A competition's folder, or a list of them.
        **arguments: As for the other tasks, except `competitions` and `data_dir`.
    """
    with refusing_clearly():
        options = Options.parse(arguments)
        if not path or options.competitions or options.data_dir:
            raise MlebenchError("Name the competition's folder with -T path=FOLDER, without competitions or data_dir.")
        folders = [Path(str(each)).expanduser().resolve() for each in (path if isinstance(path, list) else [path])]
        homes = [locate(str(folder), edition=options.edition).require().home for folder in dict.fromkeys(folders)]
        if len({home.name for home in homes}) < len(homes):
            raise MlebenchError("Two of these folders have the same name, which names the competition. Rename one.")
        sources = [Source(competition=home.name, data_dir=str(home.parent), edition=options.edition) for home in homes]
        return build_task("custom", sources, options)
