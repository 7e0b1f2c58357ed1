"""The launcher's command line and environment for each stack."""

from pathlib import Path

from .places import RUN, SOURCE, STACKS, SYSTEM_PATH
from .scenario import Scenario

SSH = str(SOURCE / "ssh-standin")
FROM_CONDA = ("mpich-5.0", "mvapich-4.1", "openmpi-5.0")


def installed(name: str) -> Path:
    if not (STACKS / name).is_dir():
        raise ValueError(f"{name} is not installed in {STACKS}")
    return STACKS / name


def program(stack: str) -> Path:
    """steps.c, as `setup` has built it for a stack. One build serves every release of Intel's."""
    return installed("bin") / f"steps-{'intel' if stack.startswith('intel-') else stack}"


def launcher(scenario: Scenario, shell: str = SSH) -> list[str]:
    """`shell` is what starts a command on another node."""
    stack, per_node = scenario.job["stack"], scenario.ranks_per_node
    placement = ["-hosts", ",".join(scenario.hosts), "-ppn", str(per_node)]
    slots = ["--host", ",".join(f"{host}:{per_node}" for host in scenario.hosts)]
    unbound = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
    if stack.startswith("intel-"):
        words = ["mpiexec.hydra"]
        remote = ["-bootstrap", "ssh", "-bootstrap-exec", shell, *placement]
    elif stack in ("mpich-4.0", "mpich-5.0", "mvapich-4.1"):
        words = ["mpiexec.mpich" if stack == "mpich-4.0" else "mpiexec.hydra"]
        remote = ["-launcher", "ssh", "-launcher-exec", shell, *placement]
    elif stack == "openmpi-4.1":
        words = ["mpiexec.openmpi", *unbound]
        remote = ["--mca", "plm_rsh_agent", shell, *slots]
        remote += ["--mca", "oob_tcp_if_include", scenario.control_network]
    elif stack == "openmpi-5.0":
        words = [str(installed(stack) / "bin/mpirun"), *unbound]
        remote = ["--prtemca", "plm_ssh_agent", shell, *slots]
        remote += ["--prtemca", "prte_if_include", scenario.control_network]
    else:
        raise ValueError(f"the lab has no {stack}")
    return [*words, *remote * (len(scenario.hosts) > 1), "-n", str(scenario.ranks)]


def command(scenario: Scenario) -> list[str]:
    words = launcher(scenario)
    if any(fault["kind"] == "isolated" for fault in scenario.faults):
        words.append(str(SOURCE / "isolate"))
    return words + rank(scenario)


def rank(scenario: Scenario) -> list[str]:
    words = [str(program(scenario.job["stack"]))]
    if "nofile" in scenario.cluster:
        # One more, for the pipe on which steps.c reports.
        return ["prlimit", f"--nofile={scenario.cluster['nofile'] + 1}", *words]
    return words


def environment(scenario: Scenario) -> dict[str, str]:
    stack = scenario.job["stack"]
    env = {"PATH": SYSTEM_PATH, "HOME": str(RUN), "TMPDIR": str(RUN)}
    libraries = [installed("ucx-1.8") / "lib"] if scenario.job.get("ucx") == "1.8" else []
    if stack.startswith("intel-"):
        root = installed(stack)
        env.update(I_MPI_ROOT=str(root), PATH=f"{root}/bin:{SYSTEM_PATH}")
        libraries.append(root / "lib")
        if stack != "intel-2021.19":  # that release ships no libfabric
            libraries.append(root / "lib/libfabric")
            env["FI_PROVIDER_PATH"] = f"{root}/lib/libfabric/prov"
    elif stack in FROM_CONDA:
        env["PATH"] = f"{installed(stack)}/bin:{SYSTEM_PATH}"
    env["LD_LIBRARY_PATH"] = ":".join(map(str, libraries))
    return env | {name: str(value) for name, value in scenario.job.get("env", {}).items()}
