"""Logs and agents' steps, in which only some records are meant to hold an answer."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from remote_agent.samples.fields import names
from remote_agent.samples.fields.paths import Path, Steps, path
from remote_agent.samples.fields.values import ASSISTANTS, PUT_TO_A_MODEL

_KEYS = ("role", "type", "event", "kind", "event_type", "record_type", "entry_type", "step_type")
_FAILURE = re.compile(r"err|fail|exception|time_?d?_?out|abort|cancel|traceback|skip|block|refus|retr[yi](?!ev)", re.I)
_OF_A_REQUEST = frozenset(("status", "status_code", "code", "attempts", "reason", "detail", "message", "msg", "raw"))
_MOST_STEPS = 200  # that are looked at, of each record
_OTHERS = frozenset((*PUT_TO_A_MODEL, "human"))


class Events(NamedTuple):
    holder: str  # the path of each record or step. "" for the record itself
    field: str  # the answer's key in it
    key: str  # that says of which kind each is, if there is one
    with_answers: frozenset[str]  # those kinds
    usual: frozenset[str]  # the keys that hold something where there is an answer
    asking: str  # the key of its own prompt

    @property
    def name(self) -> str:
        return f"another {self.key}" if self.key else "a step with no text"

    def is_no_sample(self, record: dict[str, Any], steps: Steps, has_text: bool) -> bool:
        """It is someone else's turn, or it has no answer by design."""
        step = path(self.holder).get(record, steps) if self.holder else record
        if type(step) is not dict:
            return False
        kind = step.get(self.key)
        if self.key == "role" and type(kind) is str and kind.lower() in _OTHERS:
            return True
        if has_text:
            return False
        if type(kind) is str and (kind not in self.with_answers or _FAILURE.search(kind)):
            return not _FAILURE.search(kind)
        return self._does_something_else(step)

    def _does_something_else(self, step: dict[str, Any]) -> bool:
        """A sample that has lost its answer has nothing in its place, or only the story of its failure."""
        filled = _filled_keys(step)
        own = filled - self.usual
        labels = (step[key] for key in filled if type(step[key]) is str and " " not in step[key])
        if any(map(_FAILURE.search, own)) or any(_FAILURE.match(label) for label in labels):
            return False
        acts = {key for key in filled if not names.ACTS.isdisjoint(names.words_of(key))}
        if self.field in step:  # beside an empty reply, the usual action is the script's fallback
            return bool(acts & own) or (bool(acts) and names.PRODUCED.isdisjoint(names.words_of(self.field)))
        is_of_the_same_log = bool(own) and own < filled
        return bool(acts) or (is_of_the_same_log and self.asking not in step and _OF_A_REQUEST.isdisjoint(own))


def find_events(records: list[dict[str, Any]], content: tuple[Path, ...], prompt: str) -> Events | None:
    """None unless some of the first records, or of their steps, are no samples."""
    if not content:
        return None
    text = content[0].text
    holder = text[: text.rfind("[i].") + 3] if "[i]." in text else ""
    for place in dict.fromkeys(("", holder)):
        events = _events_at(place, records, content, prompt)
        if events:
            return events
    return None


def _events_at(holder: str, records: list[dict[str, Any]], content: tuple[Path, ...], prompt: str) -> Events | None:
    places = [(record, steps) for record in records for steps in _steps_in(record, holder)]
    seen = [(path(holder).get(*each) if holder else each[0], each) for each in places]
    seen = [(step, each) for step, each in seen if type(step) is dict]
    has_text = [any(option.get(*each) for option in content) for _, each in seen]
    answering = [step for (step, _), answers in zip(seen, has_text) if answers]
    if not answering:
        return None
    field, asking = (_first_key(text, holder) for text in (content[0].text, prompt))
    steps = [step for step, _ in seen]
    key = next((key for key in _KEYS if _tells_kinds(key, steps)), "")
    kinds = frozenset(step[key] for step in steps if key and _has_a_place(step, step[key], field))
    events = Events(holder, field, key, kinds, frozenset().union(*map(_filled_keys, answering)), asking)
    return events if any(events.is_no_sample(*each, answers) for (_, each), answers in zip(seen, has_text)) else None


def _steps_in(record: dict[str, Any], holder: str) -> list[Steps]:
    return path(holder).every_steps(record)[:_MOST_STEPS] if holder else [()]


def _first_key(text: str, holder: str) -> str:
    """Of the path from the holder on."""
    rest = text[len(holder) :].lstrip(".") if text.startswith(holder) else ""
    return str(path(rest).top) if rest else ""


def _tells_kinds(key: str, steps: list[dict[str, Any]]) -> bool:
    if not all(type(step.get(key)) is str for step in steps):
        return False
    kinds = {step[key].lower() for step in steps}
    return len(kinds) > 1 and (key != "role" or not kinds.isdisjoint(ASSISTANTS))


def _has_a_place(step: dict[str, Any], kind: str, field: str) -> bool:
    """A kind that is only ever a call or a tool's result has none, though a table gives it an empty cell."""
    if kind.lower() in _OTHERS:
        return False
    return bool(step.get(field)) or (field in step and names.ACTS.isdisjoint(names.words_of(kind)))


def _filled_keys(step: dict[str, Any]) -> set[str]:
    return {key for key, value in step.items() if value not in (None, "", [], {})}
