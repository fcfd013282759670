"""The life of one attempt. The docstring of attempt.py walks through it."""
