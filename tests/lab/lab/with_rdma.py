"""Runs a bash script on emulated nodes that have real verbs, through the kernel's Soft-RoCE.

Node nK has eth0 at 10.77.0.K, rxe0 at 10.77.1.K, 2 GiB, and this machine's files, read-only but for
the current folder, which is /mnt. SCRIPT runs on n1. There `on HOST COMMAND` is the remote shell,
and `outside COMMAND` runs beside the switches, where the cables of nK are p0xK and p1xK:
`outside ip link set p1x2 down`. All of it is in private namespaces with no route out.
"""

import argparse
import os
import queue
import subprocess
from pathlib import Path

from . import cluster, machines
from .places import NODE, RUN, SYSTEM_PATH

SECONDS_FOR_LAST_OUTPUT = 0.5


def run(nodes: int, script: str) -> int:
    inbox: queue.Queue[machines.Message] = queue.Queue()
    booted = machines.boot(nodes, inbox, Path.cwd())
    for machine in booted:
        machine.reset(True, {"PATH": f"{NODE}:{SYSTEM_PATH}", "HOME": str(RUN)}, Path("/mnt"))
    booted[0].launch(["bash", "-c", script])
    status = None
    while True:
        try:
            message = inbox.get(timeout=None if status is None else SECONDS_FOR_LAST_OUTPUT)
        except queue.Empty:
            return status or 0
        match message.kind:
            case "output":
                print(message.text, end="", flush=True)
            case "event":
                subprocess.run(["bash", "-c", message.text], check=False)
                booted[int(message.host[1:]) - 1].shell(f"touch {RUN}/answered")
            case "exit":
                status = message.number


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nodes", type=int, metavar="N")
    parser.add_argument("script", type=Path, metavar="SCRIPT")
    arguments = parser.parse_args()
    if arguments.nodes < 1 or not arguments.script.is_file():
        parser.error("it takes at least one node, and a file")
    machines.install()
    cluster.enter_namespaces()
    os._exit(run(arguments.nodes, arguments.script.read_text()))
