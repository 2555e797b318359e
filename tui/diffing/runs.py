"""Comparing two runs by their digests. Text is fetched only for a pair that is shown."""

import asyncio
import statistics
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from remote_agent.protocol.codec import Message
from remote_agent.protocol.rewriting import Digest, DigestRun, Digests, Picked, PickSamples
from remote_agent.protocol.samples import CODES, Progress, RunSpec, Sample
from tui.hosts.host import Host
from widgets import units

Pair = tuple[Digest, Digest]


@dataclass
class Side:
    host: Host
    spec: RunSpec
    files: tuple[str, ...] = ()
    id_field: str | None = None
    packed: list[Digests] = field(default_factory=list)

    async def load(self, show: Callable[[Message], None] = lambda progress: None) -> "Side":
        with self.host.open(DigestRun(self.spec), paced=True) as exchange:
            async for reply in exchange:
                if isinstance(reply, Digests):
                    self.files, self.id_field = reply.files, reply.id_field
                    self.packed.append(reply)
                if isinstance(reply, Digests | Progress):
                    show(Progress((isinstance(reply, Digests) + reply.share) / 2))
        return self

    async def read(self, digests: Sequence[Digest], brief: bool = False) -> tuple[Sample, ...]:
        keys = tuple((self.files[digest.file], digest.offset, digest.number) for digest in digests)
        return (await self.host.call(PickSamples(self.spec, keys, brief=brief), Picked)).samples if keys else ()

    async def find(self, sample_id: object = None, prompt: str | None = None) -> tuple[Sample, ...]:
        request = PickSamples(self.spec, id=None if sample_id is None else str(sample_id), prompt=prompt)
        return (await self.host.call(request, Picked)).samples


@dataclass
class Comparison:
    paired_by: str
    same: int
    changed: list[Pair]
    only_a: int
    only_b: int
    figures: list[tuple[str, str, str]]  # a name, and its value in each run

    @property
    def counts(self) -> dict[str, int]:
        return {"same": self.same, "changed": len(self.changed), "only_a": self.only_a, "only_b": self.only_b}

    @property
    def summary(self) -> str:
        counts = (
            f"{self.same:,} same, {len(self.changed):,} changed, {self.only_a:,} only in A, {self.only_b:,} only in B"
        )
        return f"{counts} (paired by {self.paired_by})"


async def compare_runs(a: Side, b: Side) -> Comparison:
    def work() -> Comparison:
        ours, theirs = ([digest for batch in side.packed for digest in batch] for side in (a, b))
        return compare_digests(ours, theirs)

    return await asyncio.to_thread(work)


def compare_digests(a: Sequence[Digest], b: Sequence[Digest]) -> Comparison:
    paired_by, pairs = _pair(a, b)
    changed = [pair for pair in pairs if _differs(*pair)]
    figures = [(name, left, right) for (name, left), (_, right) in zip(_figures(a), _figures(b), strict=True)]
    worth_showing = [row for row in figures if row[0] not in CODES or row[1:] != ("0%", "0%")]
    return Comparison(
        paired_by, len(pairs) - len(changed), changed, len(a) - len(pairs), len(b) - len(pairs), worth_showing
    )


def _differs(a: Digest, b: Digest) -> bool:
    return a.text != b.text or bool(a.finish and b.finish and a.finish != b.finish)


def _pair(a: Sequence[Digest], b: Sequence[Digest]) -> tuple[str, list[Pair]]:
    by_id, by_prompt = _pair_on("id", a, b), _pair_on("prompt", a, b)
    # Ids that merely count lines, in runs written in different orders, pair samples of different prompts.
    agreeing = sum(ours.prompt == theirs.prompt for ours, theirs in by_id)
    if len(by_prompt) > 2 * agreeing:
        return "prompt", by_prompt
    if by_id or all(any(digest.id or digest.prompt for digest in side) for side in (a, b)):
        return "id", by_id
    return "position, for want of ids and prompts", list(zip(a, b, strict=False))


def _pair_on(name: str, a: Sequence[Digest], b: Sequence[Digest]) -> list[Pair]:
    """Where several samples share a key, equal texts pair first and the rest in order."""
    pairs: list[Pair] = []
    at = Digest._fields.index(name)
    left_a, left_b = [digest for digest in a if digest[at]], [digest for digest in b if digest[at]]
    for with_text in (True, False):
        waiting: dict[tuple[int, int], deque[Digest]] = defaultdict(deque)
        for digest in left_b:
            waiting[digest[at], digest.text * with_text].append(digest)
        unpaired = []
        for digest in left_a:
            if partners := waiting.get((digest[at], digest.text * with_text)):
                pairs.append((digest, partners.popleft()))
            else:
                unpaired.append(digest)
        left_a, left_b = unpaired, sorted((digest for rest in waiting.values() for digest in rest), key=_place)
    return sorted(pairs, key=lambda pair: _place(pair[0]))


def _place(digest: Digest) -> tuple[int, int, int]:
    return digest.file, digest.offset, digest.number


def _figures(digests: Sequence[Digest]) -> list[tuple[str, str]]:
    def median(values: list[int]) -> str:
        return units.number(statistics.median_low(values) if values else None)

    flags = Counter(digest.flags for digest in digests)
    counts = [sum(count for bits, count in flags.items() if bits >> bit & 1) for bit in range(len(CODES))]
    return [
        ("samples", f"{len(digests):,}"),
        ("with reasoning", units.share(sum(digest.reasoning_length > 0 for digest in digests), len(digests))),
        *((code, units.share(count, len(digests))) for code, count in zip(CODES, counts, strict=True)),
        ("median tokens", median([digest.tokens for digest in digests if digest.tokens >= 0])),
        ("median reasoning, chars", median([digest.reasoning_length for digest in digests])),
        ("median content, chars", median([digest.content_length for digest in digests])),
    ]
