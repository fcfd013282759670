"""What a log of the `familiarity` task says: the contract between that task and the reports."""

FAMILIARITY_KEY = "mlebench_familiarity"
"""In the task's metadata, with the `format` and the kind of `description`."""
FAMILIARITY_FORMAT = 1
FAMILIARITY_SCORER = "token_probability"
"""Its value is the mean over a competition's documents, and its metadata counts `documents` and `tokens`."""
