"""Wrapping a text a line at a time, so that the cost follows what is on screen and not the text's length."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from rich.cells import cell_len

from widgets.sanitise import sanitise
from widgets.spans import Span

Highlight = tuple[int, int, str]  # start, end, tone
_LOOK_BACK = 4096
_TAB = "    "


class Piece(NamedTuple):
    start: int
    end: int
    resume: int  # where the next line starts


def _shown(text: str) -> str:
    return sanitise(text).replace("\t", _TAB)


def line_at(text: str, start: int, width: int) -> Piece:
    width = max(width, 1)
    window = text[start : start + width + 2]
    length = window.find("\n")
    if length < 0:
        length = len(window)
    body = window[:length].removesuffix("\r") if length < len(window) else window
    size = min(len(body), width)
    while size > 1 and (excess := cell_len(_shown(body[:size])) - width) > 0:
        size -= max(1, excess // 4)
    if size == len(body):
        return Piece(start, start + size, start + length + 1)
    space = body.rfind(" ", 1, size + 1)
    # Text without spaces, such as Chinese or a URL, is cut where the line is full.
    if space > 0 and (body[space:size].isascii() or size - space < 12):
        return Piece(start, start + space, start + space + 1)
    return Piece(start, start + size, start + size)


def lines_from(text: str, start: int, width: int) -> Iterator[Piece]:
    while start < len(text):
        piece = line_at(text, start, width)
        yield piece
        start = piece.resume


def start_above(text: str, offset: int, width: int, lines: int) -> int:
    """The start of the line that many lines above the one starting at ``offset``."""
    while lines > 0 and offset > 0:
        floor = max(0, (offset // _LOOK_BACK - 1) * _LOOK_BACK)
        paragraph = max(floor, text.rfind("\n", floor, offset - 1) + 1)
        starts = []
        for piece in lines_from(text, paragraph, width):
            if piece.start >= offset:
                break
            starts.append(piece.start)
        starts = starts[-lines:] or [paragraph]
        offset, lines = starts[0], lines - len(starts)
    return offset


def paint(text: str, piece: Piece, highlights: Sequence[Highlight], tone: str = "") -> list[Span]:
    """One line's spans. Where highlights overlap, the later wins."""
    inside = [each for each in highlights if each[0] < piece.end and each[1] > piece.start]
    edges = sorted(
        {piece.start, piece.end, *(at for each in inside for at in each[:2] if piece.start < at < piece.end)}
    )
    return [
        (_shown(text[start:end]), next((each[2] for each in reversed(inside) if each[0] <= start < each[1]), tone))
        for start, end in pairwise(edges)
    ]


def wrap(text: str, width: int, tone: str = "") -> list[list[Span]]:
    """For short texts."""
    return [paint(text, piece, (), tone) for piece in lines_from(text, 0, width)]
