"""The process that `spawn_and_merge` starts. It adds COUNT ones to its parents' sum."""

import sys

import numpy as np

if __name__ == "__main__":
    from mpi4py import MPI

    parents = MPI.Comm.Get_parent()
    try:
        for rank in range(parents.remote_size):
            parents.Send(b"", rank)
    except MPI.Exception:  # the parents get the same error, and report it
        sys.exit()
    for rank in range(parents.remote_size):
        parents.Recv(bytearray(), rank)
    merged = parents.Merge(high=True)
    ones = np.ones(int(sys.argv[1]), np.float32)
    merged.Allreduce(ones, np.empty_like(ones))
    merged.Free()
    parents.Disconnect()
