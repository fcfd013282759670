"""A research agent with file and script actions and a running log, after the paper's MLAB."""
