"""Build a CUDA-aware Open MPI and prove that it moves GPU buffers."""

__version__ = "0.1.0"
