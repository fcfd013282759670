"""The catalog of competitions, and its named splits."""

from mlebench_inspect.competitions import builtin, plugins
from mlebench_inspect.competitions.registry import all_competitions as all_competitions
from mlebench_inspect.competitions.registry import competition as competition
from mlebench_inspect.competitions.registry import find as find
from mlebench_inspect.competitions.registry import not_found, suggestion
from mlebench_inspect.competitions.splits import BUILT_IN
from mlebench_inspect.competitions.splits import SPLITS as SPLITS

REFERENCE_REPOSITORY = "openai/mle-bench"
REFERENCE_COMMIT = "783b15af77404fbaffe7255b0c4a934b46153389"


def split_names() -> list[str]:
    """`SPLITS`, which are the built-in ones, and then those of plug-ins."""
    return [*SPLITS, *plugins.installed().splits]


def split(name: str) -> list[str]:
    """The ids in a split. `all` is the 82 built-in Kaggle competitions: `full` and `dev`."""
    if is_member := BUILT_IN.get(name):
        return [each.id for each in builtin.all_competitions() if is_member(each)]
    return plugin_split(name)


def plugin_split(name: str) -> list[str]:
    """The ids in a split that a plug-in registers."""
    if members := plugins.installed().splits.get(name):
        return list(members)
    names = split_names()
    raise not_found(name, f"There is no split {name!r}.{suggestion(name, names)} The splits are {', '.join(names)}.")
