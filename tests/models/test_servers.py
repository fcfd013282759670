"""One table of what servers do, against each kind of solver, through each of the real clients."""

import itertools
from dataclasses import replace

import inspect_ai
import pytest

from mlebench_inspect.solvers import aide, engineer, external, mlab, react
from tests.support.attempts import make_task, records
from tests.support.model_server import Failure, ModelServer, Reply, call
from tests.support.scripted_agents import STRONG, fair_review, is_review, move, predicting, proposal

MODELS = {"chat": "openai-api/loop/m", "responses": "openai/gpt-5", "messages": "anthropic/claude-sonnet-5-5"}
ABANDONED = "Perhaps:\n```python\n" + "# a draft\n" * 99 + "raise SystemExit(1)\n```\nAction: finish\n</think>\n"
OUTSIDE_AGENT = """
cat > /tmp/agent.py <<'END'
import json, os, re, urllib.error, urllib.request
prompt = open(os.environ["INSTRUCTIONS_FILE"]).read() + open("/home/data/train.csv").read(4000)
messages = [{"role": "user", "content": prompt}]
for _ in range(4):
    body = json.dumps({"model": "any", "messages": messages}).encode()
    url, headers = os.environ["OPENAI_BASE_URL"] + "/chat/completions", {"Content-Type": "application/json"}
    try:
        reply = json.load(urllib.request.urlopen(urllib.request.Request(url, body, headers)))
    except urllib.error.HTTPError:
        continue
    if found := re.search("```python(.*?)```", reply["choices"][0]["message"]["content"] or "", re.DOTALL):
        exec(found[1])
        break
END
python3 /tmp/agent.py
"""


def good_model(solver):
    """A model that writes a strong submission at its first step."""

    def answer(request):
        if request.tools:
            return call("python", code=predicting(STRONG, request))
        if is_review(request):
            return Reply(fair_review(request))
        if solver != "mlab":
            return Reply(proposal(predicting(STRONG, request), 0.9) if "holds the data" in request.text else "Summary.")
        if "Wrote a.py" in request.text:
            return Reply(move("run_script", path="a.py"))
        return Reply(move("write_file", predicting(STRONG, request), path="a.py"))

    return answer


def without(*names):
    return lambda response: response.update({name: [] for name in names if name in response})


def zero_usage(response):
    response["usage"] |= {name: 0 for name, count in response["usage"].items() if isinstance(count, int)}


def is_strong(record, counts, requests):
    assert (record.status, record.report["score"] > 0.9) == ("graded", True), record.error


def is_error(words, most_requests=12):
    def check(record, counts, requests):
        assert (record.status, record.state) == ("error", "running")
        assert words in record.error
        assert "holds the data" not in record.error
        assert len(requests) <= most_requests

    return check


def is_spoilt(words):
    """An error that may have used up the steps, so that there is nothing to resume."""

    def check(record, counts, requests):
        assert record.status == "error"
        assert words in record.error
        assert len(requests) < 20

    return check


def is_estimated(record, counts, requests):
    assert (record.ended_by, counts.estimated, len(requests)) == ("tokens", 1, 1)
    assert record.spent.input_tokens > 500
    assert any("estimates" in note for note in record.notes)


def is_cut_off(record, counts, requests):
    assert (record.status, counts.cut_off) == ("no_submission", len(requests))
    assert any("--max-tokens" in note for note in record.notes)


def ran_nothing_and(check):
    def both(record, counts, requests):
        assert not [each for each in requests if "HALF" in each.text.replace("'HA' + 'LF'", "")]
        check(record, counts, requests)

    return both


def half_done(good):
    """What the model had written when it was stopped. If that is run, a later request shows its output."""
    script = "print('HA' + 'LF')"
    return call("python", code=script) if good.calls else Reply(proposal(script, 0.9))


def declines_once(record, counts, requests):
    is_strong(record, counts, requests)
    assert counts.refused == 1
    assert counts.refusal_categories == ({"frontier_llm": 1} if requests[0].api == "messages" else {})


def is_bounded(record, counts, requests):
    assert all(each.max_tokens for each in requests)
    assert (record.ended_by, counts.cut_off, counts.cut_by_context) == ("tokens", len(requests), 0)


def is_cut_by_context(record, counts, requests):
    assert (record.status, counts.cut_by_context) == ("no_submission", len(requests))
    assert [note for note in record.notes if "end of the context" in note and "--max-tokens" not in note]


def only_with_tools(check):
    """A solver that offers no tools is not affected."""
    return lambda record, counts, requests: (check if requests[0].tools else is_strong)(record, counts, requests)


def endless(request, context=10**6):
    """As llama.cpp, whose Responses API does not say that it cut a reply off."""
    tokens = min(request.max_tokens or 10**6, context - 1000)
    reply = Reply("and so on", input_tokens=1000, output_tokens=tokens, cut_off=request.api != "responses")
    return replace(reply, edit=lambda response: response.pop("tool_choice", None))


def counting_text(reply, request):
    return replace(reply, input_tokens=len(request.text) // 4)


SPEND_LIMIT = {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}}
# Each client sends a request three times before it gives up on a 429 or a 500.
NO_CREDIT = is_error("Add credit", 3)

# A row has the server (from a good reply, the request's number and the request to its answer), the check, and settings.
BEHAVIOURS = {
    "thinking and half a character": (
        lambda good, n, request: replace(good, text=f"{ABANDONED}\ud83d\n{good.text}"),
        is_strong,
        {},
    ),
    "an empty reply": (
        lambda good, n, request: good if n else replace(good, edit=without("choices", "output", "content")),
        is_strong,
        {},
    ),
    "one overflow": (
        lambda good, n, request: good if n else Failure(400, "The request exceeds the available context size."),
        is_strong,
        {},
    ),
    "always too long": (
        lambda good, n, request: Failure(400, "No room in the context window."),
        is_error("No room"),
        {},
    ),
    "a bad request": (lambda good, n, request: Failure(400, "No chat template."), is_error("No chat template."), {}),
    "no such model": (
        lambda good, n, request: Failure(404, "It was retired."),
        is_error("It was retired.", 2),
        {"epochs": 3},
    ),
    "no usage": (lambda good, n, request: replace(good, edit=zero_usage), is_estimated, {"token_limit": 500}),
    "always cut off": (lambda good, n, request: Reply("The folds should", cut_off=True), is_cut_off, {}),
    "no credit": (lambda *_: Failure(429, "None left.", "credit_balance_exhausted"), NO_CREDIT, {"epochs": 3}),
    "the maker's spend limit": (lambda *_: Failure(429, "Paused.", more=SPEND_LIMIT), NO_CREDIT, {"max_retries": 5}),
    "the user's spend limit": (
        lambda *_: Failure(400, "You have reached your specified workspace API usage limits."),
        NO_CREDIT,
        {"epochs": 2},
    ),
    "an outage": (lambda *_: Failure(503, "Down for now."), is_error("Down for now."), {}),
    "one refusal": (
        lambda good, n, request: good if n else replace(half_done(good), declined="frontier_llm"),
        ran_nothing_and(declines_once),
        {},
    ),
    "always declined": (lambda *_: Reply(declined="frontier_llm"), is_spoilt("declin"), {}),
    "a reply with no end": (
        lambda good, n, request: good if n else replace(half_done(good), unfinished=True),
        ran_nothing_and(is_strong),
        {},
    ),
    "drops the prompt": (lambda good, *_: replace(good, input_tokens=256), is_error("most of the prompt", 2), {}),
    "drops the tools": (
        lambda good, n, request: counting_text(Reply("I see.") if request.tools else good, request),
        only_with_tools(is_error("does not show the tools", 3)),
        {},
    ),
    "takes no tools": (
        lambda good, n, request: Failure(500, "tools param requires --jinja flag") if request.tools else good,
        only_with_tools(is_error("--jinja", 3)),
        {"max_retries": 5},
    ),
    "busy slots": (
        lambda good, n, request: good if n > 2 else Failure(500, "Context size has been exceeded."),
        is_strong,
        {"max_retries": 1},
    ),
    "an endless reply": (lambda good, n, request: endless(request), is_bounded, {"token_limit": 30_000}),
    "a full context": (lambda good, n, request: endless(request, 8192), is_cut_by_context, {}),
}
SOLVERS = ("aide", "react", "mlab", "external", "engineer")


def make_solver(name, folder):
    (folder / "agent").mkdir(exist_ok=True)
    (folder / "agent" / "start.sh").write_text(OUTSIDE_AGENT)
    return {
        "aide": lambda: aide(data_preview=False),
        "react": react,
        "mlab": lambda: mlab(retries=1),
        "engineer": engineer,
        "external": lambda: external(str(folder / "agent")),
    }[name]()


def cases():
    """CI runs each row with one solver and one client, which differ from row to row."""
    for (row, name), (column, solver), (layer, api) in itertools.product(
        *map(enumerate, (BEHAVIOURS, SOLVERS, MODELS))
    ):
        in_ci = (column, layer) == (row % len(SOLVERS), row % 3)
        marks = [pytest.mark.docker] * (solver == "external") + [pytest.mark.heavy] * (not in_ci)
        yield pytest.param(name, solver, api, marks=marks)


@pytest.mark.parametrize(("behaviour", "solver", "api"), list(cases()))
def test_no_fault_of_the_server_passes_for_the_agents(behaviour, solver, api, tmp_path):
    serve, check, settings = BEHAVIOURS[behaviour]
    made = make_solver(solver, tmp_path)
    task = make_task(
        steps=1 if solver == "aide" else 2, **{"sandbox": "docker", "cpus": 1} if solver == "external" else {}
    )
    good, numbers = good_model(solver), itertools.count()
    with ModelServer(lambda request: serve(good(request), next(numbers), request)) as server:
        settings = {"max_retries": 0, "max_samples": 1, "display": "none"} | settings | server.settings(MODELS[api])
        (log,) = inspect_ai.eval(task, solver=made, log_dir=str(tmp_path / "logs"), **settings)
    assert {request.api for request in server.requests} == {api}
    assert len(records(log)) == settings.get("epochs", 1)
    for record in records(log):
        check(record, record.model_calls.get(MODELS[api]), server.requests)


@pytest.mark.heavy
@pytest.mark.docker
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    "failure",
    [Failure(503, "Down for now."), Failure(429, "None left.", "credit_balance_exhausted"), Reply(declined="cyber")],
    ids=["an outage past the time limit", "no credit", "refusals"],
)
def test_a_retry_finishes_what_the_server_ended(failure, solver, tmp_path):
    """With Inspect's checkpoints, one of which could mark the solver as finished."""
    good = good_model(solver)
    seconds = 120 if solver == "external" else 30  # Its bridge starts twice, on the agent's time.
    settings = {"time_limit": seconds, "retry_attempts": 0, "display": "none", "log_dir": str(tmp_path / "logs")}
    found = []
    with ModelServer(lambda request: good(request) if found else failure) as server:
        for _ in range(2):
            task = make_task(sandbox="docker", cpus=1, checkpoints=None, steps=40)
            _, (log,) = inspect_ai.eval_set(
                task, solver=make_solver(solver, tmp_path), **settings, **server.settings(MODELS["messages"])
            )
            found += records(log)
    stopped, finished = found
    assert (stopped.status, stopped.state, stopped.ended_by) == ("error", "running", None)
    assert (finished.status, finished.resumptions, finished.report["score"] > 0.9) == ("graded", 1, True)
