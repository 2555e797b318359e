"""Noticing that a text ends in a loop."""

from __future__ import annotations

import re
import zlib
from typing import Any, NamedTuple

_PROBE = 24
_LONGEST_UNIT = 4000
_MOST_TRIES = 40
_LETTER = re.compile(r"[^\W\d_]")
_LAYOUT = re.compile(r"[\d\s|+=*#_:,.\[\]()─━═│-]*")  # tables, rules and grids repeat by nature
_NUMBER = re.compile(r"\d+")
_LONGEST_DRIFT = 6000  # characters that are looked at for a loop that is not exact
_MOST_COUNTED = 100  # steps of a counter with hardly a word to each
_COUNTS = re.compile(r"\d\D{1,12}\d+\D{1,12}\d+\D{1,12}\d+\D{0,12}$")
_CLOSED = re.compile(r"(?:```|[.!?。}\])$])\s*$")


class Loop(NamedTuple):
    start: int
    unit: str
    times: int


def find_loop(text: str, was_cut_off: bool, has_stopped: bool = True) -> Loop | None:
    """A text that ran into the token limit needs less proof than one that is known to have stopped by itself."""
    shortest, fewest = (120, 3) if was_cut_off else (400, 5)
    if len(text) < shortest:
        return None
    if text[-1] in "\n\ufffd" and not text[-_PROBE:].isspace():  # a newline or half a letter is no way out of a loop
        text = text.rstrip().rstrip("\ufffd")
    if not has_stopped and text[-1:].isalpha():  # it ends in the middle of a sentence
        fewest = 3
    end = len(text)
    longest, probe, period = end // fewest if end < fewest * _LONGEST_UNIT else _LONGEST_UNIT, _PROBE, 0
    for _ in range(_MOST_TRIES):
        at = text.rfind(text[-probe:], -longest - probe, -period - 1)
        if at < 0:
            return None
        period = end - probe - at
        start = _start_of_repeats(text, period, at)
        if end - start >= max(shortest, fewest * period):
            loop = Loop(start, text[start : start + period], (end - start) // period)
            return loop if end - start >= _least_for(loop.unit, was_cut_off, has_stopped) else None
        probe = end - start - period + 1  # the probe recurs inside the unit, so take one that does not
    return None


def _start_of_repeats(text: str, period: int, start: int) -> int:
    """The text from ``start`` has that period. This finds how far back it has."""
    step = _PROBE
    while step:
        if start >= step and text[start - step : start] == text[start - step + period : start + period]:
            start -= step
            step *= 2
        else:
            step //= 2
    return start


def _least_for(unit: str, was_cut_off: bool, has_stopped: bool) -> int:
    """Characters. A rule, a grid or a recurring decimal is a loop only beyond any sensible length."""
    if _LETTER.search(unit) or not _LAYOUT.fullmatch(unit):
        return 0
    if was_cut_off:
        return 400
    if "\n" in unit:
        return 20_000 if has_stopped else 4000
    return 2500 if has_stopped else 700


def may_drift(text: str, was_cut_off: bool) -> bool:
    """A quick test: something near its end has been said twice before, and not long ago; or it ends in numbers."""
    if was_cut_off and _COUNTS.search(text[-64:]):
        return True
    if len(text) < 1200:
        return False
    return text.count(text[-16:-4], -900) >= 3 or text.count(text[-48:-40], -900) >= 5


def find_counting_loop(text: str, was_cut_off: bool) -> Loop | None:
    """A loop in which nothing changes but numbers that go up in even steps."""
    window = text[-_LONGEST_DRIFT:].rstrip("0123456789")
    loop = find_loop(_NUMBER.sub("0", window), was_cut_off=True)
    if loop is None or loop.times < (15 if was_cut_off else 40):
        return None
    is_bare = len(_LETTER.findall(loop.unit)) < 8
    if is_bare and not (was_cut_off and loop.times >= _MOST_COUNTED):
        return None
    each = loop.unit.count("0")
    matches = list(_NUMBER.finditer(window))[-each * (loop.times - 1) :] if each else []
    for place in range(each):
        numbers = [int(match[0][-9:]) for match in matches[place::each]][-_MOST_COUNTED if is_bare else -12 :]
        if len({after - before for before, after in zip(numbers, numbers[1:])}) != 1:
            return None  # it is working something out
    if is_bare and len({match[0] for match in matches[-_MOST_COUNTED:]}) <= each:
        return None  # a stretch of a grid
    start = max(0, len(text) - _LONGEST_DRIFT) + matches[0].start() if matches else None
    return None if start is None else Loop(start, text[start : start + len(loop.unit)], loop.times)


def find_near_loop(text: str, was_cut_off: bool) -> int | None:
    """Where an end begins that says the same few things over and over, with small changes."""
    window = text[-2500:]
    data = window.encode("utf-8", "replace")
    if len(data) < 2500 or (not was_cut_off and _CLOSED.search(window[-8:])):
        return None
    if sum(map(str.isalpha, window)) < 0.65 * len(window) or len(set(_NUMBER.findall(window))) > 8:
        return None
    return len(text) - len(window) if len(zlib.compress(data)) < 0.1 * len(data) else None


def find_token_loop(ids: list[Any], was_cut_off: bool) -> Loop | None:
    # Each token is spelt as four letters, so that the thresholds for text carry over.
    letters = "".join(chr(0x4E00 + token % 0x5000) * 4 for token in ids[-_LONGEST_UNIT:] if type(token) is int)
    return find_loop(letters, was_cut_off)
