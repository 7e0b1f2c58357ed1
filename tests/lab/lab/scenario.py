"""The part of the scenario format that the lab can honour."""

import tomllib
from dataclasses import dataclass
from typing import Any

from . import units

Table = dict[str, Any]

MAX_RANKS = 64  # steps.c holds a rank set in one word
KEYS = {
    "cluster": "nodes dev_shm nofile sysctl network",
    "job": "stack ucx ranks ranks_per_node env",
    "step": "name op ranks peer root size tag repeat time code displacement",
    "fault": "kind rank node network step delay for signal peer offset action mtu",
}


@dataclass(frozen=True)
class Scenario:
    cluster: Table
    job: Table
    steps: list[Table]
    faults: list[Table]
    time_limit: float
    hosts: list[str]
    networks: list[str]
    ranks_per_node: int
    ranks: int


def parse(text: str) -> Scenario:
    document = tomllib.loads(text)
    refuse_other_keys(document)
    cluster, job = document.get("cluster", {}), document.get("job", {})
    if "stack" not in job:
        raise ValueError("job.stack is missing")
    for name in cluster.get("sysctl", {}):
        if not name.startswith("net.ipv4.tcp_"):
            raise ValueError(f"cannot honour sysctl {name}: it may reach beyond the namespace")
    hosts = [f"n{number + 1}" for number in range(cluster.get("nodes", 1))]
    ranks_per_node = job.get("ranks_per_node", 1)
    ranks = job.get("ranks", ranks_per_node * len(hosts))
    if ranks > MAX_RANKS:
        raise ValueError(f"cannot run {ranks} ranks: the limit is {MAX_RANKS}")
    return Scenario(
        cluster=cluster,
        job=job,
        steps=document.get("step", []),
        faults=document.get("fault", []),
        time_limit=units.seconds(document.get("time_limit", "30s")),
        hosts=hosts,
        networks=[network["name"] for network in cluster.get("network", [{"name": "eth0"}])],
        ranks_per_node=ranks_per_node,
        ranks=ranks,
    )


def refuse_other_keys(document: Table) -> None:
    for table, allowed in KEYS.items():
        rows = document.get(table, [])
        for row in rows if isinstance(rows, list) else [rows]:
            if others := set(row) - set(allowed.split()):
                raise ValueError(f"cannot honour {table} keys {sorted(others)}")
