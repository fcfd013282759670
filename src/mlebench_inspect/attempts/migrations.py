"""Reading what earlier releases stored of an attempt: in the store, in logs, in exports and in bundles.

A field that was merely added needs nothing here. What its absence means is in its row of `conditions.TABLE`.
"""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from mlebench_inspect.attempts.conditions import LEAK, OPEN
from mlebench_inspect.attempts.record import RECORD_FORMAT, AttemptRecord, Draw, Tokens, require_known_format
from mlebench_inspect.grading.medals import Leaderboard

_USAGE_KEYS_OF_FORMAT_1 = {
    "seconds": "time_elapsed",
    "working_seconds": "working_elapsed",
    "waiting_seconds": "working_waiting",
    "turns": "turns",
    "usd": "cost",
    "tokens": "token_usage",
    "by_model": "model_usage",
    "by_role": "role_usage",
}


def parse_record(stored: dict[str, Any]) -> AttemptRecord:
    """Read a record of any format so far, from the store on the host or from a sample's store."""
    if "evidence" in stored or "record" in stored:
        stored = _unwrapped(stored)
    require_known_format(stored.get("format"))
    record = AttemptRecord.model_validate(stored)
    add_earlier_draws(record)
    record.format = RECORD_FORMAT
    return record


def add_earlier_draws(record: AttemptRecord) -> None:
    """Before format 5, only a note told of them."""
    for note in record.notes:
        said = re.fullmatch(r"This is draw (\d{1,4}): the user invalidated the attempt before it\.", note)
        if said and not record.earlier_draws:
            record.earlier_draws = [Draw() for _ in range(1, int(said[1]))]


def _unwrapped(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 wrapped the record, and kept usage as Inspect did."""
    evidence = stored.get("evidence", stored)
    usage = stored.get("usage", {})
    has_ended = stored.get("finished", not evidence["fault"])
    return {
        **evidence["record"],
        **{name: evidence[name] for name in ("source", "refusal", "disk_full", "by_choice")},
        "state": "ended" if has_ended else "running",
        "run_error": evidence["fault"],
        "usage": {name: usage[key] for name, key in _USAGE_KEYS_OF_FORMAT_1.items() if key in usage},
    }


def entries_of_format_1(folder: Path) -> Iterator[tuple[str, Any]]:
    """The kind and the fields of each entry in an attempt's folder that has no single log.

    Format 1 had one file for snapshots and nodes, and one for each solver.
    """
    for name in ("history", "journal", "turns", "research-log"):
        path = folder / f"{name}.jsonl"
        if not path.exists():
            continue
        for line in path.read_bytes().splitlines():
            # Any line may be torn, and a solver's own file may have such a name.
            with suppress(ValueError, AttributeError, KeyError, TypeError):
                fields = json.loads(line)
                if name == "history":
                    yield fields.popitem()
                elif fields["format"]:
                    yield name, fields


def code_of_format_1(folder: Path) -> str | None:
    """Format 1 kept the code with snapshots and with a solver's steps. The step's is newer if it came later."""
    versions: list[tuple[int, int, str | None]] = [(-1, 0, None)]
    for order, (kind, entry) in enumerate(entries_of_format_1(folder)):
        if kind == "snapshot":
            versions.append((2 * (entry["spent"]["steps"] or 0) + 1, order, entry["code"]))
        elif kind in ("turns", "research-log") and entry.get("code"):
            versions.append((2 * entry.get("step", entry.get("number")), order, entry["code"]))
    return max(versions)[2]


def newest_code(record: AttemptRecord) -> str | None:
    """The hash of a logged attempt's last code. A score of format 1 has it only in the snapshots."""
    if record.code or not record.snapshots:
        return record.code
    return record.snapshots[-1].code


def add_tokens_by_model(record: AttemptRecord, of_sample: Mapping[str, Tokens], model: str) -> None:
    """A score of format 1 has no tokens by model. Its sample does, but they may include those of an audit's judge.

    Args:
        record: From a log. It is left as it is unless it lacks them.
        of_sample: The sample's tokens by model.
        model: The model under test.
    """
    if record.usage.by_model:
        return
    own = {name: tokens for name, tokens in of_sample.items() if name == model}
    for candidate in (dict(of_sample), own):
        if sum(each.output_tokens for each in candidate.values()) == record.spent.output_tokens:
            record.usage.by_model = candidate


def separating_agent_version(record: AttemptRecord) -> str | None:
    """A coding agent's version became a condition with `solver_source`. Earlier runs keep the ids of their exports."""
    if record.conditions and record.conditions.solver_source:
        return record.agent_version
    return None


def solver_arguments(solver: str, logged: Mapping[str, Any], passed: Mapping[str, Any]) -> dict[str, Any]:
    """All of a logged solver's arguments. 0.2.0 logged the default temperature of `aide` as if it had been given."""
    if solver == "mlebench_inspect/aide" and "temperature" in logged and "temperature" not in passed:
        return {**logged, "temperature": "auto"}
    return dict(logged)


def exported_conditions(conditions: dict[str, str], export_format: int, has_hiding: bool) -> dict[str, str]:
    """An exported attempt's labelled conditions. When format 1 was written, every leak was open."""
    if conditions and export_format == 1 and has_hiding:
        return conditions | {LEAK: OPEN}
    return conditions


def has_percentile_of_format_2(record: AttemptRecord, board: Leaderboard, score: float | None) -> bool:
    """Until format 3, a tie with the worst team had the highest percentile that shared its score."""
    if record.format > 2 or score is None or not board.is_last(score):
        return False
    return 0 < board.percentiles.count(score) - 1 == record.report.get("percentile")
