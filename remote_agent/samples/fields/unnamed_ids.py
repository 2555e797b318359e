"""Knowing token ids by their values, where their key does not say what they are."""

from __future__ import annotations

import re
from typing import Any, Iterator

from remote_agent.samples.fields import names
from remote_agent.samples.fields.guess import Guesser
from remote_agent.samples.fields.leaves import Leaf

_FEWEST = 6  # in a usual list
_HIGHEST_LABEL = 127  # classes, digits and scores stay under this, and no vocabulary does
_COMPARED = 24
_WRITTEN_OUT = re.compile(r"\[?\d{1,7}(?:,? \d{1,7}|,\d{1,7}){15,}\]?")
_OF_SOMETHING_ELSE = (
    names.NOT_THE_MODELS
    | names.ASKING
    | names.MATERIAL
    | (names.ATTRIBUTES - {"id", "token"})
    | {"mask", "offset", "position", "index", "indice", "rank", "span", "box", "bbox"}
)


def looks_like_ids(values: list[Any]) -> bool:
    """Lists of whole numbers from a wide range, in no order."""
    lists = [value for value in values if type(value) is list and value][:_COMPARED]
    if not lists or any(type(item) is not int or item < 0 for each in lists for item in each):
        return False
    likely = [each for each in lists if len(each) >= _FEWEST and sorted(each) not in (each, each[::-1])]
    return 2 * len(likely) > len(lists) and max(map(max, likely)) > _HIGHEST_LABEL


def are_written_out(values: list[Any]) -> bool:
    """Whether most are strings that each hold a list of token ids."""
    texts = [value for value in values[:_COMPARED] if type(value) is str and value]
    lists = [list(map(int, re.findall(r"\d+", text))) for text in texts if _WRITTEN_OUT.fullmatch(text)]
    return 2 * len(lists) > len(texts) and looks_like_ids(lists)


def candidates_for_ids(guesser: Guesser) -> list[Leaf]:
    """Those that may be an answer's, the likeliest first."""
    leaves = (leaf for leaf in guesser.leaves.values() if leaf.words.isdisjoint(_OF_SOMETHING_ELSE))
    found = [leaf for leaf in leaves if looks_like_ids(leaf.values)]
    return sorted(found, key=lambda leaf: not is_named_as_produced(leaf))


def is_named_as_produced(leaf: Leaf) -> bool:
    return not leaf.words.isdisjoint(names.PRODUCED | {"sampled"})


def ids_of_another_text(guesser: Guesser, content: Leaf) -> Iterator[str]:
    """The paths of token ids that may be an answer, and are not those of the content."""
    for leaf in candidates_for_ids(guesser):
        if is_named_as_produced(leaf) and not _may_spell(leaf, content):
            yield leaf.path


def _may_spell(ids: Leaf, content: Leaf) -> bool:
    """A text's own ids grow with it, by a few characters for each."""
    pairs = ((value, content.first_in.get(number)) for number, value in ids.first_in.items())
    ratios = sorted(len(text) / len(each) for each, text in pairs if type(each) is list and each and type(text) is str)
    if not ratios:
        return False
    usual = ratios[len(ratios) // 2]
    return 0.7 <= usual <= 8 and 5 * sum(usual / 2 <= ratio <= usual * 2 for ratio in ratios) >= 4 * len(ratios)
