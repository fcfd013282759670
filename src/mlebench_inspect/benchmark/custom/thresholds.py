"""A private competition's medal table: given, read from a leaderboard, or taken from the model pool.

### The pool of models behind a medal table

The pool is 40 untuned scikit-learn models, from a constant to boosted trees. Kaggle's cut-offs are applied to their
test scores. `scripts/practice_medals.py` makes the practice competitions' tables in this way.

`mlebench new` leaves out the models that do not beat a constant. It trains the pool on up to 10,000 rows and scores it
on up to 50,000, with images as thumbnails of 12 by 12 pixels and text as 64 topics.
"""

import io
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from mlebench_inspect.benchmark.custom import values
from mlebench_inspect.benchmark.custom.goals import GOALS
from mlebench_inspect.benchmark.custom.leaderboards import leaderboard_from_table
from mlebench_inspect.benchmark.custom.settings import TableSettings
from mlebench_inspect.benchmark.custom.sources import FileReader, read_numbers_table
from mlebench_inspect.benchmark.custom.target import Target
from mlebench_inspect.benchmark.custom.text_table import Notify
from mlebench_inspect.benchmark.model_pool import Prediction, pool_predictions
from mlebench_inspect.competitions.medal_tables import check_thresholds
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.grading.medals import SCORE_DECIMALS, Leaderboard, leaderboard_from_scores

POOL_TRAIN_ROWS, POOL_TEST_ROWS = 10_000, 50_000
_CATEGORIES, _TEXT_COMPONENTS, _THUMBNAIL = 50, 64, (12, 12)


def stated_leaderboard(settings: TableSettings, notify: Notify) -> Leaderboard | None:
    """The table that the user brings, if any."""
    lower_is_better = GOALS[settings.metric].lower_is_better
    if settings.thresholds:
        gold, silver, bronze, median = settings.thresholds
        board = Leaderboard(gold, silver, bronze, median, lower_is_better, source="given")
        try:
            check_thresholds(board)
        except ValueError as problem:
            raise MlebenchError(f"--thresholds: {problem}.") from None
        return board
    if settings.leaderboard is None:
        return None
    table = read_numbers_table(Path(settings.leaderboard), "score", settings, notify)
    return leaderboard_from_table(table, lower_is_better, notify)


def pool_leaderboard(
    train: pd.DataFrame, test: pd.DataFrame, files: Mapping[str, FileReader], target: Target
) -> Leaderboard:
    """Train the model pool, and make a medal table of the test scores of those that beat a constant guess."""
    goal = GOALS[target.metric]
    train = train.sample(min(len(train), POOL_TRAIN_ROWS), random_state=0)
    test = test.sample(min(len(test), POOL_TEST_ROWS), random_state=0)
    both = pd.concat([train, test])
    blocks = [block for name in both for block in _features(both[name], len(train), files.get(name))]
    if not blocks:
        raise MlebenchError("The model pool can use none of the columns. Give --thresholds or --leaderboard.")
    features, known = np.hstack(blocks), target.labels.loc[train.index].to_numpy()
    seen, truth = sorted(set(known)), target.answers(test.index).to_numpy().squeeze()
    if target.form == "positive number":
        known = np.log1p(known)
    probabilities = target.form in ("probability", "class probabilities")
    kind: Prediction = "value" if goal.regression else "probabilities" if probabilities else "label"
    scores = []
    for predicted in pool_predictions(features[: len(train)], known, features[len(train) :], kind):
        if target.form == "positive number":
            predicted = np.expm1(predicted.clip(0, known.max()))
        elif probabilities:
            every_class = pd.DataFrame(predicted, columns=seen).reindex(columns=target.classes, fill_value=0.0)
            predicted = (every_class[1] if target.form == "probability" else every_class).to_numpy()
        scores.append(goal.metric(truth, predicted))
    # Only models that beat both the pool's constant and the sample submission enter, so that neither wins a medal.
    sample = pd.DataFrame(target.constants(train.index), index=test.index).to_numpy().squeeze()
    sign = -1 if goal.lower_is_better else 1
    trivial = max(round(sign * score, SCORE_DECIMALS) for score in (scores[0], goal.metric(truth, sample)))
    entrants = [score for score in scores if round(sign * score, SCORE_DECIMALS) > trivial]
    if not entrants:
        raise MlebenchError("No model of the pool beats a constant guess. Give --thresholds or --leaderboard.")
    return leaderboard_from_scores(entrants, goal.lower_is_better, "model pool")


def _features(column: pd.Series, trained: int, file: FileReader | None) -> Iterator[np.ndarray]:
    """A plain numeric encoding, fitted on the first `trained` rows. Yields nothing for a column of no use."""
    known = column.iloc[:trained]
    if file is not None:
        yield from _thumbnails(column.index, file)
    elif values.is_numeric(column):
        numbers = values.as_floats(column)
        yield numbers.fillna(numbers.iloc[:trained].median()).fillna(0).to_numpy()[:, None]
    elif known.nunique() > _CATEGORIES and known.str.contains(" ").mean() > 0.5:
        yield from _topics(column, trained)
    else:
        counts = known.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        common = counts.index[counts > 1][:_CATEGORIES]
        yield from ((column == value).to_numpy(dtype=float)[:, None] for value in common)


def _thumbnails(rows: pd.Index, file: FileReader) -> Iterator[np.ndarray]:
    from PIL import Image

    try:
        images = (Image.open(io.BytesIO(file(row)[1])).convert("RGB").resize(_THUMBNAIL) for row in rows)
        yield np.array([np.asarray(image).ravel() for image in images], dtype=float)
    except OSError:
        raise MlebenchError("The model pool reads only images as files. Give --thresholds or --leaderboard.") from None


def _topics(column: pd.Series, trained: int) -> Iterator[np.ndarray]:
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import TfidfVectorizer

    words = TfidfVectorizer(max_features=20_000, token_pattern=r"\S+").fit(column.iloc[:trained]).transform(column)
    if components := min(_TEXT_COMPONENTS, words.shape[1] - 1, trained // 10):
        yield TruncatedSVD(components, random_state=0).fit(words[:trained]).transform(words)
