"""The host's load and memory. In a container, memory is the container's own."""

from __future__ import annotations

import os
from typing import Iterator

from remote_agent.processes import procfs
from remote_agent.protocol.processes import Load

# Per cgroup version: its folder, limit, usage, and the statistic for cache that the kernel would drop first.
_VERSION_2 = ("", "memory.max", "memory.current", b"inactive_file")
_VERSION_1 = ("/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", b"total_inactive_file")


def read_load() -> Load:
    used, total = memory()
    return Load(round(os.getloadavg()[0], 1), os.cpu_count() or 1, used, total)


def memory(proc: str = "/proc", cgroups: str = "/sys/fs/cgroup") -> tuple[int | None, int | None]:
    if not procfs.AVAILABLE:
        import psutil

        machine = psutil.virtual_memory()
        return machine.total - machine.available, machine.total
    figures = _figures(f"{proc}/meminfo")
    if b"MemAvailable:" not in figures:
        return None, None
    total = figures[b"MemTotal:"] * 1024
    whole = (total - figures[b"MemAvailable:"] * 1024, total)
    return min([whole, *_limits(proc, cgroups)], key=lambda pair: pair[1])


def _limits(proc: str, cgroups: str) -> Iterator[tuple[int, int]]:
    for line in os.fsdecode(procfs.read(f"{proc}/self/cgroup") or b"").splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        mount, limit_file, usage_file, cache = _VERSION_1 if controllers else _VERSION_2
        steps = [step for step in path.split("/") if step]
        for depth in range(len(steps) + 1):
            folder = "/".join([cgroups + mount, *steps[:depth]])
            limit = (procfs.read(f"{folder}/{limit_file}") or b"").strip()
            if limit.isdigit() and int(limit) < 2**62:
                usage = int(procfs.read(f"{folder}/{usage_file}") or 0)
                yield max(0, usage - _figures(f"{folder}/memory.stat").get(cache, 0)), int(limit)


def _figures(path: str) -> dict[bytes, int]:
    rows = (line.split() for line in (procfs.read(path, 1 << 14) or b"").splitlines())
    return {row[0]: int(row[1]) for row in rows if len(row) > 1}
