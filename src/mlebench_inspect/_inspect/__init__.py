"""Every use of Inspect's internals, a module for each subject. `trials.py` tries them all when a run starts."""
