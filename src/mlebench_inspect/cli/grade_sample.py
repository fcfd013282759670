"""`mlebench grade-sample`."""

import json
from pathlib import Path

import click

from mlebench_inspect.benchmark.batch import write_grading_report
from mlebench_inspect.benchmark.grade import grade_prepared
from mlebench_inspect.benchmark.prepared import locate
from mlebench_inspect.cli.grading_options import data_dir_option, edition_option


def grade_one(
    submission: Path, competition: str, data_dir: Path | None, edition: str, output_dir: Path | None = None
) -> None:
    """Grade one file and print its report, which is also written to `output_dir` if that is given."""
    report = grade_prepared(submission, locate(competition, data_dir, edition))
    click.echo(json.dumps(report.to_json(), indent=4))
    if output_dir:
        write_grading_report([report.to_json()], output_dir, edition)
    if report.status != "graded":
        raise click.ClickException(report.error or report.status)


@click.command("grade-sample")
@click.argument("submission", type=click.Path(path_type=Path))
@click.argument("competition")
@data_dir_option
@edition_option
def command(submission: Path, competition: str, data_dir: Path | None, edition: str) -> None:
    """Grade the CSV file SUBMISSION for COMPETITION, and print the report as JSON.

    The .zst files that a run keeps are read as they are. The exit code is 1 unless the file was graded.
    """
    grade_one(submission, competition, data_dir, edition)
