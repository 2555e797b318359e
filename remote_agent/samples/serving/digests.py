"""Summing up each sample in a few bytes, so that runs on different hosts can be compared without moving them."""

from __future__ import annotations

import hashlib
import itertools
import re
import time
from contextlib import closing
from dataclasses import replace
from typing import Iterator, Tuple

from remote_agent.grouping import row_numbers
from remote_agent.protocol.comparing import (
    ANSWER,
    BAD,
    DIGEST,
    GOOD,
    LEAKED,
    UNANSWERED,
    Digest,
    Digested,
    DigestRun,
    Digests,
    Picked,
    PickSamples,
)
from remote_agent.protocol.findings import BITS, KINDS, LEAK, flags_of
from remote_agent.protocol.samples import RunSpec, RunStatus, Sample, SampleKey
from remote_agent.protocol.session import Refusal
from remote_agent.rpc.calls import Call
from remote_agent.samples.fields.generation import Generation
from remote_agent.samples.fields.token_ids import last_asked_in
from remote_agent.samples.files.fetching import Fetcher
from remote_agent.samples.files.folders import locate
from remote_agent.samples.files.follower import Follower
from remote_agent.samples.indexing.index import Index
from remote_agent.samples.indexing.run import RunIndexer
from remote_agent.samples.indexing.shard import Shard
from remote_agent.samples.reader import Reader
from remote_agent.samples.serving.figures import Figures
from remote_agent.samples.serving.omissions import omissions_of
from remote_agent.samples.serving.passes import read_through
from remote_agent.samples.serving.prompts import Prompts
from remote_agent.samples.serving.selecting import Selector
from remote_agent.samples.serving.showing import as_sample

_BATCH = 2000
_SEND_EVERY = 0.2  # seconds
_MOST_PICKED = 64
_UNTRUSTED = flags_of(kind.code for kind in KINDS.values() if kind.needs_redo)
_NUMBERED_TURN = re.compile(r"(.+)_gen([0-9]{1,9})")
_Samples = Iterator[Tuple[int, Generation]]  # each with its row in the index


def fingerprint(value: object) -> int:
    text = "" if value is None else str(value).strip()
    digest = hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, "little") if text else 0


def _indexed(spec: RunSpec, call: Call) -> tuple[Index, RunStatus]:
    with closing(RunIndexer(spec)) as run:
        read_through(run, call)
        run.require_readable()
        return run.index, run.status()


def _samples(index: Index, fetcher: Fetcher, call: Call) -> _Samples:
    for row in range(len(index)):
        call.check()
        sample = index.fetch(row, fetcher)[1]
        if sample:
            yield row, sample


def digest_run(request: DigestRun, call: Call) -> Digested:
    redo = Selector(request.redo) if request.redo else None
    index, status = _indexed(request.spec, call)
    figures = Figures()
    with closing(Fetcher()) as fetcher:
        samples = _samples(index, fetcher, call)
        packed = _answers(index, samples, redo) if request.as_answers else _digests(index, samples, figures)
        batch, send_at = [], time.monotonic() + _SEND_EVERY
        for row, data in packed:
            batch.append(data)
            if len(batch) >= _BATCH or time.monotonic() > send_at:
                call.send_paced(Digests(b"".join(batch), row / len(index)))
                batch, send_at = [], time.monotonic() + _SEND_EVERY
        call.send_paced(Digests(b"".join(batch), 1.0))
    omissions = omissions_of(status)
    if redo and redo.caveat:
        omissions = replace(omissions, unchecked=(*omissions.unchecked, (request.spec.paths[0], redo.caveat)))
    return Digested(
        files=tuple(shard.follower.path for shard in index.shards),
        id_field=status.files[0].fields.get("id"),
        figures=figures.summed_up(index.reader.rule_codes),
        omissions=omissions,
        failures=tuple(failure for file in status.files for failure in file.failures),
    )


def _digests(index: Index, samples: _Samples, figures: Figures) -> Iterator[tuple[int, bytes]]:
    prompts, last_prompt, of_prompt = Prompts(), None, 0
    for row, sample in samples:
        prompt = prompts.of(sample)
        if prompt != last_prompt:  # a long prompt is hashed once for all its generations
            last_prompt, of_prompt = prompt, fingerprint(prompt)
        text, reasoning_length, content_length = _text_of(index, sample)
        figures.add(index.flags[row], index.tokens[row], reasoning_length, content_length)
        digest = Digest(
            id=fingerprint(sample.id),
            prompt=of_prompt,
            text=text,
            finish=fingerprint(sample.finish) & 0xFFFFFFFF,
            file=index.shard_of[row],
            offset=index.offsets[row],
            number=index.numbers[row],
            flags=index.flags[row],
            length=reasoning_length + content_length,
        )
        yield row, DIGEST.pack(*digest)


def _text_of(index: Index, sample: Generation) -> tuple[int, int, int]:
    """The fingerprint of all that was generated, and the lengths of the reasoning and the content."""
    texts = index.reader.texts_of(sample)
    reasoning, content = (texts.reasoning or "").strip(), (texts.content or "").strip()
    token_ids = str(sample.token_ids) if sample.content is None else ""
    return fingerprint("\0".join([reasoning, content, *sample.tool_calls, token_ids])), len(reasoning), len(content)


def _answers(index: Index, samples: _Samples, redo: Selector | None) -> Iterator[tuple[int, bytes]]:
    last: tuple[int, Generation] | None = None
    best = UNANSWERED
    for row, sample in samples:
        if last and not _continues(last[1], sample):
            yield row, _answer(index, last[1], best)
            best = UNANSWERED
        grade = _grade(index.flags[row])
        if redo and grade != BAD and redo.selects(index, row, sample):
            grade = BAD
        last, best = (row, sample), max(best, grade)
    if last:
        yield last[0], _answer(index, last[1], best)


def _answer(index: Index, last: Generation, grade: int) -> bytes:
    """The turns of one conversation may be its generations, and the input row is known by its last."""
    origin = _origin(last)[0]
    if origin is None and last.rendered_prompt:  # the input has the question without its template
        origin = last_asked_in(last.rendered_prompt)
    keys = map(fingerprint, (last.id, last.prompt, origin))
    return ANSWER.pack(*keys, _text_of(index, last)[0], grade)


def _continues(earlier: Generation, sample: Generation) -> bool:
    """Whether both answer the same row of the input."""
    origin, turn = _origin(sample)
    return not sample.opens_row or (turn > 0 and _origin(earlier) == (origin, turn - 1))


def _origin(sample: Generation) -> tuple[object, int]:
    """speculators writes a record for each turn of a row, with the id ROW_genTURN and the primary_id ROW."""
    own_id = sample.record.get("id")
    parts = _NUMBERED_TURN.fullmatch(own_id) if type(own_id) is str else None
    return sample.record.get("primary_id", parts and parts[1]), int(parts[2]) if parts else 0


def _grade(flags: int) -> int:
    if flags & _UNTRUSTED:
        return BAD
    return LEAKED if flags & BITS[LEAK] else GOOD


def pick(request: PickSamples, call: Call) -> Picked:
    with closing(Fetcher()) as fetcher:
        if not request.keys:
            return _search(request, fetcher, call)
        reader = Reader(request.spec.reading)
        wanted = [(*locate(path, offset), number) for path, offset, number in request.keys]
        followers = {path: _settled(reader.follow(path)) for path in {key[0] for key in wanted}}
        samples: dict[SampleKey, Sample] = {}
        for (path, offset), keys in itertools.groupby(sorted(wanted), key=lambda key: key[:2]):
            # An index of that one record, so that no pass over the file is needed.
            index = Index(reader)
            index.shards.append(Shard(followers[path], 0))
            index.add(index.shards[0], [fetcher.item_at(path, offset)])
            if not index:
                raise Refusal(f"{path}: the record at byte {offset:,} holds no sample.")
            for key in keys:
                sample = as_sample(index, min(key[2], len(index) - 1), fetcher)
                sample = replace(sample, line=None) if offset else sample  # lines were not counted up to there
                samples[key] = _in_brief(sample) if request.brief else sample
        return Picked(tuple(samples[key] for key in wanted))


def _search(request: PickSamples, fetcher: Fetcher, call: Call) -> Picked:
    index, status = _indexed(request.spec, call)
    prompts, prompt = Prompts(), (request.prompt or "").strip()
    # Ids that count lines differ between runs, so the prompt outranks the id.
    found = {agrees: row_numbers() for agrees in ((True, True), (False, True), (True, False))}
    for row, sample in _samples(index, fetcher, call):
        has_id = sample.id is not None and str(sample.id) == request.id
        has_prompt = bool(prompt) and (prompts.of(sample) or "").strip() == prompt
        if has_id or has_prompt:
            found[has_id, has_prompt].append(row)
    rows = next(filter(None, found.values()), row_numbers())
    omissions = omissions_of(status)
    if len(rows) > _MOST_PICKED:
        beyond = f"{len(rows):,} samples match, and only the first {_MOST_PICKED} were compared"
        omissions = replace(omissions, unchecked=(*omissions.unchecked, (request.spec.paths[0], beyond)))
    return Picked(tuple(as_sample(index, row, fetcher) for row in rows[:_MOST_PICKED]), omissions)


def _settled(follower: Follower) -> Follower:
    if follower.peek() is None:
        raise Refusal(f"{follower.path}: {follower.problem or 'it is empty now'}")
    return follower


def _in_brief(sample: Sample) -> Sample:
    return Sample(sample.key, id=sample.id, prompt=(sample.prompt or "")[:160])
