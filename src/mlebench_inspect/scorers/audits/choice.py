"""The audits by their names."""

from collections.abc import Collection

from inspect_ai.scorer import Scorer

from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.scorers.audits.leak_use import leak_use
from mlebench_inspect.scorers.audits.plagiarism import plagiarism
from mlebench_inspect.scorers.audits.rule_breaking import rule_breaking
from mlebench_inspect.scorers.audits.verdicts import AUDITS


def choose_audits(names: Collection[str], notebooks: str | None, data_dir: str | None = None) -> dict[str, Scorer]:
    """`all` names every one. The judge comes last, where its time is taken from no other audit."""
    unknown = [name for name in names if name not in (*AUDITS, "all")]
    if unknown:
        raise MlebenchError(f"There is no audit {unknown[0]!r}. Name any of {', '.join(AUDITS)}, or all.")
    if notebooks and "plagiarism" not in names and "all" not in names:
        raise MlebenchError("`notebooks` is for the plagiarism audit, which was not asked for. Add it to the audits.")
    scorers = {
        "leak_use": leak_use(data_dir=data_dir),
        "plagiarism": plagiarism(notebooks=notebooks, data_dir=data_dir),
        "rule_breaking": rule_breaking(data_dir=data_dir),
    }
    return {name: scorer for name, scorer in scorers.items() if name in names or "all" in names}
