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

from mlebench_inspect._util.atomic import write_atomically
from mlebench_inspect.benchmark.model_pool import Prediction, pool_predictions
from mlebench_inspect.competitions import builtin
from mlebench_inspect.competitions.definition import Generated
from mlebench_inspect.competitions.registry import competition
from mlebench_inspect.data.output import Output
from mlebench_inspect.grading.medals import Leaderboard, leaderboard_from_scores

TABLES = Path(builtin.__file__).with_name("medal_tables.json")
PRACTICE: dict[str, tuple[Prediction, bool]] = {
    "practice-breast-cancer": ("probabilities", False),
    "practice-diabetes": ("value", True),
    "practice-digits": ("label", False),
    "practice-wine": ("probabilities", True),
}


def features(rows: pd.DataFrame, images: Path) -> np.ndarray:
    if images.is_dir():
        return np.array([np.asarray(Image.open(images / f"{name}.png")).ravel() for name in rows["id"]])
    return rows.drop(columns="id").to_numpy()


def pool_leaderboard(competition_id: str, prediction: Prediction, lower_is_better: bool, root: Path) -> Leaderboard:
    declared = competition(competition_id)
    assert isinstance(declared.prepare, Generated)
    declared.prepare.write(Output(root, root, declared.answers, declared.sample_submission))
    train, test = (pd.read_csv(root / "public" / name) for name in ("train.csv", "test.csv"))
    target = train.pop(train.columns[-1])
    truth = pd.read_csv(root / declared.answers).drop(columns="id").to_numpy().squeeze()
    pool = pool_predictions(
        features(train, root / "public/train"), target.to_numpy(), features(test, root / "public/test"), prediction
    )
    scores = [declared.metric(truth, each[:, 1] if each.ndim > truth.ndim else each) for each in pool]
    return leaderboard_from_scores(scores, lower_is_better, "model pool")


def main() -> None:
    tables = json.loads(TABLES.read_bytes())
    for competition_id, (prediction, lower_is_better) in PRACTICE.items():
        with tempfile.TemporaryDirectory() as folder:
            board = pool_leaderboard(competition_id, prediction, lower_is_better, Path(folder))
        tables[competition_id] = asdict(board)
    lines = [f"{json.dumps(name)}: {json.dumps(table)}" for name, table in tables.items()]
    write_atomically(TABLES, "{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
