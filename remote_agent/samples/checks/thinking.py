"""Finding the thinking inside a text, and where it ends."""

from __future__ import annotations

import functools
import re
from typing import NamedTuple, Tuple

from remote_agent.samples.checks.markers import (
    BARE_FINAL,
    BARE_THOUGHT,
    THINKING_TAGS,
    WORDY_OPENINGS,
    Tags,
    is_fenced,
    is_mention,
)

Span = Tuple[int, int]
_SPACE = re.compile(r"\s*")
_MOST = 64  # candidates looked at in one text


class Thinking(NamedTuple):
    opening: Span | None
    closings: tuple[Span, ...]  # every candidate; the first is taken, as the servers' parsers do
    is_bounded: bool = True  # False where the tags were stripped, so that no end can be found

    @property
    def boundary(self) -> Span:
        """The tag that ends it, or the one that opens it if none does."""
        return self.closings[0] if self.closings else self.opening or (0, 0)

    def split(self, text: str) -> tuple[str, str]:
        """The thinking and the answer, without the tags and the white space around them."""
        start = self.opening[1] if self.opening else 0
        if not self.closings:
            return text[start:].strip(), ""
        end, resume = self.closings[0]
        # Each slice and each strip copies, so the usual line ends are left out of the slices.
        if text.endswith("\n", 0, end):
            end -= 1
        return text[start:end].strip(), text[_SPACE.match(text, resume).end() :]  # type: ignore[union-attr]


class Splitter:
    def __init__(self, own_tags: tuple[tuple[str, str], ...]) -> None:
        families = [*THINKING_TAGS, *(Tags("config", re.escape(pair[0]), re.escape(pair[1])) for pair in own_tags)]
        self._families = [(re.compile(tags.opening), re.compile(tags.closing)) for tags in families]
        self._any_opening = re.compile("|".join(tags.opening for tags in families))
        self._lone_closing = re.compile("|".join(tags.closing for tags in families if not tags.needs_opening))
        self._own_closings = [pair[1] for pair in own_tags]
        self._openings = (*WORDY_OPENINGS, *(pair[0] for pair in own_tags))

    def find(self, text: str, marks: list[int]) -> Thinking | None:
        """``marks`` are the text's marker positions, which the caller has found already."""
        if self._own_closings:
            marks = sorted({*marks, *(at for tag in self._own_closings for at in _occurrences(text, tag))})
        if not marks and BARE_FINAL in text:
            marks = _occurrences(text, BARE_FINAL)
        if not marks and not text[:60].lstrip().startswith(self._openings):
            return None
        start = _SPACE.match(text).end()  # type: ignore[union-attr]
        if self._any_opening.match(text, start):
            for opening, closing in self._families:
                opened = opening.match(text, start)
                if opened and not is_mention(text, *opened.span()):
                    return self._from_opening(text, opened.span(), closing, marks)
        if text.startswith(BARE_THOUGHT) and not marks:
            return Thinking((0, len(BARE_THOUGHT)), (), is_bounded=False)
        closings = [span for span in _used(text, self._lone_closing, marks) if not is_fenced(text, span[0])]
        return Thinking(None, tuple(closings)) if closings else None

    def opens_within(self, text: str, marks: list[int], end: int) -> bool:
        """Whether a second thought opens before ``end``, so that the text before it may not be thinking."""
        return any(span[0] < end for span in _used(text, self._any_opening, marks))

    def openings(self, text: str, marks: list[int]) -> list[Span]:
        """Opening tags that start a line or touch a word. One with spaces around it is being spoken of."""
        used = _used(text, self._any_opening, marks)
        return [span for span in used if text[span[0] - 1 : span[0]] not in " \"'(" and not is_fenced(text, span[0])]

    def _from_opening(self, text: str, opening: Span, closing: re.Pattern[str], marks: list[int]) -> Thinking | None:
        is_wordy = text.startswith(WORDY_OPENINGS, opening[0])
        if is_wordy:
            marks = [match.start() for match in closing.finditer(text, opening[1])]
        marks = [at for at in marks if at >= opening[1]]
        # Thinking that was opened has to end somewhere, so a doubtful tag is better than none.
        closings = _used(text, closing, marks)
        closings = [span for span in closings if not is_fenced(text, span[0])] or closings
        if not closings:
            closings = [span for span in _used(text, closing, marks, mentions=True) if text[span[0] - 1] not in "`\"'"]
        if not closings and text.startswith("Here", opening[0]):
            return None  # an ordinary answer may begin with those words
        return Thinking(opening, tuple(closings))


def _used(text: str, tag: re.Pattern[str], marks: list[int], mentions: bool = False) -> list[Span]:
    spans: list[Span] = []
    for at in marks:
        match = tag.match(text, at) if not spans or at >= spans[-1][1] else None
        if match and (mentions or not is_mention(text, *match.span())):
            spans.append(match.span())
            if len(spans) == _MOST:
                break
    return spans


def _occurrences(text: str, part: str) -> list[int]:
    return [match.start() for match in re.finditer(re.escape(part), text)]


@functools.lru_cache(maxsize=8)
def splitter_for(own_tags: tuple[tuple[str, str], ...] = ()) -> Splitter:
    return Splitter(own_tags)
