"""Limits on a submission, far above what any competition needs."""

MAX_SUBMISSION_BYTES = 2 << 30
"""A submission file."""
MAX_HEADER_BYTES = 1 << 20  # how much of a file is read to find its header
MAX_COLUMNS = 10_000
"""The columns of a submission."""

# Masks are kept as intervals, so their area costs nothing, but each run and each box does.
MAX_RUNS = 50_000_000  # contrails, with every pixel a coin toss, comes to 30 million
"""The runs of all the run-length masks in a submission."""
MAX_PIXEL_NUMBER = 10**10  # hubmap's images have up to a few billion pixels
"""A start or a length in a run-length mask."""
MAX_BOXES = 10_000_000  # over 2,000 for each row of any test set
"""The boxes or points in a submission."""
