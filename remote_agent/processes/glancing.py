"""The table on screen, kept current without reading every process: that would cost as much as all the rest of andon."""

from __future__ import annotations

import math
import os
import time
from typing import Iterable

from remote_agent.processes import procfs
from remote_agent.processes.census import Census
from remote_agent.processes.entry import Entry
from remote_agent.processes.scan import parse, scan_with_psutil

SLEEPERS_WITHIN = 5.0  # seconds
READ_ANYWAY_AFTER = 60.0  # the kernel can take memory from a process that never runs
LISTED_ANYWAY_AFTER = 1.5
_BUSY_FOR = 3.0


class Glancer:
    """Each glance finds those that are new or gone, and reads those that are attended to or were lately busy.

    The sleepers take turns, and one is read only if its CPU clock has moved. No plan rests on a glance.
    """

    def __init__(self) -> None:
        self.unread_for: dict[int, float] = {}  # seconds, of each sleeper that has just turned out to have changed
        self._census = Census()
        self._names: list[str] = []
        self._listed_at = -math.inf
        self._lines: dict[str, int] = {}  # the hash of each one's stat line
        self._entries: dict[int, Entry] = {}
        self._clocks: dict[str, tuple[int | None, float]] = {}  # each one's at its last reading, and when that was
        self._busy: dict[str, float] = {}  # until when each is read at every glance
        self._turns: list[str] = []
        self._glanced_at = self._round_began = time.monotonic()
        self._round_before = SLEEPERS_WITHIN

    def glance(self, attended: Iterable[int]) -> dict[int, Entry]:
        if not procfs.AVAILABLE:
            return scan_with_psutil()
        now, is_first = time.monotonic(), not self._lines
        self._entries, self.unread_for = self._entries.copy(), {}  # earlier snapshots keep the old one
        self._busy = {name: until for name, until in self._busy.items() if until > now}
        often = {name for name in (*self._busy, *map(str, attended)) if name in self._lines}
        new, ended = self._list(now)
        for name in dict.fromkeys((*new, *often, *self._sleepers_due(now))):
            was_known = name in self._lines
            entry = self._read(name, now)
            if entry is None:
                continue
            if entry.exited:
                ended.add(entry.pid)
            if was_known and name not in often:
                self.unread_for[entry.pid] = self._round_before
            if entry.state == "R" or not is_first:
                self._busy[name] = now + _BUSY_FOR
        if ended:  # their children have been given another parent, without running
            for pid in [pid for pid, entry in self._entries.items() if entry.ppid in ended]:
                self._read(str(pid), now)
        self._glanced_at = now
        return self._entries

    def _list(self, now: float) -> tuple[list[str], set[int]]:
        """Those that are new, and those that have gone."""
        if not self._census.has_changed() and now - self._listed_at < LISTED_ANYWAY_AFTER:
            return [], set()
        names, self._listed_at = os.listdir("/proc"), now
        if names == self._names:
            return [], set()
        self._names = names
        gone = self._lines.keys() - names
        for name in gone:
            del self._lines[name], self._clocks[name], self._entries[int(name)]
        return [name for name in names if name not in self._lines and name.isdigit()], set(map(int, gone))

    def _read(self, name: str, now: float) -> Entry | None:
        """Its entry, if that has changed."""
        pid, before = int(name), self._lines.get(name)
        clock = procfs.cpu_clock(pid)  # first, so that whatever it does next moves the clock
        line = procfs.read(f"/proc/{name}/stat")
        if not line:
            return None
        self._clocks[name] = (clock, now)
        if hash(line) == before and b") Z " not in line:  # a leader's line says nothing of the threads that outlive it
            return None
        entry = parse(pid, line)
        if hash(line) == before and entry == self._entries[pid]:
            return None
        self._lines[name], self._entries[pid] = hash(line), entry
        return entry

    def _sleepers_due(self, now: float) -> list[str]:
        due = []
        for name in self._take_turns(now):
            if name in self._clocks:
                clock, read_at = self._clocks[name]
                if clock is None or now - read_at >= READ_ANYWAY_AFTER or procfs.cpu_clock(int(name)) != clock:
                    due.append(name)
        return due

    def _take_turns(self, now: float) -> list[str]:
        count = math.ceil(len(self._lines) * min(1.0, (now - self._glanced_at) / SLEEPERS_WITHIN))
        if not self._turns:
            self._turns, self._round_before, self._round_began = list(self._lines), now - self._round_began, now
        taken, self._turns = self._turns[:count], self._turns[count:]
        return taken
