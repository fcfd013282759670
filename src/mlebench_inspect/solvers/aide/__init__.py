"""A tree search over whole scripts, after the paper's AIDE."""
