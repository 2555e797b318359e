"""The index of one stretch of a file, and joining it to the index of all that came before.

A part rests only on the file and the stretch, so it is the same whichever worker makes it.
"""

from __future__ import annotations

from array import array
from collections import Counter
from contextlib import closing, suppress
from dataclasses import replace
from itertools import takewhile
from typing import Iterator, NamedTuple

from remote_agent.protocol.samples import CheckFailure, Example
from remote_agent.samples.files.follower import Follower
from remote_agent.samples.files.records import start_of_last
from remote_agent.samples.files.streams import open_regular
from remote_agent.samples.indexing.index import MOST_FOREIGN, REPEATED_ID, Index
from remote_agent.samples.indexing.repeats import REMEMBERED, Repeats
from remote_agent.samples.indexing.shard import FIGURES, Shard
from remote_agent.samples.indexing.stretches import Report, Stretch, index_up_to
from remote_agent.samples.indexing.traits import lacks_a_finish
from remote_agent.samples.reader import Reader

_COLUMNS = ("offsets", "numbers", "lines", "id_hashes", "tokens", "flags")
_MOST_RECALLED = 2 * 1024 * 1024  # bytes


class Part(NamedTuple):
    columns: dict[str, array[int]]  # of the index
    ids: array[int]  # pairs of a row and the hash of its record's id
    traits: array[int]
    examples: list[Example]
    figures: dict[str, int]  # the shard's counts
    id_bounds: list[int]  # the lowest and the highest, where ids are whole numbers
    newlines: int
    failures: list[CheckFailure]
    repeated: Counter[str]
    tokenizer: str | None
    unchecked: dict[str, None]


class PartMaker:
    def __init__(self, reader: Reader, follower: Follower) -> None:
        """``follower`` has read the first records of the file."""
        self._reader = reader
        self._settled = follower
        assert follower.layout
        self._layout = follower.layout.copy()  # before later samples change its habits
        self._lines_a_byte = (follower.cursor.line - 1) / follower.cursor.offset

    def make(self, stretch: Stretch, report: Report) -> Part:
        index, shard = Index(self._reader, is_part=True), Shard(self._follower_at(stretch.start), 0)
        index.shards.append(shard)
        shard.lookout.pass_over(int(stretch.start * self._lines_a_byte))
        self.remind(index, stretch.start)
        newlines = index_up_to(stretch.end, index, shard, report) - 1
        assert index.ids_by_row is not None
        return Part(
            columns={name: getattr(index, name) for name in _COLUMNS},
            ids=index.ids_by_row,
            traits=shard.traits,
            examples=index.examples,
            figures={name: getattr(shard, name) for name in FIGURES},
            id_bounds=[bound for bound in (shard.lowest_id, shard.highest_id) if type(bound) is int],
            newlines=newlines,
            failures=list(shard.failures.values()),
            repeated=index.repeats.counts,
            tokenizer=shard.tokenizer,
            unchecked=shard.lookout.found,
        )

    def remind(self, index: Index, start: int) -> None:
        """Of the answers just before ``start``, so that one which goes on recurring there is not counted afresh."""
        with open_regular(self._settled.path) as file:
            earlier = start_of_last(file, start, REMEMBERED, _MOST_RECALLED)
        repeats = Repeats()
        with closing(self._follower_at(earlier)) as follower:
            for item in takewhile(lambda item: item.offset < start, follower.read()):
                with suppress(Exception):  # the part that holds the record reports this
                    for sample in follower.generations(item.record) if item.record else ():
                        if not (sample.error or sample.is_another_event):
                            repeats.is_one_of_many(self._reader.texts_of(sample))
        index.repeats.go_on_from(repeats)

    def _follower_at(self, start: int) -> Follower:
        follower = self._reader.follow(self._settled.path)
        follower.take_fields_of(self._settled)
        follower.layout = self._layout.copy()
        follower.go_to(start)
        return follower


def can_join(part: Part, shard: Shard) -> bool:
    """Not if it passed over a record as a header, when the file as a whole has too many such."""
    has_too_many = shard.foreign and shard.foreign + part.figures["foreign"] > MOST_FOREIGN
    return not (part.figures["headers"] and has_too_many)


def join(part: Part, lines_before: int, index: Index, shard: Shard) -> None:
    first, first_of_shard = len(index), len(shard.rows)
    for name, column in part.columns.items():
        getattr(index, name).extend([line + lines_before for line in column] if name == "lines" else column)
    index.shard_of.extend([shard.number] * (len(index) - first))
    shard.rows.extend(range(first, len(index)))
    shard.traits.extend(part.traits)
    index.repeats.counts.update(part.repeated)
    for example in part.examples:
        if index.claim_example(shard, example.code):
            index.examples.append(replace(example, line=(example.line or 0) + lines_before))
    shard.counts.update(part.columns["flags"])
    index.flag(shard, _duplicates(part.ids, first, index), REPEATED_ID)
    if shard.follower.layout and any(map(lacks_a_finish, set(part.traits))):
        for at in shard.with_no_finish(first_of_shard):
            shard.late_cap.note(index.tokens[shard.rows[at]], shard.follower.layout)
    shard.lookout.found.update(part.unchecked)
    for failure in part.failures:
        shard.add_failure(failure)
    for name, count in part.figures.items():
        setattr(shard, name, getattr(shard, name) + count)
    for bound in part.id_bounds:
        shard.note_id(bound)
    shard.parts_tokenizer = shard.tokenizer or part.tokenizer
    for tokens, times in Counter(part.columns["tokens"]).items():
        index.count_tokens(tokens, times)


def _duplicates(pairs: array[int], first: int, index: Index) -> Iterator[int]:
    """The rows of each record of a part whose id has been seen. ``first`` is the part's first row."""
    for start, value in zip(pairs[::2], pairs[1::2]):
        if not index.ids.add(value):
            row = first + start
            while row < len(index) and index.offsets[row] == index.offsets[first + start]:
                yield row
                row += 1
