"""What every attempt has, whatever its solver: budget, validator, snapshots and a record."""
