"""Reports as text, data, DataFrames, LaTeX, HTML and figures, and runs as exports and bundles."""
