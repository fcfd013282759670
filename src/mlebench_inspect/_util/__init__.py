"""Plumbing that knows nothing of the benchmark: text, durations, files, the network and the disk."""
