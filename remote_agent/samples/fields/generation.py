"""One generation of a record, read through a layout. What a scan seldom needs is read only when asked for."""

from __future__ import annotations

import functools
import re
from typing import Any

from remote_agent.protocol.samples import SampleId
from remote_agent.samples.fields import caught
from remote_agent.samples.fields.layout import Layout
from remote_agent.samples.fields.names import names_a_copy
from remote_agent.samples.fields.paths import Path, Steps, path
from remote_agent.samples.fields.token_ids import ASSISTANT_HEADER, may_begin_with_the_prompt, split_ids, split_rendered
from remote_agent.samples.fields.unnamed_ids import are_written_out, looks_like_ids
from remote_agent.samples.fields.values import as_json, describe_call, last_asked, text_of, turns_of

_FAILED = frozenset(("error", "errored", "failed", "canceled", "cancelled", "expired", "skipped", "NaN happened"))
# Finish reasons of an answer that the server, a filter or a parser ended.
_ABORTED = frozenset(
    "error abort aborted server_interrupted failed cancelled insufficient_system_resource content_filter "  # noqa: SIM905
    "content_filtered guardrail_intervened safety recitation blocklist prohibited_content spii image_safety "
    "malformed_function_call unexpected_tool_call malformed_response malformed_model_output malformed_tool_use "
    "schema_enforcement_failed error_toxic error_limit timeout".split()
)
_TURN = re.compile(r"\[\w+=")
_LONG_CONVERSATION = 40  # messages
_FEWEST_IDS = 4  # an empty answer still has its end tokens
_SURELY_IDS = 16  # numbers, in a field that otherwise holds text
_NO_ERROR = ("none", "null", "ok", "false", "n/a", "nan", "0", "success")


@functools.lru_cache(maxsize=64)
def _ending(finish: str) -> str:
    """The finish reason in one spelling, whether it was saved as LENGTH or as FinishReason.LENGTH."""
    return finish.lower().strip(". ").rpartition(".")[2]


class Generation:
    # Defaults, since this is made for every sample, and most records hold one.
    number = 0  # among the record's samples
    count = 1  # samples in the record
    own_depth = 0  # how many of its steps tell it from its neighbours
    opens_row = True  # it is the first answer to its prompt
    is_decoded = False  # its text was made from token ids
    _asked: str | None = None
    _rendered_prompt: str | None = None
    _prompt_ids: list[int] | None = None
    _ids_for_text: list[int] | None = None
    _answer_length: int | None = None  # in token ids

    def __init__(self, layout: Layout, record: dict[str, Any], steps: Steps = ()) -> None:
        self.layout = layout
        self.record = record
        self.steps = steps
        reasoning, content, finish = self.first(layout.reasoning), self.first(layout.content), self.first(layout.finish)
        self.reasoning: str | None = reasoning if type(reasoning) is str else text_of(reasoning)
        self.content: str | None = content if type(content) is str else self._text_of_content(content)
        finish = finish.get("type") if type(finish) is dict else finish
        self.finish: str | None = finish if type(finish) is str else text_of(finish)
        self.ending = _ending(self.finish) if self.finish else ""
        if layout.shape.templated and self.content:
            self._rendered_prompt, self.content = split_rendered(self.content)
        elif (layout.token_ids and not (self.content or self.reasoning)) or self._ids_for_text:
            self._decode()

    def _text_of_content(self, content: Any) -> str | None:
        """A job that is resumed with a mended script may save token ids where it used to save text."""
        if type(content) is list and self._are_ids(content):
            self._ids_for_text = content
            return None
        return text_of(content)

    def _are_ids(self, content: list[Any]) -> bool:
        if self.layout.content == self.layout.token_ids:
            return True
        return len(content) >= _SURELY_IDS and self.layout.holds_texts and looks_like_ids([content])

    def _decode(self) -> None:
        layout, ids = self.layout, self.token_ids
        if ids is None and not layout.content:
            stored = self.first(layout.token_ids)
            self.content = stored if type(stored) is str and not are_written_out([stored]) else None
        if not ids or (self.content is not None and (len(ids) < _FEWEST_IDS or self.tool_calls)):
            return
        self._prompt_ids, answer = split_ids(ids, self.first(layout.mask), self.first(layout.prompt_ids))
        self._answer_length = len(answer)
        self.content = layout.decode(answer, True) if layout.decode else None
        self.is_decoded = self.content is not None
        key = (layout.content if self._ids_for_text else layout.token_ids)[0].text
        if self.content and self._prompt_ids is None and may_begin_with_the_prompt(key):
            self._rendered_prompt, self.content = split_rendered(self.content)

    @property
    def is_undecoded(self) -> bool:
        return self._answer_length is not None and not self.is_decoded

    @property
    def is_foreign(self) -> bool:
        """The record has nothing of a sample, as a header or a summary has not."""
        layout = self.layout
        paths = (*layout.content, *layout.token_ids, *layout.reasoning, *layout.prompt, *layout.id, *layout.finish)
        if self.steps:
            paths = tuple(option for option in paths if option.depth)
        return not (any(option.locate(self.record, self.steps) for option in paths) or self.error)

    @property
    def is_another_event(self) -> bool:
        """It is a step or a log's event that was never meant to hold an answer."""
        events = self.layout.events
        if events is None or not events.is_no_sample(self.record, self.steps, bool(self.content)):
            return False
        return bool(self.content) or not (self.error or self.reasoning or self.finish or self.tool_calls)

    @property
    def may_go_on(self) -> bool:
        """In a log, a reply's thinking may be an event of its own, and only the last one says how it finished."""
        return bool(self.layout.events and self.layout.finish and self.reasoning and not self.finish)

    @property
    def rendered_prompt(self) -> str | None:
        if self._prompt_ids and self._rendered_prompt is None and self.layout.decode:
            self._rendered_prompt = self.layout.decode(self._prompt_ids, False)
        return self._rendered_prompt

    def first(self, options: tuple[Path, ...]) -> Any:
        """The first value that holds something, else the first that is there at all."""
        empty = None
        for option in options:
            value = self.record.get(option.key) if option.key else option.get(self.record, self.steps)
            if value:
                return value
            if empty is None:
                empty = value
        return empty

    @property
    def id(self) -> SampleId:
        for option in self.layout.id:
            value = option.get(self.record, self.steps)
            if value is not None and value != "" and value == value:  # NaN is how pandas says "none"
                if type(value) is float and value.is_integer() and abs(value) < 2**53:
                    return int(value)
                is_plain = type(value) in (str, int) or (type(value) is float and abs(value) < float("inf"))
                return value if is_plain else as_json(value)
        return next((step for step in reversed(self.steps) if type(step) is str), None)

    @property
    def index(self) -> list[Any]:
        return [option.get(self.record, self.steps) for option in self.layout.index]

    @property
    def token_ids(self) -> list[Any] | None:
        ids = self._ids_for_text or self.first(self.layout.token_ids)
        return ids if type(ids) is list else None

    @property
    def tokens(self) -> int | None:
        # One usage figure for several generations is their sum, and says nothing of each.
        for option in self.layout.tokens:
            count: Any = option.get(self.record, self.steps) if option.depth >= self.own_depth else None
            if type(count) is str and count.isdecimal() and len(count) < 10:
                count = int(count)
            if type(count) in (int, float) and 0 <= count < 2**31:  # pandas makes floats of a column with a gap
                return int(count)
        if self._rendered_prompt and self._prompt_ids is None:  # its ids are of the whole conversation
            return None
        if self._answer_length is not None:
            return self._answer_length
        ids = self.token_ids
        return None if ids is None else len(split_ids(ids, self.first(self.layout.mask), None)[1])

    @property
    def tool_calls(self) -> tuple[str, ...]:
        calls = self.first(self.layout.tools)
        return tuple(map(describe_call, calls if type(calls) is list else [calls])) if calls else ()

    @property
    def error(self) -> str | None:
        error = self.first(self.layout.error)
        if error and not _says_none(error):
            while type(error) is dict and (error.get("message") or error.get("error")):
                error = error.get("message") or error.get("error")
            return text_of(error) or "an error was recorded"
        for option in self.layout.status:
            status = option.get(self.record, self.steps)
            if (type(status) is str and status in _FAILED) or (type(status) is int and _is_http_error(option, status)):
                message = self.record.get("message")
                return message if type(message) is str else f"{option.text} is {status}"
        if self.finish is None:
            content = self.content
            may_be_caught = content and len(content) < caught.LONGEST and caught.looks_caught(content)
            is_caught = content and may_be_caught and caught.is_caught(content, self.asked, self._seems_answered)
            return content if is_caught else None
        return f"the finish reason is {self.finish}" if self.ending in _ABORTED else None

    @property
    def _seems_answered(self) -> bool:
        return bool(self.tokens or self.reasoning or self.layout.habits.reports_errors)

    @property
    def earlier_answers(self) -> list[str]:
        """The model's other turns in the record, which its one token count may cover too."""
        own = self.layout.content
        if not (own and "][-1]" in own[0].text):
            return []
        turns = path(_TURN.split(own[0].text)[0]).get(self.record, self.steps)
        is_chat = type(turns) is list and all(type(turn) is dict for turn in turns)
        return [as_json(turn) for turn in turns if turns_of([turn])[0][0] == "assistant"][:-1] if is_chat else []

    @property
    def unparsed(self) -> str:
        """The reply as it came, where the script kept that beside the content."""
        trail = next((trail for own in self.layout.content for trail, _ in own.locate(self.record, self.steps)), ())
        holder: Any = self.record
        for step in trail[:-1]:
            holder = holder[step]
        beside = holder.items() if type(holder) is dict else ()
        return max((text for key, text in beside if type(text) is str and names_a_copy(key)), key=len, default="")

    @property
    def turns(self) -> list[tuple[str, str]]:
        """The conversation that led to this generation."""
        stored = self.first(self.layout.prompt)
        if (self._rendered_prompt or not stored) and self.rendered_prompt and not (stored and self.is_decoded):
            return [("user", self.rendered_prompt)]
        turns = turns_of(stored)
        answers = [at for at, (role, _) in enumerate(turns) if role == "assistant"]
        own = self.turn_among(len(answers))
        return turns if own is None else turns[: answers[own]]

    def turn_among(self, answers: int) -> int | None:
        """Which of that many assistant turns in its stored prompt it is. None if it is kept elsewhere."""
        prompt, content = self.layout.prompt, self.layout.content
        if not (answers and any(own.text.startswith(f"{prompt[0].text}[") for own in content)):
            return None
        is_each_turn = self.steps and "][i]" in content[0].text[len(prompt[0].text) :]
        return min(int(self.steps[-1]), answers - 1) if is_each_turn else answers - 1

    @property
    def prompt(self) -> str | None:
        return last_asked(self.turns)

    @property
    def asked(self) -> str:
        """All that the model was told, without its own earlier turns."""
        if self._asked is None:
            stored = self.first(self.layout.prompt)
            if type(stored) is str and stored:
                self._asked = stored
            elif type(stored) is list and len(stored) > _LONG_CONVERSATION and self.count > 1:
                # Each of its turns may be a sample, and going through all of it for each would take too long.
                ends = turns_of(stored[:2] + stored[-_LONG_CONVERSATION // 2 :])
                self._asked = "\n".join(text for role, text in ends if role != "assistant")
            else:
                self._asked = "\n".join(text for role, text in self.turns if role != "assistant")
        return self._asked

    def was_asked_for(self, marker: str) -> bool:
        """Whether the prompt uses the marker in its own words, rather than as part of a rendered template."""
        asked = [text for role, text in self.turns if role != "assistant" and marker in text]
        return any(not ASSISTANT_HEADER.search(text[-200:]) for text in asked)


def _says_none(error: Any) -> bool:
    """As str(None) does, or an object whose every field is empty."""
    return not any(error.values()) if type(error) is dict else type(error) is str and error.lower() in _NO_ERROR


def _is_http_error(option: Path, status: int) -> bool:
    return 400 <= status < 600 and "status" in option.text  # a matched stop token is a number too


def generations_of(layout: Layout, record: dict[str, Any]) -> list[Generation]:
    """A failed request has no choices, and is a sample all the same. Only a record of no rows has none."""
    if not (layout.per_generation or layout.peers):
        return [Generation(layout, record)]
    found = _of_one_model(layout, record)
    if layout.peers:
        found += [each for peer in layout.peers for each in _of_one_model(peer, record)]
        found = _side_by_side(found, layout.row_depth)
    for number, sample in enumerate(found):
        sample.number, sample.count = number, len(found)
        if number:
            sample.opens_row = sample.steps[: layout.row_depth] != found[number - 1].steps[: layout.row_depth]
    return found


def _of_one_model(layout: Layout, record: dict[str, Any]) -> list[Generation]:
    every = layout.per_generation.every_steps(record) if layout.per_generation else [()]
    found = [Generation(layout, record, steps) for steps in every if len(steps) >= layout.row_depth]
    if layout.is_keyed:
        found = [sample for sample in found if sample.content is not None or not sample.is_foreign]
    for one, other in zip(found, found[1:]):
        shared = next((at for at, pair in enumerate(zip(one.steps, other.steps)) if pair[0] != pair[1]), 0)
        one.own_depth, other.own_depth = max(one.own_depth, shared + 1), shared + 1
    return found


def _side_by_side(samples: list[Generation], row_depth: int) -> list[Generation]:
    """Row by row, and without the models that a row has no place for."""
    rows: dict[Steps, list[Generation]] = {}
    for sample in samples:
        rows.setdefault(sample.steps[:row_depth], []).append(sample)
    kept = []
    for row in rows.values():
        asked = [
            each for each in row if each.error or any(at.locate(each.record, each.steps) for at in each.layout.content)
        ]
        kept += asked or row[:1]
    return kept
