"""Indexing a run: one or more files, followed together into one index."""

from __future__ import annotations

import itertools
import os
import time
from collections import Counter
from dataclasses import replace

from remote_agent.protocol.samples import Example, FileStatus, RunSpec, RunStatus
from remote_agent.protocol.session import Refusal
from remote_agent.samples.files.choosing import Chooser
from remote_agent.samples.files.discovery import name_in_use, size_of
from remote_agent.samples.files.error_files import ErrorFiles
from remote_agent.samples.files.folders import FolderFollower
from remote_agent.samples.files.follower import Follower, Gone, StartOver
from remote_agent.samples.files.renames import new_name
from remote_agent.samples.indexing.batches import in_batches
from remote_agent.samples.indexing.index import Index
from remote_agent.samples.indexing.pace import Pace
from remote_agent.samples.indexing.profiling import Profiler
from remote_agent.samples.indexing.shard import Shard, tally_of
from remote_agent.samples.reader import Reader

LATELY = 50  # samples
_LOOK_FOR_FILES = 1.0  # seconds; up to ten times as many for a folder that is slow to list
_STILL_WRITTEN = 300.0  # seconds behind the newest file
_MOST_SKIPPED = 200  # that are named one by one
_epochs = itertools.count(1)


class RunIndexer:
    def __init__(
        self,
        spec: RunSpec,
        last: tuple[int, float] | None = None,
        like: RunIndexer | None = None,
        follows_renames: bool = False,
    ) -> None:
        """``like`` is a run of the same files, whose fields need not be settled again."""
        shards: list[Shard] = like.index.shards if like else []
        self._settled = {shard.follower.path: shard.follower for shard in shards}
        self.spec = spec
        self.reader = Reader(spec.reading)
        self.last_restart: StartOver | None = None
        self._last = last
        self._follows_renames = follows_renames
        self._now_called: dict[str, str] = {}  # by the name that was given, for as long as no file has that
        self._errors = ErrorFiles()
        self._error_counts: tuple[tuple[str, int], ...] = ()
        self._begin()

    def _begin(self) -> None:
        self.index: Index = Index(self.reader)
        self._profiler = Profiler(self.index)
        self.epoch = next(_epochs)
        self.has_caught_up = False
        self._chooser = Chooser(self._follow)
        self._skipped: tuple[tuple[str, str], ...] = ()
        self._turn = 0
        self._is_at_the_end = False
        self._listed: tuple[str, ...] | None = None  # the paths whose files it has
        self._look_at = 0.0
        self._paces: dict[int | None, Pace] = {}
        self._old = (0, 0, 0)  # the samples, tokens and bytes that files held when they were named
        self._totals = (0, 0, 0)
        self._has_new_name = False
        self._answers = 0
        self._answered_at: float | None = None

    def advance(self, seconds: float) -> bool:
        """Reads for about that long. True once it has reached the end of every file."""
        deadline = time.monotonic() + seconds
        try:
            is_due = self._turn == 0 and self._is_at_the_end and time.monotonic() >= self._look_at
            if is_due or self._listed != self.spec.paths:
                self._find_files()
            self._is_at_the_end = False
            index, now = self.index, time.monotonic
            while self._turn < len(index.shards):
                shard = index.shards[self._turn]
                for batch in in_batches(shard.follower.read()):
                    index.add(shard, batch)
                    if now() > deadline:
                        return False
                self._turn += 1
        except StartOver as reason:
            if not (isinstance(reason, Gone) and self._follow_renames()):
                self.start_over(reason)
            return False
        self._turn, self.has_caught_up, self._is_at_the_end = 0, True, True
        self._note_pace()
        return True

    def extend_to(self, spec: RunSpec) -> None:
        """Takes in further files, and keeps what it has read."""
        self.spec = spec

    def start_over(self, reason: StartOver) -> None:
        self.last_restart = reason
        self.close()
        self._begin()

    def read_whole_from_now_on(self) -> None:
        """A file that appears or starts over later is all new, however long it is."""
        self._last = None
        self._chooser.forget()
        for shard in self.index.shards:
            shard.follower.last = None

    def close(self) -> None:
        for shard in self.index.shards:
            shard.follower.close()

    def _find_files(self) -> None:
        began, shards = time.monotonic(), self.index.shards
        paths = self.spec.paths
        for path in filter(_is_there, list(self._now_called)):
            if self._now_called.pop(path) != name_in_use(os.path.expanduser(path)):
                raise StartOver(f"there is a new {path}")
        files, streams, passed_over = self._chooser.choose(tuple(self._now_called.get(path, path) for path in paths))
        known = {shard.follower.path: shard.follower for shard in shards}
        if gone := known.keys() - files.keys() - streams.keys():
            raise Gone(f"{min(gone)} {'turned out not to be the output' if min(gone) in passed_over else 'is gone'}")
        for path, is_named in files.items():
            if path not in known:
                shards.append(Shard(self._chooser.follower_of(path), len(shards)))
                self._has_new_name |= is_named
                self.has_caught_up &= not (is_named and size_of(path))  # until it is read, the counts are not the run's
        for path, members in streams.items():
            follower = known.get(path)
            if not isinstance(follower, FolderFollower):
                follower = self.reader.follow_folder(path, self._last)
                shards.append(Shard(follower, len(shards)))
                self._has_new_name, self.has_caught_up = True, False
            follower.take_members(members)
        self._skipped, self._listed = _in_brief(passed_over), paths
        self._error_counts = self._errors.count([shard.follower.path for shard in shards])
        listing_took = time.monotonic() - began if len(known) == len(shards) else 0
        self._look_at = time.monotonic() + _LOOK_FOR_FILES * min(10.0, max(1.0, 10 * listing_took))

    def _follow_renames(self) -> bool:
        """Whether any file that has gone was found under another name, and is read on from where it was."""
        followers = {shard.follower.path: shard.follower for shard in self.index.shards if self._follows_renames}
        marks = (follower.mark for path, follower in followers.items() if not os.path.lexists(path))
        found = {mark.path: new_name(mark, ()) for mark in marks if mark}
        renamed = {old: new for old, new in found.items() if new and new not in followers}
        for old, new in renamed.items():
            followers[old].close()
            followers[old].path = new
            self._chooser.note_rename(old, new)
        for path in self.spec.paths:
            if (last := self._now_called.get(path) or os.path.expanduser(path)) in renamed:
                self._now_called[path] = renamed[last]
        self.index.examples[:] = [_under_new_name(example, renamed) for example in self.index.examples]
        if renamed:
            self.epoch = next(_epochs)  # a sample's key holds its path
        return bool(renamed)

    def _follow(self, path: str) -> Follower:
        follower = self.reader.follow(path, self._last)
        if path in self._settled:
            follower.take_fields_of(self._settled.pop(path))
        return follower

    def _lately(self) -> Counter[int]:
        """The newest samples of each file still being written. The index's order is only that of the scan."""
        shards = [shard for shard in self.index.shards if shard.rows]
        newest = max((shard.follower.modified or 0 for shard in shards), default=0)
        active = [shard for shard in shards if (shard.follower.modified or 0) >= newest - _STILL_WRITTEN]
        each = max(1, LATELY // max(1, len(active)))
        return Counter(self.index.flags[row] for shard in active for row in shard.rows[-each:])

    def _note_pace(self) -> None:
        now, shards = time.monotonic(), self.index.shards
        totals = (sum(shard.samples for shard in shards), self.index.token_total, self._size())
        if self._has_new_name:  # what a resumed dataset already holds is progress, and not rate
            samples, tokens, size = (old + new - last for old, new, last in zip(self._old, totals, self._totals))
            self._old, self._has_new_name = (samples, tokens, size), False
        self._totals = totals
        self._paces.setdefault(None, Pace()).note(now, *(total - old for total, old in zip(totals, self._old)))
        answers = sum(shard.answers for shard in shards)
        if answers > self._answers:
            self._answers, self._answered_at = answers, max(shard.follower.modified or 0 for shard in shards)
        for shard in shards:
            self._paces.setdefault(shard.number, Pace()).note(now, shard.samples)

    def _size(self) -> int:
        return sum(shard.follower.size for shard in self.index.shards)

    @property
    def in_hand(self) -> Shard | None:
        """The file that it has got to."""
        return self.index.shards[self._turn] if self._turn < len(self.index.shards) else None

    @property
    def progress(self) -> float:
        return self.progress_at(self.in_hand.follower.position if self.in_hand else 0)

    def progress_at(self, position: int) -> float:
        """With the file in hand read that far."""
        shards = self.index.shards
        done = position + sum(shard.follower.position for shard in shards[: self._turn])
        ahead = (shard.follower.path for shard in shards[self._turn + 1 :])
        total = sum(shard.follower.size for shard in shards[: self._turn + 1]) + sum(map(size_of, ahead))
        return done / total if total else 0.0

    def require_readable(self) -> None:
        if not self.index.shards:
            raise Refusal(f"{', '.join(self.spec.paths)}: {self._why_no_files()}")
        for shard in self.index.shards:
            if shard.follower.problem:
                raise Refusal(f"{shard.follower.path}: {shard.follower.problem}")

    def _why_no_files(self) -> str:
        if os.path.isdir(os.path.expanduser(self.spec.paths[0])):
            return "this folder holds no samples (no JSON, CSV, Parquet or .eval file with records in it)"
        return "no file with samples matches"

    def status(self, progress: float | None = None) -> RunStatus:
        now, index, rules = time.monotonic(), self.index, self.reader.rule_codes
        pace = self._paces.get(None, Pace())
        files = tuple(
            shard.status(self._paces.get(shard.number, Pace()).per_minute(now), rules) for shard in index.shards
        )
        top = max((bits for bits, count in enumerate(index.lengths) if count), default=-1)
        return RunStatus(
            files=files or (FileStatus(self.spec.paths[0], self._why_no_files(), is_missing=True),),
            now=time.time(),
            epoch=self.epoch,
            rows=len(index),
            progress=progress,
            lately=tally_of(self._lately(), rules),
            examples=tuple(index.examples),
            lengths=tuple(index.lengths[: top + 1]),
            rate=pace.per_minute(now),
            token_rate=pace.per_minute(now, 1) or None,
            byte_rate=pace.per_minute(now, 2),
            usual_gap=pace.usual_gap,
            disk_free=_free_space(files[0].path) if files else None,
            error_files=self._error_counts,
            tokens=index.token_total,
            answered_at=self._answered_at,
            is_tail=self._last is not None,
            skipped=self._skipped,
            profile=self._profiler.profile(),
            drifts=self._profiler.drifts() if progress is None and self._last is None else (),
        )


def _is_there(path: str) -> bool:
    return os.path.lexists(name_in_use(os.path.expanduser(path)))


def _under_new_name(example: Example, renamed: dict[str, str]) -> Example:
    new = renamed.get(example.path)
    return replace(example, path=new, key=(new, *example.key[1:])) if new else example


def _in_brief(passed_over: dict[str, str]) -> tuple[tuple[str, str], ...]:
    """Beyond the limit, the commonest reasons are given only as counts."""
    if len(passed_over) <= _MOST_SKIPPED:
        return tuple(sorted(passed_over.items()))
    counts = Counter(passed_over.values())
    rarest_first = sorted(passed_over.items(), key=lambda pair: (counts[pair[1]], pair[0]))
    rest: dict[str, list[str]] = {}
    for path, reason in rarest_first[_MOST_SKIPPED:]:
        rest.setdefault(reason, []).append(path)
    counted = [(paths[0], f"{reason} (and so with {len(paths) - 1:,} more)") for reason, paths in rest.items()]
    return (*rarest_first[:_MOST_SKIPPED], *counted[:_MOST_SKIPPED])


def _free_space(path: str) -> int | None:
    try:
        disk = os.statvfs(os.path.dirname(path) or ".")
    except (OSError, ValueError):
        return None
    return disk.f_bavail * disk.f_frsize >> 20 << 20 if disk.f_blocks else None
