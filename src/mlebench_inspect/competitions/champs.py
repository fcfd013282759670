import numpy as np

from mlebench_inspect.competitions.definition import Competition, Fault
from mlebench_inspect.competitions.table_split import TableSplit
from mlebench_inspect.data.csv_text import write_csv
from mlebench_inspect.data.download import Download
from mlebench_inspect.data.output import Output
from mlebench_inspect.data.splits import split_sorted_groups
from mlebench_inspect.grading.metrics.measurements import mean_log_mae
from mlebench_inspect.grading.rules import Rows
from mlebench_inspect.grading.tables import Table

TARGET = "scalar_coupling_constant"
SIDE_TABLES = [
    "structures.csv",
    "dipole_moments.csv",
    "magnetic_shielding_tensors.csv",
    "mulliken_charges.csv",
    "potential_energy.csv",
    "scalar_coupling_contributions.csv",
]


def prepare(download: Download, out: Output) -> None:
    train, test = split_sorted_groups(download.table("train.csv"), "molecule_name", 0.1)
    TableSplit("train.csv", "id", {TARGET: 0}, hide=[TARGET]).write(out, train, test)
    molecules = train["molecule_name"].unique()
    for name in SIDE_TABLES:
        table = download.table(name)
        with out.open(f"public/{name}") as file:
            write_csv(file, [table[table["molecule_name"].isin(molecules)]])
    for molecule in molecules:
        out.copy(f"structures/{molecule}.xyz")


def couplings(predicted: Table, truth: Table) -> tuple[np.ndarray, ...]:
    types = truth["type"].cells.combine_chunks().dictionary_encode().indices.to_numpy()
    return truth[TARGET].numbers(), predicted[TARGET].numbers(), types


COMPETITION = Competition(
    id="champs-scalar-coupling",
    brief="""
        Predict how strongly two atoms of a molecule are magnetically coupled. `train.csv` has the constant for pairs of
        atoms, with the `type` of their coupling. Give a finite number for each row of `test.csv`, whose molecules are
        others. `structures/` and the remaining tables give geometry and computed properties for the train molecules.
    """,
    prepare=prepare,
    submission=Rows("id", [TARGET], couplings, answer_columns=[TARGET, "type"]),
    metric=mean_log_mae,
    faults=[
        Fault(
            "broken task",
            "The test molecules have no structures, although Kaggle's had and the task needs them.",
            mended=True,
        ),
        Fault("metric differs", "Kaggle raised any error below 1e-9 to that; here only an error of 0 is raised."),
    ],
)
