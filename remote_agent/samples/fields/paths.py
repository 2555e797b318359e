"""Paths into a JSON record, as the shape table and ``--field`` write them.

``a.b`` is a key, ``[0]`` and ``[-1]`` a position, ``[*]`` every item, ``[type=text|output_text]`` and
``[thought!=True]`` the items that pass a test, and ``["a.b"]`` an awkward key. Each ``[i]`` stands for one item of a
list, or one value of an object, on the way to the generation being read.
"""

from __future__ import annotations

import functools
import json
import re
from typing import Any, Iterable, Tuple, Union

from remote_agent.protocol.session import Refusal

Trail = Tuple[Union[str, int], ...]  # the keys and positions that lead to one value
Steps = Tuple[Union[str, int], ...]  # what each [i] of a path stands for. One that is left out means the first

_STEP = re.compile(
    r"""(?:^|\.)(?P<key>[^.\[\]]+)
    | \.?\[(?: (?P<position>-?[0-9]{1,9}) | (?P<each>i) | (?P<every>\*)
             | (?P<quoted>"(?:[^"\\\0-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*")
             | (?P<name>\w+)(?P<test>!?=)(?P<values>[^\]]*) )\]""",
    re.X,
)


_LONG_LIST = 16


class _Filter:
    def __init__(self, name: str | None, values: frozenset[str], wanted: bool) -> None:
        self._name = name
        self._values = values
        self._wanted = wanted
        self._last: tuple[list[Any], list[int]] = ([], [])  # each generation of a record asks about the same list

    def positions(self, items: list[Any]) -> list[int]:
        """Of the items that pass."""
        last_items, positions = self._last
        if items is not last_items:
            positions = [at for at, item in enumerate(items) if self._passes(item)]
            self._last = (items, positions) if len(items) > _LONG_LIST else ([], [])
        return positions

    def _passes(self, item: Any) -> bool:
        if self._name is None:
            return True
        return type(item) is dict and (str(item.get(self._name)) in self._values) == self._wanted


class Path:
    def __init__(self, text: str) -> None:
        self.text = text
        self._parts = _parse(text)  # None stands for [i]
        self._is_plain = not any(isinstance(part, _Filter) for part in self._parts)
        self.depth = self._parts.count(None)
        self.top = self._parts[0]
        self.key = self.top if len(self._parts) == 1 and type(self.top) is str else None  # if that is all it is

    def __repr__(self) -> str:
        return self.text

    def get(self, record: Any, steps: Steps = ()) -> Any:
        """The value, a list of the values where the path has several, or None."""
        if self.key and type(record) is dict:
            return record.get(self.key)
        if not self._is_plain:
            values = [value for _, value in self.locate(record, steps) if value is not None]
            return values[0] if len(values) == 1 else values or None
        used = 0
        for part in self._parts:
            if part is None:
                part = _step(record, steps, used)
                used += 1
            if type(record) is dict:
                record = record.get(part)
            elif type(record) is list:
                position = _position(part, len(record))
                record = None if position is None else record[position]
            else:
                return None
            if record is None:
                break
        return record

    def may_be_in(self, record: dict[str, Any]) -> bool:
        """Not if the record lacks its first key, or has an object of another form there."""
        if self.top is None or self.top not in record:
            return self.top is None
        inner, key = record[self.top], self._parts[1] if len(self._parts) > 1 else None
        return not (type(inner) is dict and inner and type(key) is str) or key in inner

    def locate(self, record: Any, steps: Steps = ()) -> list[tuple[Trail, Any]]:
        """Every value that is there, null ones too, and the way to each."""
        if type(self.top) is str and type(record) is dict and self.top not in record:  # as most that are tried
            return []
        return _walk(self._parts, record, steps)

    def every_steps(self, record: Any, before: Steps = ()) -> list[Steps]:
        """Those of each generation. Where a list on the way is empty or missing, they end early."""
        if len(before) == self.depth:
            return [before]
        places = [at for at, part in enumerate(self._parts) if part is None]
        parts = self._parts[: places[len(before)]]
        found = _walk(parts, record, before)
        options: Iterable[str | int] = ()
        if parts and isinstance(parts[-1], _Filter):
            options = range(len(found))
        elif found and type(found[0][1]) is dict:
            options = found[0][1]
        elif found and type(found[0][1]) is list:
            options = range(len(found[0][1]))
        if len(before) + 1 == self.depth:
            return [(*before, option) for option in options] or [before]
        return [steps for option in options for steps in self.every_steps(record, (*before, option))] or [before]


def _step(value: Any, steps: Steps, used: int) -> str | int:
    if used < len(steps):
        return steps[used]
    return next(iter(value), 0) if type(value) is dict else 0


def _walk(parts: list[Any], record: Any, steps: Steps) -> list[tuple[Trail, Any]]:
    found: list[tuple[Trail, Any]] = [((), record)]
    used, pending = 0, parts[::-1]
    while pending and found:
        part = pending.pop()
        if not isinstance(part, _Filter):
            key = _step(found[0][1], steps, used) if part is None else part
            used += part is None
            found = [pair for trail, value in found for pair in _descend(trail, value, key)]
            continue
        lists = [(trail, items, part.positions(items)) for trail, items in found if type(items) is list]
        if pending and (pending[-1] is None or type(pending[-1]) is int):
            choice = pending.pop()
            found = _one_of(lists, _step(None, steps, used) if choice is None else choice)
            used += choice is None
        else:
            found = [((*trail, at), items[at]) for trail, items, positions in lists for at in positions]
    return found


def _one_of(lists: list[tuple[Trail, list[Any], list[int]]], choice: str | int) -> list[tuple[Trail, Any]]:
    """Counting only the items that passed a test."""
    position = _position(choice, sum(len(positions) for _, _, positions in lists))
    if position is not None:
        for trail, items, positions in lists:
            if position < len(positions):
                return [((*trail, positions[position]), items[positions[position]])]
            position -= len(positions)
    return []


def _descend(trail: Trail, value: Any, key: str | int) -> list[tuple[Trail, Any]]:
    if type(value) is list:
        position = _position(key, len(value))
        return [] if position is None else [((*trail, position), value[position])]
    return [((*trail, key), value[key])] if type(value) is dict and key in value else []


def _position(key: str | int, length: int) -> int | None:
    if isinstance(key, str):  # choices.0.text is as good as choices[0].text
        if not re.fullmatch(r"-?[0-9]{1,9}", key):
            return None
        key = int(key)
    return key % length if -length <= key < length else None


def _parse(text: str) -> list[Any]:
    steps: list[Any] = []
    at = 0
    while at < len(text) or not steps:
        match = _STEP.match(text, at)
        if not match:
            raise Refusal(f"{text!r} is not a field path. Write it like choices[0].message.content.")
        if match["every"] or match["name"]:
            steps.append(_Filter(match["name"], frozenset((match["values"] or "").split("|")), match["test"] == "="))
        elif match["position"]:
            steps.append(int(match["position"]))
        else:
            steps.append(json.loads(match["quoted"]) if match["quoted"] else match["key"])
        at = match.end()
    return steps


@functools.lru_cache(maxsize=2048)
def path(text: str) -> Path:
    return Path(text)


def join(base: str, key: str) -> str:
    """The path of ``key`` inside ``base``."""
    if not re.fullmatch(r"[^.\[\]\s]+", key):
        return f"{base}[{json.dumps(key)}]"
    return f"{base}.{key}" if base else key


def keys_above(text: str) -> int:
    """How many keys lead to the path's last. A dot within a key, as in a model's name, is none."""
    return re.sub(r'\["(?:[^"\\]|\\.)*"\]', ".key", text).lstrip(".").count(".")


def under(base: str, text: str) -> str:
    """The path ``text``, taken from ``base`` on."""
    if not (base and text):
        return base or text
    return f"{base}{text}" if text.startswith("[") else f"{base}.{text}"


def split_paths(texts: str) -> list[str]:
    """Paths with spaces between them. A key that holds a space is always written in quotes."""
    return re.findall(r'(?:\["(?:[^"\\]|\\.)*"\]|\S)+', texts)
