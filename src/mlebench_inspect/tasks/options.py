"""The arguments that every task takes."""

import difflib
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, StrictBool, StrictInt, ValidationError, field_validator

from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.sandboxes import SandboxSettings


class Arguments(BaseModel, extra="forbid"):
    """Inspect only warns of an unknown argument; a day-long run deserves an error."""

    competitions: list[str] | None = Field(None, min_length=1)
    data_dir: Path | None = None

    @classmethod
    def parse(cls, arguments: dict[str, Any]) -> Self:
        for name in arguments.keys() - cls.model_fields.keys():
            close = difflib.get_close_matches(name, cls.model_fields, n=1)
            hint = _INSPECT_FLAGS.get(name) or (close and f"Did you mean {close[0]}?") or ""
            raise MlebenchError(
                f"The task has no argument {name!r}. {hint} Its arguments are {', '.join(cls.model_fields)}."
            )
        try:
            return cls(**{name: value for name, value in arguments.items() if value is not None})
        except ValidationError as invalid:
            problem = invalid.errors()[0]
            name = str(problem["loc"][0])
            raise MlebenchError(f"-T {name}={arguments[name]!r} will not do: {problem['msg']}.") from None

    @field_validator("competitions", "audits", mode="before", check_fields=False)
    @classmethod
    def _split_at_commas(cls, value: Any) -> Any:
        names = value.split(",") if isinstance(value, str) else value
        if not isinstance(names, list | tuple):
            return value
        return list(dict.fromkeys(str(name).strip() for name in names if str(name).strip()))


class Options(Arguments):
    """docs/running.md explains each."""

    edition: str = "default"
    description: Literal["original", "obfuscated"] = "original"
    audits: list[str] = Field(default_factory=list)
    notebooks: Path | None = None
    agent: str = "aide"
    agent_args: dict[str, Any] = Field(default_factory=dict)
    steps: StrictInt | None = Field(None, ge=1)
    first_seed: StrictInt = Field(1, ge=1)
    checkpoints: StrictBool | None = None
    sandbox: str = "docker"
    image: str | None = None
    network: Any = False
    cpus: Any = None
    memory: Any = None
    gpus: Any = None

    def sandbox_settings(self) -> SandboxSettings:
        return SandboxSettings.from_arguments(self.sandbox, self.image, self.network, self.cpus, self.memory, self.gpus)


_INSPECT_FLAGS = {
    "seeds": "Use --epochs.",
    **{name: f"Use --{name.replace('_', '-')}." for name in ("epochs", "time_limit", "token_limit", "cost_limit")},
}
