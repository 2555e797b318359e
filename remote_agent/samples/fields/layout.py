"""A shape made ready to read: every path parsed, and what the file's first records show of its habits."""

from __future__ import annotations

import copy
from typing import Any, Callable, List, NamedTuple, Optional

from remote_agent.protocol.samples import FIELDS
from remote_agent.samples.fields.endings import finish_path
from remote_agent.samples.fields.events import find_events
from remote_agent.samples.fields.late_texts import LateTexts
from remote_agent.samples.fields.leaves import CLOSING_TAG
from remote_agent.samples.fields.paths import Path, Steps, path, split_paths
from remote_agent.samples.fields.rollouts import Answer, repeats_by_design
from remote_agent.samples.fields.shapes import Shape

Decode = Callable[[List[int], bool], Optional[str]]  # the ids, and whether to drop the tokens that end a turn
_MOST_SEEN = 200  # generations
_FEWEST_FOR_A_HABIT = 5


class Habits(NamedTuple):
    cap: int | None = None  # the token count at which samples with no finish reason were cut off
    writes_json: bool = False
    scripts: frozenset[str] = frozenset()  # that it answers in without being asked
    repeats_answers: bool = False  # by design, as with closed choices or reworded prompts
    reports_errors: bool = False  # "Error: …" is how its answers begin


class Layout:
    def __init__(self, shape: Shape, records: list[dict[str, Any]], expect_reasoning: bool, doubtful: bool) -> None:
        def paths(texts: str) -> tuple[Path, ...]:
            return tuple(map(path, split_paths(texts)))

        self.shape = shape
        self.doubtful = doubtful  # it may well be a file of prompts
        self.id, self.index, self.prompt = paths(shape.id), paths(shape.variant), paths(shape.prompt)
        self.reasoning, self.content, self.tools = paths(shape.reasoning), paths(shape.content), paths(shape.tools)
        self.finish = tuple(map(finish_path, split_paths(shape.finish)))
        self.tokens, self.token_ids = paths(shape.tokens), paths(shape.token_ids)
        self.hidden, self.error, self.status = paths(shape.hidden), paths(shape.error), paths(shape.status)
        self.model, self.prompt_ids, self.mask = paths(shape.model), paths(shape.prompt_ids), paths(shape.mask)
        self.prompt_tokens = paths(shape.prompt_tokens)
        self.habits = Habits()
        self.path = ""  # of its file
        answers = self.content or self.token_ids
        self.per_generation = next((option for option in answers or self.error if option.depth), None)
        self.peers: tuple[Layout, ...] = ()  # of the other models whose answers a record holds
        self.row_depth = 0  # how many of a generation's steps lead to its prompt's row, in a record of many
        self.is_keyed = False  # some of those steps are an object's keys
        self.is_last_resort = False  # nothing is named like an answer
        self.may_be_blank = False  # the content is a field that a sound reply may leave empty
        self.is_an_extract = False  # the content is only what a script took from the reply
        self.late_texts: LateTexts | None = None
        self.unchecked: tuple[str, ...] = ()
        self.decode: Decode | None = None

        seen = self._first_generations(records)
        self.has_place = bool(shape.place) or any(option.locate(*each) for option in self.reasoning for each in seen)
        self.wants_reasoning = self.has_place or expect_reasoning
        defaults = {"reasoning": shape.place, "content": answers[0].text if answers else ""}
        in_use = {name: _in_use(getattr(self, name), seen) for name in FIELDS}
        in_use["content"] = _in_use((*self.content, *self.token_ids), seen)
        self.fields = {name: text for name in FIELDS if (text := in_use[name] or defaults.get(name))}
        self.events = find_events(records, self.content, self.fields.get("prompt", ""))
        self.holds_texts = any(type(option.get(*each)) is str for option in self.content for each in seen)
        self.has_unique_ids = not self._repeats_ids(records)
        self.always_thinks = self._always_thinks(seen)  # so that a text with no closing tag never left its thinking

    def copy(self) -> Layout:
        """Its habits can change without this one's."""
        twin = copy.copy(self)
        twin.peers = tuple(map(copy.copy, self.peers))
        return twin

    def nest(self, records: list[dict[str, Any]], depth: int, is_keyed: bool) -> None:
        """The answers lie in records that many collections down. Those are rows if each has a prompt of its own."""
        self.is_keyed = is_keyed
        seen = self._first_generations(records)
        prompt = path(self.fields["prompt"]) if "prompt" in self.fields else None
        if prompt is None:
            self.row_depth = depth if len(records) == 1 or is_keyed else 0
        elif (
            len({str(prompt.get(*each)) for each in seen}) > len({id(record) for record, _ in seen})
            or is_keyed
            or len(seen) == len(records)
        ):
            self.row_depth = min(depth, prompt.depth)
        self.has_unique_ids &= not self.row_depth

    def _first_generations(self, records: list[dict[str, Any]]) -> list[tuple[dict[str, Any], Steps]]:
        if self.per_generation is None:
            return [(record, ()) for record in records]
        each = _MOST_SEEN // max(1, len(records)) + 1
        return [(record, steps) for record in records for steps in self.per_generation.every_steps(record)[:each]]

    def _repeats_ids(self, records: list[dict[str, Any]]) -> bool:
        """Whether equal ids are this file's design, and no sign that rows were redone."""
        own = self.fields.get("id")
        if not own:
            return False

        def answer(record: dict[str, Any]) -> Answer:
            variant = str([option.get(record) for option in self.index])
            texts = tuple(str(option.get(record)) for option in (*self.reasoning, *(self.content or self.token_ids)))
            return Answer(str(path(own).get(record)), variant, hash(texts))

        return repeats_by_design(own, list(map(answer, records)))

    def _always_thinks(self, seen: list[tuple[dict[str, Any], Steps]]) -> bool:
        """Most answers close a thought that they never open, since the template opened it."""
        texts = [text for each in seen for option in self.content[:1] if type(text := option.get(*each)) is str]
        closed = sum("<think>" not in text[:20] and bool(CLOSING_TAG.search(text)) for text in texts)
        return closed >= max(_FEWEST_FOR_A_HABIT, len(texts) / 2)

    def reads_like(self, other: Layout | None) -> bool:
        """Whether what was found with the other would be found with this one too."""
        if other is None or len(self.peers) != len(other.peers):
            return False
        traits: tuple[str, ...] = ("shape", "has_place", "has_unique_ids", "always_thinks", "row_depth", "habits")
        traits += ("may_be_blank", "is_an_extract")
        mine, theirs = (each.events and each.events._replace(usual=frozenset()) for each in (self, other))
        return mine == theirs and all(getattr(self, name) == getattr(other, name) for name in traits)


def _in_use(options: tuple[Path, ...], seen: list[tuple[dict[str, Any], Steps]]) -> str | None:
    filled = (option.text for option in options if any(option.get(*each) for each in seen))
    present = (option.text for option in options if any(option.locate(*each) for each in seen))
    return next(filled, None) or next(present, None)
