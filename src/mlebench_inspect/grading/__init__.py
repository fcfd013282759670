"""The toolkit that reads, checks and scores a submission."""
