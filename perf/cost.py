"""The billed input of each solver with prompt caching, against the same run with caching off. It is a simulation.

The maker's real client talks to a loopback server that applies the published rules of the cache on a simulated
clock. The model is scripted, and its scripts really run. The description, plans, scripts and output have a realistic
length, and a third of the scripts fail. With caching off, every token of the same requests has the plain price.

Both makers' caches need at least 1,024 tokens, and a read costs 0.1 times the plain price. Anthropic's has four
breakpoints, a look back of 20 blocks, and lifetimes of five minutes or an hour, with writes at 1.25 or 2 times.
OpenAI's, from GPT-5.6 on, matches only at breakpoints and lasts 30 minutes, with writes at 1.25 times. A token is four
characters. The description has 8,000 characters, a script 4,000 and its output 1,500. Some of Claude's models cache
nothing below 4,096 tokens, which is more than the fixed part of `aide`'s reviews here, so they would save less.

Run: python -m perf.cost [--maker openai] [--solver aide] [--minutes 10] [--steps 100]
"""

import argparse
import json
import os
import tempfile
from random import Random
from unittest.mock import patch

from inspect_ai.util import registry_create

from mlebench_inspect.benchmark.prepared import Prepared
from tests.support.model_server import ModelServer, Reply, call
from tests.support.prompt_cache import OpenAIPromptCache, PromptCache
from tests.support.scripted_agents import STRONG, is_review, move, predicting, solve

MAKERS = {
    "anthropic": ("anthropic/claude-sonnet-5-5", PromptCache, {}),
    "openai": ("openai/gpt-6-sol", OpenAIPromptCache, {"explicit_prompt_cache": True}),
}
"""A model, its cache, and the arguments with which Inspect takes our server for the maker's own."""
TARGETS_AT_ONE_MINUTE = {"aide": 0.6, "react": 0.25, "engineer": 0.25, "mlab": 1.05}
TARGET = 1.05
DESCRIPTION, SCRIPT, OUTPUT, PLAN, REVIEW = 8_000, 4_000, 1_500, 500, 350
"""In characters."""


class Script:
    """The model. After each reply that makes a step, the clock moves on by the time that the step takes."""

    def __init__(self, solver: str, cache: PromptCache, seconds: float) -> None:
        self.solver, self.cache, self.seconds = solver, cache, seconds
        self.random, self.steps = Random(0), 0

    def __call__(self, request) -> Reply:
        aside = self.aside(request)
        reply = self.cache.bill(request, Reply(aside) if aside else self.step(request))
        self.cache.now += 0 if aside else self.seconds
        return reply

    def aside(self, request) -> str | None:
        if is_review(request):
            return json.dumps({"findings": self.words(REVIEW), "bug": False, "score": None})
        if request.text.startswith(("Sum up", "Condense")):
            return self.words(500 if request.text.startswith("Sum up") else 3_000)
        return None

    def step(self, request) -> Reply:
        self.steps += 1
        code = self.code(request)
        if self.solver == "aide":
            return Reply(f"{self.words(PLAN)}\n```python\n{code}```")
        if self.solver == "mlab":
            action = (
                move("write_file", code, path="train.py") if self.steps % 2 else move("run_script", path="train.py")
            )
            return Reply(action.replace("Plan:", f"Plan: {self.words(2 * PLAN)}"))
        return call("python", code=code) if self.steps % 2 else call("bash", command=f"echo {self.words(OUTPUT // 3)}")

    def code(self, request) -> str:
        start = predicting(STRONG, request) + f"print({self.words(OUTPUT)!r})\n"
        ending = (
            "raise ValueError"
            if self.random.random() < 1 / 3
            else f"print('Validation score:', {self.random.random()})"
        )
        return f"{start}# {self.words(SCRIPT - len(start))}\n{ending}\n"

    def words(self, length: int) -> str:
        return " ".join(f"w{self.random.randrange(1000, 10_000)}" for _ in range(length // 6))


def run(maker: str, solver: str, steps: int, minutes: float, folder: str) -> PromptCache:
    model, new_cache, model_args = MAKERS[maker]
    cache = new_cache()
    description = Script(solver, cache, 0).words(DESCRIPTION)
    with (
        ModelServer(Script(solver, cache, 60 * minutes)) as server,
        cache.clock(),
        patch.object(Prepared, "description", lambda self: description),
    ):
        agent = registry_create("solver", f"mlebench_inspect/{solver}")
        settings = server.settings(model)
        settings["model_args"] |= model_args
        record, _ = solve(agent, log_dir=folder, task={"steps": steps, "agent": "aide"}, **settings)
    assert (record.error, record.spent.steps, record.spent.input_tokens) == (None, steps, cache.tokens), record
    return cache


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--maker", choices=list(MAKERS), default="anthropic")
    parser.add_argument("--solver", action="append", choices=list(TARGETS_AT_ONE_MINUTE))
    parser.add_argument("--minutes", action="append", type=float, help="Between steps. Default: 1, 10 and 90.")
    parser.add_argument("--steps", type=int, default=100)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(MLEBENCH_OFFLINE="1", MLEBENCH_DATA_DIR=f"{folder}/data", MLEBENCH_LEASES=f"{folder}/leases")
        for solver in arguments.solver or TARGETS_AT_ONE_MINUTE:
            for minutes in arguments.minutes or (1, 10, 90):
                cache = run(arguments.maker, solver, arguments.steps, minutes, folder)
                target = TARGETS_AT_ONE_MINUTE[solver] if minutes == 1 else TARGET
                ratio = f"{cache.billed / cache.tokens:.3f}× of {cache.tokens:,} tokens"
                print(f"{solver}, {minutes:g} min apart: {ratio} (target {target}×)", flush=True)


if __name__ == "__main__":
    main()
