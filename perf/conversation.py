"""The harness's own cost for each turn of `engineer`, and how the prompt, memory and the logs grow over 3,000 turns.

The scripted model answers at once and its commands do next to nothing, so all the time is ours and Inspect's. Replies,
scripts and output have a realistic length. In every 50 turns it registers a new file and rewrites its notes.
Run: python perf/conversation.py [--turns 3000] [--sandbox local]
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path
from random import Random

import inspect_ai
import psutil
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.util import registry_create
from search import COMPETITION, time_empty_commands

from mlebench_inspect import current_attempt, engineer
from mlebench_inspect.attempts.logs import read_attempts
from mlebench_inspect.solvers.engineer.prompts import ASK_FOR_SUMMARY

TARGET_SECONDS = 0.5


class Script:
    def __init__(self) -> None:
        self.random = Random(0)
        self.turns: list[tuple[float, float, int, int]] = []
        """At the start of each: the clock, this process's CPU time and memory, and the prompt's tokens."""
        self.compactions = 0

    def words(self, count: int) -> str:
        return " ".join(f"w{self.random.randrange(5000)}" for _ in range(count))

    def __call__(self, messages, tools, tool_choice, config) -> ModelOutput:
        calls = [call for message in messages if message.role == "assistant" for call in message.tool_calls or ()]
        texts = [*(message.text for message in messages), *(str(each) for c in calls for each in c.arguments.values())]
        tokens = sum(map(len, texts)) // 4
        if messages[-1].text == ASK_FOR_SUMMARY:
            self.compactions += 1
            output = ModelOutput.from_content("scripted", self.words(800))
        else:
            self.turns.append((time.monotonic(), time.process_time(), psutil.Process().memory_info().rss, tokens))
            output = ModelOutput.for_tool_call("scripted", *self.action(len(self.turns)), content=self.words(40))
        output.usage = ModelUsage(input_tokens=tokens, output_tokens=1, total_tokens=tokens + 1)
        return output

    def action(self, turn: int) -> tuple[str, dict]:
        sample = f"{current_attempt().workspace.paths.data}/sample_submission.csv"
        match turn % 50:
            case 1:
                return "bash", {"command": f"sed '2s/0.5/{self.random.random()}/' {sample} > new.csv"}
            case 2:
                return "register", {"path": "new.csv", "score": self.random.random(), "note": self.words(20)}
            case 3:
                return "bash", {"command": f"echo {self.words(600)} > NOTES.md"}
            case 4:
                return "status", {}
        if turn % 2:
            return "bash", {"command": f"echo {self.words(200)}"}
        comments = "".join(f"# {self.words(10)}\n" for _ in range(20))
        return "python", {"code": f"{comments}print({self.words(100)!r})"}


def measure(turns: int, sandbox: str, folder: Path) -> dict[str, float]:
    script, empty_commands = Script(), []
    settings = {"competitions": COMPETITION, "sandbox": sandbox, "gpus": 0, "cpus": 1, "memory": 1, "steps": turns}
    (log,) = inspect_ai.eval(
        registry_create("task", "mlebench_inspect/practice", **settings),
        solver=[time_empty_commands(empty_commands), engineer()],
        model=get_model("mockllm/scripted", custom_outputs=script, memoize=False),
        log_dir=str(folder),
        display="none",
    )
    finished = time.monotonic()
    (attempt,) = read_attempts(log.location).attempts
    assert (attempt.record.status, attempt.record.spent.steps) == ("graded", turns), attempt.record.error
    clock, cpu, memory, tokens = zip(*script.turns, strict=True)
    half, turn = turns // 2, (clock[-1] - clock[0]) / (turns - 1)

    def halves(name: str, values: tuple, unit: float) -> dict[str, float]:
        first, second = (values[half] - values[0]) / half, (values[-1] - values[half]) / (turns - 1 - half)
        return {f"{name}, first half": first / unit, f"{name}, second half": second / unit}

    stored = sum(file.stat().st_size for file in (folder / "artifacts").rglob("*") if file.is_file())
    return {
        "seconds a turn": turn,
        "  over one empty command": turn / statistics.median(empty_commands),
        **halves("Inspect's CPU a turn, ms", cpu, 0.001),
        "seconds from the last turn to the log": finished - clock[-1],
        "compactions": script.compactions,
        "longest prompt, tokens": max(tokens),
        **halves("memory a turn, kB", memory, 1000),
        "log a turn, kB": Path(log.location).stat().st_size / turns / 1000,
        "artifacts a turn, kB": stored / turns / 1000,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=3000)
    parser.add_argument("--sandbox", default="docker")
    arguments = parser.parse_args()
    lengths = (max(arguments.turns // 10, 20), max(arguments.turns, 40))
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MLEBENCH_DATA_DIR"] = f"{folder}/data"
        # The long one first, or it would start with the memory that the short one has freed.
        results = [measure(turns, arguments.sandbox, Path(folder, str(turns))) for turns in lengths[::-1]][::-1]
    print(f"In the {arguments.sandbox} sandbox, at a load of {os.getloadavg()[2]:.1f}. Target: {TARGET_SECONDS} s.")
    print(f"{'turns':<40}" + "".join(f"{turns:>12,}" for turns in lengths))
    for name in results[0]:
        print(f"{name:<40}" + "".join(f"{result[name]:>12,.2f}".replace(".00", "   ") for result in results))


if __name__ == "__main__":
    main()
