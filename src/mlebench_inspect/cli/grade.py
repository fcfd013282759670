"""`mlebench grade`."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

from mlebench_inspect.benchmark.batch import BadLine, Listed, read_submission_list, write_grading_report
from mlebench_inspect.benchmark.grade import Report, grade_prepared
from mlebench_inspect.benchmark.prepared import locate
from mlebench_inspect.cli.grade_sample import grade_one
from mlebench_inspect.cli.grading_options import data_dir_option, edition_option
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.grading.medals import medal_won

_AT_ONCE = 2
"""Parts of grading use one core, which a second file fills. More would only take memory."""


@click.command("grade")
@click.option(
    "--submission",
    required=True,
    type=click.Path(path_type=Path),
    help="JSON Lines with `competition_id` and `submission_path`; with --competition, one CSV file.",
)
@click.option("--competition", "-c", help="Grade one CSV file for this competition, and print its report.")
@click.option(
    "--output-dir",
    type=click.Path(path_type=Path, file_okay=False),
    help="Where the grading report goes. Default for a list: the working folder.",
)
@data_dir_option
@edition_option
def command(
    submission: Path, competition: str | None, output_dir: Path | None, data_dir: Path | None, edition: str
) -> None:
    """Grade a list of submissions, and write a grading report in the reference's form.

    \b
    Each line of the list is like one of these:
      {"competition_id": "spooky-author-identification", "submission_path": "run1/spooky.csv"}
      {"competition_id": "leaf-classification", "submission_path": null}

    A relative path is looked for from the working folder, then beside the list. The .zst files that a run keeps are
    read as they are. The result is <time>_grading_report.json, which `mlebench report` reads. Two files are graded at
    a time, so a list takes up to twice the memory of its largest file.

    An invalid or missing submission is a result like any other. The exit code is 1 if a line could not be graded,
    because it is malformed or its competition is unknown, unprepared or damaged. The other lines are still graded.
    With --competition, the command does what `mlebench grade-sample` does.
    """
    if output_dir:
        _require_writable(output_dir)
    if competition:
        grade_one(submission, competition, data_dir, edition, output_dir)
        return
    if submission.suffix.lower() == ".csv":
        raise click.UsageError("To grade one CSV file, name its competition with --competition.")
    if not submission.exists() or submission.is_dir():
        raise click.UsageError(f"There is no list of submissions at {submission}.")
    lines = list(read_submission_list(submission))
    if not lines:
        raise MlebenchError(f"{submission} lists no submission. It is empty.")
    bad = [line for line in lines if isinstance(line, BadLine)]
    if len(bad) == len(lines):
        raise MlebenchError(f"{submission} lists no submission. Line {bad[0].line}: {bad[0].problem}")
    reports = []
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        for result in pool.map(lambda line: _grade_line(line, data_dir, edition), lines):
            if isinstance(result, BadLine):
                click.echo(f"Line {result.line}: {result.problem}", err=True)
            else:
                click.echo(f"{result.competition_id}: {_outcome(result)}", err=result.status == "error")
                reports.append(result)
    path = write_grading_report([report.to_json() for report in reports], output_dir or Path(), edition)
    valid = sum(each.valid_submission for each in reports)
    medals = sum(each.any_medal for each in reports)
    click.echo(f"Listed {len(lines)}, valid {valid}, with a medal {medals}. The report is {path}")
    failed = len(lines) - sum(report.status != "error" for report in reports)
    if failed:
        raise MlebenchError(f"{failed} of {len(lines)} lines could not be graded. Fix the causes above and try again.")


def _require_writable(folder: Path) -> None:
    """Found out before the grading, which can take long."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise MlebenchError(f"Cannot write to {folder} ({error.strerror}). Choose another --output-dir.") from None


def _grade_line(line: Listed | BadLine, data_dir: Path | None, edition: str) -> Report | BadLine:
    if isinstance(line, BadLine):
        return line
    try:
        return grade_prepared(line.path, locate(line.competition_id, data_dir, edition))
    except MlebenchError as error:
        return BadLine(line.line, str(error))


def _outcome(report: Report) -> str:
    if not report.valid_submission:
        return f"{report.status}. {report.error}"
    medal = medal_won(vars(report))
    if medal:
        return f"score {report.score}, {medal}"
    return f"score {report.score}"
