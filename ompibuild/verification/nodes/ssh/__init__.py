"""--each-node without Slurm: a login to each host."""
