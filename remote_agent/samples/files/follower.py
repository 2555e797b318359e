"""Reading one file as it grows, and noticing when it is no longer the file that was being read."""

from __future__ import annotations

import os
import time
import zlib
from contextlib import closing
from typing import Any, Callable, Dict, Iterator, List, Protocol

from remote_agent.protocol.datasets import FileMark
from remote_agent.protocol.samples import Reading
from remote_agent.protocol.session import Refusal
from remote_agent.samples.fields.generation import Generation, generations_of
from remote_agent.samples.fields.guess import Guesser
from remote_agent.samples.fields.layout import Layout
from remote_agent.samples.fields.settling import settle
from remote_agent.samples.files.heads import Head
from remote_agent.samples.files.records import Cursor, Item, start_of_last
from remote_agent.samples.files.streams import Missing, Source, open_regular

Study = Callable[[Layout, List[Dict[str, Any]]], None]  # notes the habits of a new layout
_MANY_RECORDS = 40
_EDGE = 256
_REST_FACTOR = 10


class StartOver(Exception):
    """What was read no longer holds: the file was cut, replaced or deleted, or its fields turned out to be others."""


class Gone(StartOver):
    """Nothing has the file's name any more."""


class FieldsChanged(StartOver):
    """The file is the same, and is read again in another way."""


class Decoder(Protocol):
    name: str | None

    def prepare(self, models: list[Any]) -> None: ...
    def decode(self, ids: list[int], is_an_answer: bool) -> str | None: ...
    def has_recovered(self) -> bool: ...


class Follower:
    def __init__(
        self,
        path: str,
        reading: Reading,
        last: tuple[int, float] | None = None,
        decoder: Decoder | None = None,
        study: Study | None = None,
    ) -> None:
        """``last`` is a number of lines and of bytes, to begin that far from the end where the file allows."""
        self.path = path
        self.decoder = decoder
        self._study = study
        self.problem: Refusal | None = None
        self.layout: Layout | None = None
        self.keys: tuple[str, ...] = ()
        self.size = 0
        self.modified: float | None = None
        self.form: str | None = None
        self.members = 0  # files, if it is a folder of them
        self.skipped = 0  # bytes before the first that is read. Line numbers are unknown unless this is 0.
        self.cursor = Cursor()
        self.unfinished: str | None = None  # how its end is cut, or still being written
        self.guessed_encoding: str | None = None
        self.planned: int | None = None  # the records that it says it will hold
        self._members: list[int] = []  # the checksums of an archive's samples
        self._reading = reading
        self.last = last
        self.is_settled = False
        self._other_layouts: dict[tuple[str, ...], Layout | None] = {}
        self._source: Source | None = None
        self._items: Iterator[Item] = iter(())
        self._seen: tuple[int, ...] | None = None
        self._edges: list[tuple[int, bytes]] = []
        self._rest_until = 0.0
        self._settle_from = 0  # the size at which a growing file's fields are next looked at
        self._owes_settling = False
        self._is_worth_retrying = False  # the problem was in reaching the file, and not in what it holds

    @property
    def position(self) -> int:
        """Bytes of the file that have been read."""
        return min(self.size, self._source.file.tell()) if self._source else self.size

    @property
    def edges(self) -> tuple[tuple[int, bytes], ...]:
        """The first and last bytes of what has been read, and where they are."""
        return tuple(self._edges)

    @property
    def mark(self) -> FileMark | None:
        """By which the file that has been read is known under another name."""
        if not (self._seen and self._edges):
            return None
        head = self._edges[0][1]
        return FileMark(self.path, self._seen[0], self._seen[1], len(head), zlib.crc32(head))

    def read(self) -> Iterator[Item]:
        """The items not yet given. The caller may stop at any one, and call again."""
        self._start_over_if_decodable()
        try:
            if self._source is None and not self._reopen():
                return
            for item in self._items:  # noqa: UP028 ("yield from" would close the iterator when the caller stops)
                yield item
            assert self._source
            self.unfinished = self.cursor.unfinished(self._source)
            self._remember_edges()
        except (Refusal, OSError) as problem:
            if isinstance(problem, Missing) and self.cursor.offset:
                raise Gone(f"{self.path} was deleted") from None
            self._is_worth_retrying = isinstance(problem, (Missing, OSError)) or self._source is None
            self.problem = (
                problem if isinstance(problem, Refusal) else Refusal(f"it cannot be read ({problem.strerror})")
            )
        self.close()

    def take_fields_of(self, other: Follower) -> None:
        if other.is_settled:
            self.layout, self.keys, self.is_settled = other.layout, other.keys, True
            self.decoder = other.decoder

    def go_to(self, offset: int, line: int = 1) -> None:
        """In a plain file, reading goes on from that start of a line."""
        self.close()
        self.cursor, self._is_worth_retrying = Cursor(offset, line), True

    def peek(self) -> Layout | None:
        """Settles the fields without reading on."""
        try:
            if not self.is_settled:
                self._settle()
        except Refusal as problem:
            self.problem = problem
        return self.layout

    def close(self) -> None:
        if self._source:
            self._source.close()
        self._source, self._items = None, iter(())

    def locate(self, offset: int) -> tuple[str, int]:
        """The file and the offset in it, for an item's offset."""
        return self.path, offset

    def generations(self, record: dict[str, Any]) -> list[Generation]:
        assert self.layout
        found = generations_of(self.layout, record)
        if found and (found[0].content is not None or found[0].reasoning is not None or found[0].error):
            return found
        other = self.layout_of_stranger(record, self.layout)
        others = generations_of(other, record) if other else found
        is_no_sample = found and found[0].is_another_event and not any(each.content or each.error for each in others)
        return found if is_no_sample else others

    def _start_over_if_decodable(self) -> None:
        if self.decoder and self.decoder.has_recovered():
            raise FieldsChanged("a tokenizer has been found")

    def _settled(self, records: list[dict[str, Any]]) -> Layout:
        layout = settle(records, self._reading)
        if self.decoder:
            self.decoder.prepare([option.get(records[-1]) for option in layout.model])
        for each in (layout, *layout.peers):
            each.path, each.decode = self.path, self.decoder.decode if self.decoder else None
        if self._study:
            self._study(layout, records)
        return layout

    def layout_of_stranger(self, record: dict[str, Any], usual: Layout) -> Layout | None:
        """For a record that lacks the content key altogether, as when a file has two tools' or providers' replies."""
        answers = (*usual.content, *usual.token_ids)
        if any(option.may_be_in(record) for option in answers):
            return None
        keys = (*record, *(key for option in answers[:1] for key in record.get(option.top, ())))
        if keys not in self._other_layouts and len(self._other_layouts) < 64:
            try:
                layout = self._settled([record])
                self._other_layouts[keys] = None if layout.doubtful else layout
            except Refusal:
                self._other_layouts[keys] = None
        return self._other_layouts.get(keys)

    def _reopen(self) -> bool:
        if time.monotonic() < self._rest_until:
            return False
        began = time.monotonic()
        # Opened afresh each time, which is what makes a network file system look again.
        file = open_regular(self.path)
        status = os.fstat(file.fileno())
        seen = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns)
        is_quiet = seen == self._seen
        if is_quiet and not (self._is_worth_retrying or self._owes_settling):
            file.close()
            return False
        self._source = source = Source(self.path, file)
        if self.cursor.offset and self._seen:
            self._require_the_same(source, seen)
        self._seen, self.size, self.modified, self.form = seen, status.st_size, status.st_mtime, source.form
        self.problem, self._is_worth_retrying = None, False
        self.guessed_encoding = source.table.dialect.encoding if source.table else None
        self.planned = source.log.planned if source.log else None
        self._owes_settling = not (self.is_settled or is_quiet) and self.size < self._settle_from
        if not (self.is_settled or self._owes_settling):
            self._settle()
        if self.layout is None:
            self.close()
            return False
        if self.last and not source.form:
            self.skipped = self.cursor.offset = start_of_last(source.file, self.size, *self.last)
        self.last = None
        self._items = self.cursor.items(source)
        if source.wrappings or source.log:  # each look means unpacking from the start, so that gets a tenth of the time
            self._rest_until = began + _REST_FACTOR * (time.monotonic() - began)
        return True

    def _require_the_same(self, source: Source, seen: tuple[int, ...]) -> None:
        assert self._seen
        if source.log:  # saved whole each time, so it is known by its samples
            is_same = [member.CRC for member in source.log.samples[: self.cursor.offset]] == self._members
        else:
            is_same = seen[:2] == self._seen[:2] and seen[2] >= self._seen[2]
            is_same &= all(os.pread(source.file.fileno(), len(edge), at) == edge for at, edge in self._edges)
        if not is_same or source.form != self.form:
            raise StartOver(f"{self.path} was cut or replaced")
        if self.cursor.took_an_open_row and seen[2] > self._seen[2]:
            raise FieldsChanged("its last row was not whole")

    def _head(self) -> Head:
        head = Head()
        with closing(Source(self.path)) as source:
            head.take(source)
            self.unfinished = head.unfinished
        return head

    def _settle(self) -> None:
        head = self._head()
        head.require_records()
        if not head.records:
            return
        self.keys = Guesser(head.records[:40]).keys()
        layout = self._settled(head.records)
        if layout.unchecked:
            layout.unchecked = self._unchecked_in(head.records, layout)
        if self.cursor.offset and not layout.reads_like(self.layout):
            raise FieldsChanged("later records show that the fields are others")
        self.layout, self.is_settled = layout, head.is_full
        # Settling goes through all the records so far, which is too slow for every append of a quick job.
        self._settle_from = self.size * 5 // 4 if len(head.records) >= _MANY_RECORDS else 0

    def _unchecked_in(self, records: list[dict[str, Any]], usual: Layout) -> tuple[str, ...]:
        """The answer of a record that is recognised by itself is checked after all."""
        others = [self.layout_of_stranger(record, usual) for record in records]
        own = [record for record, other in zip(records, others) if other is None]
        if not own or len(own) == len(records) or usual.peers:
            return usual.unchecked
        layouts = [settle(own, self._reading), *filter(None, others)]
        return tuple(dict.fromkeys(text for layout in layouts for text in layout.unchecked))

    def _remember_edges(self) -> None:
        """A file that is cut and grows back between two looks has a plausible size, but other bytes."""
        assert self._source
        if self._source.log:
            self._members = [member.CRC for member in self._source.log.samples]
            return
        end = self.size if self._source.wrappings else self.cursor.offset
        places = (0, max(0, end - _EDGE))
        self._edges = [(at, os.pread(self._source.file.fileno(), min(_EDGE, end), at)) for at in places]
