"""The runs that a console is looking at: each shows its newest samples at once, while a forward pass catches up."""

from __future__ import annotations

import threading
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Iterator

from remote_agent.protocol.samples import (
    ListRows,
    MapRun,
    ReadSample,
    Rows,
    RunMap,
    RunSpec,
    RunStatus,
    Sample,
    WatchRun,
)
from remote_agent.protocol.session import Refusal
from remote_agent.rpc.calls import Call
from remote_agent.samples.files.fetching import Fetcher
from remote_agent.samples.indexing.run import RunIndexer
from remote_agent.samples.serving.browsing import Browser, map_of
from remote_agent.samples.serving.selecting import spans_of
from remote_agent.samples.serving.showing import as_sample

POLL = 0.2
_SLOW_POLL, _SLOW_AFTER = 1.0, 30.0  # seconds. Most of the runs of a long day have ended
_SLICE = 0.02
_NEWEST = (200, 512 * 1024)  # lines and bytes
_QUIET_REPORT = 2.0
_FILES_A_SECOND = 500  # a status has a part for each file, which the console must read between two keys
_KEPT = 4  # runs remembered, so that moving between jobs does not mean reading their files again


class Watched:
    def __init__(self, spec: RunSpec) -> None:
        # Held for one slice of the scan, or one query. Taking turns is quicker than sharing the interpreter.
        self.lock = threading.Lock()
        self.queries = threading.Lock()
        self.watchers = 0
        self._whole = RunIndexer(spec, follows_renames=True)
        self._newest: RunIndexer | None = None
        self._newest_due = 0.0
        self._caught_up_in: int | None = None
        self._browser = Browser(self._whole.index)

    @property
    def shown(self) -> RunIndexer:
        return self._newest or self._whole

    def extend_to(self, spec: RunSpec) -> bool:
        """False unless the run has only gained files."""
        before = self._whole.spec
        if spec.reading != before.reading or not set(before.paths) <= set(spec.paths):
            return False
        for run in (self._whole, self.shown):
            run.extend_to(spec)
        return True

    def step(self) -> bool:
        """True when there is nothing more to read for now."""
        with self.queries:  # a waiting query goes first
            pass
        with self.lock:
            is_done = self._whole.advance(_SLICE)
            if self._whole.has_caught_up:
                self._caught_up_in = self._whole.epoch
            if self._caught_up_in == self._whole.epoch:  # a file that it gains later does not hide what has been read
                self._drop_newest()
            elif time.monotonic() >= self._newest_due:
                self._newest = self._newest or RunIndexer(
                    self._whole.spec, last=_NEWEST, like=self._whole, follows_renames=True
                )
                is_current = self._newest.advance(POLL)
                self._newest_due = time.monotonic() + (POLL if is_current else 0)
                # A file that is read forward only has no shortcut to its end.
                if any(shard.follower.form for shard in self._newest.index.shards):
                    self._drop_newest()
                    self._newest_due = float("inf")
            return is_done

    def _drop_newest(self) -> None:
        if self._newest:
            self._newest.close()
        self._newest = None

    def status(self) -> RunStatus:
        with self.lock:
            return self.shown.status(None if self._whole.has_caught_up else self._whole.progress)

    def rows(self, request: ListRows) -> Rows:
        with self.queries, self.lock:
            if self._browser.index is not self.shown.index:
                self._browser = Browser(self.shown.index)
            try:
                return self._browser.rows(request)
            except Refusal:  # the file has just been cut, and the next status will say so
                return Rows()

    def map(self, request: MapRun) -> RunMap:
        """Empty until the whole run has been read."""
        with self.queries, self.lock:
            return RunMap() if self._newest else map_of(self._whole.index, request)

    def sample(self, request: ReadSample) -> Sample:
        with self.queries, self.lock, closing(Fetcher()) as fetcher:
            for run in (self._whole, self.shown):
                row = run.index.row_of(request.key)
                if row is not None:
                    return as_sample(run.index, row, fetcher, request.raw)
        raise Refusal("That sample is no longer in the file, or has not been read yet.")


class Watches:
    """By id, so that a run that gains a shard goes on from where it was."""

    def __init__(self) -> None:
        self._runs: dict[str, Watched] = {}
        self._lock = threading.Lock()

    def get(self, spec: RunSpec) -> Watched:
        watched = self._runs.get(spec.id)
        if watched is None:
            raise Refusal("That run is not being watched.")
        return watched

    @contextmanager
    def watching(self, spec: RunSpec) -> Iterator[Watched]:
        with self._lock:
            watched = self._runs.pop(spec.id, None)
            if watched is None or not watched.extend_to(spec):
                watched = Watched(spec)
            self._runs[spec.id] = watched
            watched.watchers += 1
            idle = [run_id for run_id, run in self._runs.items() if not run.watchers]
            for run_id in idle[:-_KEPT]:
                del self._runs[run_id]
        try:
            yield watched
        finally:
            with self._lock:
                watched.watchers -= 1


def watch_run(request: WatchRun, call: Call, watches: Watches) -> None:
    sent, sent_at, is_first_look, pace = None, 0.0, True, 0.0
    changed_at = time.monotonic()
    with watches.watching(request.spec) as watched:
        while True:
            is_done = watched.step()
            waited = time.monotonic() - sent_at
            if (is_done or waited >= POLL) and waited >= pace:
                status = watched.status()
                pace = min(_QUIET_REPORT, len(status.files) / _FILES_A_SECOND)
                gist = (status.epoch, status.rows, status.progress, [file.problem for file in status.files])
                if gist != sent:
                    changed_at = time.monotonic()
                if gist != sent or waited >= _QUIET_REPORT:
                    call.send(status)
                    sent, sent_at = gist, time.monotonic()
            poll = _SLOW_POLL if time.monotonic() - changed_at > _SLOW_AFTER else POLL
            # After the first look the scan rests, so that the console's request for the newest rows is served first.
            call.rest(poll if is_done or is_first_look else 0)
            is_first_look = False


def list_rows(request: ListRows, call: Call, watches: Watches) -> Rows:
    return watches.get(request.spec).rows(request)


def map_run(request: MapRun, call: Call, watches: Watches) -> RunMap:
    return watches.get(request.spec).map(request)


def read_sample(request: ReadSample, call: Call, watches: Watches) -> Sample:
    sample = watches.get(request.spec).sample(request)
    return replace(sample, spans=spans_of(request.regex, sample)) if request.regex else sample
