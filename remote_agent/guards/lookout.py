"""Reading what a job writes from now on."""

from __future__ import annotations

import os
import time
from typing import Iterator, Mapping

from remote_agent.protocol.samples import Reading, RunSpec, SampleKey
from remote_agent.protocol.session import Refusal
from remote_agent.samples.discovery import expand
from remote_agent.samples.follower import FIELDS_CHANGED
from remote_agent.samples.run import Run
from remote_agent.samples.streams import Missing


def sizes_near(paths: tuple[str, ...]) -> dict[str, int]:
    """The size of each sample file in the same folders."""
    folders = {path if os.path.isdir(path) else os.path.dirname(path) for path in paths}
    try:
        return {path: os.path.getsize(path) for path in expand((*paths, *folders)) if os.path.isfile(path)}
    except (OSError, Refusal):
        return {}


class Lookout:
    def __init__(self, paths: tuple[str, ...], reading: Reading, earlier: Mapping[str, int] | None = None) -> None:
        """Without the ``earlier`` sizes of the files, all that is in them now is old."""
        self.paths = paths
        self.blind_since: float | None = None
        self.problem = ""
        is_fresh = earlier is not None
        self._run = Run(RunSpec(paths, reading), last=(100_000, 64 << 20) if is_fresh else (1, 0))
        self._catch_up()
        self._run.read_whole_from_now_on()
        index = self._run.index
        self._epoch, self._done = self._run.epoch, 0 if is_fresh else len(index)
        ends = {shard.follower.path: shard.follower.cursor.offset for shard in index.shards}
        self.counted = dict(earlier) if earlier is not None else ends  # each file's first offset that is new
        # A file that was cut since its size was taken is all new.
        self.counted = {path: size for path, size in self.counted.items() if size <= ends.get(path, size)}
        self._has_seen_a_file = False
        self._check_sight()

    def new_samples(self) -> Iterator[tuple[int, SampleKey]]:
        """The flags and key of each."""
        run = self._run
        self._catch_up()
        if run.epoch != self._epoch:
            if run.restarts[-1] != FIELDS_CHANGED:
                self.counted = {}
            self._epoch, self._done = run.epoch, 0
        self._check_sight()
        index = run.index
        while self._done < len(index):
            key = index.key(self._done)
            self._done += 1
            if key[1] >= self.counted.get(key[0], 0):
                self._counted_up_to(key)
                yield index.flags[self._done - 1], key

    def _counted_up_to(self, key: SampleKey) -> None:
        # If the fields change, the file is read again, and no sample may count twice.
        if self._done == len(self._run.index) or self._run.index.key(self._done)[:2] != key[:2]:
            self.counted[key[0]] = key[1] + 1

    def _catch_up(self) -> None:
        while not self._run.advance(1.0):
            pass

    def _check_sight(self) -> None:
        problems = [(shard.follower.path, shard.follower.problem) for shard in self._run.index.shards]
        real = [pair for pair in problems if pair[1] and (self._has_seen_a_file or not isinstance(pair[1], Missing))]
        is_blind = bool(real) or (self._has_seen_a_file and not problems)
        self._has_seen_a_file |= any(problem is None for _, problem in problems)
        self.problem = (
            (f"{real[0][0]}: {real[0][1]}" if real else f"{self.paths[0]}: no file is left") if is_blind else ""
        )
        self.blind_since = (self.blind_since or time.monotonic()) if is_blind else None

    def close(self) -> None:
        self._run.close()
