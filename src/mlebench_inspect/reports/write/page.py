"""A report or a comparison as one HTML page, with no script and nothing to fetch.

### The HTML page and its figures

The page has the tables, the runs' results as bars, curves of the medal rate and the mean percentile against time,
tokens and cost, pass@k, familiarity, a medal grid, each score against its thresholds, the audits' evidence and the
causes of unknown verdicts. It also draws search trees and registers, with validation beside test scores.

- The rows of the public leaderboard and of the paper are folded, and the leaderboard has no bars, unless a run covers a
  whole split in the default edition.
- A curve has the value that `compare --at` gives for each budget, except that it passes over snapshots that were never
  graded. One with more than 400 changes is drawn at 400 evenly spaced budgets.
- A custom competition's log lacks the table that places a snapshot, so it has no percentile curve.
"""

import base64

from jinja2 import Environment, PackageLoader, StrictUndefined

from mlebench_inspect._util.text import counted
from mlebench_inspect._version import __version__
from mlebench_inspect.reports.analysis import audits, budgets
from mlebench_inspect.reports.analysis.leaderboard import covers_a_public_split
from mlebench_inspect.reports.analysis.published import PAPER, public_leaderboard
from mlebench_inspect.reports.analysis.tables import Document
from mlebench_inspect.reports.write import figures, placing
from mlebench_inspect.reports.write.figures import style
from mlebench_inspect.reports.write.figures.attempts import competition_ids
from mlebench_inspect.reports.write.text import beside_and_after, shown


def as_html(document: Document, most_trees: int = placing.DEFAULT_TREES) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "shown": shown,
        "counted": counted,
        "colour": style.colour,
        "result": style.result,
        "position": placing.band_position,
        "score": _score,
        "embedded": _embedded,
    }
    runs = document.runs
    known = {competition.id: competition for run in runs for competition in run.competitions}
    trees, searches = placing.search_trees(runs, most_trees)
    beside, after = beside_and_after(document)
    return environment.get_template("page.html").render(
        document=document,
        runs=runs,
        competitions=[known[name] for name in competition_ids(runs)],
        beside=beside,
        after=after,
        result_chart=figures.result_chart(runs),
        budget_charts=list(figures.budget_charts(runs)),
        other_charts=list(figures.other_charts(runs)),
        leaderboard_chart=figures.leaderboard_chart(runs) if covers_a_public_split(runs) else None,
        published=[public_leaderboard(), PAPER] if any(run.suite == "benchmark" for run in runs) else [],
        flags=list(audits.flags(runs)),
        unknown_causes=audits.unknown_causes(runs),
        trees=trees,
        searches=searches,
        colours=style.RESULT_COLOURS,
        bands=placing.BANDS,
        cut_is_not_told=budgets.CUT_IS_NOT_TOLD,
        version=__version__,
    )


def _score(score: float | None) -> str:
    if score is None:
        return "–"
    is_rounded = score == round(score, 5)  # As a graded score is, and then all its digits are shown.
    return f"{score:.10g}" if is_rounded else f"{score:.6g}"


def _embedded(chart: style.Chart) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(chart.render('svg')).decode()}"
