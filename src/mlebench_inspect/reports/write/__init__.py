"""Reports as text, LaTeX, HTML and figures, and runs as exports and bundles."""
