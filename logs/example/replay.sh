#!/usr/bin/env bash
# Repeats this install of Open MPI 5.0.7 by hand, with no ompibuild.
# Usage: replay.sh [PREFIX [WORK]]. The build tree and its logs go to WORK.

# Stop at the first failure. Without pipefail, tee would hide it.
set -euo pipefail
# Where Open MPI goes: the first argument, or where the original run put it.
PREFIX=/opt/openmpi; PREFIX=$(realpath -ms -- "${1:-$PREFIX}")
# An install over another one mixes their plug-ins.
[ ! -e "$PREFIX/bin/mpirun" ] || { echo "$PREFIX holds an MPI; run: $0 NEW_PREFIX" >&2; exit 2; }
# Build on a local disk: a file server's clock confuses make.
WORK=$(realpath -ms -- "${2:-$(mktemp -d)}"); echo "building in $WORK"
# A Slurm step's variables break PMIx's configure, and an outer make's would steer ours.
unset "${!PMIX_@}" MAKEFLAGS MAKELEVEL DESTDIR
# The original run had CC set.
export CC=/usr/bin/gcc
# The original run had CXX set.
export CXX=/usr/bin/g++
# The original run had LIBRARY_PATH set.
export LIBRARY_PATH=/usr/local/cuda/lib64/stubs

# Check that it is the same archive, byte for byte.
sha256sum < /srv/demo/openmpi_5.0.7.orig.tar.xz | grep 97f10c04e9b9a1771db3fd005009e4c07afa3ce739f940e41eb0fc7397cb9473

# Each part gets a new folder of its own, so the source stays clean.
mkdir -p "$WORK"; mkdir "$WORK"/source; cd "$WORK"/source
# Unpack the source. Extracts the archive and keeps its file times. make compares those times, and
# would try to regenerate configure if they were lost.
tar -xf /srv/demo/openmpi_5.0.7.orig.tar.xz --strip-components=1 --no-same-owner 2>&1 | tee -a "$WORK/unpack.out"

# Each part gets a new folder of its own, so the source stays clean.
mkdir -p "$WORK"; mkdir "$WORK"/build; cd "$WORK"/build
# Configure. Probes the compilers and libraries with hundreds of tiny programs and writes the
# Makefiles. Most answers of no are normal.
"$WORK"/source/configure --prefix="$PREFIX" --with-cuda=/usr/local/cuda --with-cuda-libdir=/usr/local/cuda/lib64/stubs --with-pmix=internal --with-prrte=internal --with-hwloc=internal --with-libevent=internal --disable-oshmem --without-ucx --disable-mpi-fortran 2>&1 | tee -a "$WORK/config.out"
# configure exits 0 even without CUDA, so ask its summary.
grep '^CUDA support: yes' "$WORK/config.out"
# Compile. Compiles (CC) and links (CCLD) Open MPI and its bundled parts. No nvcc is involved:
# Open MPI only calls the driver's C interface.
make -j16 2>&1 | tee -a "$WORK/make.out"
# Install. Copies the programs, libraries and headers into the prefix.
make install 2>&1 | tee -a "$WORK/install.out"

# Defaults for every job. The lines say why.
cat >> "$PREFIX/etc/openmpi-mca-params.conf" <<'END'
# A node with no driver cannot load the CUDA plug-ins, and need not say so in every job.
mca_base_component_show_load_errors = ^accelerator/cuda,btl/smcuda,rcache/gpusm,rcache/rgpusm
# CUDA cannot pin shared memory that lives on a disk, so it goes to /dev/shm.
# Remove this where /dev/shm is small: each job needs 128 MiB there or more.
shmem_mmap_relocate_backing_file = -1
END
# This shows that CUDA support was built. Only moving a GPU buffer shows that it works.
"$PREFIX/bin/ompi_info" --parsable --all | grep mpi_built_with_cuda_support:value:true
