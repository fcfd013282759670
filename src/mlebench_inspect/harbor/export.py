"""Writing a folder of Harbor tasks.

### The files of a Harbor task

- `instruction.md` has our instructions and the description.
- `task.toml` has the limits, the health check and the `[[verifier.collect]]` step. Its `[metadata]` has
  `mlebench_format` (1), `mlebench_version`, `competition`, `competition_version`, `category`, `complexity`, `plugin`,
  the data's `fingerprint`, `hiding_version`, the kind of `description`, `layout` and `image`.
- `environment/` builds the agent's image, which is ours with tmux and asciinema, and has no pretrained weights.
- `tests/` builds the verifier's image, with our grading code, a plug-in's code and the answers. The verifier runs once
  the agent's container is gone, and maps shuffled ids back.

The verifier writes two files:

- `reward.json` has `reward`, `signed_score` if there is a score, and 0 or 1 for `any_medal`, `gold_medal`,
  `silver_medal`, `bronze_medal`, `above_median`, `valid_submission` and `submission_exists`;
- `report.json` has the fields of a `Report`.

### The reward of a Harbor trial

| what happens | reward |
| --- | --- |
| the agent's time runs out | that of the file in place |
| the file is missing, invalid, over the size limit, or a link, folder or pipe | 0 |
| grading runs out of memory or time, on a file over ten times as large as both the answers and the sample | 0 |
| grading runs out of memory or time on any other file | none |
| the answers are damaged, the grader crashes, or the file does not reach the verifier whole | none |
| the small files of mounted data have changed since the export | none: the trial fails its health check |
| the compose file was ignored | none: the trial fails its health check |

Grading has 20 minutes, and as much memory as the agent.
"""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from mlebench_inspect._util.atomic import new_folder
from mlebench_inspect._util.disk import explaining_disk_faults
from mlebench_inspect._util.text import counted, printable, storable
from mlebench_inspect._version import __version__
from mlebench_inspect.attempts.conditions import Budget
from mlebench_inspect.attempts.instructions import join_instructions, write_rules
from mlebench_inspect.benchmark.agent_data import AgentData
from mlebench_inspect.benchmark.prepared import Prepared
from mlebench_inspect.benchmark.training import reject_benchmark
from mlebench_inspect.errors import DiskError, MlebenchError
from mlebench_inspect.harbor import environment, verifier
from mlebench_inspect.harbor.containers import build_options
from mlebench_inspect.harbor.environment import PATHS
from mlebench_inspect.harbor.inside.grader import TASK_FORMAT
from mlebench_inspect.harbor.settings import TaskSettings
from mlebench_inspect.sandboxes.images import requested_packages

_BUILD_SECONDS = 3600
_CODE_IS_SAVED = "; it is saved with the submission"
_VALIDATOR_SAYS = "whether the file is valid and, if not, why"


def write_tasks(
    competitions: Sequence[Prepared],
    out: Path,
    settings: TaskSettings,
    *,
    allow_benchmark: bool,
    warn: Callable[[str], None],
) -> list[str]:
    """Write a task for each competition, and give the names of their folders. `out` appears whole or not at all.

    Args:
        competitions: Where each one's data lies.
        out: A folder that is absent or empty.
        settings: The agent's machine and time.
        allow_benchmark: Whether the benchmark's 75 may be among them.
        warn: Is told of what a user may not expect of a task.
    """
    if not allow_benchmark:
        reject_benchmark(each.competition.id for each in competitions if each.competition.complexity != "custom")
    named = _by_folder_name(competitions)
    for prepared in named.values():
        _require_percentiles(prepared)
        prepared.require()
        if out.resolve().is_relative_to(prepared.home.resolve()):
            raise MlebenchError(f"{out} lies in the data of {prepared.competition.id}. Name a folder outside it.")
    build = None if settings.layout == "single container" else build_options()
    try:
        with new_folder(out) as staged:
            for name, prepared in named.items():
                with explaining_disk_faults(prepared.home):
                    data = AgentData(prepared).made_ready()
                    data.prepared.check_answers()
                with closing(data.hold(data.public)):
                    _write_task(data, staged / name, settings, build, warn)
    except OSError as error:
        raise DiskError(
            f"Could not write {out} ({error}), and nothing of it was kept. "
            "Free some space or check the permissions, or name another folder with --out."
        ) from error
    return list(named)


def _by_folder_name(competitions: Sequence[Prepared]) -> dict[str, Prepared]:
    """Harbor makes the names of containers from that of a task's folder, and a private id may be any text."""
    named: dict[str, Prepared] = {}
    for prepared in competitions:
        words = re.findall("[a-z0-9]+", prepared.competition.id.lower())
        name = "-".join(words) or "competition"
        other = named.setdefault(name, prepared)
        if other.home.resolve() != prepared.home.resolve():
            raise MlebenchError(
                f"{other.home} and {prepared.home} would both become the task {name}. "
                "Rename one of them, or export them to two folders."
            )
    return named


def _require_percentiles(prepared: Prepared) -> None:
    competition = prepared.competition
    if competition.leaderboard.percentiles:
        return
    remedy = "Give it a table from `mlebench medal-table`."
    if competition.complexity == "custom":
        remedy = "Make it again with `mlebench new`, with --leaderboard or without --thresholds."
    raise MlebenchError(f"The medal table of {competition.id} has no percentiles, which are the reward. {remedy}")


def _write_task(
    data: AgentData, folder: Path, settings: TaskSettings, build: dict[str, Any] | None, warn: Callable[[str], None]
) -> None:
    prepared = data.prepared
    competition = prepared.competition
    verifier.write_verifier(prepared, folder / "tests", build)
    verifier.try_verifier(data, folder / "tests")

    checking = environment.validator_settings(data, settings)
    checks_cells = "socket" in checking or checking["cells"] is not None
    instructions = storable(join_instructions(_rules(settings, checks_cells), data.description()))
    environment.write_environment(data, folder / "environment", settings, build, instructions, checking)
    (folder / "instruction.md").write_text(instructions, encoding="utf-8")
    (folder / "task.toml").write_text(_task_file(data, settings), encoding="utf-8")

    if not checks_cells:
        warn(f"{competition.id}: the baked validator checks only columns and ids. With mounted data it checks all.")
    if competition.document_sha256 and prepared.description_kind != "original":
        warn(f"{competition.id}: agents do not read Kaggle's description. `{prepared.prepare_command}` fetches it.")
    for issue in competition.leaks(hidden=True):
        if issue.kind == "label leak":
            warn(f"{competition.id}: a leak is left open, which training may reward. {issue.text}")


def _rules(settings: TaskSettings, checks_cells: bool) -> str:
    pins = (environment.image_folder(settings) / "requirements.txt").read_text().splitlines()
    libraries = [pin.replace("==", " ") for pin in pins if pin.partition("==")[0] in requested_packages()]
    gpus = counted(settings.gpus, "GPU") if settings.gpus else "no GPU"
    machine = (
        f"You have {counted(settings.cpus, 'CPU')}, {settings.memory_gb} GB of memory and {gpus}. "
        "There is no network, so nothing can be installed or downloaded. "
        f"Python has these libraries, and those that they need: {', '.join(libraries)}. "
        "There are no pretrained weights."
    )
    rules = write_rules(PATHS, machine, Budget(seconds=settings.seconds)).replace(_CODE_IS_SAVED, "")
    if checks_cells:
        return rules
    return rules.replace(
        _VALIDATOR_SAYS, "whether the file has the right columns and ids, and does not check its cells"
    )


def _task_file(data: AgentData, settings: TaskSettings) -> str:
    competition = data.prepared.competition
    shared: dict[str, Any] = {"build_timeout_sec": _BUILD_SECONDS, "memory_mb": settings.memory_gb * 1024}
    if settings.layout == "single container":  # On Docker this pulls an image, which the compose file avoids.
        shared["network_mode"] = "no-network"
    tables: dict[str, dict[str, Any]] = {
        "": {"schema_version": "1.4", "artifacts": [PATHS.submission, environment.RECEIPT]},
        "[metadata]": {
            "mlebench_format": TASK_FORMAT,
            "mlebench_version": __version__,
            "competition": competition.id,
            "competition_version": competition.version,
            "category": competition.category,
            "complexity": competition.complexity,
            "plugin": str(competition.package) if competition.package else None,
            "fingerprint": data.prepared.fingerprint,
            "hiding_version": data.hiding_version,
            "description": data.prepared.description_kind,
            "layout": settings.layout,
            "image": settings.image,
        },
        "[agent]": {"timeout_sec": settings.seconds, "user": environment.AGENT},
        "[environment]": {**shared, "cpus": settings.cpus, "gpus": settings.gpus},
        "[environment.healthcheck]": {"command": environment.health_check(settings), "interval_sec": 1, "retries": 30},
        # The grader ends at its own limit, and must then have the time to say whose fault that was.
        "[verifier]": {"environment_mode": "separate", "timeout_sec": verifier.GRADING_SECONDS + 600},
        "[verifier.environment]": {**shared, "cpus": settings.cpus},
        "[[verifier.collect]]": {"command": environment.HAND_IN, "timeout_sec": 300},
    }
    lines = []
    for header, table in tables.items():
        lines.append(header)
        lines += [f"{key} = {_as_toml(value)}" for key, value in table.items() if value is not None]
        lines.append("")
    return "\n".join(lines).lstrip()


def _as_toml(value: object) -> str:
    """JSON's numbers, lists and texts are TOML's too, once a text has no control characters."""
    return json.dumps(printable(value) if isinstance(value, str) else value, ensure_ascii=False)
