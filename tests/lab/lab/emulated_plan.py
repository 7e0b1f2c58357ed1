"""What a scenario asks of each emulated node, and what those cannot honour."""

import shlex

from . import machines, stacks
from .faults import APPLIED_BY_RANKS
from .places import NODE, RUN
from .scenario import UNLIMITED, Scenario, Table

FROM_OUTSIDE = ("link-down", "node-down")
BEFORE_LAUNCH = ("env", "limit")
MAX_MEMORY = machines.MEMORY * 3 // 4  # the rest is for the kernel and the launcher
RANKS = "/sys/fs/cgroup/ranks"


def check(scenario: Scenario) -> None:
    for network in scenario.cluster.get("network", []):
        if network["name"] != ("rxe0" if network.get("kind") == "roce" else "eth0"):
            raise ValueError("emulated nodes have only the Ethernet eth0 and the RoCE rxe0")
    if "sysctl" in scenario.cluster:
        raise ValueError("cannot honour sysctl on emulated nodes")
    for fault in scenario.faults:
        kind = fault["kind"]
        if kind == "isolated" or kind not in APPLIED_BY_RANKS + FROM_OUTSIDE + BEFORE_LAUNCH:
            raise ValueError(f"cannot honour fault kind {kind!r} on emulated nodes")
        if kind in BEFORE_LAUNCH and fault.keys() & {"step", "delay", "for"}:
            raise ValueError(f"a fault of kind {kind!r} holds for the whole run")
        if kind in FROM_OUTSIDE and fault.get("node") not in scenario.hosts:
            raise ValueError(f"a {kind} fault needs a node of the cluster")
        if kind in FROM_OUTSIDE and "step" not in fault:
            raise ValueError(f"cannot honour a {kind} fault without a step on emulated nodes")
    for host in scenario.hosts:
        if MAX_MEMORY < settings(scenario, host).get("memory", 0) < UNLIMITED:
            raise ValueError(f"cannot honour memory above {MAX_MEMORY >> 20} MiB")


def settings(scenario: Scenario, host: str) -> Table:
    """The cluster's limits, as this node's faults change them, and its own `env`."""
    found: Table = scenario.cluster | {"env": {}}
    for fault in scenario.faults:
        if fault["kind"] in BEFORE_LAUNCH and fault.get("node", host) == host:
            found |= fault | {"env": found["env"] | fault.get("env", {})}
    return found


def rank_script(scenario: Scenario, host: str) -> str:
    """Limits bind the ranks alone, so that they do not fail the launcher first."""
    node = settings(scenario, host)
    words = ["env", *(f"{name}={value}" for name, value in node["env"].items())]
    if node.get("memlock", UNLIMITED) != UNLIMITED:
        # Root is exempt while it has this capability.
        words += ["prlimit", f"--memlock={node['memlock']}", "setpriv", "--bounding-set=-ipc_lock"]
    return f"echo $$ >{RANKS}/cgroup.procs; exec {shlex.join(words + stacks.rank(scenario))}"


def preparation(scenario: Scenario, host: str, plan: str) -> str:
    node = settings(scenario, host)
    memory = node.get("memory", UNLIMITED)
    return "\n".join(
        [
            f"echo {'max' if memory == UNLIMITED else memory} >{RANKS}/memory.max",
            f"mount -o remount,size={node.get('dev_shm', machines.MEMORY)} /dev/shm",
            machines.writing(RUN / "plan", plan),
            machines.writing(RUN / "rank", rank_script(scenario, host)),
        ]
    )


def command(scenario: Scenario) -> list[str]:
    return [*stacks.launcher(scenario, str(NODE / "on")), "sh", str(RUN / "rank")]
