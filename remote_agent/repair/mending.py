"""Deciding one record's fate, and moving its leaked thinking to where its own shape keeps reasoning."""

from __future__ import annotations

import functools
import re
from typing import Any, Iterator, NamedTuple

from remote_agent.protocol.findings import BAD_LINE, EMPTY, ERROR, KINDS, LEAK, LOST, TRUNCATED, UNCLOSED
from remote_agent.repair.closing_markers import without_closing_markers
from remote_agent.repair.splicing import NoSuchPlace, Splicer
from remote_agent.samples.checks.markers import marks
from remote_agent.samples.fields.generation import Generation
from remote_agent.samples.fields.layout import Layout
from remote_agent.samples.fields.paths import Trail, join, path
from remote_agent.samples.files.follower import Follower
from remote_agent.samples.files.parsing import BadRecord, parse
from remote_agent.samples.files.records import Item
from remote_agent.samples.reader import Checked, Reader

UNCLEAR = "unclear-boundary"
NO_PLACE = "no-place-for-reasoning"
UNCHECKED = "check-failed"
# Of several reasons to redo a record, the one that explains the others is given.
_CAUSES_FIRST = (ERROR, TRUNCATED, UNCLOSED, EMPTY, LOST, "repetition")
_KEY = re.compile(r"[\w-]+")


class Untrusted(Exception):
    """The record goes to redo. The text is the reason."""


class Mended(NamedTuple):
    raw: bytes
    is_repaired: bool
    has_inline: bool = False
    is_tokenised: bool = False  # it has thinking in its text, which its token ids describe
    undecoded: int = 0  # its samples that are only token ids


def mend(item: Item, follower: Follower, reader: Reader) -> Mended:
    if item.record is None:
        raise Untrusted(BAD_LINE)
    samples = follower.generations(item.record)
    return _mend(item, samples, reader)._replace(undecoded=sum(sample.is_undecoded for sample in samples))


def _mend(item: Item, samples: list[Generation], reader: Reader) -> Mended:
    every = _trusted(samples, reader)
    leaking = [checked.texts for checked in every if any(finding.code == LEAK for finding in checked.findings)]
    has_inline = any(texts.is_inline and texts.has_reasoning for texts, _, _ in every)
    if any(sample.is_decoded or sample.layout.shape.templated for sample in samples):  # its ids describe the text
        is_text = not any(sample.is_decoded for sample in samples)
        return Mended(item.raw, False, has_inline and is_text, is_tokenised=has_inline or bool(leaking))
    layouts = {sample.layout: _with_place(sample.layout) for sample in samples} if leaking else {}
    moving = [(texts, layout) for texts in leaking if (layout := layouts[texts.sample.layout])]
    if not moving:
        return Mended(item.raw, False, has_inline)
    if not item.raw.startswith(b"{"):  # a [request, response] pair, whose fields have no names in the file
        raise Untrusted(NO_PLACE)
    try:
        splicer = Splicer(item.raw.decode())
    except UnicodeDecodeError:
        raise Untrusted(BAD_LINE) from None
    expected = [(sample.reasoning or "", sample.content) for sample in samples]
    moves = []
    for texts, layout in moving:
        sample = texts.sample
        content, thinking = sample.content or "", texts.thinking
        assert thinking
        inner = [at for at in marks(content) if at >= (thinking.opening[1] if thinking.opening else 0)]
        if len(thinking.closings) != 1 or reader.splitter.opens_within(content, inner, len(content)):
            raise Untrusted(UNCLEAR)
        thought, answer = thinking.split(content)
        expected[sample.number] = thought, without_closing_markers(answer)
        moves.append((sample, layout, thought, answer))
    # The result is read back. If it does not say exactly what was meant, the original is kept instead.
    try:
        for sample, layout, thought, answer in moves:
            _place_thought(splicer, sample, layout, thought, _shorten_answer(splicer, sample, answer))
        raw = splicer.result().encode()
        record = parse(raw)
    except (NoSuchPlace, BadRecord):  # an odd record, or generations that share one field
        raise Untrusted(NO_PLACE) from None
    after = [_read_again(sample, layouts[sample.layout] or sample.layout, record) for sample in samples]
    if [(sample.reasoning or "", sample.content) for sample in after] != expected:
        raise Untrusted(NO_PLACE)
    _trusted(after, reader)
    return Mended(raw, True)


def _read_again(sample: Generation, layout: Layout, record: dict[str, Any]) -> Generation:
    again = Generation(layout, record, sample.steps)
    again.number, again.count, again.own_depth = sample.number, sample.count, sample.own_depth
    return again


def _trusted(samples: list[Generation], reader: Reader) -> list[Checked]:
    every = [reader.check(sample) for sample in samples if not sample.is_another_event]
    codes = {finding.code for checked in every for finding in checked.findings}
    for code in (*_CAUSES_FIRST, *KINDS) if codes else ():
        if code in codes and KINDS[code].needs_redo:
            raise Untrusted(code)
    if any(checked.failures for checked in every):
        raise Untrusted(UNCHECKED)
    return every


@functools.lru_cache(maxsize=64)
def _with_place(layout: Layout) -> Layout | None:
    """The layout that reads the repaired record, or None where no reader would look for a new field."""
    shape = layout.shape
    if layout.has_place:
        return layout
    parent, _, key = layout.fields["content"].rpartition(".")
    if layout.reasoning:
        place = layout.reasoning[0].text
    elif shape.name in ("guessed", "chosen") and _KEY.fullmatch(key):
        place = join(parent, "reasoning_content")
    else:
        return None
    return Layout(shape._replace(reasoning=place, place=place), [], True, layout.doubtful)


def _shorten_answer(splicer: Splicer, sample: Generation, answer: str) -> Trail:
    """Takes the thinking off the content's first part, and closing markers off its last. Gives the first's trail."""
    parts = dict(_text_parts(sample))
    if not parts:
        raise Untrusted(UNCLEAR)
    content, first, last = sample.content or "", next(iter(parts)), next(reversed(parts))
    rest = content[len(parts[first]) :]
    if not content.startswith(parts[first]) or not answer.endswith(rest):
        raise Untrusted(UNCLEAR)
    changed = {first: answer[: len(answer) - len(rest)]}
    markers = answer[len(without_closing_markers(answer)) :]
    if markers:
        ending = changed.get(last, parts[last])
        if not ending.endswith(markers):
            raise Untrusted(UNCLEAR)
        changed[last] = ending[: -len(markers)]
    for trail, text in changed.items():
        splicer.replace(trail, text)
    return first


def _place_thought(splicer: Splicer, sample: Generation, layout: Layout, thought: str, answer_at: Trail) -> None:
    own = layout.fields.get("reasoning", "")
    for option in sorted(layout.reasoning, key=lambda option: option.text != own):
        for place, value in option.locate(sample.record, sample.steps):
            if value is None or value == [] or (type(value) is str and not value.strip()):
                splicer.replace(place, [thought] if value == [] else thought)
                return
    block = _thinking_block(layout.reasoning[0].text, thought)
    if block:
        splicer.insert_before(answer_at[: block[0]], block[1])
        return
    parent, _, key = own.rpartition(".")
    if not _KEY.fullmatch(key):
        raise Untrusted(NO_PLACE)
    places = path(parent).locate(sample.record, sample.steps) if parent else [((), sample.record)]
    if len(places) != 1:
        raise Untrusted(NO_PLACE)
    splicer.add_key(places[0][0], key, thought)


def _text_parts(sample: Generation) -> Iterator[tuple[Trail, str]]:
    """The strings that make up the content: those of the first of its paths that has any."""
    has_any = False
    for option in sample.layout.content:
        for trail, value in option.locate(sample.record, sample.steps):
            parts = value if type(value) is list else [value]
            for position, part in enumerate(parts):
                here = (*trail, position) if parts is value else trail
                if type(part) is dict:
                    here, part = (*here, "text"), part.get("text")
                if type(part) is str and part:
                    has_any = True
                    yield here, part
        if has_any:
            return


def _thinking_block(reasoning: str, thought: str) -> tuple[int, dict[str, Any]] | None:
    """Where reasoning is an item in a list: how far up from the text that list's items are, and the item."""
    if "[type=reasoning].content" in reasoning:
        return -3, {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": thought}]}
    if "[type=thinking]" in reasoning:
        return -1, {"type": "thinking", "thinking": thought, "signature": ""}
    if "[*].reasoningContent" in reasoning:
        return -1, {"reasoningContent": {"reasoningText": {"text": thought}}}
    return (-1, {"text": thought, "thought": True}) if "[thought=True]" in reasoning else None
