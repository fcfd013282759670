"""Reading Inspect's errors. Its transcript has only a text for each, which begins with the name of the class."""

from asyncio import CancelledError

from mlebench_inspect._inspect.trials import Private, trial

_AS_TEXT = Private("inspect_ai._util.error:exception_message", positional=1)
_GENERATE_ERROR = Private("inspect_ai.model._model:ModelGenerateError", 1, ("status_code", "provider_message"))


def is_cancellation(text: str) -> bool:
    """Whether a sample's error says that the eval was stopped."""
    return text.startswith("CancelledError")


def ran_out_of_retries(text: str) -> bool:
    """Whether a sample's error says that Inspect gave up on a model call that kept failing."""
    return text.startswith("RetryError")


def is_from_model_call(text: str, raised: BaseException | None) -> bool:
    """Whether a sample's error is what its provider `raised`, or a `Model…Error` that stands for that."""
    return text.startswith(("Model", type(raised).__name__))


def last_failure(error: BaseException) -> BaseException:
    """What the provider raised last, if `error` says only that the retries ran out."""
    attempt = getattr(error, "last_attempt", None)
    return attempt.exception() if attempt else error


def provider_message(error: BaseException) -> str | None:
    """The provider's own words, where Inspect has wrapped them in a message that quotes the whole request."""
    return getattr(error, "provider_message", None)


@trial("how it words a sample's error")
def _errors_are_recognised() -> bool:
    failure = ConnectionError("refused")
    wrapped = _GENERATE_ERROR("The whole request", status_code=400, provider_message="refused")
    return (
        is_cancellation(_AS_TEXT(CancelledError()))
        and is_from_model_call(_AS_TEXT(failure), failure)
        and is_from_model_call(_AS_TEXT(wrapped), failure)
        and provider_message(wrapped) == "refused"
        and wrapped.status_code == 400
    )


@trial("how it gives up on a model call")
def _spent_retries_are_recognised() -> bool:
    from tenacity import Future, RetryError  # Inspect's dependency, and so there only while it retries this way.

    failure = ConnectionError("refused")
    given_up = RetryError(Future.construct(1, failure, has_exception=True))
    return ran_out_of_retries(_AS_TEXT(given_up)) and last_failure(given_up) is failure
