#!/bin/sh
# A tour of lessons 1 to 4, for `make run`. It stops at the first wrong result.
set -eu
cd "${1:-build}"

show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

show ompibuild run -n 2 -- ./hello_mpi
show ompibuild run -n 2 -- ./pingpong_host
show ./pi_cpu
show ompibuild run -n 3 -- ./pi_mpi

if [ ! -x query ]; then
    printf '\nThe other programs need nvcc and an NVIDIA GPU.\n'
    exit 0
fi
if ! gpus=$(./query 2>&1); then
    printf '\nThe other programs need an NVIDIA GPU. The device query said:\n%s\n' "$gpus"
    exit 0
fi
printf '\n$ ./query\n%s\n' "$gpus"
show ompibuild run -n 2 -- ./hello_gpu
show ompibuild run -n 2 -- ./pingpong_gpu direct
show ompibuild run -n 2 -- ./pi_mpi_gpu
