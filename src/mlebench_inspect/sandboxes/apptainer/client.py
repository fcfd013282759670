"""Has `init.py` run one command: `client.py SOCKET CWD ENV_JSON CMD...`, or `client.py SOCKET` to end all.

A script, started for every command, and so with few imports. It copies the streams rather than handing them over,
so that no file of the host is ever open in the sandbox.
"""

import json
import os
import select
import socket
import sys
import threading
import time

NO_ANSWER = 255
_LINGER_SECONDS = 1  # for streams that a process in the background keeps open


def copy(source: int, destination: int) -> bool:
    """One block; false at the end of the stream."""
    rest = block = os.read(source, 1 << 20)
    while rest:
        rest = rest[os.write(destination, rest) :]
    return bool(block)


def feed(pipe: int) -> None:
    try:
        while copy(0, pipe):
            pass
    except BrokenPipeError:
        pass
    os.close(pipe)


def pass_on(outputs: dict[int, int], also: list[int], seconds: float | None) -> list[int]:
    ready = select.select([*outputs, *also], [], [], seconds)[0]
    for pipe in outputs.keys() & ready:
        if not copy(pipe, outputs[pipe]):
            del outputs[pipe]
    return ready


def main(descriptor: str, *request: str) -> int:
    ours, theirs = socket.socketpair()
    stdin, into = os.pipe()
    out, stdout = os.pipe()
    err, stderr = os.pipe()
    sent = [theirs.detach(), stdin, stdout, stderr]
    with socket.socket(fileno=int(descriptor)) as init:
        socket.send_fds(init, [b"."], sent)
    for each in sent:
        os.close(each)
    fields = {"cwd": request[0], "env": json.loads(request[1]), "cmd": request[2:]} if request else None
    ours.sendall(json.dumps(fields).encode() + b"\n")

    threading.Thread(target=feed, args=(into,), daemon=True).start()
    outputs = {out: 1, err: 2}
    while ours.fileno() not in pass_on(outputs, [ours.fileno()], None):
        pass
    code = ours.recv(1)
    pass_on(outputs, [], 0)
    deadline = time.monotonic() + _LINGER_SECONDS
    while outputs:
        left = deadline - time.monotonic()
        if left <= 0:
            break
        pass_on(outputs, [], left)
    return code[0] if code else NO_ANSWER


if __name__ == "__main__":
    try:
        os._exit(main(*sys.argv[1:]))
    except ConnectionError:
        os._exit(NO_ANSWER)
