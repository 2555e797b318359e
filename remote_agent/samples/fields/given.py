"""Telling the texts that a task came with, its input and its reference, from those that a model may have written."""

from __future__ import annotations

from remote_agent.samples.fields import names
from remote_agent.samples.fields.leaves import Leaf

_SURELY_GOLD = names.GOLD - {"target", "label", "correct", "incorrect", "true", "right"}
_OF_THE_TASK = (
    names.GOLD
    | names.MATERIAL
    | {"citation", "test", "original", "orig", "source", "human", "example", "dataset", "key"}
)
_OF_A_MODEL = names.PRODUCED | names.WORKINGS | names.JUDGING | frozenset(names.REASONING)
_FEWEST_TEXTS = 6  # in which repeats are no accident


def is_given(leaf: Leaf, content: Leaf | None, prompt: Leaf | None) -> bool:
    """Whether it plainly is. ``content`` is the answer, if that is surely a model's."""
    if leaf.tagged_share or _names_a_model(leaf):
        return False
    if leaf.name == "original_answer" and not (content and _says_it_is_a_models(content)):  # it may be a first try
        return False
    if _is_named_as_the_tasks(leaf) or _was_looked_up(leaf) or (prompt and leaf.is_inside(prompt)):
        return True
    if content is None:
        return False
    if (
        leaf.name in ("answer", "answers", "solution")
        and _says_it_is_a_models(content)
        and leaf.parent == content.parent
    ):
        return True
    if leaf.order > content.order:  # fields are added in order
        return False
    if leaf.name == "output":  # as in Alpaca's data, to which a script adds its own field
        return _says_it_is_a_models(content)
    if not leaf.words.isdisjoint(_OF_A_MODEL | names.COPIES):
        return False
    if leaf.name in names.DOUBTFUL and leaf.parent in ("", content.parent):
        is_outranked = leaf.parent == content.parent or not content.words.isdisjoint(names.PRODUCED - {"output"})
        return is_outranked and content.words.isdisjoint(names.CONDITIONS)  # beside "rag_answer", it may be a run's
    is_of_the_question = leaf.order < prompt.order if prompt else _stands_for_the_prompt(leaf, content)
    return is_of_the_question or _is_shared_by_answers(leaf, content)


def _stands_for_the_prompt(leaf: Leaf, content: Leaf) -> bool:
    """It asks, or it is what the answer sums up or translates. Any other text may be a model's earlier one."""
    is_a_source = not content.words.isdisjoint(("summary", "translation")) and leaf.usual_length >= content.usual_length
    return leaf.words.isdisjoint(names.ANSWERING) and (leaf.asks or is_a_source)


def _says_it_is_a_models(content: Leaf) -> bool:
    return not content.words.isdisjoint(names.PREDICTED | {"model", "llm", "generated"})


def _names_a_model(leaf: Leaf) -> bool:
    is_material = bool(leaf.own_words) and leaf.own_words[-1] in names.MATERIAL
    return not is_material and ("model" in leaf.words or bool(names.MODEL_FAMILY.search(names.snake(leaf.path))))


def _is_named_as_the_tasks(leaf: Leaf) -> bool:
    """A "target_response" may be that of the model under attack, and an "original_response" its first try."""
    if not leaf.words.isdisjoint(names.JUDGING):
        return False
    if leaf.own_words[:1] in (("train",), ("training",)):
        return True
    return not leaf.words.isdisjoint(_OF_THE_TASK if leaf.words.isdisjoint(_OF_A_MODEL) else _SURELY_GOLD)


def _was_looked_up(leaf: Leaf) -> bool:
    """By a search or a tool. What a tool was called with is the model's."""
    is_returned = leaf.own_words[-1:] in (("output",), ("result",), ("response",)) and "tool" in leaf.words
    is_found = "[i]" in leaf.parent and not leaf.words.isdisjoint(("search", "hit", "retrieval"))
    return is_returned or leaf.name == "observation" or (is_found and leaf.words.isdisjoint(_OF_A_MODEL))


def _is_shared_by_answers(leaf: Leaf, content: Leaf) -> bool:
    """The same text stands before different answers, as it does where a question is asked several times."""
    texts, answers = len(set(leaf.texts)), len(set(content.texts))
    return len(leaf.texts) >= _FEWEST_TEXTS and 2 * texts <= min(len(leaf.texts), answers)
