"""`mlebench status`.

### Columns of mlebench status

- **state** is `queued`, `running`, `interrupted` (by an error or a crash; a retry resumes it) or `done`. A killed run
  shows as `interrupted` at once on its own machine, and after 90 seconds on another.
- **budget** is the share used of the limit that is nearest to ending the attempt.
- **failed** counts a search's failed nodes, or another solver's failed commands and rejected files.
- **best validation** is the best score that the solver has published for a node, which is the agent's own figure.
- **valid file** says whether the saved submission is valid.
- **idle** is the time since the last model call, command or new submission. It grows while one long command runs.
- **result** is the test score and the medal, once the attempt has ended and been graded.
- **Slurm** is the job's id, state and reason. In JSON they are in the row's `job`, with its `output`. Where `squeue` is
  missing or fails, the command says so and shows the rest.

Below each run's table, an attempt that gets no reply from its model shows the server's words and how long that has
lasted (`outage` and `outage_seconds` in JSON). Draws that were set aside, launches that could not start and damaged
files are named too. A folder that was copied counts once. The time left is an upper bound, if as many attempts run at
once as now. A run of version 0.1.0 shows only the attempts that have begun, without the columns from `failed` on.
"""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from time import sleep

import click

from mlebench_inspect._util.durations import describe_seconds
from mlebench_inspect._util.terminal import text_table
from mlebench_inspect._util.text import one_line, printable
from mlebench_inspect.cli.local_path import LocalPath
from mlebench_inspect.studies.status import STATUS_FORMAT, AttemptStatus, Status, read_status

WATCH_SECONDS = 10
_HEADINGS = ["competition", "seed", "state", "budget", "time", "tokens", "cost", "steps", "failed"]
_HEADINGS += ["best validation", "valid file", "idle", "result"]


@click.command("status")
@click.argument("logs", type=LocalPath(), default="logs", envvar="INSPECT_LOG_DIR")
@click.option("--watch", is_flag=True, help=f"Show it every {WATCH_SECONDS} seconds, until nothing runs or waits.")
@click.option(
    "--json",
    "as_json",
    is_flag=True,
    help=f"Print the rows and totals as JSON, in format {STATUS_FORMAT}; with --watch, one line each time.",
)
def command(logs: Path, watch: bool, as_json: bool) -> None:
    """Show how far each attempt of a run has come. LOGS is the folder that it logs to, or one of its logs.

    It only reads the store's small files and Slurm's queue, and takes no lock, so it never disturbs a run. It works
    from any machine that shares the folder. In a study it lists every attempt of the plan.
    """
    was_alive = False
    while True:
        status = read_status(logs)
        if as_json:
            attempts = [asdict(row) for row in status.attempts]
            content = {
                "format": STATUS_FORMAT,
                "alive": status.alive,
                "attempts": attempts,
                "totals": vars(status.totals()),
                "notes": status.notes,
            }
            click.echo(json.dumps(content))
        else:
            if watch:
                click.clear()
            click.echo(_as_text(status))
        was_alive = status.alive or (was_alive and not status.knows_queue)  # Slurm may be away for a moment.
        if not (watch and was_alive):
            return
        sleep(WATCH_SECONDS)


def _as_text(status: Status) -> str:
    blocks = []
    for run in dict.fromkeys(row.run for row in status.attempts):
        rows = [row for row in status.attempts if row.run == run]
        table = _table(rows)
        remarks = [f"{row.competition}, seed {row.seed}: {text}" for row in rows for text in _remarks(row)]
        blocks.append("\n".join([printable(run), table, *map(printable, remarks)]))
    blocks += map(printable, status.notes)
    totals = status.totals()
    cost = "an unknown cost" if totals.usd is None else f"${totals.usd:,.2f}"
    lines = [
        f"{totals.queued:,} queued, {totals.running:,} running, {totals.interrupted:,} interrupted, "
        f"{totals.done:,} done. Medals so far: {totals.medals:,}.",
        f"Spent: {totals.hours:,.1f} attempt-hours, {totals.tokens:,} tokens and {cost}.",
    ]
    if totals.done < len(status.attempts):
        left = "unbounded" if totals.seconds_left is None else f"at most {describe_seconds(totals.seconds_left)}"
        lines.append(f"Time left: {left}, at {max(totals.running, 1):,} at a time.")
        if not status.alive and not totals.running and status.knows_queue:
            lines.append("Nothing is running. Give the same `mlebench run` command again, or `inspect eval-retry LOG`.")
    return "\n\n".join([*blocks, "\n".join(lines)])


def _table(rows: list[AttemptStatus]) -> str:
    headings = _HEADINGS
    cells = [_cells(row) for row in rows]
    jobs = [_job(row) for row in rows]
    if any(jobs):
        headings = [*headings, "Slurm"]
        cells = [[*others, job] for others, job in zip(cells, jobs, strict=True)]
    return text_table(headings, cells, right=[1, *range(3, 10), 11])


def _job(row: AttemptStatus) -> str:
    job = row.job
    if not job or not job.state or (row.state == "done" and not job.in_queue):
        return ""
    reason = f" ({printable(job.reason)})" if job.reason else ""
    return f"{job.id} {job.state}{reason}"


def _remarks(row: AttemptStatus) -> Iterator[str]:
    for number, reason in enumerate(row.set_aside_for, 1):
        yield f"draw {number} was set aside: {one_line(reason or 'no reason was recorded', 200)}"
    if row.outage:
        yield f"no reply from the model for {describe_seconds(row.outage_seconds)}. {one_line(row.outage, 300)}"
    if row.error:
        yield one_line(row.error, 300)
    job = row.job
    if job and not job.in_queue and row.state in ("queued", "interrupted") and Path(job.output).exists():
        yield f"its job's output is {job.output}"


def _cells(row: AttemptStatus) -> list[str]:
    if row.state == "queued":
        return [row.competition, str(row.seed), row.state, *[""] * (len(_HEADINGS) - 3)]
    return [
        *(row.competition, str(row.seed), row.state),
        "–" if row.budget_used is None else f"{row.budget_used:.0%}",
        describe_seconds(row.seconds),
        f"{row.tokens:,}",
        "–" if row.usd is None or not row.tokens else f"${row.usd:,.2f}",
        "–" if row.steps is None else f"{row.steps:,}",
        f"{row.failed_steps:,}",
        _score(row.best_validation_score),
        {True: "yes", False: "no", None: "unchecked"}[row.valid_file],
        "" if row.state == "done" or row.idle_seconds is None else describe_seconds(row.idle_seconds),
        _result(row),
    ]


def _result(row: AttemptStatus) -> str:
    if row.status is None:
        return "not graded yet" if row.state == "done" else ""
    if row.status != "graded":
        return row.status
    return f"{_score(row.score)} {row.medal}" if row.medal else _score(row.score)


def _score(score: float | None) -> str:
    return "–" if score is None else f"{score:.5g}"
