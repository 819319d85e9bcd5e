"""mpirun python -m mpi4py THIS_FOLDER CASE...: each case prints its name once all ranks pass it."""

import sys

import counts
import datatypes
import faults
import memory
import reductions
from mpi4py import MPI

CASES = {
    name: case
    for module in (counts, datatypes, faults, reductions)
    for name, case in vars(module).items()
    if name.startswith("case_")
}

for name in sys.argv[1:]:
    CASES[f"case_{name}"]()
    if not MPI.Is_finalized():
        memory.free_all()
    if memory.rank == 0:
        print(f"passed {name}", flush=True)
