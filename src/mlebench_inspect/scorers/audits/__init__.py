"""Audits: scorers that flag an attempt for a person to review, and never change its medals."""
