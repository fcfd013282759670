import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mlebench_inspect.reports import attempts_df

PAGE = Path(__file__).parents[3] / "docs" / "own-competitions.md"


@pytest.mark.docker
def test_the_docs_lead_from_a_csv_to_a_compared_pair_of_runs(tmp_path):
    rng = np.random.default_rng(0)
    area, town = rng.uniform(30, 200, 200).round(), rng.choice(["Köln", "Lyon"], 200)
    price = area * 20 + (town == "Lyon") * 900 + rng.normal(0, 400, 200)
    pd.DataFrame({"area": area, "town": town, "price": price}).to_csv(tmp_path / "houses.csv", index=False)
    section = PAGE.read_text().split("\n## From your own data\n")[1].split("\n## ")[0]
    steps = "".join(re.findall(r"```sh\n(.*?)```", section, re.DOTALL))
    environment = {name: value for name, value in os.environ.items() if name != "INSPECT_LOG_DIR"}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    run = subprocess.run(["bash", "-ec", steps], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    table = attempts_df(tmp_path / "logs")
    assert table["status"].tolist() == ["graded"] * 4
    scores = table.groupby("scaffold")["score"].mean()
    assert scores["baseline"] < scores["dummy"] / 2
    assert "not from people" in " ".join(run.stdout.split())
