"""A tree search over whole scripts, after the AIDE scaffold of the paper."""
