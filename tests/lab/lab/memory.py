"""Prints what the real stacks take of a node, as CSV; memory.csv is its output.

`memory` is the ranks' anonymous pages without the steps' own buffers, and the node's shared pages.
Each figure is that of the fullest node, as the ranks are about to finalize.
"""

import argparse
import tempfile
from pathlib import Path

from .result import real_run

STACKS = [
    "intel-2021.4",
    "intel-2021.11",
    "intel-2021.19",
    "mpich-4.0",
    "mpich-5.0",
    "mvapich-4.1",
    "openmpi-4.1",
    "openmpi-5.0",
]
NODES_AND_RANKS_ON_EACH = [(1, 2), (1, 16), (2, 1), (4, 4), (16, 1)]
SCENARIO = """
time_limit = "20s"
cluster.nodes = {nodes}
job = {{ stack = "{stack}", ranks_per_node = {per_node}, env.LAB_FIGURES = "1" }}
step = [{{ op = "alltoall", size = "4KiB" }}, {{ op = "compute", time = "500ms" }}]
"""


def measure(stack: str, nodes: int, per_node: int) -> tuple[int, int]:
    """A node's memory and its /dev/shm."""
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as scenario:
        scenario.write(SCENARIO.format(stack=stack, nodes=nodes, per_node=per_node))
        scenario.flush()
        ranks = real_run(Path(scenario.name)).figures
    if not all("shared" in rank for rank in ranks):
        raise SystemExit(f"memory: {stack} did not finish on {nodes} nodes")

    def on_node(first: int) -> tuple[int, int]:
        here = ranks[first : first + per_node]
        dev_shm = max(rank["dev-shm"] for rank in here)
        # A page of /dev/shm that nobody has mapped is in no rank's share.
        shared = max(dev_shm, sum(rank["shared"] for rank in here))
        return sum(rank["private"] for rank in here) + shared, dev_shm

    return max(map(on_node, range(0, len(ranks), per_node)))


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print("stack,nodes,ranks_per_node,memory,dev_shm")
    for stack in STACKS:
        for nodes, per_node in NODES_AND_RANKS_ON_EACH:
            print(stack, nodes, per_node, *measure(stack, nodes, per_node), sep=",", flush=True)
