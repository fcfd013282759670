import numpy as np
import pandas as pd
import pyarrow.compute as pc

from mlebench_inspect.competitions.definition import Competition, Fault
from mlebench_inspect.data.big_table import BigTable
from mlebench_inspect.data.csv_text import write_csv
from mlebench_inspect.data.download import Download
from mlebench_inspect.data.output import Output
from mlebench_inspect.errors import InvalidSubmissionError
from mlebench_inspect.grading.columns import Column
from mlebench_inspect.grading.metrics.text import mean_average_precision
from mlebench_inspect.grading.rules import Rows
from mlebench_inspect.grading.tables import CsvFile
from mlebench_inspect.grading.text_cells import Texts, any_text

TRANSACTIONS = "transactions_train.csv"


def prepare(download: Download, out: Output) -> None:
    days = download.table(TRANSACTIONS, usecols=["t_dat"], dtype="category")["t_dat"].cat.categories
    first_test_day = f"{pd.Timestamp(days.max()) - pd.Timedelta(days=7):%Y-%m-%d}"
    test = []
    with out.open(f"public/{TRANSACTIONS}") as file:
        for block in BigTable(download, TRANSACTIONS).blocks():
            late = block["t_dat"] >= first_test_day
            write_csv(file, [block[~late]])
            test.append(block[late])
    bought = pd.concat(test).astype({"article_id": str}).groupby("customer_id")["article_id"].agg(" ".join)
    out.answers(bought.reset_index(name="prediction"))
    for name in ("sample_submission.csv", "articles.csv", "customers.csv"):
        out.copy(name)
    out.copy_folder(download, "images")


def paired(file: CsvFile, answers: CsvFile) -> tuple[Column, Column]:
    """Who bought something is part of the answers, so no message names or counts the scored customers."""
    submitted = Rows("customer_id", ["prediction"], any_text, other_columns=False).read(file)
    truth, customers = answers.read(["customer_id", "prediction"]), submitted["customer_id"]
    first_rows = pc.index_in(customers.cells, customers.cells, skip_nulls=True)
    repeated = pc.not_equal(first_rows, np.arange(len(customers))).fill_null(False)
    customers.refuse_where(repeated, "This customer is repeated. Give each one row.")
    rows = pc.index_in(truth["customer_id"].cells, customers.cells)
    if rows.null_count:
        raise InvalidSubmissionError("Customers are missing. Give a row for each one in the sample submission.")
    return truth["prediction"], submitted["prediction"].take(rows.to_numpy(), discreet=True)


def submission(file: CsvFile, answers: CsvFile) -> Texts:
    truth, predicted = paired(file, answers)
    return truth.rendered(), predicted.rendered()


COMPETITION = Competition(
    id="h-and-m-personalized-fashion-recommendations",
    brief="""
        Predict what the customers of a clothing chain buy in the eight days after `transactions_train.csv` ends.
        `articles.csv`, `customers.csv` and `images/` describe the goods and the people. For each customer of the sample
        submission, give up to 12 article ids, likeliest first, separated by single spaces. Write the ids as the
        transactions have them, **without the leading zero** that the sample and `articles.csv` show: with it, nothing
        matches. Customers who buy nothing do not count. No other column is allowed.
    """,
    prepare=prepare,
    submission=submission,
    metric=mean_average_precision(12),
    faults=[
        Fault(
            "broken task",
            "The answers' article ids lack the leading zero, so the sample's own format scores 0.",
            mended=True,
        ),
        Fault("split", "Eight days of purchases are tested, not the seven of the description."),
    ],
)
