"""A medal table from the teams' scores: in a leaderboard's CSV file, or through Kaggle's client.

### Reading a leaderboard

`mlebench medal-table` and `mlebench new --leaderboard` apply Kaggle's rules for the number of medals, and keep the
score at each percentile.

- A CSV file needs a column `Score`. A column `Rank` shows whether lower is better.
- Rows of rank 0 are the host's benchmarks, and are left out.
- A team (`TeamId`, `TeamName` or `Team`) counts once, with its best score.
- A leaderboard is rejected if its scores are all equal, or out of order with its ranks.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from mlebench_inspect._util.text import counted
from mlebench_inspect.benchmark.custom import values
from mlebench_inspect.benchmark.custom.text_table import Notify, read_text_table, same_name
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.grading.medals import Leaderboard, leaderboard_from_scores

MAX_LEADERBOARD_BYTES = 100 << 20
"""A leaderboard's CSV file for `mlebench medal-table`."""


def leaderboard_from_csv(path: Path, lower_is_better: bool | None, notify: Notify) -> Leaderboard:
    """From a table with a column `Score`. The direction may be left open where there is a column `Rank`."""
    if path.suffix.lower() == ".zip":
        raise MlebenchError(f"{path} is a zip. Unpack it, and name the CSV file that it holds.")
    if "publicleaderboard" in path.name.lower():
        notify("By its name this is the public leaderboard. Kaggle awards medals on the private one.")
    too_large = f"{path} is over {MAX_LEADERBOARD_BYTES >> 20} MiB, so it is not a leaderboard."
    table, separator = read_text_table(path, "Score", notify, max_bytes=MAX_LEADERBOARD_BYTES, too_large=too_large)
    if separator != "," and values.shows_decimal_commas(table[score := _column(table, "Score")]):
        table[score] = values.plain_numbers(table[score], ",")
    return leaderboard_from_table(table.rename_axis(f"{path}, line"), lower_is_better, notify)


def leaderboard_from_table(table: pd.DataFrame, lower_is_better: bool | None, notify: Notify) -> Leaderboard:
    """From cells of text, indexed by line. A team counts once, with its best score."""
    scores = table[_column(table, "Score")]
    if (bad := values.as_floats(scores).isna()).any():
        values.refuse(scores, bad, "It must be a plain number, such as 0.123. Correct it, or delete the row.")
    scores = values.as_floats(scores)
    if rank := _column(table, "Rank"):
        if (bad := ~table[rank].str.fullmatch(r"[0-9]+(\.0*)?")).any():
            values.refuse(table[rank], bad, "It must be a whole number. Correct it, or delete the column.")
        ranks = table[rank].astype(float)
        if hosts := int((ranks == 0).sum()):
            notify(f"Left out {counted(hosts, 'row')} of rank 0, which Kaggle gives to the host's benchmarks.")
        scores = scores[ranks[ranks > 0].sort_values(kind="stable").index]
        lower_is_better = _direction(scores, lower_is_better)
    elif lower_is_better is None:
        raise MlebenchError("The leaderboard has no column Rank. Pass --lower-is-better or --higher-is-better.")
    if team := _column(table, "TeamId", "TeamName", "Team"):
        if (bad := table[team] == "").any():
            values.refuse(table[team], bad, "Every row needs its team. Fill it in, or delete the column.")
        scores = scores.groupby(table[team]).agg("min" if lower_is_better else "max")
    _require_spread(scores)
    return leaderboard_from_scores(scores, lower_is_better, "leaderboard")


def leaderboard_from_kaggle(kaggle_id: str, lower_is_better: bool | None, notify: Notify) -> Leaderboard:
    """From Kaggle's private leaderboard, or from the public one while the competition is running."""
    from mlebench_inspect.data.kaggle_client import Kaggle

    listed = pd.Series(Kaggle().leaderboard(kaggle_id), dtype="str")
    listed.index = pd.RangeIndex(1, len(listed) + 1, name=f"Kaggle's leaderboard of {kaggle_id}, rank")
    scores = values.as_floats(listed).dropna()
    if unscored := len(listed) - len(scores):
        notify(f"Left out {counted(unscored, 'team')} with no score.")
    return leaderboard_from_scores(scores, _direction(scores, lower_is_better), "kaggle")


def _column(table: pd.DataFrame, *names: str) -> str | None:
    return next((column for name in names for column in table if same_name(column, name)), None)


def _require_spread(scores: pd.Series) -> None:
    if scores.nunique() < 2:
        raise MlebenchError("The leaderboard needs two or more teams with different scores. Check that it is whole.")


def _direction(ranked: pd.Series, stated: bool | None) -> bool:
    """Whether lower is better, by scores that run from the first rank to the last."""
    _require_spread(ranked)
    steps = np.sign(ranked.diff().dropna())
    lower_is_better = bool(steps.sum() > 0)
    if (against := steps == (-1 if lower_is_better else 1)).any():
        place = steps.index[against][0]
        raise MlebenchError(
            f"{ranked.index.name} {place}: the score {ranked[place]:g} is out of order with the ranks before it. "
            "Make the table from a CSV file without such rows."
        )
    if stated not in (None, lower_is_better):
        word = "lower" if lower_is_better else "higher"
        raise MlebenchError(f"The ranks show that {word} is better. Check the leaderboard and the metric.")
    return lower_is_better
