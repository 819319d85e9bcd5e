"""Hand an install to a shell, a module system or Slurm."""
