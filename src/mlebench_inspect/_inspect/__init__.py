"""Every use of Inspect's internals."""
