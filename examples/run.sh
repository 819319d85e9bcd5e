#!/bin/sh
# A tour of lessons 1 to 4, for `make run`. It stops at the first wrong result.
set -eu
build=${1:-build}

if ! command -v ompibuild >/dev/null; then
    echo "ompibuild is not on PATH. Load your class's module, or ask your teacher." >&2
    exit 1
fi

show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

show ompibuild run -n 2 -- "$build/hello_mpi"
show ompibuild run -n 2 -- "$build/pingpong_host"
show "$build/pi_cpu"
show ompibuild run -n 3 -- "$build/pi_mpi"

if [ ! -x "$build/query" ]; then
    printf '\nThe other programs need nvcc and an NVIDIA GPU.\n'
    exit 0
fi
if ! gpus=$("$build/query" 2>&1); then
    printf '\nThe other programs need an NVIDIA GPU. The device query said:\n%s\n' "$gpus"
    exit 0
fi
printf '\n$ %s\n%s\n' "$build/query" "$gpus"
show ompibuild run -n 2 -- "$build/hello_gpu"
show ompibuild run -n 2 -- "$build/pingpong_gpu" direct
show ompibuild run -n 2 -- "$build/pi_mpi_gpu"
