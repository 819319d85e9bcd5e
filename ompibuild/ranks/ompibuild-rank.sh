#!/bin/sh
# Starts one rank on this install's MPI and on the fast GPU path. It needs no Python.
# Its variables start with _rank_, since setting one that the user exports would change theirs.
_rank_usage='usage: mpirun ... ompibuild-rank [--watch DIR] [--own-gpu] [--no-context] PROGRAM [ARGUMENT ...]
       srun ... ompibuild-rank ...

Makes a CUDA context before MPI starts, and warns if the program loads another MPI.
  --watch DIR   leave a record of this rank in DIR, for `ompibuild explain DIR`
  --own-gpu     make GPU 0 another GPU for each rank of a node; all stay visible
  --no-context  make no context and give no warning'

fail() {
    printf 'error: ompibuild-rank: %s\n  fix: %s\n' "$1" "$2" >&2
    exit "$3"
}

# Turns the list of visible GPUs round, until this rank's is the first.
put_own_gpu_first() {
    if [ "${CUDA_VISIBLE_DEVICES+set}" ]; then
        _rank_gpus=$CUDA_VISIBLE_DEVICES
    else
        _rank_count=$(nvidia-smi -L 2>/dev/null | grep -c '^GPU ')
        [ "$_rank_count" -gt 0 ] || fail 'nvidia-smi lists no GPU, so --own-gpu has none to give' \
            'name the GPUs in CUDA_VISIBLE_DEVICES, or leave out --own-gpu' 3
        _rank_gpus=$(seq -s , 0 $((_rank_count - 1)))
    fi
    # mpirun's first: its ranks inherit the one that srun gave their daemon.
    _rank_turns=${OMPI_COMM_WORLD_LOCAL_RANK:-${SLURM_LOCALID:-0}}
    while [ "$_rank_turns" -gt 0 ] && [ "${_rank_gpus#*,}" != "$_rank_gpus" ]; do
        _rank_gpus=${_rank_gpus#*,},${_rank_gpus%%,*}
        _rank_turns=$((_rank_turns - 1))
    done
    export CUDA_VISIBLE_DEVICES="$_rank_gpus" OMPIBUILD_OWN_GPU=1
}

use_this_mpi() {
    _rank_prefix=$(readlink -f -- "$0")
    _rank_prefix=${_rank_prefix%/bin/*}
    for _rank_libmpi in "$_rank_prefix"/lib*/libmpi.so.[0-9][0-9] "$_rank_prefix"/lib/*/libmpi.so.[0-9][0-9]; do
        [ -f "$_rank_libmpi" ] && break
    done
    [ -f "$_rank_libmpi" ] || fail "there is no libmpi in $_rank_prefix" \
        "start the one in the install's own bin folder, or a link to it, and not a copy" 3
    unset MPI4PY_MPIABI
    export MPI4PY_LIBMPI="$_rank_libmpi" OMPIBUILD_LIBMPI="$_rank_libmpi"
    export LD_LIBRARY_PATH="${_rank_libmpi%/*}${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
}

preload() {
    export LD_PRELOAD="${LD_PRELOAD:+$LD_PRELOAD:}$_rank_prefix/lib/libompibuild-$1.so"
    # AddressSanitizer refuses to start behind any preload. Ours replace no allocator.
    case $ASAN_OPTIONS in
        verify_asan_link_order=0*) ;;
        *) export ASAN_OPTIONS="verify_asan_link_order=0${ASAN_OPTIONS:+:$ASAN_OPTIONS}" ;;
    esac
}

# The path is made whole, since the program may go to another folder before it starts MPI.
watch_into() {
    case $1 in
        /*) export OMPIBUILD_WATCH="$1" ;;
        *) export OMPIBUILD_WATCH="$PWD/$1" ;;
    esac
    export OMPIBUILD_FAULTS="$_rank_prefix/share/ompibuild/known-faults.tsv"
    preload watch
}

take_folder() {
    case $1 in '' | -*) fail '--watch needs a folder' "$_rank_watch_example" 2 ;; esac
    [ ! -e "$1" ] || [ -d "$1" ] || fail "--watch needs a folder, and $1 is a file" "$_rank_watch_example" 2
    case $1 in python | python[0-9]*) [ -d "$1" ] || fail "--watch needs a folder before $1" "$_rank_watch_example" 2 ;; esac
    _rank_folder=$1
}

_rank_watch_example='mpirun -n 2 ompibuild-rank --watch DIR PROGRAM'
_rank_context=yes _rank_folder=
while [ $# -gt 0 ]; do
    case $1 in
        --own-gpu) put_own_gpu_first ;;
        --no-context) _rank_context= ;;
        --watch) take_folder "$2"; shift ;;
        --watch=*) take_folder "${1#--watch=}" ;;
        -h | --help) echo "$_rank_usage"; exit 0 ;;
        --) shift; break ;;
        -*) fail "unknown option $1" 'see ompibuild-rank --help' 2 ;;
        *) break ;;
    esac
    shift
done
[ $# -gt 0 ] || fail 'name the program to run' 'mpirun -n 2 ompibuild-rank PROGRAM' 2
use_this_mpi
[ -z "$_rank_folder" ] || watch_into "$_rank_folder"
[ -z "$_rank_context" ] || preload rank

# The launchers also look in the working directory.
if ! command -v -- "$1" >/dev/null && [ -f "./$1" ]; then
    _rank_program=./$1
    shift
    set -- "$_rank_program" "$@"
fi
exec "$@"
