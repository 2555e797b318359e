"""Whether any process has begun or ended, told without listing them all."""

from __future__ import annotations

import os

from remote_agent.processes import procfs

_MOST_TRIED = 1000  # new ids, most of which are threads or commands that are over


class Census:
    """Linux counts its processes in the links of /proc, and gives out ids in order.

    In a container the count is the whole host's, so a birth outside can hide an end inside. Do not trust it for long.
    """

    def __init__(self) -> None:
        self._count = self._newest = 0

    def has_changed(self) -> bool:
        """Since it was last asked. Where the kernel does not say, it has."""
        count, newest = self._count, self._newest
        self._count, self._newest = os.stat("/proc").st_nlink, _newest_id()
        if count != self._count or not 0 < newest <= self._newest <= newest + _MOST_TRIED:
            return True
        new_ids = range(newest + 1, self._newest + 1)
        if new_ids and procfs.cpu_clock(1) is None:  # this kernel gives no clocks, so a process looks like a thread
            return True
        return any(procfs.cpu_clock(pid) is not None for pid in new_ids)


def _newest_id() -> int:
    word = (procfs.read("/proc/loadavg") or b"").strip().rpartition(b" ")[2]
    return int(word) if word.isdigit() else 0
