"""A sample's length, language, finish and whether it refuses, in 16 bits."""

from __future__ import annotations

import math
from collections import Counter
from typing import Callable, Mapping

from remote_agent.protocol.profile import Counts, Profile
from remote_agent.samples.checks.languages import LANGUAGES, language_of
from remote_agent.samples.checks.refusals import is_refusal
from remote_agent.samples.checks.splitting import Texts

NONE = 0  # a failed request, a bad line, or a text that is not decoded
FINISHES = ("not saved", "stop", "length", "tool call", "other")
STEPS = 4  # of length, for each doubling
_STOPS = ("stop", "end_turn", "eos", "stop_sequence", "completed", "word", "eos_token", "complete")
_FINISH_OF = {"": 0, **dict.fromkeys(_STOPS, 1), **dict.fromkeys(("tool_calls", "tool_use", "function_call"), 3)}
_LANGUAGE_BITS = {language: number << 7 for number, language in enumerate(LANGUAGES)}
_REFUSAL = 1 << 15
_LONGEST_REFUSAL = 3000
assert len(LANGUAGES) <= 32


def traits_of(texts: Texts) -> int:
    answer = texts.answer
    if answer is None and not texts.reasoning:
        return NONE
    finish = 2 if texts.was_cut_off else _FINISH_OF.get(texts.sample.ending, 4)
    if not answer or answer.isspace():
        return 1 | finish << 12
    traits = min(127, 2 + int(STEPS * math.log2(len(answer)))) | _LANGUAGE_BITS[language_of(answer)] | finish << 12
    return traits | _REFUSAL if len(answer) < _LONGEST_REFUSAL and is_refusal(answer) else traits


def length_step(traits: int) -> int:
    return traits & 127


def characters(step: int) -> int:
    """About the middle of that step."""
    return int(float(f"{2 ** ((step - 1.5) / STEPS):.2g}")) if step > 1 else 0


def language(traits: int) -> str:
    return LANGUAGES[traits >> 7 & 31]


def finish(traits: int) -> str:
    return FINISHES[traits >> 12 & 7]


def lacks_a_finish(traits: int) -> bool:
    return traits != NONE and not traits >> 12 & 7


def as_cut_off(traits: int) -> int:
    """For one that lacked a finish."""
    return traits | FINISHES.index("length") << 12


def refuses(traits: int) -> bool:
    return bool(traits & _REFUSAL)


def percentile(counts: Mapping[int, int], share: float) -> int:
    """The length step that so many of those traits are within."""
    left = share * sum(counts.values())
    for traits in sorted(counts, key=length_step):
        left -= counts[traits]
        if left <= 0:
            return length_step(traits)
    return 0


def profile_of(every: Mapping[int, int], commonest: Counts) -> Profile:
    counts = {traits: count for traits, count in every.items() if traits != NONE}

    def by(name_of: Callable[[int], str]) -> Counts:
        totals: Counter[str] = Counter()
        for traits, count in counts.items():
            totals[name_of(traits)] += count
        return tuple(pair for pair in totals.most_common() if pair[0])

    if not counts:
        return Profile()
    written = {traits: count for traits, count in counts.items() if length_step(traits) > 1}
    return Profile(
        answers=sum(counts.values()),
        lengths=tuple(characters(percentile(written, share)) for share in (0.1, 0.5, 0.9)),
        finishes=by(finish),
        languages=by(language),
        refusals=sum(count for traits, count in counts.items() if refuses(traits)),
        commonest=commonest,
    )
