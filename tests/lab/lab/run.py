"""Runs a scenario on the real MPI stack that it names, and prints the result as JSON.

The job runs in new network, mount, pid and host-name namespaces with no route out; they end with
it. Needs root, Linux 6.15 or later, and `setup`. A key that it cannot honour is refused.
"""

import argparse
import dataclasses
import json
import os
import select
import subprocess
import sys
import time
from pathlib import Path

from . import cluster, faults, plan, stacks
from .places import RUN, SOURCE, STACKS, SYSTEM_PATH
from .ranks import Rank, ends
from .result import Outcome, Result
from .scenario import Scenario, parse

MAX_LOG_LINES = 400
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
        os.environ["PATH"] = SYSTEM_PATH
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
        outcome: Outcome = "timed-out" if status is None else "aborted"
        if status == 0 and all(rank.finalized for rank in self.ranks):
            outcome = "completed"
        log = (RUN / "log").read_text(errors="replace").replace("\0", "")
        log = log.replace(str(STACKS), "/opt").replace(str(SOURCE), "/opt")
        return Result(
            outcome=outcome,
            exit=status if status is None or status >= 0 else 128 - status,
            time_ns=int(elapsed * 1e9),
            ends=ends(self.ranks),
            log=log.splitlines()[:MAX_LOG_LINES],
            figures=[rank.figures for rank in self.ranks],
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario", type=Path)
    path = parser.parse_args().scenario
    try:
        job = Job(parse(path.read_text(encoding="utf-8-sig")))
    except KeyError as key:
        parser.error(f"{path}: {key} is missing or unknown")
    except (OSError, ValueError) as error:
        parser.error(f"{path}: {error}")
    if os.getpid() != 1:
        unshare = ["unshare", "-n", "-m", "-u", "-i", "-p", "-f", "--mount-proc", "--kill-child"]
        os.execvp("unshare", [*unshare, sys.executable, *sys.argv])
    print(json.dumps(dataclasses.asdict(job.run())), flush=True)
    os._exit(0)  # as pid 1 ends, the kernel ends all that is left in the namespace
