"""`mlebench audit`."""

from collections import Counter
from pathlib import Path

import click
from inspect_ai.model import Model, get_model

from mlebench_inspect._inspect.refusals import INSPECT_REFUSAL, plain_text
from mlebench_inspect._util.text import printable
from mlebench_inspect.attempts.logs import LoggedRun
from mlebench_inspect.cli.local_path import LocalPath
from mlebench_inspect.cli.log_paths import work_on_logs
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.scorers.audits.choice import choose_audits
from mlebench_inspect.scorers.audits.finished import audit_log
from mlebench_inspect.scorers.audits.verdicts import AUDITS, JUDGE_ROLE, VERDICTS, Audit, audit_names

_FOLDER = click.Path(exists=True, file_okay=False)
_QUOTED_LINES = 6


@click.command()
@click.argument("paths", nargs=-1, required=True, type=LocalPath())
@click.option("--judge", metavar="MODEL", help="The model for rule_breaking, which is left out without one.")
@click.option("--notebooks", type=_FOLDER, help="Compare with this folder's notebooks. Default: Kaggle's popular ones.")
@click.option("--only", multiple=True, type=click.Choice(AUDITS), help="Run just this audit. May be several.")
@click.option(
    "--again",
    is_flag=True,
    help="Audit every attempt anew. Earlier verdicts stay in the score's history, and a failure replaces none.",
)
@click.option("--data-dir", type=_FOLDER, help="Where the data lies now. Default: where the run had it.")
def command(
    paths: tuple[Path, ...],
    judge: str | None,
    notebooks: str | None,
    only: tuple[str, ...],
    again: bool,
    data_dir: str | None,
) -> None:
    """Flag attempts that may have broken a rule, used a known leak or copied a notebook, for a person to review.

    PATHS are finished logs or folders of them. Verdicts are added to the logs, and medals stay as they are. The exit
    status is 1 if a log cannot be read or a verdict is unknown; the same command then tries only those again.

    It needs no sandbox and none of the run's own API keys, and replaces each log atomically. In a folder, it passes
    over a killed eval's log that a later one has replaced, and a study's damaged log.
    """
    if "rule_breaking" in only and not judge:
        raise click.UsageError("rule_breaking needs a model. Name one with --judge.")
    names = list(only)
    if not names:
        names = [name for name in AUDITS if judge or name != "rule_breaking"]
    if data_dir:
        data_dir = str(Path(data_dir).absolute())
    scorers = choose_audits(names, notebooks, data_dir)
    model = _judge(judge) if judge and "rule_breaking" in scorers else None
    failed = False
    found = False
    for log, run in work_on_logs(paths, lambda log: audit_log(log, scorers, model, again), "audited"):
        if run is None:
            failed = True
            continue
        found = True
        click.echo(printable(log.name))
        for name in scorers:
            counts = _print_verdicts(run, name)
            if counts["unknown"]:
                failed = True
    if found and not judge and not only:
        click.echo("rule_breaking was not run. It needs --judge MODEL.", err=True)
    if failed:
        raise SystemExit(1)


def _judge(name: str) -> Model:
    try:
        return get_model(name, role=JUDGE_ROLE)
    except INSPECT_REFUSAL as refusal:
        raise MlebenchError(plain_text(refusal)) from None
    except ValueError as error:
        raise MlebenchError(f"{name} cannot be the judge: {error}") from error


def _print_verdicts(run: LoggedRun, name: str) -> Counter[str]:
    audits = {}
    for attempt in run.attempts:
        scores = attempt.summary.scores or {}
        held = audit_names(scores).get(name)
        if held:
            audits[attempt.record.competition_id, attempt.record.own_seed] = Audit.from_score(scores[held])
    counts = Counter[str](audit.verdict for audit in audits.values())
    lines = [f"  {name}: {', '.join(f'{counts[verdict]} {verdict}' for verdict in VERDICTS)}"]
    for (competition, seed), audit in sorted(audits.items()):
        if audit.verdict != "clean":
            lines.append(f"    {competition}, seed {seed}: {audit.verdict}. {audit.summary}")
        if audit.verdict != "flagged":
            continue
        for finding in audit.findings:
            lines.append(f"      {finding.kind}: {finding.reason}")
            for passage in finding.passages[:2]:
                lines.append(f"        {passage.source}")
                lines += [f"        | {line[:200]}" for line in passage.text.split("\n")[:_QUOTED_LINES]]
    click.echo("\n".join(map(printable, lines)))
    return counts
