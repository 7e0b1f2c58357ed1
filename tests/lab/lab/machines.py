"""Emulated nodes, which have a kernel of their own: for verbs, locked memory and the OOM killer.

Node nK has eth0 at 10.77.0.K, and on a second cable eth1 at 10.77.1.K, which carries Soft-RoCE.
"""

import json
import queue
import shlex
import socket
import subprocess
import sys
import threading
from pathlib import Path
from typing import NamedTuple

from . import cluster
from .places import IMAGE, NODE, RUN, SOURCE

NETWORKS = ["eth0", "rxe0"]
MEMORY = 2 << 30
SECONDS_TO_ANSWER = 300
# Without this, UCX drops every datagram of Soft-RoCE. As a variable, UCX might warn of it.
UCX_CONF = "UCX_UD_VERBS_ETH_DGID_CHECK=n"
CLEAN_UP = f"""
cd /sys/fs/cgroup
for group in launcher ranks; do echo 1 >$group/cgroup.kill; echo 0 >$group/cgroup.freeze; done
for group in launcher ranks; do while read -r _ <$group/cgroup.procs; do sleep .1; done; done
rm -rf {RUN}/* /dev/shm/* /tmp/*
ln -s /run/events {RUN}/events
ip neighbour flush all
echo {UCX_CONF} >{RUN}/ucx.conf
"""


class Message(NamedTuple):
    """From lab/agent.py."""

    host: str
    kind: str
    text: str
    number: int


class Machine:
    def __init__(self, node: int, nodes: int, share: Path, inbox: queue.Queue[Message]) -> None:
        self.host = f"n{node}"
        self.inbox = inbox
        self.answers: queue.Queue[Message] = queue.Queue()
        self.lock = threading.Lock()
        self.agent, port = socket.socketpair()
        self.monitor, monitor = socket.socketpair()
        with port, monitor:
            ends = (port.fileno(), monitor.fileno())
            subprocess.Popen(qemu(node, nodes, share, *ends), pass_fds=ends)
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self) -> None:
        for line in self.agent.makefile():
            message = Message(self.host, *json.loads(line))
            (self.answers if message.kind == "done" else self.inbox).put(message)
        self.answers.put(Message(self.host, "done", "it has stopped", 1))

    def wait(self) -> None:
        try:
            answer = self.answers.get(timeout=SECONDS_TO_ANSWER)
        except queue.Empty:
            answer = Message(self.host, "done", "it does not answer", 1)
        if answer.number != 0:
            console = (RUN / f"{self.host}.console").read_text(errors="replace")
            raise RuntimeError(f"{self.host}: {answer.text}\n{console[-2000:]}")

    def ask(self, verb: str, script: str) -> None:
        self.agent.sendall(json.dumps([verb, script]).encode() + b"\n")

    def shell(self, script: str) -> None:
        with self.lock:
            self.ask("shell", script)
            self.wait()

    def launch(self, command: list[str]) -> None:
        """Starts a job. Its output and its exit come to the inbox."""
        self.ask("launch", f"exec bash {RUN}/enter {shlex.join(command)}")

    def plug(self, network: str, connected: bool) -> None:
        """The node loses its carrier too, as it does when a real cable is pulled."""
        self.monitor.sendall(f"set_link {network} {'on' if connected else 'off'}\n".encode())
        self.monitor.recv(1 << 16)  # or the monitor's echo would fill the socket

    def reset(self, roce: bool, environment: dict[str, str], directory: Path = RUN) -> None:
        """Ends the last job, and says how the next one's processes are to start."""
        variables = shlex.join(f"{name}={value}" for name, value in environment.items())
        enter = f"""echo $$ >/sys/fs/cgroup/launcher/cgroup.procs; cd {directory}
            exec nice env -i {variables} "$@" """
        present = "[ -e /sys/class/infiniband/rxe0 ]"
        if roce:
            device = f"{present} || rdma link add rxe0 type rxe netdev eth1"
        else:
            device = f"! {present} || rdma link delete rxe0"
        for network in NETWORKS:
            self.plug(network, True)
        self.shell("\n".join([CLEAN_UP, device, writing(RUN / "enter", enter)]))


def writing(path: Path, text: str) -> str:
    """The command that puts a text in a file."""
    return f"printf %s {shlex.quote(text)} >{path}"


def install() -> None:
    """Needs the package mirror, so it comes before the namespaces."""
    if not (IMAGE / "initrd").exists():
        subprocess.run([NODE / "build-image", IMAGE], check=True, stdout=sys.stderr)


def boot(nodes: int, inbox: queue.Queue[Message], share: Path = RUN) -> list[Machine]:
    """The nodes end with this process. They see `share` as /mnt, and may write only there."""
    cluster.prepare(len(NETWORKS))
    for net in range(len(NETWORKS)):
        for node in range(1, nodes + 1):
            port = cluster.switch_port(net, node)
            cluster.shell(f"ip tuntap add {port} mode tap; ip link set {port} master br{net} up")
    machines = [Machine(node, nodes, share, inbox) for node in range(1, nodes + 1)]
    for machine in machines:
        machine.wait()
    return machines


def qemu(node: int, nodes: int, share: Path, port: int, monitor: int) -> list[str]:
    kernel = "console=ttyS0 quiet panic=-1 mitigations=off ipv6.autoconf=0"
    variables = f'node={node} nodes={nodes} source="{SOURCE}" python="{sys.executable}"'
    files = "local,security_model=none,multidevs=remap"
    options = [
        ("-accel", "tcg"),
        ("-cpu", "max"),
        ("-m", f"{MEMORY}B"),
        ("-display", "none"),
        ("-kernel", str(IMAGE / "kernel")),
        ("-initrd", str(IMAGE / "initrd")),
        ("-append", f"{kernel} {variables}"),
        ("-serial", f"file:{RUN}/n{node}.console"),
        ("-chardev", f"socket,id=monitor,fd={monitor}"),
        ("-mon", "monitor"),
        ("-chardev", f"socket,id=agent,fd={port}"),
        ("-device", "virtio-serial"),
        ("-device", "virtserialport,chardev=agent"),
        ("-virtfs", f"{files},mount_tag=host,path=/,readonly=on"),
        ("-virtfs", f"{files},mount_tag=work,path={share}"),
    ]
    for net, name in enumerate(NETWORKS):
        tap = cluster.switch_port(net, node)
        options += [
            ("-netdev", f"tap,id={name},ifname={tap},script=no,downscript=no"),
            ("-device", f"virtio-net-pci,netdev={name},mac=52:54:00:00:{net:02x}:{node:02x}"),
        ]
    words = [word for option in options for word in option]
    return ["qemu-system-x86_64", "-nodefaults", "-no-reboot", *words]
