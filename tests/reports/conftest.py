import json

import pytest
from click.testing import CliRunner

from mlebench_inspect.cli import main


@pytest.fixture
def mlebench():
    """What the command prints, or with `fails` its error. A traceback fails the test."""

    def run(*arguments, fails=False):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert bool(result.exit_code) == fails, result.output
        return " ".join(result.stderr.split()) if fails else result.stdout

    return run


@pytest.fixture
def as_json(mlebench):
    return lambda *arguments: json.loads(mlebench(*arguments, "--json", "-"))
