"""Why steps and attempts failed, from what the harness saw. No model is asked.

### Causes of failed steps

`mlebench report` has a table of causes, `mlebench show` lists an attempt's own, and the score's explanation in
`inspect view` names the main one.

| cause | seen in |
| --- | --- |
| `missing module: NAME`, `out of GPU memory`, `exception: TYPE` | the end of a failed command's output |
| `other failed command` | an exit code other than 0, with none of these causes |
| `timeout`, `out of host memory`, `too many processes`, `disk full` | the sandbox's limits |
| `invalid file: RULE`, `no file written` | the validator |
| `cut-off reply`, `refused reply`, `unreadable reply` | the model's server |
| `stopped early`, `time limit reached`, … | how an attempt with no submission and no other failure ended |

The main cause of a lost attempt is the rule that its file broke, or else its most frequent failure. It is a limit only
where no step failed. Our solvers and tools report all of these. Of other tools we see only what passes through
Inspect's `sandbox().exec`: missing modules, memory errors and timeouts. The commands of a program that runs inside the
sandbox, such as an outside agent, are not seen.
"""

import re
from typing import TYPE_CHECKING

from mlebench_inspect._util.text import one_line

if TYPE_CHECKING:
    from mlebench_inspect.attempts.record import AttemptRecord
    from mlebench_inspect.sandboxes.results import CommandResult

TIMEOUT = "timeout"
HOST_MEMORY = "out of host memory"
NO_FILE = "no file written"
_OTHER_COMMAND = "other failed command"
_MODULE = re.compile(r"^ModuleNotFoundError: No module named '([\w-]{1,60})", re.MULTILINE)
_GPU_MEMORY = re.compile(r"CUDA (error: )?out of memory|OutOfMemoryError|CUDA_ERROR_OUT_OF_MEMORY|OOM when allocating")
_MEMORY = re.compile(r"^[\w.]*MemoryError\b|DefaultCPUAllocator: (can't allocate|not enough) memory", re.MULTILINE)
_EXCEPTION = re.compile(r"^(?:[\w.]+\.)?(\w{0,40}(?:Error|Exception))(?::|$)", re.MULTILINE)
_PARTICULARS = re.compile(r"""(?<!\w)('.*?'(?!\w)|".*?"|-?\d[\d,.]*\d|\d)(, ('.*?'|".*?"))*|(?<!\w)/\S+""")
_REPLIES = {"cut_off": "cut-off reply", "refused": "refused reply", "unreadable": "unreadable reply"}
_TAIL = 4000


def cause_in_output(output: str) -> str | None:
    """The cause that the end of a failed program's output shows, if it is one that we know."""
    tail = output[-_TAIL:]
    modules = _MODULE.findall(tail)
    if modules:
        return f"missing module: {modules[-1]}"
    if _GPU_MEMORY.search(tail):
        return "out of GPU memory"
    if _MEMORY.search(tail):
        return HOST_MEMORY
    return None


def cause_of_run(run: "CommandResult") -> str | None:
    """Why a script or command failed, or `None` if it did not."""
    if run.success:  # In a pipe, such as into `tail`, a crash exits with 0.
        return cause_in_output(run.output.strip().rpartition("\n")[2])
    limits = {
        TIMEOUT: run.timed_out,
        HOST_MEMORY: run.out_of_memory,
        "too many processes": run.out_of_processes,
        "disk full": run.disk_full,
    }
    for cause, met in limits.items():
        if met:
            return cause
    known = cause_in_output(run.output)
    if known:
        return known
    exceptions = _EXCEPTION.findall(run.output[-_TAIL:])
    return f"exception: {exceptions[-1]}" if exceptions else _OTHER_COMMAND


def cause_of_refusal(message: str) -> str:
    """The rule that an invalid file broke: the validator's first sentence, without its lines, names and numbers."""
    sentence = re.sub(r"^(Submission is invalid\. )?(Line [\d,]+[:,] )?", "", message)
    return f"invalid file: {one_line(_PARTICULARS.sub('…', sentence).partition('. ')[0].rstrip('.'), 100)}"


def step_failures(record: "AttemptRecord") -> dict[str, int]:
    """How many of an attempt's steps failed for each cause, the most frequent first."""
    calls = record.model_calls.values()
    replies = {cause: sum(getattr(each, kind) for each in calls) for kind, cause in _REPLIES.items()}
    counts = record.failures | replies
    # In a tie these two come last, since they are often what another failure has led to.
    causes = sorted(counts, key=lambda cause: (-counts[cause], cause in (NO_FILE, _OTHER_COMMAND)))
    return {cause: counts[cause] for cause in causes if counts[cause]}


def main_cause(record: "AttemptRecord") -> str | None:
    """Why a graded attempt has no valid submission, or `None` if it has one."""
    if record.status == "graded":
        return None
    if record.status == "error":
        return "error of the harness, the machine or the model API"
    if record.status == "invalid":
        return cause_of_refusal(record.report.get("error") or "")
    failures = list(step_failures(record))
    if failures:
        return failures[0]
    if record.ended_by:
        return f"{record.ended_by} limit reached"
    return "stopped early"
