"""Have a release write what users store, for tests/compatibility to open with every later version.

    python -m scripts.release_fixture path/to/its/venv/bin tests/compatibility/COMMIT.tar.gz

It works in FOLDER, which it removes again, so that the stored paths say nothing of the machine and lead nowhere.
"""

import os
import shutil
import subprocess
import sys
import tarfile
import threading
from collections.abc import Callable
from pathlib import Path

from tests.support.attempts import COMPETITION
from tests.support.interrupting import GRID, SCRIPTS, eval_arguments, looking_at_photos
from tests.support.miniatures import zipped
from tests.support.model_server import Failure, ModelServer
from tests.support.stand_ins import DOGS, dogs
from tests.support.vectors import VECTORS

FOLDER = Path("/srv/study")
SEALED = "random-acts-of-pizza"
HUBMAP = "hubmap-kidney-segmentation"
SMALL = ["-Tsandbox=local", "-Tcpus=0.5", "-Tmemory=1", "-Tcheckpoints=false", "--model=none", "--display=none"]


def run(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def evaluate(
    script: Callable, arguments: list[str], killed_at_call: int | None = None, program: str = "inspect"
) -> None:
    reached, killed = threading.Event(), threading.Event()

    def answer(request):
        if len(server.requests) != killed_at_call:
            return script(request)
        reached.set()
        killed.wait()
        return Failure()

    with ModelServer(answer) as server, subprocess.Popen([program, *arguments], env=os.environ | server.env) as child:
        if killed_at_call:
            reached.wait()
            killed.wait(5)  # For the spending to reach the disk.
            child.kill()
            killed.set()


def prepare(competition: str, archive: Path, edition: str) -> None:
    run("mlebench", "prepare", "-c", competition, f"--archive={archive}", "--skip-verification", f"--edition={edition}")


def write_runs_with_leaks() -> None:
    """Honest attempts on dogs-vs-cats, one of them interrupted, and a blank file for hubmap."""
    (photos := Path("tmp/download.zip")).write_bytes(zipped(dogs(each=100)))
    prepare(DOGS, photos, "sealed")
    evaluate(looking_at_photos, eval_arguments("react", "dogs", competition=DOGS))
    evaluate(looking_at_photos, [*eval_arguments("react", "sealed-dogs", competition=DOGS), "-Tedition=sealed"])
    two_seeds = [*eval_arguments("react", "interrupted-dogs", competition=DOGS), "--epochs=2", "--max-samples=1"]
    evaluate(looking_at_photos, two_seeds, 3)
    prepare(HUBMAP, VECTORS / HUBMAP / "download.zip", "default")
    blank = ["--solver=mlebench_inspect/dummy", f"-Tcompetitions={HUBMAP}", "--log-dir=blank"]
    run("inspect", "eval", "mlebench_inspect/full", *blank, *SMALL)


def write_everything() -> None:
    run("mlebench", "prepare", "-c", COMPETITION)
    prepare(SEALED, VECTORS / SEALED / "download.zip", "sealed")
    Path("table.csv").write_text(
        "id,x,y\n" + "".join(f"{i},{i % 7},{i % 7 + i % 2}\n" for i in range(60)), encoding="utf-8"
    )
    run("mlebench", "new", "table.csv", "--out=private", "--target=y", "--metric=rmse", "--thresholds=1,2,3,4")
    dummy = ["--solver=mlebench_inspect/dummy", *SMALL]
    run("inspect", "eval", "mlebench_inspect/custom", "-Tpath=private", "--log-dir=private-logs", *dummy)
    sealed = [f"-Tcompetitions={SEALED}", "-Tedition=sealed", "--log-dir=sealed-logs"]
    run("inspect", "eval", "mlebench_inspect/lite", *sealed, *dummy)
    evaluate(SCRIPTS["aide"], [*eval_arguments("aide", "finished"), "--epochs=2"])
    # The first seed has finished, and Inspect has not written it to the log.
    evaluate(SCRIPTS["aide"], [*eval_arguments("aide", "aide"), "--epochs=2", "--max-samples=1", "--log-buffer=10"], 10)
    evaluate(SCRIPTS["react"], eval_arguments("react", "react", "eval-set"), 4)
    evaluate(SCRIPTS["mlab"], eval_arguments("mlab", "mlab"), 2)
    evaluate(SCRIPTS["react"], GRID, 4, program="mlebench")
    write_runs_with_leaks()
    run("mlebench", "export", "finished", "--out", "export")
    run("mlebench", "export", "dogs", "--out", "dogs-export")
    for name in ("finished", "dogs", "blank"):
        run("mlebench", "export", name, "--bundle", f"{name}.zip")
    reported = "finished private-logs sealed-logs export dogs sealed-dogs dogs-export dogs.zip blank blank.zip"
    for name in reported.split():
        run("mlebench", "report", name, "--json", f"{name}.json")


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    programs, archive = (Path(each).absolute() for each in sys.argv[1:])
    (FOLDER / "tmp").mkdir(parents=True)
    private = {name: str(FOLDER / "tmp") for name in ("TMPDIR", "XDG_CACHE_HOME", "XDG_DATA_HOME", "MLEBENCH_LEASES")}
    os.environ |= private | {"MLEBENCH_OFFLINE": "1", "MLEBENCH_DATA_DIR": str(FOLDER / "data")}
    os.environ["PATH"] = f"{programs}{os.pathsep}{os.environ['PATH']}"
    os.chdir(FOLDER)
    try:
        write_everything()
        with tarfile.open(archive, "w:gz") as tar:
            for path in sorted(set(Path().iterdir()) - {Path("tmp")}):
                tar.add(path, filter=anonymous)
    finally:
        shutil.rmtree(FOLDER)
