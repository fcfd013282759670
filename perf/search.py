"""The harness's own cost for each `aide` step, and how prompts, memory and the log grow over a long search.

The scripted model answers at once and its scripts do next to nothing, so all the time is ours and Inspect's. Plans,
scripts and output have a realistic length, a third of the nodes fail, and no two files are alike.
Run: python perf/search.py [--steps 500] [--sandbox local]
"""

import argparse
import json
import os
import statistics
import tempfile
import time
from pathlib import Path
from random import Random

import inspect_ai
import psutil
from inspect_ai.log import read_eval_log_sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.solver import solver
from inspect_ai.util import registry_create

from mlebench_inspect import current_attempt
from mlebench_inspect.attempts.logs import read_attempts
from mlebench_inspect.solvers import aide

COMPETITION = "practice-breast-cancer"
TARGET_SECONDS = 1


class Script:
    def __init__(self) -> None:
        self.random = Random(0)
        self.steps: list[tuple[float, int, int]] = []
        """At the start of each: the clock, the prompt's length and this process's memory."""

    def words(self, count: int) -> str:
        return " ".join(f"w{self.random.randrange(5000)}" for _ in range(count))

    def __call__(self, messages, tools, tool_choice, config) -> ModelOutput:
        prompt = messages[0].text
        if prompt.startswith("You are reviewing"):
            reply = json.dumps({"findings": self.words(60), "bug": False, "score": None})
        else:
            self.steps.append((time.monotonic(), len(prompt), psutil.Process().memory_info().rss))
            reply = f"{self.words(80)}\n```python\n{self.code()}\n```"
        output = ModelOutput.from_content("scripted", reply)
        output.usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)
        return output

    def code(self) -> str:
        return "\n".join(
            [
                *(f"# {self.words(10)}" for _ in range(60)),
                f"print({self.words(200)!r})",
                "raise ValueError" if self.random.random() < 1 / 3 else "",
                f"text = open('input/sample_submission.csv').read().replace('0.5', '{self.random.random()}', 1)",
                f"open({current_attempt().workspace.paths.submission!r}, 'w').write(text)",
                f"print('Validation score:', {self.random.random()})",
            ]
        )


@solver
def time_empty_commands(seconds: list[float]):
    async def solve(state, generate):
        for _ in range(20):
            began = time.monotonic()
            await current_attempt().workspace.env.exec(["true"])
            seconds.append(time.monotonic() - began)
        return state

    return solve


def measure(steps: int, sandbox: str, folder: str) -> dict[str, float]:
    script, empty_commands = Script(), []
    (log,) = inspect_ai.eval(
        registry_create("task", "mlebench_inspect/practice", competitions=COMPETITION, sandbox=sandbox, gpus=0),
        solver=[time_empty_commands(empty_commands), aide(steps=steps)],
        model=get_model("mockllm/scripted", custom_outputs=script, memoize=False),
        log_dir=folder,
        display="none",
    )
    (attempt,) = read_attempts(log.location).attempts
    assert (attempt.record.status, attempt.record.spent.steps) == ("graded", steps), attempt.record.error
    events = read_eval_log_sample(log.location, COMPETITION).events
    checkpoints = [event.duration_ms / 1000 for event in events if event.event == "checkpoint"]
    clock, prompts, memory = zip(*script.steps, strict=True)
    # The last checkpoint comes after the last step, and is the dearest: it holds the whole transcript.
    step = (clock[-1] - clock[0] + sum(checkpoints[-1:])) / (steps - 1)
    half = steps // 2
    return {
        "seconds a step, with checkpoints": step,
        "  over one empty command": step / statistics.median(empty_commands),
        "checkpoints": len(checkpoints),
        "  seconds for the last": sum(checkpoints[-1:]),
        "longest prompt, characters": max(prompts),
        "memory a step, first half, kB": (memory[half] - memory[0]) / half / 1000,
        "memory a step, second half, kB": (memory[-1] - memory[half]) / (steps - 1 - half) / 1000,
        "log a step, kB": Path(log.location).stat().st_size / steps / 1000,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--sandbox", default="docker")
    arguments = parser.parse_args()
    lengths = (max(arguments.steps // 5, 20), max(arguments.steps, 20))
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MLEBENCH_DATA_DIR"] = f"{folder}/data"
        # The long one first, or it would start with the memory that the short one has freed.
        results = [measure(steps, arguments.sandbox, folder) for steps in lengths[::-1]][::-1]
    print(f"In the {arguments.sandbox} sandbox; the target is {TARGET_SECONDS} s a step.")
    print(f"{'steps':<36}" + "".join(f"{steps:>12,}" for steps in lengths))
    for name in results[0]:
        print(f"{name:<36}" + "".join(f"{result[name]:>12,.2f}".replace(".00", "   ") for result in results))


if __name__ == "__main__":
    main()
