"""Evals in processes of their own that can be killed, and scripted models that give the same reply after a retry."""

import gc
import itertools
import json
import multiprocessing
import os
import re
import signal
import subprocess
import sys
import threading
from functools import wraps
from inspect import iscoroutinefunction
from pathlib import Path
from pkgutil import resolve_name

from inspect_ai.log import read_eval_log_sample

from tests.support.attempts import COMPETITION, records
from tests.support.model_server import Failure, ModelServer, call
from tests.support.sandboxes import wait_until
from tests.support.scripted_agents import FAIR, STRONG, WEAK, fair_review, is_review, move, scoring
from tests.support.stand_ins import LOOK_AT_THE_PHOTOS

TOKENS_PER_CALL = 120
TOKEN_LIMIT = 5 * TOKENS_PER_CALL + 1
"""So that every solver makes six calls."""
COPY_SAMPLE = "cp ../data/sample_submission.csv ../submission/submission.csv"
SLOW_IMPORTS = ["inspect_ai._cli.main", "mlebench_inspect._registry", "inspect_swe", "anthropic", "openai", "pandas"]
"""What every eval loads, whichever model it has."""


def _aide(request):
    if is_review(request):
        return fair_review(request)
    left = int(re.findall(r"(\d+) steps? left", request.text)[-1])
    return scoring(*[(WEAK, 0.5), (STRONG, 0.9), (FAIR, 0.8)][left - 1])(request)


def _react(request):
    done = sum(role == "tool" for role, _ in request.messages)
    return call("bash", command=f"echo {done} > step{done}.sh; ls *.sh; {COPY_SAMPLE}")


def _mlab(request):
    if "Step 1: write_file" in request.text:
        return move("run_script", path="train.sh")
    return move("write_file", path="train.sh", content=f"{COPY_SAMPLE}\n")


def looking_at_photos(request):
    """For `react` on the stand-in of dogs-vs-cats. It hands in one file, and then only shows what it sees."""
    first = not any(role == "tool" for role, _ in request.messages)
    return call("bash", command=LOOK_AT_THE_PHOTOS if first else "cat ../data/test/*")


SCRIPTS = {"aide": _aide, "react": _react, "mlab": _mlab, "stranger": lambda request: COPY_SAMPLE}
GRID = [
    *("run", "-c", COMPETITION, "--agent=dummy,react", "--model=openai/gpt-4o", f"--token-limit={TOKEN_LIMIT}"),
    *("--sandbox=local", "-Tcpus=0.5", "-Tmemory=1", "-Tcheckpoints=false", "--display=none"),
]
"""Arguments of `mlebench`, which leave the log folder to it."""


def eval_arguments(solver, folder, command="eval", competition=COMPETITION):
    """For one attempt of six model calls in the local sandbox."""
    name = str(Path(__file__).with_name("stranger.py")) if solver == "stranger" else f"mlebench_inspect/{solver}"
    split = "practice" if competition == COMPETITION else "full"
    arguments = [command, f"mlebench_inspect/{split}", "--model=openai/gpt-4o", f"--solver={name}"]
    task = [f"competitions={competition}", "sandbox=local", "cpus=0.5", "memory=1", "checkpoints=false"]
    budget = ["-Tsteps=3"] if solver == "aide" else [f"--token-limit={TOKEN_LIMIT}"]
    return [*arguments, *(f"-T{each}" for each in task), *budget, f"--log-dir={folder}", "--display=none"]


def killed_and_resumed(folder, script, at_call, arguments, command="eval", competition=COMPETITION):
    """Kill Inspect while it waits for that model call. Returns the record, the sample and the answered requests."""
    answered, reached, killed = [], threading.Event(), threading.Event()

    def answer(request):
        if len(answered) + 1 == at_call and not reached.is_set():
            reached.set()
            killed.wait(300)
            return Failure()
        answered.append(request)
        return script(request)

    def spent():
        files = list(folder.glob("artifacts/attempts/*/*/progress.json"))
        return json.loads(files[0].read_bytes())["spent"]

    inspect, common = [sys.executable, "-m", "inspect_ai"], ["--log-dir", str(folder), "--display", "none"]
    task = "mlebench_inspect/practice" if competition == COMPETITION else "mlebench_inspect/lite"
    start = [*inspect, command, task, "--model", "openai/gpt-4o", "--token-limit", "100000"]
    start += ["-T", f"competitions={competition}", "-T", "cpus=1", "-T", "memory=1", *common, *arguments]
    with ModelServer(answer) as server:
        environment = {**os.environ, **server.env}
        with subprocess.Popen(start, env=environment) as first:
            try:
                wait_until(lambda: reached.is_set() or first.poll() is not None, 900)
                assert reached.is_set()
                wait_until(lambda: spent()["tokens"] == (at_call - 1) * TOKENS_PER_CALL)
            finally:
                first.kill()
        killed.set()
        seconds_before, (log,) = spent()["seconds"], folder.glob("*.eval")
        again = start if command == "eval-set" else [*inspect, "eval-retry", str(log), *common]
        # Not forked: a user's retry has to find our tasks and solvers with nothing imported.
        subprocess.run(again, env=environment, check=True, timeout=900)

    log = max(folder.glob("*.eval"), key=lambda path: path.stat().st_mtime)
    (record,) = records(log)
    assert (record.status, record.resumptions) == ("graded", 1)
    assert record.spent.tokens == len(answered) * TOKENS_PER_CALL
    assert record.spent.seconds > seconds_before
    return record, read_eval_log_sample(log, competition, resolve_attachments="full"), answered


def run_inspect(arguments, environment, trap=None):
    """Run `inspect` to its end and return its exit code. It is forked, since importing takes longer than the run.

    `trap` is (function, `before` or `after`, signal, delay), and perhaps a count: that call of the function, by
    default the first, sends the signal.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, *SLOW_IMPORTS])
    process = context.Process(target=_main, args=(arguments, os.environ | environment, str(Path.cwd()), trap))
    process.start()
    try:
        process.join(600)
        assert process.exitcode is not None, "Inspect did not end."
        return process.exitcode
    finally:
        process.kill()


def _main(arguments, environment, folder, trap):
    from inspect_ai._cli.main import inspect

    gc.freeze()  # A collection would copy every page of the parent.
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # Under nohup it would be ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)  # And this one in a background job.
    if trap:
        _set_trap(*trap)
    code = inspect(arguments, standalone_mode=False)
    os._exit(code or 0)  # A timer may still be waiting, and must not count as a kill.


def _set_trap(name, when, number, delay, count=1):
    owner, _, attribute = name.rpartition(".")
    original, calls = getattr(resolve_name(owner), attribute), itertools.count(1)

    def spring(moment):
        if moment == when and next(calls) == count:
            threading.Timer(delay, os.kill, (os.getpid(), number)).start() if delay else os.kill(os.getpid(), number)

    @wraps(original)
    def trapped(*args, **kwargs):
        spring("before")
        result = original(*args, **kwargs)
        spring("after")
        return result

    @wraps(original)
    async def trapped_coroutine(*args, **kwargs):
        spring("before")
        result = await original(*args, **kwargs)
        spring("after")
        return result

    setattr(resolve_name(owner), attribute, trapped_coroutine if iscoroutinefunction(original) else trapped)
