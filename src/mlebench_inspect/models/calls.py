"""The place that every model call of an attempt passes through, whichever solver, agent or bridge makes it."""

from contextvars import ContextVar
from functools import wraps
from time import monotonic
from typing import Any

from inspect_ai.model import ChatMessage, GenerateConfig, Model, ModelAPI, ModelOutput
from inspect_ai.tool import ToolChoice, ToolInfo

from mlebench_inspect._inspect.private import model_info
from mlebench_inspect.models import access
from mlebench_inspect.models.connection import Connection, Request, Result, Send
from mlebench_inspect.models.counts import NOTE_PREFIX, CallCounts
from mlebench_inspect.models.failures import ModelOutageError, ModelServerError
from mlebench_inspect.models.web import notice_web, withhold_web

MAX_TOKENS = 32_000
"""For a reply, where Inspect's default is too small for a script and the reasoning before it."""
_TOO_FEW_TOKENS = 4_096
OUTAGE_SHARE = 0.1
"""Of the time limit. With this much lost to an API that is still failing at the end, the attempt is an error."""

_calls: ContextVar["ModelCalls"] = ContextVar("mlebench_model_calls")
_calling: ContextVar[Model | None] = ContextVar("mlebench_calling", default=None)
_given_our_max_tokens: ContextVar[GenerateConfig | None] = ContextVar("mlebench_max_tokens", default=None)


class ModelCalls:
    """All of one attempt's model calls.

    Args:
        counts: The record's counts by model, which this keeps up to date.
    """

    def __init__(self, counts: dict[str, CallCounts]) -> None:
        self._counts = counts
        self._connections: dict[str, Connection] = {}
        self._latest: Connection | None = None
        self._first_sent: float | None = None
        self.offline = False
        """Whether the sandbox has no network, so that no provider may be asked to search the web."""

    def intercept(self) -> None:
        """Take in every model call of this task and of those that it starts."""
        if not hasattr(Model.generate, "intercepted"):
            _intercept_models()
        _calls.set(self)

    def count_unreadable(self, model: Model) -> None:
        """Say that the solver could not read this model's latest reply."""
        self._connection(model).count_unreadable()

    def raise_if_unanswered(self) -> None:
        """Raise if the solver was given a reply that stands for the server's failure, and made no call after it."""
        if (fault := self._latest and self._latest.fault) and not fault.error:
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
        fault, answered = self._latest and self._latest.fault, any(c.replies for c in self._counts.values())
        if not fault:
            waited = monotonic() - self._first_sent if self._first_sent else 0
            hung = not error and ended_by == "time" and not answered and waited > seconds / 2
            return "The time ran out before the model's server gave its first reply." if hung else None
        # Inspect logs a success when the time limit strikes before a failing call's retries have run out.
        starved = ended_by == "time" and retry_seconds >= OUTAGE_SHARE * seconds
        if starved or (error or "").startswith("RetryError"):
            return f"The model API kept failing, and {retry_seconds:,.0f} s went to retries. {fault.text}"
        if error:
            return fault.text if error.startswith(("Model", type(fault.error).__name__)) else None
        never_answered = not any(each.longest_answered for each in self._connections.values())
        return fault.text if never_answered or ended_by in fault.spoils else None

    def with_notes(self, notes: list[str]) -> list[str]:
        """A record's notes, with ours brought up to date."""
        ours = [note for model, counts in self._counts.items() for note in counts.notes(model)]
        return [note for note in notes if not note.startswith(NOTE_PREFIX)] + ours

    async def generate(self, model: Model, send: Send, request: Request) -> Result:
        connection = self._connection(model)
        self._first_sent = self._first_sent or monotonic()
        earlier = connection.fault
        if self.offline:
            withhold_web(model, request, connection.counts)
        try:
            result = await connection.generate(send, request)
            if self.offline and isinstance(output := result[0] if isinstance(result, tuple) else result, ModelOutput):
                notice_web(model, output, connection.counts)
            return result
        finally:
            if connection.fault is not earlier or not earlier:
                self._latest = connection
            if connection.longest_answered:
                access.answered(model)
            elif connection.fault and connection.fault.no_access:
                access.denied(model, connection.fault.text)

    def _connection(self, model: Model) -> Connection:
        key = f"{model} ({model.role})" if model.role else str(model)
        if key not in self._connections:
            self._connections[key] = Connection(model, self._counts.setdefault(key, CallCounts()))
        return self._connections[key]


def _intercept_models() -> None:
    """Inspect's hooks see a request but cannot change its reply, and a solver can make models of its own."""
    generate = Model.generate

    @wraps(generate)
    async def intercepted(model: Model, *arguments: Any, **options: Any) -> ModelOutput:
        if _calls.get(None) is None:
            return await generate(model, *arguments, **options)
        if not hasattr(model.api, "intercepted"):
            _intercept_provider(model.api)
        token = _calling.set(model)
        try:
            return await generate(model, *arguments, **options)
        finally:
            _calling.reset(token)

    intercepted.intercepted = True  # type: ignore[attr-defined]
    Model.generate = intercepted  # type: ignore[method-assign, assignment]


def _intercept_provider(api: ModelAPI) -> None:
    """Outside an attempt's calls, the provider goes on as it was."""
    send, default_max_tokens, should_retry = api.generate, api.max_tokens_for_config, api.should_retry

    async def generate(
        input: list[ChatMessage], tools: list[ToolInfo], tool_choice: ToolChoice, config: GenerateConfig
    ) -> Result:
        if (model := _calling.get()) is None:
            return await send(input, tools, tool_choice, config)
        request = Request(input, tools, tool_choice, config, our_max_tokens=config is _given_our_max_tokens.get())
        return await _calls.get().generate(model, send, request)

    def max_tokens_for_config(config: GenerateConfig) -> int | None:
        """Inspect asks for this only where neither the user nor the solver has set a limit."""
        theirs, model = default_max_tokens(config) or api.max_tokens(), _calling.get()
        if model is None or theirs is None or theirs > _TOO_FEW_TOKENS:
            return theirs
        _given_our_max_tokens.set(config)
        info = model_info(model)
        limits = (info.output_tokens, info.context_length and info.context_length // 2) if info else ()
        return max(theirs, min(filter(None, (MAX_TOKENS, *limits))))

    vars(api).update(
        intercepted=True,
        generate=generate,
        max_tokens_for_config=max_tokens_for_config,
        should_retry=lambda error: isinstance(error, ModelOutageError) or should_retry(error),
    )
