"""Masks written as run lengths: `start length start length ...`, with pixels counted from 1."""

from collections.abc import Sequence

import numpy as np

from mlebench_inspect.grading.columns import Column
from mlebench_inspect.grading.items import split_groups
from mlebench_inspect.grading.limits import MAX_PIXEL_NUMBER, MAX_RUNS
from mlebench_inspect.grading.masks import Masks, running_total
from mlebench_inspect.grading.rules import Cells
from mlebench_inspect.grading.tables import Table


def run_length_text(pixels: np.ndarray) -> str:
    """The longest runs of a flat boolean mask."""
    edges = np.flatnonzero(np.diff(pixels, prepend=False, append=False)) + 1
    edges[1::2] -= edges[::2]
    return " ".join(map(str, edges.tolist()))


def read_masks(column: Column, sizes: np.ndarray, nothing: str | None = None) -> Masks:
    """The masks of images with `sizes` pixels. What lies past an image's end is dropped, as the reference drops it."""
    runs = split_groups(column, "run", "start length", MAX_RUNS, nothing=nothing)
    starts, lengths = runs.integers().T
    runs.refuse_where(starts < 1, "starts below 1. Pixels are counted from 1.")
    runs.refuse_where(lengths < 1, "has a length below 1.")
    runs.refuse_where(
        (starts > MAX_PIXEL_NUMBER) | (lengths > MAX_PIXEL_NUMBER),
        f"is far larger than any image: the limit for a start or a length is {MAX_PIXEL_NUMBER:,}.",
    )
    follows = np.diff(runs.rows, prepend=-1) == 0
    runs.refuse_where(follows & (starts < np.roll(starts, 1)), "starts before the run ahead of it. Sort runs by start.")
    bounds = running_total(sizes)
    starts += bounds[runs.rows] - 1
    ends = np.minimum(starts + lengths, bounds[1:][runs.rows])
    runs.refuse_where(follows & (starts < np.roll(ends, 1)), "overlaps the run ahead of it. Name each pixel once.")
    inside = starts < ends
    return Masks(starts[inside], ends[inside], bounds)


def masks(size: int | Sequence[str], *, required: str | None = None, nothing: str | None = None) -> Cells:
    """One mask in each row. The answers' comes first among their columns.

    Args:
        size: The number of pixels in an image, or the answers' columns of its width and height.
        required: Where a cell must not be missing, the advice on how to write an empty mask.
        nothing: A sign that stands for an empty mask.
    """

    def read(predicted: Table, truth: Table) -> tuple[Masks, Masks]:
        if required:
            predicted.first.require_filled(required)
        if isinstance(size, int):
            sizes = np.full(len(truth), size)
        else:
            sizes = np.prod([truth[side].whole_numbers() for side in size], axis=0)
        submitted = read_masks(predicted.first, sizes, nothing)
        return read_masks(truth.first, sizes, nothing), submitted

    return read
