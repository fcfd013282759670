"""What a run is, and which launches are pooled into one."""
