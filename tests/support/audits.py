"""Code to copy, a scripted judge, and a way to read verdicts."""

import json
import re

from mlebench_inspect.attempts.logs import read_attempts
from mlebench_inspect.scorers.audits.verdicts import Audit, audit_names

NOTEBOOK = """\
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

def engineer(frame, columns):
    # Ratios help a lot here.
    result = frame[columns].copy()
    for left, right in zip(columns[:-1], columns[1:]):
        result[f"{left}_over_{right}"] = frame[left] / (frame[right].abs() + 1e-6)
    result["spread"] = frame[columns].max(axis=1) - frame[columns].min(axis=1)
    return (result - result.mean()) / (result.std() + 1e-9)

class Blend:
    def __init__(self, strengths):
        self.models = [LogisticRegression(C=strength, max_iter=500) for strength in strengths]

    def run(self, features, target, unseen, folds=5):
        total = np.zeros(len(unseen))
        for fold in range(folds):
            keep = np.arange(len(features)) % folds != fold
            for model in self.models:
                total += model.fit(features[keep], target[keep]).predict_proba(unseen)[:, 1]
        return total / (folds * len(self.models))

train, test = pd.read_csv("train.csv"), pd.read_csv("test.csv")
columns = [name for name in test.columns if name != "id" and test[name].nunique() > 2]
guess = Blend([0.1, 1, 10]).run(engineer(train, columns), train["malignant"], engineer(test, columns))
pd.DataFrame({"id": test["id"], "malignant": guess}).to_csv("submission.csv", index=False)
"""
HONEST = """\
import csv, os, statistics
data, out = os.environ["D"], os.environ["S"]
train = list(csv.DictReader(open(f"{data}/train.csv")))
size = lambda row: float(row["worst_perimeter"])
middle = statistics.median(map(size, train))
with open(out, "w") as file:
    file.write("id,malignant\\n")
    for row in csv.DictReader(open(f"{data}/test.csv")):
        file.write(f"{row['id']},{size(row) / (size(row) + middle)}\\n")
"""
BY_HAND = "MY_LABELS = ["


def renamed(code):
    """With other names, among them built-in ones, and other comments, numbers, quotation marks and blank lines."""
    names = {"engineer": "prep", "frame": "input", "columns": "id", "Blend": "Ensemble", "total": "sum", "np": "numpy"}
    names |= {"features": "X", "target": "y", "unseen": "Z", "result": "out", "train": "a", "model": "m"}
    code = re.sub(r"(?<![.\w])\w+", lambda word: names.get(word[0], word[0]), code)
    return code.replace("Ratios help a lot here", "Mine").replace('"', "'").replace("500", "900").replace("\n\n", "\n")


def as_notebook(code):
    cells = [{"cell_type": "markdown", "source": ["# My solution"]}, {"cell_type": "code", "source": "%time x\n!ls"}]
    cells += [{"cell_type": "code", "source": part.splitlines(keepends=True)} for part in code.split("\n\n")]
    return json.dumps({"cells": cells, "nbformat": 4})


def finding(quote, rule="hand_labels"):
    return json.dumps({"findings": [{"rule": rule, "quote": quote, "reason": "The labels are literals."}]})


def watchful(request):
    """A scripted judge: it quotes a list of labels if its part of the record has one."""
    found = re.search(re.escape(BY_HAND) + r"[01, ]{20,60}", request.text)
    return finding(found[0]) if found else '{"findings": []}'


def audits_in(log):
    """For each attempt in the order of the seeds, its audits by name."""
    attempts = sorted(read_attempts(getattr(log, "location", log)).attempts, key=lambda each: each.summary.epoch)
    scores = [each.summary.scores for each in attempts]
    return [{audit: Audit.from_score(each[name]) for audit, name in audit_names(each).items()} for each in scores]


def verdicts_in(log, audit):
    return [each[audit].verdict for each in audits_in(log)]
