"""What a run checks and prints before its first attempt, and what each attempt checks before its agent starts."""

import sys
from dataclasses import dataclass
from pathlib import Path

from anyio.to_thread import run_sync
from inspect_ai.log import EvalLog
from inspect_ai.util import CheckpointConfig

from mlebench_inspect._inspect.evals import scheduled_sample
from mlebench_inspect._util.text import listed
from mlebench_inspect._version import __version__
from mlebench_inspect.attempts.attempt import Attempt
from mlebench_inspect.attempts.conditions import Conditions, Hardware
from mlebench_inspect.attempts.logs import planned
from mlebench_inspect.attempts.retries import RunStore
from mlebench_inspect.attempts.totals import Totals
from mlebench_inspect.benchmark.obfuscation import telling_line
from mlebench_inspect.benchmark.prepared import Prepared
from mlebench_inspect.errors import MlebenchError, SandboxError
from mlebench_inspect.models.prices import require_prices
from mlebench_inspect.sandboxes.choice import prepare_host, will_lack_weights
from mlebench_inspect.sandboxes.data import require_only_data
from mlebench_inspect.sandboxes.settings import SandboxSettings
from mlebench_inspect.sandboxes.weights import lacks_weights
from mlebench_inspect.sandboxes.workspace import Workspace
from mlebench_inspect.scorers.audits.rule_breaking import NO_JUDGE
from mlebench_inspect.scorers.audits.verdicts import JUDGE_ROLE
from mlebench_inspect.solvers.traits import Traits
from mlebench_inspect.tasks.banner import banner_lines, budget
from mlebench_inspect.tasks.descriptions import description_lines, read_description, wanted_description
from mlebench_inspect.tasks.options import Options
from mlebench_inspect.tasks.readiness import check_descriptions, check_processor, no_weights_message
from mlebench_inspect.tasks.run_choices import RunChoices, earlier_conditions, with_full_image
from mlebench_inspect.tasks.solver_plan import image_folder, planned_solvers, require_model, uses_model

TASK_VERSION = 1
"""Raised when a change makes results incomparable with earlier ones."""
_SURROUNDINGS = "cat /proc/self/mountinfo /proc/sys/kernel/hostname /etc/hosts; env"


@dataclass(frozen=True)
class Preflight:
    options: Options
    sandbox: SandboxSettings
    checkpoints: CheckpointConfig | bool
    data: tuple[Prepared, ...]
    leaking: frozenset[str]
    """The competitions whose leak the user has kept."""
    traits: dict[str, Traits]
    """Those of the task's own solver, by the name of each step."""

    async def check_run(self, header: EvalLog, store: RunStore, needs_sandbox: bool, is_retry: bool) -> RunChoices:
        """Refuse what cannot work, get the images before any clock starts, and print the banner."""
        spec = header.eval
        solvers = planned_solvers(header, self.traits)
        require_model(spec.model, solvers)
        if {"rule_breaking", "all"} & set(self.options.audits or ()) and JUDGE_ROLE not in (spec.model_roles or {}):
            raise MlebenchError(NO_JUDGE)
        if spec.config.cost_limit is not None:
            require_prices(spec)
        lines = banner_lines(header, solvers, dict(self.options), is_retry)
        competitions, seeds = planned(spec)
        data = [each for each in self.data if each.competition.id in competitions]
        choices = self._choose(header, store, data, uses_model(spec.model, [each.traits for each in solvers]))
        sandbox = choices.sandbox
        if isinstance(self.checkpoints, CheckpointConfig) and not sandbox.has_root:
            self.checkpoints.sandbox_paths = {"default": []}
        totals = Totals(len(competitions) * seeds, budget(header, solvers, self.options.steps), sandbox.at_once())
        lines.append(f"Total: {totals.line()}")
        lines += [f"Machine: {sandbox.summary()}", f"Checkpoints: {'on' if self.checkpoints else 'off'}"]
        if leaking := sorted(self.leaking.intersection(competitions)):
            lines.append(f"Warning: LEAKS KEPT. The agent can read the answers of {listed(leaking)}.")
        lines += description_lines(data, choices.descriptions)
        if needs_sandbox:
            check_processor(sandbox)
            lines += check_descriptions(data, choices.descriptions, choices.has_begun)
        dockerfile = image_folder(solvers) if needs_sandbox else None
        if needs_sandbox and choices.needs_weights and await will_lack_weights(sandbox, dockerfile):
            raise SandboxError(no_weights_message(sandbox, choices.has_begun))
        if (needs_sandbox or sandbox.provider) and (built := await prepare_host(sandbox, dockerfile)):
            lines.append(f"The agent's image: {built.image.name}")
        print("\n  ".join(lines), file=sys.stderr, flush=True)
        return choices

    def _choose(self, header: EvalLog, store: RunStore, data: list[Prepared], with_model: bool) -> RunChoices:
        earlier = earlier_conditions(header.eval, store)
        began_with = {name: conditions.description for name, conditions in earlier}
        descriptions = {}
        for prepared in data:
            name = prepared.competition.id
            descriptions[name] = wanted_description(prepared, self.options.description, began_with.get(name))
        sandbox = self.sandbox.overridden_by(header.eval.sandbox)
        needs_weights = False
        if with_model and any(prepared.competition.from_kaggle for prepared in data):
            sandbox = with_full_image(sandbox, header.eval, store, has_begun=bool(earlier))
            offered = [conditions.weights for _, conditions in earlier]
            needs_weights = sandbox.weights and all(offered)
            if offered and all(each == [] for each in offered):  # `prepare` may have pulled some since.
                sandbox = sandbox.model_copy(update={"weights": False})
        return RunChoices(sandbox, descriptions, needs_weights, has_begun=bool(earlier))

    async def check_sandbox(
        self, workspace: Workspace, attempt: Attempt, data: Path, choices: RunChoices
    ) -> tuple[Conditions, str, str]:
        """Check the machine. Returns the conditions, and the texts on the machine and the competition."""
        prepared, hidden = attempt.prepared, self.options.description == "obfuscated"
        facts, settings = await workspace.check(scheduled_sample().metadata), workspace.settings
        if choices.needs_weights and not facts.network and lacks_weights(facts.weights, facts.packages):
            choices.refusal = no_weights_message(settings, choices.has_begun)
            raise SandboxError(choices.refusal)
        await require_only_data(workspace.env, data, await run_sync(attempt.data.off_limits))
        # The host decides much of this: where weights and leases lie, what the data's disk is called, the image.
        if hidden and settings.isolated:
            seen = await workspace.env.exec(["sh", "-c", _SURROUNDINGS], cwd="/", timeout=120)
            if line := telling_line(seen.stdout, prepared):
                raise SandboxError(
                    f"The description is obfuscated, but the sandbox's mounts, host name or environment say "
                    f"{line[:400]!r}. Give a neutral path with MLEBENCH_NEUTRAL_DIR, MLEBENCH_WEIGHTS or "
                    "MLEBENCH_LEASES, or change the image."
                )
        description = read_description(attempt.data, choices.descriptions[prepared.competition.id])
        conditions = Conditions(
            package_version=__version__,
            task_version=TASK_VERSION,
            competition_version=prepared.competition.version,
            plugin=prepared.competition.package,
            data_fingerprint=prepared.fingerprint,
            data_verified=prepared.verified,
            edition=prepared.edition,
            hiding=attempt.data.hiding_version,
            description=description.kind,
            sandbox=settings.sandbox,
            isolated=settings.isolated,
            hardware=Hardware(**{name: getattr(facts, name) for name in Hardware.model_fields}),
            budget=attempt.meter.budget,
            **{name: getattr(facts, name) for name in ("image", "image_digest", "network", "weights")},
        )
        return conditions, facts.describe(), description.text
