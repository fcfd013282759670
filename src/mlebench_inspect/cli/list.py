"""`mlebench list`."""

import json
import textwrap
from collections import Counter
from pathlib import Path
from typing import Any

import click

from mlebench_inspect._util.disk import spoken_size
from mlebench_inspect._util.exports import our_solvers
from mlebench_inspect._util.terminal import text_table
from mlebench_inspect.benchmark.catalog import SPLITS, all_competitions, split, split_names
from mlebench_inspect.benchmark.documents import lacks_description
from mlebench_inspect.benchmark.prepared import Prepared, data_folder, locate
from mlebench_inspect.cli.grading_options import data_dir_option, edition_option
from mlebench_inspect.cli.progress import say
from mlebench_inspect.cli.selection import selection_options
from mlebench_inspect.competitions import plugins
from mlebench_inspect.competitions.definition import KnownIssue
from mlebench_inspect.errors import PluginError

_METRIC_WIDTH = 32


@click.command("list")
@selection_options
@data_dir_option
@edition_option
@click.option(
    "--issues", "--faults", "issues", is_flag=True, help="Spell out each known issue, as -c does for one competition."
)
@click.option("--json", "as_json", is_flag=True, help="Print everything as JSON.")
def command(names: list[str] | None, data_dir: Path | None, edition: str, issues: bool, as_json: bool) -> None:
    """Show the competitions, the state of their data, and the solvers.

    Each competition has its split, category, metric, size, state and kinds of known issue.
    """
    splits = {name: split(name) for name in split_names()}
    rows = []
    errors = plugins.installed().errors
    for name in names or all_competitions():
        try:
            rows.append(_facts(locate(name, data_dir, edition), splits))
        except PluginError as clash:
            errors.append(str(clash))
    for error in errors:
        say(f"Error: {error}", error=True)
    if as_json:
        solvers = [{"name": f"mlebench_inspect/{name}", "summary": summary} for name, summary in our_solvers().items()]
        listing = {"data_dir": str(data_folder(data_dir)), "competitions": rows, "solvers": solvers}
        click.echo(json.dumps(listing | {"plugin_errors": errors}, indent=2))
        return
    rows.sort(key=lambda row: SPLITS.index(row["split"]) if row["split"] in SPLITS else len(SPLITS))
    headings = ("Competition", "Split", "Category", "Metric", "Size", "State", "Known issues")
    say(text_table((), [headings, *map(_cells, rows)]))
    ready = sum(row["state"] in ("verified", "unverified") for row in rows)
    say(f"\n{ready} of {len(rows)} prepared in {data_folder(data_dir)}")
    lacking = sum(row["lacks_description"] for row in rows)
    if lacking:
        say(f"Kaggle's description is missing or edited for {lacking} of them. `mlebench prepare` fetches it.")
    packages = Counter(" ".join(row["package"].values()) for row in rows if row["package"])
    for package, count in packages.items():
        say(f"{count} from the plug-in {package}")
    if issues or len(rows) == 1:
        for row in filter(lambda row: row["faults"], rows):
            say("\n".join([f"\n{row['id']}", *map(_spelled_out, row["faults"])]))
    say("\nSolvers, for --solver:")
    say(text_table((), [(f"mlebench_inspect/{name}", summary) for name, summary in our_solvers().items()]))


def _facts(prepared: Prepared, splits: dict[str, list[str]]) -> dict[str, Any]:
    competition = prepared.competition
    inside = [name for name, members in splits.items() if competition.id in members]
    return {
        "id": competition.id,
        "title": competition.title,
        "split": inside[0] if inside else competition.complexity,
        "splits": inside,
        "complexity": competition.complexity,
        "package": competition.package._asdict() if competition.package else None,
        "category": competition.category,
        "metric": prepared.competition.metric.name,
        "lower_is_better": competition.leaderboard.lower_is_better,
        "size_gb": competition.size_gb,
        "state": prepared.state,
        "lacks_description": lacks_description(prepared),
        "faults": [_issue_facts(issue) for issue in competition.known_issues],
    }


def _issue_facts(issue: KnownIssue) -> dict[str, Any]:
    return {
        "kind": issue.kind,
        "text": issue.text,
        "mended": issue.fixed_when_sealed,
        "source": issue.source,
        "hidden": issue.hidden,
    }


def _kind(issue: dict[str, Any]) -> str:
    return f"{issue['kind']} (hidden)" if issue["hidden"] else issue["kind"]


def _spelled_out(issue: dict[str, Any]) -> str:
    line = f"  {_kind(issue)}: {issue['text']}"
    if issue["source"]:
        line += f" See {issue['source']}"
    return line


def _cells(row: dict[str, Any]) -> tuple[str, ...]:
    return (
        row["id"],
        row["split"],
        row["category"],
        textwrap.shorten(row["metric"].removeprefix("the "), _METRIC_WIDTH, placeholder="…"),
        spoken_size(row["size_gb"] * 1e9) if row["size_gb"] else "-",
        f"{row['state']}, no description" if row["lacks_description"] else row["state"],
        ", ".join(dict.fromkeys(map(_kind, row["faults"]))),
    )
