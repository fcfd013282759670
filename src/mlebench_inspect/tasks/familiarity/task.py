"""The task `mlebench_inspect/familiarity`."""

from pathlib import Path
from statistics import fmean
from typing import Literal

from inspect_ai import Task
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import get_model
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver
from pydantic import Field, StrictInt

from mlebench_inspect.attempts.familiarity import FAMILIARITY_FORMAT, FAMILIARITY_KEY
from mlebench_inspect.benchmark import catalog
from mlebench_inspect.benchmark.documents import Documents
from mlebench_inspect.benchmark.prepared import locate
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.tasks.familiarity.probabilities import token_probabilities
from mlebench_inspect.tasks.familiarity.texts import description_of, posts_of
from mlebench_inspect.tasks.options import Arguments

_MEASURED = "mlebench:familiarity"


class FamiliarityOptions(Arguments):
    split: str = "full"
    """The split to measure, where no competitions are named."""
    posts: Path | None = None
    """A folder of discussion posts, each saved as `<id>/<name>.md` or `.txt`, in UTF-8 or UTF-16."""
    description: Literal["original", "obfuscated"] = "original"
    """Which description to measure: `original` or `obfuscated`."""
    window: StrictInt = Field(1024, ge=16)
    """The most tokens that the model reads at once. Values compare only within one model and window."""


@FamiliarityOptions.task
def familiarity(options: FamiliarityOptions) -> Task:
    """A model's mean token probability on each competition's description and discussion posts.

    It needs no prepared data and no sandbox. It fetches the descriptions that are not at hand, and stops if it cannot.
    For practice and private competitions it reads our own brief, which no model has seen. `competitions` takes the
    folders of private competitions too. No chat template is applied, so use a base model.
    """
    return Task(
        dataset=MemoryDataset(_samples(options), name="familiarity"),
        solver=read_documents(options.window),
        scorer=token_probability(),
        metadata={FAMILIARITY_KEY: {"format": FAMILIARITY_FORMAT, "description": options.description}},
    )


def _samples(options: FamiliarityOptions) -> list[Sample]:
    folder = options.posts.expanduser() if options.posts else None
    documents = Documents()
    samples = []
    for name in options.competitions or catalog.split(options.split):
        prepared = locate(name, options.data_dir)
        description = description_of(prepared, options.description == "obfuscated", documents)
        posts = posts_of(folder, prepared.competition.id) if folder else {}
        samples.append(Sample(id=prepared.competition.id, input=description, metadata={"posts": posts}))
    if folder and not any((sample.metadata or {})["posts"] for sample in samples):
        raise MlebenchError(f"{folder} has no posts for these competitions. Save each as {folder}/<id>/<name>.md.")
    return samples


@solver
def read_documents(window: int) -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        measured = {}
        for name, text in {"description": state.input_text, **state.metadata["posts"]}.items():
            probabilities = await token_probabilities(get_model(), text, window)
            if probabilities:
                measured[name] = {"probability": fmean(probabilities), "tokens": len(probabilities)}
        state.store.set(_MEASURED, measured)
        return state

    return solve


@scorer(metrics=[mean(), stderr()])
def token_probability() -> Scorer:
    """Each document counts the same, whatever its length."""

    async def score(state: TaskState, target: Target) -> Score:
        measured = state.store.get(_MEASURED)
        if not measured:
            raise MlebenchError(f"No text of {state.sample_id} was measured. Each needs two tokens or more.")
        return Score(
            value=fmean(each["probability"] for each in measured.values()),
            metadata={
                "documents": len(measured),
                "tokens": sum(each["tokens"] for each in measured.values()),
                "by_document": measured,
            },
        )

    return score
