"""Inspect's ReAct agent, fitted to a long attempt."""
