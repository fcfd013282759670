"""Finding a competition by its id."""

import difflib
from collections.abc import Iterable

from mlebench_inspect.competitions import builtin, plugins
from mlebench_inspect.competitions.definition import Competition
from mlebench_inspect.errors import PluginError, UnknownCompetitionError


def find(competition_id: str) -> Competition | None:
    """The competition of that id, if there is one. Plug-ins are loaded only if it is not built in."""
    return builtin.find(competition_id) or plugins.installed().competitions.get(competition_id)


def all_competitions() -> dict[str, Competition]:
    """Every competition by its id. This imports them all, and so pandas."""
    return {each.id: each for each in builtin.all_competitions()} | plugins.installed().competitions


def competition(competition_id: str, edition: str = "default") -> Competition:
    """The built-in or plug-in competition of that id.

    Args:
        competition_id: As `mlebench list` shows it.
        edition: `default`, or `sealed` for the competition as that edition describes and scores it.

    Raises:
        UnknownCompetitionError: If there is none.
    """
    if found := find(competition_id):
        return found.in_edition(edition)
    hint = suggestion(competition_id, all_competitions())
    raise not_found(
        competition_id, f"There is no competition {competition_id!r}.{hint} `mlebench list` shows them all."
    )


def not_found(name: str, message: str) -> UnknownCompetitionError:
    """The error for a name that is not available. It says so where a plug-in is, or may be, the cause."""
    found = plugins.installed()
    if name in found.refused:
        return PluginError(found.refused[name])
    return UnknownCompetitionError("\n".join([message, *found.broken]))


def suggestion(typed: str, names: Iterable[str]) -> str:
    by_lower = {name.lower(): name for name in names}
    containing = [name for name in by_lower if typed and typed.lower() in name]
    close = containing[:3] or difflib.get_close_matches(typed.lower(), by_lower, n=1)
    return f" Did you mean {' or '.join(by_lower[name] for name in close)}?" if close else ""
