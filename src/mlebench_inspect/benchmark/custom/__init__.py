"""Private competitions, made from a team's own data by `mlebench new`."""
