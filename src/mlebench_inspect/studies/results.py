"""What the logs in a study's folder hold of its runs, set against the store."""

import logging
from dataclasses import dataclass
from datetime import datetime

from inspect_ai.log import EvalLogInfo, list_eval_logs

from mlebench_inspect._util.text import one_line
from mlebench_inspect.attempts.draws import earlier_draws
from mlebench_inspect.attempts.log_files import Location, UnreadablePathError, location
from mlebench_inspect.attempts.logs import LoggedAttempt, LoggedRun, read_attempts
from mlebench_inspect.attempts.store import Artifacts, AttemptStore, run_id
from mlebench_inspect.studies.plan import PLAN_FILE, AttemptKey

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class StudyLog:
    file: EvalLogInfo
    logged: LoggedRun

    @property
    def created(self) -> datetime:
        return datetime.fromisoformat(self.logged.header.eval.created)

    @property
    def first_seed(self) -> int:
        return self.logged.header.eval.task_args.get("first_seed") or 1

    def planned(self) -> set[AttemptKey]:
        seeds = range(self.first_seed, self.first_seed + self.logged.seeds)
        return {(competition, seed) for competition in self.logged.competitions for seed in seeds}

    def attempts(self) -> dict[AttemptKey, LoggedAttempt]:
        return {(str(each.summary.id), self.first_seed + each.summary.epoch - 1): each for each in self.logged.attempts}


def list_logs(logs: Location) -> list[EvalLogInfo]:
    """The logs in the folder itself, which is where a study writes them."""
    try:
        return list_eval_logs(str(logs), recursive=False)
    except Exception as error:  # Inspect passes on whatever the storage's client raises.
        raise UnreadablePathError(f"{logs} cannot be read: {one_line(str(error), 200)}") from error


_passed_over: set[str] = set()


def read_logs(files: list[EvalLogInfo]) -> list[StudyLog]:
    """Oldest first. One that cannot be read is passed over, since the store has its attempts."""
    found = []
    for file in files:
        try:
            found.append(StudyLog(file, read_attempts(file.name)))
        except Exception as error:  # Inspect passes on whatever zipfile, json or pydantic raise.
            if file.name not in _passed_over:
                logger.warning(
                    f"The log {location(file.name)} cannot be read ({one_line(str(error), 200)}). It is left as it "
                    "is, and its attempts are graded from the store."
                )
            _passed_over.add(file.name)
    return sorted(found, key=lambda log: (log.created, log.file.mtime or 0))


class RunResults:
    """The attempts of one planned run.

    Args:
        logs: The study's folder.
        run: The planned run's id.
        first_seed: The run's.
        task_id: That of one job, if only its attempt is of interest. Other jobs' logs are then not read.
    """

    def __init__(self, logs: Location, run: str, first_seed: int, task_id: str | None = None) -> None:
        self._run = run
        self._first_seed = first_seed
        self.artifacts = Artifacts.of_run(f"{logs}/{PLAN_FILE}", run)
        self.files = [file for file in list_logs(logs) if run_id(file.task_id) == run]
        if task_id and task_id != run:
            self.files = [file for file in self.files if file.task_id in (run, task_id)]
        self.logs = read_logs(self.files)
        self.entries: dict[AttemptKey, list[LoggedAttempt]] = {}
        """For each attempt, what each log has of it, oldest first."""
        for log in self.logs:
            for key, attempt in log.attempts().items():
                self.entries.setdefault(key, []).append(attempt)

    def store(self, key: AttemptKey) -> AttemptStore:
        competition, seed = key
        return self.artifacts.attempt(self._run, competition, seed - self._first_seed + 1)

    def latest(self, key: AttemptKey) -> LoggedAttempt | None:
        """The attempt's result, or else its last error. `None` if no log has anything of its present draw."""
        if key not in self.entries:
            return None
        set_aside = len(earlier_draws(self.store(key)))
        present = [each for each in self.entries[key] if len(each.record.earlier_draws) >= set_aside]
        if any(each.invalidation for each in present):
            return None
        ended = [each for each in present if not each.summary.error]
        return next(reversed(ended or present), None)

    def is_finished(self, key: AttemptKey) -> bool:
        """Whether a log has the end of its present draw, so that a launch has nothing to add."""
        latest = self.latest(key)
        return latest is not None and not latest.summary.error
