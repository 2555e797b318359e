"""A host's processes, put together from the deltas that its agent sends."""

from __future__ import annotations

import contextlib
import time
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import replace

from remote_agent.live.feed import Feed
from remote_agent.live.options import Options
from remote_agent.protocol.processes import Attend, Identity, Job, Load, Process, TableDelta, WatchProcesses
from remote_agent.protocol.session import Refusal
from remote_agent.rpc.client import Client
from remote_agent.rpc.errors import HostError


class ProcessTable:
    def __init__(self, host: Client, options: Options) -> None:
        self.feed: Feed[Load] = Feed()
        self.processes: dict[int, Process] = {}
        self.jobs: tuple[Job, ...] = ()
        self.boot = ""
        self.read_at = 0.0  # by the host's clock
        self.shape_of_tree = 0  # goes up whenever a process comes, goes or moves
        self._host = host
        self._request = WatchProcesses(options.pace, options.roots, options.is_one_look, options.most_cpu)
        self._clock_offset = 0.0

    @property
    def now(self) -> float:
        """By the host's clock."""
        return time.time() + self._clock_offset

    @property
    def has_arrived(self) -> bool:
        return self.feed.value is not None

    def get(self, identity: Identity) -> Process | None:
        process = self.processes.get(identity[0])
        return process if process and process.start == identity[1] and process.state != "zombie" else None

    def has_started_since(self, pid: int, moment: float) -> bool:
        return pid in self.processes and self.processes[pid].started > moment

    def is_paused(self, identity: Identity) -> bool:
        process = self.get(identity)
        return process is not None and process.paused

    def has_paused_among(self, pids: Iterable[int]) -> bool:
        return any(pid in self.processes and self.processes[pid].paused for pid in pids)

    async def attend(self, pids: tuple[int, ...]) -> None:
        with contextlib.suppress(Refusal, HostError):  # they are then read with the other sleepers
            async for _ in self._host.stream(Attend(pids), TableDelta):
                pass

    async def follow(self, changed: Callable[[], None]) -> None:
        await self.feed.follow(self._loads, changed)

    async def _loads(self) -> AsyncIterator[Load]:
        is_first = True
        async for delta in self._host.stream(self._request, TableDelta):
            if is_first:
                self.processes, self.boot, is_first = {}, self._host.hello.boot, False
            self._apply(delta)
            yield delta.load

    def _apply(self, delta: TableDelta) -> None:
        self.read_at, self._clock_offset = delta.now, delta.now - time.time()
        for pid in delta.removed:
            self.processes.pop(pid, None)
        self.processes.update((process.pid, process) for process in delta.added)
        for pid, state, cpu, memory in delta.changed:
            self.processes[pid] = replace(self.processes[pid], state=state, cpu=cpu, memory=memory)
        if delta.added or delta.removed:
            self.shape_of_tree += 1
        if delta.jobs is not None:
            self.jobs = delta.jobs
