"""Kaggle's official client, with time limits, backing off, and errors that say what to do."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cache, partial
from itertools import count
from pathlib import Path
from typing import Any, TypeVar
from unittest.mock import patch

import requests
import urllib3
from requests.adapters import HTTPAdapter

from mlebench_inspect._util.network import (
    TooManyRequestsError,
    TransientError,
    UnreachableError,
    is_transient,
    offline,
    partial_path,
    rate_limit,
    with_backoff,
)
from mlebench_inspect._util.text import printable
from mlebench_inspect.data.kaggle_site import CONFIG_DIR_VARIABLE, HOW_TO_SIGN_IN, how_to_accept
from mlebench_inspect.errors import CredentialsError, DownloadError, RulesNotAcceptedError

T = TypeVar("T")

TRIES = 7
SILENCE_LIMIT_SECONDS = 120.0


class Kaggle:
    """A signed-in client, which threads may share.

    Args:
        tries: How often a request is made while the connection or the server fails.
        wait_for_limit: Whether a request that meets a rate limit waits, and is made once more.
    """

    def __init__(self, tries: int = TRIES, wait_for_limit: bool = True) -> None:
        if offline():
            raise DownloadError("MLEBENCH_OFFLINE forbids downloads. Unset it, or pass a local zip with --archive.")
        self._tries = tries
        self._wait_for_limit = wait_for_limit
        self._api = _new_api()
        try:
            with _muted():
                self._persisting(lambda: self._translating("the sign-in", self._api.authenticate))
        except SystemExit:
            raise CredentialsError(
                f"Found no Kaggle credentials, or only a token that has expired. {HOW_TO_SIGN_IN}"
            ) from None

    @property
    def username(self) -> str:
        """The account that is signed in."""
        return self._api.get_config_value("username")

    def call(self, subject: str, action: Callable[[Any], T], progress: Callable[[], int] = lambda: 0) -> T:
        """Run `action` on the official `KaggleApi`, backing off as needed. `subject` is for messages."""

        def once() -> T:
            try:
                return self._translating(subject, lambda: action(self._api))
            except CredentialsError:
                if self._api.get_config_value("auth_method") != "OAUTH":
                    raise
            # The token from `kaggle auth login` lasts 12 hours, and the whole benchmark takes longer to download.
            self._translating("the sign-in", self._renew_token)
            return self._translating(subject, lambda: action(self._api))

        return self._persisting(once, progress)

    def entered(self) -> set[str]:
        """The ids, in lower case, of the competitions that this account has joined by accepting their rules.

        The list of a competition's files would not tell, since Kaggle shows it to accounts that have not joined.
        """

        def listing(api: Any, page: int) -> list[Any]:
            return api.competitions_list(group="entered", page=page).competitions or []

        entered: set[str] = set()
        for page in count(1):
            listed = self.call("the list of your competitions", partial(listing, page=page))
            ids = {each.ref.rstrip("/").rpartition("/")[2].lower() for each in listed}  # `ref` is an address
            if ids <= entered:
                break
            entered |= ids
        return entered

    def download(
        self,
        competition_id: str,
        target: Path,
        on_start: Callable[[int | None], None] = lambda size: None,
        on_whole: Callable[[Path], None] = lambda file: None,
    ) -> None:
        """Fetch the competition's zip. An interrupted download goes on.

        Kaggle limits this call more than any other, so nothing else should use it to ask a question.

        Args:
            competition_id: Its id on Kaggle.
            target: Where the zip will be, once it is whole.
            on_start: Called before each try writes anything, with the zip's size if Kaggle tells it.
            on_whole: Called with the finished file, just before it is renamed.
        """
        unfinished = partial_path(target)

        def written() -> int:
            return unfinished.stat().st_size if unfinished.is_file() else 0

        def fetch(api: Any) -> None:
            # Each try asks for a new link: a signed link expires before a slow download ends.
            with _archive_response(api, competition_id) as response:
                on_start(_length(response))
                if unfinished.is_file() and _length(response) == written():
                    return
                try:
                    api.download_file(
                        response, str(unfinished), None, resume=True, max_retries=1, timeout=SILENCE_LIMIT_SECONDS
                    )
                except (requests.HTTPError, ValueError) as error:
                    if _is_rate_limit(error):
                        raise
                    raise TransientError(f"The download of {competition_id} broke off: {_cause(error)}.") from error

        self.call(competition_id, fetch, written)
        on_whole(unfinished)
        unfinished.replace(target)
        for leftover in unfinished.parent.glob(f"{unfinished.name}.*"):
            leftover.unlink()

    def leaderboard(self, competition_id: str) -> list[str]:
        """Each team's score as text, from the first rank to the last.

        The pages show the private leaderboard once there is one. Kaggle's download is always the public one.
        """
        from kagglesdk.competitions.types.competition_api_service import ApiGetLeaderboardRequest

        request = ApiGetLeaderboardRequest()
        request.competition_name, request.page_size = competition_id, 200

        def page(api: Any) -> Any:
            with api.build_kaggle_client() as client:
                return client.competitions.competition_api_client.get_leaderboard(request)

        scores, tokens = [], set()
        while True:
            response = self.call(f"the leaderboard of {competition_id}", page)
            scores += [each.score for each in response.submissions or []]
            if not (token := response.next_page_token):
                return scores
            if token in tokens:
                raise DownloadError(f"Kaggle repeats a page of the leaderboard of {competition_id}. Try again later.")
            tokens.add(token)
            request.page_token = token

    def _persisting(self, request: Callable[[], T], progress: Callable[[], int] = lambda: 0) -> T:
        limit = rate_limit("Kaggle")
        return with_backoff(lambda: limit.obey(request, self._wait_for_limit), self._tries, progress)

    def _renew_token(self) -> None:
        from kagglesdk import KaggleCredentials

        with self._api.build_kaggle_client() as client:
            credentials = KaggleCredentials.load(client)
            if credentials is None:
                raise CredentialsError(f"The Kaggle session has ended. {HOW_TO_SIGN_IN}")
            credentials.refresh_access_token()
            self._api.config_values["token"] = credentials.get_access_token()

    @staticmethod
    def _translating(subject: str, action: Callable[[], T]) -> T:
        try:
            return action()
        except requests.HTTPError as error:
            raise _refusal(subject, error.response) from error
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            raise UnreachableError(f"The connection to Kaggle failed for {subject} ({_cause(error)}).") from error


@contextmanager
def _archive_response(api: Any, competition_id: str) -> Iterator[requests.Response]:
    from kagglesdk.competitions.types.competition_api_service import ApiDownloadDataFilesRequest

    request = ApiDownloadDataFilesRequest()
    request.competition_name = competition_id
    with api.build_kaggle_client() as client:
        try:
            response = client.competitions.competition_api_client.download_data_files(request)
        except requests.HTTPError as error:
            status, reason = _status_and_reason(error.response)
            if status == 403 and not error.response.history:  # after a redirect it is the storage that refuses
                raise RulesNotAcceptedError(
                    f"Kaggle refused {competition_id} ({reason}). Accept its rules at {how_to_accept(competition_id)}"
                ) from error
            raise
        with response:
            yield response


def _length(response: requests.Response) -> int | None:
    return int(response.headers["Content-Length"]) if "Content-Length" in response.headers else None


def _is_rate_limit(error: Exception) -> bool:
    return isinstance(error, requests.HTTPError) and error.response is not None and error.response.status_code == 429


def _refusal(subject: str, response: requests.Response) -> DownloadError:
    status, reason = _status_and_reason(response)
    if status == 401:
        return CredentialsError(f"Kaggle rejected the credentials ({reason}). {HOW_TO_SIGN_IN}")
    if status == 429:
        return TooManyRequestsError(reason, response.headers.get("Retry-After"))
    if is_transient(status):
        return TransientError(f"Kaggle could not serve {subject} ({reason}).", response.headers.get("Retry-After"))
    if status == 404:
        return DownloadError(f"Kaggle does not have {subject} ({reason}). It may have been withdrawn.")
    return DownloadError(f"Kaggle refused {subject} ({reason}). Check that your account can open it in a browser.")


def _status_and_reason(response: requests.Response) -> tuple[int, str]:
    """Kaggle puts its errors in a JSON body, sometimes under the HTTP status 200."""
    try:
        body = response.json()
        detail = body.get("error", body)
        status, message = int(detail["code"]), str(detail["message"])
    except (ValueError, KeyError, TypeError, AttributeError, requests.RequestException):
        status, message = response.status_code, response.reason
    return status, f"HTTP {status}: {printable(message or '')[:200].rstrip('.')}"


def _cause(error: BaseException) -> str:
    """The innermost cause. The outer ones quote the URL, which holds a signature."""
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"HTTP {error.response.status_code}"
    inner = error.__cause__ or error.__context__
    return _cause(inner) if inner else str(error).rstrip(".") or type(error).__name__


class _TimeLimited(HTTPAdapter):
    def send(self, request: requests.PreparedRequest, *args: Any, **options: Any) -> requests.Response:
        return super().send(request, *args, **{**options, "timeout": SILENCE_LIMIT_SECONDS})


def _new_api() -> Any:
    from kagglesdk import KaggleClient

    api = _api_class()()

    # The client's own factory waits for ever on a silent connection, and ignores KAGGLE_API_ENVIRONMENT=TEST.
    def build_client() -> Any:
        user, key, token = (api.get_config_value(name) for name in ("username", "key", "token"))
        client = KaggleClient(username=user, password=key, api_token=token)
        session = client.__enter__().http_client()._session
        for scheme in ("http://", "https://"):
            session.mount(scheme, _TimeLimited())
        return client

    api.build_kaggle_client = build_client
    # Its own wait for a Retry-After has no bound, and shows nothing.
    api._is_rate_limited = lambda error: False
    return api


@cache
def _api_class() -> Any:
    from kagglesdk.kaggle_http_client import KaggleHttpClient

    try:
        # Importing the package signs in through that factory, so no request may leave meanwhile.
        with _muted(), patch.object(KaggleHttpClient, "call", side_effect=ConnectionError):
            from kaggle.api.kaggle_api_extended import KaggleApi
    except OSError as error:
        raise DownloadError(
            f"Kaggle's client cannot make its settings folder ({error}). "
            f"Set {CONFIG_DIR_VARIABLE} to a writable folder."
        ) from error
    return KaggleApi


@contextmanager
def _muted() -> Iterator[None]:
    """Without credentials the client prints a page of help and calls `exit`, which closes standard input."""
    with redirect_stdout(io.StringIO()), patch("sys.stdin", io.StringIO()):
        yield
