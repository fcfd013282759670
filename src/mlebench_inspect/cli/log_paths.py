"""The logs that `regrade` and `audit` are given."""

from pathlib import Path

from inspect_ai.log import list_eval_logs


def find_logs(paths: tuple[Path, ...]) -> list[tuple[Path, bool]]:
    """Each log, and whether it was named rather than found in a folder."""
    logs = []
    for path in paths:
        if path.is_dir():
            logs += [(Path(info.name.removeprefix("file://")), False) for info in list_eval_logs(str(path))]
        else:
            logs.append((path, True))
    return logs
