"""`mlebench export --trajectories` on made-up attempts, and on ten times as many.

Half are one conversation of 50 turns, and half a search of 50 nodes. What grows in memory is each attempt's result, and
the summaries of one log, which Inspect reads whole.
Run from the checkout: python -m perf.trajectories [--attempts N] [--per-log N]
"""

import argparse
import multiprocessing
import random
import tempfile
from pathlib import Path

from perf.reports import measure

COMPETITION = "spaceship-titanic"
MOST_TIME, MOST_MEMORY = 12, 1.2


def fabricate(folder: Path, attempts: int, per_log: int, steps: int) -> None:
    """Half of the attempts are one conversation of `steps` turns, and half a search of as many nodes."""
    from inspect_ai.model import ChatMessageAssistant, ChatMessageTool, ChatMessageUser
    from inspect_ai.tool import ToolCall, ToolInfo

    from mlebench_inspect.attempts.record import SearchNode
    from tests.support.logs import attempt, spent, write_log
    from tests.support.trajectories import in_node, model_call

    rng = random.Random(0)
    words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 9))) for _ in range(3000)]

    def text(length: int) -> str:
        return " ".join(rng.choices(words, k=length // 6))

    messages = [ChatMessageUser(content=text(8000))]
    tools = [ToolInfo(name="bash", description=text(500))]
    events = {"engineer": [], "aide": []}
    for number in range(1, steps + 1):
        reply = ChatMessageAssistant(content=text(300), tool_calls=[ToolCall(str(number), "bash", {"cmd": text(1000)})])
        events["engineer"].append(model_call(messages, reply, tools))
        messages += [reply, ChatMessageTool(content=text(2000), tool_call_id=str(number))]
        events["aide"] += in_node(number, model_call([ChatMessageUser(content=text(8000))], text(3000)))

    def made_up(seed: int):
        history = [(number / steps, rng.uniform(0.7, 0.82)) for number in range(steps)]
        usual = {"parent": None, "stage": "draft", "buggy": False, "spent": spent(1)}
        search = [
            SearchNode(number=number, plan=text(300), test_score=score, submission=rng.randbytes(32).hex(), **usual)
            for number, (_, score) in enumerate(history, 1)
        ]
        return attempt(COMPETITION, seed, "gold", history, search=search)

    for solver, calls in events.items():
        for first in range(0, attempts // 2, per_log):
            records = [made_up(seed + 1) for seed in range(min(per_log, attempts // 2 - first))]
            write_log(folder / f"{solver}-{first}.eval", records, solver=solver, events=calls)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--attempts", type=int, default=100, help="in the smaller export")
    parser.add_argument("--per-log", type=int, default=500, help="the most attempts in one log")
    parser.add_argument("--steps", type=int, default=50, help="turns or nodes, and snapshots, in each attempt")
    options = parser.parse_args()
    results = []
    for attempts in (options.attempts, 10 * options.attempts):
        with tempfile.TemporaryDirectory() as scratch:
            logs, lines = Path(scratch, "logs"), Path(scratch, "lines.jsonl")
            # In a process of its own, because a child's peak memory starts from its parent's.
            maker = multiprocessing.Process(target=fabricate, args=(logs, attempts, options.per_log, options.steps))
            maker.start()
            maker.join()
            seconds, cpu, megabytes = measure("-m", "mlebench_inspect", "export", logs, "--trajectories", lines)
            with lines.open("rb") as file:
                written = f"{sum(1 for _ in file):7,} lines of {lines.stat().st_size / 2**20:4.0f} MB in all"
        print(f"{attempts:6,} attempts {written} {seconds:6.1f} s {cpu:6.1f} s of CPU {megabytes:6.0f} MB", flush=True)
        results.append((seconds, cpu, megabytes))
    time, cpu, memory = (large / small for small, large in zip(*results, strict=True))
    print(f"time {time:.1f}× (at most {MOST_TIME}×), CPU {cpu:.1f}×, memory {memory:.2f}× (at most {MOST_MEMORY}×)")
    if time > MOST_TIME or memory > MOST_MEMORY:
        raise SystemExit("The export grows faster than it should.")


if __name__ == "__main__":
    main()
