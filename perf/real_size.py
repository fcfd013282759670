"""Peak memory of `mlebench prepare` on synthetic downloads with the real number of rows, records or files.

    python perf/real_size.py            all five; needs 25 GB of disk
    python perf/real_size.py taxi bms   those whose ids contain one of these words

Images and articles are shorter than the real ones. Time is set against `unzip -t`, which only reads the archive.
"""

import argparse
import json
import random
import struct
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from prepare import cost_of, new_zip, preparing

TARGET_GB = 16


def taxi(archive, rows):
    noise, lines = random.Random(0), []
    for _ in range(100_000):
        when = f"2012-07-{noise.randint(10, 28)} 22:{noise.randint(10, 59)}:{noise.randint(10, 59)}"
        places = ",".join(f"{degrees + noise.random():.6f}" for degrees in (-74, 40, -74, 40))
        lines.append(f"{when}.{noise.randrange(10**7):07},{noise.randrange(600) / 10},{when} UTC,{places},1\n")
    with archive.open("train.csv", "w", force_zip64=True) as file:
        places = "pickup_longitude,pickup_latitude,dropoff_longitude,dropoff_latitude"
        file.write(f"key,fare_amount,pickup_datetime,{places},passenger_count\n".encode())
        for done in range(0, rows, len(lines)):
            file.write("".join(lines[: rows - done]).encode())
    archive.writestr("GCP-Coupons-Instructions.rtf", "")


def icecube(archive, rows):
    import numpy as np
    import pyarrow as pa
    from pyarrow import parquet

    noise, batches = np.random.default_rng(0), 660
    events = np.arange(rows // batches * batches)
    columns = {"batch_id": (events // (rows // batches) + 1).astype(np.int16), "event_id": events}
    columns |= {"first_pulse_index": events * 60, "last_pulse_index": events * 60 + 59}
    columns |= {angle: noise.random(len(events)) for angle in ("azimuth", "zenith")}
    with archive.open("train_meta.parquet", "w", force_zip64=True) as file:
        parquet.write_table(pa.table(columns), file, row_group_size=1 << 26)
    for name in ("sensor_geometry.csv", *(f"train/batch_{number + 1}.parquet" for number in range(batches))):
        archive.writestr(name, "")


def cdiscount(archive, products):
    picture = b"\x05picture\0" + struct.pack("<iB", 400, 0) + bytes(400)
    with archive.open("train.bson", "w", force_zip64=True) as file:
        for number in range(products):
            body = b"\x10_id\0" + struct.pack("<i", number) + picture + b"\x10category_id\0" + struct.pack("<i", 7)
            file.write(struct.pack("<i", len(body) + 5) + body + b"\0")
    archive.writestr("category_names.csv", "")


def natural_questions(archive, articles):
    span = {"start_token": 1, "end_token": 9}
    record = {"document_text": "word " * 2000, "long_answer_candidates": [span] * 20, "question_text": "why"}
    record["annotations"] = [{"yes_no_answer": "NONE", "long_answer": span, "short_answers": []}]
    with archive.open("simplified-nq-train.jsonl", "w", force_zip64=True) as file:
        for number in range(articles):
            file.write(json.dumps(record | {"example_id": number}).encode() + b"\n")


def molecules(archive, images):
    noise = random.Random(0)
    ids = sorted({noise.randbytes(6).hex() for _ in range(images)})
    archive.writestr("train_labels.csv", "image_id,InChI\n" + "".join(f"{each},InChI={each * 10}\n" for each in ids))
    archive.writestr("extra_approved_InChIs.csv", "")
    for each in ids:
        archive.writestr(f"train/{each[0]}/{each[1]}/{each[2]}/{each}.png", each)


CASES = {
    "new-york-city-taxi-fare-prediction": (taxi, 55_400_000),
    "icecube-neutrinos-in-deep-ice": (icecube, 132_000_000),
    "cdiscount-image-classification-challenge": (cdiscount, 7_069_896),
    "tensorflow2-question-answering": (natural_questions, 307_000),
    "bms-molecular-translation": (molecules, 2_424_000),
}


def write_download(competition, path):
    write, count = CASES[competition]
    with new_zip(path) as archive:
        write(archive, count)


def measure(competition):
    with tempfile.TemporaryDirectory() as temporary:
        archive, data = Path(temporary, "download.zip"), Path(temporary, "data")
        # A child's peak memory starts from its parent's, so this process never holds the data.
        with ProcessPoolExecutor(1) as writer:
            writer.submit(write_download, competition, archive).result()
        data.mkdir()
        reading = cost_of(lambda: subprocess.Popen(["unzip", "-tqq", archive]), data)
        ours = cost_of(lambda: preparing(competition, archive, data), data)
    time = f"{ours.seconds:5.0f} s ({ours.seconds / reading.seconds:.1f}×)"
    print(f"{competition:42} {CASES[competition][1]:>12,} {ours.memory / 1e9:5.1f} GB {time}", flush=True)
    return ours.memory / 1e9


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*")
    words = parser.parse_args().words or [""]
    if not (chosen := [name for name in CASES if any(word in name for word in words)]):
        parser.error(f"no id contains such a word. The ids are {', '.join(CASES)}")
    met = max(map(measure, chosen)) < TARGET_GB
    print(f"The target of {TARGET_GB} GB is {'met' if met else 'NOT met'}.")
    sys.exit(not met)
