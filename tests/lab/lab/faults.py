"""Shell scripts for the faults that come from outside the ranks."""

from . import cluster
from .places import RUN
from .scenario import Scenario, Table, seconds

APPLIED_BY_RANKS = ("kill", "unmap", "cma-denied", "isolated")


def script(scenario: Scenario, index: int) -> str:
    """Applies a fault, tells the rank that waits for it, and heals it when it is due."""
    fault = scenario.faults[index]
    if fault["kind"] in APPLIED_BY_RANKS:
        return ""
    apply, heal = commands(scenario, fault)
    delay = seconds(fault, "delay")
    lines = [f"sleep {delay:.4f}", apply, f"touch {RUN}/done{index}"]
    if "for" in fault:
        lines += [f"sleep {seconds(fault, 'for')}", heal]
    return "\n".join(lines)


def commands(scenario: Scenario, fault: Table) -> tuple[str, str]:
    """The command that applies a fault, and the one that heals it."""
    host, device = fault.get("node"), fault.get("network", scenario.networks[0])
    if host not in scenario.hosts or device not in scenario.networks:
        raise ValueError(f"a {fault['kind']} fault needs a node and network of the cluster")
    net, node = scenario.networks.index(device), scenario.hosts.index(host) + 1
    port = cluster.switch_port(net, node)
    readdress = f"on {host} ip addr flush dev {device}; on {host} ip addr add dev {device}"
    proxy = f"$(ps -o ppid= -p $(cat {RUN}/pid{(node - 1) * scenario.ranks_per_node}))"
    match fault["kind"]:
        case "link-down":
            return f"ip link set {port} down", f"ip link set {port} up"
        case "connection-reset":
            return f"on {host} ss -K dst {cluster.address(net, 0)}/24", ""
        case "wrong-subnet":
            return f"{readdress} 10.99.{net}.{node}/24", ""
        case "duplicate-address":
            return f"{readdress} {cluster.address(net, 1)}/24", ""
        case "mtu":
            # Segments that are offloaded as one packet would cross a veth of any MTU.
            lines = [f"on {each} ip link set {device} gso_max_segs 1" for each in scenario.hosts]
            lines.append(f"ip link set {port} mtu {fault['mtu']}")
            return "\n".join(lines), f"ip link set {port} mtu 1500"
        case "firewall":
            verdict = "drop" if fault.get("action") == "drop" else "reject with tcp reset"
            rules = (
                "add table inet t; add chain inet t c { type filter hook input priority 0; }; "
                f"add rule inet t c iifname {device} tcp flags & (syn|ack) == syn {verdict}"
            )
            return f"on {host} nft '{rules}'", f"on {host} nft flush ruleset"
        case "proxy-kill":
            return f"kill -{fault.get('signal', 'KILL')} {proxy}", ""
        case "proxy-stall":
            return f"proxy={proxy}; kill -STOP $proxy", "kill -CONT $proxy"
        case kind:
            raise ValueError(f"cannot honour fault kind {kind!r}")
