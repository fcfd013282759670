from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass

from mlebench_inspect.data.revision import Revision
from mlebench_inspect.grading.metrics import Metric
from mlebench_inspect.grading.rules import Rules


@dataclass(frozen=True)
class Seal:
    """How a competition's sealed edition differs from its default one."""

    summary: str
    revise: Callable[[Revision], None] | None = None
    _: KW_ONLY
    brief: str | None = None
    submission: Rules | None = None
    metric: Metric | None = None
    needs_download: bool = False
    """Whether it needs something that the default edition leaves out."""
    version: int = 1
    """Rises whenever the sealed files or scores change."""
