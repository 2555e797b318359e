"""Aligning two texts word by word."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

# Scripts written without spaces: Thai, Lao, Myanmar, Khmer, kana and Han.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff"
)
_WORD = re.compile(rf"\s*(?:[{_UNSPACED}]|<[^<>\s]{{1,40}}>|<?[^\s<{_UNSPACED}]{{1,200}}|<)(?:\s*\n|\s*)")
# rapidfuzz holds the interpreter while it works, so it is never given more than takes about 15 ms.
_MOST_AT_ONCE = 12_000**2
_ANCHOR = 8


class Match(NamedTuple):
    a: int
    b: int
    size: int


class Words:
    """A text's words, with the white space around them, and as a string of one character per distinct word."""

    def __init__(self, words: list[str], code: str) -> None:
        self.words = words
        self.code = code

    @classmethod
    def of(cls, text: str, alphabet: dict[str, str]) -> "Words":
        words = [match[0] for match in _WORD.finditer(text.strip())]
        letters = (alphabet.setdefault(word.strip(), chr(len(alphabet) % 0x110000)) for word in words)
        return cls(words, "".join(letters))

    def __len__(self) -> int:
        return len(self.words)

    def __getitem__(self, part: slice) -> "Words":
        return Words(self.words[part], self.code[part])

    def __add__(self, other: "Words") -> "Words":
        own = [*self.words[:-1], self.words[-1].rstrip() + "\n\n"] if self.words and other.words else self.words
        return Words(own + other.words, self.code + other.code)


def align(a: Words, b: Words) -> list[Match]:
    """The stretches that they share. A word or two alone between large changes is chance, and is left out."""
    found: list[Match] = []
    for match in _matches(a.code, b.code, 0, 0):
        last = found[-1] if found else None
        if last and (last.a + last.size, last.b + last.size) == match[:2]:
            found[-1] = last._replace(size=last.size + match.size)
        elif match.size:
            found.append(match)
    edges = [Match(0, 0, 0), *found, Match(len(a), len(b), 0)]
    return [
        match
        for before, match, after in zip(edges, edges[1:], edges[2:], strict=False)
        if match.size > 2 or min(_gap(before, match), _gap(match, after)) <= match.size + 1
    ]


def _gap(first: Match, second: Match) -> int:
    return max(second.a - first.a, second.b - first.b) - first.size


def _matches(a: str, b: str, a_start: int, b_start: int) -> Iterator[Match]:
    if a == b:
        yield Match(a_start, b_start, len(a))
    elif len(a) * len(b) <= _MOST_AT_ONCE:
        for block in Levenshtein.editops(a, b).as_matching_blocks():
            yield Match(a_start + block.a, b_start + block.b, block.size)
    else:
        a_cut, b_cut = _cut(a, b) if len(a) >= len(b) else _cut(b, a)[::-1]
        yield from _matches(a[:a_cut], b[:b_cut], a_start, b_start)
        yield from _matches(a[a_cut:], b[b_cut:], a_start + a_cut, b_start + b_cut)


def _cut(longer: str, other: str) -> tuple[int, int]:
    """A phrase that each has exactly once, as near the middle as can be found; failing that, the two middles."""
    for step in sorted(range(-20, 21), key=abs):
        at = len(longer) // 2 + step * (len(longer) // 50)
        phrase = longer[at : at + _ANCHOR]
        if longer.count(phrase) == 1 == other.count(phrase):
            return at, other.index(phrase)
    return len(longer) // 2, len(other) // 2


def shared(matches: list[Match]) -> int:
    return sum(match.size for match in matches)
