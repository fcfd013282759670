"""Durations as people type them."""

import re

_SECONDS = {"s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "hr": 3600, "hour": 3600, "hours": 3600, "d": 86400}


def parse_duration(text: str, default_unit: str = "") -> float | None:
    """The seconds in `90s`, `30 min` or `1.5h`, or `None` if the text is not a duration.

    Args:
        text: A number and its unit.
        default_unit: The unit of a bare number, which is otherwise not a duration.
    """
    match = re.fullmatch(r"(\d{1,15}(?:\.\d*)?|\.\d+)[ -]?([A-Za-z]*)", text.strip())
    # `2M` more likely means two million tokens than two minutes.
    if not match or match[2] == "M" or not (unit := _SECONDS.get(match[2].lower() or default_unit)):
        return None
    return float(match[1]) * unit


def spoken_duration(seconds: float) -> str:
    """Such as `30 min` or `1.5 h`."""
    unit = next((unit for unit in ("h", "min") if seconds >= _SECONDS[unit]), "s")
    return f"{seconds / _SECONDS[unit]:g} {unit}"


def describe_seconds(seconds: float) -> str:
    """In its two largest units, such as `3 h 10 min` or `45 s`."""
    minutes, second = divmod(int(seconds), 60)
    hours, minute = divmod(minutes, 60)
    units = [(hours, "h"), (minute, "min")] if hours else [(minute, "min"), (second, "s")]
    return " ".join(f"{number:,} {unit}" for number, unit in units if number) or "0 s"
