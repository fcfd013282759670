"""What a model's server can do wrong, and what each fault means for the attempt. Every other ending is the agent's.

### When a model server fails

Every call in an attempt is treated alike, whether it comes from our solvers, from yours or from an outside agent. A
fault of the server makes the attempt an `error` with the server's words, even if the solver hides the exception. A
retry resumes the attempt, unless the solver went on until its steps, tokens or cost were spent.

- **No credit, or a spend limit**, with any status: the attempt stops at once, no further one starts, and `mlebench run`
  makes no retry. Add credit, and give the command again. Each job on Slurm finds this out for itself.
- **A 401, 403 or 404** for a model that has never answered, or tools rejected as llama.cpp does without `--jinja`: no
  further attempt starts.
- **A 429, a 5xx or a lost connection** is an outage. So is llama.cpp's `Context size has been exceeded.`, which means
  that it has no free room.
- **A request rejected as too long**, in any of the usual wordings: `aide` and `mlab` shorten the prompt, `react` and
  `engineer` compact, an outside agent gets a 400, and your solver gets `stop_reason="model_length"`. If nothing helps,
  the attempt is an `error`.
- **No choices, an unreadable body, or a reply or stream that broke off**: the request is sent up to three more times,
  and then the solver gets an empty reply. Sixteen empty or broken replies in a row count as an outage.
- **An error in a reply with status 200** is treated as if it had that error's status.
- **No usage**: tokens are estimated at three bytes each, which gives a count on the high side. Limits hold, and the
  record and the reports say that they are estimates.
"""

from dataclasses import dataclass
from enum import Enum
from typing import Literal

from pydantic import BaseModel

Ending = Literal["solver", "steps", "tokens", "cost", "other", "time"]
"""What ended an attempt: its solver returned, or it reached that limit."""

NO_ENDING: tuple[Ending, ...] = ()
GIVING_UP: tuple[Ending, ...] = ("solver",)
GIVING_UP_OR_STEPS: tuple[Ending, ...] = ("solver", "steps")
ALL_BUT_TIME: tuple[Ending, ...] = ("solver", "steps", "tokens", "cost", "other")

LOST_SHARE = 0.01
"""Of the time limit. A fault that has taken this much when the time runs out has ended the attempt."""


class Stops(Enum):
    """What a fault stops at once, if the model is one of the run's."""

    NOTHING = "the solver may deal with it"
    LAUNCH_UNLESS_ANSWERED = "no further attempt starts, unless the model has answered before"
    ATTEMPT = "the solver is stopped"
    ATTEMPT_AND_LAUNCH = "the solver is stopped, and no further attempt starts"


@dataclass(frozen=True)
class Kind:
    """A row of the table below."""

    name: str
    spoils: tuple[Ending, ...]
    """The endings that are an `error` if this is the server's last word. If no model ever answered, all are."""
    stops: Stops
    says: str
    remedy: str = ""


# fmt: off
OUTAGE =          Kind("outage",          GIVING_UP_OR_STEPS, Stops.NOTHING,
                       "A call to {model} failed:")
NO_CREDIT =       Kind("no credit",       ALL_BUT_TIME,       Stops.ATTEMPT_AND_LAUNCH,
                       "The account of {model} has no credit left, or has reached its spend limit:",
                       "Add credit or raise the limit, and then retry the run.")
NO_ACCESS =       Kind("no access",       GIVING_UP_OR_STEPS, Stops.LAUNCH_UNLESS_ANSWERED,
                       "A call to {model} failed:",
                       "Check its name and key with `mlebench doctor --model`, and then retry the run.")
BAD_REQUEST =     Kind("bad request",     NO_ENDING,          Stops.NOTHING,
                       "A call to {model} failed:")
TAKES_NO_TOOLS =  Kind("takes no tools",  GIVING_UP_OR_STEPS, Stops.LAUNCH_UNLESS_ANSWERED,
                       "The server of {model} rejects a request with tools:",
                       "Start it with tool calls turned on, and then retry the run.")
DROPS_TOOLS =     Kind("drops tools",     ALL_BUT_TIME,       Stops.ATTEMPT_AND_LAUNCH,
                       "The server of {model} does not show the tools to the model:",
                       "Serve it with a chat template that has tools and retry the run, or use aide or mlab.")
DROPS_PROMPT =    Kind("drops prompt",    ALL_BUT_TIME,       Stops.ATTEMPT,
                       "The server of {model} dropped most of the prompt:",
                       "Serve it with a longer context, and then retry the run.")
NO_ROOM =         Kind("no room",         GIVING_UP_OR_STEPS, Stops.NOTHING,
                       "The context of {model} is too short:")
BLANK =           Kind("blank",           GIVING_UP_OR_STEPS, Stops.NOTHING,
                       "The server of {model} gave no usable reply.")
DECLINED =        Kind("declined",        GIVING_UP,          Stops.NOTHING,
                       "The provider of {model} declined requests for their content:")
KEEPS_DECLINING = Kind("keeps declining", ALL_BUT_TIME,       Stops.NOTHING,
                       "The provider of {model} kept declining requests for their content:")
SILENT =          Kind("silent",          NO_ENDING,          Stops.NOTHING,
                       "The time ran out while the server of {model} gave no reply.")
# fmt: on


@dataclass
class Fault:
    """Why the latest call to a model got no usable reply, where the reason is not the agent's."""

    kind: Kind
    model: str
    words: str = ""
    """The server's own, or what we saw."""
    error: Exception | None = None
    """What the solver was given, unless it was given a reply that stands for the failure."""

    @property
    def text(self) -> str:
        words = self.words
        if self.kind.remedy and not words.endswith("."):
            words += "."
        return " ".join(filter(None, [self.kind.says.format(model=self.model), words, self.kind.remedy]))


class ServerFault(BaseModel):
    """What the attempt's record keeps of a fault, from when it begins until a model answers again."""

    kind: str
    """The name of its row."""
    text: str
    seconds: float = 0.0
    """Of the attempt's time, which went to it and have not been given back."""
    solver_returned: bool = False
    """It ended a launch before any limit did, so a resumed solver that asks for nothing has not done its work."""
