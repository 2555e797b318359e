"""Reading the GPUs through a worker with a deadline, so that a bad GPU costs only its own row."""

from __future__ import annotations

import os
import queue
import threading
import time
from dataclasses import replace
from typing import NamedTuple

from remote_agent.boot import Bundle
from remote_agent.gpus.holders import attribute
from remote_agent.processes.table import Table
from remote_agent.protocol.codec import Message
from remote_agent.protocol.gpus import Gpu, GpuCount, GpuReport, ReadGpus, WatchGpus
from remote_agent.rpc.calls import Call, read_messages
from remote_agent.rpc.workers import Worker

DEADLINE = 5.0
_TO_START = 30.0  # on a busy host an interpreter starts slowly, which says nothing of the driver
_PER_GPU = 1.5
_LEAST_PER_GPU = 0.2
_RETRY = 60.0
_RETRY_A_FAILURE = 10.0
_WITHOUT_GPUS = 4.0  # seconds between reports that there are none
_MOST_STUCK = 3  # a worker stuck in the driver cannot be killed, so their number is capped


class _Silence(Exception):
    """The worker gave no answer. The text completes "the driver …"."""


class _Crash(_Silence):
    pass


class _Fault(NamedTuple):
    retry_at: float
    text: str | None  # None where the time ran out before the GPU could be blamed
    reader: Worker | None

    @property
    def stands(self) -> bool:
        """A GPU that has trapped one reader in the driver is not given another."""
        return time.monotonic() < self.retry_at or (self.reader is not None and self.reader.process.returncode is None)


class GpuMonitor:
    def __init__(self, bundle: Bundle, table: Table) -> None:
        self.latest: GpuReport | None = None
        self.first: GpuReport | None = None
        self._bundle = bundle
        self._table = table
        self._lock = threading.Lock()
        self._worker: Worker | None = None
        self._replies: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        self._abandoned: list[Worker] = []
        self._faults: dict[int, _Fault] = {}
        self._names: dict[int, str | None] = {}
        self._retry_at = 0.0

    def read(self) -> GpuReport:
        with self._lock:
            if self.latest is None or time.monotonic() >= self._retry_at:
                report = self._read(time.monotonic() + DEADLINE)
                if report.gpus:
                    report = replace(report, gpus=attribute(report.gpus, self._table))
                else:
                    self._retry_at = time.monotonic() + (_RETRY_A_FAILURE if report.has_failed else _RETRY)
                holders = (holder for gpu in report.gpus for holder in gpu.holders)
                self._table.gpu_holders = [holder.identity for holder in holders if holder.identity]
                self.first, self.latest = self.first or report, report
            return self.latest

    def start_first_reading(self) -> None:
        """In the background, unless one has been made or begun."""
        if self.latest is None and not self._lock.locked():
            threading.Thread(target=self.read, daemon=True).start()

    def close(self) -> None:
        if self._worker:
            self._worker.process.kill()

    def _read(self, deadline: float) -> GpuReport:
        self._faults = {index: fault for index, fault in self._faults.items() if fault.stands}
        gpus: dict[int, Gpu] = {}
        header: GpuCount | None = None
        is_first = True
        while header is None or (len(gpus) + len(self._faults) < header.count and time.monotonic() < deadline):
            skip = (*gpus, *self._faults)
            try:
                began = time.monotonic()
                worker = self._worker or self._start_a_worker()
                deadline += time.monotonic() - began  # a slow start is not the driver's fault
                worker.send(0, ReadGpus(skip))
                first = self._next(deadline - time.monotonic())
            except (_Silence, OSError) as silence:
                if header is None:
                    return GpuReport(unavailable=f"the GPU driver {silence}", has_failed=True)
                break
            if isinstance(first, GpuReport):
                self._abandon()
                return first
            assert isinstance(first, GpuCount)
            header = first
            self._read_each([index for index in range(header.count) if index not in skip], gpus, deadline, is_first)
            is_first = False
        return GpuReport(
            tuple(gpus.get(index) or self._blank(index) for index in range(header.count)), None, header.driver
        )

    def _read_each(self, indexes: list[int], gpus: dict[int, Gpu], deadline: float, is_first: bool) -> None:
        for position, index in enumerate(indexes):
            left = deadline - time.monotonic()
            # Once a GPU has failed the rest share the time left, so that several bad ones cannot use it all.
            patience = _PER_GPU if is_first else min(_PER_GPU, max(_LEAST_PER_GPU, left / (len(indexes) - position)))
            reader = self._worker
            try:
                gpu = self._next(min(patience, left))
            except _Silence as silence:
                is_certain = isinstance(silence, _Crash) or min(patience, left) == _PER_GPU
                if is_certain:
                    self._faults[index] = _Fault(time.monotonic() + _RETRY, f"the driver {silence} on this GPU", reader)
                else:
                    self._faults[index] = _Fault(time.monotonic(), None, reader)
                return
            assert isinstance(gpu, Gpu)
            self._names[index] = gpu.name or self._names.get(index)
            gpus[index] = replace(gpu, name=self._names[index])

    def _blank(self, index: int) -> Gpu:
        fault = self._faults.get(index)
        if fault and fault.text:
            return Gpu(index, self._names.get(index), error=fault.text)
        return Gpu(index, self._names.get(index), error="the driver did not answer in time", is_late=True)

    def _start_a_worker(self) -> Worker:
        self._abandoned = [worker for worker in self._abandoned if worker.process.returncode is None]
        blamed = [fault.reader for fault in self._faults.values()]  # at most one for each GPU
        if sum(worker not in blamed for worker in self._abandoned) >= _MOST_STUCK:
            raise _Silence(f"has hung {_MOST_STUCK} readers, and is not asked again while they are stuck")
        self._worker = worker = Worker(self._bundle, "remote_agent.gpus.reader")
        self._replies = queue.SimpleQueue()
        threading.Thread(target=_collect, args=(worker, self._replies), daemon=True).start()
        try:
            self._next(_TO_START)
        except _Silence:
            raise _Silence("could not be asked, since andon's reader did not start") from None
        return worker

    def _next(self, patience: float) -> Message:
        try:
            reply = self._replies.get(timeout=max(0.0, patience))
        except queue.Empty:
            self._abandon()
            raise _Silence("hung") from None
        if reply is None:
            self._abandon()
            raise _Crash("crashed")
        return reply

    def _abandon(self) -> None:
        if self._worker:
            self._worker.dismiss()
            self._worker.process.kill()
            self._abandoned.append(self._worker)
            self._worker = None


def watch_gpus(request: WatchGpus, call: Call, gpus: GpuMonitor) -> None:
    while True:
        report = gpus.read()
        call.send(report)
        call.rest(request.interval if report.gpus else _WITHOUT_GPUS)


def _collect(worker: Worker, replies: queue.SimpleQueue[Message | None]) -> None:
    for _, message in read_messages(worker.replies):
        replies.put(message)
    os.close(worker.replies)
    replies.put(None)
