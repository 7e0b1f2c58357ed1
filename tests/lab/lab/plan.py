"""Turns steps and faults into the plan that steps.c reads."""

import signal
from collections.abc import Iterator
from typing import NamedTuple

from .scenario import Scenario, Table, seconds

MAX_ROWS = 63
PEERS = {"next": -1, "prev": -2, "any": -3, "others": -4}
ANY_TAG = -1
OPS = (
    "compute allocate exit abort send ssend isend recv irecv iprobe waitall "
    "pingpong ring halo barrier bcast reduce allreduce gatherv scatterv allgather alltoall"
)


class Row(NamedTuple):
    """One `struct step`. An op that starts with `!` is a fault."""

    op: str
    ranks: int
    size: int = 0
    peer: int = 0
    tag: int = 0
    repeat: int = 0
    number: int = 0


def text(scenario: Scenario) -> str:
    plan = list(rows(scenario))
    if len(plan) > MAX_ROWS:
        raise ValueError(f"cannot run more than {MAX_ROWS} steps and faults")
    return "".join(" ".join(map(str, row)) + "\n" for row in plan)


def rows(scenario: Scenario) -> Iterator[Row]:
    everyone = (1 << scenario.ranks) - 1
    for fault in scenario.faults:
        if fault["kind"] == "isolated" and "step" in fault:
            raise ValueError("cannot isolate ranks that have started")
        if fault["kind"] in ("cma-denied", "isolated") and "node" in fault:
            raise ValueError(f"cannot honour a {fault['kind']} fault on one node")
        if "step" in fault:
            if all(step.get("name") != fault["step"] for step in scenario.steps):
                raise ValueError(f"no step is named {fault['step']!r}")
            continue
        if fault["kind"] in ("kill", "unmap"):
            raise ValueError(f"cannot honour a {fault['kind']} fault without a step")
        if fault["kind"] == "cma-denied":
            yield Row("!early-cma", everyone)
    for step in scenario.steps:
        for index, fault in enumerate(scenario.faults):
            if "step" in fault and fault["step"] == step.get("name"):
                yield fault_row(fault, index, everyone)
        yield step_row(step, scenario.ranks)


def fault_row(fault: Table, index: int, everyone: int) -> Row:
    victim = 1 << fault.get("rank", 0)
    match fault["kind"]:
        case "kill":
            number = signal.Signals["SIG" + fault.get("signal", "KILL")].value
            delay = int(seconds(fault, "delay") * 1e6)
            return Row("!kill", victim, tag=number, number=delay)
        case "unmap":
            return Row("!unmap", victim, peer=fault["peer"], number=fault.get("offset", 0))
        case "cma-denied":
            return Row("!cma", everyone)
        case _:
            waits_for_it = "delay" not in fault
            return Row("!outside", victim, tag=int(waits_for_it), number=index)


def step_row(step: Table, total: int) -> Row:
    if step["op"] not in OPS.split():
        raise ValueError(f"cannot honour op {step['op']!r}")
    peer = step["peer"] if "peer" in step else step.get("root", 0)
    ranges = step.get("ranks", [(0, total - 1)])
    row = Row(
        op=step["op"],
        ranks=sum((2 << last) - (1 << first) for first, last in ranges),
        size=step.get("size", 0),
        peer=PEERS[peer] if isinstance(peer, str) else peer,
        tag=ANY_TAG if step.get("tag") == "any" else step.get("tag", 0),
        repeat=step.get("repeat", 1),
        number=int(seconds(step, "time") * 1e6) if "time" in step else step.get("code", 0),
    )
    if row.op == "allocate":
        return row._replace(size=0, number=row.size)
    if row.op == "pingpong":
        return row._replace(ranks=row.ranks | 1 << row.peer, number=ranges[0][0])
    return row
