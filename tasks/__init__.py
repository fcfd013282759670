"""A package, because `inspect-evals-lint --task tasks/mlebench.py` checks no bare module."""

from .mlebench import custom, dev, familiarity, full, high, lite, medium, practice, small, system_card

__all__ = ["custom", "dev", "familiarity", "full", "high", "lite", "medium", "practice", "small", "system_card"]
