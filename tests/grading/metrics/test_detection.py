"""Each metric of points and boxes against plain loops. Coarse grids make ties and exact thresholds common."""

import math
import random

import numpy as np
import pytest
from shapely import affinity, box
from sklearn.metrics import average_precision_score

from tests.support.cells import ids, listed, score

seeded = pytest.mark.parametrize("seed", range(25))


def table(id_column, column, rows):
    return {id_column: ids(len(rows)), column: [listed(row) or (" " if id_column == "id" else "") for row in rows]}


def by_confidence(boxes, field):
    return sorted(boxes, key=lambda each: -each[field])


def overlap(first, second):
    """Of boxes given as left, top, right, bottom."""
    width, height = (min(first[at + 2], second[at + 2]) - max(first[at], second[at]) for at in (0, 1))
    if not all(map(math.isfinite, [*first, *second])) or width <= 0 or height <= 0:
        return 0
    areas = sum((right - left) * (bottom - top) for left, top, right, bottom in (first, second))
    return width * height / (areas - width * height)


@seeded
def test_point_f1(seed):
    draw = random.Random(seed)
    true = [[(draw.choice("AB"), *draw.choices(range(1, 5), k=4)) for _ in range(draw.randrange(7))] for _ in range(4)]
    places = [2, 2.5, 3, 4, 4.5, 5, math.nan]
    guessed = [[(draw.choice("ABC"), *draw.choices(places, k=2)) for _ in range(draw.randrange(15))] for _ in true]
    hits = 0
    for boxes, points in zip(true, guessed, strict=True):
        free = list(points)
        for code, x, y, width, height in boxes:
            if fitting := [p for p in free if p[0] == code and x < p[1] < x + width and y < p[2] < y + height]:
                free.remove(fitting[0])
                hits += 1
    precision, recall = hits / sum(map(len, guessed)), hits / sum(map(len, true))
    ours = score("kuzushiji-recognition", *(table("image_id", "labels", side) for side in (true, guessed)))
    assert ours == pytest.approx(hits and 2 * precision * recall / (precision + recall))


@seeded
def test_mean_step_precision(seed):
    draw, classes = random.Random(seed), ["opacity", "none"]

    def boxes(count, names, far):
        return [
            (draw.choice(names), draw.choice([0, 0.2, 0.5, 7]), *draw.choices([0, 1], k=2), *draw.choices(far, k=2))
            for _ in range(count)
        ]

    true = [boxes(draw.randint(1, 4), classes, [3, 4]) for _ in range(5)]
    far = [3, 4] * 5 + [-3, 1, math.inf, math.nan]
    guessed = [boxes(draw.randrange(7), [*classes, "typical"], far) for _ in true]
    precisions = []
    for name in {each[0] for row in true for each in row}:
        entries = []
        for true_row, guessed_row in zip(true, guessed, strict=True):
            free, own = ([each for each in row if each[0] == name] for row in (true_row, guessed_row))
            entries += [] if free or own else [(False, 0)]
            for guess in by_confidence(own, 1):
                overlaps = [overlap(guess[2:], each[2:]) for each in free]
                if hit := max(overlaps, default=0) > 0.5:
                    free.pop(np.argmax(overlaps))
                entries.append((hit, guess[1]))
            entries += [(True, 0)] * len(free)
        precisions.append(average_precision_score(*zip(*entries, strict=True)))
    ours = score("siim-covid19-detection", *(table("id", "PredictionString", side) for side in (true, guessed)))
    assert ours == pytest.approx(np.mean(precisions))


def coco_precision(true, detections, label):
    """`true` has (image, class, corners); `detections` has (place in the file, image, class, confidence, corners)."""

    def misread(p, q, r, s):
        return p, q, p + r, q + s

    outcomes = []
    for image in dict.fromkeys(each[0] for each in true):
        free = next((each for each in true if each[:2] == (image, label)), None)
        own = [each for each in detections if each[1] == image and int(each[2]) == label]
        for position, _, _, confidence, p, q, r, s in by_confidence(own, 3)[:100]:
            takes = free is not None and overlap(misread(*free[2:]), misread(p, q, r, s)) >= 0.4
            hit = takes and free is not true[0]
            free = None if takes and position else free
            outcomes += [(confidence, hit)] if hit or (r - p) * (s - q) <= 1e10 else []
    found = np.cumsum([hit for _, hit in by_confidence(outcomes, 0)])
    curve = [(hits / sum(each[1] == label for each in true), hits / rank) for rank, hits in enumerate(found, 1)]
    return np.mean([max((p for recall, p in curve if recall >= level), default=0) for level in np.linspace(0, 1, 101)])


@seeded
def test_mean_coco_precision(seed):
    draw = random.Random(seed)

    def corners(far):
        return *draw.choices([0, 1, 2], k=2), *draw.choices(far, k=2)

    true = [(image, label, *corners([4, 5])) for image in ids(4) for label in sorted(draw.sample([0, 1, 14], 2))]
    images = draw.sample(ids(4) + ids(2), 6)
    labels, far = [-0.5, 0, 1, 1.7, 14, -1, 99], [2, 4, 5, 5, 2e5]
    rows = [
        [(draw.choice(labels), draw.randint(-1, 3), *corners(far)) for _ in range(draw.choice([1, 4, 9, 9, 400]))]
        for _ in images
    ]
    rows[0][0] = next((label, draw.randint(2, 4), *rest) for image, label, *rest in true[::-1] if image == images[0])
    in_file = [(image, *each) for image, row in zip(images, rows, strict=True) for each in row]
    detections = [(position, *each) for position, each in enumerate(in_file)]
    expected = np.mean([coco_precision(true, detections, label) for label in {each[1] for each in true}])
    answers = dict(
        zip(["image_id", "class_id", "x_min", "y_min", "x_max", "y_max"], zip(*true, strict=True), strict=True)
    )
    submission = {"image_id": images, "PredictionString": list(map(listed, rows))}
    assert score("vinbigdata-chest-xray-abnormalities-detection", answers, submission) == pytest.approx(expected)


def overlap_3d(first, second):
    if math.isinf(first[3]):
        return 0
    shapes, spans = [], []
    for _, x, y, z, width, length, height, yaw, _ in (first, second):
        flat = box(x - length / 2, y - width / 2, x + length / 2, y + width / 2)
        shapes.append(affinity.rotate(flat, yaw, use_radians=True))
        spans.append((z - height / 2, z + height / 2))
    bottoms, tops = zip(*spans, strict=True)
    shared = shapes[0].intersection(shapes[1]).area * max(min(tops) - max(bottoms), 0)
    return shared / (math.prod(first[4:7]) + math.prod(second[4:7]) - shared)


def precisions_3d(true, guessed):
    overlaps = [[overlap_3d(guess, each) for each in true] for guess in by_confidence(guessed, 0)]
    for percent in range(50, 100, 5):
        taken, hits = set(), []
        for row in overlaps:
            hits.append(max(row) > percent / 100 and np.argmax(row) not in taken)
            taken |= {np.argmax(row)} if hits[-1] else set()
        precision = [sum(hits[:rank]) / rank for rank in range(1, len(hits) + 1)]
        yield sum(max(precision[rank:]) for rank, hit in enumerate(hits) if hit) / len(true)


@seeded
def test_mean_precision_3d(seed):
    draw = random.Random(seed)

    def near(values, spread):
        return [value + draw.uniform(-spread, spread) for value in values]

    def guess(model):
        x, y, z, *rest = near(model[1:8], draw.choice([0.01, 0.1, 0.3, 0.9]))
        return draw.randrange(3), x, y, draw.choice([z] * 9 + [math.inf]), *rest, draw.choice([model[8]] * 5 + ["bus"])

    typical = (900, 700, -17, 2, 5, 2, 1)
    true = [
        [(1, *near(typical, 0.8), draw.choice(["car", "bus"])) for _ in range(draw.randint(1, 4))] for _ in range(3)
    ]
    guessed = [[guess(draw.choice(row)) for _ in range(draw.randrange(8))] for row in true]
    samples = [
        np.mean(
            [
                list(precisions_3d(*([b for b in row if b[8] == name] for row in rows)))
                for name in {b[8] for b in rows[0]}
            ]
        )
        for rows in zip(true, guessed, strict=True)
    ]
    tables = (table("Id", "PredictionString", side) for side in (true, guessed))
    assert score("3d-object-detection-for-autonomous-vehicles", *tables) == pytest.approx(np.mean(samples))
