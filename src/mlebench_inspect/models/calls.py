"""The place that every model call of an attempt passes through, whichever solver, agent or bridge makes it.

### Outages of a model server

Inspect retries each call, as often as `--max-retries` says. Meanwhile the console warns with the server's words, at
most every five minutes, and `mlebench status` shows them for each attempt that is waiting.

- If the outage passes, the attempt goes on. The time counts against its budget, and is in `spent.retry_seconds`.
- If it outlasts the retries, or you stop the run during it, the attempt is an `error`. A retry resumes it, with the
  time of that outage given back.
- The same holds if it lasts until the time limit and took at least 1% of it. If it reaches a tenth of the limit only
  together with earlier outages, those are given back too.
- If it lasts until the time limit and took less, the attempt has ended by its time limit, unless the model has not
  answered since the attempt began or was resumed.
- Waiting for one reply until the time limit counts as an outage if that took half of the limit, and ten times as long
  as any earlier reply.

Only time in calls to the model is given back, and the record has it as `seconds_given_back`. A job in the background
does not pause meanwhile.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager

import anyio
from inspect_ai.model import Model, ModelOutput

from mlebench_inspect._inspect.errors import is_from_model_call, ran_out_of_retries
from mlebench_inspect._inspect.interception import Request, Result, Send, intercept_calls
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.models.access import ModelAccess, is_of_the_run
from mlebench_inspect.models.connection import Connection
from mlebench_inspect.models.counts import NOTE_PREFIX, CallCounts
from mlebench_inspect.models.failures import ModelOutageError, ModelServerError
from mlebench_inspect.models.faults import BAD_REQUEST, LOST_SHARE, SILENT, Ending, Fault, ServerFault, Stops
from mlebench_inspect.models.reply_length import default_max_tokens
from mlebench_inspect.models.sampling import with_own_seed
from mlebench_inspect.models.web import notice_web, withhold_web

_FLICKERING_SHARE = 0.1
"""Of the time limit. Outages that came and went count as one if they took this much."""


class ModelCalls:
    """All of one attempt's model calls.

    Args:
        counts: The record's counts by model, which this keeps up to date.
        declined_turns: Likewise, the keys of the turns that are left out of every request.
        seed: Which seed of its run the attempt is, from 1.
        access: It is told of each model that answers or fails.
        around_call: Encloses each call, with its retries.
        before_request: Called before each request. If it raises, nothing is sent.
    """

    def __init__(
        self,
        counts: dict[str, CallCounts],
        declined_turns: list[str],
        seed: int,
        access: ModelAccess,
        around_call: Callable[[], AbstractAsyncContextManager[None]],
        before_request: Callable[[], None],
    ) -> None:
        self._around_call = around_call
        self._before_request = before_request
        self._access = access
        self._seed = seed
        self._counts = counts
        self._declined_turns = declined_turns
        self._connections: dict[str, Connection] = {}
        self._latest: Connection | None = None
        self._halting: Fault | None = None
        self._halted = anyio.Event()
        self.bypassed_by: str | None = None
        """Why a reply came without passing through here, if one did."""
        self.offline = False
        """Whether no provider may be asked to search the web."""

    def intercept(self) -> None:
        """Take in every model call of this task and of those that it starts."""
        intercept_calls(self)

    def count_unreadable(self, model: Model) -> None:
        """Say that the solver could not read this model's latest reply."""
        self._connection(model).count_unreadable()

    def raise_if_unanswered(self) -> None:
        """Raise if the solver was given a reply that stands for the server's failure, and made no call after it."""
        fault = self._fault
        if fault and not fault.error:
            fault.error = ModelServerError(fault.text)
            raise fault.error

    @property
    def has_called(self) -> bool:
        """Whether the solver has sent a request in this launch."""
        return self._latest is not None

    @property
    def was_interrupted(self) -> bool:
        """Whether the latest call was cancelled, or is still open."""
        return self._latest is not None and not self._latest.waiting.has_ended

    @property
    def halting_error(self) -> Exception | None:
        return self._halting.error if self._halting else None

    async def halted(self) -> str:
        """Wait for a fault that no solver can deal with, and give its text."""
        await self._halted.wait()
        assert self._halting
        return self._halting.text

    def present_fault(self) -> ServerFault | None:
        """What has kept the latest call from a reply, and for how long."""
        fault = self._fault
        if not (self._latest and fault) or fault.kind is BAD_REQUEST:
            return None
        return _for_record(fault, self._latest.waiting.lost())

    def fault_behind(self, ending: Ending, seconds: float) -> ServerFault | None:
        """The server's fault, if it and not the agent is why an attempt came to this ending after `seconds`."""
        connection = self._latest
        if connection is None:
            return None
        fault = self._fault
        waiting = connection.waiting
        lost = waiting.lost()
        if fault is None:
            is_silent = ending == "time" and waiting.is_silent(seconds)
            return _for_record(Fault(SILENT, connection.name), lost) if is_silent else None
        never_answered = not any(each.longest_answered for each in self._connections.values())
        if ending == "time" and fault.kind is not BAD_REQUEST:
            if lost + waiting.lost_earlier >= _FLICKERING_SHARE * seconds > lost:
                lost += waiting.lost_earlier
            # A retry that comes too early may have had only a little time to wait.
            if lost >= LOST_SHARE * seconds or (never_answered and self.was_interrupted):
                return _for_record(fault, lost)
        if never_answered or ending in fault.kind.spoils:
            return _for_record(fault, lost if ending == "solver" else 0.0)
        return None

    def cause_of(self, error: str) -> str | None:
        """The server's words, if the solver's `error`, as Inspect reports it, came from a model call."""
        fault = self._fault
        if fault and ran_out_of_retries(error):
            return f"The model API kept failing until the retries ran out. {fault.text}"
        if fault and is_from_model_call(error, fault.error):
            return fault.text
        return None

    def with_notes(self, notes: list[str]) -> list[str]:
        """A record's notes, with ours brought up to date."""
        ours = [note for model, counts in self._counts.items() for note in counts.notes(model)]
        return [note for note in notes if not note.startswith(NOTE_PREFIX)] + ours

    # What Inspect's models call, once `intercept` has been.

    @asynccontextmanager
    async def around_call(self, model: Model) -> AsyncIterator[None]:
        async with self._around_call():
            with self._connection(model).waiting.call():
                yield

    async def generate(self, model: Model, send: Send, request: Request) -> Result:
        self._before_request()
        if self._halting:  # The solver is being stopped, and may have hidden the exception.
            raise ModelServerError(self._halting.text)
        connection = self._connection(model)
        request.config = with_own_seed(request.config, self._seed)
        if self.offline:
            withhold_web(model, request, connection.counts)
        self._latest = connection
        try:
            result = await connection.generate(send, request)
            output = result[0] if isinstance(result, tuple) else result
            if self.offline and isinstance(output, ModelOutput):
                notice_web(model, output, connection.counts)
            return result
        finally:
            self._after_request(model, connection)

    def default_max_tokens(self, model: Model, providers: int | None) -> int | None:
        return default_max_tokens(model, providers)

    def should_retry(self, error: Exception) -> bool:
        return isinstance(error, ModelOutageError)

    def bypassed(self, error: MlebenchError) -> None:
        self.bypassed_by = str(error)

    @property
    def _fault(self) -> Fault | None:
        return self._halting or (self._latest.fault if self._latest else None)

    def _after_request(self, model: Model, connection: Connection) -> None:
        if self._halting:
            return
        self._latest = connection
        fault = connection.fault
        if connection.longest_answered:
            self._access.answered(model)
        if fault:
            self._access.failed(model, fault)
            if fault.kind.stops in (Stops.ATTEMPT, Stops.ATTEMPT_AND_LAUNCH) and is_of_the_run(model):
                self._halting = fault
                self._halted.set()

    def _connection(self, model: Model) -> Connection:
        key = f"{model} ({model.role})" if model.role else str(model)
        if key not in self._connections:
            counts = self._counts.setdefault(key, CallCounts())
            self._connections[key] = Connection(model, counts, self._declined_turns)
        return self._connections[key]


def _for_record(fault: Fault, seconds: float) -> ServerFault:
    return ServerFault(kind=fault.kind.name, text=fault.text, seconds=round(seconds, 2))
