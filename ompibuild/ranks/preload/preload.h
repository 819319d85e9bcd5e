/* The library that `ompibuild run` and ompibuild-rank preload into each rank.
 *
 * It does nothing until MPI starts, and needs no header or library of CUDA or MPI to compile.
 */
#pragma once
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#pragma GCC visibility push(hidden)

void *next_symbol(const char *name);
void prepare_gpu(void);
void warn_of_changed_context(const char *call);
void warn_of_other_mpi(void *function_of_mpi);
int is_first_to_warn(const char *subject);

#pragma GCC visibility pop
