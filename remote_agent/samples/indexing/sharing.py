"""Checking one large file on several cores: who reads it, and putting their parts together in order."""

from __future__ import annotations

import os
import time
from contextlib import closing, suppress

from remote_agent.protocol.samples import Progress
from remote_agent.protocol.session import Refusal
from remote_agent.rpc.calls import Call
from remote_agent.samples.files.follower import StartOver
from remote_agent.samples.indexing.index import Index
from remote_agent.samples.indexing.parts import PartMaker, can_join, join
from remote_agent.samples.indexing.run import RunIndexer
from remote_agent.samples.indexing.stretches import Report, cut, index_up_to
from remote_agent.samples.indexing.team import Team

SMALLEST_SHARE = 16 * 1024 * 1024  # less is not worth a process
_MOST_WORKERS = 4
_MOST_SAMPLES = 500_000  # beyond this, one worker keeps the agent's memory down
_PROGRESS_EVERY = 0.2  # seconds


def read_with_helpers(run: RunIndexer, call: Call) -> None:
    """Takes a run that has begun to its last line end, if it is one large plain file. The caller reads on."""
    workers = _workers_for(run.index)
    if workers > 1:
        try:
            _read(run.index, workers, _reporter(call, run.index.shards[0].follower.size / workers))
        except (StartOver, Refusal, OSError) as error:
            run.start_over(StartOver(str(error)))


def _workers_for(index: Index) -> int:
    if len(index.shards) != 1:
        return 1
    shard = index.shards[0]
    follower, read = shard.follower, shard.follower.cursor.offset
    if follower.form or not (follower.is_settled and 0 < shard.samples * follower.size <= _MOST_SAMPLES * read):
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST_WORKERS, (follower.size - read) // SMALLEST_SHARE)


def _reporter(call: Call, share: float) -> Report:
    """The helpers go about as fast as this worker, so its way through its own share of the bytes stands for all."""
    read, due = 0, time.monotonic() + _PROGRESS_EVERY

    def report(size: int) -> None:
        nonlocal read, due
        read += size
        call.check()
        if time.monotonic() >= due:
            call.send(Progress(min(0.99, read / share)))
            due = time.monotonic() + _PROGRESS_EVERY

    return report


def _read(index: Index, workers: int, report: Report) -> None:
    shard, follower = index.shards[0], index.shards[0].follower
    stretches, maker = cut(follower.path, follower.cursor.offset, follower.size, workers), PartMaker(index)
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
    if os.path.getsize(follower.path) > stretches[-1].end:  # it has grown, or its last line has no end
        maker.remind(index, stretches[-1].end)
    follower.go_to(stretches[-1].end, line)
