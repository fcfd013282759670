"""Starts a command apart from this call unless it has been started, waits a little, and prints its result or `null`.

A call can therefore be repeated or broken off without harm. Standard input has the command as JSON, or `null`
once the caller knows that it has started.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import shutil
import subprocess
import sys
import time

_RESULT_BYTES = 8 << 20  # taken beforehand, since the command may fill the disk
_ABANDONED_SECONDS = 3600


def is_abandoned(folder: str, caller: int | None) -> bool:
    """`caller` is Inspect's process, where that is on this machine."""
    try:
        if caller:
            os.kill(caller, 0)
            return False
        return time.time() - os.path.getmtime(folder) > _ABANDONED_SECONDS
    except OSError as error:
        return not isinstance(error, PermissionError)


def supervise(folder: str, cmd: list[str], given: bytes | None, caller: int | None) -> None:
    process = subprocess.Popen(cmd, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    while True:
        try:
            stdout, stderr = process.communicate(given, timeout=2)
            break
        except subprocess.TimeoutExpired:
            given = None
            if is_abandoned(folder, caller):
                process.terminate()
    code = process.returncode if process.returncode >= 0 else 128 - process.returncode
    texts = {"stdout": stdout.decode(errors="replace"), "stderr": stderr[-2000:].decode(errors="replace")}
    with open(f"{folder}/result", "r+", encoding="utf-8") as file:
        json.dump({"returncode": code, **texts}, file)
        file.truncate()


def start(folder: str, cmd: list[str], given: bytes, caller: int | None) -> None:
    """The supervisor holds the lock on the folder for as long as it lives."""
    lock = os.open(folder, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    with open(f"{folder}/result", "wb") as file:
        file.write(bytes(_RESULT_BYTES))
    if os.fork() == 0:
        try:
            os.setsid()
            for descriptor in range(3):
                os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
            supervise(folder, cmd, given, caller)
        finally:
            os._exit(0)
    os.close(lock)


def result(folder: str, wait: float) -> dict | None:
    os.utime(folder)
    lock = os.open(folder, os.O_RDONLY)
    deadline = time.monotonic() + wait
    while time.monotonic() < deadline:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.02)
            continue
        with contextlib.suppress(OSError, ValueError), open(f"{folder}/result", encoding="utf-8") as file:
            return json.load(file)
        return {"returncode": 137, "stdout": "", "stderr": ""}  # the supervisor was killed
    return None


def main(folder: str, wait: float, begin: dict | None) -> dict | str | None:
    if begin:
        for finished in begin["forget"]:
            shutil.rmtree(finished, ignore_errors=True)
        try:
            os.mkdir(folder)
            start(folder, begin["cmd"], begin["input"].encode(), begin["caller"])
        except FileExistsError:
            pass
        except OSError:
            shutil.rmtree(folder, ignore_errors=True)
            return "no room"
    return result(folder, wait)


if __name__ == "__main__":
    print(json.dumps(main(begin=json.load(sys.stdin), **json.loads(sys.argv[1]))))
