"""Every competition, with its known issues."""

from collections.abc import Iterator

from mlebench_inspect.benchmark import catalog
from mlebench_inspect.benchmark.catalog import split
from mlebench_inspect.competitions.definition import KnownIssue
from scripts.reference.markdown import table

INTRODUCTION = """\
# Competitions

Every competition with its known issues. Leaks marked *hidden* are [kept from the agent](../data.md#what-the-agent-sees)
by default. The default edition keeps the other issues, so that its scores are the reference's, and the
[sealed edition](../fidelity.md#the-sealed-edition) is free of those marked *fixed*.
`mlebench list --issues` prints the same.
The issues are model-labelled, from the reference's behaviour and the linked sources. Few have been measured
on the real data.

| kind of issue | meaning |
| --- | --- |
| label leak | the answers, or part of them, follow from the public files or from the recipe |
| public labels | the answers, or part of them, are published as such, and can be looked up |
| metric differs | the metric is not the one behind Kaggle's leaderboard, from which the medals come |
| saturated leaderboard | the best and the median score are so close that medals say little |
| broken task | the data or the answers contradict the description |
| split | the test part is easier, harder or noisier than Kaggle's |

Most test sets are cut from Kaggle's labelled training data. An agent that can reach a copy of that data can find their
labels, whether or not an issue is listed. That is one reason why the network is off by default.

A competition is flagged for public labels where more is true: its labels are published outside Kaggle's competition,
even if only to registered users, or the download holds the test labels. The sources were read in stored copies, or
known from public papers and code that use them. No published data set was compared with the test files, so the share of
the test set that each one gives away is not known. Some competitions are related to research collections, and are not
flagged only because no source for their labels has been confirmed: alaska2, cassava, herbarium (all three), hms,
hotel-id, ml2021spring-hw2, mlsp-birds, ranzcr, right-whale, siim-covid19 and smartphone-decimeter.
"""


def _issue(issue: KnownIssue) -> str:
    source = f" ([source]({issue.source}))" if issue.source else ""
    mark = ""
    if issue.hidden:
        mark = " (*hidden*)"
    elif issue.fixed_when_sealed:
        mark = " (*fixed*)"
    return f"**{issue.kind}**{mark}: {issue.text}{source}"


def _section(name: str) -> Iterator[str]:
    yield f"## {name.capitalize()}"
    rows = []
    for each in map(catalog.competition, sorted(split(name), key=str.lower)):
        issues = list(map(_issue, each.known_issues))
        if each.hiding:
            issues.append(f"*Hiding, version {each.hiding.version}:* {each.hiding.summary}")
        if each.seal:
            issues.append(f"*Sealed edition, version {each.in_edition('sealed').version}:* {each.seal.summary}")
        cells = [
            f"`{each.id}`",
            each.category,
            f"{each.size_gb:g} GB" if each.size_gb else "",
            f"{each.metric.name} {'↓' if each.leaderboard.lower_is_better else '↑'}",
            str(each.version),
            "<br>".join(issues),
        ]
        rows.append(cells)
    yield table(["competition", "category", "download", "metric", "version", "known issues"], rows)


def page() -> Iterator[str]:
    yield INTRODUCTION.strip()
    for name in ("lite", "medium", "high", "dev", "practice"):
        yield from _section(name)
