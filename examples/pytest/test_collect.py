"""An ordinary pytest suite for an mpi4py program. To make it a search:

MPIEXEC=rankfall-mpirun RANKFALL_CHECK=200 pytest
"""

import os
import subprocess
import sys
from pathlib import Path

PROGRAM = Path(__file__).with_name("collect.py")


def launch(*arguments: str) -> None:
    launcher = os.environ.get("MPIEXEC", "mpiexec")
    subprocess.run([launcher, "-n", "3", sys.executable, PROGRAM, *arguments], check=True)


def test_racy() -> None:
    launch()


def test_fixed() -> None:
    launch("--fixed")
