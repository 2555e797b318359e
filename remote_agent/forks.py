"""For a worker that has forks of itself help it on other cores."""

from __future__ import annotations

import contextlib
import os
import signal


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def end_fork(pid: int) -> None:
    with contextlib.suppress(ChildProcessError, ProcessLookupError):  # where SIGCHLD is ignored, it is reaped already
        if os.waitpid(pid, os.WNOHANG) == (0, 0):
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
