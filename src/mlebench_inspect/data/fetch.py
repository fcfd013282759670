"""Fetching a small file over HTTP."""

from urllib.parse import urlsplit

from mlebench_inspect._util.network import (
    TooManyRequestsError,
    TransientError,
    UnreachableError,
    is_transient,
    offline,
    rate_limit,
    with_backoff,
)
from mlebench_inspect.errors import DownloadError

MAX_FETCH_BYTES = 256 << 20
"""A download from elsewhere than Kaggle: a description, published results, or one of `extra_downloads`."""
_TRIES = 4
_SECONDS_TO_CONNECT, _SECONDS_OF_SILENCE = 10, 30


def fetch(url: str) -> bytes:
    """The content at `url`. It tries again if the host is busy.

    Raises:
        UnreachableError: If it cannot connect.
        RateLimitedError: If the host's rate limit has been reached, by this request or an earlier one.
    """
    if offline():
        raise UnreachableError(f"MLEBENCH_OFFLINE forbids fetching {url}.")
    import requests

    def once() -> bytes | UnreachableError:
        try:
            response = requests.get(url, stream=True, timeout=(_SECONDS_TO_CONNECT, _SECONDS_OF_SILENCE))
        except requests.RequestException as error:
            return UnreachableError(f"{url} cannot be reached ({type(error).__name__}).")
        with response:
            refusal = f"{url} gave HTTP {response.status_code}."
            if response.status_code == 429:
                raise TooManyRequestsError("HTTP 429", response.headers.get("Retry-After"))
            if is_transient(response.status_code):
                raise TransientError(refusal, response.headers.get("Retry-After"))
            if not response.ok:
                raise DownloadError(refusal)
            content = bytearray()
            try:
                for chunk in response.iter_content(1 << 20):
                    content += chunk
                    if len(content) > MAX_FETCH_BYTES:
                        raise DownloadError(f"{url} is over {MAX_FETCH_BYTES >> 20} MiB, so it is not the right file.")
            except requests.RequestException as error:
                raise TransientError(f"The download of {url} broke off.") from error
            return bytes(content)

    limit = rate_limit(urlsplit(url).netloc.rpartition("@")[2])  # without a mirror's password
    fetched = with_backoff(lambda: limit.obey(once), _TRIES)
    if isinstance(fetched, UnreachableError):
        raise fetched
    return fetched
