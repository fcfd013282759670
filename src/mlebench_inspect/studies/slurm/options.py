"""The options of `sbatch` that the user gives, as words or as `SBATCH_*` variables.

All of them reach `sbatch`. They are read here to reject those that would break a study, and to leave out any option of
ours that they replace.

### Options of sbatch that are rejected

A study depends on these, so `mlebench run --slurm` rejects them: `--array`, `--job-name`, `--output`, `--error`,
`--open-mode`, `--chdir`, `--wrap`, `--wait`, `--quiet`, `--test-only`, `--export-file`, an `--export` without `ALL`,
and `--clusters` (set `SLURM_CLUSTERS`). `SBATCH_WAIT` and `SBATCH_CLUSTERS` are rejected too, and the variables of the
others have no effect.
"""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mlebench_inspect.errors import MlebenchError

_OUTPUT = "each job's output goes to the study's folder, where `mlebench status` looks for it"
_NO_JOBS = "nothing would be submitted. `mlebench plan` shows what a study takes"
_ENVIRONMENT = "a job needs this shell's variables, such as API keys. To add some, use --export=ALL,NAME=VALUE"
_REJECTED = {
    "array": "each attempt has its own index in an array. To limit the jobs at once, use --max-jobs",
    "job-name": "a job's name says which attempts its array is for. Use --comment for a label of your own",
    "output": _OUTPUT,
    "error": _OUTPUT,
    "open-mode": "a job that is requeued has to keep its earlier output",
    "chdir": "a job starts in the current folder, so that relative paths mean what they mean here",
    "wrap": "a job runs its attempt, and no other command",
    "export": _ENVIRONMENT,
    "export-file": _ENVIRONMENT,
    "clusters": "`squeue` would not find the jobs. Set SLURM_CLUSTERS to one cluster, which both programs read",
    "wait": "the command submits and returns. `mlebench status --watch` waits for the jobs",
    "quiet": "`sbatch` has to say which job it has made",
    **dict.fromkeys(("test-only", "help", "usage", "version"), _NO_JOBS),
}
_VARIABLES = {
    "SBATCH_CLUSTERS": "clusters",
    "SBATCH_CONSTRAINT": "constraint",
    "SBATCH_CPUS_PER_GPU": "cpus-per-gpu",
    "SBATCH_GPUS": "gpus",
    "SBATCH_GPUS_PER_NODE": "gpus-per-node",
    "SBATCH_GPUS_PER_TASK": "gpus-per-task",
    "SBATCH_GRES": "gres",
    "SBATCH_MEM_PER_CPU": "mem-per-cpu",
    "SBATCH_MEM_PER_GPU": "mem-per-gpu",
    "SBATCH_MEM_PER_NODE": "mem",
    "SBATCH_NO_REQUEUE": "no-requeue",
    "SBATCH_PARTITION": "partition",
    "SBATCH_QOS": "qos",
    "SBATCH_SIGNAL": "signal",
    "SBATCH_TIMELIMIT": "time",
    "SBATCH_WAIT": "wait",
}
"""Those for the other rejected options do no harm, since ours are on the command line, which outranks them."""
_LETTERS = {
    "a": "array",
    "c": "cpus-per-task",
    "C": "constraint",
    "d": "dependency",
    "D": "chdir",
    "e": "error",
    "G": "gpus",
    "h": "help",
    "J": "job-name",
    "M": "clusters",
    "o": "output",
    "p": "partition",
    "q": "qos",
    "Q": "quiet",
    "t": "time",
    "V": "version",
    "w": "nodelist",
    "W": "wait",
    "x": "exclude",
}
_LETTERS_WITHOUT_VALUE = "hHOQsvVW"
_NAMES = frozenset({*_REJECTED, *_VARIABLES.values(), *_LETTERS.values()})


@dataclass(frozen=True)
class Option:
    name: str
    """The whole long name, if it is one that matters here."""
    value: str
    given_as: str
    """One word for `sbatch`, or `NAME=VALUE` for a variable."""


@dataclass(frozen=True)
class SbatchOptions:
    """Later ones outrank earlier ones."""

    options: tuple[Option, ...] = ()

    @classmethod
    def parse(cls, words: Sequence[str]) -> "SbatchOptions":
        """Read these words and the environment, and raise if an option would break the study."""
        options = (*_from_variables(), *_from_words(words))
        for option in options:
            adds_variables = option.name == "export" and option.value.upper().partition(",")[0] == "ALL"
            if option.name in _REJECTED and not adds_variables:
                raise MlebenchError(f"{option.given_as} cannot be used with --slurm: {_REJECTED[option.name]}.")
        return cls(options)

    def last(self, *names: str) -> Option | None:
        """The option that holds, of some that replace each other."""
        return next((option for option in reversed(self.options) if option.name in names), None)

    def words(self) -> list[str]:
        """For the command line. `sbatch` reads the variables itself."""
        return [option.given_as for option in self.options if option.given_as.startswith("-")]


def _from_variables() -> Iterator[Option]:
    for variable, name in _VARIABLES.items():
        value = os.environ.get(variable)
        is_switch = name in ("wait", "no-requeue")
        if value is not None and (not is_switch or re.fullmatch(r"|yes|0*[1-9]\d*", value, re.IGNORECASE)):
            yield Option(name, value, f"{variable}={value}")


def _from_words(words: Sequence[str]) -> Iterator[Option]:
    """Each option is joined to its value, so that `sbatch` can take no word for the name of a script."""
    left = list(words)
    while left:
        word = left.pop(0)
        short = re.fullmatch(r"-([A-Za-z])\s*(.*)", word, re.DOTALL)
        long = re.fullmatch(r"--([a-z][\w-]*)(?:(=|\s+)(.*))?", word, re.DOTALL)
        if short and short[1] in _LETTERS_WITHOUT_VALUE:
            yield Option(_LETTERS.get(short[1], short[1]), "", f"-{short[1]}")
            if short[2]:
                left.insert(0, f"-{short[2]}")
        elif short:
            value = short[2] or _next_value(left)
            if not value and short[1] != "k":  # The one whose value may be left out.
                raise MlebenchError(f"The option {word} of sbatch needs a value.")
            yield Option(_LETTERS.get(short[1], short[1]), value, f"-{short[1]}{value}")
        elif long:
            value = long[3] if long[2] else _next_value(left)
            yield Option(_whole_name(long[1]), value, f"--{long[1]}={value}" if long[2] or value else word)
        else:
            raise MlebenchError(f"{word!r} is not an option of sbatch. Write one as --NAME=VALUE, such as --qos=high.")


def _next_value(words: list[str]) -> str:
    if words and not re.match(r"-[-A-Za-z]", words[0]):
        return words.pop(0)
    return ""


def _whole_name(name: str) -> str:
    """`sbatch` takes any start of a name that fits only one."""
    fitting = [each for each in _NAMES if each.startswith(name)]
    return fitting[0] if len(fitting) == 1 else name
