"""Synthetic answers and submissions of the real competitions' sizes, for grading.py."""

import csv

import numpy as np
import pandas as pd

from mlebench_inspect.grading.run_lengths import run_length_text


def hex_ids(noise, count, digits):
    text = noise.bytes(count * digits // 2 + 1).hex()
    return [text[start : start + digits] for start in range(0, count * digits, digits)]


def spooky_guesses(noise, answers):
    weights = noise.random((len(answers), 3)) + answers[["EAP", "HPL", "MWS"]]
    return pd.concat([answers["id"], weights.div(weights.sum(axis=1), axis=0)], axis=1)


def spooky(noise):
    answers = pd.DataFrame(np.eye(3, dtype=int)[noise.integers(3, size=1958)], columns=["EAP", "HPL", "MWS"])
    answers.insert(0, "id", [f"id{number:05}" for number in noise.permutation(28_000)[:1958]])
    return answers, spooky_guesses(noise, answers)


def text_normalization(noise):
    """Sentences of 13 tokens on average, from a Zipf vocabulary. 2% of the predictions are wrong."""
    letters = np.array(list("etaoinshrdlucmfwyp"))
    words = ["".join(noise.choice(letters, noise.integers(2, 10))) for _ in range(50_000)]
    vocabulary = np.array([".", ",", *words[:500], '"', "é", *words[500:], "nineteen eighty four"], dtype=object)
    lengths = noise.integers(3, 24, size=80_000)
    ids = [f"{sentence}_{token}" for sentence, length in enumerate(lengths) for token in range(length)][:1_000_000]
    tokens = noise.zipf(1.2, len(ids)) % len(vocabulary)
    answers = pd.DataFrame({"id": ids, "after": vocabulary[tokens]})
    answers.attrs["quoting"] = csv.QUOTE_NONNUMERIC
    return answers, pd.DataFrame({"id": ids, "after": vocabulary[tokens - (noise.random(len(ids)) < 0.02)]})


def denoising(noise):
    """29 pages of mostly white paper. Predictions are float32, as a network gives them."""
    pages = sorted(zip(map(str, range(2, 205, 7)), [258] * 9 + [420] * 20, strict=True))
    columns = [f"_{column}" for column in range(1, 541)]
    ids = [f"{page}_{row}{column}" for page, height in pages for row in range(1, height + 1) for column in columns]
    clean = np.where(noise.random(len(ids)) < 0.7, 255, noise.integers(256, size=len(ids))) / 255
    guessed = np.clip(clean + noise.normal(-0.01, 0.02, len(ids)), 0, 1).astype(np.float32)
    answers = pd.DataFrame({"id": ids, "value": clean})
    return answers, answers.assign(value=guessed)


def ai4code(noise):
    """46 cells to a notebook on average, and up to 1,000. A third of them are misplaced."""
    true, guessed = [], []
    for count in np.clip(noise.lognormal(3.55, 0.75, 20_000), 2, 1000).astype(int).tolist():
        cells = hex_ids(noise, count, 8)
        places = np.arange(count) + (noise.random(count) < 1 / 3) * noise.normal(0, count / 8, count)
        true.append(" ".join(cells))
        guessed.append(" ".join(cells[at] for at in np.argsort(places).tolist()))
    answers = pd.DataFrame({"id": hex_ids(noise, 20_000, 14), "cell_order": true})
    return answers, answers.assign(cell_order=guessed)


def ellipse_runs(noise, ellipses, side):
    """Ragged ellipses (x, y, two radii) that do not touch, as run lengths."""
    runs = []
    for x, y, across, down in ellipses:
        columns = np.arange(int(x - across) + 1, int(x + across))
        halves = down * np.sqrt(1 - ((columns - x) / across) ** 2) + noise.random(len(columns)) * 3 + 1
        runs.append(np.column_stack([columns * side + y - halves, 2 * halves]).astype(np.int64))
    runs = np.concatenate(runs)
    return " ".join(map(str, runs[np.argsort(runs[:, 0])].ravel().tolist()))


def hubmap(noise):
    """500 glomeruli of about 350 pixels across in each image. 5% are missed, and as many invented."""
    side, true, guessed = 30_000, [], []
    for _ in range(3):
        centres = np.column_stack(np.divmod(noise.permutation(40 * 40)[:525], 40)) * 750 + 375
        ellipses = np.hstack([centres + noise.uniform(-80, 80, centres.shape), noise.uniform(120, 230, centres.shape)])
        true.append(ellipse_runs(noise, ellipses[:500], side))
        guessed.append(ellipse_runs(noise, (ellipses + noise.uniform(-15, 15, ellipses.shape))[25:], side))
    ids = hex_ids(noise, 3, 9)
    answers = pd.DataFrame({"id": ids, "encoding": true, "width_pixels": side, "height_pixels": side})
    return answers, pd.DataFrame({"id": ids, "predicted": guessed})


def blobs(circles, side):
    mask, (columns, rows) = np.zeros((side, side), bool), np.ogrid[:side, :side]
    for x, y, radius in circles:
        mask |= (columns - x) ** 2 < radius**2 - (rows - y) ** 2
    return run_length_text(mask.ravel())


def uw_madison(noise):
    """48 scans of 144 slices. An organ is three winding tubes through 42 slices.

    Predictions are a few pixels off, begin and end on other slices, and have a stray blob in 2% of the masks.
    """
    side, rows = 266, []
    for scan in range(48):
        for organ in ("large_bowel", "small_bowel", "stomach"):
            circles = np.column_stack([noise.uniform(80, 186, (3, 2)), noise.uniform(10, 20, 3)])
            first = noise.integers(45, 75)
            begin, end = first + noise.integers(-4, 5), first + 42 + noise.integers(-4, 5)
            for depth in range(144):
                circles += noise.normal(0, [1.5, 1.5, 0.3], (3, 3))
                found = list(circles + noise.normal(0, 2, (3, 3))) if begin <= depth < end else []
                if noise.random() < 0.02:
                    found.append((*noise.uniform(40, 226, 2), 5))
                true = blobs(circles, side) if first <= depth < first + 42 else ""
                name = f"case{scan // 3}_day{scan % 3 * 9}_slice_{depth + 1:04}"
                rows.append((name, organ, true, blobs(found, side) if found else ""))
    table = pd.DataFrame(sorted(rows), columns=["id", "class", "predicted", "guessed"])
    guessed = table.pop("guessed")
    return table.assign(image_width=float(side), image_height=float(side)), table.assign(predicted=guessed)


def vinbigdata(noise):
    """70% of the images have no finding. Each true box has three rough matches among an image's 30 boxes."""

    def random_boxes(count):
        corners = noise.integers(200, 2000, (count, 2))
        return np.hstack([corners, corners + noise.integers(100, 800, (count, 2))]).astype(float)

    true, guessed = [], []
    for image in sorted(hex_ids(noise, 1500, 32)):
        classes, boxes = noise.integers(14, size=30), random_boxes(30)
        findings = [] if noise.random() < 0.7 else np.sort(noise.permutation(14)[: noise.integers(1, 7)])
        for at, (label, box) in enumerate(zip(findings, random_boxes(len(findings)), strict=True)):
            true.append((image, label, "finding", "R1", *box))
            classes[3 * at : 3 * at + 3], boxes[3 * at : 3 * at + 3] = label, box + noise.uniform(-45, 45, (3, 4))
        if not len(findings):
            true.append((image, 14, "No finding", "R1", 0.0, 0.0, 1.0, 1.0))
        classes[-1], boxes[-1] = 14, (0, 0, 1, 1)
        groups = zip(classes, noise.random(30), *boxes.T, strict=True)
        guessed.append((image, " ".join("{} {:.4f} {:.0f} {:.0f} {:.0f} {:.0f}".format(*each) for each in groups)))
    columns = ["image_id", "class_id", "class_name", "rad_id", "x_min", "y_min", "x_max", "y_max"]
    return pd.DataFrame(true, columns=columns), pd.DataFrame(guessed, columns=["image_id", "PredictionString"])
