"""The launcher's command line and environment for each stack."""

from pathlib import Path

from .places import RUN, SOURCE, STACKS, SYSTEM_PATH
from .scenario import Scenario

SSH = str(SOURCE / "ssh-standin")


def installed(name: str) -> Path:
    if not (STACKS / name).is_dir():
        raise ValueError(f"{name} is not installed in {STACKS}")
    return STACKS / name


def command(scenario: Scenario) -> list[str]:
    stack, per_node = scenario.job["stack"], scenario.ranks_per_node
    family = stack.partition("-")[0]
    placement = ["-hosts", ",".join(scenario.hosts), "-ppn", str(per_node)]
    if family == "intel":
        words = ["mpiexec.hydra"]
        remote = ["-bootstrap", "ssh", "-bootstrap-exec", SSH, *placement]
    elif stack == "mpich-4.0":
        words = ["mpiexec.mpich"]
        remote = ["-launcher", "ssh", "-launcher-exec", SSH, *placement]
    elif stack == "openmpi-4.1":
        words = ["mpiexec.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
        remote = ["--mca", "plm_rsh_agent", SSH]
        remote += ["--mca", "oob_tcp_if_include", scenario.networks[0]]
        remote += ["--host", ",".join(f"{host}:{per_node}" for host in scenario.hosts)]
    else:
        raise ValueError(f"the lab has no {stack}")
    if len(scenario.hosts) > 1:
        words += remote
    words += ["-n", str(scenario.ranks)]
    if any(fault["kind"] == "isolated" for fault in scenario.faults):
        words.append(str(SOURCE / "isolate"))
    if "nofile" in scenario.cluster:
        # One more, for the pipe on which steps.c reports.
        words += ["prlimit", f"--nofile={scenario.cluster['nofile'] + 1}"]
    return [*words, str(installed("bin") / f"steps-{family}")]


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
    env["LD_LIBRARY_PATH"] = ":".join(map(str, libraries))
    return env | {name: str(value) for name, value in scenario.job.get("env", {}).items()}
