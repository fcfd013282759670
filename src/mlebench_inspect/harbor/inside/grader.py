"""The program of a task's verifier. It lies beside `code/` and `data/`, which hold the package and the answers.

    grader.py verify FILE FOLDER [RECEIPT]   write the rewards for FILE into FOLDER
    grader.py serve SOCKET                   tell the agent's `validator.py` whether a file is valid
    grader.py load                           fail unless the competition's code can be imported

Each file is read by a process of its own, `grader.py grade FILE` or `grader.py validate FILE`, which may be killed.
"""

import hashlib
import json
import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from mlebench_inspect._util.atomic import write_atomically
from mlebench_inspect.benchmark.grade import Report, grade_prepared, map_back, validate
from mlebench_inspect.benchmark.prepared import Prepared, locate
from mlebench_inspect.benchmark.training import reward
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.grading.limits import MAX_SUBMISSION_BYTES
from mlebench_inspect.grading.medals import earned

TASK_FORMAT = 1
SETTINGS = "grader.json"
_HERE = Path(__file__).absolute().parent
_OVERSIZED = 10
"""A file that is this many times larger than the answers and the sample is to blame if it cannot be graded."""
_TOO_LARGE = "The file is too large to be graded. Write only what the sample submission asks for."
_OUT_OF_MEMORY = 3
_SILENT_SECONDS = 60


def _settings() -> dict[str, Any]:
    settings = json.loads((_HERE / SETTINGS).read_bytes())
    if settings["format"] != TASK_FORMAT:
        raise MlebenchError(f"This task is in format {settings['format']}, and its grader is not. Export it again.")
    return settings


def _prepared() -> Prepared:
    prepared = locate(_settings()["competition"], _HERE / "data")
    if prepared.manifest is None:  # Nothing else would notice that the answers have changed.
        raise MlebenchError(f"The manifest in {prepared.root} is missing. Export the task again.")
    try:
        prepared.check_answers()
    except MlebenchError as error:  # Its advice is for a host's data folder.
        raise MlebenchError(f"The answers in {prepared.root} are damaged. Export the task again.") from error
    return prepared


def _grade(file: Path) -> dict[str, Any]:
    """As our host does: a file that was made on shuffled items first gets the reference's ids."""
    prepared = _prepared()
    hiding = prepared.competition.hiding
    if not (hiding and hiding.shuffle):
        return grade_prepared(file, prepared).to_json()
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(shutil.copyfile(file, Path(folder, "submission.csv")))
        map_back(copy, prepared)
        return grade_prepared(copy, prepared).to_json()


class _TooLargeError(Exception):
    """The file took all the time or memory, through its own size."""


def _in_subprocess(job: str, file: Path, prepared: Prepared) -> Any:
    command = [sys.executable, "-P", __file__, job, str(file)]
    try:
        ended = subprocess.run(command, stdout=subprocess.PIPE, timeout=_settings()["seconds"], check=False)
    except subprocess.TimeoutExpired:
        cause = "ran out of time"
    else:
        if ended.returncode == 0:
            result = json.loads(ended.stdout.splitlines()[-1])
            # `grade_prepared` turns every exception into a report.
            if job == "validate" or result["status"] != "error" or "MemoryError" not in result["error"]:
                return result
        elif ended.returncode not in (-signal.SIGKILL, _OUT_OF_MEMORY):
            raise MlebenchError(f"The grader ended with status {ended.returncode}.")
        cause = "ran out of memory"
    usual_size = max(prepared.answers.stat().st_size, prepared.sample_submission.stat().st_size)
    if file.stat().st_size > _OVERSIZED * usual_size:
        raise _TooLargeError
    raise MlebenchError(f"The grader {cause} on a file of the usual size. Raise the verifier's limits.")


def _report(file: Path) -> Report:
    prepared = _prepared()
    if not os.path.lexists(file):
        return Report.of(prepared.competition, file, "no_submission", error="There is no submission.")
    status = file.lstat()
    if not stat.S_ISREG(status.st_mode):  # A link could lead to the answers.
        return Report.of(prepared.competition, file, "invalid", error="The submission must be a regular file.")
    if status.st_size > MAX_SUBMISSION_BYTES:
        return Report.of(prepared.competition, file, "invalid", error=_TOO_LARGE)
    try:
        return Report(**_in_subprocess("grade", file, prepared))
    except _TooLargeError:
        return Report.of(prepared.competition, file, "invalid", error=_TOO_LARGE)


def _require_arrival(file: Path, receipt: Path) -> None:
    """Raise unless the file is as `hand_in.sh` saw it in the agent's container."""
    if not receipt.is_file():
        raise MlebenchError(
            "Nothing came from the agent's container. It may have been lost. "
            "A trainer must run the task's collect step, and copy its artifacts to a separate verifier."
        )
    found = "none"
    if file.is_file():
        with file.open("rb") as content:
            found = hashlib.file_digest(content, "sha256").hexdigest()
    if receipt.read_text(encoding="utf-8").split()[:1] != [found]:
        raise MlebenchError("The submission did not reach the verifier whole. Check the host's free disk space.")


def _verify(file: Path, folder: Path, receipt: Path | None = None) -> None:
    if receipt:
        _require_arrival(file, receipt)
    report = _report(file)
    fields = report.to_json()
    value = reward(report.status, fields)
    if value is None:
        raise MlebenchError(report.error or "The medal table has no percentiles.")
    # Trainers read the key `reward`, and take any others as metrics. Harbor accepts only numbers.
    rewards = {"reward": value, **earned(report.status, fields)}
    del rewards["percentile"]  # the reward again, from 0 to 100
    if report.score is not None:
        rewards["signed_score"] = -report.score if report.is_lower_better else report.score
    write_atomically(folder / "report.json", json.dumps(fields, indent=2) + "\n")
    write_atomically(folder / "reward.json", json.dumps(rewards) + "\n")
    print(f"{report.status}, with a reward of {value:g}. {report.error or ''}")


def _answer(connection: socket.socket) -> dict[str, Any]:
    """The agent sends a file's bytes and never its name, which could be that of a file here."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "submission.csv")
        with file.open("wb") as received:
            while chunk := connection.recv(1 << 20):
                received.write(chunk)
                if received.tell() > MAX_SUBMISSION_BYTES:
                    return {"problem": _TOO_LARGE}
        try:
            return {"problem": _in_subprocess("validate", file, _prepared())}
        except _TooLargeError:
            return {"problem": _TOO_LARGE}
        except MlebenchError as fault:
            print(fault, file=sys.stderr)  # It is not for the agent, as it may speak of the answers.
            return {}


def _serve(path: Path) -> None:
    path.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(path))
        path.chmod(0o666)
        server.listen()
        while True:
            connection, _ = server.accept()
            with connection, suppress(OSError):
                connection.settimeout(_SILENT_SECONDS)
                connection.sendall(json.dumps(_answer(connection)).encode())


def main(job: str, *paths: Path) -> None:
    if job == "verify":
        _verify(*paths)
    elif job == "serve":
        _serve(*paths)
    elif job == "grade":
        print("\n" + json.dumps(_grade(*paths)))  # A plug-in may have printed half a line.
    elif job == "validate":
        print("\n" + json.dumps(validate(paths[0], _settings()["competition"], _HERE / "data")))
    elif job == "load":
        locate(_settings()["competition"], _HERE / "data")
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    try:
        main(sys.argv[1], *map(Path, sys.argv[2:]))
    except MemoryError:
        sys.exit(_OUT_OF_MEMORY)
    except MlebenchError as error:
        sys.exit(f"No reward, because of a fault that is not the agent's. {error}")
