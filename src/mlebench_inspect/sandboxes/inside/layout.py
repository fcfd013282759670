"""Makes the workspace's folders, so that an image needs nothing of ours."""

from __future__ import annotations

import contextlib
import json
import os
import pwd
import shlex
import sys


def give(folder: str, uid: int, gid: int) -> None:
    for parent, _, names in os.walk(folder):
        for path in (parent, *(os.path.join(parent, name) for name in names)):
            status = os.lstat(path)
            if (status.st_uid, status.st_gid) != (uid, gid):  # changing the owner copies a file out of the image
                os.lchown(path, uid, gid)


def furnish_machine(home: str, submission: str, uid: int, gid: int) -> None:
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        os.rmdir("/home/submission")
    if not os.path.lexists("/home/submission"):
        os.symlink(submission, "/home/submission")
    try:
        pwd.getpwuid(uid)
    except KeyError:
        with open("/etc/passwd", "a", encoding="utf-8") as file:
            file.write(f"agent{uid}:x:{uid}:{gid}::{home}:/bin/bash\n")
    # A login shell, which Inspect's bash tool starts, would forget the image's PATH.
    os.makedirs("/etc/profile.d", exist_ok=True)
    with open("/etc/profile.d/zz-image-path.sh", "w", encoding="utf-8") as file:
        file.write(f"export PATH={shlex.quote(os.environ['PATH'])}:$HOME/.local/bin\n")


def add_own_name() -> None:
    """With no network an engine leaves the machine's name out of /etc/hosts, and torchrun cannot look it up."""
    name = os.uname().nodename
    with contextlib.suppress(OSError), open("/etc/hosts", "a+", encoding="utf-8", errors="replace") as file:
        file.seek(0)
        if not any(name in line.partition("#")[0].split() for line in file):
            file.write(f"\n127.0.0.1 {name}\n")


def teach_cpu_count(home: str) -> None:
    """Before Python 3.13, `os.cpu_count()` and so every worker pool counts the host's CPUs, whatever it is told."""
    folder = "{}/.local/lib/python{}.{}/site-packages".format(home, *sys.version_info)
    os.makedirs(folder, exist_ok=True)
    with open(f"{folder}/cpu-count.pth", "w", encoding="utf-8") as file:
        file.write(
            "import os; os.cpu_count = lambda real=os.cpu_count, os=os: "
            "int(told) if (told := os.environ.get('PYTHON_CPU_COUNT', '')).isdigit() else real()\n"
        )


def main(writable: list[str], data: str, home: str, submission: str, agent: list[int] | None, isolated: bool) -> None:
    for folder in (*writable, data):
        os.makedirs(folder, exist_ok=True)
    if isolated:
        teach_cpu_count(home)
    if agent:
        furnish_machine(home, submission, *agent)
        add_own_name()
        for folder in writable:
            give(folder, *agent)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
