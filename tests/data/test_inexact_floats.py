import pytest

from mlebench_inspect.data.inexact_floats import inexact_float


@pytest.mark.parametrize(
    ("text", "read_by_pandas_2_2"),
    [
        ("94.95886283158103", 94.95886283158104),
        ("-18.183216676054286", -18.18321667605429),
        ("-94.6150439855530152044594", -94.61504398555299),
        ("3.144403763610874e-35", 3.1444037636108737e-35),
        ("37.25", 37.25),
        ("12", 12.0),
        ("-inf", float("-inf")),
    ],
)
def test_the_last_digits_are_those_of_the_old_parser(text, read_by_pandas_2_2):
    assert inexact_float(text) == read_by_pandas_2_2
