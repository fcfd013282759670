"""One attempt's calls to one model: what is sent, what is sent again, and what the solver gets back.

### Requests that no solver made

An attempt repeats a request whose reply was broken or declined, or whose limit on the reply was rejected, and adds one
to check for a dropped prompt or dropped tools. The tokens of all such replies count against the budget.

Inspect's `openai` provider adds one more, which is in neither the transcript nor the budget. It asks the model to say
"hello, world", to learn whether the account may have summaries of reasoning.

- It is sent before the first request that sets no `reasoning_summary`, so `--reasoning-summary` with any value prevents
  it. A role's model needs that in its own config. `mlebench doctor` never causes it.
- It is sent only for a model that Inspect calls through the Responses API and takes to reason: the o series, Codex,
  GPT-5 and later but for their chat models, and names that it does not recognise, except on Azure and Bedrock.
- It is sent once for each instance of the model in a process. After a failure that may pass, such as a timeout, it is
  sent again before the next request.
"""

import logging
from dataclasses import replace
from typing import NoReturn

import anyio
from inspect_ai.model import Model, ModelCall, ModelOutput, ModelUsage

from mlebench_inspect._inspect.interception import Request, Result, Send
from mlebench_inspect._inspect.models import mark_rejection
from mlebench_inspect.models import dropping, faults, refusals, replies
from mlebench_inspect.models.billing import Bill
from mlebench_inspect.models.counts import CallCounts
from mlebench_inspect.models.exchange import Exchange, exchange
from mlebench_inspect.models.failures import Failure, ModelOutageError, ModelServerError
from mlebench_inspect.models.faults import Fault
from mlebench_inspect.models.reply_length import ReplyLength, max_tokens_of
from mlebench_inspect.models.tokens import estimate_tokens, estimate_usage, prompt_tokens
from mlebench_inspect.models.waiting import Waiting

RESENDS = 3
"""Of a request whose reply is broken. After that the solver gets an empty reply, and can change the request."""
RESEND_PAUSE_SECONDS = 0.2
MAX_USELESS_REPLIES = 16
"""Empty, broken or declined replies in a row from one model. The call then fails."""
_DECLINED_IN_A_ROW = 3
"""After which Inspect's agents give up."""
_DECLINED_SHARE = 0.1
_REPLIES_WITHOUT_A_CALL = 2
"""At the start of an attempt, after which the server is suspected of dropping the tools."""

logger = logging.getLogger(__name__)


class Connection:
    """The state of the calls to one model.

    Args:
        model: The model, for its name and its provider.
        counts: Its part of the attempt's record, which this keeps up to date.
        declined_turns: Likewise, the keys of the turns that are left out of every request.
    """

    def __init__(self, model: Model, counts: CallCounts, declined_turns: list[str]) -> None:
        self.name = str(model)
        self.counts = counts
        self.fault: Fault | None = None
        self.waiting = Waiting()
        self.longest_answered = 0
        """The estimated tokens of the longest request that got a usable reply."""
        self._api = model.api
        self._declined_turns = declined_turns
        self._bill = Bill(model, counts)
        self._length = ReplyLength(model)
        self._useless = 0
        self._without_a_call = 0
        self._has_a_server = not self.name.startswith("mockllm/")
        self._sees_tools = False
        self._omits_cached_tokens = False
        self._thinks = False
        self._warned = False
        self._flawed = True

    async def generate(self, send: Send, request: Request) -> Result:
        """Stands in for the provider's `generate`, which is `send`. Inspect logs, bills and retries around it."""
        conversation = [replies.sendable(message) for message in request.input]
        request.input = conversation
        request.config = request.config.model_copy()
        self._bill.choose_caching(request, estimate_tokens(conversation, request.tools))
        sent_at = self.waiting.sending()
        request, latest = await self._get_past_refusals(send, request)
        if latest.declined:
            output = self._declined(latest)
        elif latest.broken:
            output = self._nothing(latest)
        elif latest.failure and latest.failure.too_long:
            output = self._too_long(latest, latest.failure, request)
        elif latest.failure:
            return self._failed(latest, latest.failure, sent_at)
        else:
            assert latest.output
            is_cut_by_context = self._length.name_the_cut(latest.output, latest.call, request)
            await self._require_whole_request(send, request, latest.output)
            self.counts.cut_by_context += is_cut_by_context
            output = self._answered(latest, request)
        if self.fault is None:
            self.waiting.answered(sent_at)
        output.usage = self._bill.settle()
        if output.usage is None:
            mark_rejection(output)
        return (output, latest.call) if latest.call else output

    def count_unreadable(self) -> None:
        """The solver could not read the latest reply."""
        if not self._flawed:
            self._flawed = True
            self.counts.unreadable += 1

    # Sending, from the outermost loop to the innermost.

    async def _get_past_refusals(self, send: Send, whole: Request) -> tuple[Request, Exchange]:
        """Leave out more of the latest turns for as long as the request is declined. They stay out if that helps."""
        known = self._declined_turns
        request = replace(whole, input=refusals.without_turns(whole.input, known))
        latest = await self._send_until_readable(send, request)
        if not latest.declined:
            return request, latest
        self._count_refusal(latest, request)
        if whole.config.fail_on_refusal:
            return request, latest
        for keys in refusals.ways_to_go_on(whole.input, known, latest.output):
            request = replace(whole, input=refusals.without_turns(whole.input, known + keys))
            latest = await self._send_until_readable(send, request)
            if not latest.declined:
                if not latest.failure:  # Only a reply shows that these turns were the cause.
                    known.extend(keys)
                break
            self._count_refusal(latest, request)
        return request, latest

    async def _send_until_readable(self, send: Send, request: Request) -> Exchange:
        for resend in range(RESENDS + 1):
            await anyio.sleep(RESEND_PAUSE_SECONDS * resend)
            latest = await self._send_what_fits(send, request)
            if not latest.broken:
                break
            self._count(latest, request, "unreadable")
        return latest

    async def _send_what_fits(self, send: Send, request: Request) -> Exchange:
        """Lower our default of `max_tokens` until the server takes it."""
        self._length.adapt(request)
        while True:
            latest = await exchange(send, request, self._api.model_name)
            if not (latest.failure and self._length.adapt_after(latest.failure, request, _size(request))):
                return latest

    # What the solver gets.

    async def _require_whole_request(self, send: Send, request: Request, output: ModelOutput) -> None:
        """Raise if the usage shows that the model did not get the prompt or the tools."""
        if not (output.usage and self._has_a_server):
            return
        reported = prompt_tokens(output.usage)
        if dropping.may_have_dropped_prompt(request, reported):
            if not self._omits_cached_tokens:
                fresh = dropping.uncached(request)
                if dropping.may_have_dropped_prompt(fresh, await self._probe(send, fresh) or reported):
                    size = _size(request)
                    self._raise(faults.DROPS_PROMPT, f"it counted {reported:,} tokens of about {size:,}")
                self._omits_cached_tokens = True
            output.usage = ModelUsage(output_tokens=output.usage.output_tokens)  # The rest is then estimated.
        self._sees_tools |= bool(output.message.tool_calls)
        if self._sees_tools or self._omits_cached_tokens or not dropping.may_have_dropped_tools(request, reported):
            return
        if output.stop_reason in ("max_tokens", "model_length"):  # A call may have been about to come.
            return
        self._without_a_call += 1
        if self._without_a_call >= _REPLIES_WITHOUT_A_CALL:
            if await self._probe(send, dropping.without_tools(request)) == reported:
                self._raise(faults.DROPS_TOOLS, f"it counted {reported:,} tokens, with them and without them")
            self._sees_tools = True

    async def _probe(self, send: Send, request: Request) -> int | None:
        """The server's count of a request's prompt. Its usage is billed, since the server bills it."""
        probe = await exchange(send, request, self._api.model_name)
        if probe.failure and probe.failure.status and probe.failure.may_pass:
            raise ModelOutageError(probe.failure.words)
        usage = probe.output.usage if probe.output else None
        if usage:
            self._bill.add(usage)
        return prompt_tokens(usage) or None

    def _answered(self, latest: Exchange, request: Request) -> ModelOutput:
        assert latest.output
        output = replies.clean(latest.output, request.input, request.tools, self._thinks)
        self._thinks |= "thinking" in (output.metadata or {})
        if self._declined_turns:
            output.metadata = (output.metadata or {}) | {refusals.LEFT_OUT: list(self._declined_turns)}
        flaw = replies.flaw_of(output, request.tools)
        usage = self._count(latest, request, flaw)
        if output.input_context_tokens is None:  # Inspect would take it from the usage, which includes resends.
            output.input_context_tokens = usage.total_tokens - usage.output_tokens
        if flaw == "unreadable" and replies.is_blank(output.message):
            self._blank("The reply has no text and no tool call.", is_servers=not self.longest_answered)
        else:
            self.fault = None
            self._useless = 0
            self.longest_answered = max(self.longest_answered, _size(request))
        return output

    def _nothing(self, latest: Exchange) -> ModelOutput:
        assert latest.failure
        self._useless += RESENDS
        self._blank(latest.failure.words, is_servers=True)
        return ModelOutput.from_content(self._api.model_name, "", "unknown")

    def _blank(self, words: str, is_servers: bool) -> None:
        self._useless += 1
        if self._useless >= MAX_USELESS_REPLIES:
            self._raise(faults.BLANK, words, ModelOutageError)
        self.fault = Fault(faults.BLANK, self.name, words) if is_servers else None

    def _declined(self, latest: Exchange) -> ModelOutput:
        if latest.failure:
            words = latest.failure.words
            output = latest.output or ModelOutput.from_content(self._api.model_name, words, "content_filter")
        else:
            assert latest.output
            words = refusals.reason_of(latest.output)
            output = refusals.emptied(latest.output)
        in_a_row = self._useless
        if in_a_row >= MAX_USELESS_REPLIES:
            self._raise(faults.KEEPS_DECLINING, words)
        if in_a_row >= max(_DECLINED_IN_A_ROW, _DECLINED_SHARE * self.counts.replies):
            self.fault = Fault(faults.KEEPS_DECLINING, self.name, words)
        elif in_a_row >= _DECLINED_IN_A_ROW or not self.longest_answered:
            self.fault = Fault(faults.DECLINED, self.name, words)
        else:
            self.fault = None
        return output

    def _too_long(self, latest: Exchange, failure: Failure, request: Request) -> ModelOutput:
        self._flawed = True
        self.counts.too_long += 1
        size = _size(request)
        # An agent must keep its requests within the context, which is no less than what has been answered.
        is_servers = size <= (self.longest_answered or size)
        words = f"its server rejected a request of about {size:,} tokens as too long. {failure.words}"
        self.fault = Fault(faults.NO_ROOM, self.name, words) if is_servers else None
        return latest.output or ModelOutput.from_content(self._api.model_name, failure.words, "model_length")

    def _failed(self, latest: Exchange, failure: Failure, sent_at: float) -> Result:
        error = latest.error
        assert error
        kind = failure.kind
        if kind is faults.NO_CREDIT:  # Inspect would retry it if it is a 429.
            self._raise(kind, failure.words)
        if failure.misleading and (failure.status or not str(error)):
            error = ModelOutageError(failure.words) if failure.may_pass else ModelServerError(failure.words)
        if failure.status and getattr(error, "status_code", None) is None:  # Solvers and Inspect look for it there.
            error.status_code = failure.status  # type: ignore[attr-defined]
        if kind is faults.BAD_REQUEST and _is_retried(self._api.should_retry(error)):
            kind = faults.OUTAGE
        if kind is faults.BAD_REQUEST:
            self.waiting.answered(sent_at)
        self.fault = Fault(kind, self.name, failure.words, error)
        if latest.returned and latest.call:
            return error, latest.call
        raise error

    def _raise(self, kind: faults.Kind, words: str, form: type[ModelServerError] = ModelServerError) -> NoReturn:
        self.fault = Fault(kind, self.name, words)
        self.fault.error = form(self.fault.text)
        raise self.fault.error

    # The record.

    def _count_refusal(self, latest: Exchange, request: Request) -> None:
        counts = self.counts
        self._useless += 1
        if latest.output and latest.output.usage and latest.output.usage.total_tokens:
            self._count(latest, request, "refused")
        else:
            self._flawed = True
            counts.replies += 1
            counts.refused += 1
        category = refusals.category_of(latest.output) if latest.output else None
        if category:
            counts.refusal_categories[category] = counts.refusal_categories.get(category, 0) + 1

    def _count(self, latest: Exchange, request: Request, flaw: replies.Flaw | None) -> ModelUsage:
        """Count a reply and keep its usage for the bill, whether or not the solver gets it."""
        counts = self.counts
        output = latest.output or ModelOutput()
        estimate = estimate_usage(request.input, request.tools, output)
        usage = estimate or output.usage
        assert usage
        self._bill.add(usage, None if estimate else output.input_context_tokens)
        counts.replies += 1
        if estimate is not None:
            counts.estimated += 1
        counts.temperature = _temperature_sent(latest.call, request)
        counts.max_tokens = max_tokens_of(request)
        self._flawed = flaw is not None
        if flaw:
            setattr(counts, flaw, getattr(counts, flaw) + 1)
        if counts.replies >= 10 and counts.many_flawed and not self._warned:
            self._warned = True
            logger.warning(counts.notes(self.name)[0])
        return usage


def _size(request: Request) -> int:
    return estimate_tokens(request.input, request.tools)


def _is_retried(decision: object) -> bool:
    """A provider answers with a truth value, or with an object that holds one."""
    return bool(getattr(decision, "retry", decision))


def _temperature_sent(call: ModelCall | None, request: Request) -> float | None:
    """Inspect drops it for models that take none, so the request is the only witness."""
    body = call.request if call else {}
    holders = [body, *(value for value in body.values() if isinstance(value, dict))]
    sent = not call or any(each.get("temperature") is not None for each in holders)
    return request.config.temperature if sent else None
