import json

import pandas as pd

from mlebench_inspect.competitions.definition import Competition, Fault
from mlebench_inspect.data.download import Download
from mlebench_inspect.data.output import Output
from mlebench_inspect.data.splits import split_list
from mlebench_inspect.grading.cells import probabilities
from mlebench_inspect.grading.metrics.classification import roc_auc
from mlebench_inspect.grading.rules import Rows

LABEL = "requester_received_pizza"


def prepare(download: Download, out: Output) -> None:
    labelled, unlabelled = download.json("train.json"), download.json("test.json")
    train, test = split_list(labelled, len(unlabelled) / (len(labelled) + len(unlabelled)))
    shown = [{key: request[key] for key in unlabelled[0]} for request in test]
    for part, requests in (("train", train), ("test", shown)):
        text = json.dumps(requests, indent=4)
        out.write(f"public/{part}.json", text)
        out.write(f"public/{part}.zip::{part}.json", text)
    answers = pd.DataFrame(test, columns=["request_id", LABEL]).astype({LABEL: int})
    out.answers(answers)
    out.sample(answers.assign(**{LABEL: 0}))


COMPETITION = Competition(
    id="random-acts-of-pizza",
    brief="""
        Predict whether a Reddit post that asks for a free pizza got one. `train.json` has the posts, facts about their
        authors and the outcome; `test.json` has fewer fields. The zips hold the same two files. For each `request_id`
        of `test.json`, give the probability (0 to 1) of a pizza.
    """,
    prepare=prepare,
    submission=Rows("request_id", [LABEL], probabilities),
    metric=roc_auc,
    faults=[
        Fault("label leak", "A test post whose giver_username_if_known is not N/A always got its pizza.", mended=True)
    ],
)
