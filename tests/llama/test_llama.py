"""Our solvers against a real llama.cpp server, through each of its APIs. `make test-outside` installs it."""

import json
import threading
from contextlib import suppress

import pytest
import requests
from click.testing import CliRunner

from mlebench_inspect import claude_code, codex
from mlebench_inspect.cli import doctor
from mlebench_inspect.models.prices import register_prices
from mlebench_inspect.solvers import aide, engineer, external, mlab, react
from tests.models.test_servers import OUTSIDE_AGENT
from tests.solvers.coding_agents.test_programs import no_downloads  # noqa: F401
from tests.support.llama import serving, tool_call
from tests.support.scripted_agents import move, proposal, solve

pytestmark = [pytest.mark.heavy, pytest.mark.docker]
every_api = pytest.mark.parametrize("api", ["chat", "responses", "messages"])

SAMPLE, SUBMISSION = "/home/data/sample_submission.csv", "/submission/submission.csv"
COPY = f"cp {SAMPLE} {SUBMISSION}"
BASH = tool_call("bash", command=COPY)
SCRIPT = proposal(f"import os\nos.system({COPY!r})", 0.5) + '\n{"findings": "Fine.", "bug": false, "score": 0.5}'
REPLIES = {
    "aide": SCRIPT,
    "mlab": move("copy_file", path=SAMPLE, destination=SUBMISSION),
    "react": BASH,
    "engineer": BASH,
    "external": SCRIPT,
    "claude_code": tool_call("Bash", command=COPY),
    "codex": tool_call("exec_command", cmd=COPY),
}


def run(name, llama, api, folder, steps=3, **settings):
    (folder / "agent").mkdir()
    (folder / "agent" / "start.sh").write_text(OUTSIDE_AGENT)
    solvers = {"aide": aide, "mlab": mlab, "react": react, "engineer": engineer, "claude_code": claude_code}
    solver = (solvers | {"codex": codex, "external": lambda: external(str(folder / "agent"))})[name]()
    task = {"sandbox": "docker", "cpus": 1, "memory": 3, "steps": steps}
    record, _ = solve(solver, log_dir=folder / "logs", task=task, **llama.settings(api) | settings)
    (counts,) = record.model_calls.values()
    return record, counts


def assert_counts_are_the_servers(record, llama):
    (tokens,) = record.usage.by_model.values()
    assert (tokens.input_tokens, tokens.output_tokens) == llama.counts()
    assert record.spent.tokens == sum(llama.counts()) + (tokens.input_tokens_cache_read or 0)


@every_api
@pytest.mark.parametrize("name", REPLIES)
def test_each_solver_hands_in_a_file_and_counts_as_the_server_does(name, api, tmp_path):
    with serving(tmp_path, REPLIES[name]) as llama:
        record, counts = run(name, llama, api, tmp_path, max_retries=0)
        assert record.status == "graded", record.error
        assert_counts_are_the_servers(record, llama)
    assert (counts.cut_off, counts.unreadable, counts.estimated) == (0, 0, 0)


@every_api
@pytest.mark.parametrize("name", ["react", "engineer"])
def test_a_template_without_tools_is_an_error(name, api, tmp_path):
    with serving(tmp_path, "I have no tools.", template=None) as llama:
        record, _ = run(name, llama, api, tmp_path)
    assert (record.status, record.state) == ("error", "running")
    assert "does not show the tools" in record.error


@every_api
def test_a_model_that_ignores_its_tools_is_not(api, tmp_path):
    with serving(tmp_path, "I would rather not.") as llama:
        record, _ = run("engineer", llama, api, tmp_path, steps=9)
        assert_counts_are_the_servers(record, llama)
    assert (record.status, record.stopped_early is not None) == ("no_submission", True), record.error


@every_api
def test_a_server_without_jinja_is_stopped_at_once(api, tmp_path):
    with serving(tmp_path, BASH, "--no-jinja") as llama:
        record, _ = run("react", llama, api, tmp_path, time_limit=600)
    assert (record.status, record.state, record.ended_by) == ("error", "running", None)
    assert "--jinja" in record.error
    assert llama.log.read_text().count("requires --jinja flag") <= 3  # The client's own tries.


@every_api
def test_busy_slots_are_waited_for(api, tmp_path, caplog):
    def occupy():
        """Other users, who fill the context that the slots share until the attempt has had to wait."""
        body = {"prompt": "more " * 6000, "n_predict": 2000, "ignore_eos": True, "cache_prompt": False}
        while "Context size has been exceeded" not in caplog.text and not over.is_set():
            with suppress(requests.RequestException):
                requests.post(f"{llama.url}/completion", json=body, timeout=60)

    over = threading.Event()
    with serving(tmp_path, BASH, "--kv-unified", context=8192, slots=3) as llama:
        others = [threading.Thread(target=occupy) for _ in range(2)]
        for each in others:
            each.start()
        try:
            record, counts = run("engineer", llama, api, tmp_path)
        finally:
            over.set()
            for each in others:
                each.join()
    assert "Context size has been exceeded" in caplog.text
    assert (record.status, counts.too_long) == ("graded", 0), record.error


@every_api
def test_a_true_overflow_is_compacted(api, tmp_path):
    with serving(tmp_path, tool_call("bash", command=f"{COPY}; seq 700"), context=8192) as llama:
        record, counts = run("engineer", llama, api, tmp_path, steps=4)
    assert (record.status, record.ended_by, counts.too_long > 0) == ("graded", "steps", True), record.error


@every_api
def test_an_endless_reply_ends_at_the_token_limit(api, tmp_path):
    """A default of 32,000 tokens would take it minutes. Claude's provider has its own, which we leave."""
    register_prices({"openai-api/llama/short": {"input": 0, "output": 0, "output_tokens": 2500}})
    with serving(tmp_path, "and so on, ", forever=True) as llama:
        settings = llama.settings(api, "short") | ({"max_tokens": 2500} if api == "messages" else {})
        record, counts = run("aide", llama, api, tmp_path, token_limit=3000, **settings)
        assert_counts_are_the_servers(record, llama)
    assert (record.ended_by, record.spent.output_tokens) == ("tokens", 2500)
    assert (counts.cut_off, counts.cut_by_context) == (1, 0)


@every_api
def test_a_reply_that_fills_the_context_is_named(api, tmp_path):
    with serving(tmp_path, "and so on, ", forever=True, context=5120) as llama:
        record, counts = run("aide", llama, api, tmp_path, steps=1)
    assert (record.status, counts.cut_by_context) == ("no_submission", counts.replies), record.error
    assert [note for note in record.notes if "end of the context" in note and "--max-tokens" not in note]


@pytest.mark.parametrize(
    ("flags", "parrot", "status", "words"),
    [
        ((), {}, "ok", "called a tool"),
        ((), {"template": None, "reply": "I have no tools."}, "warning", "drops tools"),
        (("--no-jinja",), {}, "warning", "--jinja"),
    ],
)
def test_doctor_tries_a_tool_call(flags, parrot, status, words, tmp_path):
    parrot = dict(parrot)
    with serving(tmp_path, parrot.pop("reply", BASH), *flags, **parrot) as llama:
        arguments = ["--json", "--model", "openai-api/llama/parrot", "--model-base-url", f"{llama.url}/v1"]
        result = CliRunner(env={"LLAMA_API_KEY": "key"}).invoke(doctor.command, arguments)
    found = json.loads(result.stdout)["model"]
    assert (found["status"], words in found["found"]) == (status, True), found
