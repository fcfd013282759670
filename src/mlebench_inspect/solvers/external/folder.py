"""An agent's folder on the host: finding it, its settings, and its files.

### The folder of an outside agent

The folder is read once, when the run starts, and copied to `/home/agent` in each sandbox, over whatever the image has
there. It may hold empty folders, and links that stay inside it. `.env`, `.git`, `.venv` and `__pycache__` are left out.
If its Dockerfile copies the whole folder, list `.env` in a `.dockerignore`.

### The outside agents that are included

Each has a limit of 500 steps, which its model is told, and every Python package in its image is pinned.

**`aideml`** runs the prompts, search policy and interpreter of `aideml` 0.2.2, which has no telemetry.

- A step is a script and its review. The settings are the paper's: debug probability 1, debug depth 20, and 9 hours a
  script. `-S args=agent.search.num_drafts=3` sets any key of AIDE's.
- We hand in the best script's file after each step. A script that leaves no valid file, or whose process dies, counts
  as buggy. What a failed script left in `/dev/shm` is removed. A malformed review costs one step.
- Its scripts use the image's libraries, and not the versions that `aideml` asks for. Its prompts say that every package
  is installed, which is far from true of the `cpu` image.
- Its interpreter does not run code under `if __name__ == "__main__":`.
- Only its reviews need tools, so a model without them works if `--model-role feedback=…` names one that has them.
- After a retry it goes on from its journal.

**`openhands-sdk`** runs the default agent and condenser of `openhands-sdk` and `openhands-tools` 1.58.2, with the
terminal, file editor and task tracker, and no browser.

- A step is a reply of the model, which must take tools. We tell it to go on after a reply with no tool call.
- Its scripts use the image's Python. OpenHands itself has conda-forge's 3.12.
- Tracing is off, and LiteLLM uses its own copy of the price list.
- After a retry it goes on with its conversation.
"""

import io
import logging
import os
import re
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import BaseModel, BeforeValidator, Field, ValidationError, field_validator

from mlebench_inspect._util.reading import read_text
from mlebench_inspect._util.validation import first_problem
from mlebench_inspect.errors import MlebenchError

SETTINGS_FORMAT = 1
PAPER_STEPS = 500
MAX_BYTES = 100_000_000
"""An outside agent's folder."""
MAX_FILES = 20_000
"""Files in an outside agent's folder."""
SHIPPED = ("aideml", "openhands-sdk")
RESERVED = (
    *("COMPETITION_ID", "DATA_DIR", "SUBMISSION_DIR", "LOGS_DIR", "CODE_DIR", "AGENT_DIR", "INSTRUCTIONS_FILE"),
    *("TIME_LIMIT_SECS", "STEP_LIMIT", "RESUMED", "OWN_SHARED_MEMORY"),
    *("OPENAI_BASE_URL", "OPENAI_API_BASE", "OPENAI_API_KEY"),
    *("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE", "ANTHROPIC_API_KEY"),
)
"""The variables that the solver sets."""

MAX_SETTINGS_BYTES = 20_000  # they travel on a command line
"""An outside agent's `settings.yaml`."""
_LEFT_OUT = {".env", ".git", ".venv", "__pycache__"}  # .env is where API keys are kept

logger = logging.getLogger(__name__)


def _as_text(value: Any) -> Any:
    """Inspect reads `-S args=4` as a number."""
    if isinstance(value, str) and "\0" in value:
        raise ValueError("a program cannot be given a NUL character")
    return str(value).lower() if isinstance(value, bool | int | float) else value


_Text = Annotated[str, BeforeValidator(_as_text)]


class AgentSettings(BaseModel, extra="forbid"):
    """The optional `settings.yaml` in an outside agent's folder."""

    format: int = Field(SETTINGS_FORMAT, ge=1)
    """The version of this file's format."""
    steps: int = Field(PAPER_STEPS, ge=1)
    """The agent's `STEP_LIMIT`, unless the task has `-T steps`."""
    args: list[_Text] = Field(default_factory=list)
    """A list of arguments for `start.sh`."""
    env: dict[str, _Text] = Field(default_factory=dict)
    """Environment variables, as written: nothing is taken from the host's. Those that the solver sets are rejected."""

    @classmethod
    def parse(cls, values: Any, origin: str) -> Self:
        if not isinstance(values, dict):
            raise MlebenchError(f"{origin} must hold lines such as `steps: 100`.")
        version = str(values.get("format"))
        if version.isdecimal() and float(version) > SETTINGS_FORMAT:
            raise MlebenchError(f"{origin} has format {version}, which needs a newer mlebench_inspect.")
        try:
            return cls.model_validate(values)
        except ValidationError as invalid:
            raise MlebenchError(f"{origin}: {first_problem(invalid, settings=cls.model_fields)}.") from None

    @field_validator("env")
    @classmethod
    def _check_names(cls, env: dict[str, str]) -> dict[str, str]:
        for name in env:
            if name in RESERVED:
                raise ValueError(f"{name} is set by the solver")
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
                raise ValueError(f"{name!r} is not the name of a variable")
        return env


@dataclass(frozen=True)
class AgentFolder:
    path: Path

    @classmethod
    def find(cls, agent: Any) -> Self:
        """A shipped agent's name always means that agent, as `./aideml` means a folder."""
        if agent in SHIPPED:
            return cls(Path(__file__).with_name("agents").resolve() / agent)
        remedy = f"Pass -S agent= a folder that holds a start.sh, or one of {', '.join(SHIPPED)}."
        if not isinstance(agent, str | Path) or not agent:
            raise MlebenchError(f"The solver external needs an agent. {remedy}")
        path = Path(agent).expanduser().resolve()
        if not (path / "start.sh").is_file():
            problem = "has no start.sh" if path.is_dir() else "is not a folder"
            raise MlebenchError(f"{path} {problem}. {remedy}")
        return cls(path)

    @property
    def has_dockerfile(self) -> bool:
        return (self.path / "Dockerfile").is_file()

    def settings(self) -> AgentSettings:
        file = self.path / "settings.yaml"
        if not file.exists():
            return AgentSettings.parse({}, str(file))
        too_large = f"{file} is over {MAX_SETTINGS_BYTES // 1000} kB. Let the agent read a file instead."
        text = read_text(file, MAX_SETTINGS_BYTES, too_large)
        try:
            values = yaml.load(text, yaml.BaseLoader)  # all text, or `3.10` would become `3.1`
        except (yaml.YAMLError, RecursionError) as error:
            raise MlebenchError(f"{file} is not valid YAML: {error}") from None
        return AgentSettings.parse({} if values is None else values, str(file))

    def pack(self) -> bytes:
        """A tar, which has the same bytes for the same files."""
        if b"\r\n" in (self.path / "start.sh").read_bytes():
            raise MlebenchError(f"{self.path / 'start.sh'} has Windows line endings, which bash cannot run.")
        packed = io.BytesIO()
        size = 0
        with tarfile.open(fileobj=packed, mode="w") as archive:
            for number, file in enumerate(self._files()):
                member = tarfile.TarInfo(file.relative_to(self.path).as_posix())
                if file.is_symlink():
                    member.type = tarfile.SYMTYPE
                    member.linkname = self._link_target(file)
                elif file.is_dir():
                    member.type = tarfile.DIRTYPE
                    member.mode = 0o755
                else:
                    member.size = file.stat().st_size
                    member.mode = 0o755 if os.access(file, os.X_OK) else 0o644
                size += member.size
                if size > MAX_BYTES or number >= MAX_FILES:
                    raise MlebenchError(
                        f"{self.path} holds over {MAX_BYTES // 10**6} MB or {MAX_FILES:,} files, and is copied into "
                        "every sandbox. Keep data and logs elsewhere, and install large things with a Dockerfile."
                    )
                archive.addfile(member, io.BytesIO(file.read_bytes()) if member.isfile() else None)
        return packed.getvalue()

    def _files(self) -> Iterator[Path]:
        """The files and links, and the folders that would otherwise not be made."""

        def fail(error: OSError) -> None:
            raise error

        for parent, folders, names in os.walk(self.path, onerror=fail):
            if ".env" in names:
                logger.warning(f"{Path(parent, '.env')} stays out of the sandbox. Give variables in settings.yaml.")
            folders[:] = sorted(set(folders) - _LEFT_OUT)
            paths = (Path(parent, name) for name in sorted({*names, *folders} - _LEFT_OUT))
            files = [path for path in paths if path.is_symlink() or path.is_file()]
            yield from files
            if not files and not folders:
                yield Path(parent)

    def _link_target(self, link: Path) -> str:
        target = Path(os.path.realpath(link))
        if not target.is_relative_to(self.path):
            raise MlebenchError(f"{link} leads out of the agent's folder. Put a copy in its place.")
        return os.path.relpath(target, link.parent)
