"""Whether two stretches of a file were asked different kinds of thing, as in a file that is sorted by subject."""

from __future__ import annotations

from typing import NamedTuple

from remote_agent.patterns import compile_later
from remote_agent.samples.fields.generation import Generation

_WORD = compile_later(r"[^\W\d_\u3040-\u9fff]{2,}|[\u3040-\u9fff]{2}")
_LONGEST = 1500  # characters from each end of a prompt
_FEWEST = 10
_TOLD_APART = 0.72  # of the prompts, by their nearest neighbours. Chance is a half


class Asked(NamedTuple):
    words: frozenset[str]
    length: int
    labels: tuple[str, ...]


def asked_in(sample: Generation) -> Asked:
    prompt = sample.asked
    words = _WORD.findall(f"{prompt[:_LONGEST]} {prompt[_LONGEST:][-_LONGEST:]}".lower())
    labels = (*sample.index, sample.first(sample.layout.model), sample.layout.fields.get("content"))
    return Asked(frozenset(words), len(prompt), tuple(map(str, labels)))


def differ(before: list[Asked], after: list[Asked]) -> bool:
    """Also where the prompts were not saved or are too few, since then nothing shows that they stayed alike."""
    if min(sum(bool(each.length) for each in some) for some in (before, after)) < _FEWEST:
        return True
    shorter, longer = sorted(sorted(each.length for each in some)[len(some) // 2] for some in (before, after))
    return longer > 1.5 * shorter + 20 or _have_other_labels(before, after) or _have_other_words(before, after)


def _have_other_labels(before: list[Asked], after: list[Asked]) -> bool:
    """Such as a subject, a model or a temperature. A label that is new in every row, such as a seed, says nothing."""
    for old, new in zip(zip(*(each.labels for each in before)), zip(*(each.labels for each in after))):
        is_a_label = 2 * len({*old, *new}) <= len(old) + len(new)
        if is_a_label and 2 * sum(label not in old for label in new) > len(new):
            return True
    return False


def _have_other_words(before: list[Asked], after: list[Asked]) -> bool:
    every = [(each.words, False) for each in before] + [(each.words, True) for each in after]
    shared = frozenset.intersection(*(words for words, _ in every))
    every = [(words - shared, is_after) for words, is_after in every]
    right = 0.0
    for place, (words, is_after) in enumerate(every):
        others = every[:place] + every[place + 1 :]
        likeness = [len(words & theirs) / (len(words | theirs) or 1) for theirs, _ in others]
        nearest = [side for (_, side), own in zip(others, likeness) if own == max(likeness)]
        right += nearest.count(is_after) / len(nearest)
    return right >= _TOLD_APART * len(every)
