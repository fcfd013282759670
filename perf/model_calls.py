"""What it costs to save a changed submission before a model call returns.

The scripted model takes a fixed time for each reply. The baseline is the same call in an attempt that has named its
submission, where nothing is checked.
Run: python perf/model_calls.py [--sandbox local] [--calls 20] [--reply-seconds 1]
"""

import argparse
import os
import statistics
import tempfile
import time

import anyio
import inspect_ai
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.solver import solver
from inspect_ai.util import registry_create
from search import COMPETITION

from mlebench_inspect import current_attempt


@solver
def timing(calls: int, seconds: dict[str, float]):
    async def solve(state, generate):
        attempt = current_attempt()
        sample = attempt.data.sample_submission.read_text()

        async def measure(case: str, changing: bool = False) -> None:
            times = []
            for number in range(calls):
                if changing:
                    text = sample.replace("0.5", f"0.5{number}", 1)
                    await attempt.workspace.env.write_file(attempt.workspace.paths.submission, text)
                began = time.monotonic()
                await get_model().generate("Think.")
                times.append(time.monotonic() - began)
            seconds[case] = statistics.median(times)

        await measure("no submission yet")
        await measure("a new submission before each call", changing=True)
        await measure("an unchanged submission")
        await attempt.choose(attempt.chosen)
        await measure("baseline")
        return state

    return solve


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sandbox", default="docker")
    parser.add_argument("--calls", type=int, default=20)
    parser.add_argument("--reply-seconds", type=float, default=1)
    options = parser.parse_args()

    async def reply(*request) -> ModelOutput:
        await anyio.sleep(options.reply_seconds)
        output = ModelOutput.from_content("scripted", "Hm.")
        output.usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)
        return output

    seconds: dict[str, float] = {}
    arguments = {"competitions": COMPETITION, "sandbox": options.sandbox, "cpus": 1, "memory": 1, "checkpoints": False}
    with tempfile.TemporaryDirectory() as folder:
        (log,) = inspect_ai.eval(
            registry_create("task", "mlebench_inspect/practice", **arguments),
            solver=timing(options.calls, seconds),
            model=get_model("mockllm/scripted", custom_outputs=reply),
            log_dir=folder,
            display="none",
        )
        assert log.status == "success", log.error
    baseline = seconds.pop("baseline")
    print(f"A call takes {baseline:.3f} s with no check, at a load of {os.getloadavg()[0]:.1f}.")
    for case, taken in seconds.items():
        print(f"{case}: {taken - baseline:+.3f} s")


if __name__ == "__main__":
    main()
