"""The process table as a stream: whole the first time, and then only what has changed."""

from __future__ import annotations

import itertools
import time
from typing import Mapping

from remote_agent import heap
from remote_agent.processes import procfs
from remote_agent.processes.entry import Entry
from remote_agent.processes.glancing import Glancer
from remote_agent.processes.load import read_load
from remote_agent.processes.presenting import present, state_in_words
from remote_agent.processes.table import Table
from remote_agent.protocol.processes import Job, Process, State, TableDelta, WatchProcesses
from remote_agent.rpc.calls import Call

_CROWD = 300
_TRIM_EVERY = 30  # glances
_LONGEST_REST = 8.0  # so that the table never seems stale
_TOO_SOON = 4  # ticks, for a share of CPU to mean anything


def watch_processes(request: WatchProcesses, call: Call, table: Table) -> None:
    table.take_for_jobs(request.also)
    differ, glancer = _Differ(), Glancer()
    sent_jobs: tuple[Job, ...] | None = None
    rest = min(0.3, request.interval)  # the second scan gives the first CPU figures
    for glances in itertools.count(1):
        began = time.thread_time()
        snapshot = table.glance(glancer, (pid for job in sent_jobs or () for pid in job.members))
        jobs = table.jobs(snapshot, hurried=not request.is_thorough)
        parts = [snapshot.entries]
        if sent_jobs is None and len(snapshot.entries) > _CROWD:  # the jobs need not wait for the crowd
            parts.insert(0, {pid: snapshot.entries[pid] for job in jobs for pid in job.members})
        for entries in parts:
            changes = differ.advance(entries, glancer.unread_for)
            call.send(TableDelta(time.time(), read_load(), *changes, None if jobs == sent_jobs else jobs))
            sent_jobs = jobs
        if glances % _TRIM_EVERY == 0:
            heap.trim()
        call.rest(rest)
        thrifty = (time.thread_time() - began) / request.most_cpu if request.most_cpu else 0
        rest = max(request.interval, min(thrifty, _LONGEST_REST))


class _Differ:
    """Remembers what one watcher has been told."""

    def __init__(self) -> None:
        self._told: dict[int, tuple[Entry, State, float | None]] = {}
        self._at = 0.0

    def advance(
        self, entries: Mapping[int, Entry], unread_for: Mapping[int, float]
    ) -> tuple[tuple[Process, ...], tuple[tuple[int, State, float | None, int], ...], tuple[int, ...]]:
        now = time.monotonic()
        ticks_passed, self._at = (now - self._at) * procfs.TICKS, now
        added, changed, told = [], [], self._told
        for pid, entry in entries.items():
            last = told.get(pid)
            if last and last[0] is entry and (last[2] == 0 or ticks_passed < _TOO_SOON) and entry.state != "T":
                continue
            cpu = None
            if last and last[0].start == entry.start and ticks_passed >= _TOO_SOON:
                ticks = max(ticks_passed, unread_for.get(pid, 0) * procfs.TICKS)
                cpu = round(100 * max(0, entry.cpu_ticks - last[0].cpu_ticks) / ticks, 1)
            state = state_in_words(entry)
            if last is None or _description(last[0]) != _description(entry):
                added.append(present(entry, cpu))
            elif (state, cpu, entry.memory) != (last[1], last[2], last[0].memory):
                changed.append((pid, state, cpu, entry.memory))
            told[pid] = (entry, state, cpu)
        removed = tuple(told.keys() - entries.keys())
        for pid in removed:
            del told[pid]
        return tuple(added), tuple(changed), removed


def _description(entry: Entry) -> tuple[object, ...]:
    # Kernel workers rename themselves for every task, which is not worth the traffic.
    return (entry.start, entry.ppid, entry.uid, entry.argv, entry.kernel or entry.name)
