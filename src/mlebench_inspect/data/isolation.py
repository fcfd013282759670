"""Running work in a process of its own, so that it has a core and running out of memory ends nothing else."""

import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import TypeVar

from mlebench_inspect.errors import MlebenchError

Result = TypeVar("Result")


def in_own_process(work: Callable[[], Result]) -> Result:
    """`work` and its result must pickle. The process ends with this one."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_serve, args=(work, sender), daemon=True)
    with receiver:
        with sender:
            child.start()
        try:
            result, error = receiver.recv()
        except EOFError:
            child.join()
            raise MlebenchError(
                f"The process ended with code {child.exitcode}, most likely for lack of memory. "
                "Try this competition alone, with --jobs 1."
            ) from None
    child.join()
    if error:
        raise error
    return result


def _serve(work: Callable[[], object], sender: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        sender.send((work(), None))
    except (MlebenchError, OSError, MemoryError) as error:
        sender.send((None, error))
    except Exception:
        sender.send((None, RuntimeError(traceback.format_exc())))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
