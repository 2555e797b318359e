"""Shipped as ``psutil._psutil_linux``, in place of the C extension that a host cannot be asked to load.

On Linux psutil reads /proc in Python, and needs only these names for what andon calls.
"""

from __future__ import annotations

import os

version = 722
DUPLEX_FULL, DUPLEX_HALF, DUPLEX_UNKNOWN = 1, 0, 255


def getpagesize() -> int:
    return os.sysconf("SC_PAGE_SIZE")


def check_pid_range(pid: int) -> None:
    if not 0 <= pid < 2**31:
        raise OverflowError("the PID is out of range")


def net_if_addrs() -> None:
    raise NotImplementedError("psutil looks this name up on import, and andon never calls it")
