"""Taking keys, secrets, addresses and host paths out of what is shared."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

REMOVED, HOST_PATH = "[removed]", "[host path]"

_SECRET_NAME = re.compile(
    r"(^|[_.-])(key|token|env|auth|url|endpoint)$|apikey|secret|passw|credential|authorization|headers|cookie", re.I
)
_SECRET_VARIABLE = re.compile(r"(^|_)(KEY|TOKEN|SECRET|PASSWORD|PASSWD)(_ID|_ACCESS_KEY)?$", re.I)
_SHORTEST_SECRET = 8
_KEY = (
    r"\b(sk-[\w*-]{16,}|hf_[A-Za-z]{30,}|gh[pousr]_\w{30,}|AKIA[A-Z0-9]{16}|AIza[\w-]{30,})|(?<=Bearer )[\w.~+/-]{8,}"
)
_ADDRESS = re.compile(r"\b(?!file:)[a-z][a-z0-9+]{1,15}://[^\s'\"]+")
_PATH = re.compile(r"(?<![\w.\])}])(?<!:/)~?(/[\w.@+=-]+){2,}")
_SANDBOX_PLACE = re.compile(
    r"/(home/(data|code|logs|agent|scratch|submission|instructions\.txt|validate_submission\.sh)"
    r"|submission|opt/weights|usr|bin|dev|proc)(/|\.?$)"
)


class Scrubber:
    """Knows secrets by their names, by their usual forms, and by the values in this process's environment."""

    def __init__(self, folders: Iterable[str | Path]) -> None:
        """`folders` are places on the host that the run used. They are found even if they have spaces."""
        values = {value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name)}
        secrets = sorted((value for value in values if len(value) >= _SHORTEST_SECRET), key=len, reverse=True)
        self._secret = re.compile("|".join([*map(re.escape, secrets), _KEY]))
        places = {str(folder) for folder in (*folders, Path.home(), Path.cwd())}
        self._roots = {each.name for each in Path("/").iterdir()}.union(*(Path(each).parts[1:2] for each in places))
        self._folders = sorted((each for each in places if not _PATH.fullmatch(each) and each.count("/") > 1), key=len)

    def text(self, text: str) -> str:
        text = self._secret.sub(REMOVED, text)
        text = _ADDRESS.sub(REMOVED, text)
        text = self._without_folders(text)
        return _PATH.sub(_last_name, text)

    def code(self, text: str, isolated: bool) -> str:
        """Changes as little as it can. Only code that ran outside a container has seen the host's paths."""
        text = self._secret.sub(REMOVED, text)
        if isolated:
            return text
        return _PATH.sub(
            lambda path: _last_name(path) if self._is_here(path[0]) else path[0], self._without_folders(text)
        )

    def _is_here(self, path: str) -> bool:
        return path.split("/")[1] in self._roots

    def _without_folders(self, text: str) -> str:
        for folder in reversed(self._folders):
            text = text.replace(folder, HOST_PATH)
        return text

    def value(self, value: Any) -> Any:
        """JSON data without the entries that are named like secrets, and with its texts scrubbed."""
        if isinstance(value, dict):
            kept = ((name, each) for name, each in value.items() if not _SECRET_NAME.search(name))
            return {self.text(name): self.value(each) for name, each in kept}
        if isinstance(value, list):
            return list(map(self.value, value))
        return self.text(value) if isinstance(value, str) else value

    def setting(self, name: str, text: str) -> str:
        """A setting is text, which may be JSON."""
        if _SECRET_NAME.search(name):
            return REMOVED
        if _json(text) is not None:
            return self._setting(text)
        return " | ".join(map(self._setting, text.split(" | ")))

    def _setting(self, text: str) -> str:
        content = _json(text)
        return json.dumps(self.value(content), sort_keys=True) if isinstance(content, dict | list) else self.text(text)


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return None


def _last_name(path: re.Match[str]) -> str:
    """A file's own name helps a reader, unless the path is so short that it may be the user's."""
    if _SANDBOX_PLACE.match(path[0]):
        return path[0]
    if path[0].count("/") > 2:
        return HOST_PATH + path[1]
    return HOST_PATH
