"""Frees the files that a failed script left in /dev/shm, where they would take memory from every later one.

A file does not say who made it. A new one counts as the script's if the script was seen with it open for writing or,
where /dev/shm is the sandbox's alone, if the agent's other processes have written too little to have made it.

### Files left in shared memory

When a command times out, is killed or exits with an error, the files that it made in `/dev/shm` are removed, and its
output says so. A file stays if it was there before, if a live process has it open or mapped, or in case of doubt.

- If the command ran alone, all new files are removed.
- If it ran beside a background job, those are removed that it was seen writing, or that are larger than all that the
  job wrote meanwhile.
- If it was a background job, or ran while another command or a job ended, only those that it was seen writing are.
- The same holds where `/dev/shm` is the host's, as in the local sandbox or with `ipc: host`. There, folders that
  existed before are left alone.

Open files are looked at up to 50 times a second, so a small file that is closed at once may not be seen. Scripts that
an outside agent or a coding agent starts and kills itself are not followed, except `aideml`'s.
"""

from __future__ import annotations

import contextlib
import json
import math
import mmap
import os
import stat
import time
from collections.abc import Iterator

FOLDER = os.path.realpath("/dev/shm")
_HARNESS = (b"\0-I\0-S\0", b"inspect-sandbox-tools")
"""What marks the command lines of our own programs and of Inspect's."""
_PAUSE_FOR_EACH_LOOK = 20  # so that looking takes a twentieth of a CPU at most


def read(pid: int, name: str) -> bytes:
    with contextlib.suppress(OSError), open(f"/proc/{pid}/{name}", "rb") as file:
        return file.read()
    return b""


def stat_fields(pid: int) -> list[bytes]:
    """Those of /proc/PID/stat from the state on."""
    return read(pid, "stat").rpartition(b")")[2].split()


def parents() -> dict[int, int]:
    """The parent of each of this user's processes."""
    found = {}
    with contextlib.suppress(OSError):
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            with contextlib.suppress(OSError, IndexError):
                if os.stat(f"/proc/{pid}").st_uid == os.getuid():
                    found[pid] = int(stat_fields(pid)[1])
    return found


def descendants(top: int, parent_of: dict[int, int]) -> set[int]:
    found: set[int] = set()
    latest = {top}
    while latest:
        latest = {pid for pid, parent in parent_of.items() if parent in latest} - found
        found |= latest
    return found


def held_by(pid: int) -> Iterator[tuple[int, bool]]:
    """The inode of each thing in the folder that the process has open or mapped, and whether it may write to it."""
    links = [f"/proc/{pid}/cwd"]
    with contextlib.suppress(OSError):
        links += [f"/proc/{pid}/fd/{name}" for name in os.listdir(f"/proc/{pid}/fd")]
    for link in links:
        with contextlib.suppress(OSError):
            if os.readlink(link).startswith(f"{FOLDER}/"):
                yield os.stat(link).st_ino, bool(os.lstat(link).st_mode & stat.S_IWUSR)
    for line in read(pid, "maps").splitlines():
        if f" {FOLDER}/".encode() in line:
            fields = line.split()
            yield int(fields[4]), fields[1] == b"rw-s"


def bytes_written(pid: int) -> float:
    """At most this much was written by the process and its finished children, directly or through a mapping."""
    counts = read(pid, "io").split()
    fields = stat_fields(pid)
    if not fields or fields[0] == b"Z":
        return 0
    if b"wchar:" not in counts:
        return math.inf
    page_faults = int(fields[7]) + int(fields[8])
    return int(counts[counts.index(b"wchar:") + 1]) + page_faults * mmap.PAGESIZE


def other_jobs() -> dict[str, float]:
    """How much each of the agent's other trees of processes has written, by the id of its top."""
    parent_of = parents()
    others = set()
    # The first process is the engine's, and its counts take in those of every orphan.
    for pid in parent_of.keys() - descendants(os.getpid(), parent_of) - {1}:
        command = read(pid, "cmdline")
        if command and not any(mark in command for mark in _HARNESS):
            others.add(pid)
    jobs = {}
    for top in others:
        if parent_of[top] not in others:
            members = others & {top, *descendants(top, parent_of)}
            jobs[str(top)] = sum(map(bytes_written, members))
    return jobs


def listing(folder: str, skipped: set[str]) -> Iterator[os.DirEntry]:
    """Everything below the folder, and what a folder holds before the folder itself."""
    with contextlib.suppress(OSError, RecursionError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.path not in skipped:
                if entry.is_dir(follow_symlinks=False):
                    yield from listing(entry.path, skipped)
                yield entry


class Leftovers:
    """Follows the script that this process is about to start.

    Args:
        note: Where /dev/shm is the sandbox's alone, a file in a folder that has one for each running script.
            It holds what `recover` needs if this process is killed.
    """

    def __init__(self, note: str | None = None) -> None:
        self.note = note
        self.skipped: set[str] = set()
        self.old: dict[str, int] = {}
        self.jobs: dict[str, float] = {}
        self.notes_changed: int | None = None
        self.written: set[int] = set()
        self.next_look = 0.0

    def begin(self) -> None:
        if not self.note:
            # What is there may be the host's or another attempt's, and so may whatever appears inside it.
            with contextlib.suppress(OSError):
                self.skipped = {os.path.join(FOLDER, name) for name in os.listdir(FOLDER)}
            return
        self.old = {entry.path: entry.inode() for entry in listing(FOLDER, self.skipped)}
        self.jobs = other_jobs()
        with contextlib.suppress(OSError):
            os.makedirs(os.path.dirname(self.note), exist_ok=True)
            with open(self.note, "w", encoding="utf-8") as file:
                self.notes_changed = os.stat(os.path.dirname(self.note)).st_mtime_ns
                json.dump([self.old, self.jobs, self.notes_changed], file)

    def look(self, last: bool = False) -> None:
        """Notes which new files the script is writing. Call it often, and with `last` before killing the script."""
        began = time.monotonic()
        if began < self.next_look and not last:
            return
        if any(entry.inode() not in self.written for entry in self._new()):
            for pid in descendants(os.getpid(), parents()):
                self.written.update(inode for inode, writing in held_by(pid) if writing)
            if self.note:
                self.jobs = {**dict.fromkeys(other_jobs(), 0), **self.jobs}
        self.next_look = began + _PAUSE_FOR_EACH_LOOK * (time.monotonic() - began)

    def remove(self) -> str:
        """Removes the script's files, except those that a process still uses. Returns a line for the agent, if any."""
        new = self._new()
        if not new:
            return ""
        by_others = self._written_by_others()
        in_use = {inode for pid in parents() for inode, _ in held_by(pid)}
        removed = 0
        for entry in new:
            with contextlib.suppress(OSError):
                status = entry.stat(follow_symlinks=False)
                if status.st_ino in in_use or status.st_uid != os.getuid():
                    continue
                if stat.S_ISDIR(status.st_mode):
                    if by_others <= 0:
                        os.rmdir(entry.path)
                elif status.st_ino in self.written or min(status.st_size, status.st_blocks * 512) > by_others:
                    os.unlink(entry.path)
                    removed += 1
        if not removed:
            return ""
        return f"\n[Files that this command left in /dev/shm were removed to free memory: {removed:,}]\n"

    def had_company(self) -> bool:
        """Whether anything else of the agent's may have worked while the script ran."""
        return self._written_by_others() > 0

    def end(self) -> None:
        if self.note:
            with contextlib.suppress(OSError):
                os.unlink(self.note)

    def _new(self) -> list[os.DirEntry]:
        """Neither a file that was renamed nor one that replaced another is new."""
        inodes = set(self.old.values())
        entries = listing(FOLDER, self.skipped)
        return [entry for entry in entries if entry.path not in self.old and entry.inode() not in inodes]

    def _written_by_others(self) -> float:
        """The most that anything but the script can have written since it began, or -1 if nothing else ran."""
        if not self.note:
            return math.inf
        try:
            another_script_ran = os.stat(os.path.dirname(self.note)).st_mtime_ns != self.notes_changed
        except OSError:
            return math.inf
        jobs = other_jobs()
        if another_script_ran or self.jobs.keys() - jobs.keys() or math.inf in (*jobs.values(), *self.jobs.values()):
            return math.inf
        if not jobs:
            return -1
        return sum(abs(total - self.jobs.get(top, 0)) for top, total in jobs.items())


def recover(note: str) -> str:
    """Does what `Leftovers.remove` would have done, after the process that wrote the note was killed."""
    leftovers = Leftovers(note)
    said = ""
    with contextlib.suppress(OSError, ValueError), open(note, encoding="utf-8") as file:
        leftovers.old, leftovers.jobs, leftovers.notes_changed = json.load(file)
        said = leftovers.remove()
    leftovers.end()
    return said
