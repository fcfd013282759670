"""`mlebench prepare`."""

import gc
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import click

from mlebench_inspect._util.disk import spoken_size
from mlebench_inspect._util.network import RateLimitedError, offline
from mlebench_inspect.benchmark.pipeline import Pipeline
from mlebench_inspect.benchmark.prepare import Job
from mlebench_inspect.cli.grading_options import data_dir_option, edition_option
from mlebench_inspect.cli.progress import say, showing_progress, with_escapes
from mlebench_inspect.cli.selection import selection_options
from mlebench_inspect.data.kaggle_site import how_to_accept


@click.command("prepare")
@selection_options
@data_dir_option
@edition_option
@click.option(
    "--archive",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Your own copy of Kaggle's zip, for one competition. It is never changed or deleted.",
)
@click.option("--keep-raw", is_flag=True, help="Keep the downloaded zip, which is otherwise deleted after success.")
@click.option(
    "--skip-verification",
    is_flag=True,
    help="Do not compare with the reference's MD5s. The data and its logs are marked unverified.",
)
@click.option("--allow-brief", is_flag=True, help="Do not fail where Kaggle's description cannot be fetched.")
@click.option("--no-weights", is_flag=True, help="Do not download the default pretrained models.")
@click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1, 64),
    default=1,
    show_default=True,
    help="Competitions to prepare at a time, while one more is downloaded.",
)
def command(
    names: list[str] | None,
    data_dir: Path | None,
    archive: Path | None,
    keep_raw: bool,
    skip_verification: bool,
    allow_brief: bool,
    no_weights: bool,
    jobs: int,
    edition: str,
) -> None:
    """Download competitions from Kaggle and prepare their data, and download the default pretrained models.

    Run it again to go on after an interruption or a rate limit, or to repair damaged data. A competition that fails
    does not stop the others, and the exit code is then 1. `--edition sealed` makes that edition too.
    """
    if not names:
        raise click.UsageError("Say what to prepare: -c ID, --lite, --split NAME, -l FILE or --all.")
    if archive and len(names) > 1:
        raise click.UsageError("--archive is the zip of one competition. Name it alone, with -c.")
    pipeline = Pipeline(
        names,
        data_dir,
        archive=archive,
        verify=not skip_verification,
        keep_raw=keep_raw,
        jobs=jobs,
        edition=edition,
        allow_brief=allow_brief,
    )
    gc.set_threshold(100_000)  # an archive's index is many objects and no garbage, so searching it is wasted time
    _check_access(pipeline)
    pipeline.check_space()
    sizes = [job.download_size for job in pipeline.jobs if job.download_size]
    if sizes:
        say(f"Downloading about {spoken_size(sum(sizes))} for {len(sizes)} of {len(names)}.", error=True)
    with showing_progress(pipeline.jobs):
        pipeline.run(lambda job: _announce(job, alone=len(names) == 1))
    has_kaggle_data = any(job.outcome and job.target.competition.from_kaggle for job in pipeline.jobs)
    if has_kaggle_data and not no_weights and not offline():
        from mlebench_inspect.cli.weights import pull_defaults  # It imports Inspect, which takes seconds.

        pull_defaults()
    failed = [job for job in pipeline.jobs if job.error]
    if failed:
        raise click.ClickException(_failures(failed, len(names)))


def _check_access(pipeline: Pipeline) -> None:
    while unaccepted := pipeline.check_access():
        say("Accept the rules of these competitions, signed in to the account whose credentials you use:", error=True)
        for job in unaccepted:
            say(f"  {how_to_accept(job.target.competition.kaggle_id)}", error=True)
        if not _on_terminal() or not click.confirm("Check again? (No goes on with the others)", default=True, err=True):
            return


def _on_terminal() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty() and sys.stderr.isatty()


def _announce(job: Job, alone: bool) -> None:
    if not job.error:
        mark = "" if job.target.verified else " (unverified)"
        say(f"{job.name}: {job.outcome} in {job.target.root}{mark}")
    elif not alone and not isinstance(job.error, RateLimitedError):
        say(f"{job.name}: failed. {job.error}", error=True)


def _failures(failed: Sequence[Job], requested: int) -> str:
    by_cause: defaultdict[str, list[str]] = defaultdict(list)
    for job in failed:
        by_cause[str(job.error)].append(job.name)
    lines = [f"{', '.join(names)}: {cause}" for cause, names in by_cause.items()]
    paused = sum(isinstance(job.error, RateLimitedError) for job in failed)
    if paused:
        lines.insert(0, f"A rate limit has paused {paused} of {requested}. What was downloaded is kept.")
    if requested > 1 and len(failed) > paused:
        lines.insert(0, f"{len(failed) - paused} of {requested} competitions failed.")
    return with_escapes("\n".join(lines))
