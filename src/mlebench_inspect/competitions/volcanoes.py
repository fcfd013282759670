from mlebench_inspect.competitions.definition import Competition, Fault
from mlebench_inspect.competitions.table_split import TableSplit
from mlebench_inspect.grading.cells import numbers
from mlebench_inspect.grading.metrics.measurements import rounded_mae
from mlebench_inspect.grading.rules import Rows

COMPETITION = Competition(
    id="predict-volcanic-eruptions-ingv-oe",
    brief="""
        Estimate how long it will be until a volcano erupts. Each `<train or test>/<segment_id>.csv` is a ten-minute log
        of ten seismometers, and `train.csv` has the time that was left after each train segment. Give a finite
        `time_to_eruption`, in the same unit, for each segment in `test/`.
    """,
    prepare=TableSplit(
        "train.csv",
        "segment_id",
        {"time_to_eruption": 0},
        files={"train/{segment_id}.csv": "public/{part}/{segment_id}.csv"},
    ),
    submission=Rows("segment_id", ["time_to_eruption"], numbers()),
    metric=rounded_mae,
    faults=[Fault("split", "Only a few hundred segments are tested, and one eruption can be in both parts.")],
)
