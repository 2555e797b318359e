"""What each process holds open, looked at only as often as it can have changed."""

from __future__ import annotations

import functools
import time
from typing import Collection, Iterable, NamedTuple, Sequence

from remote_agent.processes import clients, procfs
from remote_agent.processes import descriptors as held
from remote_agent.processes.entry import Entry
from remote_agent.processes.file_names import ROWS_FILE, names_samples
from remote_agent.processes.gpu_nodes import is_computing, open_nodes
from remote_agent.processes.mounts import view_of
from remote_agent.processes.networks import network_of
from remote_agent.processes.open_files import Holdings, OpenFile, holdings, open_files
from remote_agent.processes.owners.ray import DRIVER_LOG
from remote_agent.processes.presenting import started_at
from remote_agent.processes.programs import program_of
from remote_agent.processes.snapshot import Snapshot
from remote_agent.processes.tools import tool_of
from remote_agent.protocol.processes import Identity

SETTLED = 10.0  # an idle process that was this old at the last look is not looked at again
_LOOK_AGAIN = 2.0  # seconds between looks at a process that is doing something
_MOST_LOOKS = 0.25  # seconds of CPU in one refresh


class Look(NamedTuple):
    entry: Entry
    at: float
    age: float
    is_likely: bool = False  # by its command line
    descriptors: Sequence[held.Descriptor] = ()
    network: str | None = None  # None unless it holds a socket
    is_computing: bool = False  # on a GPU
    is_skimmed: bool = False  # nothing about it suggests a job, so its files were not worked out
    files: Sequence[OpenFile] = ()
    holds: Holdings = Holdings()
    cwd: str | None = None
    own_cwd: str | None = None  # as the process itself names it
    is_contained: bool = False
    tool: str | None = None
    is_at_work: bool = False  # its files or its arguments make it a job
    is_a_driver: bool = False  # of Ray
    is_tee: bool = False
    clock: int | None = None  # its CPU clock just before the look, if it was young

    @property
    def is_notable(self) -> bool:
        """It may be a job, a job's tee, or andon."""
        if self.network is not None or self.is_computing or self.is_at_work or self.is_tee:
            return True
        return program_of(self.entry).kind == "andon"

    @property
    def pipes(self) -> set[str]:
        """Those that it writes to."""
        return {item.target for item in self.descriptors if item.writable and item.target.startswith("pipe:")}


class Looks:
    """A host may have tens of thousands of idle processes, so a refresh does next to nothing for each of those."""

    def __init__(self) -> None:
        self.every: dict[int, Look] = {}
        self.notable: dict[int, Look] = {}
        self._writers: dict[str, set[int]] = {}  # of each pipe
        self._settled: dict[int, Entry] = {}
        self._waiting: dict[int, Entry] = {}  # the unlikely ones that were due at the last refresh

    def __contains__(self, identity: Identity) -> bool:
        return self.get(identity) is not None

    def get(self, identity: Identity) -> Look | None:
        look = self.every.get(identity[0])
        return look if look and look.entry.start == identity[1] else None

    def writing_to(self, pipes: Iterable[str]) -> list[Look]:
        return [self.every[pid] for pipe in pipes for pid in self._writers.get(pipe, ())]

    def in_full(self, identity: Identity) -> Look | None:
        look = self.get(identity)
        if look and look.is_skimmed:
            look = _with_files(look._replace(descriptors=look.descriptors or held.descriptors(identity[0])))
            self._keep(look)
        return look

    def refresh(self, snapshot: Snapshot, workers: Collection[Identity], hurried: bool) -> None:
        now, is_first = time.monotonic(), not self.every
        for pid in self.every.keys() - snapshot.entries.keys():
            self._forget(pid)
        due = self._due(snapshot, workers, now)
        # The likely ones first: on a crowded host the rest can wait for a later refresh.
        likely, others = [], []
        for entry in due:
            if self._waiting.get(entry.pid) is entry or not _is_likely(entry):
                others.append(entry)
            else:
                likely.append(entry)
        self._waiting = {entry.pid: entry for entry in others}
        if hurried and is_first:
            others = [] if likely else others[:1]
        began = time.thread_time()
        for group in (likely, others):
            for entry in sorted(group, key=lambda entry: entry.pid in self.every):
                if hurried and time.thread_time() - began > _MOST_LOOKS:
                    return
                if entry.exited:
                    self._forget(entry.pid)
                else:
                    self._keep(_look_at(entry, now, group is likely))

    def _due(self, snapshot: Snapshot, workers: Collection[Identity], now: float) -> list[Entry]:
        settled, due = self._settled, []
        for pid, _ in workers:
            settled.pop(pid, None)
        for entry in [entry for pid, entry in snapshot.entries.items() if settled.get(pid) is not entry]:
            last = self.every.get(entry.pid)
            if last is None:
                due.append(entry)
            elif last.entry.start != entry.start:
                self._forget(entry.pid)
                due.append(entry)
            elif last.entry != entry or _may_change_unseen(last, workers):
                if now - last.at >= _LOOK_AGAIN:
                    due.append(entry)
            elif last.age > SETTLED:
                settled[entry.pid] = entry
            elif _has_come_of_age(last, now):
                if last.clock is None or last.clock != procfs.cpu_clock(entry.pid):
                    due.append(entry)
                else:
                    settled[entry.pid] = entry
        return due

    def _keep(self, look: Look) -> None:
        pid = look.entry.pid
        self._forget(pid)
        self.every[pid] = look
        if look.is_notable:
            self.notable[pid] = look
        for pipe in look.pipes:
            self._writers.setdefault(pipe, set()).add(pid)

    def _forget(self, pid: int) -> None:
        look = self.every.pop(pid, None)
        for pipe in look.pipes if look else ():
            self._writers[pipe].remove(pid)
            if not self._writers[pipe]:
                del self._writers[pipe]
        self.notable.pop(pid, None)
        self._settled.pop(pid, None)


def _may_change_unseen(look: Look, workers: Collection[Identity]) -> bool:
    """Opening or closing a file can take less CPU than the kernel counts, so a job that is idle may have."""
    if look.entry.identity in workers and not program_of(look.entry).server:
        return True
    return look.age <= SETTLED and look.is_likely


def _has_come_of_age(look: Look, now: float) -> bool:
    """A young sleeper that is unlikely to be a job then gets one more look, if it has run at all."""
    return now - look.at >= _LOOK_AGAIN and look.age + now - look.at > SETTLED


def _is_likely(entry: Entry) -> bool:
    program = program_of(entry)
    return bool(program.is_interpreter or program.server or program.is_engine_worker or program.title == "tee")


def _look_at(entry: Entry, now: float, likely: bool) -> Look:
    program, age = program_of(entry), time.time() - started_at(entry)
    if entry.kernel or (program.kind != "runs" and program.title != "tee"):
        return Look(entry, now, age, likely)
    clock = procfs.cpu_clock(entry.pid) if age <= SETTLED else None
    found = held.descriptors(entry.pid)
    network = network_of(entry.pid) if any(item.target.startswith("socket:") for item in found) else None
    computes = program.kind == "runs" and is_computing(found)
    look = Look(entry, now, age, likely, found, network, computes, is_skimmed=True, clock=clock)
    if likely or any(_is_a_lead(item.target) for item in found):
        return _with_files(look)
    return look if look.is_notable or look.pipes or open_nodes(found) else look._replace(descriptors=())


@functools.lru_cache(maxsize=256)
def _is_a_lead(target: str) -> bool:
    return bool(names_samples(target, is_of_a_script=False) or DRIVER_LOG.search(target))


def _with_files(look: Look) -> Look:
    entry, found = look.entry, look.descriptors
    program, view = program_of(entry), view_of(entry.pid)
    files, cwd = open_files(entry.pid, found, view), held.working_directory(entry.pid)
    own_cwd = view.inside(cwd) if view and cwd else cwd
    cwd = view.on_host(own_cwd) if view and own_cwd else cwd
    look = look._replace(is_skimmed=False, files=files, cwd=cwd, own_cwd=own_cwd, is_contained=view is not None)
    if program.kind != "runs":
        return look._replace(is_tee=program.title == "tee")
    holds = holdings(files, is_of_a_script=bool(program.script))
    written = (file.inside for file in files if file.is_writable)
    tool = tool_of(program.title, written) if program.is_interpreter else None
    is_told = program.script and (any(map(ROWS_FILE.search, program.arguments)) or clients.urls_in_arguments(program))
    is_a_driver = not program.is_part_of_ray and any(DRIVER_LOG.search(item.target) for item in found)
    is_at_work = bool(holds.samples or holds.doubtful or tool or program.server or is_told or is_a_driver)
    return look._replace(holds=holds, tool=tool.name if tool else None, is_at_work=is_at_work, is_a_driver=is_a_driver)
