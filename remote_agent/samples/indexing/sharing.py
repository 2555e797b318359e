"""Checking large files on several cores: who reads each, and putting their parts together in order."""

from __future__ import annotations

import os
import time
from contextlib import closing, suppress

from remote_agent.forks import usable_cores
from remote_agent.protocol.samples import Progress
from remote_agent.protocol.session import Refusal
from remote_agent.rpc.calls import Call
from remote_agent.samples.files.follower import StartOver
from remote_agent.samples.indexing.index import Index
from remote_agent.samples.indexing.parts import PartMaker, can_join, join
from remote_agent.samples.indexing.run import RunIndexer
from remote_agent.samples.indexing.shard import Shard
from remote_agent.samples.indexing.stretches import Report, cut, index_up_to
from remote_agent.samples.indexing.team import Team

SMALLEST_SHARE = 16 * 1024 * 1024  # less is not worth a process
_MOST_WORKERS = 4
_MOST_SAMPLES = 500_000  # in a file. Beyond this, one worker keeps the agent's memory down
_PROGRESS_EVERY = 0.2  # seconds


def read_with_helpers(run: RunIndexer, call: Call) -> None:
    """To its end. Each large plain file is shared out as its turn comes, unless it has had to be started over."""
    seen: set[str] = set()
    teller = _Teller(run, call)
    while not run.advance(0):
        shard = run.in_hand
        if shard and shard.samples and shard.follower.path not in seen:
            seen.add(shard.follower.path)
            workers = _workers_for(shard)
            try:
                if workers > 1:
                    _share(run.index, shard, workers, teller.report_for(shard, workers))
            except (StartOver, Refusal, OSError) as error:
                run.start_over(StartOver(str(error)))
        teller.tell()


class _Teller:
    """Says how far the run is, now and then, and notices when nobody is listening."""

    def __init__(self, run: RunIndexer, call: Call) -> None:
        self._run = run
        self._call = call
        self._due = time.monotonic() + _PROGRESS_EVERY

    def tell(self, position: int | None = None) -> None:
        self._call.check()
        if time.monotonic() >= self._due:
            self._call.send(Progress(self._run.progress if position is None else self._run.progress_at(position)))
            self._due = time.monotonic() + _PROGRESS_EVERY

    def report_for(self, shard: Shard, workers: int) -> Report:
        position = shard.follower.cursor.offset

        def report(size: int) -> None:
            nonlocal position
            position += workers * size  # the helpers go about as fast as this worker
            self.tell(min(position, shard.follower.size * 99 // 100))

        return report


def _workers_for(shard: Shard) -> int:
    follower, read = shard.follower, shard.follower.cursor.offset
    is_plain = follower.is_settled and not (follower.form or follower.members)
    if not is_plain or shard.samples * follower.size > _MOST_SAMPLES * read:
        return 1
    return min(usable_cores(), _MOST_WORKERS, (follower.size - read) // SMALLEST_SHARE)


def _share(index: Index, shard: Shard, workers: int, report: Report) -> None:
    """Takes the file to its last line end."""
    follower, maker = shard.follower, PartMaker(index.reader, shard.follower)
    stretches = cut(follower.path, follower.cursor.offset, follower.size, workers)
    if len(stretches) < 2:
        return

    with closing(Team(stretches[1:], maker.make, report)) as team:
        with suppress(OSError):  # the work is then shared among fewer
            for _ in range(workers - 1):
                team.add_helper()
        line = index_up_to(stretches[0].end, index, shard, team.report)
        for stretch in stretches[1:]:
            part = team.part_for(stretch)
            if part and can_join(part, shard):
                join(part, line - 1, index, shard)
                line += part.newlines
            else:
                maker.remind(index, stretch.start)
                follower.go_to(stretch.start, line)
                line = index_up_to(stretch.end, index, shard, team.report)
    index.flag_capped(shard)
    if shard is not index.shards[-1] or os.path.getsize(follower.path) > stretches[-1].end:  # more samples follow
        maker.remind(index, stretches[-1].end)
    follower.go_to(stretches[-1].end, line)
