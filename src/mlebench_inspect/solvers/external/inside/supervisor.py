"""Runs in the sandbox. Serves the validator over HTTP, runs the agent, logs its output, and exits as it does.

Like the programs of `sandboxes/inside`, it needs only the standard library of Python 3.8.
"""

from __future__ import annotations

import contextlib
import json
import mmap
import os
import re
import select
import socket
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import IO

MAX_UPLOAD_BYTES = (2 << 30) + (1 << 16)  # the largest submission, and the form around it
MAX_LOG_BYTES = 10_000_000
_BRIDGE_SECONDS = 120
_USAGE = "Send the submission as the multipart field `file`, as `curl -F file=@submission.csv` does."


class RequestError(Exception):
    """Its arguments are a status and a reason."""


def keep_only_field(form: IO[bytes], boundary: bytes) -> None:
    """Cuts the form down to its field `file` where it lies: it can be larger than the memory that is left."""
    with mmap.mmap(form.fileno(), 0) as content:
        position = content.find(b"--" + boundary)
        while True:
            start = content.find(b"\r\n\r\n", position, position + (1 << 16)) + 4
            end = content.find(b"\r\n--" + boundary, start)
            if position < 0 or start < 4 or end < 0:
                raise RequestError(400, f"There is no file in the request. {_USAGE}")
            if re.search(rb'(?im)^content-disposition:.*;\s*name=("file"|file(;|\r))', content[position:start]):
                break
            position = end + 2
        content.move(0, start, end - start)
    form.truncate(end - start)


class Validator(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # or curl waits a second before it uploads
    script = ""
    scratch = ""

    def log_message(self, *_: object) -> None:
        pass

    def do_GET(self) -> None:
        if self.route() == "/health":
            self.answer(200, {"status": "running"})
        else:
            self.answer(404, {"error": "The routes are GET /health and POST /validate."})

    def do_POST(self) -> None:
        try:
            self.answer(200, {"result": self.validate()})
        except RequestError as error:
            self.answer(error.args[0], {"result": error.args[1], "error": error.args[1]})

    def validate(self) -> str:
        try:
            with tempfile.NamedTemporaryFile(dir=self.scratch, prefix=".upload-", suffix=".csv") as form:
                self.receive(form)
                boundary = self.headers.get_boundary()
                if self.route() != "/validate":
                    raise RequestError(404, "The routes are GET /health and POST /validate.")
                if not (boundary and form.tell()):
                    raise RequestError(400, f"The request is not a multipart form. {_USAGE}")
                keep_only_field(form, boundary.encode())
                verdict = subprocess.run(["sh", self.script, form.name], capture_output=True)
        except OSError as error:
            raise RequestError(500, f"The file could not be checked: {error.strerror}.") from None
        message = (verdict.stdout + verdict.stderr).decode(errors="replace").strip()
        if verdict.returncode not in (0, 1):
            raise RequestError(500, message)
        return message

    def receive(self, form: IO[bytes]) -> None:
        try:
            if self.headers.get("Transfer-Encoding", "").lower() == "chunked":
                while size := int(self.rfile.readline(1024).partition(b";")[0], 16):
                    self.copy(size, form)
                    self.rfile.readline(2)
                self.rfile.readline(2)
            else:
                self.copy(int(self.headers.get("Content-Length", "0")), form)
        except ValueError:
            raise RequestError(400, f"The request's length cannot be read. {_USAGE}") from None
        form.flush()

    def copy(self, size: int, form: IO[bytes]) -> None:
        if form.tell() + size > MAX_UPLOAD_BYTES:
            raise RequestError(413, "Submission is invalid. It is over 2 GiB.")
        while size > 0:
            block = self.rfile.read(min(size, 1 << 20))
            if not block:
                raise RequestError(400, "The upload broke off.")
            size -= form.write(block)

    def route(self) -> str:
        return self.path.partition("?")[0].rstrip("/")

    def answer(self, status: int, content: dict[str, str]) -> None:
        body = json.dumps(content).encode() + b"\n"
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(body)


def wait_for_bridge(port: int) -> bool:
    deadline = time.monotonic() + _BRIDGE_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=5):
            return True
        time.sleep(0.05)
    return False


def record(block: bytes, log: Path) -> None:
    """Keeps the latest 10 to 20 MB. A full disk, or an agent that clears its logs, must not end the run."""
    sys.stdout.buffer.write(block)
    sys.stdout.buffer.flush()
    with contextlib.suppress(OSError):
        with log.open("ab") as file:
            file.write(block)
        if log.stat().st_size > MAX_LOG_BYTES:
            log.replace(log.with_suffix(".earlier.log"))


def run(cmd: list[str], env: dict[str, str], log: Path) -> int:
    """In a session of its own, so that the agent's `kill 0` does not reach this process."""
    reader, writer = os.pipe()
    agent = subprocess.Popen(cmd, env=env, stdout=writer, stderr=writer, start_new_session=True)
    while agent.poll() is None:
        if select.select([reader], [], [], 0.1)[0]:
            record(os.read(reader, 1 << 16), log)
    if select.select([reader], [], [], 0)[0]:  # Not to its end: a child may hold the pipe open.
        record(os.read(reader, 1 << 20), log)
    return agent.returncode if agent.returncode >= 0 else 128 - agent.returncode


def main(
    cmd: list[str],
    env: dict[str, str],
    port: int,
    bridge_port: int,
    validator: str,
    scratch: str,
    log: str,
    not_started: str,
) -> int | str:
    Validator.script = validator
    Validator.scratch = scratch
    try:
        server = ThreadingHTTPServer(("127.0.0.1", port), Validator)
    except OSError as error:
        return (
            f"{not_started}The validator cannot listen on port {port}: {error.strerror}. This sandbox shares its "
            "host's ports: free that one and pass --max-samples 1, or use a sandbox with a network of its own."
        )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    if not wait_for_bridge(bridge_port):
        return f"{not_started}Inspect's model bridge was not listening after {_BRIDGE_SECONDS} s."
    variables = {**os.environ, **env}
    for name in ("no_proxy", "NO_PROXY"):  # A sandbox with a network may have been given a proxy.
        variables[name] = ",".join(filter(None, [variables.get(name), "localhost,127.0.0.1"]))
    return run(cmd, variables, Path(log))


if __name__ == "__main__":
    sys.exit(main(**json.loads(sys.argv[1])))
