"""Telling the attempt and the log how far a solver has come."""

from contextlib import suppress

from inspect_ai.model import ModelOutput
from inspect_ai.solver import TaskState
from inspect_ai.util import LimitExceededError

from mlebench_inspect.attempts.code import restore_code, save_code
from mlebench_inspect.attempts.live import current_attempt
from mlebench_inspect.errors import SandboxError


class Files:
    """Keeps the agent's files in step with its record, so that a resumed agent finds what it remembers writing."""

    def __init__(self) -> None:
        self._attempt = current_attempt()
        self._version: str | None = None

    async def keep(self) -> str | None:
        """Save the submission if it has changed, and the code, whose hash this returns."""
        box = self._attempt.workspace
        try:
            state = await box.stat(box.paths.submission)
            if state and state.version != self._version and await self._attempt.snapshot():
                self._version = state.version
            return await save_code(box, self._attempt.recorder.artifacts)
        except SandboxError:  # The agent may have left no process free. Its next step can mend that.
            return None

    async def restore(self, code: str | None) -> None:
        if code:
            await restore_code(self._attempt.workspace, self._attempt.recorder.artifacts, code)


def count_steps_to(number: int) -> None:
    """After a crash, a solver's own record can be a few steps ahead of the attempt's."""
    meter = current_attempt().meter
    while meter.steps < number:
        meter.count_step()


def conclude(state: TaskState, words: str) -> TaskState:
    """End with a message that says what was done. No model wrote it, and it costs no tokens."""
    state.output = ModelOutput.from_content(str(state.model), words)
    with suppress(LimitExceededError):  # a limit on messages
        state.messages.append(state.output.message)
    return state
