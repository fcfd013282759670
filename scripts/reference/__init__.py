"""The pages of docs/reference, written from the code. `make docs` writes them, and a test checks them."""

from pathlib import Path

from scripts.reference import arguments, commands, competitions, from_source

FOLDER = Path(__file__).parents[2] / "docs" / "reference"
_NOTICE = "<!-- Written from the code by `make docs`. Edit the code, and run that again. -->"
_WRITERS = {
    "commands.md": commands.page,
    "tasks.md": arguments.tasks_page,
    "python.md": arguments.python_page,
    "environment.md": from_source.environment_page,
    "rules.md": from_source.rules_page,
    "competitions.md": competitions.page,
}


def pages() -> dict[str, str]:
    """The text of each page, by the name of its file."""
    return {name: _NOTICE + "\n" + "\n\n".join(write()) + "\n" for name, write in _WRITERS.items()}
