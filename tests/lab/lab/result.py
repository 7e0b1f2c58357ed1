"""The result of one real run, and how other commands get one."""

import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from .places import SOURCE, STACKS

Outcome = Literal["completed", "aborted", "timed-out"]

MAX_LOG_LINES = 400


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    exit: int | None
    time_ns: int
    ends: dict[str, str]
    log: list[str]
    # By rank, what steps.c measures as each is about to finalize, if `job.env` has LAB_FIGURES.
    # On emulated nodes each also has the peak of its node's queue pairs, in all and by type.
    figures: list[dict[str, int]]
    # On emulated nodes, when faults struck, bursts of output began, and ranks ended.
    timeline: list[str] = field(default_factory=list)


def conclude(
    status: int | None,
    elapsed: float,
    *,
    finalized: bool,
    ends: list[str],
    log: str,
    figures: list[dict[str, int]],
) -> Result:
    """`status` is the launcher's, or None if it is still running. `ends` is by rank."""
    outcome: Outcome = "timed-out" if status is None else "aborted"
    if status == 0 and finalized:
        outcome = "completed"
    members: dict[str, list[str]] = {}
    for number, end in enumerate(ends):
        members.setdefault(end, []).append(str(number))
    log = log.replace("\0", "").replace(str(STACKS), "/opt").replace(str(SOURCE), "/opt")
    return Result(
        outcome=outcome,
        exit=status if status is None or status >= 0 else 128 - status,
        time_ns=int(elapsed * 1e9),
        ends={end: ",".join(numbers) for end, numbers in members.items()},
        log=log.splitlines()[:MAX_LOG_LINES],
        figures=figures,
    )


def real_runs(scenarios: list[Path]) -> Iterator[Result]:
    """Several must all be for emulated nodes, which then boot once."""
    command = [sys.executable, str(SOURCE / "real-run"), *map(str, scenarios)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        for line in child.stdout or ():
            yield Result(**json.loads(line))
    if child.returncode != 0:
        sys.exit(child.returncode)  # it has said why


def real_run(scenario: Path) -> Result:
    [result] = real_runs([scenario])
    return result
