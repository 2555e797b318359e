"""Finding the answers of several models, or under several conditions, side by side in one record."""

from __future__ import annotations

from remote_agent.samples.fields import names
from remote_agent.samples.fields.candidates import (
    OPINIONS,
    SHORT,
    WHOLE_REPLIES,
    has_its_own_costs,
    is_a_models_choice,
    is_named_after_a_model,
    name_weight,
)
from remote_agent.samples.fields.guess import Guesser
from remote_agent.samples.fields.leaves import Leaf, are_of_a_kind

_MOST_MODELS = 64
_KINDS = names.PRODUCED | (names.ANSWERING - {"chosen", "rejected"}) | frozenset(names.REASONING)


def peers_of(content: Leaf, candidates: list[Leaf], guesser: Guesser) -> list[Leaf]:
    """The content and its peers, in the record's order. ``candidates`` are the texts that may be an answer."""

    def is_a_peer(leaf: Leaf) -> bool:
        if names.is_unnamed(content.name) and not content.parent:  # with no prompt, one of them may be that
            are_answers = guesser.prompt(content.path) or (content.tagged_share and leaf.tagged_share)
            return leaf in candidates and bool(are_answers) and are_of_a_kind(content, leaf)
        if leaf in candidates and (_are_peers(content, leaf) or _are_rivals(content, leaf, guesser)):
            return True
        return bool(leaf.texts) and _are_a_series(content, leaf) and _is_named_as_a_setting(leaf)

    found = [leaf for leaf in guesser.leaves.values() if leaf is content or is_a_peer(leaf)]
    if len(found) > 1 and all(map(_is_only_a_models_name, found)):
        found = [leaf for leaf in candidates if leaf in found or _stands_among(leaf, found)]
    if content not in found[:_MOST_MODELS]:
        return [content]
    kept = [content]
    for leaf in found[:_MOST_MODELS]:
        if leaf is not content and not any(_is_stored_again(leaf, each) for each in kept):
            kept.append(leaf)
    return [leaf for leaf in found if leaf in kept]


def _is_stored_again(one: Leaf, other: Leaf) -> bool:
    """The very same long texts in another part of the record. Those of two models or two runs stand side by side."""
    if one.usual_length <= SHORT or one.parent == other.parent or one.texts != other.texts:
        return False
    difference = one.words ^ other.words
    if names.MODEL_FAMILY.search("_".join(difference)) or not difference.isdisjoint(names.CONDITIONS | {"model"}):
        return False
    is_numbered = all(len(word) == 1 or word.isdigit() for word in difference)
    unlike_keys = sum(ours != theirs for ours, theirs in zip(one.parent.split("."), other.parent.split(".")))
    return not is_numbered and (unlike_keys > 1 or one.words < other.words or other.words < one.words)


def _are_rivals(content: Leaf, other: Leaf, guesser: Guesser) -> bool:
    """Their names have nothing in common, yet each is the answer under one condition."""
    both = (content, other)
    are_conditions = all(names.names_a_condition(leaf.own_words) or is_named_after_a_model(leaf) for leaf in both)
    have_own_costs = all(has_its_own_costs(leaf, guesser) for leaf in both)
    thoughts = {guesser.namesake(leaf, names.REASONING) for leaf in both}
    have_own_thoughts = len(thoughts - {None}) == 2 and content.own_words[-1:] == other.own_words[-1:]
    are_conditions |= all(map(is_a_models_choice, both))
    return content.parent == other.parent and (are_conditions or have_own_costs or have_own_thoughts)


def _are_peers(content: Leaf, other: Leaf) -> bool:
    if other.depth != content.depth or not other.texts:
        return False
    shorter, longer = sorted((content.usual_length, other.usual_length))
    are_labels = longer < 20 and content.parent == other.parent and not names.MODEL_FAMILY.search(other.name)
    are_labels &= not all(WHOLE_REPLIES.intersection(leaf.own_words[-1:]) for leaf in (content, other))
    if are_labels and any(len(word) > 2 for word in content.words ^ other.words):  # two parts of one answer
        return False
    if longer > 12 * shorter + 40 or not _are_named_alike(content, other):
        return False
    # One that was cut from the other is no second answer. Two models may well agree word for word.
    return shorter == longer or shorter < 12 or not (other.is_inside(content) or content.is_inside(other))


def _is_only_a_models_name(leaf: Leaf) -> bool:
    return bool(names.MODEL_FAMILY.search(leaf.name)) and leaf.words.isdisjoint(_KINDS)


def _stands_among(leaf: Leaf, models: list[Leaf]) -> bool:
    """Among columns that are named after models, a text like theirs is that of a model which is less well known."""
    first, lengths = models[0], [each.usual_length for each in models]
    is_as_long = min(lengths) <= 2 * leaf.usual_length <= 4 * max(lengths)
    is_unnamed = not name_weight(leaf) and leaf.words.isdisjoint(OPINIONS | names.WORKINGS | {"note", "comment"})
    return leaf.parent == first.parent and is_as_long and is_unnamed


def _are_named_alike(content: Leaf, other: Leaf) -> bool:
    difference = content.words ^ other.words
    if not difference.isdisjoint(names.COPIES | names.DERIVED | names.ASIDE):
        return False
    if content.parent != other.parent:
        return content.name == other.name
    if {content.name, other.name} == {"chosen", "rejected"} or names.differ_by_a_condition(content.words, other.words):
        return True
    one, another = (names.MODEL_FAMILY.search(leaf.name) for leaf in (content, other))
    if one and another and difference.isdisjoint(_KINDS):
        return True
    if one and another and one[0].strip("_") != another[0].strip("_") and difference.isdisjoint(OPINIONS):
        return True
    parent = names.snake(content.parent.rpartition(".")[2])
    if parent.endswith("s") and parent[:-1] in (*names.CONTENT, "model"):  # "responses": {"small": "…", "large": "…"}
        return difference.isdisjoint(_KINDS)
    shared = set(content.own_words) & set(other.own_words)
    if content.words == other.words:  # "completions" lists what "completion" was chosen from
        return False
    are_both_marked = not (content.words < other.words or other.words < content.words)
    if any(names.MODEL_FAMILY.search(leaf.name) for leaf in (content, other)):
        difference -= {"generated"}  # a second model's answer was added to "generated_answer"
    is_of_a_kind = _are_a_series(content, other) or not shared.isdisjoint(_KINDS | names.COPIES)
    return are_both_marked and is_of_a_kind and difference.isdisjoint(_KINDS)


def _are_a_series(content: Leaf, other: Leaf) -> bool:
    """The names "Tiny-2, greedy" and "Tiny-2, beam" say nothing of an answer, but they begin alike."""
    are_numbered = all(leaf.own_words[1:] and "".join(leaf.own_words[1:]).isdigit() for leaf in (content, other))
    shared = 1 if are_numbered or all(map(_is_named_as_a_setting, (content, other))) else 2
    begin_alike = content.parent == other.parent and content.own_words[:shared] == other.own_words[:shared]
    return begin_alike and not (name_weight(content) or name_weight(other))


def _is_named_as_a_setting(leaf: Leaf) -> bool:
    return "=" in leaf.path or ", " in leaf.path
