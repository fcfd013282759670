"""Where only some rows are scored, the validator must not show which."""

import pandas as pd
import pytest

from mlebench_inspect import validate
from mlebench_inspect.benchmark.prepared import locate
from tests.support.vectors import unpack_prepared

H_AND_M = "h-and-m-personalized-fashion-recommendations"


def miniature(competition, folder):
    """The sample, the answers, and a function that validates a table."""
    unpack_prepared(competition, folder)
    prepared = locate(competition, folder)

    def verdict(table):
        table.to_csv(folder / "submission.csv", index=False)
        return validate(folder / "submission.csv", competition, folder)

    return pd.read_csv(prepared.sample_submission, dtype=str), pd.read_csv(prepared.answers), verdict


@pytest.mark.parametrize(
    ("competition", "is_unscored"),
    [
        ("jigsaw-toxic-comment-classification-challenge", lambda answers: answers["toxic"] < 0),
        ("ventilator-pressure-prediction", lambda answers: answers["u_out"] == 1),
        ("stanford-covid-vaccine", lambda answers: ~answers["keep"]),
        ("osic-pulmonary-fibrosis-progression", lambda answers: answers["FVC"].isna()),
    ],
)
def test_scored_and_unscored_rows_get_the_same_complaints(competition, is_unscored, tmp_path):
    sample, answers, verdict = miniature(competition, tmp_path)
    unscored = is_unscored(answers)
    for row in (answers.index[unscored][-1], answers.index[~unscored][-1]):
        for cell, cause in (("", "finite number"), ("inf", "finite number"), ("x", "be a number")):
            damaged = sample.copy()
            damaged.iloc[row, 1] = cell
            message = verdict(damaged)
            assert message.startswith(f"Line {row + 2}:") and cause in message
        assert "Rows are missing" in verdict(sample.drop(row))
    assert verdict(sample.assign(**{sample.columns[1]: "x"})).startswith("Line 2:")


def test_missing_customers_are_neither_named_nor_counted(tmp_path):
    sample, answers, verdict = miniature(H_AND_M, tmp_path)
    buyers = sample.index[sample["customer_id"].isin(answers["customer_id"])]
    (message,) = {verdict(sample.drop(rows)) for rows in (buyers[0], buyers[-1], buyers[:3], buyers)}
    assert "missing" in message and not any(map(str.isdigit, message))


def test_any_repeated_customer_is_refused_alike(tmp_path):
    sample, answers, verdict = miniature(H_AND_M, tmp_path)
    bought = sample["customer_id"].isin(answers["customer_id"])
    for rows in (sample[bought], sample[~bought]):
        message = verdict(pd.concat([sample, rows[:1]]))
        assert message.startswith(f"Line {len(sample) + 2}:") and "repeated" in message
