"""The timed loops. They import only verify's probes, mpi4py, NumPy and CuPy."""
