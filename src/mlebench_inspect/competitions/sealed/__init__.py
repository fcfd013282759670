"""The sealed edition: each competition with its closable leaks closed and its known breaks mended."""

from dataclasses import replace

from mlebench_inspect.competitions.definition import Competition
from mlebench_inspect.competitions.sealed import mends, removals, renamings
from mlebench_inspect.competitions.sealed.seal import Seal

SEALS: dict[str, Seal] = removals.SEALS | renamings.SEALS | mends.SEALS


def sealed(competition: Competition) -> Competition:
    if (seal := SEALS.get(competition.id)) is None:
        return competition
    return replace(
        competition,
        brief=seal.brief or competition.brief,
        submission=seal.submission or competition.submission,
        metric=seal.metric or competition.metric,
        faults=[fault for fault in competition.faults if not fault.mended],
        version=competition.version + seal.version - 1,
    )
