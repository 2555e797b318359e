"""Finding how a generation ended, where the record has no usual key for its finish reason."""

from __future__ import annotations

import re
from typing import Any

from remote_agent.samples.fields import names
from remote_agent.samples.fields.guess import Guesser
from remote_agent.samples.fields.leaves import Leaf, in_step
from remote_agent.samples.fields.paths import Path, Steps, path, split_paths

_USUAL = frozenset(("stop", "length", "end_turn", "max_tokens", "eos", "eos_token", "stop_sequence", "finish"))
_FLAG = re.compile(
    r"(?:(?:response|output|completion|generation|answer|gen)_)?(?:(?:is|was)_)?"
    r"(?:truncated|cut_off|(?:hit|reached)_(?:max|token|length)_?(?:new_)?(?:tokens?|length|len|limit|cap)?)"
)
_FLAGS = {"true": "length", "1": "length", "false": None, "0": None, "": None}


class _CutOffFlag(Path):
    """Reads "hit_max_tokens": true as the finish reason that it stands for."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.key = None  # so that nobody takes the value straight from the record

    def get(self, record: Any, steps: Steps = ()) -> Any:
        value = super().get(record, steps)
        return _FLAGS.get(str(value).lower(), value)


def finish_path(text: str) -> Path:
    return _CutOffFlag(text) if _FLAG.fullmatch(names.snake(text.rpartition(".")[2])) else path(text)


def find_finish(known: str, content: str, guesser: Guesser) -> str:
    """``known`` are the paths that the record's shape has for it. A script may have moved it from there."""
    if any(path(text).locate(record) for text in split_paths(known) for record in guesser.records):
        return known
    if known:
        return f"{known} {guesser.finish('')}".strip()
    if named := guesser.leaves.get(guesser.finish(content)):
        inner = guesser.leaves.get(f"{named.path}.reason")
        return (inner or named).path
    answer = guesser.leaves.get(content)
    beside = [leaf for leaf in guesser.leaves.values() if answer and leaf.parent == answer.parent]
    beside = [leaf for leaf in beside if in_step(leaf, content)]
    reasons = [leaf for leaf in beside if _holds_finish_reasons(leaf)]
    # Before the answer, a flag tells of the input.
    flags = [leaf for leaf in beside if answer and _is_a_flag(leaf) and leaf.order > answer.order]
    found = reasons or flags
    return found[0].path if len(found) == 1 else ""  # of several, it is not known which is this answer's


def _holds_finish_reasons(leaf: Leaf) -> bool:
    is_named_so = not {"finish", "stop", "reason"}.isdisjoint(leaf.own_words)
    is_anothers = not leaf.words.isdisjoint(names.NOT_THE_MODELS | names.JUDGING | set(names.REASONING))
    are_usual = 2 * sum(text.lower() in _USUAL for text in leaf.texts) > len(leaf.texts)
    return is_named_so and are_usual and not is_anothers


def _is_a_flag(leaf: Leaf) -> bool:
    return bool(_FLAG.fullmatch(leaf.name)) and all(str(value).lower() in (*_FLAGS, "none") for value in leaf.values)
