"""The place that every model call of an attempt passes through, whichever solver, agent or bridge makes it."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from time import monotonic

from inspect_ai.model import Model, ModelOutput

from mlebench_inspect._inspect.errors import is_from_model_call, ran_out_of_retries
from mlebench_inspect._inspect.interception import Request, Result, Send, intercept_calls
from mlebench_inspect._inspect.models import model_info
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.models.access import ModelAccess
from mlebench_inspect.models.connection import Connection, Fault
from mlebench_inspect.models.counts import NOTE_PREFIX, CallCounts
from mlebench_inspect.models.failures import ModelOutageError, ModelServerError
from mlebench_inspect.models.sampling import with_own_seed
from mlebench_inspect.models.web import notice_web, withhold_web

MAX_TOKENS = 32_000
"""For a reply, where Inspect's default is too small for a script and the reasoning before it."""
_TOO_FEW_TOKENS = 4_096
OUTAGE_SHARE = 0.1
"""Of the time limit. With this much lost to an API that is still failing at the end, the attempt is an error."""


class ModelCalls:
    """All of one attempt's model calls.

    Args:
        counts: The record's counts by model, which this keeps up to date.
        seed: Which seed of its run the attempt is, from 1.
        access: It is told of each model that answers or is denied.
        around_call: Encloses each call, with its retries.
        before_request: Called before each request. If it raises, nothing is sent.
    """

    def __init__(
        self,
        counts: dict[str, CallCounts],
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
        self._connections: dict[str, Connection] = {}
        self._latest: Connection | None = None
        self._first_sent: float | None = None
        self._bypassed: str | None = None
        self.offline = False
        """Whether the sandbox has no network, so that no provider may be asked to search the web."""

    def intercept(self) -> None:
        """Take in every model call of this task and of those that it starts."""
        intercept_calls(self)

    def count_unreadable(self, model: Model) -> None:
        """Say that the solver could not read this model's latest reply."""
        self._connection(model).count_unreadable()

    def raise_if_unanswered(self) -> None:
        """Raise if the solver was given a reply that stands for the server's failure, and made no call after it."""
        fault = self._latest_fault()
        if fault and not fault.error:
            fault.error = ModelServerError(fault.text)
            raise fault.error

    def fault(self, error: str | None, ended_by: str | None, seconds: float, retry_seconds: float) -> str | None:
        """Why the server is to blame for how the attempt ended, if it is.

        Args:
            error: What the solver raised, as Inspect reports it.
            ended_by: The limit that it reached.
            seconds: The time that it spent.
            retry_seconds: The part of that time that went to retries.
        """
        if self._bypassed:
            return self._bypassed
        fault = self._latest_fault()
        if fault is None:
            if ended_by == "time" and not error and self._waited_for_first_reply() > seconds / 2:
                return "The time ran out before the model's server gave its first reply."
            return None
        # Inspect logs a success when the time limit strikes before a failing call's retries have run out.
        starved = ended_by == "time" and retry_seconds >= OUTAGE_SHARE * seconds
        if starved or (error and ran_out_of_retries(error)):
            return f"The model API kept failing, and {retry_seconds:,.0f} s went to retries. {fault.text}"
        if error:
            return fault.text if is_from_model_call(error, fault.error) else None
        never_answered = not any(each.longest_answered for each in self._connections.values())
        if never_answered or ended_by in fault.spoils:
            return fault.text
        return None

    def with_notes(self, notes: list[str]) -> list[str]:
        """A record's notes, with ours brought up to date."""
        ours = [note for model, counts in self._counts.items() for note in counts.notes(model)]
        return [note for note in notes if not note.startswith(NOTE_PREFIX)] + ours

    # What Inspect's models call, once `intercept` has been.

    def around_call(self) -> AbstractAsyncContextManager[None]:
        return self._around_call()

    async def generate(self, model: Model, send: Send, request: Request) -> Result:
        self._before_request()
        connection = self._connection(model)
        if self._first_sent is None:
            self._first_sent = monotonic()
        earlier = connection.fault
        request.config = with_own_seed(request.config, self._seed)
        if self.offline:
            withhold_web(model, request, connection.counts)
        try:
            result = await connection.generate(send, request)
            output = result[0] if isinstance(result, tuple) else result
            if self.offline and isinstance(output, ModelOutput):
                notice_web(model, output, connection.counts)
            return result
        finally:
            if connection.fault is not earlier or not earlier:
                self._latest = connection
            if connection.longest_answered:
                self._access.answered(model)
            elif connection.fault and connection.fault.no_access:
                self._access.denied(model, connection.fault.text)

    def default_max_tokens(self, model: Model, providers: int | None) -> int | None:
        if providers is None or providers > _TOO_FEW_TOKENS:
            return None
        limit = MAX_TOKENS
        info = model_info(model)
        if info and info.output_tokens:
            limit = min(limit, info.output_tokens)
        if info and info.context_length and info.context_length > 1:  # Inspect lists a model of speech with 1.
            limit = min(limit, info.context_length // 2)
        return max(providers, limit)

    def should_retry(self, error: Exception) -> bool:
        return isinstance(error, ModelOutageError)

    def bypassed(self, error: MlebenchError) -> None:
        self._bypassed = str(error)

    def _latest_fault(self) -> Fault | None:
        return self._latest.fault if self._latest else None

    def _waited_for_first_reply(self) -> float:
        """The seconds since the first request, or 0 if none was sent or one was answered."""
        answered = any(counts.replies for counts in self._counts.values())
        if answered or self._first_sent is None:
            return 0.0
        return monotonic() - self._first_sent

    def _connection(self, model: Model) -> Connection:
        key = f"{model} ({model.role})" if model.role else str(model)
        if key not in self._connections:
            self._connections[key] = Connection(model, self._counts.setdefault(key, CallCounts()))
        return self._connections[key]
