"""A diff, ready to draw. It imports no Textual, since the diff command prints the same blocks."""

from typing import NamedTuple

from widgets.spans import Span

HEADING, NOTE, SAME, CHANGE, FOLD, APART = "heading", "note", "same", "change", "fold", "apart"
_MARKS = {"removed": ("[-", "-]"), "added": ("{+", "+}")}


class Block(NamedTuple):
    """A passage of a few dozen words. Its parts have the tone removed, added, or none."""

    kind: str
    parts: tuple[Span, ...]
    inner: tuple["Block", ...] = ()  # what a fold hides

    def side(self, without: str = "") -> list[Span]:
        """Its text with one side's changes left out, and the rest in brackets so that they read without colour."""
        spans: list[Span] = []
        for text, tone in self.parts:
            if tone not in _MARKS:
                spans.append((text, tone))
            elif tone != without and self.kind == APART:
                spans.append((text, ""))
            elif tone != without:
                words = text.rstrip()
                spans += [(words.join(_MARKS[tone]), tone), (text[len(words) :], "")]
        return spans
