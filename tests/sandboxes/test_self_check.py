"""Inspect's own checks of a sandbox provider."""

import inspect

import pytest
from inspect_ai.util._sandbox import self_check

from tests.support.sandboxes import ISOLATED_BACKENDS, open_workspace

pytestmark = [pytest.mark.anyio, pytest.mark.heavy]

# These make accounts as the default user, which must not be able to.
NEED_ROOT = {"test_exec_as_user", "test_read_file_as_user", "test_write_file_as_user"}
CHECKS = [name for name, _ in inspect.getmembers(self_check, inspect.iscoroutinefunction) if name.startswith("test_")]


@pytest.fixture(scope="module", params=ISOLATED_BACKENDS)
async def box(request):
    async with open_workspace(request.param) as workspace:
        yield workspace


@pytest.mark.parametrize("check", sorted(set(CHECKS) - NEED_ROOT))
async def test_inspects_check(box, check):
    await getattr(self_check, check)(box.env)
