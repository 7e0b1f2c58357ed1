"""Rank 0 collects a square from each worker, and takes them to come in order of rank."""

import sys
import time

from mpi4py import MPI


def main(is_fixed: bool) -> None:
    world = MPI.COMM_WORLD
    if world.rank > 0:
        time.sleep(world.rank)
        world.send(world.rank**2, dest=0)
        return
    for worker in range(1, world.size):
        square = world.recv(source=worker if is_fixed else MPI.ANY_SOURCE)
        if square != worker**2:
            print(f"rank {worker} gave {square}", flush=True)
            world.Abort(1)


if __name__ == "__main__":
    main("--fixed" in sys.argv)
