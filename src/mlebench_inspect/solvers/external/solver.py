"""Running an agent's `start.sh` in the sandbox.

### What an outside agent finds

`start.sh` is run with bash in `AGENT_DIR`, as the sandbox's user. When it exits, whatever it started is ended. The
paths below are those of Docker.

| variable | value |
| --- | --- |
| `COMPETITION_ID` | its id, or `competition` with `-T description=obfuscated` |
| `DATA_DIR` | `/home/data`: read-only, with `description.md` |
| `SUBMISSION_DIR` | `/submission`, to which `/home/submission` leads. `submission.csv` there is graded |
| `CODE_DIR` | `/home/code`, saved with each snapshot |
| `LOGS_DIR` | `/home/logs`, kept on the host |
| `AGENT_DIR` | `/home/agent` |
| `INSTRUCTIONS_FILE` | `/home/instructions.txt`: the rules and the description, with what earlier steps changed |
| `TIME_LIMIT_SECS` | the seconds that are left, or 1000000000 for no limit |
| `STEP_LIMIT` | for the agent to keep. The log has the limit and no count |
| `RESUMED` | `1` after a retry, else `0` |
| `OWN_SHARED_MEMORY` | `1` if `/dev/shm` is this sandbox's alone, so that the agent may clear it, else `0` |
| `OPENAI_BASE_URL`, `ANTHROPIC_BASE_URL` | the bridge. For LiteLLM also `OPENAI_API_BASE` and `ANTHROPIC_API_BASE` |
| `OPENAI_API_KEY`, `ANTHROPIC_API_KEY` | placeholders |

On `localhost:5000`, `GET /health` answers `{"status": "running"}`. `POST /validate`, with the multipart field `file`,
answers `{"result": "Submission is valid."}`, or `{"result": "Submission is invalid. …"}` with the reason. Both verdicts
have status 200, and a request that cannot be checked has another. The file is checked on the host.

### How an outside agent ends and resumes

The file in place is graded, however the attempt ends.

- If `start.sh` exits, the attempt is `graded`, `invalid` or `no_submission`. After a code other than 0, the record's
  `notes` have the code and the last 1,500 characters of output. The transcript has 20,000.
- At a limit on time, tokens, cost, messages or turns, the agent is ended, even if it would go on asking.
- If the context overflows or the API rejects a request (400, 413, 422), the agent gets that error. The attempt is an
  `error` if the agent fails straight after a rejection, or if the server never answered.
- If the API fails in any other way, after Inspect's retries, the agent is ended and the attempt is an `error`.

`LOGS_DIR` is saved about once a minute and at the end. It includes `output.log` and `output.earlier.log`, the last 10
to 20 MB of what the agent printed. Under `mlebench:external`, the sample's store has the path of that archive (`logs`),
the `exit_code`, and the hash of a tar of the agent's folder in the artifact store (`files`).

A retry runs `start.sh` again in a new sandbox, with the last snapshot's submission and code, the last saved `LOGS_DIR`,
and the time, tokens and money that were left. `STEP_LIMIT` is still the whole limit. Empty folders come back in
`LOGS_DIR`, but not in `CODE_DIR`. Inspect's checkpoints play no part. The instructions file says whether an earlier
submission and code are in place, and what is left of the budget. The record counts `resumptions`, and notes if the
agent's files or image changed in between.

### The image of an outside agent

`BASE_IMAGE` is the task's image: ours, which has curl, or that of `-T image`. Another `FROM` works if it suits the
sandbox. The image is built before the first sandbox starts, and again only when the folder or the base has changed. A
failed build stops the run. Each record has the tag and digest of the image that ran. An agent that has a Dockerfile
never runs without it, unless you pass `-S build=false`.

- With Docker or Apptainer it is built for you, if `external` is the solver or a step of its chain. If another solver
  calls `external`, pass `-T image=FOLDER`, since the task cannot see it there.
- On Kubernetes, or if Apptainer cannot translate the Dockerfile, run `mlebench image build FOLDER`, bring the image
  there, and pass `-T image=IMAGE -S build=false`.
- For the local sandbox, install the agent on the host, and pass `-S build=false`.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

from anyio.to_thread import run_sync
from inspect_ai.log import transcript
from inspect_ai.solver import Generate, Solver, TaskState, solver

from mlebench_inspect._inspect.refusals import stop_before_start
from mlebench_inspect._util.atomic import write_atomically
from mlebench_inspect._util.text import as_on_screen, clip, fenced
from mlebench_inspect.attempts.attempt import Attempt, current_attempt
from mlebench_inspect.attempts.grading_pool import temporary_file
from mlebench_inspect.errors import MlebenchError, SandboxError
from mlebench_inspect.sandboxes.results import CommandResult
from mlebench_inspect.sandboxes.workspace import Workspace
from mlebench_inspect.solvers.external.folder import AgentFolder, AgentSettings
from mlebench_inspect.solvers.external.logs import Logs
from mlebench_inspect.solvers.external.model_calls import BridgedCalls, first_error
from mlebench_inspect.solvers.instructions import take_instructions
from mlebench_inspect.solvers.traits import solver_traits

STORE_KEY = "mlebench:external"
VALIDATOR_PORT = 5000
NO_TIME_LIMIT = 10**9

_SUPERVISOR = Path(__file__).with_name("inside") / "supervisor.py"
_NOT_STARTED = "mlebench: the agent was not started: "
_KILLED = 137

_packed: dict[str, bytes] = {}
"""The hash of each agent's folder when it was packed. A task of a grid may start days later, after an edit."""


def _dockerfile_folder(arguments: dict[str, Any]) -> Path | None:
    folder = AgentFolder.find(arguments["agent"])
    return folder.path if folder.has_dockerfile else None


def _packed_digest(arguments: dict[str, Any]) -> bytes:
    return _packed[str(arguments["agent"])]


@solver_traits(steps="passed_on", dockerfile=_dockerfile_folder, source=_packed_digest)
@solver
def external(
    agent: str | None = None,
    args: list[str] | str | None = None,
    env: dict[str, str] | None = None,
    build: bool = True,
) -> Solver:
    """An outside agent, run inside the sandbox.

    It is a program of its own. Its calls to OpenAI's or Anthropic's API go to the eval's model. The task's `steps`
    argument overrides the `steps` of its settings.

    Args:
        agent: A folder with a `start.sh` and, optionally, a `Dockerfile` and a `settings.yaml`; or `aideml` or
            `openhands-sdk`.
        args: Arguments for `start.sh`, after those of the settings, as `-S args=a,b`.
        env: Environment variables, over those of the settings, as `-S env='{NAME: value}'`. The log shows them, so give
            no secrets.
        build: False says that the sandbox already has what the agent's Dockerfile installs.
    """
    try:
        if not isinstance(build, bool):
            raise MlebenchError(f"-S build must be true or false, not {build!r}.")
        folder = AgentFolder.find(agent)
        settings = _with_arguments(folder.settings(), args, env)
        files = folder.pack()  # Now, so that an edit during a run of days reaches none of its attempts.
        _packed[str(agent)] = hashlib.sha256(files).digest()
    except (MlebenchError, OSError) as error:
        raise stop_before_start(str(error)) from None

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        attempt = current_attempt()
        if build and folder.has_dockerfile:
            _require_image(attempt.workspace, folder.path)
        await take_instructions(state, "an outside agent")
        logs = Logs(attempt)
        calls = BridgedCalls(attempt.workspace.settings)
        record: dict[str, Any] = {"files": await _install(attempt, files), "logs": str(logs.archive), "exit_code": None}
        state.store.set(STORE_KEY, record)
        transcript().info(f"Starting {folder.path}. Its logs are kept in {logs.archive}.", source="external")
        run = None
        try:
            async with logs.kept(), calls.served(state):
                run = await _run(attempt, settings, calls)
        except ExceptionGroup as group:
            raise first_error(group) from None
        assert run is not None
        state.store.set(STORE_KEY, record | {"exit_code": run.exit_code})
        _report(attempt, run)
        if not run.success:
            calls.raise_failure()  # An API that is out of credit says so with a 400 too.
        return state

    return solve


def _with_arguments(settings: AgentSettings, args: Any, env: Any) -> AgentSettings:
    if args is None:
        args = []
    elif not isinstance(args, list):
        args = [args]
    given = AgentSettings.parse({"args": args, "env": {} if env is None else env}, "-S")
    return settings.model_copy(update={"args": settings.args + given.args, "env": settings.env | given.env})


def _require_image(box: Workspace, folder: Path) -> None:
    """The task builds it if it can see this solver, which it cannot inside another solver."""
    image = box.env.agent_image
    is_built = image.folder == folder if image else box.settings.builds(folder)
    if not is_built:
        raise SandboxError(
            f"This sandbox's image was not built from the agent's Dockerfile. Pass -T image={folder}, "
            "or -S build=false if the sandbox already has what the agent needs."
        )


async def _install(attempt: Attempt, files: bytes) -> str:
    """Returns the hash under which the agent's files are in the artifact store."""
    with temporary_file("agent.tar") as archive:
        await run_sync(archive.write_bytes, files)
        await attempt.workspace.unpack(archive, attempt.workspace.paths.agent)
    first = attempt.folder / "agent.sha256"
    with attempt.saver.writing():
        digest = await run_sync(attempt.artifacts.add_bytes, files)
        if not first.exists():
            write_atomically(first, digest)
    if first.read_text() != digest:
        attempt.note("The agent's files changed before the attempt was resumed.")
    return digest


async def _run(attempt: Attempt, settings: AgentSettings, calls: BridgedCalls) -> CommandResult:
    box = attempt.workspace
    supervisor = f"{box.paths.scratch}/.supervisor.py"
    await box.env.write_file(supervisor, _SUPERVISOR.read_text(encoding="utf-8"))
    arguments = {
        "cmd": ["bash", f"{box.paths.agent}/start.sh", *settings.args],
        "env": settings.env | _environment(attempt, settings.steps) | calls.environment,
        "port": VALIDATOR_PORT,
        "bridge_port": calls.port,
        "validator": box.paths.validator,
        "scratch": box.paths.scratch,
        "log": f"{box.paths.logs}/output.log",
        "not_started": _NOT_STARTED,
    }
    run = await box.run([box.env.python, "-I", "-S", supervisor, json.dumps(arguments)], None, cwd=box.paths.agent)
    if not run.success and run.output.startswith(_NOT_STARTED):
        raise SandboxError(run.output.removeprefix(_NOT_STARTED).strip())
    return run


def _environment(attempt: Attempt, default_steps: int) -> dict[str, str]:
    paths = attempt.workspace.paths
    meter = attempt.meter
    conditions = attempt.record.conditions
    steps = meter.limit_steps(default_steps, counted=False)
    seconds = meter.seconds_left()
    hidden = conditions is not None and conditions.description == "obfuscated"
    return {
        "COMPETITION_ID": "competition" if hidden else attempt.competition.id,
        "DATA_DIR": paths.data,
        "SUBMISSION_DIR": paths.submission_dir,
        "LOGS_DIR": paths.logs,
        "CODE_DIR": paths.code,
        "AGENT_DIR": paths.agent,
        "INSTRUCTIONS_FILE": paths.instructions,
        "TIME_LIMIT_SECS": str(NO_TIME_LIMIT if seconds is None else max(int(seconds), 1)),
        "STEP_LIMIT": str(steps),
        "RESUMED": str(int(attempt.resumed)),
        "OWN_SHARED_MEMORY": str(int(attempt.workspace.env.own_shared_memory)),
    }


def _report(attempt: Attempt, run: CommandResult) -> None:
    output = as_on_screen(run.output)
    ending = f"The agent exited with code {run.exit_code}."
    # An agent outlives scripts that ran out of memory, so the count of kills alone says nothing about its own end.
    if run.problem and (run.exit_code == _KILLED or not run.out_of_memory):
        ending += f" {run.problem}"
    transcript().info(f"{ending}\n\n{fenced(clip(output, 20_000, head=0))}", source="external")
    if not run.success:
        attempt.note(f"{ending} Its output ends:\n\n{fenced(output[-1500:])}" if output else ending)
