"""Random jobs for the soak. Each has a healthy cluster, and 19 in 20 a correct program."""

import json
from collections.abc import Iterator
from random import Random

Table = dict[str, object]

# Both sides of each threshold between protocols.
SIZES = [0, 8, 1000, "16KiB", "20KiB", "64KiB", "65KiB", "300KiB", "1MiB", "5MiB", "40MiB"]
MEDIA = [
    ["ethernet"],
    ["ethernet", "ethernet"],
    ["ethernet", "infiniband"],
    ["ethernet", "infiniband"],
    ["ethernet", "ethernet", "infiniband"],
]
ALGORITHMS = {
    "barrier": ["dissemination", "recursive-doubling", "binomial", "linear"],
    "bcast": ["binomial", "scatter-allgather", "ring", "linear"],
    "reduce": ["binomial", "reduce-scatter", "linear"],
    "allreduce": ["recursive-doubling", "reduce-scatter", "ring", "binomial", "linear"],
    "gatherv": ["linear", "binomial"],
    "scatterv": ["linear", "binomial"],
    "allgather": ["recursive-doubling", "bruck", "ring", "linear"],
    "alltoall": ["bruck", "scattered", "pairwise", "linear"],
}
RETURN_ERRORS = {"reference", "openmpi-5.0"}


def scenario(seed: int, stack: str) -> str:
    """The same seed always gives the same file."""
    dice = Random(seed)
    nodes = dice.choice([1, 2, 2, 2, 3, 3, 4, 5, 8])
    per_node = dice.choice([1, 1, 2, 2, 3] if nodes > 1 else [2, 3, 5])
    ranks = nodes * per_node + dice.choice([0, 0, 0, 1])
    errors = dice.choice(["fatal", "fatal", "return", "ulfm", "ulfm"])
    errors = errors if stack in RETURN_ERRORS else "fatal"
    job: Table = {"stack": stack, "ranks_per_node": per_node, "ranks": ranks, "errors": errors}
    job["launcher"] = dice.choice(["mpirun", "mpirun", "mpirun", "srun"])
    if errors == "ulfm" and stack != "reference":
        job["launcher"] = "mpirun"
    reaction = dice.choice(["recover", "recover", "exit"]) if errors == "ulfm" else "exit"
    tables: list[tuple[str, Table]] = [("[cluster]", {"nodes": nodes}), ("[job]", job)]
    tables += [("[[cluster.network]]", network) for network in networks(dice)]
    for _ in range(dice.randint(1, 4)):
        tables += [("[[step]]", step | {"on_error": reaction}) for step in phase(dice, ranks)]
    if dice.random() < 0.05:
        tables += [("[[step]]", step) for step in blunder(dice, ranks)]
    return "\n".join(
        head + "\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items())
        for head, table in tables
    )


def networks(dice: Random) -> Iterator[Table]:
    for place, kind in enumerate(dice.choice(MEDIA)):
        name = f"eth{place}" if kind == "ethernet" else "mlx5_0"
        network: Table = {"name": name, "kind": kind}
        network["topology"] = dice.choice(["switch", "switch", "fat-tree", "dragonfly", "torus"])
        if network["topology"] != "switch":
            network["nodes_per_leaf"] = dice.choice([1, 2])
        if kind == "ethernet":
            network["bandwidth"] = dice.choice(["1Gb/s", "10Gb/s", "25Gb/s"])
        yield network


def phase(dice: Random, ranks: int) -> list[Table]:
    """Steps whose sends and receives pair up among themselves."""
    size, repeat = dice.choice(SIZES), dice.choice([1, 1, 2, 3])
    # Every pair of a larger job exchanging large messages would only cost time.
    modest = dice.choice(SIZES[: 7 if ranks > 4 else 9])
    one, other = dice.sample(range(ranks), 2)
    name = dice.choice(list(ALGORITHMS))
    collective: Table = {"op": name, "size": modest, "root": one, "repeat": repeat}
    phases: list[list[Table]] = [
        [collective],
        [collective | {"algorithm": dice.choice(ALGORITHMS[name])}],
        [{"op": "ring", "size": size, "repeat": repeat}],
        [{"op": "halo", "size": modest, "dims": dice.randint(1, 3), "repeat": repeat}],
        [{"op": "pingpong", "ranks": one, "peer": other, "size": size, "repeat": repeat}],
        [{"op": "compute", "ranks": one, "time": dice.choice(["1ms", "1s..3s", "2m", "20m"])}],
        [{"op": "allocate", "size": "100MiB", "time": "10ms"}],
        [
            {"op": dice.choice(["send", "ssend"]), "ranks": one, "peer": other, "size": size},
            {"op": "iprobe", "ranks": other, "peer": one, "time": "1ms"},
            {"op": "recv", "ranks": other, "peer": one, "size": size},
        ],
        [
            {"op": "isend", "peer": "next", "size": size, "repeat": repeat + 1},
            {"op": "compute", "time": "0..100us"},
            {"op": "irecv", "peer": "prev", "size": size, "tag": "any", "repeat": repeat + 1},
            {"op": "waitall"},
        ],
        [
            {"op": "irecv", "peer": "others", "size": modest, "tag": 5},
            {"op": "isend", "peer": "others", "size": modest, "tag": 5},
            {"op": "waitall"},
        ],
        [
            {"op": "isend", "peer": "next", "size": modest, "tag": 7},
            {"op": "recv", "peer": "any", "size": modest, "tag": 7},
            {"op": "waitall"},
            {"op": "barrier"},
        ],
    ]
    return dice.choice(phases)


def blunder(dice: Random, ranks: int) -> list[Table]:
    """Steps with which a program ends its own job."""
    one, other = dice.sample(range(ranks), 2)
    blunders: list[list[Table]] = [
        [{"op": "abort", "ranks": one, "code": 7}],
        [{"op": "exit", "ranks": one, "code": dice.choice([0, 3])}],
        [
            {"op": "send", "ranks": one, "peer": other, "size": dice.choice(SIZES[2:]), "tag": 9},
            {"op": "recv", "ranks": other, "peer": one, "size": 8, "tag": 9},
        ],
    ]
    return dice.choice(blunders)
