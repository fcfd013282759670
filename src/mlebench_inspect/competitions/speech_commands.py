import pandas as pd

from mlebench_inspect.competitions.definition import Competition, Fault
from mlebench_inspect.data.download import Download
from mlebench_inspect.data.output import Output
from mlebench_inspect.data.splits import split_list
from mlebench_inspect.grading.labels import class_names
from mlebench_inspect.grading.metrics.classification import accuracy
from mlebench_inspect.grading.rules import Rows

SOURCE = "train.7z::train/audio/"


def _label(clip: str) -> str:
    return clip.split("/")[-2]


def prepare(download: Download, out: Output) -> None:
    clips = sorted(download.names(SOURCE, ".wav"), key=lambda clip: "_".join(clip.split("/")[-2:]))
    train, test = split_list(clips, 0.1)
    for clip in train:
        out.copy(SOURCE + clip)
    new_names = [f"clip_{number:08}.wav" for number in range(len(test))]
    for clip, name in zip(test, new_names, strict=True):
        out.copy(SOURCE + clip, f"public/test/audio/{name}")
    answers = pd.DataFrame({"fname": new_names, "label": [_label(clip) for clip in test]})
    out.answers(answers)
    out.sample(answers.assign(label="silence"))


COMPETITION = Competition(
    id="tensorflow-speech-recognition-challenge",
    brief="""
        Recognise the word spoken in one-second clips. The labelled clips are `train/audio/<label>/<name>.wav`: 30
        words, and a few long recordings of noise. For each file in `test/audio/`, give the label exactly as its folder
        is spelled. The sample submission's `silence` is only a placeholder. `fname` includes `.wav`.
    """,
    prepare=prepare,
    submission=Rows("fname", ["label"], class_names(empty_cells="none")),
    metric=accuracy,
    faults=[
        Fault(
            "broken task",
            "The description asks for twelve classes, but the answers are the 31 folder names, so following it scores "
            "0.365 at best. Our own brief asks for the folder names.",
            mended=True,
        ),
        Fault("split", "The same speakers are on both sides, which they were not on Kaggle."),
    ],
)
