"""Whose file is it? A file that is opened for each row is seldom seen open, so its growth is set beside the count of
bytes that the kernel has seen each job write.
"""

from __future__ import annotations

import glob
import math
import os
import time
from fnmatch import fnmatchcase
from typing import Callable, Iterator, NamedTuple, Sequence

from remote_agent.processes import procfs
from remote_agent.runs.shards import is_glob
from remote_agent.samples.files.discovery import status_of

_TICK = 0.01
_SLACK = 25  # ticks by which a count can lag, as when a child writes and is then collected
_ENOUGH = 3  # growths
_BY_CHANCE = 0.001  # how likely it may be that a job's other writes just happened to go with the growths
_MOST_SPUN = 8  # processes


class Growth(NamedTuple):
    tick: int
    size: int
    is_appended: bool  # to a file that was there. A new one may have been written long before it got its name.


class _Watched:
    """A file, or the files of a glob that appear from now on."""

    def __init__(self, path: str) -> None:
        self.growths: list[Growth] = []
        self._path = path
        self._folder = next(iter(glob.glob(os.path.dirname(path))), "") if is_glob(path) else None
        self._listed_at: int | None = None
        self._old = set(self._new_names())
        self._seen = {} if self._folder is not None else {path: status_of(path)}

    def look(self, tick: int) -> None:
        self._seen.update(
            (path, None) for path in self._new_names() if path not in self._old and path not in self._seen
        )
        for path, before in list(self._seen.items())[-_ENOUGH * 4 :]:
            status = self._seen[path] = status_of(path)
            is_same = bool(status and before and status.st_ino == before.st_ino)
            size = (status.st_size if status else 0) - (before.st_size if before and is_same else 0)
            if size > 0:
                self.growths.append(Growth(tick, size, is_same))

    def _new_names(self) -> list[str]:
        status = status_of(self._folder) if self._folder else None
        if status is None or status.st_mtime_ns == self._listed_at:
            return []
        self._listed_at = status.st_mtime_ns
        paths = (f"{self._folder}/{name}" for name in procfs.listing(self._folder or ""))
        return [path for path in paths if fnmatchcase(path, self._path)]


def who_writes(
    paths: Sequence[str],
    own: Sequence[int],
    rivals: Sequence[Sequence[int]],
    seconds: float,
    rest: Callable[[float], None],
) -> dict[str, bool]:
    """True for each that the job was seen to write, and False for each that grew without it. The rest are left out."""
    if _written_by(own) is None:
        return {}
    jobs = (own, *rivals)
    counts = [[_written_by(pids) or 0] for pids in jobs]
    watched, deadline = {path: _Watched(path) for path in paths}, time.monotonic() + seconds

    def tick() -> None:
        rest(_TICK)
        for pids, own_counts in zip(jobs, counts):
            own_counts.append(_written_by(pids) or 0)
        for each in watched.values():
            each.look(len(counts[0]) - 1)

    while time.monotonic() < deadline and any(len(each.growths) < _ENOUGH for each in watched.values()):
        tick()
    for _ in range(_SLACK if any(each.growths for each in watched.values()) else 0):
        tick()
    verdicts = {path: _verdict(each.growths, counts) for path, each in watched.items()}
    return {path: verdict for path, verdict in verdicts.items() if verdict is not None}


def _verdict(growths: list[Growth], counts: list[list[int]]) -> bool | None:
    """The first counts are the job's own."""
    votes = [_vote(growth, counts) for growth in growths if growth.tick + _SLACK < len(counts[0])]
    if votes.count(True) > 3 * votes.count(False):
        return True if _is_beyond_chance(growths, counts[0]) else None
    return False if False in votes else None


def _is_beyond_chance(growths: list[Growth], counts: list[int]) -> bool:
    """A job that logs much has often just written enough, also when a file grows from another machine."""
    whole = [growth for growth in growths if growth.tick + 1 < len(counts)]
    if 2 * sum(_is_exact(growth, counts) for growth in whole) > len(whole):
        return True
    matched = [growth for growth in whole if _written(counts, growth.tick) >= growth.size]
    missed = [growth for growth in whole if growth.is_appended and growth not in matched]
    if not matched or 5 * len(missed) > len(matched):
        return False
    near = {growth.tick + step for growth in growths for step in (-1, 0, 1)}
    quiet = [tick for tick in range(1, len(counts) - 1) if tick not in near]
    size = min(growth.size for growth in matched)
    share = sum(_written(counts, tick) >= size for tick in quiet) / max(1, len(quiet))
    return math.comb(len(matched) + len(missed), len(missed)) * share ** len(matched) <= _BY_CHANCE


def _written(counts: list[int], tick: int, before: int = 1, after: int = 1) -> int:
    return counts[min(len(counts) - 1, tick + after)] - counts[max(0, tick - before)]


def _is_exact(growth: Growth, counts: list[int]) -> bool:
    return any(_written(counts, growth.tick, *span) == growth.size for span in ((1, 0), (0, 1), (1, 1)))


def _vote(growth: Growth, counts: list[list[int]]) -> bool | None:
    """A match to the byte outweighs having merely written enough."""
    exact = [_is_exact(growth, each) for each in counts]
    enough = [_written(each, growth.tick) >= growth.size for each in counts]
    own, *rivals = exact if any(exact) else enough
    if own:
        return None if any(rivals) else True
    if any(exact) or (any(rivals) and growth.is_appended):
        return False
    return False if growth.is_appended and _written(counts[0], growth.tick, _SLACK, _SLACK) < growth.size else None


def _written_by(pids: Sequence[int]) -> int | None:
    counts = [count for count in map(procfs.bytes_written, pids[:64]) if count is not None]
    return sum(counts) if counts else None


def caught_open(pids: Sequence[int], seconds: float, rest: Callable[[float], None]) -> Iterator[tuple[int, str]]:
    """Each process and link that is seen open for writing for a moment, once the job has been seen to write.

    A new descriptor gets the lowest free number, so only the first few of those are read, as fast as can be.
    """
    before = {pid: procfs.bytes_written(pid) for pid in pids[:64]}
    deadline = time.monotonic() + seconds
    busy: list[int] = []
    while not busy and time.monotonic() < deadline:
        rest(5 * _TICK)
        busy = [pid for pid, count in before.items() if procfs.bytes_written(pid) != count][:_MOST_SPUN]
    deadline, seen = time.monotonic() + seconds, set()
    while busy and time.monotonic() < deadline:
        rest(0)
        handles = [(pid, handle) for pid in busy for handle in _free_handles(pid)]
        for pid, handle in handles * 200:
            link = procfs.link(handle)
            if link and link.startswith("/") and link not in seen:
                seen.add(link)
                yield pid, link


def _free_handles(pid: int) -> list[str]:
    """A socket may close at any moment, and leave its number to the file."""
    folder = f"/proc/{pid}/fd"
    links = {int(name): procfs.link(f"{folder}/{name}") or "" for name in procfs.listing(folder)}
    lowest = next(number for number in range(3, len(links) + 4) if number not in links)
    passing = [number for number, link in links.items() if 2 < number < lowest and link.startswith(("socket:", "/"))]
    return [f"{folder}/{number}" for number in (*sorted(passing)[-2:], lowest)]
