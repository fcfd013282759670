"""Tasks whose data or metric contradicts their description, mended."""

import pyarrow as pa
import pyarrow.compute as pc

from mlebench_inspect.competitions import champs, h_and_m, jigsaw_bias, ranzcr, speech_commands
from mlebench_inspect.competitions.sealed.seal import Seal
from mlebench_inspect.data.csv_text import write_csv
from mlebench_inspect.data.revision import Revision
from mlebench_inspect.grading.cells import probabilities
from mlebench_inspect.grading.metrics.opinions import uncut_bias_auc
from mlebench_inspect.grading.rules import Rows
from mlebench_inspect.grading.tables import CsvFile

_COMMANDS = ("yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go")
_CATHETER_LABELS = [*ranzcr.SCORED, "CVC - Normal", "Swan Ganz Catheter Present"]


def _reworded(brief: str, old: str, new: str) -> str:
    """The brief with the passage `old`, which runs on to its end, replaced."""
    text = " ".join(brief.split())
    return text[: text.index(old)] + new


def _champs(revision: Revision) -> None:
    """Only the geometry: the other side tables would give the answers away, and Kaggle withheld them too."""
    assert revision.download is not None
    trained, tested = (
        set(revision.table(f"public/{part}.csv", usecols=["molecule_name"])["molecule_name"])
        for part in ("train", "test")
    )
    structures = revision.download.table("structures.csv")
    with revision.out.open("public/structures.csv") as file:
        write_csv(file, [structures[structures["molecule_name"].isin(trained | tested)]])
    for molecule in sorted(tested):
        revision.out.copy(f"structures/{molecule}.xyz")


def _ranzcr(revision: Revision) -> None:
    revision.out.sample(revision.table(revision.out.sample_name).assign(**dict.fromkeys(_CATHETER_LABELS, 0)))


def _speech(revision: Revision) -> None:
    answers = revision.table(revision.out.answers_name)
    classes = {word: word for word in _COMMANDS} | {"_background_noise_": "silence"}
    revision.out.answers(answers.assign(label=answers["label"].map(classes).fillna("unknown")))


def _fashion(revision: Revision) -> None:
    name = f"public/{h_and_m.TRANSACTIONS}"
    with revision.table(name, chunksize=1_000_000) as blocks, revision.out.open(name) as file:
        write_csv(file, (block.assign(article_id=block["article_id"].str.zfill(10)) for block in blocks))
    answers = revision.table(revision.out.answers_name)
    padded = [" ".join(article.zfill(10) for article in cell.split()) for cell in answers["prediction"]]
    revision.out.answers(answers.assign(prediction=padded))


def _articles(file: CsvFile, answers: CsvFile) -> tuple[pa.ChunkedArray, ...]:
    """An article is the same with and without its leading zero."""
    columns = h_and_m.paired(file, answers)
    return tuple(pc.replace_substring_regex(column.cells.fill_null(""), r"\b0+(\d)", r"\1") for column in columns)


SEALS = {
    champs.COMPETITION.id: Seal(
        "The test molecules have their structures.",
        _champs,
        needs_download=True,
        brief=_reworded(
            champs.COMPETITION.brief,
            "`structures/`",
            "`structures.csv` and `structures/` have the geometry of all molecules, and the remaining tables have "
            "computed properties of the train molecules.",
        ),
    ),
    ranzcr.COMPETITION.id: Seal(
        "All eleven labels are scored.",
        _ranzcr,
        submission=Rows(ranzcr.STUDY, _CATHETER_LABELS, probabilities),
        brief=_reworded(ranzcr.COMPETITION.brief, "nine labels", "eleven labels."),
    ),
    speech_commands.COMPETITION.id: Seal(
        "The answers have the twelve classes of the description.",
        _speech,
        brief=_reworded(
            speech_commands.COMPETITION.brief,
            "give the label",
            f"give one of {', '.join(_COMMANDS)}; `unknown` for any other word; or `silence` for noise. "
            "`fname` includes `.wav`.",
        ),
    ),
    h_and_m.COMPETITION.id: Seal(
        "Article ids keep their leading zero in every file, and a prediction matches with or without it.",
        _fashion,
        submission=_articles,
        brief=_reworded(
            h_and_m.COMPETITION.brief,
            "Write the ids",
            "Customers who buy nothing do not count. No other column is allowed.",
        ),
    ),
    jigsaw_bias.COMPETITION.id: Seal(
        "Predictions are ranked as they are, not cut at 0.5.",
        metric=uncut_bias_auc,
        brief=_reworded(jigsaw_bias.COMPETITION.brief, "It is cut", "A larger one means more likely toxic."),
    ),
}
