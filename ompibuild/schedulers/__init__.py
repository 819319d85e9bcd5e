"""The schedulers on this machine, the allocation that this process is in, and Slurm jobs."""
