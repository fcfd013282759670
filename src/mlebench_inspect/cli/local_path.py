"""The argument of the commands that read logs only from a disk. `status` uses it, so it needs no Inspect."""

import os
from pathlib import Path
from typing import Any

import click

from mlebench_inspect.attempts.log_files import location


class LocalPath(click.Path):
    """A file or folder that exists. A URL is rejected as such, where click would call it missing."""

    def __init__(self) -> None:
        super().__init__(exists=True, path_type=Path)

    def convert(self, value: str | os.PathLike[str], param: click.Parameter | None, ctx: click.Context | None) -> Any:
        place = location(value)
        if not isinstance(place, Path):
            self.fail(f"{place} is a URL, and this command reads only local logs. Copy them to a folder.", param, ctx)
        return super().convert(place, param, ctx)
