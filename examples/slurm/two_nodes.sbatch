#!/bin/bash
#SBATCH --job-name=two_nodes
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gres=gpu:1
#SBATCH --time=00:05:00
#SBATCH --output=%x-%j.out

# Two nodes with one GPU each, and a rank on each.
# Run make, then submit this from the lab's folder. The job inherits your shell's PATH and modules.
# --gres asks for GPUs by node. With --gpus-per-task, ranks cannot map each other's GPU memory.
set -eu

mpirun -n 2 build/hello_mpi
mpirun -n 2 build/hello_gpu
mpirun -n 2 build/pingpong_gpu direct
mpirun -n 2 build/pi_mpi_gpu
