"""Reading bundles: the file, and how far the records in it bear out what it claims."""
