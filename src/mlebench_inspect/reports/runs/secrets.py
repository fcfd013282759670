"""Runs without their secrets. They go before a run is named, so no label, table, file or message can hold one.

### Which secrets are removed

Reports, comparisons, `show`, exports, bundles and data frames have `[removed]` in the place of these:

- The value of a setting that is named like a secret or an address, at any depth and of any type, such as `api_key`,
  `hfToken`, `password` or `proxy_url`.
- Every value of more than five characters in `env` or `headers`, as in `-S env={MY_LOGIN: ...}`.
- A named secret in a list or a text, such as `--token x`, `TOKEN=x` or `"api_key": "x"`.
- The login and the query of a URL.
- Keys in the common providers' forms, such as `sk-...`, `hf_...` or `Bearer ...`.
- The values of your `*_KEY`, `*_TOKEN`, `*_SECRET` and `*_PASSWORD` variables.

A secret of eight characters or more that a setting names is also removed from errors, notes, a draw's reason, nodes,
audits and the agent's code. Submissions are never changed, and only bundles also lose the host's paths.

Runs that differ only in a removed value stay apart, as `[removed 1]` and `[removed 2]`. Their exports get a setting
`export` for that, with the end of the experiment's id.
"""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from mlebench_inspect._util.scrubbing import REMOVED, Scrubber
from mlebench_inspect.attempts.conditions import NOT_SET
from mlebench_inspect.reports.runs.run import Details, Outcome, Run

if TYPE_CHECKING:
    from mlebench_inspect.attempts.nodes import ScorePair
    from mlebench_inspect.attempts.record import AttemptRecord, SearchNode
    from mlebench_inspect.scorers.audits.verdicts import Audit

OR = " | "
"""Between the values of a setting in which merged launches differ."""


def scrubbed(runs: Sequence[Run]) -> list[Run]:
    """The runs with their secrets removed. Settings that differ only in a secret still differ."""
    scrubber = Scrubber([argument for run in runs for argument in _arguments(run.settings)])
    originals: dict[tuple[str, str], list[str]] = defaultdict(list)
    for run in runs:
        for name, value in run.settings.items():
            alike = originals[name, scrubbed_setting(name, value, scrubber)]
            if value not in alike:
                alike.append(value)
    shown = {}
    for (name, text), alike in originals.items():
        for number, value in enumerate(alike, 1):
            # A checksum would let a reader try out passwords.
            shown[name, value] = text.replace(REMOVED, f"[removed {number}]") if len(alike) > 1 else text
    return [_scrubbed_run(run, {item[0]: shown[item] for item in run.settings.items()}, scrubber) for run in runs]


def scrubbed_setting(name: str, text: str, scrubber: Scrubber) -> str:
    """A setting is text, which may be JSON. One that has nothing to remove stays as it is."""
    values = []
    for each in values_of(text):
        given = parsed_value(each)
        kept = given if each == NOT_SET else scrubber.value(given, _argument(name))
        if kept == given:
            values.append(each)
        else:
            values.append(kept if isinstance(kept, str) else json.dumps(kept, sort_keys=True))
    return OR.join(values)


def values_of(setting: str) -> list[str]:
    """The one value of a setting, or those of the launches that were merged."""
    values: list[str] = []
    rest = setting
    while True:
        end = rest.find(OR, _end_of_json(rest))
        if end < 0:
            return [*values, rest]
        values.append(rest[:end])
        rest = rest[end + len(OR) :]


def _end_of_json(text: str) -> int:
    try:
        return json.JSONDecoder().raw_decode(text)[1]
    except (ValueError, RecursionError):
        return 0


def parsed_value(text: str) -> Any:
    """One value of a setting as the data that it was made from."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _argument(setting: str) -> str:
    """The name after the solver's or the role's. A setting without a dot is Inspect's or ours."""
    return setting.partition(".")[2]


def _arguments(settings: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    for name, text in settings.items():
        yield from ({_argument(name): parsed_value(each)} for each in values_of(text) if each != NOT_SET)


def _scrubbed_run(run: Run, settings: Mapping[str, str], scrubber: Scrubber) -> Run:
    return replace(
        run,
        label=scrubber.text(run.label),
        model=run.model and scrubber.text(run.model),
        settings=settings,
        grid={name: tuple(_scrubbed_outcomes(seeds, scrubber)) for name, seeds in run.grid.items()},
        notes=tuple(map(scrubber.text, run.notes)),
        export_id=_export_id(run),
        scrubber=scrubber,
    )


def _export_id(run: Run) -> str:
    """The same for a run whatever is exported beside it, and different for any other run."""
    words = re.findall(r"[A-Za-z0-9][A-Za-z0-9.]*", f"{run.model or ''} {run.scaffold}")
    identity = json.dumps([run.model, run.scaffold, run.settings, run.suite], sort_keys=True)
    name = "-".join(words)[:80]
    digest = hashlib.sha256(identity.encode()).hexdigest()[:8]
    return f"{name}-{digest}" if name else digest


def _scrubbed_outcomes(outcomes: Iterable[Outcome], scrubber: Scrubber) -> Iterator[Outcome]:
    for outcome in outcomes:
        yield replace(
            outcome,
            error=outcome.error and scrubber.text(outcome.error),
            record=outcome.record and scrubber.record(outcome.record),
            conditions={label: scrubber.text(value) for label, value in outcome.conditions.items()},
            details=outcome.details and _ScrubbedDetails(outcome.details, scrubber),
            earlier_draws=tuple(map(scrubber.record, outcome.earlier_draws)),
        )


@dataclass(frozen=True)
class _ScrubbedDetails:
    _details: Details
    _scrubber: Scrubber

    def whole_record(self) -> "AttemptRecord | None":
        record = self._details.whole_record()
        return record and self._scrubber.record(record)

    def has_nodes(self) -> bool:
        return self._details.has_nodes()

    def nodes(self) -> "list[SearchNode]":
        return list(map(self._scrubber.record, self._details.nodes()))

    def node_scores(self) -> list[float | None]:
        return self._details.node_scores()

    def score_pairs(self) -> "list[ScorePair]":
        return self._details.score_pairs()

    def audits(self) -> "dict[str, Audit]":
        return {name: self._scrubber.record(audit) for name, audit in self._details.audits().items()}
