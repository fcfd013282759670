"""A leaderboard of ordinary models, for competitions that no people have entered."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np

Prediction = Literal["value", "label", "probabilities"]


def _models(regression: bool, rows: int) -> Iterator[Any]:
    from sklearn import dummy, ensemble, linear_model, neighbors, neural_network, tree

    kind = "Regressor" if regression else "Classifier"
    yield getattr(dummy, f"Dummy{kind}")()
    for strength in (0.01, 0.1, 1, 10, 100, 1000):
        yield linear_model.Ridge(strength) if regression else linear_model.LogisticRegression(C=1 / strength)
    for count in (1, 3, 5, 10, 20, 40):
        yield getattr(neighbors, f"KNeighbors{kind}")(min(count, rows), weights="distance")
    for depth in (1, 2, 4, 8, None):
        yield getattr(tree, f"DecisionTree{kind}")(max_depth=depth, random_state=0)
    for family in ("RandomForest", "ExtraTrees"):
        for depth in (2, 4, 6, 10, None):
            yield getattr(ensemble, f"{family}{kind}")(max_depth=depth, random_state=0)
    for rate in (0.03, 0.1, 0.3):
        for leaves in (3, 31):
            yield getattr(ensemble, f"HistGradientBoosting{kind}")(
                learning_rate=rate, max_leaf_nodes=leaves, random_state=0
            )
    for width in (16, 128):
        for alpha in (1e-4, 0.1, 3):
            yield getattr(neural_network, f"MLP{kind}")(
                hidden_layer_sizes=(width,), alpha=alpha, learning_rate_init=0.01, random_state=0
            )


def pool_predictions(
    train: np.ndarray, target: Sequence[Any] | np.ndarray, test: np.ndarray, prediction: Prediction
) -> Iterator[np.ndarray]:
    """The test predictions of 40 scikit-learn models, none of them tuned. The first is a constant.

    Probabilities have a column for each class, in sorted order.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler().fit(train)
    train, test = scaler.transform(train), scaler.transform(test)
    for model in _models(prediction == "value", len(train)):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(train, target)
        yield model.predict_proba(test) if prediction == "probabilities" else model.predict(test)
