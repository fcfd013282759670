"""One tiny call, to learn before a download of hours whether a model can be reached at all."""

import anyio
from inspect_ai.model import GenerateConfig, ModelOutput, get_model

from mlebench_inspect._inspect.command_line import load_env_file
from mlebench_inspect._inspect.errors import last_failure
from mlebench_inspect._inspect.refusals import plain_text
from mlebench_inspect._util.text import one_line, printable
from mlebench_inspect.models.failures import Failure, ModelServerError

_SECONDS = 120
_MAX_TOKENS = 64


def call_once(name: str, base_url: str | None = None) -> str:
    """Call a model, and say what came of it. Raises `ModelServerError` with the cause if it did not answer."""
    load_env_file()
    try:
        output = anyio.run(_call, name, base_url)
    except TimeoutError:
        raise ModelServerError(f"{name} gave no reply in {_SECONDS} s. Check the server and its address.") from None
    except Exception as error:  # Each provider's client has errors of its own.
        cause = last_failure(error)
        failure = Failure.of(cause)
        said = failure.words if failure.status else plain_text(cause)
        words = printable(one_line(said, 500)).rstrip(".")
        remedy = "Try again later." if failure.status and failure.may_pass else "Check its name, key and address."
        raise ModelServerError(f"{name} did not answer. {words}. {remedy}") from None
    if output.empty or output.stop_reason in ("model_length", "content_filter"):
        words = printable(one_line(output.completion, 500)) or "It is empty."
        raise ModelServerError(f"{name} gave no usable reply. {words}")
    if not output.usage:
        return f"{name} answered, but reported no usage, so tokens will be estimated."
    return f"{name} answered."


async def _call(name: str, base_url: str | None) -> ModelOutput:
    # Inspect would otherwise make a call of its own, to learn whether the key may have summaries of reasoning.
    config = GenerateConfig(max_tokens=_MAX_TOKENS, max_retries=0, reasoning_summary="none")
    async with get_model(name, base_url=base_url, config=config, memoize=False) as model:
        with anyio.fail_after(_SECONDS):
            return await model.generate("Reply with OK.")
