"""Our tasks under a literal `@task`, which is how `inspect list tasks` and `inspect eval FILE@NAME` find one.

Each takes the arguments of the task of its name in the package. Inspect builds a task of a file in that file's folder,
so give paths in full.
"""

from typing import Any

from inspect_ai import Task, task

from mlebench_inspect import tasks


@task
def lite(**arguments: Any) -> Task:
    """The 22 competitions of low complexity."""
    return tasks.lite(**arguments)


@task
def medium(**arguments: Any) -> Task:
    """The 38 competitions of medium complexity."""
    return tasks.medium(**arguments)


@task
def high(**arguments: Any) -> Task:
    """The 15 competitions of high complexity."""
    return tasks.high(**arguments)


@task
def full(**arguments: Any) -> Task:
    """All 75 competitions of the benchmark."""
    return tasks.full(**arguments)


@task
def small(**arguments: Any) -> Task:
    """The 27 whose download is at most 1 GB, 7.3 GB in all. It is not a split of the leaderboard."""
    return tasks.small(**arguments)


@task
def dev(**arguments: Any) -> Task:
    """The 7 competitions outside the benchmark, for developing a solver."""
    return tasks.dev(**arguments)


@task
def system_card(**arguments: Any) -> Task:
    """The 30 competitions that OpenAI's system cards report."""
    return tasks.system_card(**arguments)


@task
def practice(**arguments: Any) -> Task:
    """Four small competitions, prepared on first use with no account and no download."""
    return tasks.practice(**arguments)


@task
def custom(**arguments: Any) -> Task:
    """Competitions that plug-ins register, or that `mlebench new` made."""
    return tasks.custom(**arguments)


@task
def familiarity(**arguments: Any) -> Task:
    """A model's mean token probability on each competition's description and discussion posts."""
    return tasks.familiarity(**arguments)
