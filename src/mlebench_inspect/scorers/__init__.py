"""Inspect scorers."""
