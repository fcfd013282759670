"""The one owner of an attempt: `running`, then `ended`, then `graded`. Each step can be repeated without harm.

1. Inspect calls in. Every hook is a short call into the launch or the attempt (tasks/hooks.py).
2. The launch starts. A retry finds its store, or stops. An invalidated attempt is set aside, and one that has ended
   gets no sandbox (tasks/launch.py, retries.py).
3. `start` gives the sandbox the instructions, and on a retry the saved files. The record is stored as `running`.
4. The clock starts, and Inspect's limits are charged with what was spent before (budget.py).
5. `watch` stores the spending, the submission and the code as the solver works (saving.py, snapshots.py,
   submission_files.py).
6. `stop` makes the spending final, ends the agent's processes, saves the last files and frees the hardware.
7. `end` stores the record as `ended`. After an error or an interruption it stays `running`, and a retry goes back to 3.
8. The result is graded, and then the snapshots and search nodes. The record is stored as `graded`, and copied into the
   log (scorers/grading.py).

### When an attempt is an error

An attempt ends as `error`, and a retry resumes it, if:

- the data is missing or damaged, or a GPU is not visible. That is found before any model call.
- the container dies. The solver is stopped within seconds, and the cause is recorded.
- the model's server fails until the retries or the time run out. The retry gives back the time of that outage.
- the account has no credit, or the server drops the prompt or keeps declining.
- the solver raises an exception, or catches the server's last failure and returns. In the second case the error is
  final if the resumed solver returns without calling the model.
- the host cannot write to the store or to its temporary folder, because the disk is full, over quota, read-only or
  failing. The solver is stopped at the first write that fails, and no further model call is sent.
- a public or an added file is lost, or changes its size, while the attempt runs.

These are errors only if the attempt leaves no valid file:

- The sandbox's disk was full. The record has a note in any case.
- A crash came after the budget was spent and before the last files were saved. The last snapshot is graded, with a
  note.
- A crash came while the first valid submission may have been unsaved, and a retry has resumed the attempt. Until a
  valid file is saved, the store notes each command that ends and each change that is seen, until the sandbox has been
  checked. A file that a running process writes in the last fraction of a second can still go unnoticed.

An error marks the log as failed, so that a retry takes it up. Its record has the grade of its last saved file.

### The sandbox during grading

The sandbox is removed before grading. With a scorer of your own or `--no-sandbox-cleanup` it stays, idle, and only its
lease on this host's hardware is given up. A pod or a cloud sandbox then keeps its hardware until scoring is over.
"""

import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path

import anyio
from anyio.to_thread import run_sync
from inspect_ai.event import ErrorEvent, Event, SampleLimitEvent, SandboxEvent, SpanBeginEvent, ToolEvent
from inspect_ai.util import LimitExceededError, SandboxUnavailableError
from pydantic import BaseModel

from mlebench_inspect._inspect.errors import is_cancellation
from mlebench_inspect._inspect.events import SCORERS_SPAN
from mlebench_inspect._util.durations import describe_seconds
from mlebench_inspect._util.text import listed, storable
from mlebench_inspect.attempts.budget import Meter, hold_clock
from mlebench_inspect.attempts.conditions import Conditions, changed_conditions
from mlebench_inspect.attempts.instructions import (
    describe_restored,
    join_instructions,
    write_restart_notice,
    write_rules,
)
from mlebench_inspect.attempts.record import AttemptRecord, SearchNode, Spent
from mlebench_inspect.attempts.saving import HostDiskError, Saver
from mlebench_inspect.attempts.snapshots import Snapshots
from mlebench_inspect.attempts.store import AttemptStore, Logged
from mlebench_inspect.attempts.submission_files import DROPPED_NOTE, SubmissionFiles
from mlebench_inspect.attempts.treatments import FILES, Additions, how_to_go_back, recorded_treatments
from mlebench_inspect.attempts.validation_scores import check_score
from mlebench_inspect.attempts.validator import Validator, Validity
from mlebench_inspect.benchmark.agent_data import AgentData
from mlebench_inspect.benchmark.prepared import Prepared
from mlebench_inspect.data.in_use import FolderInUse
from mlebench_inspect.errors import MlebenchError, SandboxError
from mlebench_inspect.models.access import ModelAccess
from mlebench_inspect.models.calls import ModelCalls
from mlebench_inspect.models.failures import ModelServerError
from mlebench_inspect.models.faults import ServerFault
from mlebench_inspect.sandboxes.workspace import Workspace

STOPPED = "The eval was stopped."
_UNSAVED = "It was interrupted after its budget was spent and before its last files were saved."
_GIVEN_BACK = "The time that went to faults of the model's server and was given back is"
_ERROR_CHARACTERS = 2000

solving: ContextVar["Attempt"] = ContextVar("mlebench_attempt")
"""Set for the solver and what it starts, and not for scorers."""
open_attempts: dict[str, "Attempt"] = {}
"""By the uuid of their samples, from the task's setup to its cleanup.

It is the process's and not a launch's, because an operator can have a running sample scored from outside its task.
"""


def current_attempt() -> "Attempt":
    """The attempt that this solver, agent or tool is working on."""
    try:
        return solving.get()
    except LookupError:
        raise MlebenchError("This works only in an MLE-bench task, such as mlebench_inspect/practice.") from None


class Attempt:
    """One competition and seed, from its first start to its result. `current_attempt()` gives a solver its own.

    Args:
        store: Its folder on the host, which the caller has locked.
        planned: Its record as the run plans it. One that is in the store takes its place.
        token_kind: Which tokens the token limit counts.
        steps: The task's limit on steps.
        keep_sandbox: Whether something still needs the sandbox once the files are saved.
        access: What its launch knows of the models, which this adds to.
    """

    workspace: Workspace
    """Its sandbox. `workspace.paths` says where things are, which differs between sandboxes."""
    meter: Meter
    """Its limits, and what it has spent of them."""
    prepared: Prepared
    """The competition and its prepared data, on the host."""
    resumed: bool
    """Whether this is a retry that goes on after an interruption."""
    folder: Path
    """A folder on the host for a solver's own files. It is the same folder after a resume."""
    data: AgentData
    """The files that the agent reads. Their test items may have other ids than those of `prepared`."""
    additions: Additions
    """What `-T instructions` and `-T files` give it."""
    machine: str
    """A paragraph on the hardware, the network, the packages and the pretrained weights."""
    rules: str
    """With the sections on `additions`."""
    description: str
    """The competition's description, as the agent reads it."""
    instructions: str
    """The rules and the description together, which are the first message and `/home/instructions.txt`."""
    restart_notice = ""
    """The section that ends the rules after a resume: what is in place, and the budget that was left. Remove it from
    the first message if you go on with an earlier conversation."""
    restored: Sequence[str] = ()
    """Its sentences on the submission and the code."""

    def __init__(
        self,
        store: AttemptStore,
        planned: AttemptRecord,
        token_kind: str,
        steps: int | None,
        keep_sandbox: bool,
        access: ModelAccess,
    ) -> None:
        stored = store.read()
        this_run = {"source", "artifacts", "planned_competitions", "planned_seeds", "launch"}
        this_run |= {"seed", "first_seed", "earlier_draws"}
        self.record = planned
        if stored:
            self.record = stored.model_copy(update={name: getattr(planned, name) for name in this_run})
        self.resumed = stored is not None and stored.conditions is not None
        self.seed = planned.own_seed
        self.prepared = self.record.locate()
        self.competition = self.prepared.competition
        self.folder = store.folder
        self.artifacts = store.artifacts
        self.meter = Meter(self.record, token_kind, steps, on_step=self._save_spending)
        self.saver = Saver(store, self.record, self._bring_up_to_date)
        self._files = SubmissionFiles(store, self.record, self.saver)
        self._store = store
        self._keep_sandbox = keep_sandbox
        self.calls = ModelCalls(
            self.record.model_calls,
            self.record.declined_turns,
            self.seed,
            access,
            self._around_call,
            self._save_spending,
        )
        self._snapshots_before = len(self.record.snapshots)
        self._unstored_ending: HostDiskError | None = None
        self._folder_in_use: FolderInUse | None = None
        self._solving = self._begun = False
        self._settled = self.record.state != "running"
        self.record.from_store = self._settled

    # The life cycle, in order. Inspect calls it through tasks/hooks.py.

    async def take_data(self, data: AgentData, mounted: Path, additions: Additions) -> None:
        """Check the answers and the agent's files, which the sandbox has from `mounted`, and hold that folder."""
        self.additions = additions
        await run_sync(self.prepared.check_answers)
        self.data = replace(data, prepared=self.prepared)
        self._folder_in_use = await run_sync(data.hold, mounted)

    async def start(
        self,
        workspace: Workspace,
        conditions: Conditions,
        machine: str,
        description: str,
        restore_checkpoint: Callable[[], Awaitable[None]],
    ) -> None:
        """Furnish the sandbox, put back what an interrupted attempt had, and start the clock from what it had spent."""
        record = self.record
        self.workspace = workspace
        self.machine = machine
        self.description = description
        self.calls.offline = not workspace.settings.allows_web
        await run_sync(self._files.open)
        record.dropped = {}  # It holds scores, which must be out of the solver's reach.
        self._validator = Validator(workspace, record, self.saver, self._files)
        self._snapshots = Snapshots(workspace, record, self.meter, self.saver, self._files, self._validator)
        await self._validator.install()
        if self.resumed:
            await self._resume(conditions, restore_checkpoint)
        elif self.data.hiding and self.data.hiding.shuffle:
            record.reference_files = {}
        files = workspace.env.mounts.get(FILES)
        added = self.additions.sections(files.target if files else None)
        self.rules = write_rules(workspace.paths, machine, conditions.budget) + added + self.restart_notice
        self.instructions = join_instructions(self.rules, description)
        await workspace.install(workspace.paths.instructions, self.instructions)
        record.conditions = conditions
        record.run_error = None
        record.ended_by = None
        record.refusal = None
        self.saver.begin()
        self._begun = True
        try:
            self.meter.start()
        except LimitExceededError:  # It was interrupted with nothing left, so what the store has is the result.
            if not record.files_saved:
                record.note(_UNSAVED)
                if not record.submission or not await self.is_valid(record.submission):
                    record.run_error = f"{_UNSAVED} It has no valid snapshot."
            raise
        self._solving = True
        record.files_saved = False

    async def _resume(self, conditions: Conditions, restore_checkpoint: Callable[[], Awaitable[None]]) -> None:
        record = self.record
        assert record.conditions
        treatments = recorded_treatments(record.conditions), recorded_treatments(conditions)
        remedy = how_to_go_back(self.artifacts.root, *treatments)
        if remedy:
            raise MlebenchError(remedy)
        changed = changed_conditions(record.conditions, conditions)
        if any(each.bars_resuming for each in changed):
            raise MlebenchError(
                "This attempt began on other data or another version of the competition. "
                "Retry it with the data that it had, or start a new run."
            )
        record.give_back_lost_time()  # That of an outage in which it was killed.
        await restore_checkpoint()
        hold_clock()  # The checkpoint has set Inspect's counts to older ones.
        await self._snapshots.restore()
        is_valid = record.submission is not None and await self.is_valid(record.submission)
        self.restored = describe_restored(self.workspace.paths, record, is_valid)
        self.restart_notice = write_restart_notice(self.restored, self.meter.remaining())
        if is_valid or record.by_choice:
            record.lost_submission = False
        elif record.unchecked:
            record.lost_submission = True
        record.unchecked = False
        record.resumptions += 1
        record.note(f"Resumed after {describe_seconds(record.spent.seconds)}. {record.run_error or STOPPED}")
        if record.seconds_given_back:
            lost = describe_seconds(record.seconds_given_back)
            record.notes = [note for note in record.notes if not note.startswith(_GIVEN_BACK)]
            record.note(f"{_GIVEN_BACK} {lost}.")
        if changed:
            labels = [each.label for each in changed]
            record.note(f"These changed before it resumed: {', '.join(labels)}.")
            record.changed_conditions = list(dict.fromkeys([*record.changed_conditions, *labels]))

    async def watch(self) -> None:
        """Save the spending, the submission and the code while the solver runs. Raises at a fault that must stop it."""
        async with anyio.create_task_group() as group:
            group.start_soon(self._watch_progress, group.cancel_scope)
            group.start_soon(self._snapshots.watch_code)
            group.start_soon(self._files.watch)
            group.start_soon(self._watch_gpus, group.cancel_scope)
            group.start_soon(self._watch_model, group.cancel_scope)
            try:
                await self._snapshots.watch_submission()
            except (MlebenchError, SandboxUnavailableError) as error:
                self.record.run_error = str(error)
                group.cancel_scope.cancel()
        raise self.saver.fault or self.calls.halting_error or SandboxError(self.record.run_error)

    async def stop(self) -> None:
        """The solver has returned or been stopped: fix the spending, save the last files, and free the hardware."""
        if not self._solving:
            return
        record = self.record
        ended_at = time.time() - self.meter.seconds_over()
        self._bring_up_to_date()
        self.meter.stop()
        server_fault = self._resumable_fault()
        if server_fault:
            record.server_fault = server_fault
        self.saver.use_reserve()
        with suppress(HostDiskError):  # The files may still fit, and the fault is raised below.
            self.saver.save()
        with anyio.CancelScope(shield=True):
            try:
                error = await self._snapshots.save_result(ended_at)
                if not error:
                    error = await self.workspace.lost_gpu()
                await self.workspace.release(keep=True)
                if not error:
                    error = await run_sync(self._lost_data)
                record.files_saved = not error
                with suppress(MlebenchError, OSError):
                    if record.lost_submission and await self._files.last_valid(self._snapshots_before):
                        record.lost_submission = False
            finally:
                self._solving = False
        # An exception makes the sample one that a retry takes up again.
        if self.saver.fault:
            record.run_error = str(self.saver.fault)
            raise self.saver.fault
        if error:
            record.run_error = error
            raise SandboxError(error)
        if server_fault:
            record.run_error = server_fault.text
            raise ModelServerError(server_fault.text)

    def _resumable_fault(self) -> ServerFault | None:
        """The fault of the model's server that has ended the solver, if it leaves a budget to go on with."""
        record = self.record
        fault = self.calls.fault_behind(record.ended_by or "solver", record.spent.seconds)
        if fault and record.ended_by == "time" and fault.seconds:
            return fault
        if fault and not record.ended_by and not self.calls.was_interrupted:
            return fault.model_copy(update={"solver_returned": True})
        return None

    def end(self, error: str | None = None) -> None:
        """Store how the run turned out. After an `error` the attempt stays `running`, and a retry resumes it."""
        record = self.record
        if self._solving or self._settled:
            return
        self._settled = True
        if error and is_cancellation(error) and self._has_nothing_to_resume():
            error = None
        elif not error and not self._begun:
            error = "The attempt was stopped while its sandbox was being set up."
        record.notes = self.calls.with_notes(record.notes)
        cause = self._cause_of_error(error)
        record.run_error = storable(cause)[:_ERROR_CHARACTERS] if cause else None
        record.state = "running" if error else "ended"
        if error:
            record.give_back_lost_time()
        elif not cause:
            record.server_fault = None
        record.order_snapshots()
        record.dropped = self._files.dropped or record.dropped
        self.saver.use_reserve()
        try:
            if record.submission:  # The log of this launch names it, even if a retry goes on.
                self._files.keep(record.submission)
            self.saver.save()
        except HostDiskError as fault:
            if not error:  # The store still says `running`, and no log may have a result that the store lacks.
                self._unstored_ending = fault
                record.state = "running"
                record.run_error = str(fault)

    def _has_nothing_to_resume(self) -> bool:
        """Whether its budget was spent and its files were saved."""
        budget_is_spent = self.record.ended_by not in (None, "other")
        return self._begun and budget_is_spent and not self.record.run_error

    def _cause_of_error(self, error: str | None) -> str | None:
        """Why the attempt counts as an error, if it does. Our own finding says more than Inspect's `error`."""
        record = self.record
        if self._begun and record.run_error:  # Until it has begun, that is an earlier launch's.
            return record.run_error
        if self.calls.bypassed_by:
            return self.calls.bypassed_by
        if error:
            return STOPPED if is_cancellation(error) else self.calls.cause_of(error) or error
        fault = self.calls.fault_behind(record.ended_by or "solver", record.spent.seconds)
        if fault:
            return fault.text
        earlier = record.server_fault
        if earlier and earlier.solver_returned and not record.ended_by and not self.calls.has_called:
            return f"{earlier.text} When it was resumed, the solver returned without calling the model."
        return None

    async def release(self) -> None:
        """Remove the sandbox, which grading does not need, and then the files that are not to be kept."""
        if self._solving:
            return
        if self._begun:
            await self.workspace.release(keep=self._keep_sandbox)
        if self.record.state == "ended" or self._begun:
            with suppress(OSError):
                await run_sync(self._files.open)
                await self._files.tidy()
                self.record.dropped = self._files.dropped
            if any(each.valid for each in self.record.dropped.values()):
                self.record.note(DROPPED_NOTE)

    def keep_result(self, graded: AttemptRecord) -> None:
        """Store what grading made of the record. That of an interrupted attempt is only for the log."""
        if self._unstored_ending:
            raise self._unstored_ending  # So that a retry takes the sample up again.
        if graded.state == "graded" and graded.report["status"] != "error":
            self.record = graded
            try:
                self._store.write(graded)
            except OSError as failure:  # The store has the attempt as `ended`, which grades to the same result.
                graded.warn("The grade could not be saved on the host.", str(failure))

    def close(self) -> None:
        """Let another process have the attempt. Inspect says nothing of an error that it is about to retry."""
        self.end("The attempt failed, and Inspect tried it again.")
        self._store.unlock()
        if self._folder_in_use:
            self._folder_in_use.close()

    def observe(self, event: Event) -> None:
        """Follow the sample's transcript, which is where Inspect tells how the solver ended."""
        if isinstance(event, SandboxEvent | ToolEvent) and self._solving:
            if self.meter.running and not event.pending:
                with suppress(HostDiskError):  # The saver stops the attempt.
                    self._snapshots.after_command()
        elif isinstance(event, SampleLimitEvent) and self._begun and not self._settled:
            # A solver may put limits on its own parts, and those end nothing.
            if event.type == "operator" or event.limit == self.meter.budget.other.get(event.type, -1):
                self.record.ended_by = self.record.ended_by or "other"
        elif solving.get(None) is None:
            if isinstance(event, ErrorEvent):
                self.end(event.error.message)
            elif isinstance(event, SpanBeginEvent) and event.name == SCORERS_SPAN:
                self.end()

    # For solvers.

    @property
    def chosen(self) -> str | None:
        """The hash of the latest snapshot's submission."""
        return self.record.submission

    async def validate(self, path: str | None = None, keep: bool = False) -> Validity:
        """Check a file of the sandbox, on the host. The verdict says whether it is valid or why not, and has no score.

        Args:
            path: By default the submission's.
            keep: Whether to store the file on the host if it is valid, and give its hash too.
        """
        return await self._validator.check(path or self.workspace.paths.submission, keep)

    async def is_valid(self, digest: str) -> bool:
        """Check a stored file."""
        return await self._files.problem(digest) is None

    def release_file(self, digest: str) -> None:
        """Say that a file will never be chosen. Past the bound on storage, it can then be graded and dropped at once.

        Args:
            digest: The hash that `validate` gave for it.
        """
        self._files.release(digest)

    async def choose(self, digest: str | None) -> None:
        """Name a stored file as the submission. From now on the file in the sandbox does not count.

        Args:
            digest: The hash that `validate` gave for it, or `None` to hand in nothing.
        """
        if not (self.record.by_choice and digest == self.chosen):
            if digest:
                self._files.keep(digest)
            if not self.record.by_choice:
                self.record.by_choice = True
                self.record.unchecked = False
                self.saver.save()
            await self._snapshots.keep(digest, self.meter.spent())

    async def put_back(self, digest: str, path: str | None = None) -> None:
        """Write a stored file into the sandbox.

        Args:
            digest: The hash that `validate` gave for it.
            path: By default the submission's.
        """
        await self._snapshots.put_back(digest, path or self.workspace.paths.submission)

    async def snapshot(self) -> str | None:
        """Save the submission and the code now, without waiting for the watchers. Returns the code's hash."""
        await self._snapshots.save_changes()
        return self.record.code

    def add_node(self, node: SearchNode) -> None:
        """Publish a node of a search, replacing any with its number. Its file is graded after the attempt.

        Args:
            node: Its `submission` is a hash that `validate` gave. Its `spent` is set here, when its number is new.
                A `validation_score` that the metric cannot give has its sign reversed, or else is dropped. The record
                notes the first such score.
        """
        nodes = {each.number: each for each in self.record.search}
        spent = nodes[node.number].spent if node.number in nodes else self.meter.spent()
        checked = check_score(node.validation_score, self.prepared.competition.metric.bounds)
        if checked.remark:
            self.record.warn("The solver gave a node a validation score that is not possible.", checked.remark)
        node = node.model_copy(update={"plan": storable(node.plan), "spent": spent, "validation_score": checked.score})
        self._append("node", node)
        nodes[node.number] = node
        self.record.search = list(nodes.values())
        scores = [each.validation_score for each in self.record.search if not each.buggy]
        best = min if self.competition.leaderboard.lower_is_better else max
        self.record.best_validation_score = best((score for score in scores if score is not None), default=None)
        self.record.failed_nodes = len(self.record.search) - len(scores) if node.stage != "entry" else None

    def count_failure(self, cause: str | None) -> None:
        """Count a step that failed, such as with `timeout`, for the table of failures. `None` counts nothing."""
        self.record.count_failure(cause)

    def note(self, text: str) -> None:
        """Tell the reader of the record something that its status does not say.

        Args:
            text: A sentence or two. The same text is noted only once.
        """
        self.record.note(text)

    def log(self, kind: str, entry: BaseModel) -> None:
        """Keep an entry on the host, where it outlasts any crash.

        Args:
            kind: A name of your choice, such as `turns`.
            entry: Any pydantic model.
        """
        self._append(kind, entry)

    def entries(self, kind: str, form: type[Logged]) -> list[Logged]:
        """What `log` has kept, before an interruption too.

        Args:
            kind: The name that they were kept under.
            form: The pydantic model to read them as.
        """
        return self._store.entries(kind, form)

    def _lost_data(self) -> str | None:
        """What happened to the agent's files while it worked, if anything did."""
        assert self._folder_in_use
        try:
            names = self._folder_in_use.damaged_files()
            added = self.additions.lost_files()
        except (MlebenchError, OSError) as error:
            return f"The data could not be checked at the end of the attempt. {error}"
        if added:
            return f"Added files were lost from {self.additions.folder} while the attempt ran: {listed(added)}. Retry."
        if not names:
            return None
        return (
            f"Files of the data were lost or changed while the attempt ran: {listed(names)}. "
            f"Run `{self.prepared.prepare_command}`, and then retry."
        )

    async def _watch_gpus(self, watchers: anyio.CancelScope) -> None:
        self.record.run_error = await self.workspace.watch_gpus()
        watchers.cancel()

    async def _watch_progress(self, watchers: anyio.CancelScope) -> None:
        await self.saver.watch()
        self.record.run_error = str(self.saver.fault)
        watchers.cancel()

    async def _watch_model(self, watchers: anyio.CancelScope) -> None:
        self.record.run_error = await self.calls.halted()
        watchers.cancel()

    def _bring_up_to_date(self) -> Spent:
        """Put the spending and the state of the model's server in the record, and return the former."""
        if self.meter.running and self.calls.has_called:
            self.record.server_fault = self.calls.present_fault()
        return self.meter.spent()

    def _around_call(self) -> AbstractAsyncContextManager[None]:
        return self._snapshots.saving_meanwhile() if self.meter.running else nullcontext()

    def _save_spending(self) -> None:
        """So a crash forgets no spending but that of the call in flight, and a failed disk allows no further call."""
        if self.meter.running:
            self.saver.save_spending()

    def _append(self, kind: str, entry: BaseModel) -> None:
        self.saver.save_spending()  # First, so that no finished step is ever stored without what it cost.
        self.saver.append(kind, entry)
