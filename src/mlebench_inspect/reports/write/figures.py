"""The figures of a report. To add one, write a function that returns a `Chart` and call it in `charts`."""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter, MaxNLocator

from mlebench_inspect._util.atomic import write_atomically
from mlebench_inspect._util.text import printable
from mlebench_inspect.reports.analysis import budgets, familiarity
from mlebench_inspect.reports.analysis.leaderboard import SPLIT_COLUMNS, LeaderboardRow, splits_in
from mlebench_inspect.reports.analysis.published import estimates
from mlebench_inspect.reports.analysis.statistics import Estimate, pass_at_k
from mlebench_inspect.reports.read.published import PublishedEntry, entries
from mlebench_inspect.reports.runs.run import MEASURES, Outcome, Run
from mlebench_inspect.reports.write.placing import BANDS, Tree, band_position

RUN_COLOURS = ("#2563eb", "#e4572e", "#0f9d76", "#8b5cf6", "#d6409f", "#0e9bb5", "#8a6d1d", "#334155")
RESULT_COLOURS = {
    "gold": "#eab308",
    "silver": "#94a3b8",
    "bronze": "#c2763a",
    "above median": "#bfdbfe",
    "below median": "#e8edf3",
    "invalid or no file": "#fecdd3",
    "gap": "#1e293b",
}
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
_STYLE = {
    "text.parse_math": False,  # A name with dollar signs stays text.
    "text.usetex": False,
    "svg.hashsalt": "mlebench",
    "pdf.fonttype": 42,  # Many conferences refuse Type 3 fonts.
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#94a3b8",
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "grid.color": "#e2e8f0",
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    draw: Callable[[], Figure]

    def render(self, suffix: str) -> bytes:
        content = io.BytesIO()
        with mpl.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph .* missing")
            self.draw().savefig(content, format=suffix, dpi=200, metadata=_UNDATED.get(suffix))
        return content.getvalue()


def charts(runs: Sequence[Run]) -> Iterator[Chart]:
    yield Chart("leaderboard", "Any medal", partial(_leaderboard, runs))
    for axis, name in budgets.AXES.items():
        if any(budgets.has_curve(run, axis) for run in runs):
            yield Chart(f"medals-by-{name}", f"Medal rate against {name}", partial(_curves, runs, axis))
    if any(run.seeds > 1 for run in runs):
        yield Chart("pass-at-k", "pass@k", partial(_passes, runs))
    for number, model in enumerate(dict.fromkeys(each.model for each in familiarity.pairings(runs)), 1):
        name = "familiarity" if number == 1 else f"familiarity-{number}"
        yield Chart(name, f"Performance against the familiarity of {model}", partial(_familiarity, runs, model))


def save_figures(runs: Sequence[Run], trees: Sequence[Tree], folder: Path, suffix: str) -> None:
    """The page's charts, and those that the page draws as HTML."""
    others = [Chart("medal-grid", "", partial(_grid, runs)), Chart("scores", "", partial(_scores, runs))]
    for tree in trees:
        number = 1 + [run.label for run in runs].index(tree.run.label)
        name = re.sub(r"[^\w-]", "_", f"search-run{number}-{tree.outcome.competition.id[:100]}-seed{tree.outcome.seed}")
        others.append(Chart(name, "", partial(_search, tree)))
    for chart in (*charts(runs), *others):
        write_atomically(folder / f"{chart.name}.{suffix}", chart.render(suffix))


def colour(number: int) -> str:
    return RUN_COLOURS[number % len(RUN_COLOURS)]


def result(outcome: Outcome) -> str:
    """A key of `RESULT_COLOURS`."""
    if outcome.is_gap:
        return "gap"
    if outcome.status != "graded":
        return "invalid or no file"
    if outcome.medal:
        return outcome.medal
    return "above median" if outcome.placement.above_median else "below median"


def competition_ids(runs: Sequence[Run]) -> list[str]:
    order = {"low": 0, "medium": 1, "high": 2}
    known = {each.id: order.get(each.complexity, 3) for run in runs for each in run.competitions}
    return sorted(known, key=lambda name: (known[name], name.lower()))


def _name(run: Run, width: int = 60) -> str:
    """A figure travels without the report's notes, so the name carries those that change its meaning."""
    parts = [run.label]
    if run.scope.startswith("subset"):
        parts.append(run.scope)
    if run.gaps:
        parts.append("gaps as failures")
    if run.cut_at:
        parts.append(f"at {run.cut_at}")
    return textwrap.fill(printable(", ".join(parts)), width, max_lines=4)


class _Bars(NamedTuple):
    """One row of the leaderboard's chart."""

    name: str
    colour: str
    rates: Mapping[str, Estimate]


def _leaderboard(runs: Sequence[Run]) -> Figure:
    own = [LeaderboardRow.of(run) for run in runs]
    splits = splits_in(own)
    rows = [_Bars(_name(row.run), colour(number), row.any_medal) for number, row in enumerate(own)]
    if any(row.matches_published for row in own):
        ranked = sorted(entries(), key=lambda each: -estimates(each)[splits[-1]].mean)
        rows += [_Bars(_entry_name(each), "#cbd5e1", estimates(each)) for each in ranked]
    lines = max(row.name.count("\n") + 1 for row in rows)
    spacing = 0.2 if len(rows) < 12 else 0.07
    figure = Figure((10.5, 0.9 + len(rows) * (spacing + 0.13 * lines)))
    panels = figure.subplots(1, len(splits), sharex=True, sharey=True, squeeze=False)[0]
    widest = 1.0
    for split, axes in zip(splits, panels, strict=True):
        for y, row in enumerate(rows):
            rate = row.rates.get(split)
            if rate is None:
                continue
            axes.barh(y, rate.mean, 0.62, xerr=rate.standard_error, color=row.colour, error_kw={"elinewidth": 1})
            end = rate.mean + (rate.standard_error or 0)
            label = f"{rate.mean:.1f}"
            room = end
            if rate.subset:
                label += f" (on {rate.subset})"
                room *= 1 + 0.2 * len(splits)
            axes.annotate(label, (end, y), (3, 0), textcoords="offset points", va="center", size=8)
            widest = max(widest, room)
        axes.set_title(SPLIT_COLUMNS[split], loc="left")
        axes.grid(axis="x")
        axes.tick_params(axis="y", length=0)
    panels[0].set_yticks(range(len(rows)), [row.name for row in rows])
    panels[0].set(ylim=(len(rows) - 0.4, -0.6), xlim=(0, widest * (1 + 0.06 * len(splits))))
    figure.supxlabel("Attempts with any medal (%), ± one standard error across seeds", size=9)
    return figure


def _entry_name(each: PublishedEntry) -> str:
    parts = [each.agent.partition(" (")[0], each.models.partition(" (")[0], f"{each.hours} h"]
    if each.known_leakage:
        parts.append("known leakage")
    return f"{', '.join(parts)} (published)"


def _unit(axis: str, most: float) -> tuple[int, str]:
    """The size and the name of the unit for amounts up to `most`."""
    if axis == "tokens":
        return 1, "Tokens"
    if axis == "usd":
        return 1, "USD"
    if most > 3 * 3600:
        return 3600, "Hours"
    if most > 300:
        return 60, "Minutes"
    return 1, "Seconds"


def _curves(runs: Sequence[Run], axis: str) -> Figure:
    curves = {number: budgets.curve(run, axis) for number, run in enumerate(runs) if budgets.has_curve(run, axis)}
    most = max(amounts[-1] for amounts, _ in curves.values())
    unit, label = _unit(axis, most)
    axes = _line_axes(len(curves))
    for number, (amounts, rates) in curves.items():
        axes.step(amounts / unit, rates, where="post", **_line(runs, number))
        axes.plot(amounts[-1] / unit, rates[-1], "o", color=colour(number), markersize=4, clip_on=False)
    if axis == "tokens":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set_xlim(left=0)
    return _finish_lines(axes, f"{label} per attempt", "Any medal (%)")


def _passes(runs: Sequence[Run]) -> Figure:
    axes = _line_axes(len(runs))
    for number, run in enumerate(runs):
        ks = range(1, run.seeds + 1)
        medals = run.values()
        axes.plot(ks, [pass_at_k(medals, k) for k in ks], marker="o", markersize=4, **_line(runs, number))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _finish_lines(axes, "Attempts allowed (k)", "Competitions with a medal (%)")


def _familiarity(runs: Sequence[Run], model: str) -> Figure:
    axes = _line_axes(len(runs))
    measures = set()
    for number, run in enumerate(runs):
        for each in familiarity.pairings([run]):
            if each.model != model:
                continue
            label = f" {_name(run, 50)}"
            found = each.correlation()
            if found:
                label += f": r = {found.r:.2f}, p = {found.p:.2g}"
            axes.scatter(each.familiarity, each.performance, s=18, color=colour(number), label=label, clip_on=False)
            measures.add(MEASURES[each.measure])
    return _finish_lines(axes, f"Mean token probability, {printable(model)[:60]}", " or ".join(sorted(measures)))


def _line_axes(lines: int) -> Axes:
    return Figure((5.2, 3.2 + 0.2 * lines)).subplots()


def _line(runs: Sequence[Run], number: int) -> dict:
    dashes = ("-", "--", ":")[number // len(RUN_COLOURS) % 3]
    return {"color": colour(number), "linestyle": dashes, "linewidth": 1.8, "label": f" {_name(runs[number], 70)}"}


def _finish_lines(axes: Axes, across: str, up: str) -> Figure:
    axes.set(xlabel=across, ylabel=up, ylim=(0, max(1.0, axes.get_ylim()[1])))
    axes.grid()
    figure = axes.get_figure(root=True)
    assert figure
    figure.legend(loc="outside lower left", fontsize=8)
    return figure


def _grid(runs: Sequence[Run]) -> Figure:
    names = competition_ids(runs)
    figure = Figure((4 + sum(max(1.5, 0.14 * run.seeds) for run in runs), 1.6 + 0.17 * len(names)))
    for run, axes in zip(runs, figure.subplots(1, len(runs), sharey=True, squeeze=False)[0], strict=True):
        cells = np.ones((len(names), run.seeds, 3))
        for name, seeds in run.grid.items():
            cells[names.index(name)] = [mpl.colors.to_rgb(RESULT_COLOURS[result(outcome)]) for outcome in seeds]
        axes.pcolormesh(np.arange(run.seeds + 1) + 0.5, np.arange(len(names) + 1) - 0.5, cells, edgecolors="white")
        axes.set_title(_name(run, 22), size=8)
        axes.set_xlabel("Seed")
        step = math.ceil(run.seeds / 5)
        axes.set_xticks(range(1, run.seeds + 1, step), map(str, run.seed_numbers[::step]))
        _name_rows(axes, names)
    handles = [Patch(color=paint, label=name) for name, paint in RESULT_COLOURS.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=4, fontsize=8)
    return figure


def _scores(runs: Sequence[Run]) -> Figure:
    names = competition_ids(runs)
    figure = Figure((9, 1 + 0.2 * len(runs) + (0.14 + 0.04 * len(runs)) * len(names)))
    axes = figure.subplots()
    for start, band in enumerate(BANDS):
        axes.axvspan(start, start + 1, color=RESULT_COLOURS[band], alpha=0.3, linewidth=0)
    for number, run in enumerate(runs):
        offset = 0.6 * ((number + 0.5) / len(runs) - 0.5)
        points = []
        for outcome in run:
            position = band_position(outcome)
            if position is not None:
                points.append((position, names.index(outcome.competition.id) + offset))
        across, down = np.reshape(points, (-1, 2)).T
        axes.scatter(across, down, s=12, color=colour(number), label=f" {_name(run, 100)}")
    axes.set_xlim(0, len(BANDS))
    axes.set_xticks(np.arange(len(BANDS)) + 0.5, BANDS)
    axes.xaxis.tick_top()
    axes.grid(axis="y")
    _name_rows(axes, names)
    figure.legend(loc="outside lower left", fontsize=8)
    return figure


def _name_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), [printable(name)[:60] for name in names], size=7)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _search(tree: Tree) -> Figure:
    figure = Figure((10, 4))
    shape, scores = figure.subplots(1, 2)
    edges = [
        [(each.parent.depth, each.parent.row), (each.parent.depth, each.row), (each.depth, each.row)]
        for each in tree.nodes
        if each.parent
    ]
    shape.add_collection(mpl.collections.LineCollection(edges, colors="#cbd5e1", linewidths=1, zorder=0))
    paints = [RESULT_COLOURS[each.kind] for each in tree.nodes]
    shape.scatter(
        [each.depth for each in tree.nodes],
        [each.row for each in tree.nodes],
        c=paints,
        edgecolors="#64748b",
        linewidths=0.4,
    )
    shape.set(xlabel="Depth (pink: buggy; metals: medal on the test set)", yticks=[])
    shape.invert_yaxis()
    series = {
        "validation": [(each.node.number, each.node.validation_score) for each in tree.nodes],
        "test": [(each.node.number, each.node.test_score) for each in tree.nodes],
    }
    for number, (kind, nodes) in enumerate(series.items()):
        points = [(node, score) for node, score in nodes if score is not None]
        scores.scatter(*np.reshape(points, (-1, 2)).T, s=16, color=colour(number), label=kind)
    scores.set(xlabel="Node", ylabel="Score")
    scores.legend()
    for axes in (shape, scores):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.suptitle(
        f"{_name(tree.run, 100)}: {printable(tree.outcome.competition.id)}, seed {tree.outcome.seed}", size=10
    )
    return figure
