"""Whether a stop gave the GPU memory back."""

from __future__ import annotations

import threading
import time

from remote_agent.control.roster import Emit
from remote_agent.gpus.monitor import GpuMonitor
from remote_agent.processes import descriptors
from remote_agent.protocol.control import Act, Plan, Waiting
from remote_agent.protocol.gpus import Gpu, GpuReport

_PATIENCE = 5.0
_GIB = 1024**3
_SLACK = _GIB // 4


def prepare(plan: Plan, monitor: GpuMonitor) -> None:
    """Starts a reading to compare with, if the job may hold a GPU. No signal ever waits for it."""
    if monitor.latest is None and _has_device_open([process.pid for job in plan.jobs for process in job.processes]):
        threading.Thread(target=monitor.read, daemon=True).start()


def _has_device_open(pids: list[int]) -> bool:
    return any(descriptors.gpu_devices(descriptors.descriptors(pid)) for pid in pids[:64])


class ReleaseCheck:
    """Made before the first signal, and concluded after the last."""

    def __init__(self, act: Act, monitor: GpuMonitor) -> None:
        self._monitor = monitor
        self._pids = {process.pid for process in act.processes}
        before = monitor.latest.gpus if monitor.latest else ()
        self._before = {gpu.index: gpu for gpu in before if self._held(gpu) is not None}
        self._applies = bool(self._before) or _has_device_open(sorted(self._pids))

    def conclude(self, emit: Emit) -> tuple[str, ...]:
        if not self._applies:
            return ()
        emit(Waiting("gpu", _PATIENCE))
        deadline = time.monotonic() + _PATIENCE
        while True:
            report = self._monitor.read()
            if not report.gpus:
                return (f"Cannot tell whether the GPU memory came back: {report.unavailable}.",)
            problems = tuple(filter(None, map(self._problem, report.gpus)))
            if not problems:
                return (self._success(report),)
            if time.monotonic() >= deadline:
                return problems
            time.sleep(0.25)

    def _held(self, gpu: Gpu) -> int | None:
        own = [holder.memory or 0 for holder in gpu.holders if holder.identity and holder.pid in self._pids]
        return sum(own) if own else None

    def _problem(self, gpu: Gpu) -> str | None:
        before = self._before.get(gpu.index)
        if self._before and before is None:
            return None
        if gpu.error:
            return f"GPU {gpu.index}: cannot tell whether its memory came back ({gpu.error})."
        earlier = {holder.pid for holder in before.holders} - self._pids if before else None
        for holder in gpu.holders:
            is_new = earlier is not None and holder.pid not in earlier
            if holder.identity and (holder.pid in self._pids or holder.orphan or is_new):
                size = f" ({_size(holder.memory)})" if holder.memory else ""
                return f"GPU {gpu.index}: memory is still held by {holder.title} ({holder.pid}){size}."
        # Memory of unknown size was counted as unattributed, so then all of that should have come back.
        allowed = (before.memory_unattributed or 0) if before and self._held(before) else 0
        if (gpu.memory_unattributed or 0) > allowed + _SLACK:
            return (
                f"GPU {gpu.index}: {_size(gpu.memory_unattributed or 0)} is still held by something not visible here."
            )
        return None

    def _success(self, report: GpuReport) -> str:
        after = {gpu.index: gpu.memory_used or 0 for gpu in report.gpus}
        freed = sum((gpu.memory_used or 0) - after.get(index, 0) for index, gpu in self._before.items())
        if freed > 0:
            return f"GPU memory came back: {_size(freed)} freed on GPU {', '.join(map(str, self._before))}."
        return f"GPU memory came back: the job holds none, and {_size(sum(after.values()))} is in use by others."


def _size(count: int) -> str:
    return f"{count / _GIB:.1f} GiB"
