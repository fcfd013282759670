"""Running a study on Slurm, as one job for each attempt. Slurm does all the scheduling."""
