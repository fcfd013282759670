"""Adding a command's requests to a study's plan, and finding what is left to do of them.

### Adding to a study

- Each addition is stored in the plan with its time. A second terminal waits for the attempts that the first is running.
- The task's arguments `data_dir`, `checkpoints`, `audits` and `notebooks` change no result, and so add no run. Nor does
  an argument that is given its default.
- After a change of the solver's source, of the prices file's model facts or of a competition's data, the same command
  adds another run if the earlier one is finished. Otherwise it goes on, and reports divide that run. It says which.
- Each launch writes a new log, which takes over the transcripts of the last and the checkpoints of its interrupted
  attempts. If a log is lost or cut short, its attempts are graded again from the store, and only their transcripts are
  missing.
- With logs at a URL, `study.json` lies in the store.
"""

import os
import secrets
import shlex
import sys
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from mlebench_inspect._util.text import listed, printable
from mlebench_inspect.attempts.conditions import IGNORED_OPTIONS
from mlebench_inspect.attempts.locks import require_locks
from mlebench_inspect.attempts.log_files import Location
from mlebench_inspect.attempts.retries import set_aside_invalidated
from mlebench_inspect.attempts.treatments import LABELS, stored_copy
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.studies.eval_sets import listed_roles, runs_of_eval_set
from mlebench_inspect.studies.plan import (
    Addition,
    AttemptKey,
    Plan,
    PlannedRun,
    RunSettings,
    amending,
    plan_path,
    store_of_study,
)
from mlebench_inspect.studies.request import Request
from mlebench_inspect.studies.results import RunResults, list_logs
from mlebench_inspect.tasks.custom import CustomOptions
from mlebench_inspect.tasks.solver_plan import OURS
from mlebench_inspect.tasks.treatments.copies import keep
from mlebench_inspect.tasks.treatments.reading import require_distinct

_IN_A_PLAN = "in-a-plan"
"""An empty file in the folder of a run that began in a study."""


def enrol(logs: Location, requests: list[Request]) -> list[Request]:
    """Store in the plan whatever of these requests it lacks, and return them with the ids of their runs.

    Args:
        logs: The study's folder.
        requests: Each has been examined.
    """
    require_distinct(each for request in requests for each in request.treatments)
    artifacts = store_of_study(logs)
    enrolled = []
    try:
        with amending(logs) as plan:
            require_locks(artifacts.root)
            if not plan.runs:
                _require_no_lost_plan(logs)
            for request in requests:
                copies = {each.kind: str(keep(each, artifacts.root).source) for each in request.treatments}
                run = _run_for(logs, plan, request)
                enrolled.append(request.model_copy(update={"run": run.id, "copies": copies}))
    except OSError as error:
        raise MlebenchError(
            f"The plan cannot be stored in {logs}: {error.strerror}. Put that right, or give another --log-dir."
        ) from None
    return list({request.run: request for request in enrolled}.values())


def results_of(logs: Location, request: Request) -> RunResults:
    """The results of an enrolled request's run, once the attempts that the user has invalidated are set aside."""
    results = RunResults(logs, request.run, request.settings.first_seed, request.task_id)
    for key in request.attempts():
        for each in results.entries.get(key, ()):
            store = results.store(key)
            if each.invalidation and store.lock():
                set_aside_invalidated(store, each.summary, each.invalidation)
                store.unlock()
    return results


def unfinished(logs: Location, request: Request) -> list[AttemptKey]:
    """The attempts of an enrolled request of which no log has the end."""
    results = results_of(logs, request)
    left = [key for key in request.attempts() if not results.is_finished(key)]
    folder = results.artifacts.run_folder(request.run)
    if left and results.files and not folder.is_dir():
        raise MlebenchError(
            f"This run has logs, but {folder} is missing. It holds what was spent and saved, so going on would give "
            "attempts a second budget. Put the artifacts folder back beside the logs, or set MLEBENCH_ARTIFACTS to "
            "it. To start anew, give a new --log-dir."
        )
    return left


def _run_for(logs: Location, plan: Plan, request: Request) -> PlannedRun:
    addition = Addition(at=datetime.now(UTC), competitions=request.competitions, seeds=request.seeds)
    run = _planned(logs, plan, request) or _adopted(logs, plan, request)
    if run is None:
        _tell_of_edits(logs, plan, request)
        run = PlannedRun(id=secrets.token_hex(8), suite=request.suite, settings=request.settings, additions=[addition])
        plan.runs.append(run)
        artifacts = store_of_study(logs)
        artifacts.add_run(run.id)
        (artifacts.run_folder(run.id) / _IN_A_PLAN).touch()
    if not set(request.attempts()) <= set(run.attempts()):
        run.additions.append(addition)
    run.settings = request.settings  # They differ at most in what changes no result, such as the data's folder.
    for name, version in request.inputs.items():
        if version not in run.inputs.setdefault(name, []):
            run.inputs[name].append(version)
    return run


def _planned(logs: Location, plan: Plan, request: Request) -> PlannedRun | None:
    """The run that the request goes on with. A finished one is not, once its solver or its data has changed."""
    wanted = _identity(request.settings)
    alike = [run for run in reversed(plan.runs) if run.suite == request.suite and _identity(run.settings) == wanted]
    unchanged = [run for run in alike if not _changed(run, request)]
    if unchanged or not alike:
        return next(iter(unchanged), None)
    run = alike[0]
    changed = f"{run.settings.label}: {listed(_changed(run, request))} changed since its run began."
    results = RunResults(logs, run.id, run.settings.first_seed)
    if not any(results.store(key).has_begun() or key in results.entries for key in run.attempts()):
        run.inputs.clear()
        return run
    if all(map(results.is_finished, set(request.attempts()) & set(run.attempts()))):
        _say(f"{changed} That run's results stay, and this is another run.")
        return None
    _say(f"{changed} It goes on, and reports will divide it. For a whole run as it is now, give another --log-dir.")
    return run


def _tell_of_edits(logs: Location, plan: Plan, request: Request) -> None:
    """Say so if a new run is an earlier one but for the contents at a treatment's path."""
    settings = request.settings
    for run in reversed(plan.runs):
        earlier = run.settings
        if earlier.model_copy(update={"treatments": settings.treatments}) != settings or run.suite != request.suite:
            continue
        edited = {kind: value for kind, value in earlier.treatments.items() if value != settings.treatments.get(kind)}
        if not edited:
            return
        paths = listed([str(settings.task_args[kind]) for kind in edited])
        store = store_of_study(logs).root
        back = [word for kind in edited for word in ("-T", f"{kind}={stored_copy(store, kind, edited[kind])}")]
        _say(
            f"{settings.label}: {paths} changed since its run began. That run's results stay, and this is another "
            f"run. To go on with the earlier one, give {shlex.join(back)}"
        )
        return


def _changed(run: PlannedRun, request: Request) -> list[str]:
    return [name for name, version in request.inputs.items() if version not in run.inputs.get(name, [version])]


def _identity(settings: RunSettings) -> dict[str, Any]:
    """What tells the runs of a study apart. An argument that is given its default changes nothing.

    A treatment counts by its contents, and not by its path.
    """
    options = CustomOptions.parse(settings.task_args).model_dump(exclude={*IGNORED_OPTIONS, "prices", *LABELS})
    agent = os.path.normpath(settings.agent.removeprefix(OURS))
    return settings.model_dump() | {"agent": agent, "task_args": options, "first_seed": settings.first_seed}


def _adopted(logs: Location, plan: Plan, request: Request) -> PlannedRun | None:
    """The run that the request goes on with, among those that began in the folder before it had a plan."""
    wanted = _identity(request.settings) | {"model_roles": listed_roles(request.settings.models_of_roles())}
    for run in runs_of_eval_set(logs, known={run.id for run in plan.runs}):
        with suppress(MlebenchError):  # It has an argument that our tasks no longer take.
            if run.suite == request.suite and _identity(run.settings) == wanted:
                plan.runs.append(run)
                return run
    return None


def _require_no_lost_plan(logs: Location) -> None:
    artifacts = store_of_study(logs)
    if any((artifacts.run_folder(file.task_id) / _IN_A_PLAN).exists() for file in list_logs(logs)):
        raise MlebenchError(
            f"{logs} has the logs of a study, but its plan {plan_path(logs)} is missing, so every attempt would be "
            "drawn again. Put that file back, or give another --log-dir."
        )


def _say(text: str) -> None:
    print(printable(text), file=sys.stderr)
