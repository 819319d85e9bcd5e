"""What runs under the launcher, as `python -m mpi4py FOLDER PROBE RESULTS [ARGUMENT...]`."""
