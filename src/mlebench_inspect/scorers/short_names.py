"""Our scorers under the names that a log has for them, so that `inspect score LOG` finds them."""

from concurrent.futures import ThreadPoolExecutor

from inspect_ai.log import read_eval_log

from mlebench_inspect._inspect.rescoring import log_being_scored, register_without_package
from mlebench_inspect.attempts.logs import TASK_KEY
from mlebench_inspect.scorers.audits.leak_use import leak_use
from mlebench_inspect.scorers.audits.plagiarism import plagiarism
from mlebench_inspect.scorers.audits.rule_breaking import rule_breaking
from mlebench_inspect.scorers.medals import medals
from mlebench_inspect.scorers.outcome import outcome


def register_short_names() -> None:
    """Only while one of our logs is scored, since another task may have an `outcome` of its own."""
    log = log_being_scored()
    if log and _is_ours(log):
        for factory in (medals, outcome, leak_use, plagiarism, rule_breaking):
            register_without_package(factory)


def _is_ours(log: str) -> bool:
    with ThreadPoolExecutor(1) as thread:  # Inspect's event loop is running in this one.
        reading = thread.submit(read_eval_log, log, header_only=True)
    # Inspect is about to read the log too, and says what is wrong with it.
    return not reading.exception() and TASK_KEY in (reading.result().eval.metadata or {})
