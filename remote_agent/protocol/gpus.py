"""Messages about GPUs. A figure that the driver does not give is None."""

from __future__ import annotations

from dataclasses import dataclass

from remote_agent.protocol.codec import Message
from remote_agent.protocol.processes import Identity


@dataclass(frozen=True, eq=False, repr=False)
class Holder(Message):
    pid: int
    memory: int | None
    certainty: str = "foreign"  # confirmed, probable or foreign
    identity: Identity | None = None  # the local process, never set for a foreign PID
    title: str = ""
    orphan: bool = False  # a worker whose parent has gone


@dataclass(frozen=True, eq=False, repr=False)
class Gpu(Message):
    index: int
    name: str | None = None
    minor: int | None = None  # the N of /dev/nvidiaN
    utilization: int | None = None
    memory_used: int | None = None
    memory_total: int | None = None
    memory_unattributed: int | None = None
    temperature: int | None = None
    power: float | None = None
    power_limit: float | None = None
    clock: int | None = None
    clock_limit: int | None = None
    slowdowns: tuple[str, ...] = ()
    ecc_errors: int | None = None
    xids: tuple[int, ...] = ()
    note: str | None = None  # why figures are missing on a healthy GPU
    error: str | None = None
    holders: tuple[Holder, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class WatchGpus(Message):
    interval: float = 1.0


@dataclass(frozen=True, eq=False, repr=False)
class GpuReport(Message):
    gpus: tuple[Gpu, ...] = ()
    unavailable: str | None = None
    driver: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class ReadGpus(Message):
    """From the core to its worker, which answers with a GpuCount and then each Gpu in order."""

    skip: tuple[int, ...]


@dataclass(frozen=True, eq=False, repr=False)
class GpuCount(Message):
    count: int
    driver: str | None
