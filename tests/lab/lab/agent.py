"""Runs inside each emulated node: does what the host asks, and tells it what happens.

Both speak lines of JSON over a serial port, which no fault touches.
"""

import json
import os
import socket
import struct
import subprocess
import threading
import time
from pathlib import Path

NETLINK_CONNECTOR = 11
PROCESS_EVENTS = 1  # the connector's group, and both halves of its address
PROCESS_EXIT = 0x80000000
LIST_QUEUE_PAIRS = ["rdma", "res", "show", "qp"]
SECONDS_BETWEEN_COUNTS = 0.5


class Agent:
    def __init__(self) -> None:
        self.port = os.open(next(Path("/dev").glob("vport*")), os.O_RDWR)
        self.output = os.fdopen(self.port, "w", closefd=False)
        self.lock = threading.Lock()

    def tell(self, kind: str, text: str = "", number: int = 0) -> None:
        with self.lock:
            print(json.dumps([kind, text, number]), file=self.output, flush=True)

    def serve(self) -> None:
        for watch in (self.watch_ranks, self.watch_exits, self.watch_kernel, self.watch_verbs):
            threading.Thread(target=watch, daemon=True).start()
        self.tell("done")
        for request in os.fdopen(self.port):
            verb, script = json.loads(request)
            if verb == "launch":
                threading.Thread(target=self.launch, args=[script], daemon=True).start()
            else:
                shell = start(script)
                self.tell("done", shell.communicate()[0], shell.returncode)

    def launch(self, script: str) -> None:
        launcher = start(script)
        # What the launcher leaves behind may hold its output open.
        threading.Thread(target=lambda: self.tell("exit", number=launcher.wait())).start()
        for line in launcher.stdout or ():
            self.tell("output", line)

    def watch_ranks(self) -> None:
        for line in os.fdopen(os.open("/run/events", os.O_RDWR)):
            self.tell("event", line)

    def watch_exits(self) -> None:
        """This kernel is too old to give a wait status through a pidfd."""
        events = socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_CONNECTOR)
        events.bind((0, PROCESS_EVENTS))
        listen = struct.pack("IIIIHHI", PROCESS_EVENTS, PROCESS_EVENTS, 0, 0, 4, 0, 1)
        events.send(struct.pack("IHHII", 16 + len(listen), 3, 0, 0, 0) + listen)
        while True:
            what, thread, pid, status = struct.unpack_from("36xI12xIII", events.recv(256))
            if what == PROCESS_EXIT and thread == pid:
                self.tell("ended", str(pid), status)

    def watch_kernel(self) -> None:
        log = os.open("/dev/kmsg", os.O_RDONLY)
        os.lseek(log, 0, os.SEEK_END)
        while entry := os.read(log, 8192).decode(errors="replace"):
            if "Killed process" in entry:
                self.tell("kernel", entry.partition(";")[2].strip())

    def watch_verbs(self) -> None:
        while True:
            time.sleep(SECONDS_BETWEEN_COUNTS)
            if Path("/sys/fs/cgroup/ranks/cgroup.procs").read_text():
                with subprocess.Popen(LIST_QUEUE_PAIRS, stdout=subprocess.PIPE, text=True) as rdma:
                    self.tell("queue-pairs", rdma.communicate()[0])


def start(script: str) -> subprocess.Popen[str]:
    return subprocess.Popen(
        ["bash", "-ec", script],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        start_new_session=True,
    )


if __name__ == "__main__":
    Agent().serve()
