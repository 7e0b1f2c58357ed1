"""Prints the real stacks' half round-trip times as CSV; pingpong.csv is its output.

Two ranks share a node (shm) or sit on two nodes joined by a bridge (tcp). Each figure is from the
fastest round trip of several runs, since other load only ever adds time.
"""

import argparse
import tempfile
from pathlib import Path

from .result import real_run

STACKS = ["intel-2021.11", "mpich-4.0", "openmpi-4.1"]
ROUND_TRIPS_BY_SIZE = {8: 500, 1 << 10: 500, 64 << 10: 200, 1 << 20: 50, 16 << 20: 10}
SCENARIO = """
cluster.nodes = {nodes}
job.env = {{ FI_PROVIDER = "tcp", LAB_FIGURES = "1" }}
job.stack = "{stack}"
job.ranks = 2
job.ranks_per_node = {per_node}
step = [{{ op = "pingpong", ranks = 0, peer = 1, size = {size}, repeat = {trips} }}]
"""


def half_round_trip_ns(stack: str, nodes: int, size: int) -> int:
    trips = ROUND_TRIPS_BY_SIZE[size]
    text = SCENARIO.format(stack=stack, nodes=nodes, per_node=2 // nodes, size=size, trips=trips)
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as scenario:
        scenario.write(text)
        scenario.flush()
        result = real_run(Path(scenario.name))
    if (trip_ns := result.figures[0].get("fastest-repeat")) is None:
        raise SystemExit(f"pingpong: {stack} {result.outcome} at {size} bytes")
    return trip_ns // 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, metavar="N", help="default: 3")
    runs = parser.parse_args().runs
    if runs < 1:
        parser.error("it takes at least one run")
    print("stack,path,bytes,half_round_trip_ns")
    for stack in STACKS:
        for path, nodes in (("shm", 1), ("tcp", 2)):
            for size in ROUND_TRIPS_BY_SIZE:
                best = min(half_round_trip_ns(stack, nodes, size) for _ in range(runs))
                print(f"{stack},{path},{size},{best}", flush=True)
