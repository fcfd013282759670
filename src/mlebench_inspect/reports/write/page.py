"""A report or a comparison as one HTML page, with no script and nothing to fetch."""

import base64

from jinja2 import Environment, PackageLoader, StrictUndefined

from mlebench_inspect._util.text import counted
from mlebench_inspect._version import __version__
from mlebench_inspect.reports.analysis import audits, budgets, placing
from mlebench_inspect.reports.analysis.published.entries import leaderboard_table
from mlebench_inspect.reports.analysis.published.paper import PAPER
from mlebench_inspect.reports.analysis.tables import Document, shown
from mlebench_inspect.reports.write import figures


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
        "colour": figures.colour,
        "result": figures.result,
        "position": placing.band_position,
        "score": lambda score: (
            "–" if score is None else f"{score:.10g}" if score == round(score, 5) else f"{score:.6g}"
        ),
        "embedded": lambda chart: f"data:image/svg+xml;base64,{base64.b64encode(chart.render('svg')).decode()}",
    }
    runs = document.runs
    known = {competition.id: competition for run in runs for competition in run.competitions}
    trees, searches = placing.search_trees(runs, most_trees)
    return environment.get_template("page.html").render(
        document=document,
        runs=runs,
        competitions=[known[name] for name in figures.competition_ids(runs)],
        charts=list(figures.charts(runs)),
        published=[leaderboard_table(), PAPER] if any(run.suite == "benchmark" for run in runs) else [],
        flags=list(audits.flags(runs)),
        unknown_causes=audits.unknown_causes(runs),
        trees=trees,
        searches=searches,
        colours=figures.RESULT_COLOURS,
        bands=placing.BANDS,
        cut_is_not_told=budgets.CUT_IS_NOT_TOLD,
        version=__version__,
    )
