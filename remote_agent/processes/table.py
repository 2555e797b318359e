"""The agent's one view of the host's processes."""

from __future__ import annotations

import threading
import time
from typing import Iterable

from remote_agent.processes import procfs
from remote_agent.processes.entry import Entry
from remote_agent.processes.exits import Exits
from remote_agent.processes.glancing import Glancer
from remote_agent.processes.jobs import JobFinder
from remote_agent.processes.owners.finding import Owners
from remote_agent.processes.owners.slurm import Allocation
from remote_agent.processes.scan import Scanner, scan_for_matching
from remote_agent.processes.snapshot import Lineage, Snapshot
from remote_agent.protocol.processes import AskExit, Attend, Exit, Identity, Job, Jobs, ListJobs
from remote_agent.rpc.calls import Call


class Table:
    def __init__(self, scope: int | None = None, allocation: str | None = None) -> None:
        self.gpu_holders: Iterable[Identity] = ()
        self.exits = Exits()
        self._scanner = Scanner()
        self._lineage = Lineage(scope, Allocation(allocation).members if allocation else None)
        self.owners = Owners()
        self._finder = JobFinder(self.owners)
        self._finding = threading.Lock()
        self._latest: tuple[float, Snapshot] | None = None
        self._glanced: tuple[float, Snapshot] | None = None
        self.in_view: tuple[int, ...] = ()

    def glance(self, glancer: Glancer, members: Iterable[int]) -> Snapshot:
        attended = (*members, *self.in_view, *(pid for pid, _ in self.gpu_holders))
        snapshot = self._lineage.observe(glancer.glance(attended))
        self._glanced = (time.monotonic(), snapshot)
        return snapshot

    def snapshot(self, max_age: float = 0.0) -> Snapshot:
        """Whoever allows for a second or more may get a glance, in which a sleeper's figures are older."""
        if self._glanced and max_age >= 1 and time.monotonic() - self._glanced[0] < max_age:
            return self._glanced[1]
        if self._latest is None or time.monotonic() - self._latest[0] >= max_age:
            snapshot = self._lineage.observe(self._scanner.scan())
            self._latest = (time.monotonic(), snapshot)
            return snapshot
        return self._latest[1]

    def snapshot_for_matching(self) -> Snapshot:
        return self._lineage.observe(scan_for_matching())

    def jobs(self, snapshot: Snapshot, hurried: bool = False) -> tuple[Job, ...]:
        with self._finding:
            jobs = self._finder.find(snapshot, self.gpu_holders, hurried)
        self.exits.hold(job.root for job in jobs)
        return jobs

    def take_for_jobs(self, identities: Iterable[Identity]) -> None:
        with self._finding:
            self._finder.named.update(identities)

    def gpu_users(self, snapshot: Snapshot) -> list[tuple[Entry, set[str]]]:
        """Processes with a GPU's device open, and which."""
        with self._finding:
            return self._finder.gpu_users(snapshot)


def list_jobs(request: ListJobs, call: Call, table: Table) -> Jobs:
    return Jobs(table.jobs(table.snapshot()))


def attend(request: Attend, call: Call, table: Table) -> None:
    table.in_view = request.pids


def ask_exit(request: AskExit, call: Call, table: Table) -> Exit:
    return table.exits.of(request.root, request.oom_count) if request.boot == procfs.boot() else Exit()
