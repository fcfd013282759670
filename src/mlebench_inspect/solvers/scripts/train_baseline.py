"""Train ordinary scikit-learn models on a folder's tables or small images, and write a submission.

Usage: train_baseline.py DATA_FOLDER SAMPLE_SUBMISSION OUTPUT METRIC_NAME

The sample submission says what to predict: those of its columns that the test table lacks. The last line printed says
what was done. The exit status is 3 where the data is not a problem that it can solve.
"""

import re
import sys
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image
from scipy import sparse
from sklearn import ensemble, linear_model
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

UNSUITED = 3
MAX_TRAINING_ROWS = 100_000
MAX_CLASSES = 200
MAX_CATEGORIES = 50
MAX_TEXT_CHARACTERS = 3_000
MAX_JSON_BYTES = 1 << 30
MAX_IMAGE_SIDE = 128
MAX_TRAINING_IMAGES = 20_000
THUMBNAIL_SIDE = 16
SMALL = 5_000  # Up to this many rows, models are compared on every fold and not on one.
TABLE = re.compile(r"\.(csv|tsv|jsonl?|parquet)(\.zip|\.gz)?$", re.IGNORECASE)
IMAGE = re.compile(r"\.(png|jpe?g|tiff?|bmp)$", re.IGNORECASE)

ImageFile = Path | zipfile.Path


class UnsuitedError(Exception):
    pass


class Target(NamedTuple):
    kind: Literal["probabilities", "label", "number"]
    values: pd.Series
    columns: dict[str, Any]
    """The submission's columns that it fills; for probabilities, with the class of each."""


def chunks(path: Path, rows: int) -> Iterator[pd.DataFrame]:
    kind = TABLE.findall(path.name)[0][0].lower()
    if kind == "parquet":
        from pyarrow.parquet import ParquetFile

        yield from (batch.to_pandas() for batch in ParquetFile(path).iter_batches(rows))
    elif kind in ("csv", "tsv"):
        yield from pd.read_csv(path, sep="," if kind == "csv" else "\t", chunksize=rows, low_memory=False)
    elif path.stat().st_size <= MAX_JSON_BYTES:
        try:
            yield pd.read_json(path, convert_dates=False)
        except ValueError:
            yield pd.read_json(path, convert_dates=False, lines=True)


def columns_of(path: Path) -> set[str]:
    try:
        return set(next(chunks(path, 10)).columns)
    except (ValueError, OSError, StopIteration):
        return set()


def find_tables(folder: Path, sample: Path) -> tuple[Path, Path | None]:
    """The test table by its name, and the training table as the one that has most of its columns, and more.

    Where there is no test table, the sample's first column stands for it.
    """
    paths = [each for each in folder.iterdir() if each.is_file() and TABLE.search(each.name)]
    paths = sorted((each for each in paths if "submission" not in each.name.lower()), key=lambda p: (len(p.name), p))
    test = next((each for each in paths if "test" in each.name.lower()), None)
    wanted = columns_of(test) if test else set(pd.read_csv(sample, nrows=0).columns[:1])
    columns = {each: columns_of(each) for each in paths if "test" not in each.name.lower()}
    others = {each: has for each, has in columns.items() if has - wanted}
    train = max(others, key=lambda each: (len(others[each] & wanted), "train" in each.name.lower()), default=None)
    if train is None or not others[train] & wanted:
        raise UnsuitedError(f"no training table has the columns of {(test or sample).name}")
    return train, test


def read_some(path: Path) -> pd.DataFrame:
    """A uniform sample of the rows, without ever holding them all."""
    random = np.random.default_rng(0)
    kept = None
    for chunk in chunks(path, MAX_TRAINING_ROWS):
        lots = pd.Index(random.random(len(chunk)))
        kept = pd.concat([kept, chunk.set_axis(lots)]).sort_index().head(MAX_TRAINING_ROWS)
    if kept is None or len(kept) < 5:
        raise UnsuitedError(f"{path.name} has too few rows to learn from")
    return kept.reset_index(drop=True)


def in_sample_order(test: pd.DataFrame, sample: pd.DataFrame) -> pd.DataFrame:
    keys = [name for name in sample if name in test]
    if keys and test[keys[0]].equals(sample[keys[0]]):
        return test
    for key in keys:
        if test[key].is_unique and sample[key].isin(test[key]).all():
            return test.set_index(key).loc[sample[key]].reset_index()
    raise UnsuitedError("the rows of the sample submission are not those of the test table")


def find_targets(train: pd.DataFrame, hidden: list[str], asked: list[str], metric: str) -> list[Target]:
    if asked and all(name in hidden for name in asked):
        table = train[asked]
        if len(asked) > 1 and table.isin([0, 1]).all(axis=None) and (table.sum(axis=1) == 1).all():
            return [Target("probabilities", table.idxmax(axis=1), {name: name for name in asked})]
        return [single_target(train[name], name, metric) for name in asked]
    if len(asked) > 1:
        for name in hidden:
            classes = train[name].astype(str)
            if classes.isin(asked).all():
                return [Target("probabilities", classes, {name: name for name in asked})]
    likely = hidden if len(hidden) == 1 else [name for name in hidden if name.lower() in ("target", "label")]
    if len(asked) == 1 and likely:
        return [single_target(train[likely[0]], asked[0], metric)]
    raise UnsuitedError("no column of the training table gives what the sample submission asks for")


def single_target(values: pd.Series, column: str, metric: str) -> Target:
    if values.map(lambda value: isinstance(value, list | dict)).any():
        raise UnsuitedError(f"{values.name} holds more than one value in a row")
    classes = values.dropna().unique()
    numeric = pd.api.types.is_numeric_dtype(values)
    if len(classes) == 2 and re.search(r"\b(roc|auc|log ?loss|average precision|brier)\b", metric):
        return Target("probabilities", values, {column: max(classes)})
    if numeric and not re.search(r"\b(accuracy|f1|kappa|matthews)\b", metric):
        return Target("number", values.astype(float), {column: None})
    if len(classes) > min(MAX_CLASSES, len(values) / 2):
        raise UnsuitedError(f"{values.name} is neither a number nor one of a few classes")
    return Target("label", values, {column: None})


def encode(train: pd.DataFrame, test: pd.DataFrame, names: list[str], keys: list[str]) -> tuple[Any, Any] | None:
    """The features of both tables, if they have any: sparse if there is text among them, otherwise dense."""
    dense = []
    texts = []
    known = len(train)
    for name in names:
        column = pd.concat([train[name], test[name]], ignore_index=True)
        if pd.api.types.is_numeric_dtype(column):
            if name not in keys:
                dense.append(column.astype(float))
            continue
        column = column.fillna("").astype(str).str.slice(0, MAX_TEXT_CHARACTERS)
        counts = column[:known].value_counts()
        if column[:1000].str.match(r"\d{4}-\d\d-\d\d").mean() > 0.5:
            moment = pd.to_datetime(column.str.slice(0, 19), errors="coerce", format="ISO8601").dt
            dense += [moment.year, moment.month, moment.dayofweek, moment.hour]
        elif len(counts) > min(MAX_CATEGORIES, known / 4) and column[:1000].str.count(" ").mean() >= 1.5:
            texts += encode_text(column, known)
        elif name not in keys:
            dense += [column == value for value in counts[counts > 1].index[:MAX_CATEGORIES]]
    numbers = np.column_stack([np.zeros(known + len(test)), *dense]).astype(float)
    table = pd.DataFrame(np.where(np.isfinite(numbers), numbers, np.nan))
    spread = table[:known].std()
    table = ((table - table[:known].median()) / spread).loc[:, spread > 0].fillna(0)
    if not texts and table.empty:
        return None
    features = sparse.hstack([*texts, table.clip(-3, 3).to_numpy() / 10]).tocsr() if texts else table.to_numpy("f4")
    return features[:known], features[known:]


def encode_text(column: pd.Series, known: int) -> list[Any]:
    grams = [("word", (1, 2)), ("char_wb", (2, 4))] if column.str.len().sum() < 1e7 else [("word", (1, 1))]
    parts = []
    for analyzer, lengths in grams:
        words = TfidfVectorizer(analyzer=analyzer, ngram_range=lengths, max_features=100_000, sublinear_tf=True)
        parts.append(sparse.vstack([words.fit_transform(column[:known]), words.transform(column[known:])]))
    return parts


def image_files(folder: Path, part: str) -> dict[str, ImageFile]:
    """The images in the folders and zips of `part`, or else in those that both parts share, by name and by stem."""
    places = [each for each in sorted(folder.iterdir()) if each.is_dir() or each.suffix == ".zip"]
    own = [each for each in places if part in each.name.lower()]
    shared = [each for each in places if not re.search("train|test", each.name.lower())]
    files: list[ImageFile] = []
    for place in own or shared:
        if place.is_dir():
            files += place.rglob("*")
        else:
            archive = zipfile.Path(place)
            files += [archive / name for name in archive.root.namelist()]
    images = [each for each in files if IMAGE.search(each.name)]
    return {key: each for each in images for key in (each.name, IMAGE.sub("", each.name))}


def images_of(table: pd.DataFrame, files: dict[str, ImageFile]) -> list[ImageFile]:
    """Each row's image, by the first column that names one in every row."""
    by_number = {key.lstrip("0") or "0": file for key, file in files.items()}  # pandas reads the id 007 as 7
    for name in table:
        keys = table[name].astype(str)
        for known in (files, by_number):
            if keys.is_unique and all(key in known for key in keys):
                return [known[key] for key in keys]
    raise UnsuitedError("the tables hold no features, and do not name an image for each row")


def encode_images(folder: Path, train: pd.DataFrame, test: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The pixels of each row's image, shrunk to one size."""
    known = images_of(train, image_files(folder, "train"))
    new = images_of(test, image_files(folder, "test"))
    with known[0].open("rb") as file, Image.open(file) as first:
        size = (min(first.width, THUMBNAIL_SIDE), min(first.height, THUMBNAIL_SIDE))
        mode = "L" if first.mode == "L" else "RGB"
    pixels = np.array([thumbnail(each, mode, size) for each in [*known, *new]], dtype="f4") / 255
    return pixels[: len(known)], pixels[len(known) :]


def thumbnail(path: ImageFile, mode: str, size: tuple[int, int]) -> np.ndarray:
    with path.open("rb") as file, Image.open(file) as image:
        if max(image.size) > MAX_IMAGE_SIDE:
            raise UnsuitedError(f"the images are larger than {MAX_IMAGE_SIDE} pixels a side")
        return np.asarray(image.convert(mode).resize(size)).ravel()


def candidates(features: Any, classes: int | None, of_pixels: bool) -> dict[str, Any]:
    trees = {"n_estimators": 100, "min_samples_leaf": 2, "random_state": 0}
    if classes is None:
        models = {f"ridge regression (alpha={alpha})": linear_model.Ridge(alpha) for alpha in (1, 10)}
        forest = ensemble.ExtraTreesRegressor
        boosting = ensemble.HistGradientBoostingRegressor
    else:
        models = {f"logistic regression (C={c})": linear_model.LogisticRegression(C=c, max_iter=300) for c in (1, 10)}
        forest = ensemble.ExtraTreesClassifier
        boosting = ensemble.HistGradientBoostingClassifier
    if not sparse.issparse(features):
        if features.shape[0] <= SMALL:
            models["extra trees"] = forest(**trees)
        if (classes or 0) <= 10 and not of_pixels:  # It tries every feature, for each class in each round.
            models["gradient boosting"] = boosting(learning_rate=0.06, early_stopping=False, random_state=0)
    return models


def fit_predict(model: Any, features: Any, truth: np.ndarray, new: Any, classes: int | None) -> np.ndarray:
    if classes is None:
        return np.clip(model.fit(features, truth).predict(new), truth.min(), truth.max())
    probabilities = np.full((new.shape[0], classes), 1e-9)
    seen = np.unique(truth)
    probabilities[:, seen] += model.fit(features, truth).predict_proba(new) if len(seen) > 1 else 1
    return probabilities / probabilities.sum(axis=1, keepdims=True)


def best_prediction(
    features: Any, truth: np.ndarray, new: Any, classes: int | None, of_pixels: bool
) -> tuple[np.ndarray, str]:
    """Choose among the candidates on held-out rows, and train the winner on all rows."""
    folds = list(KFold(min(4, len(truth)), shuffle=True, random_state=0).split(truth))
    models = candidates(features, classes, of_pixels)
    losses = {}
    for name, model in models.items():
        errors = []
        for fit, held in folds if len(truth) <= SMALL else folds[:1]:
            guess = fit_predict(model, features[fit], truth[fit], features[held], classes)
            errors.append(-np.log(guess[range(len(held)), truth[held]]) if classes else (guess - truth[held]) ** 2)
        losses[name] = float(np.concatenate(errors).mean())
        print(f"  {name}: held-out {'log loss' if classes else 'squared error'} {losses[name]:.5g}", flush=True)
    winner = min(losses, key=losses.__getitem__)
    return fit_predict(models[winner], features, truth, new, classes), winner


def predict(target: Target, features: Any, new: Any, metric: str, of_pixels: bool) -> tuple[dict[str, Any], str]:
    labelled = target.values.notna().to_numpy()
    values = target.values[labelled]
    features = features[labelled]
    if target.kind == "number":
        in_logs = "logarithmic" in metric and values.min() >= 0
        truth = np.log1p(values) if in_logs else values
        guess, winner = best_prediction(features, truth.to_numpy(), new, None, of_pixels)
        return dict.fromkeys(target.columns, np.expm1(guess) if in_logs else guess), winner
    codes, classes = pd.factorize(values)
    guess, winner = best_prediction(features, codes, new, len(classes), of_pixels)
    if target.kind == "label":
        return dict.fromkeys(target.columns, pd.Series(classes[guess.argmax(axis=1)]).convert_dtypes()), winner
    by_class = dict(zip(classes, guess.T, strict=True))
    return {column: by_class.get(label, 0.0) for column, label in target.columns.items()}, winner


def solve(folder: Path, sample_path: Path, output: Path, metric: str) -> str:
    train_path, test_path = find_tables(folder, sample_path)
    sample = pd.read_csv(sample_path, low_memory=False)
    train = read_some(train_path)
    test = sample.iloc[:, :1]
    if test_path:
        test = in_sample_order(pd.concat(chunks(test_path, 10**6), ignore_index=True), sample)
    hidden = [name for name in train if name not in test]
    asked = [name for name in sample if name not in test]
    given = [name for name in test if name in train]
    from_tables = encode(train, test, given, list(sample))
    if not from_tables:
        train = train.head(MAX_TRAINING_IMAGES)
    targets = find_targets(train, hidden, asked, metric)
    features, new = from_tables or encode_images(folder, train[given], test[given])
    submission = pd.read_csv(sample_path, dtype=str, keep_default_na=False)  # Ids go back exactly as they came.
    winners = []
    with threadpool_limits(1):  # On so few rows, threads gain little, and lose much on a busy or capped machine.
        for target in targets:
            print(f"Predicting {', '.join(target.columns)[:200]} ({target.kind}) from {features.shape[1]:,} features")
            columns, winner = predict(target, features, new, metric, of_pixels=not from_tables)
            submission = submission.assign(**columns)
            winners.append(winner)
    submission.to_csv(output, index=False)
    examples = "rows" if from_tables else "images"
    return f"Trained {' and '.join(dict.fromkeys(winners))} on {len(train):,} {examples} of {train_path.name}."


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    try:
        print(solve(Path(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4].lower()))
    except UnsuitedError as reason:
        print(reason)
        sys.exit(UNSUITED)
