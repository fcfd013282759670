"""The toolkit that turns a download into prepared data."""
