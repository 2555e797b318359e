"""One file of a run, or one folder of small files, and its counts."""

from __future__ import annotations

import itertools
from array import array
from collections import Counter
from dataclasses import replace
from typing import Iterator, Mapping

from remote_agent import units
from remote_agent.errors import describe_error
from remote_agent.protocol import remedies
from remote_agent.protocol.findings import RuleCodes, codes_of
from remote_agent.protocol.samples import CheckFailure, FileStatus, Tally
from remote_agent.runs.shards import dataset_of
from remote_agent.samples.checks.caps import LateCap
from remote_agent.samples.checks.splitting import Texts, is_rightly_blank
from remote_agent.samples.files.follower import Follower
from remote_agent.samples.files.streams import Missing
from remote_agent.samples.indexing.lookout import Lookout
from remote_agent.samples.indexing.traits import lacks_a_finish

FIGURES = (
    *("records", "stored_records", "samples", "answers", "with_reasoning"),
    *("inline", "undecoded", "foreign", "headers", "blank"),
)


def tally_of(counts: Mapping[int, int], rules: RuleCodes) -> Tally:
    return tuple((codes_of(flags, rules), count) for flags, count in counts.items())


class Shard:
    def __init__(self, follower: Follower, number: int) -> None:
        self.follower = follower
        self.number = number
        self.stored_records = 0
        self.records = 0  # prompts, of which a stored record may hold several
        self.samples = self.with_reasoning = self.inline = self.undecoded = 0
        self.foreign = 0  # records that were taken for no sample
        self.headers = 0  # those of them that were taken for a header or a summary, and not for an event
        self.blank = 0  # samples whose content is empty, as it may rightly be
        self.lookout = Lookout()
        self.answers = 0  # samples that are no failed request
        self.lowest_id, self.highest_id = float("inf"), float("-inf")  # of those that are whole numbers
        self.dataset = dataset_of(follower.path)
        self.counts: Counter[int] = Counter()
        self.parts_tokenizer: str | None = None  # that another worker used for its part
        self.has_example: set[str] = set()
        self.rows = array("I")  # where its samples are in the index
        self.traits = array("H")  # of each of those
        self.late_cap = LateCap()
        self.failures: dict[str, CheckFailure] = {}

    def note_failure(self, check: str, error: Exception) -> None:
        summary, traceback = ("", "") if check in self.failures else describe_error(error)
        self.add_failure(CheckFailure(check, 1, summary, traceback))

    def add_failure(self, failure: CheckFailure) -> None:
        """The first error of each check is kept, and the rest are counted."""
        first = self.failures.get(failure.check)
        self.failures[failure.check] = replace(first, samples=first.samples + failure.samples) if first else failure

    def note_id(self, number: int) -> None:
        if number > self.highest_id:
            self.highest_id = number
        if number < self.lowest_id:
            self.lowest_id = number

    def count_answer(self, texts: Texts, tokens: int | None) -> None:
        """For a sample that is no failed request."""
        sample = texts.sample
        self.answers += 1
        if texts.has_reasoning:
            self.with_reasoning += 1
            self.inline += texts.is_inline
        if not sample.content:
            self.undecoded += sample.is_undecoded
            self.blank += is_rightly_blank(texts)
        if tokens and not sample.finish and self.follower.layout:
            self.late_cap.note(tokens, self.follower.layout)

    def with_no_finish(self, start: int = 0) -> Iterator[int]:
        """The places of such answers among its samples, from that one on."""
        return itertools.compress(itertools.count(start), map(lacks_a_finish, self.traits[start:]))

    @property
    def tokenizer(self) -> str | None:
        return self.parts_tokenizer or (self.follower.decoder.name if self.follower.decoder else None)

    def status(self, rate: float | None, rules: RuleCodes = ()) -> FileStatus:
        follower, layout = self.follower, self.follower.layout
        return FileStatus(
            path=follower.path,
            problem=str(follower.problem) if follower.problem else None,
            size=follower.size,
            modified=follower.modified,
            records=self.records,
            stored_records=self.stored_records,
            samples=self.samples,
            with_reasoning=self.with_reasoning,
            tally=tally_of(self.counts, rules),
            shape=layout.shape.name if layout else None,
            fields=layout.fields if layout else {},
            keys=follower.keys if self.number == 0 else (),
            rate=rate,
            is_missing=isinstance(follower.problem, Missing),
            id_span=int(self.highest_id - self.lowest_id + 1) if self.highest_id >= self.lowest_id else None,
            failures=tuple(self.failures.values()),
            unchecked=tuple(dict.fromkeys(self._unchecked())),
            is_unfinished=bool(follower.unfinished),
            undecoded=self.undecoded,
            notes=tuple(self._notes()),
            tokenizer=self.tokenizer,
            inline=self.inline,
            members=follower.members,
            planned=follower.planned,
        )

    def _unchecked(self) -> Iterator[str]:
        follower = self.follower
        if self.undecoded:
            samples = units.count(self.undecoded, "sample")
            yield f"the text of {samples} with only token ids: no tokenizer was found {remedies.NAME_THE_TOKENIZER}"
        if follower.unfinished:
            yield follower.unfinished if follower.members else f"the rest of the file: {follower.unfinished}"
        if follower.layout:
            yield from follower.layout.unchecked
        if follower.layout and self.blank:
            samples, content = units.count(self.blank, "sample"), follower.layout.fields.get("content")
            yield f"{samples} with nothing in {content}, which a sound reply may leave empty"
        yield from list(self.lookout.found)

    def _notes(self) -> Iterator[str]:
        layout = self.follower.layout
        if layout is None:
            return
        content = layout.fields.get("content")
        if layout.is_last_resort:
            yield f"No field is named like an answer, so the likeliest text was read: {content}. {remedies.OTHER_KEY}."
        if self.follower.guessed_encoding:
            yield f"It is not UTF-8, and was read as {self.follower.guessed_encoding}."
        if layout.peers:
            paths = [each.fields.get("content", "") for each in (layout, *layout.peers)]
            yield f"Each record has {len(paths)} answers: {', '.join(paths[:8])}{', …' if paths[8:] else ''}."
        if self.tokenizer:
            yield f"Token ids were decoded with {self.tokenizer}."
        if 2 * self.inline > self.samples and not layout.wants_reasoning:
            yield f"Most answers hold inline thinking. {remedies.EXPECT_REASONING}."
        if self.foreign:
            kind = layout.events.name if layout.events else "a header or a summary"
            yield f"Taken for {kind}, and no sample: {units.count(self.foreign, 'record')}."
