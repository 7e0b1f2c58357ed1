#!/bin/bash
#SBATCH --job-name="a solver"
#SBATCH --nodes=3 --ntasks-per-node 2
#SBATCH -t 1:30:00
module load impi/2021.10.0
export FI_PROVIDER=tcp OMP_NUM_THREADS=2
ulimit -n 4096
mpirun -np $SLURM_NTASKS -genv I_MPI_FABRICS shm:ofi \
    ./solver -n 7 > log 2>&1
