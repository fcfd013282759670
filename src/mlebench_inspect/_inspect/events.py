"""Following a sample's transcript, and telling in it where the scorers begin."""

from collections.abc import Callable

from inspect_ai.event import Event, InfoEvent
from inspect_ai.log import transcript

from mlebench_inspect._inspect.trials import Private, trial

SCORERS_SPAN = "scorers"
"""The name and the type of the span that Inspect opens once the solver has ended, around all the scorers."""
SCORER_SPAN = "scorer"
"""The type of each scorer's own span."""

_SUBSCRIBE = Private("inspect_ai.log:Transcript._subscribe", positional=2)
_RECORD = Private("inspect_ai.log:Transcript._event", positional=2)
_SCORERS_SPAN = Private("inspect_ai.util._span:SCORERS_SPAN_NAME")
_SCORER_SPAN = Private("inspect_ai.util._span:SCORER_SPAN_TYPE")


def follow_transcript(observer: Callable[[Event], None]) -> None:
    """Call `observer` with each new or updated event of the running sample, before Inspect goes on."""
    _SUBSCRIBE(transcript(), observer)


def record_event(event: Event) -> None:
    """Add an event to the running sample's transcript."""
    _RECORD(transcript(), event)


@trial("its transcript's events")
def _events_are_followed() -> bool:
    seen: list[Event] = []
    follow_transcript(seen.append)
    record_event(InfoEvent(data=""))
    return len(seen) == 1


@trial("the names of its scorers' spans")
def _spans_are_named() -> bool:
    return (_SCORERS_SPAN.find(), _SCORER_SPAN.find()) == (SCORERS_SPAN, SCORER_SPAN)
