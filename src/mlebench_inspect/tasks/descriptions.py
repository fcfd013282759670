"""Which description of a competition an agent reads, and what the banner says of that."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from mlebench_inspect._util.network import offline
from mlebench_inspect._util.text import listed
from mlebench_inspect.benchmark.agent_data import AgentData
from mlebench_inspect.benchmark.brief import write_brief
from mlebench_inspect.benchmark.documents import DESCRIPTION, Documents, lacks_description
from mlebench_inspect.benchmark.obfuscation import obfuscated_description
from mlebench_inspect.benchmark.prepared import Prepared
from mlebench_inspect.errors import NotPreparedError

Wanted = Literal["original", "obfuscated", "brief", "in place"]
"""The values of `-T description`, and one for whatever stands in the data folder in place of the original."""
BRIEF_INSTEAD = "To give agents our own brief instead, which changes some tasks, start a run with -T description=brief."


class Description(NamedTuple):
    kind: str
    """As the record names it."""
    text: str
    in_place: bool
    """Whether the agent's folder can be mounted as it is."""


def wanted_description(prepared: Prepared, asked: Wanted, began_with: str | None = None) -> Wanted:
    """What to give the attempts at a competition.

    Args:
        prepared: Its data.
        asked: The task's argument.
        began_with: In a retry, the kind that the run's earlier attempts at it had.
    """
    if asked != "original" or DESCRIPTION not in prepared.competition.document_sha256:
        return asked
    if not lacks_description(prepared):
        return "brief" if began_with == "brief" else "original"
    if offline() or began_with not in (None, "original"):
        return "in place"
    return "original"


def is_missing(prepared: Prepared, wanted: Wanted) -> bool:
    """Whether attempts cannot start for want of the original."""
    return wanted == "original" and lacks_description(prepared)


def read_description(data: AgentData, wanted: Wanted) -> Description:
    """The description that is `wanted`. Raises if that is the original, and `prepare` has not fetched it."""
    prepared = data.prepared
    if wanted == "obfuscated":
        return Description("obfuscated", obfuscated_description(prepared), in_place=False)
    if DESCRIPTION not in prepared.competition.document_sha256:
        return Description("brief", data.description(), in_place=True)
    if wanted == "brief":
        text = write_brief(prepared.competition, data.root)
        path = data.public / DESCRIPTION
        return Description("brief", text, in_place=path.is_file() and path.read_bytes() == text.encode())
    if is_missing(prepared, wanted):
        raise NotPreparedError(
            f"The description of {prepared.competition.id} was never fetched, or has been edited, and an eval never "
            f"downloads. Run `{prepared.prepare_command}`, and then retry. {BRIEF_INSTEAD}"
        )
    kind = prepared.description_kind
    text = data.description()
    if wanted == "original" and kind != "original":  # The folder is read-only, so it lies with the other documents.
        original = Documents.kept(prepared, DESCRIPTION) or b""
        return Description("original", original.decode(errors="replace"), in_place=False)
    if kind == "edited":  # Two edits are two tasks.
        return Description(f"edited {hashlib.sha256(text.encode()).hexdigest()[:8]}", text, in_place=True)
    return Description(kind, text, in_place=True)


def description_lines(data: Sequence[Prepared], wanted: Mapping[str, Wanted]) -> list[str]:
    """The banner's lines on the competitions whose agents read something else in place of the original."""
    briefs = []
    edited = []
    for prepared in data:
        name = prepared.competition.id
        if not prepared.exists or DESCRIPTION not in prepared.competition.document_sha256:
            continue
        if wanted[name] == "in place" and prepared.description_kind == "edited":
            edited.append(name)
        elif wanted[name] in ("brief", "in place"):
            briefs.append(name)
    return [
        f"Warning: agents read {what}, not Kaggle's description, for {listed(names, most=len(names))}."
        for what, names in (("our own brief", briefs), (f"an edited {DESCRIPTION}", edited))
        if names
    ]
