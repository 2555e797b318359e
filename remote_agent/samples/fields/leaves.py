"""The paths that a file's first records have, each with the values found there."""

from __future__ import annotations

import re
from functools import cached_property
from typing import Any

from remote_agent.samples.fields.names import TRANSCRIPTS, snake, what_is_answered, words_of
from remote_agent.samples.fields.paths import join, keys_above
from remote_agent.samples.fields.values import PUT_TO_A_MODEL, is_message, text_of, turns_of

CLOSING_TAG = re.compile(r"</(?:\w+:)?think>|◁/think▷|\[/THINK\]")
_SWITCH = re.compile(r"= ?(?:true|false)", re.I)  # in a key such as "swap = True", which is no gold answer
_PARTS = ("text", "output_text", "thinking", "redacted_thinking", "tool_use")
_MOST_LEAVES = 400
_DEEPEST = 4
_ITEMS_SEEN = 4  # of each list
_ITEMS_SEARCHED = 40  # for keys that those lack
_COMPARED = 24  # records in which two fields' texts are compared


class Leaf:
    def __init__(self, path: str, parent: str, key: str, order: int) -> None:
        self.path = path
        self.parent = parent
        self.name = snake(key.strip(" :：?"))
        self.own_words = words_of(key)
        self.words = frozenset(words_of(_SWITCH.sub("", path))) - what_is_answered(self.own_words)
        self.order = order
        self.depth = keys_above(path)
        self.values: list[Any] = []
        self.first_in: dict[int, Any] = {}  # by the record's number
        self.is_in_parts = False  # its texts are stored as typed parts

    def holds(self, *kinds: type) -> bool:
        """Mostly those kinds, where it holds anything."""
        given = [value for value in self.values if value is not None]
        return 2 * sum(type(value) in kinds for value in given) >= len(given)

    @cached_property
    def texts(self) -> list[str]:
        return [value for value in self.values if type(value) is str and value]

    @cached_property
    def usual_length(self) -> int:
        lengths = sorted(map(len, self.texts))
        return lengths[len(lengths) // 2] if lengths else 0

    @cached_property
    def is_prose(self) -> bool:
        """Or code, or a script without spaces: anything but a label, a number or a path."""
        return any(text.count(" ") >= 3 or (len(text) >= 12 and not text.isascii()) for text in self.texts[:40])

    @cached_property
    def asks(self) -> bool:
        """Most of its texts are questions."""
        return 2 * sum(text.rstrip().endswith(("?", "？", "؟")) for text in self.texts) > len(self.texts)

    @cached_property
    def tagged_share(self) -> float:
        """Of its texts, those in which thinking ends."""
        texts = self.texts[:_COMPARED]
        return sum(bool(CLOSING_TAG.search(text)) for text in texts) / max(1, len(texts))

    @cached_property
    def conversations(self) -> list[list[Any]]:
        return [value for value in self.values if type(value) is list and value and is_message(value[-1])]

    @property
    def is_constant(self) -> bool:
        return len(self.values) >= 3 and all(value == self.values[0] for value in self.values)

    @property
    def is_a_label(self) -> bool:
        """One of a few single words, such as the name of a task."""
        are_words = all(text.isascii() and len(text) < 40 and " " not in text for text in self.texts)
        return bool(self.texts) and are_words and 2 * len(set(self.texts)) <= len(self.texts)

    @cached_property
    def _compared(self) -> dict[int, str]:
        texts: dict[int, str] = {}
        for number, value in self.first_in.items():
            if value and type(value) in (str, list) and len(texts) < _COMPARED:
                texts[number] = "\n".join(text for _, text in turns_of(value)).strip()
        return texts

    def is_inside(self, other: Leaf) -> bool:
        """Whether, in most records, its text is part of the other's."""
        pairs = self._beside(other)
        return 2 * sum(own in theirs for own, theirs in pairs) > len(pairs)

    def is_said_to_the_model_in(self, conversation: Leaf) -> bool:
        """Whether, in most records, it is the whole of a turn that was put to the model."""
        said = [
            any(
                role in PUT_TO_A_MODEL and turn.strip() == text
                for role, turn in turns_of(conversation.first_in.get(number))
            )
            for number, text in self._compared.items()
        ]
        return 2 * sum(said) > len(said)

    def share_ending(self, other: Leaf) -> float | None:
        """Of the records, those in which its text is at the end of the other's. None if too few have both."""
        pairs = self._beside(other)
        return sum(own in theirs[-80:] for own, theirs in pairs) / len(pairs) if len(pairs) >= _COMPARED // 2 else None

    def _beside(self, other: Leaf) -> list[tuple[str, str]]:
        return [(text, other._compared[number]) for number, text in self._compared.items() if number in other._compared]


def gather(records: list[dict[str, Any]]) -> dict[str, Leaf]:
    leaves: dict[str, Leaf] = {}

    def add(path: str, parent: str, key: str, value: Any, number: int) -> Leaf | None:
        leaf = leaves.get(path)
        if leaf is None and len(leaves) < _MOST_LEAVES:
            leaf = leaves[path] = Leaf(path, parent, key, len(leaves))
        if leaf:
            leaf.values.append(value)
            leaf.first_in.setdefault(number, value)
        return leaf

    def visit(record: dict[str, Any], parent: str, depth: int, number: int) -> None:
        for key, value in record.items():
            here = join(parent, key)
            is_in_parts = type(value) is list and bool(value) and all(map(is_part, value))
            leaf = add(here, parent, key, text_of(value) if is_in_parts else value, number)
            if leaf is None:
                continue
            if is_in_parts:
                leaf.is_in_parts = True
            elif type(value) is dict and depth < _DEEPEST:
                visit(value, here, depth + 1, number)
            elif _is_a_bare_transcript(leaf, value):
                add(f"{here}[-1]", parent, key, value[-1], number)
            elif type(value) is list and "[i]" not in parent:
                for item in _first_and_unlike(value):
                    if type(item) is not dict:
                        add(f"{here}[i]", parent, key, item, number)
                    elif depth < _DEEPEST and not is_message(item):
                        visit(item, f"{here}[i]", depth + 1, number)

    for number, record in enumerate(records):
        visit(record, "", 0, number)
    return leaves


def _first_and_unlike(items: list[Any]) -> list[Any]:
    """The first, and each later object with a text under a key that none before it has."""
    found = items[:_ITEMS_SEEN]
    seen = {key for item in found if type(item) is dict for key in item}
    for item in items[_ITEMS_SEEN:_ITEMS_SEARCHED] if seen else ():
        if type(item) is dict and any(type(item[key]) is str for key in item.keys() - seen):
            seen.update(item)
            found.append(item)
    return found


def _is_a_bare_transcript(leaf: Leaf, value: Any) -> bool:
    """Its turns have no roles, so only the last can be taken for the model's."""
    is_texts = type(value) is list and len(value) > 1 and all(type(turn) is str for turn in value)
    return is_texts and leaf.name in TRANSCRIPTS


def is_part(item: Any) -> bool:
    return type(item) is dict and item.get("type") in _PARTS


def are_of_a_kind(one: Leaf, other: Leaf) -> bool:
    """Whether their values alone could be answers to the same prompts."""
    shorter, longer = sorted((one.usual_length, other.usual_length))
    are_texts = one.holds(str) and other.holds(str)
    return are_texts and one.asks == other.asks and one.is_prose == other.is_prose and longer <= 3 * shorter + 10


def in_step(leaf: Leaf, content: str) -> bool:
    """Parallel arrays go with parallel arrays, and single values with single values."""
    return ("[i]" in leaf.path) == ("[i]" in content)
