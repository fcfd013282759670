"""Write the medal tables of the practice competitions, from a pool of ordinary models.

The tables are part of every practice result: raise a competition's version when its table changes.
"""

import json
import tempfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from mlebench_inspect import benchmark
from mlebench_inspect.benchmark.model_pool import Prediction, pool_predictions
from mlebench_inspect.competitions import competition
from mlebench_inspect.competitions.definition import Generated
from mlebench_inspect.data.atomic import write_atomically
from mlebench_inspect.data.output import Output
from mlebench_inspect.grading.medals import Leaderboard, leaderboard_from_scores

ANSWERS, SAMPLE = "private/answers.csv", "public/sample_submission.csv"
PRACTICE: dict[str, tuple[str, str, Prediction, bool]] = {
    "practice-breast-cancer": ("Breast Mass Diagnosis", "Tabular", "probabilities", False),
    "practice-diabetes": ("Diabetes Progression", "Tabular", "value", True),
    "practice-digits": ("Handwritten Digits", "Image Classification", "label", False),
    "practice-wine": ("Wine Cultivars", "Tabular", "probabilities", True),
}


def features(rows: pd.DataFrame, images: Path) -> np.ndarray:
    if images.is_dir():
        return np.array([np.asarray(Image.open(images / f"{name}.png")).ravel() for name in rows["id"]])
    return rows.drop(columns="id").to_numpy()


def pool_leaderboard(competition_id: str, prediction: Prediction, lower_is_better: bool, root: Path) -> Leaderboard:
    declared = competition(competition_id)
    assert isinstance(declared.prepare, Generated)
    declared.prepare.write(Output(root, root, ANSWERS, SAMPLE))
    train, test = (pd.read_csv(root / "public" / name) for name in ("train.csv", "test.csv"))
    target = train.pop(train.columns[-1])
    truth = pd.read_csv(root / ANSWERS).drop(columns="id").to_numpy().squeeze()
    pool = pool_predictions(
        features(train, root / "public/train"), target.to_numpy(), features(test, root / "public/test"), prediction
    )
    scores = [declared.metric(truth, each[:, 1] if each.ndim > truth.ndim else each) for each in pool]
    return leaderboard_from_scores(scores, lower_is_better, "model pool")


def main() -> None:
    lines = []
    for competition_id, (title, category, prediction, lower_is_better) in PRACTICE.items():
        with tempfile.TemporaryDirectory() as folder:
            board = pool_leaderboard(competition_id, prediction, lower_is_better, Path(folder))
        facts = {"title": title, "complexity": "practice", "category": category, "answers": ANSWERS}
        facts |= {"sample_submission": SAMPLE, "leaderboard": asdict(board)}
        lines.append(f"{json.dumps(competition_id)}: {json.dumps(facts)}")
    write_atomically(Path(benchmark.__file__).with_name("practice.json"), "{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
