"""What runs under the launcher, as `python -m mpi4py FOLDER HELPERS RESULTS ARGUMENT...`."""
