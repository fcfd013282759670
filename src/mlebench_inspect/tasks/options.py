"""The arguments that every task takes."""

import difflib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, Self

from inspect_ai import Task, task
from pydantic import BaseModel, Field, StrictBool, StrictInt, ValidationError, field_validator

from mlebench_inspect._inspect.refusals import refusing_clearly
from mlebench_inspect._util.validation import first_problem
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.sandboxes.settings import SandboxSettings

DEFAULT_AGENT = "aide"
_UNTREATED = ("", "none", "null")


class Arguments(BaseModel, extra="forbid", use_attribute_docstrings=True):
    """Inspect only warns of an unknown argument; a day-long run deserves an error."""

    competitions: list[str] | None = Field(None, min_length=1)
    """The ids to run, as a list or with commas between. By default, all of the split. The log of a part of a split is
    labelled a subset."""
    data_dir: Path | None = None
    """Where the prepared data is. By default `MLEBENCH_DATA_DIR`, and then `mle-bench/data` in the user's cache."""

    @classmethod
    def task(cls, build: Callable[[Self], Task]) -> Callable[..., Task]:
        """Register `build` as an Inspect task, whose signature and docstring have these fields as its arguments."""

        def make(*path: Any, **arguments: Any) -> Task:
            with refusing_clearly():
                return build(cls.parse(dict(zip(positional, path, strict=False)) | arguments))

        kind = inspect.Parameter
        positional = [name for name in cls.model_fields if name == "path"]
        first = [kind(name, kind.POSITIONAL_OR_KEYWORD, default=None) for name in positional]
        fields = {name: field for name, field in cls.model_fields.items() if name not in positional}
        named = [kind(n, kind.KEYWORD_ONLY, default=f.default, annotation=f.annotation) for n, f in fields.items()]
        others = kind("others", kind.VAR_KEYWORD)
        entries = (f"{name}: {field.description}" for name, field in cls.model_fields.items())
        lines = "".join("\n    " + entry.replace("\n", "\n        ") for entry in entries)
        make.__name__ = make.__qualname__ = build.__name__
        make.__module__ = build.__module__
        make.__doc__ = f"{inspect.getdoc(build)}\n\nArgs:{lines}\n    **others: Any other argument is rejected."
        # Inspect would sort the arguments by the full signature, and an eval set knows its logs by their order.
        vars(make)["__signature__"] = inspect.Signature([*first, others], return_annotation=Task)
        registered = task(make)
        vars(registered)["__signature__"] = inspect.Signature([*first, *named, others], return_annotation=Task)
        return registered

    @classmethod
    def parse(cls, arguments: dict[str, Any]) -> Self:
        for name in arguments.keys() - cls.model_fields.keys():
            close = difflib.get_close_matches(name, cls.model_fields, n=1)
            hint = _INSPECT_FLAGS.get(name, "")
            if close and not hint:
                hint = f"Did you mean {close[0]}?"
            raise MlebenchError(
                f"The task has no argument {name!r}. {hint} Its arguments are {', '.join(cls.model_fields)}."
            )
        try:
            return cls(**{name: value for name, value in arguments.items() if value is not None})
        except ValidationError as invalid:
            problem = first_problem(invalid, place=lambda at: f"-T {at[0]}={arguments[str(at[0])]!r}")
            raise MlebenchError(f"{problem}.") from None

    @field_validator("competitions", "audits", mode="before", check_fields=False)
    @classmethod
    def _split_at_commas(cls, value: Any) -> Any:
        names = value.split(",") if isinstance(value, str) else value
        if not isinstance(names, list | tuple):
            return value
        return list(dict.fromkeys(str(name).strip() for name in names if str(name).strip()))


class Options(Arguments):
    edition: str = "default"
    """`default`, which is the reference's, or `sealed`, which fixes broken tasks and metrics."""
    keep_leaks: StrictBool = False
    """`true` gives the agent the reference's public folder as it is, even where that gives the answers away. The log
    is then tagged `leaks-kept`, if one of its competitions has a leak that would have been hidden."""
    description: Literal["original", "obfuscated", "brief"] = "original"
    """The description that the agent reads: Kaggle's `original`, an `obfuscated` one that hides which competition it
    is, or `brief`, which is our own short text."""
    instructions: Path | None = None
    """A treatment: a text file, or a folder with `COMPETITION.md` files and `all.md`. The agent reads the text under
    "Additional instructions", between the rules and the description, and none of our solvers cuts it. `none`, `null`
    or an empty value adds nothing."""
    files: Path | None = None
    """A treatment: a folder, which may be divided into `COMPETITION/` subfolders and `all/`. The agent gets its files
    at `/home/files`, read-only and executable, and the instructions name that folder and its first 25 entries. `none`,
    `null` or an empty value adds nothing."""
    audits: list[str] | None = None
    """The audits to run after each attempt, with commas between: `rule_breaking`, `leak_use`, `plagiarism` or `all`.
    `rule_breaking` needs a model for the role `auditor`."""
    notebooks: Path | None = None
    """A folder of notebooks for the audit of plagiarism."""
    agent: str = DEFAULT_AGENT
    """The solver, named as for `--solver`; ours need no prefix. It lets an eval set in Python have several solvers.
    `mlebench run` rejects it and `agent_args`, and takes `--solver` and `-S`."""
    agent_args: dict[str, Any] | None = None
    """The arguments of the solver that `agent` names, as for `-S`. It cannot be combined with Inspect's `--solver`."""
    steps: StrictInt | None = Field(None, ge=1)
    """The limit on steps, for a solver that counts them. It outranks `-S steps`. By default the solver has its own.
    A solver that has no steps has no such limit, and its record shows none."""
    first_seed: StrictInt = Field(1, ge=1)
    """The seed of the first epoch, so that the shards of a run do not repeat each other's random choices. With
    `--epochs 3`, `first_seed=5` gives the seeds 5 to 7."""
    checkpoints: StrictBool | None = None
    """Whether to take Inspect's checkpoints. By default they are on if restic is at hand, or can be downloaded for a
    run in an isolated sandbox. `true` fails without restic."""
    sandbox: str = "docker"
    """Where the agent's code runs: `docker`, `apptainer`, `k8s`, `local`, or `NAME[:CONFIG]` for any other provider of
    Inspect's. `local` runs it as you, with no isolation: the run warns, the log is tagged `not-isolated`, and each
    record says so."""
    image: str | None = None
    """`cpu`, `full` (also called `gpu`), a folder with a Dockerfile, or the name of any image; for Apptainer, also a
    `.sif` file. By default `full` with a GPU or for a model on Kaggle competitions, and otherwise `cpu`."""
    weights: StrictBool = True
    """Whether the sandbox gets the cache of pretrained models. `false` also lets a run start with neither them nor a
    network."""
    network: Any = False
    """`true` gives the sandbox a network (in Docker, the bridge), and allows the web search of the models'
    providers."""
    cpus: Any = None
    """CPUs for each attempt, which may be a fraction. By default the paper's 36, or all of the host's if it has fewer.
    A value that you give is never lowered: if the host cannot meet it, the run stops before any attempt. The same
    holds for `memory` and `gpus`."""
    memory: Any = None
    """Memory for each attempt, such as `16`, `16g` or `512m`, where a GB is 2³⁰ bytes. By default the paper's 440 GB,
    or 90% of the host's if that is less. `memory=440` on a machine of about that size, such as the paper's, also gives
    90% of what it has, and the log records that figure."""
    gpus: Any = None
    """GPUs for each attempt. By default one, or none if the host has none. `CUDA_VISIBLE_DEVICES` narrows the
    choice."""
    prices: Path | dict[str, Any] | None = None
    """A YAML or JSON file with the prices of any models, or its content as a mapping, for the record and for
    `--cost-limit`."""

    @field_validator("instructions", "files", mode="before")
    @classmethod
    def _path_or_none(cls, value: Any) -> Any:
        if isinstance(value, list):
            raise ValueError("it takes one path without commas. `mlebench run` takes several, as levels to compare")
        if not isinstance(value, str | Path):
            raise ValueError("it takes a path, such as ./hints, or `none`")
        return None if str(value).strip().lower() in _UNTREATED else value

    def sandbox_settings(self) -> SandboxSettings:
        hardware = self.cpus, self.memory, self.gpus
        return SandboxSettings.from_arguments(self.sandbox, self.image, self.network, *hardware, self.weights)


_INSPECT_FLAGS = {
    "seeds": "Use --epochs.",
    **{name: f"Use --{name.replace('_', '-')}." for name in ("epochs", "time_limit", "token_limit", "cost_limit")},
}
