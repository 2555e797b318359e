"""A reply that the script parsed, so that no field is the reply itself: an object, a verdict, or its grounds."""

from __future__ import annotations

from remote_agent.samples.fields import names
from remote_agent.samples.fields.candidates import SHORT, WHOLE_REPLIES, name_weight
from remote_agent.samples.fields.guess import Guesser
from remote_agent.samples.fields.leaves import Leaf

_OF_PARSING = names.PRODUCED | {"parsed", "llm", "analysis", "extracted", "extraction", "classification", "result"}
_BOOKKEEPING = (*names.ID, *names.MODEL, *names.FINISH, *names.ERROR, *names.PROMPT)
_NO_VERDICTS = names.ASKING | names.MATERIAL | names.ASIDE | {"provider", "task", "dataset", "split", "subject", "at"}


def parsed_object(guesser: Guesser, prompt: Leaf | None, after: Leaf | None) -> Leaf | None:
    """An answer that is saved as an object or a number. ``after`` is a text that it must follow, if it is vague."""

    def is_at_the_top(leaf: Leaf) -> bool:
        return not leaf.parent and "[i]" not in leaf.path

    def is_an_answer(leaf: Leaf) -> bool:
        is_sure = names.singular(leaf.name) not in names.DOUBTFUL
        return is_sure and is_at_the_top(leaf) and leaf.holds(dict, int, float, bool)

    def is_a_models(leaf: Leaf) -> bool:
        is_named_so = names.BY_A_MODEL.match(leaf.name) and leaf.own_words[-1] in names.PRODUCED
        return bool(is_named_so) and is_an_answer(leaf) and leaf.holds(dict)

    def is_vague(leaf: Leaf) -> bool:
        follows = after is None or (after.order < leaf.order and not after.parent)
        return is_at_the_top(leaf) and follows and len(guesser.records) > 1 and _is_a_reply(leaf)

    plain = guesser.leaves.get(guesser.best(names.CONTENT, is_an_answer)) if prompt else None
    leaves = guesser.leaves.values()
    return plain or next(filter(is_a_models, leaves), None) or next(filter(is_vague, leaves), None)


def prediction_about(text: Leaf, guesser: Guesser) -> Leaf | None:
    """A "text" is the input where a prediction follows it, even one that is an object or a list of them."""

    def is_structured(value: object) -> bool:
        items = value if isinstance(value, list) else [value]
        return all(type(item) is dict and ("text" in item or "type" not in item) for item in items)

    later = (leaf for leaf in guesser.leaves.values() if leaf.order > text.order and leaf.parent == text.parent)
    predictions = (leaf for leaf in later if leaf.own_words[-1:] in (("prediction",), ("pred",)))
    return next((leaf for leaf in predictions if any(leaf.values) and all(map(is_structured, leaf.values))), None)


def whole_of(part: Leaf, guesser: Guesser) -> Leaf | None:
    """The parsed reply that a text is one field of, where nothing marks that field as the answer of every reply."""
    whole = guesser.leaves.get(part.parent)
    if whole is None or part.tagged_share or len(guesser.records) == 1:
        return None
    if name_weight(part) and not _is_of_one_schema(part, whole):
        return None
    beside = (leaf for leaf in guesser.leaves.values() if leaf.parent == part.parent and leaf is not part)
    has_other_parts = any(leaf.is_prose and not names.MODEL_FAMILY.search(leaf.name) for leaf in beside)
    return whole if has_other_parts and _is_a_reply(whole) and not whole.name.endswith("s") else None


def _is_of_one_schema(part: Leaf, whole: Leaf) -> bool:
    """Many replies lack it, and have several fields of their own instead. A lost answer leaves no others."""
    replies = [value for value in whole.values if type(value) is dict]
    key = part.path[len(whole.path) + 1 :].replace("[i]", "")
    usual = {name for reply in replies if key in reply for name in reply}
    others = [reply for reply in replies if len(reply.keys() - usual) >= 3 and reply.keys().isdisjoint((key, "error"))]
    return part.name not in WHOLE_REPLIES and 5 * len(others) >= len(replies)


def _is_a_reply(leaf: Leaf) -> bool:
    is_named_so = bool(leaf.own_words) and leaf.own_words[-1] in _OF_PARSING
    is_anothers = not leaf.words.isdisjoint(names.NOT_THE_MODELS - {"extracted"} | names.ERRANDS | {"test"})
    return is_named_so and not is_anothers and any(leaf.values) and leaf.holds(dict) and not leaf.is_constant


def grounds_of_a_verdict(guesser: Guesser, texts: list[Leaf]) -> Leaf | None:
    """A job that grades or sorts ``texts`` may save no words of the model's but the reasons for its verdict."""
    leaves = [leaf for leaf in guesser.leaves.values() if not leaf.parent]
    at = next(
        (at for at, leaf in enumerate(leaves) if leaf.name in (*names.GROUNDS, "thought") and leaf.is_prose), None
    )
    if at is None or guesser.finish("") or any(text.order > leaves[at].order for text in texts):
        return None
    last_input = max((text.order for text in texts), default=-1)
    before = [leaf for leaf in leaves[max(0, at - 2) : at] if leaf.order > last_input]
    # After a prompt and the reasoning, a short field is more likely a gold answer than a verdict.
    has_no_prompt = bool(texts) and not guesser.prompt("")
    after = [leaf for leaf in leaves[at + 1 : at + 2] if has_no_prompt or leaf.name == "action"]
    return leaves[at] if any(map(_may_be_a_verdict, (*before, *after))) else None


def bare_verdict(guesser: Guesser, texts: list[Leaf]) -> Leaf | None:
    """A label that shows signs of being a model's. It must follow ``texts``, which are then what was judged."""
    leaves = [leaf for leaf in guesser.leaves.values() if not leaf.parent and "[i]" not in leaf.path]
    last_input = max((text.order for text in texts), default=-1)
    labels = [leaf for leaf in leaves if leaf.order > last_input and leaf.texts and _is_a_label(leaf)]
    for label in labels:
        if any(leaf.words > label.words and leaf.words - label.words <= names.GOLD - {"label"} for leaf in leaves):
            return label
    confidence = next((leaf for leaf in leaves if leaf.name == "confidence"), None)
    if confidence and (rated := [label for label in labels if label.order < confidence.order]):
        return rated[-1]
    if any(text.path != guesser.prompt("") for text in texts) or guesser.best(names.ERROR, _is_always_filled):
        return None
    names_a_model = guesser.model() or any(leaf.own_words[-1:] == ("model",) for leaf in leaves)
    is_from_a_call = guesser.tokens("") or guesser.finish("") or (names_a_model and guesser.id())
    return next((label for label in reversed(labels) if is_from_a_call or names.is_unnamed(label.name)), None)


def _may_be_a_verdict(leaf: Leaf) -> bool:
    is_bookkeeping = leaf.name in _BOOKKEEPING or leaf.own_words[-1:] in (("id",), ("token",), ("timestamp",))
    return leaf.usual_length <= SHORT and leaf.holds(str, int, float, bool) and not is_bookkeeping


def _is_a_label(leaf: Leaf) -> bool:
    is_of_the_task = not leaf.words.isdisjoint(_NO_VERDICTS | names.GOLD - {"label"})
    is_an_attribute = not names.ATTRIBUTES.isdisjoint(leaf.own_words[-1:])
    return _may_be_a_verdict(leaf) and not (is_of_the_task or is_an_attribute or leaf.is_constant)


def _is_always_filled(leaf: Leaf) -> bool:
    return all(leaf.values)
