"""What is kept of every sample of a run: 40 bytes in arrays, and the totals."""

from __future__ import annotations

import sys
import zlib
from array import array
from collections import Counter
from contextlib import closing
from typing import Iterable, Iterator, NamedTuple, Sequence

from remote_agent.protocol.findings import BAD_LINE, DUPLICATE, ERROR, bits_with
from remote_agent.protocol.samples import Example, Finding, SampleId, SampleKey
from remote_agent.protocol.session import Refusal
from remote_agent.runs.shards import dataset_of
from remote_agent.samples.checks.caps import at_the_cap
from remote_agent.samples.fields.generation import Generation
from remote_agent.samples.files.fetching import CHANGED, Fetcher
from remote_agent.samples.files.folders import FolderFollower
from remote_agent.samples.files.records import Item
from remote_agent.samples.indexing.ids import HashSet
from remote_agent.samples.indexing.repeats import Repeats, same_answer
from remote_agent.samples.indexing.shard import Shard
from remote_agent.samples.indexing.traits import NONE, as_cut_off, traits_of
from remote_agent.samples.reader import Checked, Reader

REPEATED_ID = Finding(DUPLICATE, "an earlier record answers this prompt, with this id")
_HAS_WIDE_HASH = sys.hash_info.width >= 64
_EXAMPLES = 3
MOST_FOREIGN = 3
_SHARDS_SHOWN = 32  # each of these has an example of its own


def id_hash(sample_id: SampleId) -> int:
    return zlib.crc32(str(sample_id).encode("utf-8", "replace"))


def _identity_of(record_id: SampleId, sample: Generation, dataset: str) -> int | None:
    """What two answers to one prompt share. None where the file repeats its ids on purpose, or has none."""
    if record_id is None or not sample.layout.has_unique_ids:
        return None
    stored = sample.first(sample.layout.prompt)
    prompt = stored if type(stored) is str or stored is None else sample.prompt
    # As text, since 7 and "7" are one id.
    index = sample.index if sample.layout.index else ""
    text = f"{dataset}\0{record_id}\0{index}\0{prompt and (prompt[:100] + prompt[-200:])}"
    # The workers that share a file are forks, so they agree on hash().
    return hash(text) if _HAS_WIDE_HASH else hash(text) << 32 | id_hash(text)


def _samples_among(generations: list[Generation], shard: Shard) -> list[Generation]:
    """A few records may be headers or summaries. More of them are samples that have lost their answers."""
    samples = [each for each in generations if not each.is_another_event]
    if len(generations) == 1 and samples and shard.foreign < MOST_FOREIGN and samples[0].is_foreign:
        samples = []
        shard.headers += 1
    shard.foreign += len(generations) - len(samples)
    depth = generations[0].layout.row_depth
    for before, sample in zip([None, *samples], samples if len(samples) < len(generations) else ()):
        sample.opens_row = before is None or sample.steps[:depth] != before.steps[:depth]
    return samples


class _Record(NamedTuple):
    item: Item
    samples: Sequence[Generation] = ()
    token_counts: Sequence[int | None] = ()
    id: SampleId = None
    identity: int | None = None


def _read(item: Item, shard: Shard) -> _Record | None:
    """None for a record that is passed over. One that cannot be read has no samples."""
    if item.record is None:
        return _Record(item)
    shard.stored_records += 1
    try:
        samples = shard.follower.generations(item.record)
        if samples and (samples[0].content is None or samples[0].layout.events):
            samples = _samples_among(samples, shard)
        if not samples:
            return None
        record_id = samples[0].id
        dataset = dataset_of(shard.follower.locate(item.offset)[0]) if shard.follower.members else shard.dataset
        identity = _identity_of(record_id, samples[0], dataset)
        return _Record(item, samples, [sample.tokens for sample in samples], record_id, identity)
    except Exception as error:
        shard.note_failure("fields", error)
        return _Record(item)


class Index:
    """Rows are only ever appended, so it can be read from other threads up to ``len``."""

    def __init__(self, reader: Reader, is_part: bool = False) -> None:
        """The index of a part of a file only notes ids, since only the joined whole can tell a duplicate."""
        self.shards: list[Shard] = []
        self.shard_of, self.offsets, self.numbers = array("H"), array("Q"), array("I")
        self.lines, self.id_hashes, self.tokens = array("I"), array("I"), array("i")
        self.flags = array("Q")
        self.examples: list[Example] = []
        self.lengths = [0] * 32
        self.token_total = 0
        self.reader = reader
        self._bits = bits_with(reader.rule_codes)
        self.ids = HashSet()
        self.repeats = Repeats()
        self.ids_by_row = array("q") if is_part else None  # pairs of a row and the hash of its id
        self._shown: Counter[str] = Counter()

    def __len__(self) -> int:
        return len(self.flags)

    def key(self, row: int) -> SampleKey:
        return (*self.shards[self.shard_of[row]].follower.locate(self.offsets[row]), self.numbers[row])

    def line(self, row: int) -> int | None:
        return self.lines[row] or None

    def fetch(self, row: int, fetcher: Fetcher) -> tuple[Item, Generation | None]:
        """Reads the row back from its file. A bad line has no sample."""
        path, offset, number = self.key(row)
        item = fetcher.item_at(path, offset)
        if item.record is None:
            return item, None
        if fetcher.generations[0] is not item:
            fetcher.generations = (item, self.shards[self.shard_of[row]].follower.generations(item.record))
        generations = fetcher.generations[1]
        if not generations:
            raise Refusal(CHANGED)
        return item, generations[min(number, len(generations) - 1)]

    def row_of(self, key: SampleKey) -> int | None:
        for shard in self.shards:
            if isinstance(shard.follower, FolderFollower) and (offset := shard.follower.offset_of(*key[:2])):
                # Its rows are in the order in which they came.
                places = (row for row in reversed(shard.rows) if self.offsets[row] == offset)
                return next((row for row in places if self.numbers[row] == key[2]), None)
        rows = next((shard.rows for shard in self.shards if shard.follower.path == key[0]), ())
        low, high = 0, len(rows)
        while low < high:
            middle = (low + high) // 2
            if (self.offsets[rows[middle]], self.numbers[rows[middle]]) < key[1:]:
                low = middle + 1
            else:
                high = middle
        return rows[low] if low < len(rows) and self.key(rows[low]) == key else None

    def add(self, shard: Shard, items: list[Item]) -> None:
        """Takes one step at a time through all of them, for the reason given in ``batches.py``."""
        records = [record for item in items if (record := _read(item, shard))]
        try:
            shard.lookout.look_at(items, shard.follower)
        except Exception as error:
            shard.note_failure("fields", error)
        every = self.reader.check_all([sample for record in records for sample in record.samples])
        traits = [traits_of(checked.texts) for checked in every]
        outcomes, cap = zip(every, traits), shard.late_cap.found
        for record in records:
            if record.samples:
                self._add_samples(shard, record, outcomes)
            elif record.item.record is None:
                self._append(shard, record.item, [Finding(BAD_LINE, record.item.problem)])
            else:  # its fields could not be read, which the shard has noted
                shard.records += 1
                shard.samples += 1
                self._append(shard, record.item, [])
        if shard.late_cap.found != cap:
            self.flag_capped(shard)

    def flag_capped(self, shard: Shard) -> None:
        """The samples that reached a cap before it was known to be one."""
        if cap := shard.late_cap.found:
            capped = [at for at in shard.with_no_finish() if self.tokens[shard.rows[at]] == cap]
            self.flag(shard, (shard.rows[at] for at in capped), at_the_cap(cap))
            if self.ids_by_row is None:  # a part leaves them with no finish, which is how the whole finds the cap
                for at in capped:
                    shard.traits[at] = as_cut_off(shard.traits[at])

    def flag(self, shard: Shard, rows: Iterable[int], finding: Finding) -> None:
        """For a finding that only other samples could show."""
        with closing(Fetcher()) as fetcher:
            for row in rows:
                if self.flags[row] & self._bits[finding.code]:
                    continue
                shard.counts[self.flags[row]] -= 1
                self.flags[row] |= self._bits[finding.code]
                shard.counts[self.flags[row]] += 1
                if self.claim_example(shard, finding.code):
                    sample_id, path = self._id_at(row, fetcher), shard.follower.path
                    self.examples.append(
                        Example(finding.code, self.key(row), self.line(row), sample_id, finding.evidence, path)
                    )
        shard.counts = +shard.counts

    def _id_at(self, row: int, fetcher: Fetcher) -> SampleId:
        try:
            sample = self.fetch(row, fetcher)[1]
        except Refusal:  # the file has just been cut, and reading is about to start over
            return None
        return sample.id if sample else None

    def _add_samples(self, shard: Shard, record: _Record, outcomes: Iterator[tuple[Checked, int]]) -> None:
        item, samples, token_counts, record_id, identity = record
        if type(record_id) is int:
            shard.note_id(record_id)
        is_duplicate = None
        for sample, tokens in zip(samples, token_counts):
            (texts, findings, failures), traits = next(outcomes)
            for check, failure in failures:
                shard.note_failure(check, failure)
            has_failed = bool(findings) and findings[0].code == ERROR  # and so may rightly be asked again
            if is_duplicate is None:
                is_duplicate = identity is not None and not has_failed and self._is_duplicate(identity)
            if is_duplicate:
                findings.append(REPEATED_ID)
            shard.samples += 1
            shard.records += sample.opens_row
            if has_failed:
                shard.with_reasoning += texts.has_reasoning
                traits = NONE
            else:
                shard.count_answer(texts, tokens)
                if self.repeats.is_one_of_many(texts):
                    findings.append(same_answer(texts))
            own_id = sample.id if sample.number else record_id
            self._append(shard, item, findings, sample.number, own_id, tokens, traits)

    def _is_duplicate(self, hashed: int) -> bool:
        if self.ids_by_row is not None:
            self.ids_by_row.extend((len(self), hashed))
            return False
        return not self.ids.add(hashed)

    def claim_example(self, shard: Shard, code: str) -> bool:
        """Whether another example of this finding is wanted. If so, the caller must add it."""
        if self._shown[code] >= _EXAMPLES and (shard.number >= _SHARDS_SHOWN or code in shard.has_example):
            return False
        self._shown[code] += 1
        shard.has_example.add(code)
        return True

    def count_tokens(self, tokens: int, times: int = 1) -> None:
        if tokens >= 0:
            self.lengths[tokens.bit_length()] += times
            self.token_total += tokens * times

    def _append(
        self,
        shard: Shard,
        item: Item,
        findings: list[Finding],
        number: int = 0,
        sample_id: SampleId = None,
        tokens: int | None = None,
        traits: int = NONE,
    ) -> None:
        line = 0 if shard.follower.skipped else item.line
        flags = 0
        for finding in findings:
            flags |= self._bits[finding.code]
            if self.claim_example(shard, finding.code):
                key, path = (*shard.follower.locate(item.offset), number), shard.follower.path
                self.examples.append(Example(finding.code, key, line or None, sample_id, finding.evidence, path))
        if tokens is not None:
            self.count_tokens(tokens)
        shard.counts[flags] += 1
        self.shard_of.append(shard.number)
        self.offsets.append(item.offset)
        self.numbers.append(number)
        self.lines.append(line & 0xFFFFFFFF)
        self.id_hashes.append(id_hash(sample_id))
        self.tokens.append(-1 if tokens is None else tokens)
        self.flags.append(flags)  # after the rest, since its length is the index's
        shard.traits.append(traits)
        shard.rows.append(len(self.flags) - 1)
