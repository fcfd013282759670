"""The conditions of an attempt, and the one table of what they mean for pooling, ranking and resuming.

To add a condition, give it a field and a row here, and set the field where `Conditions` is made. What is in no row
separates runs and bars a ranking, because runs that are wrongly separated show at once, and runs that are wrongly
pooled do not. Labels and their values are stored in bundles and hashed into the ids of exports, so they never change.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, Field

from mlebench_inspect._util.durations import spoken_duration
from mlebench_inspect._version import Package

if TYPE_CHECKING:
    from mlebench_inspect.grading.medals import Leaderboard


class Budget(BaseModel):
    """The limits of an attempt; `None` is no limit."""

    seconds: float | None = None
    tokens: int | None = None
    token_kind: str = "all"
    """Which tokens count: `all`, `output` or a formula, as in Inspect's `--token-limit`."""
    usd: float | None = None
    steps: int | None = None
    other: dict[str, float] = Field(default_factory=dict)
    """Inspect's `message`, `turn` and `working` limits, where set."""


class Hardware(BaseModel):
    cpus: float
    memory_gb: float
    gpus: int = 0
    gpu_model: str | None = None
    unenforced: list[str] = Field(default_factory=list)
    """The limits that the host could not enforce."""


class Conditions(BaseModel):
    """All that two attempts must share to be comparable, beside what the log's header says of their launch."""

    package_version: str
    """The version of mlebench_inspect."""
    competition_version: int
    """The version of the competition."""
    data_fingerprint: str | None
    """A hash that names the prepared data, if it has one."""
    data_verified: bool
    """Whether the data's top-level tables were found to have the reference's MD5s, or need none."""
    edition: str
    """`default` or `sealed`."""
    hiding: int | None = None
    """The version of the competition's hiding, or 0 where its leak was left open.

    `None` where it has no hiding, and before format 3, when every leak was open.
    """
    description: str
    """`original`, `obfuscated`, `brief`, or `edited` and the start of the text's hash."""
    sandbox: str
    """The name of the sandbox's provider."""
    isolated: bool
    """False where the agent's code ran on the host with nothing in between."""
    image: str | None = None
    """The sandbox's image, where that is known."""
    image_digest: str | None = None
    """The digest of that image, which tells its builds apart."""
    network: bool
    """Whether the sandbox had a network."""
    hardware: Hardware
    """Its `cpus`, `memory_gb`, `gpus` and `gpu_model`, and the limits that were `unenforced`."""
    budget: Budget
    """Its limits: `seconds`, `tokens` with their `token_kind`, `usd`, `steps`, and Inspect's `other` limits."""
    weights: list[str] | None = None
    """The pretrained models that the agent was offered; `None` in format 1, which did not record them."""
    task_version: int = 1
    """The version of our task, which a release raises if it changes results."""
    plugin: Package | None = None
    """The name and the version of the package that registered the competition."""
    solver_source: str | None = None
    """A hash of the solver's code, and the versions of the installed packages that it is made of; new in format 4."""
    model_facts: str | None = None
    """What the prices file says of the run's models, as far as that changes their requests or their budget."""
    web: str | None = None
    """`allowed` or `withheld` for the web tools of the models' providers, or `None` where they went with `network`, as
    they always did before format 6."""
    added_instructions: str | None = None
    """Names the contents of `-T instructions`, for all competitions together. New in format 7, like the next."""
    added_files: str | None = None
    """Names the contents of `-T files` in the same way."""


def web_access(allows_web: bool, network: bool) -> str | None:
    """Whether providers' web tools were `allowed` or `withheld`, or `None` where the sandbox's network says so.

    Args:
        allows_web: Whether the user allowed them.
        network: Whether the sandbox was found to have a network.
    """
    if allows_web == network:
        return None
    return "allowed" if allows_web else "withheld"


@dataclass(frozen=True)
class Context:
    """What is needed, beside an attempt's `Conditions`, to put them into words."""

    steps_given: bool
    """Whether the user set the limit on steps."""
    task_version: str
    """As in the log's header."""
    has_hiding: bool
    """Whether the competition has a known leak that can be hidden."""
    own_thresholds: "Leaderboard | None"
    """The medal table of a competition that is not built in."""
    agent_version: str | None
    """What a coding agent's program said of its own version."""


class Scope(Enum):
    """Among which attempts a condition has to be the same."""

    AGENT = auto()
    """All of a run. Attempts that differ in it are two runs, even if they are of one launch and its retry."""
    LAUNCH = auto()
    """All of a run. A launch has the value that most of its attempts had, and a note tells of the others."""
    COMPETITION = auto()
    """Those at one competition. Runs that differ in it are variants of `data`."""


@dataclass(frozen=True)
class Condition:
    """A row of the table."""

    label: str
    fields: tuple[str, ...]
    """The fields of `Conditions` that it stands for, with a dot for a nested one."""
    words: Callable[[Conditions, Context], object] | None = None
    """Its value in reports, if that is not the field's own. An attempt for which it is empty lacks the condition."""
    options: tuple[str, ...] = ()
    """The task's arguments that lead to it, and so need not be compared themselves."""
    scope: Scope = Scope.AGENT
    separates: bool = True
    """If not, a difference is only noted."""
    bars_ranking: bool = True
    """False for what is part of the agent, which is what a comparison is about."""
    bars_resuming: bool = False
    unknown_if_absent: bool = False
    """An older record lacks it, and is then taken to match the others. Otherwise absence is a value of its own."""
    default: object = None
    """What an empty field stands for when an attempt resumes."""
    repeats_another: bool = False
    """It only serves to tell runs apart, and so is not listed among their differences."""
    is_treatment: bool = False
    """The user gave it to the agent in order to measure its effect, so a comparison takes it as a factor."""


def spoken_limit(axis: str, amount: float | None) -> str:
    """Such as `6 h`, `2,000,000 tokens` or `5 USD`, where `axis` is the field of `Budget`. Empty for no limit."""
    if not amount:
        return ""
    if axis == "usd":
        return f"{amount:g} USD"
    if axis == "tokens":
        return f"{amount:,.0f} tokens"
    return spoken_duration(amount)


def _limit(label: str, axis: str) -> Condition:
    def words(conditions: Conditions, _: Context) -> str:
        return spoken_limit(axis, getattr(conditions.budget, axis))

    return Condition(label, (f"budget.{axis}",), words, scope=Scope.LAUNCH)


def _other_limit(kind: str) -> Condition:
    def words(conditions: Conditions, _: Context) -> str | None:
        amount = conditions.budget.other.get(kind)
        return None if amount is None else f"{amount:g}"

    return Condition(f"{kind} limit", (f"budget.other.{kind}",), words, scope=Scope.LAUNCH)


def _treatment(label: str, option: str) -> Condition:
    return Condition(
        label,
        (f"added_{option}",),
        options=(option,),
        bars_ranking=False,
        bars_resuming=True,
        default=NOT_SET,
        is_treatment=True,
    )


def _tokens_counted(conditions: Conditions, _: Context) -> str | None:
    return None if conditions.budget.token_kind == "all" else conditions.budget.token_kind


def _given_steps(conditions: Conditions, context: Context) -> int | None:
    return conditions.budget.steps if context.steps_given else None


def _own_steps(conditions: Conditions, context: Context) -> int | None:
    return None if context.steps_given else conditions.budget.steps


def _hardware(conditions: Conditions, _: Context) -> str:
    hardware = conditions.hardware
    gpus = f"{hardware.gpus} × {hardware.gpu_model or 'GPU'}" if hardware.gpus else "no GPU"
    # Identical machines report slightly different amounts of memory.
    memory = round(hardware.memory_gb, 0 if hardware.memory_gb >= 8 else 1)
    return f"{hardware.cpus:g} CPUs, {memory:g} GB, {gpus}"


def _weights(conditions: Conditions, _: Context) -> str | None:
    if conditions.weights is None:
        return None
    return ", ".join(sorted(conditions.weights)) or "none"


def _task_version(conditions: Conditions, context: Context) -> str:
    """A user's task that wraps ours has a version of its own. Inspect's default is 0, and ours began at 1."""
    versions = dict.fromkeys((str(conditions.task_version), context.task_version))
    return ", ".join(each for each in versions if each not in ("0", "1"))


def _leak(conditions: Conditions, context: Context) -> str | None:
    if conditions.hiding:
        return f"hidden (version {conditions.hiding})"
    if conditions.hiding == 0 or context.has_hiding:
        return OPEN
    return None


def _thresholds(_: Conditions, context: Context) -> str | None:
    board = context.own_thresholds
    return f"{board.gold}, {board.silver}, {board.bronze}, {board.median}" if board else None


NOT_SET = "not set"
OPEN = "open"
"""The value of `LEAK` where the competition's hiding was not applied."""
# The labels that other code names.
ADDED_FILES = "added files"
ADDED_INSTRUCTIONS = "added instructions"
DESCRIPTION = "description"
EDITION = "edition"
HARDWARE = "hardware"
ISOLATED = "isolated"
LEAK = "known leak"
OWN_STEPS = "scaffold's steps"
PLUGIN = "plug-in"
SOLVER_SOURCE = "solver source"
STEP_LIMIT = "step limit"
TASK_VERSION = "task version"
VERIFIED = "data verified"
VERSION = "competition version"

TABLE = (
    # The budget
    _limit("time limit", "seconds"),
    _limit("token limit", "tokens"),
    Condition("tokens counted", ("budget.token_kind",), _tokens_counted, scope=Scope.LAUNCH),
    _limit("cost limit", "usd"),
    Condition(STEP_LIMIT, ("budget.steps",), _given_steps, options=("steps",), scope=Scope.LAUNCH),
    # A step of one solver is not a step of another. Between runs of one solver, it does bar a ranking.
    Condition(OWN_STEPS, ("budget.steps",), _own_steps, scope=Scope.LAUNCH, bars_ranking=False),
    _other_limit("message"),
    _other_limit("turn"),
    _other_limit("working"),
    # The machine
    Condition(
        HARDWARE,
        ("hardware.cpus", "hardware.memory_gb", "hardware.gpus", "hardware.gpu_model"),
        _hardware,
        options=("cpus", "memory", "gpus"),
        scope=Scope.LAUNCH,
    ),
    Condition(
        "unenforced limits",
        ("hardware.unenforced",),
        lambda conditions, _: ", ".join(sorted(conditions.hardware.unenforced)),
        scope=Scope.LAUNCH,
    ),
    Condition(
        "network",
        ("network",),
        lambda conditions, _: "on" if conditions.network else "off",
        options=("network",),
        scope=Scope.LAUNCH,
    ),
    Condition("web tools", ("web",), scope=Scope.LAUNCH),
    Condition("sandbox", ("sandbox",), options=("sandbox",), scope=Scope.LAUNCH, bars_ranking=False),
    Condition(ISOLATED, ("isolated",), scope=Scope.LAUNCH),
    Condition("image", ("image",), options=("image",), scope=Scope.LAUNCH, bars_ranking=False),
    Condition(
        "pretrained weights", ("weights",), _weights, options=("weights",), scope=Scope.LAUNCH, unknown_if_absent=True
    ),
    # The task
    Condition(TASK_VERSION, ("task_version",), _task_version, scope=Scope.LAUNCH),
    Condition(EDITION, ("edition",), options=("edition",), scope=Scope.LAUNCH, bars_resuming=True),
    Condition(
        "obfuscated",
        ("description",),
        lambda conditions, _: "yes" if conditions.description == "obfuscated" else None,
        scope=Scope.LAUNCH,
        repeats_another=True,
    ),
    # The competition
    Condition(
        LEAK, ("hiding",), _leak, options=("keep_leaks",), scope=Scope.COMPETITION, bars_resuming=True, default=0
    ),
    Condition(
        "data fingerprint",
        ("data_fingerprint",),
        lambda conditions, _: conditions.data_fingerprint or "unknown",
        scope=Scope.COMPETITION,
        bars_resuming=True,
    ),
    Condition(VERIFIED, ("data_verified",), scope=Scope.COMPETITION, separates=False, bars_ranking=False),
    Condition(DESCRIPTION, ("description",), options=("description",), scope=Scope.COMPETITION),
    Condition(VERSION, ("competition_version",), scope=Scope.COMPETITION, bars_resuming=True),
    Condition(PLUGIN, ("plugin",), scope=Scope.COMPETITION),
    Condition("medal thresholds", (), _thresholds, scope=Scope.COMPETITION, unknown_if_absent=True),
    # Two builds of one Dockerfile have two digests.
    Condition("image digest", ("image_digest",), scope=Scope.COMPETITION, separates=False, bars_ranking=False),
    # A release that changes results raises the task's or a competition's version.
    Condition("package version", ("package_version",), scope=Scope.LAUNCH, separates=False, bars_ranking=False),
    # The agent
    Condition(SOLVER_SOURCE, ("solver_source",), bars_ranking=False, unknown_if_absent=True),
    Condition(
        "agent version", (), lambda _, context: context.agent_version, bars_ranking=False, unknown_if_absent=True
    ),
    Condition("model facts", ("model_facts",), options=("prices",), scope=Scope.LAUNCH, bars_ranking=False),
    # Treatments
    _treatment(ADDED_INSTRUCTIONS, "instructions"),
    _treatment(ADDED_FILES, "files"),
)

IGNORED_OPTIONS = {
    "competitions": "Shards of one run have other competitions.",
    "split": "It only chooses competitions.",
    "path": "It only chooses competitions.",
    "first_seed": "Shards of one run have other seeds.",
    "data_dir": "The fingerprint says which data it held.",
    "checkpoints": "The agent can do the same with and without them.",
    "agent": "The log's plan has the solver.",
    "agent_args": "The log's plan has the solver's arguments.",
    "audits": "They read an attempt once it is over.",
    "notebooks": "Only an audit reads them.",
}
"""The task's arguments that do not separate runs, each with the reason."""
RECORDED_OPTIONS = frozenset(option for condition in TABLE for option in condition.options)

CONNECTION_SETTINGS = frozenset(
    {
        *("max_retries", "timeout", "attempt_timeout", "stream_idle_timeout", "max_connections"),
        *("adaptive_connections", "seed", "extra_headers", "cache_prompt", "batch"),
        *("api_key", "base_url", "host", "port", "device"),
    }
)
"""The arguments and generation settings of a model that may differ between the shards of one run."""

SPELLINGS = {
    ("aide.temperature", "auto"): "0.5",
    ("aide.temperature", "0.5"): "0.5, for reasoning models too",
}
"""Where a setting's value in reports is not the argument's. `auto` keeps the text that the default has always had."""

_BY_LABEL = {condition.label: condition for condition in TABLE}
_CLASSIFIED = frozenset(field for condition in TABLE for field in condition.fields)


def condition_named(label: str) -> Condition:
    """The row with this label. One that the table lacks separates runs and bars a ranking."""
    return _BY_LABEL.get(label) or Condition(label, (label,))


def is_in_table(label: str) -> bool:
    return label in _BY_LABEL


def labelled(conditions: Conditions, context: Context) -> dict[str, str]:
    """An attempt's conditions as text, by their labels."""
    fields = dict(_flat_fields(conditions))
    found = {}
    for condition in TABLE:
        if condition.words:
            found[condition.label] = condition.words(conditions, context) or None
        else:
            found[condition.label] = fields[condition.fields[0]]
    found |= {name: value for name, value in fields.items() if name not in _CLASSIFIED}
    return {label: _as_text(value) for label, value in found.items() if value not in (None, "")}


def unclassified_fields(conditions: Conditions) -> list[str]:
    """The fields that are in no row."""
    return [name for name, _ in _flat_fields(conditions) if name not in _CLASSIFIED]


def usual_conditions(attempts: Sequence[Mapping[str, str]]) -> dict[str, str]:
    """Of the labelled conditions that hold for a whole run, those that most of these attempts had."""
    # One that an older record lacks is counted on its own, since a launch may be retried after an upgrade.
    together: Counter[tuple[tuple[str, str], ...]] = Counter()
    alone: dict[str, Counter[str]] = {}
    for attempt in filter(None, attempts):
        known = []
        for label, value in attempt.items():
            condition = condition_named(label)
            if condition.scope is Scope.COMPETITION or not condition.separates:
                continue
            if condition.unknown_if_absent:
                alone.setdefault(label, Counter())[value] += 1
            else:
                known.append((label, value))
        together[tuple(known)] += 1
    if not together:
        return {}
    usual = dict(together.most_common(1)[0][0])
    return usual | {label: counts.most_common(1)[0][0] for label, counts in alone.items()}


def changed_conditions(before: Conditions, now: Conditions) -> list[Condition]:
    """The rows in which an attempt that is about to resume differs from how it began."""
    earlier, later = dict(_flat_fields(before)), dict(_flat_fields(now))
    rows = [*TABLE, *map(condition_named, unclassified_fields(now))]
    changed = []
    for condition in rows:
        if not condition.repeats_another and any(
            _differs(condition, name, earlier, later) for name in condition.fields
        ):
            changed.append(condition)
    return changed


def _differs(condition: Condition, field: str, earlier: Mapping[str, Any], later: Mapping[str, Any]) -> bool:
    before, now = earlier.get(field), later.get(field)
    if condition.default is not None:
        return (before or condition.default) != (now or condition.default)
    if before is None and (condition.unknown_if_absent or condition.bars_resuming):
        return False
    return before != now


def _flat_fields(values: BaseModel | Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in (vars(values) if isinstance(values, BaseModel) else values).items():
        if isinstance(value, BaseModel | dict):
            yield from _flat_fields(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _as_text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return str(value)
