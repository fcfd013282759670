"""Limits on a submission, far above what any competition needs."""

MAX_SUBMISSION_BYTES = 2 << 30
MAX_HEADER_BYTES = 1 << 20
MAX_COLUMNS = 10_000

# Masks are kept as intervals, so their area costs nothing, but each run and each box does.
MAX_RUNS = 50_000_000  # in a file; contrails, with every pixel a coin toss, comes to 30 million
MAX_PIXEL_NUMBER = 10**10  # for a start or a length; hubmap's images have up to a few billion pixels
MAX_BOXES = 10_000_000  # or points, in a file; over 2,000 for each row of any test set
