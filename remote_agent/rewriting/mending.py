"""Deciding one record's fate, and moving its leaked thinking to where its own shape keeps reasoning."""

from __future__ import annotations

from typing import Any, NamedTuple

from remote_agent.protocol.rewriting import UNTRUSTED
from remote_agent.rewriting import splicing
from remote_agent.samples.findings import Verdict, judge
from remote_agent.samples.follower import Follower
from remote_agent.samples.generation import Generation
from remote_agent.samples.markers import marks
from remote_agent.samples.parsing import parse
from remote_agent.samples.paths import Trail, path
from remote_agent.samples.records import Item
from remote_agent.samples.thinking import Splitter

UNCLEAR = "unclear-boundary"


class Untrusted(Exception):
    """The record goes to redo. The text is the reason."""


class Mended(NamedTuple):
    raw: bytes
    is_repaired: bool
    has_inline: bool


def mend(item: Item, follower: Follower, splitter: Splitter) -> Mended:
    if item.record is None:
        raise Untrusted("bad-line")
    judged = _trusted(item.record, follower, splitter)
    leaking = [(sample, verdict) for sample, verdict in judged if _leaks(verdict)]
    if not leaking:
        return Mended(item.raw, False, any(verdict.is_inline and verdict.has_reasoning for _, verdict in judged))
    try:
        text = item.raw.decode()
    except UnicodeDecodeError:
        raise Untrusted("bad-line") from None
    expected = {}
    for sample, verdict in leaking:
        content, thinking = sample.content or "", verdict.thinking
        assert thinking
        inner = [at for at in marks(content) if at >= (thinking.opening[1] if thinking.opening else 0)]
        if len(thinking.closings) != 1 or splitter.opens_within(content, inner, len(content)):
            raise Untrusted(UNCLEAR)
        expected[sample.number] = thinking.split(content)
        text = _move(text, sample, *expected[sample.number])
    # The result is read back. If it does not say exactly what was meant, the original is kept instead.
    raw = text.encode()
    for sample, verdict in _trusted(parse(raw), follower, splitter):
        thought, answer = expected.get(sample.number, (sample.reasoning, sample.content))
        is_as_meant = sample.content == answer and (not sample.layout.has_place or sample.reasoning == thought)
        if _leaks(verdict) or not is_as_meant:
            raise Untrusted(UNCLEAR)
    return Mended(raw, True, False)


def _leaks(verdict: Verdict) -> bool:
    return any(finding.code == "reasoning-leak" for finding in verdict.findings)


def _trusted(record: dict[str, Any], follower: Follower, splitter: Splitter) -> list[tuple[Generation, Verdict]]:
    judged = [(sample, judge(sample, splitter)) for sample in follower.generations(record)]
    codes = {finding.code for _, verdict in judged for finding in verdict.findings}
    for code in UNTRUSTED:
        if code in codes:
            raise Untrusted(code)
    return judged


def _move(text: str, sample: Generation, thought: str, answer: str) -> str:
    trail, first_part = _first_text(sample)
    rest = (sample.content or "")[len(first_part) :]  # later parts of the same answer
    if not (sample.content or "").startswith(first_part) or not answer.endswith(rest):
        raise Untrusted(UNCLEAR)
    text = splicing.replace(text, trail, answer[: len(answer) - len(rest)])
    layout = sample.layout
    own = layout.fields.get("reasoning", "")
    for option in sorted(layout.reasoning, key=lambda option: option.text != own):
        for place, value in option.locate(sample.record, sample.number):
            if value is None or type(value) is str:
                return splicing.replace(text, place, thought)
    block = _thinking_block(layout.shape.place, thought)
    if block:
        return splicing.insert_before(text, trail[: block[0]], block[1])
    parent, _, key = own.rpartition(".")
    if not key.isidentifier():
        parent, key = "", ""
    places = path(parent).locate(sample.record, sample.number) if parent else [((), sample.record)]
    if key and len(places) == 1 and type(places[0][1]) is dict and key not in places[0][1]:
        return splicing.add_key(text, places[0][0], key, thought)
    if layout.has_place or type(trail[-1]) is not str:
        raise Untrusted("no-place-for-reasoning")
    return splicing.add_key(text, trail[:-1], "reasoning_content", thought)


def _first_text(sample: Generation) -> tuple[Trail, str]:
    for option in sample.layout.content:
        for trail, value in option.locate(sample.record, sample.number):
            parts = value if type(value) is list else [value]
            for position, part in enumerate(parts):
                here = (*trail, position) if parts is value else trail
                if type(part) is dict:
                    here, part = (*here, "text"), part.get("text")
                if type(part) is str and part:
                    return here, part
    raise Untrusted(UNCLEAR)


def _thinking_block(place: str, thought: str) -> tuple[int, dict[str, Any]] | None:
    """Where reasoning is an item in a list: how far up from the text that list's items are, and the item."""
    name = place.rpartition(".")[2]
    if name == "output":
        return -3, {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": thought}]}
    if name == "content":
        return -1, {"type": "thinking", "thinking": thought, "signature": ""}
    return (-1, {"text": thought, "thought": True}) if name == "parts" else None
