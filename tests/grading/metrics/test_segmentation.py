"""Each metric of masks against a version on dense arrays."""

from fractions import Fraction

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import directed_hausdorff

from mlebench_inspect.errors import InvalidSubmissionError
from mlebench_inspect.grading.run_lengths import run_length_text
from tests.support.cells import ids, score

UW_MADISON = "uw-madison-gi-tract-image-segmentation"
ORGANS = ["large_bowel", "small_bowel", "stomach"]


@pytest.fixture(params=range(20))
def noise(request):
    return np.random.default_rng(request.param)


def mask_pairs(noise, count, size):
    """Among them are empty and full masks, and predictions from exact to unrelated."""
    true = noise.random((count, size)) < noise.choice([0, 0.1, 0.6, 0.9, 1], (count, 1))
    guessed = true ^ (noise.random((count, size)) < noise.choice([0, 0.05, 0.2, 0.5], (count, 1)))
    return true, guessed & (noise.random((count, 1)) < 0.8)


def cells(masks, empty=""):
    return [run_length_text(mask.ravel(order="F")) or empty for mask in masks]


def dice(true, guessed):
    return 2 * (true & guessed).sum() / (true.sum() + guessed.sum())


def test_mean_dice(noise):
    true, guessed = mask_pairs(noise, 5, 35)
    answers = {"id": ids(5), "encoding": cells(true), "width_pixels": [5] * 5, "height_pixels": [7] * 5}
    expected = np.mean([dice(t, g) if t.any() or g.any() else 1 for t, g in zip(true, guessed, strict=True)])
    ours = score("hubmap-kidney-segmentation", answers, {"id": ids(5), "predicted": cells(guessed)})
    assert ours == pytest.approx(expected)


def test_pooled_dice(noise):
    true, guessed = mask_pairs(noise, 6, 35)
    answers = {"record_id": range(6), "encoded_pixels": cells(true, "-"), "height": [5] * 6, "width": [7] * 6}
    submission = {"record_id": range(6), "encoded_pixels": cells(guessed, "-")}
    ours = score("google-research-identify-contrails-reduce-global-warming", answers, submission)
    assert ours == pytest.approx(dice(true, guessed))


def test_pixel_f_half(noise):
    true, guessed = mask_pairs(noise, 1, 35)
    answers = {"Id": ["a"], "Predicted": cells(true), "width": [5], "height": [7]}
    expected = 0
    if shared := (true & guessed).sum():
        precision, recall = shared / guessed.sum(), shared / true.sum()
        expected = 1.25 * precision * recall / (0.25 * precision + recall)
    ours = score("vesuvius-challenge-ink-detection", answers, {"Id": ["a"], "Predicted": cells(guessed, " ")})
    assert ours == pytest.approx(expected)


def test_thresholded_iou(noise):
    def image_score(true, guessed):
        if not true.any():
            return not guessed.any()
        guessed = guessed if guessed.any() else ~guessed
        iou = Fraction(int((true & guessed).sum()), int((true | guessed).sum()))
        return np.mean([iou > Fraction(percent, 100) for percent in range(50, 100, 5)])

    true, guessed = mask_pairs(noise, 6, 101 * 101)
    ours = score("tgs-salt-identification-challenge", *({"id": ids(6), "rle_mask": cells(m)} for m in (true, guessed)))
    assert ours == pytest.approx(np.mean(list(map(image_score, true, guessed))))


def volume_distance(true, guessed):
    if not true.any() or not guessed.any() or guessed.sum() > 10 * true.sum():
        return 1
    first, second = np.argwhere(true) / true.shape, np.argwhere(guessed) / true.shape
    return max(directed_hausdorff(first, second)[0], directed_hausdorff(second, first)[0]) / np.sqrt(3)


def test_dice_and_hausdorff(noise):
    rows, dices, distances = [], [], []
    for scan in ("case12_day0", "case123_day2", "case123_day20"):
        depth, height, width = noise.integers(1, 7), *noise.integers(5, 25, 2)
        fields = gaussian_filter(noise.normal(size=(2, depth, 3, height, width)), (0, 1, 0, 2, 2))
        true, guessed = (field > np.quantile(field, noise.choice([0.5, 0.8, 0.9, 0.99, 1])) for field in fields)
        if true.any() or guessed.any():
            distances.append(volume_distance(true.any(axis=1), guessed.any(axis=1)))
        for at, organ in np.ndindex(depth, 3):
            pair = true[at, organ], guessed[at, organ]
            rows.append((f"{scan}_slice_{at * at + 1:04}", ORGANS[organ], *cells(pair), float(width), float(height)))
            dices += [dice(*pair)] if np.any(pair) else []
    noise.shuffle(rows)
    names = ["id", "class", "predicted", "guessed", "image_width", "image_height"]
    answers = dict(zip(names, zip(*rows, strict=True), strict=True))
    ours = score(UW_MADISON, answers, {**answers, "predicted": answers["guessed"]})
    assert ours == pytest.approx(0.4 * np.mean(dices) + 0.6 * (1 - np.mean(distances)), abs=1e-12)


def test_organs_in_another_order_are_refused_rather_than_scored_as_wrong():
    table = {"id": ["case1_day1_slice_0001"] * 3, "class": ORGANS, "predicted": ["1 1", "2 1", "3 1"]}
    answers = {**table, "image_width": [2.0] * 3, "image_height": [2.0] * 3}
    with pytest.raises(InvalidSubmissionError, match=r"Line 2: .*order"):
        score(UW_MADISON, answers, {name: column[::-1] for name, column in table.items()})
