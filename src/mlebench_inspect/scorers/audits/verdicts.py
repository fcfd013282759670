"""What an audit says of one attempt, and how that goes into a log and comes out of its sample summaries."""

import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal

from inspect_ai.scorer import Metric, SampleScore, Score, Value, metric
from pydantic import BaseModel, Field

from mlebench_inspect._util.text import fence_for, storable
from mlebench_inspect.attempts.logs import pack, unpack
from mlebench_inspect.attempts.record import UnreadableRecordError

AUDIT_FORMAT = 1
AUDITS = ("rule_breaking", "leak_use", "plagiarism")
VERDICTS = ("flagged", "unknown", "clean")
JUDGE_ROLE = "auditor"
MAX_FINDINGS = 10
"""The findings that one audit keeps of one attempt."""
_QUOTE_CHARACTERS = 1500


class Passage(BaseModel):
    source: str
    text: str

    @classmethod
    def of(cls, source: str, text: str) -> "Passage":
        more = " […]" if len(text) > _QUOTE_CHARACTERS else ""
        return cls(source=storable(source[:300]), text=storable(text[:_QUOTE_CHARACTERS]) + more)


class Finding(BaseModel):
    kind: str
    reason: str
    passages: list[Passage]


class Audit(BaseModel):
    verdict: Literal["flagged", "unknown", "clean"]
    summary: str
    findings: list[Finding] = Field(default_factory=list)

    @classmethod
    def unknown(cls, cause: str) -> "Audit":
        return cls(verdict="unknown", summary=storable(cause[:1000]))

    @classmethod
    def of(cls, findings: Sequence[Finding], summary: str, gap: str | None = None) -> "Audit":
        """`gap` says what went unchecked. Findings stand in spite of one, but their absence then means nothing."""
        if not findings and gap:
            return cls.unknown(gap)
        if not findings:
            return cls(verdict="clean", summary=summary)
        sentences = [summary]
        if gap:
            sentences.append(gap[:1000])
        if len(findings) > MAX_FINDINGS:
            sentences.append(f"Shown: {MAX_FINDINGS} of {len(findings):,} findings.")
        return cls(verdict="flagged", summary=storable(" ".join(sentences)), findings=list(findings[:MAX_FINDINGS]))

    def as_score(self) -> Score:
        """`inspect view` renders an explanation as Markdown, so all that others wrote goes into code blocks."""
        blocks = [self.summary]
        for finding in self.findings:
            passages = (f"--- {passage.source}\n{passage.text}" for passage in finding.passages)
            blocks.append("\n".join([f"{finding.kind}: {finding.reason}", *passages]))
        return Score(
            value=self.verdict,
            explanation="\n\n".join(map(_fenced, blocks)),
            metadata={"format": AUDIT_FORMAT, **pack("audit", self.model_dump_json().encode())},
        )

    @classmethod
    def from_score(cls, score: Score) -> "Audit":
        verdict = verdict_of(score)
        try:
            stored = cls.model_validate_json(unpack("audit", score.metadata or {}))
        except (ValueError, zlib.error):
            return cls.model_validate({"verdict": verdict, "summary": score.explanation or ""})
        return stored.model_copy(update={"verdict": verdict})


def verdict_of(score: Score) -> str:
    """From the score's value, which a reviewer may have edited."""
    found = (score.metadata or {}).get("format")
    if isinstance(found, int) and found > AUDIT_FORMAT:
        raise UnreadableRecordError(
            f"An audit is in format {found}, and this version reads up to {AUDIT_FORMAT}. Upgrade mlebench_inspect."
        )
    return str(score.value) if score.value in VERDICTS else "unknown"


def audit_names(scores: Mapping[str, Score]) -> dict[str, str]:
    """The name of each audit's score. `inspect score` adds `plagiarism1` beside `plagiarism`; the later one stands."""
    names = {}
    for name in scores:
        audit = name.rstrip("0123456789").removesuffix("-")
        if audit in AUDITS:
            names[audit] = name
    return names


@metric(scores="unreduced")
def verdict_counts() -> Metric:
    """The numbers of flagged, unknown and clean attempts."""

    def compute(scores: list[SampleScore]) -> Value:
        return count_verdicts([each.score for each in scores])

    return compute


def count_verdicts(scores: Sequence[Score]) -> dict[str, int]:
    counts = Counter(map(verdict_of, scores))
    return {verdict: counts[verdict] for verdict in VERDICTS}


def _fenced(text: str) -> str:
    fence = fence_for(text)
    return f"{fence}\n{text}\n{fence}"
