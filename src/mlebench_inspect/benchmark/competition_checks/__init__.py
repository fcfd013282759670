"""The checks that every competition must pass, built-in or not.

### The checks of a competition

`check_competition` prepares the data twice in a temporary folder, checks each edition, and raises one error that lists
every failure. The searches for leaks read the files that an agent gets, after the hiding. All built-in competitions
pass on their miniatures. Each check fails as follows:

- `definition`: a field is not valid, such as thresholds in the wrong order.
- `preparing`: the preparer or the seal raises an error.
- `repeatable`: two preparations, or their hidden copies, differ.
- `sample is valid`: the sample submission is rejected, or the metric fails on it.
- `answers score best`: the answers miss gold, tie with the sample, or lose to the sample or to the same answers in
  other rows. Where they are no valid submission, write the best one as `private/gold_submission.csv`, or give the
  competition a `perfect_submission`.
- `answers are private`: a public table holds the test items' answers, under any column name or with renamed classes.
- `order reveals nothing`: the test rows or ids are in the order of their answers; or near ids in both parts have like
  answers; or undoing a seeded shuffle or stratified split brings like answers together.
- `answers are not in training`: for 2% or more of the test items, the files are copies of training files, the row is in
  a training table with the same answer, or a training file is the answer.
- `hiding works`: a step raises an error or changes the prepared folder, or no public file changes. A hiding that only
  drops twins may find none.
- `shuffle is complete`: a file that is named by a test id, or a table of the test items, does not move; or a valid file
  is rejected when its predictions move to other ids.
- `messages reveal nothing`: the verdict or message on one of eleven files changes when the answers are changed. Where
  the answers are not a CSV table, messages are only searched for their text.
- `bad files are refused`: the rules raise anything but `InvalidSubmissionError` on one of those files.

The searches for leaks have limits:

- They read CSV, TSV, Parquet, JSON and JSON Lines tables, also inside zips. They do not find labels in other files or
  in file names, nor columns that only hint at the answer.
- A pattern counts only if chance would give it less than about once in a million times. An order needs about 40 test
  items to show.
- The seeds tried are 0 to 10, 42, 123 and 1234, with the toolkit, scikit-learn, pandas, NumPy and Python's `random`.
  An order passes if it is weak, or if a public date, measurement or group gives it too.
- A test file has a word that starts with `test` in its path, or is named by an id. Twins must be equal byte for byte or
  cell for cell. A file or row that occurs over eight times, and a row of a few categories, are not twins.
- An answer that is a file is found in a folder of `private/` under its id, or as rows with ids such as
  `<item>_<row>_<column>`, which are compared with training images and `.npy` files outside archives.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mlebench_inspect._util.text import listed, one_line
from mlebench_inspect.benchmark import catalog
from mlebench_inspect.benchmark.agent_data import AgentData
from mlebench_inspect.benchmark.catalog import find
from mlebench_inspect.benchmark.competition_checks import hidden_copy
from mlebench_inspect.benchmark.competition_checks.agent_view import AgentView
from mlebench_inspect.benchmark.competition_checks.folder import Folder
from mlebench_inspect.benchmark.competition_checks.order import revealing_order
from mlebench_inspect.benchmark.competition_checks.public_files import public_answers
from mlebench_inspect.benchmark.competition_checks.submissions import Submissions
from mlebench_inspect.benchmark.competition_checks.twins import answers_in_training
from mlebench_inspect.benchmark.prepared import PathLike, Prepared
from mlebench_inspect.benchmark.sealing import seal
from mlebench_inspect.benchmark.staging import build
from mlebench_inspect.competitions.definition import Competition
from mlebench_inspect.competitions.plugins import definition_problems
from mlebench_inspect.errors import CompetitionCheckError, MlebenchError

_SEARCHES = {"order reveals nothing": revealing_order, "answers are not in training": answers_in_training}


def check_competition(
    competition: Competition | str, archive: PathLike | None = None, *, new_process: bool = True
) -> None:
    """Prepare a competition twice in a temporary folder, and check each of its editions.

    The sample submission must be valid, the answers must score best, preparing must be repeatable, and no message
    about a submission may depend on the answers. The files that an agent gets may not give them away by a column, by
    their order, or by twins in the training part. A `Hiding` must work, and leave no test file or table behind.

    Args:
        competition: A `Competition`, which need not be registered, or an id.
        archive: Kaggle's zip or a miniature of it. A `Generated` competition needs none. Checksums are not compared.
        new_process: Whether the second preparation of a registered competition runs in a new process, where sets
            of strings have another order.

    Raises:
        CompetitionCheckError: With every check that fails.
    """
    competition = catalog.competition(competition) if isinstance(competition, str) else competition
    if problems := list(definition_problems(competition)):
        raise CompetitionCheckError(competition.id, {"definition": " ".join(problems)})
    if competition.from_kaggle != bool(archive):
        needs = (
            "needs Kaggle's zip, or a miniature of it, as the"
            if competition.from_kaggle
            else "is generated, and has no"
        )
        raise MlebenchError(f"{competition.id} {needs} archive.")
    zipped = Path(archive).expanduser().absolute() if archive else None
    with tempfile.TemporaryDirectory(prefix="mlebench-check-") as folder:
        failures: dict[str, str] = {}
        for check, problem in _failures(competition, zipped, Path(folder), new_process):
            failures.setdefault(check, problem)
    if failures:
        raise CompetitionCheckError(competition.id, failures)


def _failures(
    competition: Competition, archive: Path | None, folder: Path, new_process: bool
) -> Iterator[tuple[str, str]]:
    first, second = (_editions(competition, folder / name) for name in ("first", "second"))
    prepare_again = prepare_with_hiding
    if new_process and _is_registered(competition):
        prepare_again = _prepare_in_new_process
    with _failing(competition, "preparing"):
        _prepare_editions(competition, archive, folder / "first")
    with _failing(competition, hidden_copy.WORKS):
        for prepared in first:
            hidden_copy.make(prepared)
    with _failing(competition, "preparing"):
        prepare_again(competition, archive, folder / "second")
    for prepared, again in zip(first, second, strict=True):
        edition = "" if prepared.edition == "default" else f" ({prepared.edition} edition)"
        for check, problem in _problems(prepared, again, folder):
            if problem:
                yield check + edition, problem


def _is_registered(competition: Competition) -> bool:
    """Whether another process would find the same preparation under its id."""
    registered = find(competition.id)
    fields = ("prepare", "seal", "hiding")
    return registered is not None and all(getattr(registered, name) == getattr(competition, name) for name in fields)


@contextmanager
def _failing(competition: Competition, check: str) -> Iterator[None]:
    """An error here fails `check`, and leaves nothing for the other checks to read."""
    try:
        yield
    except Exception as error:
        cause = error.__cause__ or error
        raise CompetitionCheckError(competition.id, {check: f"{type(cause).__name__}: {cause}"}) from error


def _problems(prepared: Prepared, again: Prepared, scratch: Path) -> Iterator[tuple[str, str | None]]:
    unhidden = given = Folder(prepared.root)
    yield "repeatable", _differences("preparations", unhidden, Folder(again.root))
    if prepared.competition.hiding:
        given = Folder(AgentData(prepared).root)
        yield "repeatable", _differences("hidden copies", given, Folder(AgentData(again).root))
    if not prepared.sample_submission.is_file():
        yield "sample is valid", f"The preparer did not write {prepared.competition.sample_submission}."
        return
    submissions = Submissions(prepared, scratch)
    yield "sample is valid", submissions.sample_problem()
    yield "answers score best", submissions.ranking_problem()
    yield from submissions.message_problems()
    if submissions.truth is None:
        return  # the check of the scores says so
    view = AgentView(prepared, given, submissions)
    yield "answers are private", public_answers(view)
    # An issue that claims to be hidden excuses nothing.
    excused = {check for issue in prepared.competition.known_issues if not issue.hidden for check in issue.fails}
    for check, search in _SEARCHES.items():
        if check not in excused:
            yield check, search(view)
    yield from hidden_copy.problems(view, unhidden, submissions)


class _JustPrepared(Prepared):
    """Its competition need not be registered, so it is never looked up by its id."""

    def has_outdated_brief(self) -> bool:
        return False


def _editions(competition: Competition, data_dir: Path) -> list[Prepared]:
    names = ["default", "sealed"] if competition.seal else ["default"]
    return [_JustPrepared(competition.in_edition(name), data_dir / competition.id, name) for name in names]


def _prepare_editions(competition: Competition, archive: Path | None, data_dir: Path) -> None:
    """As `prepare` does, but without the network, the reference's checksums and the user's secret."""
    default, *sealed = _editions(competition, data_dir)
    default.home.mkdir(parents=True)
    build(competition.id, default, archive, verify=False, run=lambda staging: staging.fill(default))
    for target in sealed:
        seal(_editions(competition, data_dir)[0], target, lambda: archive or Path(), secret=b"for checks only")


def prepare_with_hiding(competition: Competition, archive: Path | None, data_dir: Path) -> None:
    """Prepare each edition in `data_dir`, and make the copy that its agents get."""
    _prepare_editions(competition, archive, data_dir)
    for prepared in _editions(competition, data_dir):
        AgentData(prepared).update()


def _prepare_in_new_process(competition: Competition, archive: Path | None, data_dir: Path) -> None:
    command = [sys.executable, "-m", __name__, competition.id, str(data_dir), *([str(archive)] if archive else [])]
    other_seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    environment = os.environ | {"PYTHONHASHSEED": other_seed, "PYTHONPATH": os.pathsep.join(sys.path)}
    child = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace")
    if child.returncode:
        raise MlebenchError(f"In a new process: {one_line(child.stderr, 500, head=0)}")


def _differences(what: str, one: Folder, other: Folder) -> str | None:
    differing = one.differences(other)
    if differing:
        return f"Two {what} differ in {listed(differing)}. Seed every draw, sort every set, and write no dates."
    return None
