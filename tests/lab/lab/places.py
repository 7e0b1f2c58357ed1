"""Where the lab keeps things."""

import os
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
STACKS = Path(os.environ.get("RANKFALL_LAB", Path.home() / ".cache/rankfall-lab"))
NODE = SOURCE / "node"  # the scripts of the emulated nodes
IMAGE = STACKS / "node"  # what they boot
RANKFALL = os.environ.get("RANKFALL", str(SOURCE.parent.parent / "target/debug/rankfall"))
RUN = Path("/run/lab")  # private to one run; steps.c and ssh-standin know it too
SYSTEM_PATH = "/usr/sbin:/usr/bin:/bin"
