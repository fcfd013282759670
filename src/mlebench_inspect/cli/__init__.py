"""The `mlebench` command."""

import gc
import os
from importlib import import_module
from typing import Any

import click

from mlebench_inspect._version import __version__
from mlebench_inspect.errors import MlebenchError

# Name and summary. `mlebench grade-sample` is `command` in `cli/grade_sample.py`, imported only when it is called.
COMMANDS = {
    "list": "Show the competitions and the solvers.",
    "doctor": "Check that this machine is ready for a run.",
    "prepare": "Download competitions and prepare their data.",
    "verify": "Check prepared data in full.",
    "new": "Make a private competition from your own data.",
    "medal-table": "Make a plug-in's medal table from a Kaggle leaderboard.",
    "check-competition": "Check a plug-in's preparer, rules and metric.",
    "grade": "Grade one submission or a list of them.",
    "grade-sample": "Grade one submission.",
    "plan": "Say what a run would take, and start nothing.",
    "run": "Run solvers on competitions, as a study that can be resumed and added to.",
    "status": "Show how far each attempt of a run has come.",
    "redo": "Set an attempt aside, so that the next run draws it again.",
    "show": "Tell one attempt's story, and write out its code and submission.",
    "regrade": "Grade finished logs again from their saved files.",
    "audit": "Flag rule breaking, use of leaks and plagiarism in finished logs.",
    "report": "Turn logs into the leaderboard row, tables and figures.",
    "compare": "Compare runs at the same budget.",
    "export": "Write runs as a bundle that others can check, or as run groups.",
    "check": "Grade a bundle again, and compare it with its claim.",
    "harbor": "Write competitions as Harbor tasks, for training.",
    "published": "Show the public leaderboard, and fetch its entries' reports.",
    "image": "Build the sandbox's Docker images.",
    "weights": "Fill the cache of pretrained models that sandboxes read.",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*COMMANDS]  # Once `cli/list.py` is imported, `list` is that module here.

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        if cmd_name in ("grade", "grade-sample"):
            # NumPy would start a thread for each core, which takes longer than grading a small file.
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        # What imports create is never garbage. Searching it, now and again at exit, takes a fifth of a short command.
        gc.disable()
        try:
            return import_module(f"{__name__}.{cmd_name.replace('-', '_')}").command
        finally:
            gc.freeze()
            gc.enable()

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([*COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except MlebenchError as error:
            raise click.ClickException(str(error)) from error


@click.group(name="mlebench", cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """MLE-bench on Inspect: prepare data, run solvers, grade and report."""
