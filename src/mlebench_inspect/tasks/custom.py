"""The task for competitions of your own: those of plug-ins, and private ones."""

from pathlib import Path
from typing import Any

from inspect_ai import Task

from mlebench_inspect.attempts.record import DataSource
from mlebench_inspect.benchmark import catalog
from mlebench_inspect.benchmark.prepare import prepare
from mlebench_inspect.benchmark.prepared import Prepared, locate
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.tasks.build import build_task
from mlebench_inspect.tasks.options import Options


class CustomOptions(Options):
    path: Any = None
    """The folder of a competition that `mlebench new` made, or several, as a list or with commas between."""
    split: str | None = None
    """A plug-in's split: all of it, or those of it that `competitions` names."""


@CustomOptions.task
def custom(options: CustomOptions) -> Task:
    """Competitions that plug-ins register, or that `mlebench new` made."""
    named = [locate(name, options.data_dir, options.edition) for name in _names(options)]
    private = [locate(str(folder), edition=options.edition) for folder in _folders(options.path)]
    chosen = {each.home: each for each in (*named, *private)}
    if not chosen:
        raise MlebenchError("Say what to run: -T competitions=ID or -T split=NAME of a plug-in, or -T path=FOLDER.")
    if len({home.name for home in chosen}) < len(chosen):
        raise MlebenchError("Two of these folders have the same name, which names the competition. Rename one.")
    return build_task("custom", [_source(each) for each in chosen.values()], options)


def _names(options: CustomOptions) -> list[str]:
    if options.split is None:
        return options.competitions or []
    members = catalog.split(options.split)
    outside = [name for name in options.competitions or () if name not in members]
    if outside:
        raise MlebenchError(f"{outside[0]} is not in {options.split}. Leave out the split to run it.")
    return options.competitions or members


def _folders(path: Any) -> list[Path]:
    paths = path if isinstance(path, list) else [path]
    return [Path(str(each)).expanduser().resolve() for each in paths if each]


def _source(prepared: Prepared) -> DataSource:
    competition = prepared.competition
    data_dir = prepared.home.parent
    if competition.complexity == "custom":
        prepared.require()
    elif not competition.from_kaggle and not prepared.exists:  # it needs no download
        prepare(competition.id, data_dir, edition=prepared.edition)
    return DataSource(competition=competition.id, data_dir=str(data_dir), edition=prepared.edition)
