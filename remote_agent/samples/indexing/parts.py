"""Checking one large file on several cores. Each further worker indexes a stretch, and this one joins them in order."""

from __future__ import annotations

import os
from array import array
from collections import Counter
from dataclasses import replace
from typing import Iterator

from remote_agent.boot import Bundle
from remote_agent.protocol.codec import decode, encode
from remote_agent.protocol.samples import IndexPart, Part, Progress
from remote_agent.rpc.calls import Call, read_messages
from remote_agent.rpc.outbox import Outbox
from remote_agent.rpc.workers import Worker
from remote_agent.samples.files.follower import StartOver
from remote_agent.samples.files.records import Cursor
from remote_agent.samples.files.streams import open_regular
from remote_agent.samples.indexing.batches import in_batches
from remote_agent.samples.indexing.index import REPEATED_ID, Index
from remote_agent.samples.indexing.run import RunIndexer
from remote_agent.samples.indexing.shard import FIGURES, Shard
from remote_agent.samples.reader import Reader

SMALLEST_PART = 32 * 1024 * 1024  # less is not worth an interpreter's start
_MOST_PARTS = 4
_MOST_SAMPLES = 500_000  # beyond this, one worker keeps the agent's memory down
_COLUMNS = ("offsets", "numbers", "lines", "id_hashes", "tokens", "flags")


def read_in_parts(run: RunIndexer, call: Call, bundle: Bundle) -> bool:
    """For a run that has begun. False where it is not one large plain file, or a worker failed: the caller reads on."""
    if len(run.index.shards) != 1:
        return False
    index, shard = run.index, run.index.shards[0]
    starts = _starts(shard)
    if not starts:
        return False
    follower, workers, bundle = shard.follower, [], bundle.with_bytecode()
    try:
        for start, end in zip(starts, [*starts[1:], None]):
            workers.append(Worker(bundle, __name__, encode(IndexPart(follower.path, run.spec.reading, start, end))))
        line = _index_up_to(starts[0], index, shard, call)
        for worker in workers:
            part = next((message for _, message in read_messages(worker.replies)), None)
            if not isinstance(part, Part):
                raise ChildProcessError("a worker ended without its part")
            _join(part, line - 1, index, shard)
            line += part.newlines
        index.flag_capped(shard)
    except OSError as error:
        run.start_over(StartOver(str(error)))
        return False
    finally:
        for worker in workers:
            worker.process.kill()
            worker.dismiss()
            os.close(worker.replies)
    return True


def _starts(shard: Shard) -> list[int]:
    """Where each part after the first begins: at the start of a line."""
    follower, read = shard.follower, shard.follower.cursor.offset
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    parts = min(cores, _MOST_PARTS, (follower.size - read) // SMALLEST_PART)
    if follower.form or not follower.is_settled or shard.samples * follower.size > _MOST_SAMPLES * read:
        return []
    starts = []
    read += SMALLEST_PART * 3 // 4  # what this worker gets through while the others start
    with open_regular(follower.path) as file:
        for number in range(1, parts):
            file.seek(read + (follower.size - read) * number // parts)
            if file.readline(SMALLEST_PART // 2).endswith(b"\n") and file.tell() < follower.size:
                starts.append(file.tell())
    return starts


def _index_up_to(end: int | None, index: Index, shard: Shard, call: Call | None = None) -> int:
    """Returns the number of the line at ``end``."""
    follower = shard.follower
    for number, batch in enumerate(in_batches(follower.read())):
        if end is not None and batch[-1].offset >= end:
            own = [item for item in batch if item.offset < end]
            index.add(shard, own)
            beyond = batch[len(own)]
            return beyond.line - _newlines(follower.path, end, beyond.offset)
        index.add(shard, batch)
        if call and end and number % 100 == 0:
            call.check()
            call.send(Progress(batch[-1].offset / end))
    if follower.problem:
        raise OSError(str(follower.problem))
    return follower.cursor.line


def _newlines(path: str, start: int, end: int) -> int:
    with open_regular(path) as file:
        file.seek(start)
        return file.read(end - start).count(b"\n")


def _join(part: Part, lines_before: int, index: Index, shard: Shard) -> None:
    first = len(index)
    for name, data in zip(_COLUMNS, part.columns):
        getattr(index, name).frombytes(data)
    rows = range(first, len(index))
    index.lines[first:] = array("I", [line + lines_before for line in index.lines[first:]])
    index.shard_of.extend(0 for _ in rows)
    shard.rows.extend(rows)
    shard.traits.frombytes(part.traits)
    index.repeats.counts.update(dict(part.commonest))
    for example in part.examples:
        if index.claim_example(shard, example.code):
            index.examples.append(replace(example, line=(example.line or 0) + lines_before))
    shard.counts.update(Counter(index.flags[first:]))
    index.flag(shard, _duplicates(array("q", part.ids), first, index), REPEATED_ID)
    if shard.follower.layout:
        for row in shard.rows_with_no_finish(first):
            shard.late_cap.note(index.tokens[row], shard.follower.layout)
    shard.lookout.found.update(dict.fromkeys(part.unchecked))
    for failure in part.failures:
        shard.add_failure(failure)
    for name, count in zip(FIGURES, part.figures):
        setattr(shard, name, getattr(shard, name) + count)
    shard.follower.unfinished, shard.parts_tokenizer = part.unfinished, shard.tokenizer or part.tokenizer
    for tokens, times in Counter(index.tokens[first:]).items():
        index.count_tokens(tokens, times)


def _duplicates(pairs: array[int], first: int, index: Index) -> Iterator[int]:
    """The rows of each record of a part whose id has been seen. ``first`` is the part's first row."""
    for start, value in zip(pairs[::2], pairs[1::2]):
        if not index.ids.add(value):
            row = first + start
            while row < len(index) and index.offsets[row] == index.offsets[first + start]:
                yield row
                row += 1


def main(incoming: int, outgoing: int, bundle: object, argument: bytes) -> None:
    request = decode(argument)
    assert isinstance(request, IndexPart)
    index = Index(Reader(request.reading), is_part=True)
    follower = index.reader.follow(request.path)
    index.shards.append(Shard(follower, 0))
    follower.peek()
    follower.cursor = Cursor(request.start)
    shard, outbox = index.shards[0], Outbox(outgoing)
    newlines = _index_up_to(request.end, index, shard) - 1
    columns = tuple(getattr(index, name).tobytes() for name in _COLUMNS)
    assert index.ids_by_row is not None
    part = Part(
        columns=columns,
        ids=index.ids_by_row.tobytes(),
        examples=tuple(index.examples),
        figures=tuple(getattr(shard, name) for name in FIGURES),
        newlines=newlines,
        failures=tuple(shard.failures.values()),
        traits=shard.traits.tobytes(),
        commonest=tuple(index.repeats.counts.most_common(50)),
        unfinished="its last line is unfinished" if follower.unfinished else None,
        tokenizer=shard.tokenizer,
        unchecked=tuple(shard.lookout.found),
    )
    Call(0, outbox).send(part)
    outbox.close(linger=3600)
