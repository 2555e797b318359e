"""A run's last samples, and those that follow, for andon tail."""

from __future__ import annotations

from array import array
from collections import deque
from contextlib import closing
from itertools import islice
from typing import Iterable, Iterator, Sequence

from remote_agent.protocol.findings import BAD_LINE, BITS
from remote_agent.protocol.samples import Notice, TailRun
from remote_agent.protocol.session import Refusal
from remote_agent.rpc.calls import Call
from remote_agent.samples.files.fetching import Fetcher
from remote_agent.samples.files.follower import FieldsChanged
from remote_agent.samples.files.streams import Missing
from remote_agent.samples.indexing.index import Index
from remote_agent.samples.indexing.run import RunIndexer
from remote_agent.samples.serving.passes import read_through
from remote_agent.samples.serving.selecting import CannotSelect, Selector
from remote_agent.samples.serving.showing import as_sample
from remote_agent.samples.serving.watching import POLL

_CONTEXT = 500  # lines read before those that tail prints, so that a recent duplicate is seen


def tail(request: TailRun, call: Call) -> None:
    selector = Selector(request.expression) if request.expression else None
    # The samples that an expression selects may be anywhere in the file.
    last = None if selector and request.count else (request.count + _CONTEXT, float("inf"))
    with closing(RunIndexer(request.spec, last, follows_renames=request.follow)) as run:
        read_through(run, call)
        problems = [shard.follower.problem for shard in run.index.shards]
        if request.follow and all(isinstance(problem, Missing) for problem in problems):
            call.send(Notice(f"waiting for {', '.join(request.spec.paths)}"))
        else:
            run.require_readable()
        index, done = run.index, len(run.index)
        run.read_whole_from_now_on()
        said: set[str] = set()
        for shard in run.index.shards:
            if shard.undecoded:
                call.send(Notice(f"{shard.follower.path} holds only token ids. Name their tokenizer with --tokenizer"))
            for failure in shard.failures.values() if selector else ():  # such samples may never be printed
                call.send(Notice(f"{shard.follower.path}: {failure}"))
            if shard.follower.unfinished and not request.follow:
                call.send(Notice(f"{shard.follower.path}: {shard.follower.unfinished}"))
        if selector:
            _send_last_selected(run.index, request.count, selector, call)
        else:
            _send(index, _last_rows(index, request.count), None, call)
        has_warned = False
        while True:
            done += _send(run.index, range(done, len(run.index)), selector, call)
            if selector and selector.caveat and not has_warned:
                call.send(Notice(selector.caveat))
                has_warned = True
            if not request.follow:
                return
            names = [shard.follower.path for shard in index.shards]
            call.rest(POLL)
            while not run.advance(POLL):
                call.check()
            for old, shard in zip(names, index.shards):
                if shard.follower.path != old:
                    call.send(Notice(f"{old} is now {shard.follower.path}"))
            if run.index is not index:
                index = run.index
                if not isinstance(run.last_restart, FieldsChanged):
                    call.send(Notice(f"{run.last_restart}; reading from the start"))
                    done = 0
            problems = [shard.follower.problem for shard in run.index.shards]
            new = {str(problem) for problem in problems if problem and not isinstance(problem, Missing)}
            for text in new - said:
                call.send(Notice(text))
            said = new


def _by_age(index: Index) -> array[int]:
    """Every row, with those of the file that was written last at the end. The index has them by the files' names."""
    rows = array("I")
    for shard in sorted(index.shards, key=lambda shard: shard.follower.modified or 0):
        rows += shard.rows
    return rows


def _last_rows(index: Index, count: int) -> Sequence[int]:
    rows = _by_age(index)
    start = len(rows)
    while start > 0 and count > 0:
        start -= 1
        count -= not index.flags[rows[start]] & BITS[BAD_LINE]
    return rows[start:]


def _send_last_selected(index: Index, count: int, selector: Selector, call: Call) -> None:
    def selected(rows: Iterable[int]) -> Iterator[int]:
        for row in rows:
            call.check()
            if selector.selects(index, row, index.fetch(row, fetcher)[1]):
                yield row

    with closing(Fetcher()) as fetcher:
        if any(shard.follower.form for shard in index.shards):  # such a file is quick to read only forward
            last = list(deque(selected(_by_age(index)), maxlen=count))
        else:
            last = list(islice(selected(reversed(_by_age(index))), count))[::-1]
        for row in last:
            call.send_paced(as_sample(index, row, fetcher))


def _send(index: Index, rows: Sequence[int], selector: Selector | None, call: Call) -> int:
    """Returns how many of them it got through."""
    with closing(Fetcher()) as fetcher:
        for done, row in enumerate(rows):
            try:
                if selector is None or selector.selects(index, row, index.fetch(row, fetcher)[1]):
                    call.send_paced(as_sample(index, row, fetcher))
            except CannotSelect:
                raise
            except Refusal:  # the file has just been cut, which the next look will find
                return done
    return len(rows)
