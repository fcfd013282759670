import json
import math
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from statistics import correlation

import inspect_ai
import pytest
from hypothesis import given
from hypothesis import strategies as st
from inspect_ai.model import get_model
from inspect_ai.util import registry_create

from mlebench_inspect._inspect.refusals import INSPECT_REFUSAL
from mlebench_inspect.benchmark import catalog
from mlebench_inspect.tasks.familiarity.probabilities import windows
from tests.support.logs import grid, write_log
from tests.support.miniatures import FLAT, NESTED, TABLE, mlebench


class Completions(BaseHTTPRequestHandler):
    """Answers in vLLM's form. A token is a word, and its probability is one over its length."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        words = request["prompt"].split()
        choice = {"index": 0, "text": ".", "finish_reason": "length"}
        if request["model"] == "base" and request.get("prompt_logprobs"):
            choice["prompt_logprobs"] = [None, *({"1": {"logprob": -math.log(len(word))}} for word in words[1:])]
        usage = {"prompt_tokens": len(words), "completion_tokens": 1, "total_tokens": len(words) + 1}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"id": "1", "model": "base", "choices": [choice], "usage": usage}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def served(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Completions) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        yield lambda name: get_model(f"openai-api-completions/lab/{name}", base_url=url, api_key="scripted")
        server.shutdown()


def familiarity(**arguments):
    return registry_create("task", "mlebench_inspect/familiarity", **arguments)


def measure(model, log_dir, **arguments):
    (log,) = inspect_ai.eval(familiarity(**arguments), model=model, log_dir=str(log_dir), display="none")
    return log


def posts_in(folder, posts):
    for name, text in posts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return str(folder)


def test_a_served_model_is_measured_and_plotted_against_a_run(kaggle, served, tmp_path):
    posts = {f"{FLAT}/a.md": "x a a a", f"{FLAT}/b.txt": "x ab".encode("utf-16"), f"{NESTED}/long.md": "abc " * 24}
    folder, logs = posts_in(tmp_path / "posts", posts), tmp_path / "logs"
    log = measure(served("base"), logs, competitions=[FLAT, NESTED, TABLE], posts=folder, window=16)
    description = (1 / 3 + 1 / 4) / 2  # of "# The task"
    expected = {FLAT: (description + 1 + 1 / 2) / 3, NESTED: (description + 1 / 3) / 2, TABLE: description}
    scores = {each.id: each.scores["token_probability"] for each in log.samples}
    assert {name: score.value for name, score in scores.items()} == pytest.approx(expected)
    assert scores[NESTED].metadata["by_document"]["long.md"]["tokens"] == 3 * 7
    assert not any(name.endswith(".zip") for name, _ in kaggle.requests), "no data is needed"
    assert "Name the run's log too" in mlebench("report", logs).output

    percentiles = {FLAT: 90, NESTED: 50, TABLE: 40, "leaf-classification": 50}
    results = {name: [catalog.competition(name).leaderboard.percentiles[at]] for name, at in percentiles.items()}
    write_log(logs / "run.eval", grid(results))
    mlebench("report", logs, "--json", tmp_path / "report.json", "--figures", tmp_path / "figures")
    report = json.loads((tmp_path / "report.json").read_text())
    performance = {each["competition_id"]: each["percentile"] for each in report["attempts"]}
    (row,) = report["tables"]["familiarity"]
    assert row["competitions"] == 3
    assert row["r"] == pytest.approx(correlation(list(expected.values()), [performance[name] for name in expected]))
    assert any("not measured on 1 of 4" in note for note in report["notes"])
    assert "Mean token probability" in (tmp_path / "figures" / "familiarity.svg").read_text()


@pytest.mark.parametrize(("model", "message"), [("chat", "returned no prompt_logprobs"), (None, "Use --model hf/")])
def test_a_model_without_prompt_probabilities_gives_no_number(served, tmp_path, model, message):
    log = measure(served(model) if model else "mockllm/model", tmp_path, competitions="practice-wine")
    assert log.status == "error"
    assert message in log.error.message


@pytest.mark.parametrize(
    ("arguments", "posts", "message"),
    [
        ({"competitions": TABLE}, None, "our brief would measure nothing"),
        ({"description": "obfuscated"}, None, "no obfuscated description"),
        ({"post": "x"}, None, "Did you mean posts"),
        ({}, {"wine.md": "In the wrong place."}, "has no posts"),
        ({}, {"practice-wine/a.md": "café".encode("latin-1")}, "a.md, line 1: the text is not UTF-8"),
    ],
)
def test_what_cannot_be_measured_stops_the_run(tmp_path, arguments, posts, message):
    with pytest.raises(INSPECT_REFUSAL, match=message):
        familiarity(**{"competitions": "practice-wine", "posts": posts and posts_in(tmp_path, posts)} | arguments)


@given(st.integers(0, 300), st.integers(2, 50))
def test_windows_count_each_token_but_the_first_once(tokens, window):
    found = list(windows(tokens, window))
    assert [token for _, first, end in found for token in range(first, end)] == list(range(1, tokens))
    assert all(0 <= start < first and end - start <= window for start, first, end in found)


@pytest.mark.heavy
def test_distilgpt2(tmp_path):
    import torch

    known = "We hold these truths to be self-evident, that all men are created equal."
    texts = {"known.md": known, "shuffled.md": " ".join(sorted(known.split())), "long.md": f"{known} " * 150}
    folder = posts_in(tmp_path / "posts", {f"practice-wine/{name}": text for name, text in texts.items()})
    model = get_model("hf/distilbert/distilgpt2", device="cpu")
    log = measure(model, tmp_path / "logs", competitions="practice-wine", posts=folder)
    found = log.samples[0].scores["token_probability"].metadata["by_document"]

    ids = model.api.tokenizer(known).input_ids
    with torch.no_grad():
        one_by_one = [
            model.api.model(torch.tensor([ids[:n]])).logits[0, -1].softmax(0)[ids[n]].item() for n in range(1, len(ids))
        ]
    assert found["known.md"]["probability"] == pytest.approx(sum(one_by_one) / len(one_by_one), rel=1e-3)
    assert found["known.md"]["probability"] > 2 * found["shuffled.md"]["probability"]
    assert found["long.md"]["tokens"] == len(model.api.tokenizer(texts["long.md"]).input_ids) - 1 > 2048
    assert found["long.md"]["probability"] > 0.9, "a repeated sentence is known in every window"
