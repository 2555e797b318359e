"""Answers that come again and again: the commonest, and those that different prompts should not share."""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

from remote_agent.protocol.findings import SAME
from remote_agent.protocol.profile import Counts
from remote_agent.protocol.samples import Finding
from remote_agent.samples.checks.json_answers import parse_json
from remote_agent.samples.checks.refusals import is_refusal
from remote_agent.samples.checks.splitting import Texts

_WINDOW = 150  # samples; an answer is remembered for one or two of these
REMEMBERED = 2 * _WINDOW
_MANY_PROMPTS = 4  # after the first
_MANY_WITH_NO_PROMPT = 40  # more than there are likely to be rollouts
_MOST_COUNTED = 2000
_SHOWN = 60  # characters
_ENDS = 120
_FEWEST_WORDS, _FEWEST_WIDE = 7, 14
_A_CHOICE = re.compile(
    r"\b(?:answer|option|choice|label|verdict|rating|score|category|sentiment|class)\b.{0,12}?(?:\bis\b|:|=)|\\boxed|答案",
    re.I,
)
_ABSTAINS = re.compile(
    r"\b(?:do(?:es)? ?n[o']t|cannot|can't|not|no)\b.{0,40}\b(?:know|enough|sufficient|information|mention|context"
    r"|determined?|provided|passage|relevant|errors?|changes?|issues?|entities)\b",
    re.I,
)


def same_answer(texts: Texts) -> Finding:
    answer = texts.answer or ""
    return texts.in_answer(SAME, f"other prompts near it got this very answer: {answer.strip()[:60]!r}", 0, len(answer))


class _Recurrence(NamedTuple):
    hashed: int  # the whole answer
    prompts: set[int]  # what has been answered with it since it was first seen


class Repeats:
    def __init__(self) -> None:
        # By an answer's length and ends, so that a long one is gone through only if it may be a finding.
        self._now: dict[int, _Recurrence | None] = {}
        self._before: dict[int, _Recurrence | None] = {}
        self._left = _WINDOW
        self.counts: Counter[str] = Counter()

    def go_on_from(self, other: Repeats) -> None:
        """It remembers the answers that the other has lately seen, and keeps its own counts."""
        self._now, self._before, self._left = other._now, other._before, other._left

    def is_one_of_many(self, texts: Texts) -> bool:
        answer, sample = texts.answer, texts.sample
        if not answer or answer.isspace():
            return False
        self._left -= 1
        if not self._left:
            self._before, self._now, self._left = self._now, {}, _WINDOW
        key = hash((len(answer), answer[:_ENDS], answer[-_ENDS:]))
        if key not in self._now and key not in self._before:
            self._now[key] = None
            return False
        seen = self._now.get(key) or self._before.get(key)
        is_usual = sample.layout.habits.repeats_answers
        hashed = 0 if is_usual else hash(answer)
        if seen is None:
            self._count(answer, 2)
        elif seen.hashed == hashed:
            self._count(answer, 1)
        if seen is None or seen.hashed != hashed:
            seen = _Recurrence(hashed, set())
        self._now[key] = seen
        if is_usual:
            return False
        enough = _MANY_PROMPTS if sample.asked else _MANY_WITH_NO_PROMPT
        if len(seen.prompts) < enough:
            seen.prompts.add(hash(sample.asked or str(sample.id or (self._left, len(self._before)))))
        return len(seen.prompts) >= enough and not _may_rightly_recur(answer, texts)

    def _count(self, answer: str, times: int) -> None:
        self.counts[answer if len(answer) <= _SHOWN else f"{answer[:_SHOWN]}…"] += times
        if len(self.counts) > _MOST_COUNTED:
            self.counts = Counter(dict(self.counts.most_common(_MOST_COUNTED // 10)))

    @property
    def commonest(self) -> Counts:
        return tuple((" ".join(text.split()), count) for text, count in self.counts.most_common(3))


def _may_rightly_recur(answer: str, texts: Texts) -> bool:
    """A label, a number or another closed choice; a refusal; or words that the prompt gave it to say."""
    answer = answer.strip()
    wide = (len(answer.encode("utf-8", "replace")) - len(answer)) // 2
    words = 0 if len(answer) < 2 * _FEWEST_WORDS else len(re.findall(r"[^\W\d_]{2,}", answer[:400]))
    if (words < _FEWEST_WORDS and wide < _FEWEST_WIDE) or texts.sample.tool_calls or "<tool_call>" in answer:
        return True
    if len(answer) < 300 and _is_a_short_form(answer):
        return True
    return is_refusal(answer) or answer.rstrip(".").lower() in texts.sample.asked.lower()


def _is_a_short_form(answer: str) -> bool:
    try:
        parse_json(answer)
    except ValueError:
        return len(answer) < 160 and bool(_A_CHOICE.search(answer) or _ABSTAINS.search(answer))
    return True
