"""A research agent with file and script actions and a running log, after the MLAB scaffold of the paper."""
