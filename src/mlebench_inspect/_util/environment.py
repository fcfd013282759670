"""Environment variables that switch something on or off."""

import os

_ON = ("1", "true", "yes", "on")
_OFF = ("0", "false", "no", "off")


def switch(variable: str, *, unset: bool) -> bool | str:
    """Whether the variable says on or off, in any usual spelling. Any other text is returned as it is."""
    text = os.environ.get(variable, "")
    word = text.strip().lower()
    if not word:
        return unset
    if word in _ON + _OFF:
        return word in _ON
    return text
