"""Builds the nodes from namespaces, and each network from a bridge."""

import ctypes
import os
import socket
import subprocess
import sys

from .places import RUN, SYSTEM_PATH
from .scenario import Scenario

NET_UTS_IPC_MOUNT = 0x4C020000  # flags of unshare(2)
ON_HOST = f'on() {{ h=$1; shift; nsenter -t "$(cat {RUN}/$h)" -n -u -i -m "$@"; }}; '


def address(net: int, node: int) -> str:
    return f"10.77.{net}.{node}"


def switch_port(net: int, node: int) -> str:
    return f"p{net}x{node}"


def shell(script: str) -> None:
    """Runs a script in which `on HOST COMMAND...` enters a node."""
    subprocess.run(["bash", "-ec", ON_HOST + script], check=True, stdout=subprocess.DEVNULL)


def shell_in_background(script: str) -> None:
    quiet = subprocess.DEVNULL
    subprocess.Popen(["bash", "-c", ON_HOST + script], stdout=quiet, stderr=quiet)


def enter_namespaces() -> None:
    """Starts this command afresh as pid 1 of new namespaces. All that it starts ends with it."""
    if os.getpid() != 1:
        unshare = ["unshare", "-n", "-m", "-u", "-i", "-p", "-f", "--mount-proc", "--kill-child"]
        os.execvp("unshare", [*unshare, sys.executable, *sys.argv])
    os.environ["PATH"] = SYSTEM_PATH


def prepare(switches: int) -> None:
    if os.getpid() != 1 or [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise RuntimeError("not in new namespaces")
    shell(f"""mount -t tmpfs t /run; mkdir {RUN}; mkfifo -m 666 {RUN}/events
        ip link set lo up; mount -t sysfs s /sys""")
    for net in range(switches):
        shell(f"ip link add br{net} type bridge; ip link set br{net} up")


def build(scenario: Scenario) -> None:
    prepare(len(scenario.networks))
    names = [f"{address(0, node)} {host}\n" for node, host in enumerate(scenario.hosts, 1)]
    (RUN / "hosts").write_text("127.0.0.1 localhost\n" + "".join(names))
    (RUN / "nss").write_text("hosts: files\n")
    shell(f"mount --bind {RUN}/hosts /etc/hosts; mount --bind {RUN}/nss /etc/nsswitch.conf")
    for node, host in enumerate(scenario.hosts, 1):
        add_node(scenario, node, host)


def add_node(scenario: Scenario, node: int, host: str) -> None:
    pid = start_namespace_holder()
    (RUN / host).write_text(str(pid))
    dev_shm = scenario.cluster.get("dev_shm", 8 << 30)
    shell(f"""on {host} sh -ec 'hostname {host}; mount -t sysfs s /sys; ip link set lo up
        mount -t tmpfs -o size={dev_shm} t /dev/shm
        sysctl -qw net.ipv6.conf.all.disable_ipv6=1'""")
    for name, value in scenario.cluster.get("sysctl", {}).items():
        shell(f"on {host} sysctl -qw {name}={value}")
    for net, device in enumerate(scenario.networks):
        port = switch_port(net, node)
        shell(f"""ip link add name {port} type veth peer name {device} netns {pid}
            ip link set {port} master br{net} up
            on {host} sh -ec 'ip addr add {address(net, node)}/24 dev {device}
            ip link set {device} up
            for i in $(seq 100); do
              ip link show {device} | grep -q "state UP" && break; sleep .03
            done'""")


def start_namespace_holder() -> int:
    """Forks the process that keeps a node's namespaces alive and answers on its port 22."""
    ready, signal_ready = os.pipe()
    if pid := os.fork():
        os.close(signal_ready)
        if not os.read(ready, 1):
            raise RuntimeError("cannot make a node's namespaces")
        return pid
    if ctypes.CDLL(None).unshare(NET_UTS_IPC_MOUNT) != 0:
        os._exit(1)
    server = socket.create_server(("", 22))
    os.write(signal_ready, b"x")
    while True:
        server.accept()[0].close()
