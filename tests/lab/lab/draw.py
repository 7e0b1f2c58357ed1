"""Draws a scenario that the lab can run: stack, variables, shape, program and trouble, each apart.

Sizes are small enough for nine ranks on two cores. A fault from outside takes milliseconds to
apply, so it strikes during a pause. The order of the draws is what gives a seed its meaning.
"""

import json
from dataclasses import dataclass, field
from random import Random

from .scenario import Table

INTEL_RELEASES = ["2021.1", "2021.4", "2021.5", "2021.10", "2021.11", "2021.19"]
OPS = ["barrier", "bcast", "allreduce", "alltoall", "scatterv"]
OPS += ["ring", "halo", "pingpong", "collect"]
PROCESS_TROUBLES = ["kill"] * 3 + ["exit", "abort", "truncate", "cma-denied"]
PROCESS_TROUBLES += ["nofile", "dev_shm", "send-first"]
NETWORK_TROUBLES = ["link-down", "link-flap", "connection-reset", "wrong-subnet"]
NETWORK_TROUBLES += ["duplicate-address", "firewall", "mtu", "proxy-kill"]
DURING_PAUSE: Table = {"step": "pause", "delay": "100ms"}
DATA_NETWORK = "eth1"


@dataclass
class Trouble:
    name: str
    limits: Table = field(default_factory=dict)
    steps: list[Table] = field(default_factory=list)
    faults: list[Table] = field(default_factory=list)


def power_of_two(dice: Random, least: int, most: int) -> int:
    return int(2 ** dice.uniform(least, most))


def draw_job(dice: Random, nodes: int) -> Table:
    env: Table
    match dice.choice(["intel", "intel", "mpich", "openmpi"]):
        case "intel":
            env = {"FI_PROVIDER": "tcp", **dice.choice([{}, {}, {"I_MPI_FABRICS": "ofi"}])}
            if nodes == 1 and dice.random() < 0.3:
                env = {"I_MPI_FABRICS": "shm"}
            stack, interface = f"intel-{dice.choice(INTEL_RELEASES)}", "FI_TCP_IFACE"
        case "mpich":
            env = dice.choice([{}, {}, {"UCX_TLS": "tcp,self"}, {"UCX_RNDV_THRESH": "64K"}])
            stack, interface = "mpich-4.0", "UCX_NET_DEVICES"
        case _:
            env = dice.choice([{}, {}, {"OMPI_MCA_btl": "tcp,self"}])
            stack, interface = "openmpi-4.1", "OMPI_MCA_btl_tcp_if_include"
    if nodes > 1:
        env[interface] = DATA_NETWORK
    return {"stack": stack, "env": env} if env else {"stack": stack}


def draw_exchange(dice: Random, ranks: int) -> list[Table]:
    size = 8 * power_of_two(dice, 0, 18)
    match op := dice.choice(OPS):
        case "barrier":
            return [{"op": op}]
        case "pingpong":
            first, second = dice.sample(range(ranks), 2)
            return [{"op": op, "ranks": first, "peer": second, "size": size}]
        case "collect":
            return [
                {"op": "send", "ranks": "1-", "peer": 0, "size": size},
                {"op": "recv", "ranks": 0, "peer": "any", "size": size, "repeat": ranks - 1},
            ]
        case "bcast" | "scatterv":
            return [{"op": op, "size": size, "root": dice.randrange(ranks)}]
        case _:
            return [{"op": op, "size": size}]


def draw_exchanges(dice: Random, ranks: int, least: int) -> list[Table]:
    return [step for _ in range(dice.randint(least, 2)) for step in draw_exchange(dice, ranks)]


def process_trouble(dice: Random, name: str, rank: int, ranks: int) -> Trouble:
    match name:
        case "kill":
            signal = dice.choice(["KILL", "KILL", "SEGV", "TERM", "ABRT"])
            kill = {"kind": name, "rank": rank, "signal": signal, **DURING_PAUSE}
            return Trouble(name, faults=[kill])
        case "exit" | "abort":
            code = dice.choice([1, 2, 3, 42])
            return Trouble(name, steps=[{"op": name, "ranks": rank, "code": code}])
        case "truncate":
            size, peer = 8 * power_of_two(dice, 1, 17), (rank + 1) % ranks
            send = {"op": "send", "ranks": rank, "peer": "next", "size": size, "tag": 5}
            recv = {"op": "recv", "ranks": peer, "peer": rank, "size": size // 2, "tag": 5}
            return Trouble(name, steps=[send, recv])
        case "send-first":
            send = {"op": "send", "peer": "next", "size": power_of_two(dice, 8, 21), "tag": 5}
            return Trouble(name, steps=[send, {**send, "op": "recv", "peer": "prev"}])
        case "cma-denied":
            return Trouble(name, faults=[{"kind": name, **dice.choice([{}, {"step": "pause"}])}])
        case "nofile":
            return Trouble(name, limits={name: dice.randint(24, 64)})
        case _:
            return Trouble(name, limits={name: f"{power_of_two(dice, 0, 7)}MiB"})


def network_fault(dice: Random, name: str, nodes: int, node: int, when: Table) -> Table:
    fault: Table = {"kind": name, "node": f"n{node}", "network": DATA_NETWORK}
    match name:
        case "link-down":
            return fault | when
        case "link-flap":
            return {**fault, "kind": "link-down", **DURING_PAUSE, "for": "1s"}
        case "connection-reset":
            return fault | DURING_PAUSE
        case "duplicate-address":
            return fault | {"node": f"n{nodes}"}
        case "firewall":
            return {**fault, "action": dice.choice(["drop", "reject"]), **when}
        case "mtu":
            return fault | {"mtu": 1000}
        case "proxy-kill":
            return {"kind": name, "node": f"n{dice.randint(2, nodes)}", **DURING_PAUSE}
        case _:
            return fault


def draw_trouble(dice: Random, nodes: int, ranks: int) -> Trouble:
    name = dice.choice(PROCESS_TROUBLES + (NETWORK_TROUBLES * 2 if nodes > 1 else []))
    rank, node = dice.randrange(ranks), dice.randint(1, nodes)
    when = dice.choice([{}, DURING_PAUSE])
    if name in PROCESS_TROUBLES:
        return process_trouble(dice, name, rank, ranks)
    return Trouble(name, faults=[network_fault(dice, name, nodes, node, when)])


def value_text(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {value_text(it)}" for key, it in value.items()) + " }"
    return json.dumps(value)


def tables_text(header: str, tables: list[Table]) -> str:
    rows = ("".join(f"{key} = {value_text(it)}\n" for key, it in row.items()) for row in tables)
    return "".join(f"\n{header}\n{row}" for row in rows)


def scenario(seed: int) -> str:
    dice = Random(seed)
    nodes = dice.choice([1, 2, 2, 3])
    per_node = dice.choice([2, 3, 4] if nodes == 1 else [1, 1, 2, 3])
    ranks = nodes * per_node
    job = draw_job(dice, nodes) | {"ranks_per_node": per_node}
    before, after = draw_exchanges(dice, ranks, 0), draw_exchanges(dice, ranks, 1)
    before += [{"op": "barrier"}] * dice.randint(0, 1)
    pause: Table = {"name": "pause", "op": "compute", "time": "300ms"}
    trouble = draw_trouble(dice, nodes, ranks)
    names = ["eth0", DATA_NETWORK] if nodes > 1 else []
    return (
        f'format = 1\ntitle = "Drawn at random: {trouble.name}"\ntime_limit = "8s"\n'
        + tables_text("[cluster]", [{"nodes": nodes, **trouble.limits}])
        + tables_text("[[cluster.network]]", [{"name": it, "kind": "ethernet"} for it in names])
        + tables_text("[job]", [job])
        + tables_text("[[step]]", [*before, pause, *trouble.steps, *after])
        + tables_text("[[fault]]", trouble.faults)
    )
