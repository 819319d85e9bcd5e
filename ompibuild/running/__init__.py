"""Start a program on the right MPI and on the fast GPU path."""
