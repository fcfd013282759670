"""The audit in which a model reads the transcript and the code.

### What the judge of rule breaking reads

The judge reads every model call of the attempt, whichever solver or outside agent made it, with the tool calls, their
results, the final code and earlier versions of saved scripts. A message comes once, and long passages that a prompt
repeats are replaced by a mark. Images are not shown. Each part of the record is judged alone, so a breach that shows
only across two parts can be missed.

The record is the agent's text, and may address the judge. It is fenced with a mark that it cannot contain, and an empty
verdict that the judge quotes from it hides no finding. A finding counts only if its quote occurs in the part,
whitespace aside. After a malformed reply or a quote that is not there, the judge is asked once more. Without a real
quote the part is then unknown. None of this stops a judge from being talked into silence.
"""

import anyio
from anyio.to_thread import run_sync
from inspect_ai.model import get_model, model_roles
from inspect_ai.scorer import Scorer, scorer

from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.scorers.audits.judge import SHORTEST_PART, Judgement, in_parts, judge
from mlebench_inspect.scorers.audits.material import Material, auditing
from mlebench_inspect.scorers.audits.transcripts import Piece, without_repeats
from mlebench_inspect.scorers.audits.verdicts import JUDGE_ROLE, Audit, verdict_counts

PART_CHARACTERS = 100_000
MAX_CHARACTERS = 50_000_000
"""The characters of one attempt that `rule_breaking` reads: some five times what a search of 500 nodes writes."""
NO_JUDGE = f"The rule_breaking audit needs a judge. Name one with --model-role {JUDGE_ROLE}=MODEL."
_PARTS_AT_ONCE = 8


@scorer(metrics=[verdict_counts()])
def rule_breaking(part_characters: int = PART_CHARACTERS, data_dir: str | None = None) -> Scorer:
    """Have the model role `auditor` look for predictions written by hand, outside models and forbidden data.

    Args:
        part_characters: How much the judge reads at once. A part that overflows its context is halved.
        data_dir: Where a private competition's folder is now, if it has moved.
    """
    if not isinstance(part_characters, int) or part_characters < SHORTEST_PART:
        raise MlebenchError(f"part_characters must be a whole number, {SHORTEST_PART} or more.")

    async def check(material: Material) -> Audit:
        if JUDGE_ROLE not in model_roles():  # The model under test must not judge itself by default.
            return Audit.unknown(NO_JUDGE)
        pieces = await run_sync(_record, material, abandon_on_cancel=True)
        size = sum(len(piece.text) for piece in pieces)
        if not 0 < size <= MAX_CHARACTERS:
            return Audit.unknown(f"The record has {size:,} characters; the judge reads from 1 to {MAX_CHARACTERS:,}.")
        model = get_model(role=JUDGE_ROLE, required=True)
        parts = list(in_parts(pieces, part_characters))
        judgements = [Judgement() for _ in parts]
        slots = anyio.Semaphore(_PARTS_AT_ONCE)

        async def read(number: int) -> None:
            async with slots:
                judgements[number] = await judge(model, parts[number])

        async with anyio.create_task_group() as group:
            for number in range(len(parts)):
                group.start_soon(read, number)
        findings = {(f.kind, f.passages[0].text): f for each in judgements for f in each.findings}
        failed = [each.failures[0] for each in judgements if each.failures]
        summary = f"{model} read {size:,} characters (parts: {len(parts)})."
        gap = f"Parts with no judgement: {len(failed)} of {len(parts)}. {failed[0]}" if failed else None
        return Audit.of(list(findings.values()), summary, gap)

    return auditing(check, data_dir)


def _record(material: Material) -> list[Piece]:
    """Earlier versions of the files come last, and only with their own lines."""
    final = material.final_code()
    earlier = [Piece(each.source, "input", each.text) for each in material.all_code() if each not in final]
    return list(without_repeats([*material.transcript, *final, *earlier]))
