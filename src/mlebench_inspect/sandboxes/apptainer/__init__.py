"""`-T sandbox=apptainer`: for machines with no Docker and no root."""
