"""The list of its tasks that an Inspect eval set keeps in its folder. Reading it needs no Inspect."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

LISTING = "eval-set.json"


class ListedTask(BaseModel):
    name: str | None = None
    task_id: str
    task_args: dict[str, Any]
    model: str
    model_args: dict[str, Any] = {}
    model_roles: dict[str, Any] | None = None


class _Listing(BaseModel):
    tasks: list[ListedTask]


def read_listing(folder: Path) -> list[ListedTask] | None:
    """`None` if the folder has no list that can be read."""
    try:
        return _Listing.model_validate_json((folder / LISTING).read_bytes()).tasks
    except (ValueError, OSError):
        return None
