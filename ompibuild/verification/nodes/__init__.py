"""verify --each-node: the checks on every node, in Slurm jobs or over ssh."""
