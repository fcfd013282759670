"""What the plans and the stores say of the runs that a report is asked for. None of it needs Inspect."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePath

from mlebench_inspect._util.text import counted, listed
from mlebench_inspect.attempts.draws import SET_ASIDE, earlier_draws
from mlebench_inspect.attempts.launch_files import LaunchFile, read_launches
from mlebench_inspect.attempts.log_files import Location, find_files
from mlebench_inspect.attempts.record import Draw, UnreadableRecordError
from mlebench_inspect.attempts.store import Artifacts, AttemptStore, run_id
from mlebench_inspect.studies.plan import PLAN_FILE, AttemptKey, PlannedRun, planned_runs


@dataclass(frozen=True)
class StoredRun:
    """A run's folder in one store. The folder need not be there."""

    folder: Path
    artifacts: Artifacts = field(compare=False)

    @classmethod
    def of(cls, log: Location, task_id: str) -> "StoredRun":
        artifacts = Artifacts.of_run(log, task_id)
        return cls(artifacts.run_folder(task_id), artifacts)

    def attempt(self, task_id: str, competition: str, epoch: int) -> AttemptStore:
        return self.artifacts.attempt(task_id, competition, epoch)

    @cached_property
    def launches(self) -> list[LaunchFile]:
        return read_launches(self.folder)

    def earlier_draws(self, attempt: AttemptStore) -> list[Draw]:
        return earlier_draws(attempt) if attempt.folder.name in self._set_aside else []

    def has_begun(self) -> bool:
        """Whether a solver has started on any attempt. Its conditions are recorded just before."""
        if self._set_aside:
            return True
        attempts = [AttemptStore(self.artifacts, folder) for folder in self.folder.glob("*") if folder.is_dir()]
        try:
            records = (attempt.read(history=False) for attempt in attempts)
            return any(record and record.conditions for record in records)
        except UnreadableRecordError:
            return True

    @cached_property
    def _set_aside(self) -> set[str]:
        """Listed once, since a look for each attempt would list the folder as often."""
        return {folder.name.partition(SET_ASIDE)[0] for folder in self.folder.glob(f"*{SET_ASIDE}*")}


@dataclass
class StudyRun:
    """A planned run, from every copy of its plan."""

    planned: PlannedRun
    folders: list[Location]
    is_whole: bool
    """Whether the user gave its study's folder. Otherwise they named single logs, which are all that they ask about."""
    has_damaged_log: bool = False

    def stores(self) -> list[StoredRun]:
        return [StoredRun.of(f"{folder}/{PLAN_FILE}", self.planned.id) for folder in self.folders]

    def note_on_part(self, attempts: Iterable[AttemptKey]) -> str | None:
        """Which part of the plan these attempts are, unless they are all of it."""
        whole = set(self.planned.attempts())
        part = whole.intersection(attempts)
        if part == whole:
            return None
        competitions = listed(sorted({competition for competition, _ in part}))
        seeds = listed([str(seed) for seed in sorted({seed for _, seed in part})])
        return (
            f"These logs are a part of the study in {PurePath(self.folders[0]).name or 'this folder'}: {len(part)} of "
            f"the {counted(len(whole), 'attempt')} that it plans for this run (competitions: {competitions}; seeds: "
            f"{seeds}). Give the study's folder for all of them."
        )


def find_studies(given: Sequence[Location], logs: Iterable[Location]) -> dict[str, StudyRun]:
    """The planned runs by their ids: those at or below the given folders, and those that lie beside the logs."""
    with_logs = {_folder_of(log) for log in logs}
    whole = _whole_folders(given, with_logs)
    runs: dict[str, StudyRun] = {}
    for folder in sorted(whole | with_logs, key=str):
        for planned in planned_runs(folder, has_logs=folder in with_logs):
            run = runs.setdefault(planned.id, StudyRun(planned, [], is_whole=False))
            run.planned.additions += [each for each in planned.additions if each not in run.planned.additions]
            run.folders.append(folder)
            if folder in whole:
                run.is_whole = True
    return runs


def runs_of_damaged(log: Location, runs: dict[str, StudyRun]) -> list[StudyRun]:
    """The whole runs that a log may belong to, by its place and its name. Their plans show what is missing."""
    beside = [run for run in runs.values() if run.is_whole and _folder_of(log) in run.folders]
    _, *task_and_id = PurePath(log).stem.removesuffix("-recovered").removesuffix("-scored").split("_")
    if len(task_and_id) < 2:  # Not a name that Inspect gives.
        return beside
    return [run for run in beside if run.planned.id == run_id(task_and_id[-1])]


def _whole_folders(given: Sequence[Location], with_logs: set[Location]) -> set[Location]:
    local = [place for place in given if isinstance(place, Path)]
    folders: set[Location] = {file.parent for file in find_files(local, (PLAN_FILE,)) if file.name == PLAN_FILE}
    for url in (place.rstrip("/") for place in given if isinstance(place, str)):
        folders.update(folder for folder in with_logs if f"{folder}/".startswith(f"{url}/"))
    return folders


def _folder_of(log: Location) -> Location:
    return log.parent if isinstance(log, Path) else log.rpartition("/")[0]
