"""Cutting a large plain file into stretches of whole lines, and indexing one of them."""

from __future__ import annotations

from typing import Callable, NamedTuple

from remote_agent.samples.files.follower import StartOver
from remote_agent.samples.files.records import start_of_last
from remote_agent.samples.files.streams import open_regular
from remote_agent.samples.indexing.batches import in_batches
from remote_agent.samples.indexing.index import Index
from remote_agent.samples.indexing.shard import Shard

SMALLEST = 8 * 1024 * 1024
_CHUNK = 1 << 18
_BATCHES_A_REPORT = 4

Report = Callable[[int], None]  # is told the bytes read since it was last called


class Stretch(NamedTuple):
    start: int
    end: int


def cut(path: str, start: int, size: int, workers: int) -> list[Stretch]:
    """Up to the last line end. They get shorter, so that workers which each take the next one finish together."""
    stretches = []
    with open_regular(path) as file:
        last = start_of_last(file, size, 0, 0)
        while start < last:
            file.seek(start + max(SMALLEST, 2 * (last - start) // (3 * workers)))
            while (piece := file.readline(_CHUNK)) and not piece.endswith(b"\n"):
                pass
            end = min(file.tell(), last)
            stretches.append(Stretch(start, end))
            start = end
    return stretches


def index_up_to(end: int, index: Index, shard: Shard, report: Report) -> int:
    """From where the shard's follower is. Returns the number of the line at ``end``, and may have read past it."""
    follower = shard.follower
    reported = follower.cursor.offset
    for number, batch in enumerate(in_batches(follower.read())):
        if batch[-1].offset >= end:
            index.add(shard, [item for item in batch if item.offset < end])
            break
        index.add(shard, batch)
        if number % _BATCHES_A_REPORT == 0:
            report(batch[-1].offset - reported)
            reported = batch[-1].offset
    follower.close()
    if follower.problem or follower.cursor.offset < end:
        raise StartOver(f"{follower.path} could not be read as far as before")
    with open_regular(follower.path) as file:
        file.seek(end)
        return follower.cursor.line - file.read(follower.cursor.offset - end).count(b"\n")
