import inspect
import re

import pytest

from mlebench_inspect import reports
from mlebench_inspect.reports.api import Selection


@pytest.mark.parametrize("name", [name for name in reports.__all__ if inspect.isfunction(getattr(reports, name))])
def test_a_function_explains_each_argument_and_each_key_of_the_selection(name):
    function = getattr(reports, name)
    arguments = inspect.getdoc(function).partition("Args:\n")[2].partition("\n\n")[0]
    explained = set(re.findall(r"^ +\**(\w+): ", arguments, re.MULTILINE))
    assert explained == {*inspect.signature(function).parameters, *Selection.__annotations__}
