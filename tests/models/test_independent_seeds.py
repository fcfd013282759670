"""The seeds of a run are independent draws: no reply is replayed, and no sampling seed is shared."""

import inspect_ai
import pytest
from inspect_ai.agent import agent_bridge
from inspect_ai.model import CachePolicy, GenerateConfig, get_model
from inspect_ai.scorer import Score, scorer
from inspect_ai.solver import generate
from openai import AsyncOpenAI

from tests.support.attempts import evaluate, make_task, records
from tests.support.model_server import Failure, ModelServer

MODEL = "openai-api/loop/m"


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("INSPECT_CACHE_DIR", str(tmp_path / "cache"))
    with ModelServer(["Hi."]) as running:
        yield running


def served(server, **config):
    return get_model(MODEL, base_url=f"{server.url}/v1", api_key="scripted-key", config=GenerateConfig(**config))


async def through_bridge(server, question, **options):
    async with agent_bridge(), AsyncOpenAI(base_url=f"{server.url}/v1", api_key="scripted-key") as client:
        await client.chat.completions.create(
            model="inspect", messages=[{"role": "user", "content": question}], **options
        )


def test_a_second_shard_makes_its_own_calls_under_the_cache_flag(server, tmp_path, capsys):
    async def act(attempt, state):
        await get_model().generate("The model.")
        await get_model(role="feedback").generate("A role.")
        await through_bridge(server, "The bridge.")

    spent = []
    for seed in (1, 2):
        settings = {"cache": True, "model_roles": {"feedback": served(server)}, **server.settings(MODEL)}
        (record,) = records(evaluate(act, tmp_path / "logs", {"first_seed": seed}, **settings))
        spent.append(record.spent.tokens)
    assert [request.text for request in server.requests] == ["The model.", "A role.", "The bridge."] * 2
    assert spent == [360, 360]
    assert "Warning: --cache has no effect" in capsys.readouterr().err


def test_no_way_of_asking_for_the_cache_gets_it(server, tmp_path, capsys):
    async def act(attempt, state):
        for _ in range(2):
            await get_model().generate("By argument.", cache=True)
            await get_model().generate("By position.", [], None, GenerateConfig(), CachePolicy(per_epoch=False))
            await get_model().generate("By the call's config.", config=GenerateConfig(cache=True))
            await get_model().generate_loop("In a loop.", cache=True)
            await get_model(role="feedback").generate("By a role's config.")
            await served(server, cache=True).generate("By a model's config.")

    roles = {"feedback": served(server, cache=True, temperature=0.5)}
    (record,) = records(evaluate(act, tmp_path / "logs", model_roles=roles, **server.settings(MODEL)))
    assert (record.status, len(server.requests)) == ("no_submission", 12)
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert "Warning: --cache has no effect" in capsys.readouterr().err


def test_inspects_own_solver_is_not_replayed_either(server, tmp_path, capsys):
    settings = {"log_dir": str(tmp_path / "logs"), "display": "none", **server.settings(MODEL)}
    task = make_task()
    policy = CachePolicy(per_epoch=False)
    (log,) = inspect_ai.eval(task, solver=generate(cache=policy), **settings)
    (call,) = [event for event in log.samples[0].events if event.event == "model"]
    assert call.cache is None
    assert "--cache" not in capsys.readouterr().err


def test_a_scorers_calls_keep_their_cache_and_their_seed(server, tmp_path):
    @scorer(metrics=[])
    def judging():
        async def score(state, target):
            for _ in range(2):
                await get_model().generate("Was it fair?", config=GenerateConfig(seed=5), cache=True)
            return Score(value=1)

        return score

    async def act(attempt, state):
        await get_model().generate("Hello?")

    evaluate(act, tmp_path / "logs", {"first_seed": 2}, [judging()], **server.settings(MODEL))
    assert [(each.text, each.body.get("seed")) for each in server.requests] == [("Hello?", None), ("Was it fair?", 5)]


def test_each_seed_of_a_run_sends_its_own_sampling_seed_in_any_shard(server, tmp_path):
    async def act(attempt, state):
        await get_model().generate(f"flag {attempt.seed}")
        await served(server, extra_body={"seed": 7}).generate(f"body {attempt.seed}")
        await through_bridge(server, f"bridge {attempt.seed}", seed=7)

    def sent(way):
        return {int(each.text[-1]): each.body["seed"] for each in server.requests if each.text.startswith(way)}

    evaluate(act, tmp_path / "logs", seed=7, epochs=3, **server.settings(MODEL))
    seeds = sent("flag")
    assert seeds == sent("body") == sent("bridge") == {1: 7, 2: 1_000_000_016, 3: 2_000_000_025}

    server.requests.clear()
    evaluate(act, tmp_path / "logs", {"first_seed": 3}, seed=7, **server.settings(MODEL))
    assert sent("flag") == {3: seeds[3]}


def test_a_request_that_is_sent_again_keeps_its_seed(tmp_path):
    async def act(attempt, state):
        model = get_model()
        model.api.retry_wait = lambda: lambda state: 0
        await model.generate("Hello?")

    with ModelServer([Failure(503, in_body=True), "Hi."]) as server:
        evaluate(act, tmp_path, {"first_seed": 4}, seed=7, **server.settings(MODEL))
    assert [each.body["seed"] for each in server.requests] == [852_516_386] * 2
