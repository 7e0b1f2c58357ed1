"""Runs a scenario on the real MPI stack that it names, and prints the result as JSON.

The job runs in new network, mount, pid and host-name namespaces with no route out; they end with
it. Needs root, Linux 6.15 or later, and `setup`. A key that it cannot honour is refused.

A scenario with a RoCE network, `memory` or `memlock` runs on emulated nodes. Several of those may
be given: they share one boot, and each result is a line.
"""

import argparse
import dataclasses
import json
import os
import queue
import select
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from . import cluster, faults, machines, plan, stacks
from .emulated import EmulatedJob
from .places import RUN
from .ranks import Rank
from .result import Result, conclude
from .scenario import Scenario, parse

SECONDS_FOR_RANKS_TO_END = 0.3


class Job:
    """Making one checks the whole scenario, and touches nothing."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.plan = plan.text(scenario)
        self.command = stacks.command(scenario)
        self.environment = stacks.environment(scenario)
        self.fault_scripts = [faults.script(scenario, i) for i in range(len(scenario.faults))]
        self.ranks = [Rank() for _ in range(scenario.ranks)]

    def run(self) -> Result:
        cluster.build(self.scenario)
        (RUN / "plan").write_text(self.plan)
        for fault, script in zip(self.scenario.faults, self.fault_scripts, strict=True):
            if "step" not in fault:
                cluster.shell(script)
        events = os.open(RUN / "events", os.O_RDWR)
        launcher = self.launch()
        started = time.monotonic()
        while True:
            over = launcher.poll() is not None
            over = over or time.monotonic() - started > self.scenario.time_limit
            if select.select([events], [], [], 0 if over else 0.01)[0]:
                for line in os.read(events, 65536).decode().splitlines():
                    self.handle(line)
            elif over:
                return self.result(launcher.returncode, time.monotonic() - started)

    def launch(self) -> subprocess.Popen[bytes]:
        first_node = (RUN / self.scenario.hosts[0]).read_text()
        enter = ["nsenter", "-t", first_node, "-n", "-u", "-i", "-m", f"--wd={RUN}", "nice"]
        with (RUN / "log").open("ab") as log:
            return subprocess.Popen(
                enter + self.command,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def handle(self, event: str) -> None:
        """Acts on one line from `tell` in steps.c."""
        what, *fields = event.split()
        number, pid, value = map(int, fields)
        rank = self.ranks[number]
        match what:
            case "start":
                rank.start(number, pid)
            case "fault":
                cluster.shell_in_background(self.fault_scripts[value])
            case "finalized":
                rank.finalized = True
            case figure:
                rank.figures[figure] = value

    def result(self, status: int | None, elapsed: float) -> Result:
        time.sleep(SECONDS_FOR_RANKS_TO_END)
        return conclude(
            status,
            elapsed,
            finalized=all(rank.finalized for rank in self.ranks),
            ends=[rank.end() for rank in self.ranks],
            log=(RUN / "log").read_text(errors="replace"),
            figures=[rank.figures for rank in self.ranks],
        )


def in_one_boot(jobs: list[EmulatedJob]) -> Iterator[Result]:
    booted = machines.boot(max(len(job.scenario.hosts) for job in jobs), queue.Queue())
    warm = set()
    for job in jobs:
        if (stack := job.scenario.job["stack"]) not in warm:
            job.warm_up().run(booted)
            warm.add(stack)
        yield job.run(booted)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", type=Path, nargs="+", metavar="scenario")
    paths = parser.parse_args().scenarios
    plain, emulated = [], []
    for path in paths:
        try:
            scenario = parse(path.read_text(encoding="utf-8-sig"))
            if scenario.emulated:
                emulated.append(EmulatedJob(scenario))
            else:
                plain.append(Job(scenario))
        except KeyError as key:
            parser.error(f"{path}: {key} is missing or unknown")
        except (OSError, ValueError) as error:
            parser.error(f"{path}: {error}")
    if plain and len(paths) > 1:
        parser.error("only scenarios for emulated nodes can be run together")
    if emulated:
        machines.install()
    cluster.enter_namespaces()
    for result in in_one_boot(emulated) if emulated else [plain[0].run()]:
        print(json.dumps(dataclasses.asdict(result)), flush=True)
    os._exit(0)  # as pid 1 ends, the kernel ends all that is left in the namespace
