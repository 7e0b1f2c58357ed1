"""The result of one real run, and how other commands get one."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .places import SOURCE

Outcome = Literal["completed", "aborted", "timed-out"]


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    exit: int | None
    time_ns: int
    ends: dict[str, str]
    log: list[str]
    # By rank, what steps.c measures as each is about to finalize; empty for one that never got there.
    figures: list[dict[str, int]]


def real_run(scenario: Path) -> Result:
    command = [sys.executable, str(SOURCE / "real-run"), str(scenario)]
    child = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if child.returncode != 0:
        sys.exit(child.returncode)  # it has said why
    return Result(**json.loads(child.stdout))
