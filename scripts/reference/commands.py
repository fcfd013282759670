"""Every command, with what its `--help` prints."""

from collections.abc import Iterator

import click

from mlebench_inspect.cli import COMMANDS, main
from scripts.reference.markdown import table

_WIDTH = 116


def page() -> Iterator[str]:
    yield "# Commands"
    yield "`mlebench COMMAND --help` prints the same."
    summaries = [(f"[`{name}`](#mlebench-{name})", summary) for name, summary in COMMANDS.items()]
    yield table(["command", "what it does"], summaries)
    context = click.Context(main, info_name="mlebench", terminal_width=_WIDTH, **main.context_settings)
    yield from _commands_of(main, context, "##")


def _commands_of(group: click.Group, parent: click.Context, level: str) -> Iterator[str]:
    for name in group.list_commands(parent):
        command = group.get_command(parent, name)
        assert command
        context = click.Context(command, parent=parent, info_name=name)
        yield f"{level} {context.command_path}"
        yield f"```text\n{command.get_help(context)}\n```"
        if isinstance(command, click.Group):
            yield from _commands_of(command, context, level + "#")
