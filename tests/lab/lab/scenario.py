"""The part of the scenario format that the lab can honour."""

import json
import random
import subprocess
from dataclasses import dataclass
from typing import Any

from .places import RANKFALL

Table = dict[str, Any]

MAX_RANKS = 64  # steps.c holds a rank set in one word
UNLIMITED = (1 << 64) - 1
USUAL_TIME_LIMIT = 30.0
KEYS = {
    "cluster": "nodes memory memlock dev_shm nofile sysctl network",
    "job": "stack ucx ranks ranks_per_node env",
    "step": "name op ranks peer root size tag repeat time code displacement",
    "fault": (
        "kind rank node network step delay for signal peer offset action mtu env memory memlock"
    ),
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

    @property
    def control_network(self) -> str:
        return "eth0" if self.emulated else self.networks[0]

    @property
    def emulated(self) -> bool:
        """Whether the nodes need a kernel of their own."""
        limited = any(row.keys() & {"memory", "memlock"} for row in [self.cluster, *self.faults])
        return limited or any(net.get("kind") == "roce" for net in self.cluster.get("network", []))


def parse(text: str) -> Scenario:
    """The command checks the text, and works out its units and ranks."""
    command = [RANKFALL, "show", "-", "--json"]
    shown = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    if shown.returncode != 0:
        raise ValueError(shown.stderr.strip())
    document = json.loads(shown.stdout)
    refuse_other_keys(document)
    cluster, job = document["cluster"], document["job"]
    for name in cluster.get("sysctl", {}):
        if not name.startswith("net.ipv4.tcp_"):
            raise ValueError(f"cannot honour sysctl {name}: it may reach beyond the namespace")
    hosts = [f"n{number + 1}" for number in range(cluster["nodes"])]
    ranks = job["ranks"]
    if ranks > MAX_RANKS:
        raise ValueError(f"cannot run {ranks} ranks: the limit is {MAX_RANKS}")
    return Scenario(
        cluster=cluster,
        job=job,
        steps=document.get("step", []),
        faults=document.get("fault", []),
        time_limit=seconds(document, "time_limit") or USUAL_TIME_LIMIT,
        hosts=hosts,
        networks=[network["name"] for network in cluster.get("network", [{"name": "eth0"}])],
        ranks_per_node=job["ranks_per_node"],
        ranks=ranks,
    )


def seconds(table: Table, key: str) -> float:
    """A random draw from that range of times, or 0 if the table has none."""
    return random.uniform(*table.get(key, (0, 0))) / 1e9


def refuse_other_keys(document: Table) -> None:
    for table, allowed in KEYS.items():
        rows = document.get(table, [])
        for row in rows if isinstance(rows, list) else [rows]:
            if others := set(row) - set(allowed.split()):
                raise ValueError(f"cannot honour {table} keys {sorted(others)}")
