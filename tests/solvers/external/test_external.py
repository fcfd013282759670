"""The contract with an outside agent, through small shell agents in Docker."""

import tarfile
import textwrap

import pytest
from inspect_ai.solver import solver

from mlebench_inspect._inspect.refusals import INSPECT_REFUSAL
from mlebench_inspect.attempts.store import Artifacts
from mlebench_inspect.sandboxes.images import ensure_image
from mlebench_inspect.solvers import external
from mlebench_inspect.solvers.external import logs
from tests.support.attempts import COMPETITION
from tests.support.model_server import Failure, ModelServer, scripted_model
from tests.support.sandboxes import docker
from tests.support.scripted_agents import solve

DOCKER = {"sandbox": "docker", "cpus": 1}
HELPERS = r"""
submit() { cp /home/data/sample_submission.csv "$SUBMISSION_DIR/submission.csv"; }
ask() {
  curl -sS "$OPENAI_BASE_URL/chat/completions" -H 'Content-Type: application/json' \
    -d '{"model": "'"${2:-gpt-4o}"'", "messages": [{"role": "user", "content": "'"$1"'"}]}'
}
"""
TOUR = r"""
cd "$LOGS_DIR"
env > env.txt
printf '%s\n' "$@" > args.txt
cat /opt/from-dockerfile "$AGENT_DIR/data/note.txt" > files.txt
ls -A "$AGENT_DIR" > listing.txt
ls /sys/class/net > network.txt
curl -sS localhost:5000/health > health.json
curl -sS -F file=@/home/data/sample_submission.csv localhost:5000/validate > valid.json
head -n 5 /home/data/sample_submission.csv > /tmp/short.csv
curl -sS -F file=@/tmp/short.csv localhost:5000/validate > invalid.json
ask "By OpenAI's API." openai/gpt-5 > openai.json &
ask "For a review." feedback > feedback.json &
ask "For the judge." inspect/judge > judge.json &
curl -sS "$ANTHROPIC_BASE_URL/v1/messages" -H 'Content-Type: application/json' > anthropic.json \
  -d '{"model": "claude-opus-4", "max_tokens": 9, "messages": [{"role": "user", "content": "By the other API."}]}' &
curl -sS "$OPENAI_BASE_URL/responses" -H 'Content-Type: application/json' > responses.json \
  -d '{"model": "o3", "input": "By the Responses API."}' &
wait
echo "print('trained')" > "$CODE_DIR/train.py"
cp /home/data/sample_submission.csv /home/submission/submission.csv
sleep 1000 &
seq 5000
echo "Out of ideas." >&2
exit 3
"""


def agent_folder(parent, script, files=None):
    folder = parent / "shell-agent"
    for name, text in {"start.sh": HELPERS + textwrap.dedent(script), **(files or {})}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return str(folder)


def kept_logs(sample):
    with tarfile.open(sample.store["mlebench:external"]["logs"]) as archive:
        return {member.name: archive.extractfile(member).read().decode() for member in archive if member.isfile()}


def model_calls(sample):
    return [event for event in sample.events if event.event == "model"]


@pytest.fixture(scope="module")
def tour(tmp_path_factory):
    home = tmp_path_factory.mktemp("tour")
    files = {
        "Dockerfile": "ARG BASE_IMAGE\nFROM ${BASE_IMAGE}\nRUN echo built > /opt/from-dockerfile\n",
        "settings.yaml": "steps: 7\nargs: [--depth, 2]\nenv: {STYLE: bold, THREADS: 4}\n",
        "data/note.txt": "copied\n",
        ".env": "OPENAI_API_KEY=the-users-key\n",
    }
    folder = agent_folder(home, TOUR, files)
    roles = {"feedback": scripted_model(["A review."], "reviewer"), "judge": scripted_model(["A verdict."], "judge")}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_API_KEY", "the-users-key")
        solver = external(folder, args=["two words", "$HOME"], env={"STYLE": "careful"})
        model = scripted_model(["An answer."])
        record, sample = solve(solver, model, home, DOCKER, time_limit=3600, model_roles=roles)
    return folder, record, sample, kept_logs(sample)


@pytest.mark.docker
class TestTheContract:
    def test_the_environment(self, tour):
        *_, files = tour
        env = dict(line.split("=", 1) for line in files["env.txt"].splitlines())
        expected = {
            "COMPETITION_ID": COMPETITION,
            "SUBMISSION_DIR": "/submission",
            "LOGS_DIR": "/home/logs",
            "CODE_DIR": "/home/code",
            "AGENT_DIR": "/home/agent",
            "STEP_LIMIT": "7",
            "RESUMED": "0",
            "OWN_SHARED_MEMORY": "1",
            "STYLE": "careful",
            "THREADS": "4",
        }
        assert {name: env[name] for name in expected} == expected
        assert 3000 < int(env["TIME_LIMIT_SECS"]) < 3600
        assert files["args.txt"].splitlines() == ["--depth", "2", "two words", "$HOME"]

    def test_no_key_and_no_network(self, tour):
        *_, files = tour
        assert "the-users-key" not in files["env.txt"]
        assert ".env" not in files["listing.txt"].split()
        assert files["network.txt"].split() == ["lo"]

    def test_the_record_names_the_image_that_ran(self, tour):
        folder, record, _, files = tour
        assert files["files.txt"] == "built\ncopied\n"
        assert record.conditions.image == ensure_image(folder, print).name
        assert record.conditions.image_digest == docker("image", "inspect", "-f", "{{.Id}}", record.conditions.image)
        assert record.conditions.image_digest != ensure_image("cpu", print).digest

    def test_the_validator(self, tour):
        *_, files = tour
        assert files["health.json"] == '{"status": "running"}\n'
        assert files["valid.json"] == '{"result": "Submission is valid."}\n'
        assert files["invalid.json"].startswith('{"result": "Submission is invalid.')
        assert "missing" in files["invalid.json"]

    def test_the_evals_model_answers_whatever_is_asked_for_and_is_counted(self, tour):
        _, record, sample, files = tour
        assert {event.input[-1].text: event.model for event in model_calls(sample)} == {
            "By OpenAI's API.": "mockllm/scripted",
            "By the other API.": "mockllm/scripted",
            "By the Responses API.": "mockllm/scripted",
            "For the judge.": "mockllm/scripted",
            "For a review.": "mockllm/reviewer",
        }
        assert all("An answer." in files[f"{name}.json"] for name in ("openai", "responses", "anthropic", "judge"))
        assert record.spent.tokens == 5 * 120

    def test_a_failed_agents_file_is_graded_and_its_last_output_recorded(self, tour):
        _, record, sample, files = tour
        assert (record.status, record.report["score"], record.ended_by) == ("graded", 0.5, None)
        (note,) = record.notes
        assert note.startswith("The agent exited with code 3.")
        assert "4999\n5000\nOut of ideas." in note
        assert len(note) < 2000
        assert sample.store["mlebench:external"]["exit_code"] == 3
        assert files["output.log"].split("\n")[0::5000] == ["1", "Out of ideas."]

    def test_its_code_and_its_own_files_are_saved_and_no_steps_are_claimed(self, tour):
        _, record, sample, _ = tour
        artifacts = Artifacts.find(None, record.artifacts)
        assert artifacts.read_folder(record.snapshots[-1].code) == {"train.py": b"print('trained')\n"}
        assert b"Out of ideas." in artifacts.read(sample.store["mlebench:external"]["files"])
        assert (record.conditions.budget.steps, record.spent.steps) == (7, None)


@pytest.mark.docker
def test_an_api_failure_is_an_error_and_the_retry_goes_on_until_its_limit(tmp_path):
    """The agent never stops asking, so only the solver can end either start."""
    script = """
        if [ "$RESUMED" = 0 ]; then submit; fi
        echo "$RESUMED $STEP_LIMIT $(ls "$SUBMISSION_DIR")" >> "$LOGS_DIR/starts.txt"
        while true; do ask Think; done
    """
    task = DOCKER | {"agent": "external", "agent_args": {"agent": agent_folder(tmp_path, script)}, "steps": 9}
    with ModelServer(["Hm.", Failure(401, "The key was revoked."), "Hm."]) as server:
        settings = server.settings("openai/gpt-4o")
        record, sample = solve(None, log_dir=tmp_path, task=task, token_limit=200, retry_on_error=1, **settings)
    assert "The key was revoked." in sample.error_retries[0].message
    assert (record.status, record.report["score"], record.resumptions) == ("graded", 0.5, 1)
    assert (record.ended_by, record.spent.tokens, len(server.requests)) == ("tokens", 240, 3)
    assert kept_logs(sample)["starts.txt"] == "0 9 submission.csv\n1 9 submission.csv\n"


def test_a_dockerfile_that_cannot_be_built_here_stops_the_run_before_it_starts(tmp_path):
    folder = agent_folder(tmp_path, "submit", {"Dockerfile": "FROM scratch\n"})
    with pytest.raises(INSPECT_REFUSAL, match=r"the local sandbox cannot build.*-S build=false"):
        solve(external(folder), "none/none", tmp_path, debug_errors=True)


def test_a_solver_that_the_task_cannot_see_never_runs_without_its_image(tmp_path):
    folder = agent_folder(tmp_path, "submit", {"Dockerfile": "FROM scratch\n"})

    @solver
    def wrapper():
        async def solve(state, generate):
            return await external(folder)(state, generate)

        return solve

    record, _ = solve(wrapper(), "none/none", tmp_path)
    assert record.status == "error"
    assert f"-T image={folder}" in record.error


@pytest.mark.docker
@pytest.mark.heavy
class TestOtherEndings:
    def test_the_time_limit_leaves_a_graded_file_and_the_logs(self, tmp_path):
        folder = agent_folder(tmp_path, "submit; echo Training.; sleep 1000")
        record, sample = solve(external(folder), "none/none", tmp_path, DOCKER, time_limit=60)
        assert (record.status, record.ended_by, record.notes) == ("graded", "time", [])
        assert kept_logs(sample) == {"output.log": "Training.\n"}

    def test_a_refused_request_is_the_agents_to_fix(self, tmp_path):
        script = """
            ask Hi
            ask Long | tee /dev/stderr | grep -q 'Context length exceeded' || exit 1
            ask Odd | tee /dev/stderr | grep -q 'No such parameter' || exit 1
            submit
        """
        overflow = Failure(400, "Too many tokens.", "context_length_exceeded")
        with ModelServer(["Hi.", overflow, Failure(400, "No such parameter.")]) as server:
            settings = server.settings("openai/gpt-4o")
            record, _ = solve(external(agent_folder(tmp_path, script)), log_dir=tmp_path, task=DOCKER, **settings)
        assert (record.status, record.notes) == ("graded", [])

    def test_an_agent_that_dies_of_a_refused_request_is_not_blamed(self, tmp_path):
        with ModelServer([Failure(400, "The credit balance is too low.")]) as server:
            solver = external(agent_folder(tmp_path, "ask Think; exit 1"))
            record, _ = solve(solver, log_dir=tmp_path, task=DOCKER, **server.settings("anthropic/claude-sonnet-4-5"))
        assert record.status == "error"
        assert "credit balance" in record.error

    def test_a_dead_container_is_an_error_that_keeps_the_last_saved_logs(self, tmp_path, monkeypatch):
        monkeypatch.setattr(logs, "SAVE_SECONDS", 0.5)
        save = logs.Logs._save

        async def save_and_kill(self):
            skipped = await save(self)
            if skipped is not None and b"Training." in self.archive.read_bytes():
                docker("kill", self._attempt.workspace.env.container)
            return skipped

        monkeypatch.setattr(logs.Logs, "_save", save_and_kill)
        folder = agent_folder(tmp_path, "echo Training.; sleep 1000")
        record, sample = solve(external(folder), "none/none", tmp_path, DOCKER)
        assert record.status == "error"
        assert "The container was killed" in record.error
        assert kept_logs(sample) == {"output.log": "Training.\n"}

    def test_a_dockerfile_that_fails_stops_the_run_with_its_output(self, tmp_path):
        dockerfile = "ARG BASE_IMAGE\nFROM ${BASE_IMAGE}\nRUN expr 6 '*' 7001 && false\n"
        with pytest.raises(INSPECT_REFUSAL, match="42006"):
            solver = external(agent_folder(tmp_path, "submit", {"Dockerfile": dockerfile}))
            solve(solver, "none/none", tmp_path, DOCKER, debug_errors=True)
