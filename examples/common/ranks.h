// Small helpers for the MPI programs. By default an MPI call that fails ends the whole job with
// a message, so MPI's return values need no check.
#pragma once
#include <mpi.h>
#include <mpi-ext.h>
#include <stdio.h>
#include <stdlib.h>

static inline int my_rank(void) {
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

static inline int count_ranks(void) {
    int ranks;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    return ranks;
}

// Ends every rank unless `condition` holds.
static inline void require(int condition, const char *problem) {
    if (!condition) {
        fprintf(stderr, "error: %s\n", problem);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

// An MPI without CUDA support reads a GPU address as a host address, and crashes.
static inline void require_cuda_aware_mpi(void) {
    require(MPIX_Query_cuda_support(),
            "this MPI takes no GPU buffers. Load your class's module and run make again, "
            "or ask your teacher");
}
