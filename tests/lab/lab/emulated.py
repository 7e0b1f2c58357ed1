"""Runs a scenario's job on emulated nodes."""

import contextlib
import dataclasses
import queue
import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from . import emulated_plan, plan, ranks, stacks
from .machines import NETWORKS, Machine, Message
from .places import RUN
from .result import Result, conclude
from .scenario import Scenario, Table, seconds

SECONDS_FOR_RANKS_TO_END = 0.7
SECONDS_TO_WARM_UP = 60.0
SECONDS_BETWEEN_BURSTS = 0.3


@dataclasses.dataclass
class Rank:
    host: str = ""
    pid: int = 0
    finalized: bool = False
    figures: dict[str, int] = dataclasses.field(default_factory=dict)


class EmulatedJob:
    """Making one checks the whole scenario, and touches nothing."""

    def __init__(self, scenario: Scenario) -> None:
        emulated_plan.check(scenario)
        self.scenario = scenario
        self.plan = plan.text(scenario)
        self.command = emulated_plan.command(scenario)
        self.environment = stacks.environment(scenario)
        self.ranks = [Rank() for _ in range(scenario.ranks)]
        self.machines: dict[str, Machine] = {}
        self.wait_statuses: dict[tuple[str, int], int] = {}
        self.peaks = {host: Counter[str]() for host in scenario.hosts}
        self.log: list[str] = []
        self.timeline: list[str] = []
        self.status: int | None = None
        self.started = self.last_output = 0.0
        self.over = threading.Event()

    def warm_up(self) -> "EmulatedJob":
        """A job that loads the stack's files, which would eat into the first run's time limit."""
        idle = dataclasses.replace(
            self.scenario,
            job=self.scenario.job | {"env": {}},
            steps=[{"op": "barrier"}, {"op": "abort"}],  # MPI_Finalize may hang
            faults=[],
            time_limit=SECONDS_TO_WARM_UP,
        )
        return EmulatedJob(idle)

    def run(self, machines: list[Machine]) -> Result:
        self.machines = dict(zip(self.scenario.hosts, machines, strict=False))
        with ThreadPoolExecutor() as pool:
            list(pool.map(self.prepare, machines))
        inbox = machines[0].inbox
        while not inbox.empty():  # of the last job's end
            inbox.get()
        self.started = time.monotonic()
        machines[0].launch(self.command)
        while self.status is None and self.elapsed() < self.scenario.time_limit:
            self.take(inbox)
        status, elapsed = self.status, self.elapsed()
        self.over.set()
        while self.elapsed() < elapsed + SECONDS_FOR_RANKS_TO_END:
            self.take(inbox)
        return self.result(status, elapsed)

    def prepare(self, machine: Machine) -> None:
        machine.reset("rxe0" in self.scenario.networks, self.environment)
        machine.shell(emulated_plan.preparation(self.scenario, machine.host, self.plan))

    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def note(self, what: str) -> None:
        self.timeline.append(f"{self.elapsed():.2f} s: {what}")

    def take(self, inbox: queue.Queue[Message]) -> None:
        with contextlib.suppress(queue.Empty):
            self.handle(inbox.get(timeout=0.05))

    def handle(self, message: Message) -> None:
        host, kind, text, number = message
        match kind:
            case "event":
                self.handle_event(host, text)
            case "output":
                self.log.append(text)
                if self.elapsed() - self.last_output > SECONDS_BETWEEN_BURSTS:
                    self.note(f"output from line {len(self.log)}")
                self.last_output = self.elapsed()
            case "exit":
                self.status = number
            case "ended":
                self.wait_statuses[host, int(text)] = number
                for index, rank in enumerate(self.ranks):
                    if (rank.host, rank.pid) == (host, int(text)):
                        self.note(f"rank {index}: {self.end(rank)}")
            case "kernel":
                self.note(f"{host}: {text}")
            case "queue-pairs":
                self.peaks[host] |= count_queue_pairs(text)

    def handle_event(self, host: str, event: str) -> None:
        """Acts on one line from `tell` in steps.c."""
        what, *fields = event.split()
        number, pid, value = map(int, fields)
        rank = self.ranks[number]
        match what:
            case "start":
                rank.host, rank.pid = host, pid
            case "fault":
                threading.Thread(target=self.strike, args=[value, host], daemon=True).start()
            case "finalized":
                rank.finalized = True
            case figure:
                rank.figures[figure] = value

    def strike(self, index: int, waiting_host: str) -> None:
        """Applies a fault, tells the rank that waits for it, and heals it when it is due."""
        fault = self.scenario.faults[index]
        if self.over.wait(seconds(fault, "delay")):
            return
        self.switch(fault, broken=True)
        self.machines[waiting_host].shell(f": >{RUN}/done{index}")
        if "for" in fault and not self.over.wait(seconds(fault, "for")):
            self.switch(fault, broken=False)

    def switch(self, fault: Table, broken: bool) -> None:
        machine = self.machines[fault["node"]]
        cables = [fault.get("network", self.scenario.networks[0])]
        if fault["kind"] == "node-down":
            groups = "/sys/fs/cgroup/{launcher,ranks}/cgroup.freeze"
            machine.shell(f"for group in {groups}; do echo {int(broken)} >$group; done")
            cables = NETWORKS
        for cable in cables:
            machine.plug(cable, not broken)
        self.note(f"{fault['kind']} {'strikes' if broken else 'heals'}")

    def end(self, rank: Rank) -> str:
        if not rank.host:
            return "not started"
        status = self.wait_statuses.get((rank.host, rank.pid))
        return "running" if status is None else ranks.describe(status)

    def result(self, status: int | None, elapsed: float) -> Result:
        result = conclude(
            status,
            elapsed,
            finalized=all(rank.finalized for rank in self.ranks),
            ends=[self.end(rank) for rank in self.ranks],
            log="".join(self.log),
            figures=[rank.figures | self.peaks.get(rank.host, {}) for rank in self.ranks],
        )
        return dataclasses.replace(result, timeline=self.timeline)


def count_queue_pairs(listing: str) -> Counter[str]:
    """From `rdma res show qp`. The kernel's own have no pid, and are left out."""
    kinds = re.findall(r" type (\w+) .* pid \d+", listing)
    counts = Counter(f"queue-pairs-{kind.lower()}" for kind in kinds)
    counts["queue-pairs"] = len(kinds)
    return counts
