"""What several real runs of one scenario agree on, as `[[expect]]` blocks."""

import re
from collections import Counter

from .result import Result
from .scenario import Table

# Lines that tell one failure from another. A recording names those that no run printed.
TELLTALES = [
    "process_vm_readv",
    "cma_read_nbytes",
    "OFI poll failed",
    "tagged inject failed",
    "Read -1",
    "bstrap_proxy",
]

# What to look for in a log, and the pattern that it becomes.
SYMPTOMS = {
    r"BAD TERMINATION": r"\g<0>",
    r"KILLED BY SIGNAL: (?!9)\d+": r"\g<0>",
    r"Fatal error in \w+": r"\g<0>",
    r"(OFI [\w ()]+ failed) \(.*:([^:]+)\)$": r"\1 (*\2)",
    r"OFI get address vector map failed": r"\g<0>",
    r"Message truncated|MPI_ERR_[A-Z_]+": r"\g<0>",
    r"cma_read_nbytes == size": r"\g<0>",
    r"process_vm_readv\(.*(returned -1: .*)": r"process_vm_readv(pid=*) \1",
    r"connect\(fd=.*\) (failed: .*)": r"connect(fd=*) \1",
    r"no active messages transport|Not enough memory to write": r"\g<0>",
    r"Caught signal \d+": r"\g<0>",
    r"[Uu]nable to run bstrap_proxy on \w+": r"\g<0>",
    r"Read -1, expected \d+, errno = \d+": r"\g<0>",
    r"Abort\(1\) on node \d+: Internal error": r"\g<0>",
    r"application called MPI_Abort\(MPI_COMM_WORLD, \d+\)": r"\g<0>",
    r"(noticed that process rank \d+) .* (exited on signal \d+)": r"\1 * \2",
    r"(readv|writev) failed: [\w ]+\w": r"\g<0>",
    r"MPI_ABORT was invoked on rank \d+": r"\g<0>",
    r"At least one pair of MPI processes are unable to reach each other": r"\g<0>",
    r"A requested component was not found": r"\g<0>",
    r"Open MPI failed to TCP connect|The accept\(3\) system call failed": r"\g<0>",
    r"peer process has unexpectedly disconnected": r"\g<0>",
    r"has exited due to process rank \d+": r"\g<0>",
    r"ORTE (has lost communication|was unable to reliably start)": r"\g<0>",
    # UCX over verbs. These name no device or source file, so that they fit an adapter too.
    # Its mlx5 transports begin the first with a capital.
    r"ransport retry count": r"\g<0>",
    r"UD endpoint .* (unhandled timeout error)": r"UD endpoint * \1",
    r"ibv_reg_mr\(.*\) (failed: Cannot allocate memory)": r"ibv_reg_mr(*) \1",
    r"Please set max locked memory": r"\g<0>",
    r"Failed to allocate memory pool": r"\g<0>",
    r"ibv_create_ah\(.*(failed: [\w ]+\w)": r"ibv_create_ah(*) * \1",
    r"no auxiliary transport": r"\g<0>",
    r"(transport|network device) '[^']+' is not available": r"\g<0>",
    r"ucp_ep_create\(proc=\d+\) (failed: .*)": r"ucp_ep_create(proc=*) \1",
    r"Failed to resolve UCX endpoint|PML add procs failed": r"\g<0>",
}


def tally(runs: list[Result]) -> str:
    counts = Counter(
        run.outcome if run.exit is None else f"{run.outcome}, exit {run.exit}" for run in runs
    )
    return "; ".join(f"{count} {ending}" for ending, count in counts.most_common())


def symptoms(run: Result) -> set[str]:
    return {
        match.expand(pattern)
        for line in run.log
        for wanted, pattern in SYMPTOMS.items()
        if (match := re.search(wanted, line))
    }


def expectations(runs: list[Result], cause: str | list[str] | None) -> list[Table]:
    """One block for what every run showed, and one for each symptom that only some showed."""
    first = runs[0]
    if any(run.outcome != first.outcome for run in runs):
        raise ValueError(f"the runs disagree: {tally(runs)}")
    seen = [symptoms(run) for run in runs]
    always = set.intersection(*seen)
    printed = "\n".join(line for run in runs for line in run.log)
    agreed: Table = {
        "runs": "every",
        # A real run cannot tell a hang from a long wait.
        "outcome": ["hung", "timed-out"] if first.outcome == "timed-out" else first.outcome,
        "exit": first.exit if all(run.exit == first.exit for run in runs) else None,
        "cause": cause,
        "log": sorted(always),
        "not_log": [telltale for telltale in TELLTALES if telltale not in printed],
        "ends": {
            end: members
            for end, members in first.ends.items()
            if is_own_doing(end) and all(run.ends.get(end) == members for run in runs)
        },
    }
    sometimes = sorted(set.union(*seen) - always)
    return [
        {key: value for key, value in agreed.items() if value not in (None, [], {})},
        *({"runs": "some", "log": [symptom]} for symptom in sometimes),
    ]


def is_own_doing(end: str) -> bool:
    """Which ranks the clean-up catches, or find /dev/shm full, is a race; so those are left out."""
    return end not in ("SIGKILL", "SIGTERM", "SIGBUS", "exit 0", "running", "not started")
