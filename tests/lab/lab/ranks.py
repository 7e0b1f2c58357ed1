"""Follows the ranks: what they report, and how they really end."""

import contextlib
import fcntl
import os
import select
import signal
import struct
from dataclasses import dataclass, field
from pathlib import Path

from .places import RUN

PIDFD_GET_INFO = 0xC040FF0B  # Linux 6.15 gives the exit status through it
PIDFD_INFO_EXIT = 8
EXIT_CODE_OFFSET = 60


@dataclass
class Rank:
    pid: int = 0
    pidfd: int | None = None
    finalized: bool = False
    figures: dict[str, int] = field(default_factory=dict)

    def start(self, number: int, pid: int) -> None:
        self.pid = pid
        (RUN / f"pid{number}").write_text(str(pid))
        with contextlib.suppress(ProcessLookupError):
            self.pidfd = os.pidfd_open(pid)

    def end(self) -> str:
        """The true wait status, whatever the launcher says of it."""
        if self.pidfd is None:
            return "not started"
        if not select.select([self.pidfd], [], [], 0)[0]:
            return "running"
        info = bytearray(struct.pack("Q", PIDFD_INFO_EXIT) + bytes(56))
        fcntl.ioctl(self.pidfd, PIDFD_GET_INFO, info)
        if info[0] & PIDFD_INFO_EXIT:
            status = struct.unpack_from("i", info, EXIT_CODE_OFFSET)[0]
        else:  # a zombie that nobody has reaped
            status = int(Path(f"/proc/{self.pid}/stat").read_text().split()[-1])
        return describe(status)


def describe(wait_status: int) -> str:
    if os.WIFSIGNALED(wait_status):
        return signal.Signals(os.WTERMSIG(wait_status)).name
    return f"exit {os.WEXITSTATUS(wait_status)}"
