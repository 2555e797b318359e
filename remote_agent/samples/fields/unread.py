"""Naming the texts of a record that no check looks at: all that a model may have written."""

from __future__ import annotations

import re
from typing import Iterator, Sequence

from remote_agent.protocol import remedies
from remote_agent.samples.fields import names
from remote_agent.samples.fields.candidates import WHOLE_REPLIES
from remote_agent.samples.fields.given import is_given
from remote_agent.samples.fields.guess import Guesser
from remote_agent.samples.fields.leaves import Leaf
from remote_agent.samples.fields.paths import path, split_paths
from remote_agent.samples.fields.shapes import Shape
from remote_agent.samples.fields.unnamed_ids import are_written_out, ids_of_another_text
from remote_agent.samples.fields.values import is_message, role_of, text_of

_LONG, _A_SENTENCE, _A_PHRASE = 200, 40, 12  # characters
_MOST_NAMED = 8
_OF_THE_RECORD = frozenset(("option", "choice", "title", "topic", "subject"))
_COMPARED = 24
_IMAGE = re.compile(r"data:image/\w+;base64,|(?:iVBORw0KGgo|/9j/)[\w+/]{100}")
_PACKED_REPLY = re.compile(
    r"""ChatCompletion\(id=|\{\s*["']id["']: *["'](?:(?:chat)?cmpl-|msg_|resp_)"""
    r"""|(?s:\{.{0,300}?["']choices["']: *\[\s*\{.{0,200}?["'](?:message|finish_reason)["']:)"""
)


def unread_texts(guesser: Guesser, shapes: tuple[Shape, ...], is_sure: bool) -> Iterator[str]:
    """Their paths, but for the input, the reference and copies. ``is_sure`` if the content is surely a model's."""
    content = _leaf_of(guesser, shapes[0].content)
    prompt = _leaf_of(guesser, shapes[0].prompt)
    used = {text for shape in shapes for field in (shape.prompt, shape.error) for text in split_paths(field)}
    if prompt and prompt.name in names.CONTENT and not is_sure:  # a "text" may as well be the model's
        used.discard(prompt.path)
        prompt = None
    checked = [text for shape in shapes for field in (shape.content, shape.reasoning) for text in split_paths(field)]
    used.update(checked)
    checked_texts = [each.texts for text in checked if (each := guesser.leaves.get(text)) and each.texts]
    for leaf in guesser.leaves.values():
        is_used = any(leaf.path == text or leaf.path.startswith((f"{text}.", f"{text}[")) for text in used)
        if is_used or not leaf.words.isdisjoint(names.ASKING):
            continue
        texts = {number: _text_in(value, leaf) for number, value in leaf.first_in.items()}
        shortest = _shortest_named(leaf, content, is_sure)
        long = [(number, text) for number, text in texts.items() if len(text) >= shortest][:_COMPARED]
        if not long or _holds_what_is_checked(leaf, checked) or leaf.texts in checked_texts:
            continue
        if is_given(leaf, content if is_sure else None, prompt) and not _is_another_block(leaf, checked):
            continue
        copies = sum(_is_a_copy(text, [path(each).get(guesser.records[n]) for each in checked]) for n, text in long)
        if 2 * copies <= len(long):
            yield leaf.path
    if content and not is_sure:
        yield from ids_of_another_text(guesser, content)


def added_to_a_reply(guesser: Guesser, shapes: tuple[Shape, ...]) -> Iterator[str]:
    """Where the record is a provider's reply, the answers that a script put beside the provider's own fields."""
    own = {path(text).top for text in split_paths(f"{shapes[0].content} {shapes[0].reasoning}")}
    for text in unread_texts(guesser, shapes, is_sure=True):
        leaf = guesser.leaves[text]
        is_a_models = leaf.tagged_share or _is_named_as_a_reply(leaf) or _is_named_as_a_models(leaf)
        if is_a_models and path(text).top not in own:
            yield text


def in_words(paths: Sequence[str]) -> str:
    listing = ", ".join(text[:80] for text in paths[:_MOST_NAMED])
    more = f" and {len(paths) - _MOST_NAMED} more" if paths[_MOST_NAMED:] else ""
    return f"the text in {listing}{more} ({remedies.READ_ANOTHER_FIELD})"


def _shortest_named(leaf: Leaf, content: Leaf | None, is_sure: bool) -> int:
    """The more that speaks for a model having written it, the shorter a text that is named."""
    if _is_named_as_a_reply(leaf) or _is_another_of_its_kind(leaf, content):
        return 1
    if not is_sure and leaf.own_words[-1:] == ("result",) and not leaf.is_a_label:
        return 1
    if _is_named_as_a_models(leaf) or (not is_sure and _is_named_like(leaf, content)):
        return _A_PHRASE if leaf.is_prose else _A_SENTENCE
    return _A_PHRASE if _are_sentences(leaf) else _LONG


def _is_named_as_a_reply(leaf: Leaf) -> bool:
    """As "second_response" and "claude_answer" are."""
    last = leaf.own_words[-1:]
    is_a_models = bool(names.MODEL_FAMILY.search(leaf.name)) and not names.ANSWERING.isdisjoint(last)
    is_made_from_one = not leaf.words.isdisjoint(names.NOT_THE_MODELS | names.DERIVED)
    are_words = any(map(str.isalpha, "".join(leaf.texts[:_COMPARED])))
    return (is_a_models or not WHOLE_REPLIES.isdisjoint(last)) and are_words and not is_made_from_one


def _is_another_of_its_kind(leaf: Leaf, content: Leaf | None) -> bool:
    """As "tuned_answer" is beside "plain_answer"."""
    if content is None or leaf.parent != content.parent or min(len(leaf.own_words), len(content.own_words)) < 2:
        return False
    is_alike = leaf.own_words[-1] == content.own_words[-1] and leaf.own_words[-1] in names.ANSWERING | names.PRODUCED
    return is_alike and leaf.words.isdisjoint(names.NOT_THE_MODELS | names.DERIVED | names.PREDICTED)


def _are_sentences(leaf: Leaf) -> bool:
    """A label or a script's message comes again and again, and a title or a path has few words in lower case."""
    texts = leaf.texts[:_COMPARED]
    is_of_the_record = not (names.ATTRIBUTES - {"reason"} | _OF_THE_RECORD).isdisjoint(leaf.own_words[-1:])
    return (
        2 * len(set(texts)) > len(texts) and 2 * sum(map(_is_a_sentence, texts)) > len(texts) and not is_of_the_record
    )


def _is_a_sentence(text: str) -> bool:
    words = text.split()
    is_unspaced = len(text) > 12 and len(text.encode("utf-8", "replace")) > 2 * len(text)
    return is_unspaced or (len(words) >= 4 and 2 * sum(map(str.islower, words)) >= len(words))


def packed_replies(records: list[dict[str, object]], answer: str) -> Iterator[str]:
    """A server's whole reply that was saved as one string is checked only as that string. So are token ids."""
    texts = [path(answer).get(record) for record in records[:_COMPARED]] if answer else []
    if any(type(text) is str and _PACKED_REPLY.match(text) for text in texts):
        yield f"the fields of the replies in {answer}, each of which was saved as one string"
    if are_written_out(texts):
        yield f"the text of the token ids in {answer}, which were saved as one string and not as a list"


def _leaf_of(guesser: Guesser, field: str) -> Leaf | None:
    return next((guesser.leaves[text] for text in split_paths(field) if text in guesser.leaves), None)


def _holds_what_is_checked(leaf: Leaf, checked: list[str]) -> bool:
    return any(text.startswith(f"{leaf.path}[") for text in checked)


def _is_another_block(leaf: Leaf, checked: list[str]) -> bool:
    """It is in the list of blocks that make the answer, whatever that list is called."""
    blocks = leaf.parent.replace("[i]", "[*]")
    return (
        blocks != leaf.parent
        and any(text.startswith(f"{blocks}.") for text in checked)
        and (leaf.path.replace("[i]", "[*]") not in checked)
        and names.MATERIAL.isdisjoint(leaf.own_words)
    )


def _is_named_as_a_models(leaf: Leaf) -> bool:
    is_of_a_text = not leaf.own_words or leaf.own_words[-1] not in names.ATTRIBUTES
    is_made_from_one = not leaf.words.isdisjoint(names.NOT_THE_MODELS | names.DERIVED)
    return not names.PRODUCED.isdisjoint(leaf.own_words) and is_of_a_text and not is_made_from_one


def _is_named_like(leaf: Leaf, content: Leaf | None) -> bool:
    """As "speed_note" is like "route_note": there was little reason to read the one and not the other."""
    if content is None or len(content.own_words) < 2 or content.own_words[-1] in names.ANSWERING:
        return False
    return leaf.own_words[-1:] == content.own_words[-1:]


def _text_in(value: object, leaf: Leaf) -> str:
    if isinstance(value, list) and "[i]" in leaf.path and all(type(item) is str for item in value):
        return str(max(value, key=len, default=""))  # a list within a list has no leaf for its items
    if isinstance(value, list):  # of a conversation, only what the model said
        said = [turn.get("content") for turn in value if is_message(turn) and role_of(turn) == "assistant"]
        return (text_of(said[-1]) or "") if said else ""
    return value if isinstance(value, str) and not _IMAGE.match(value) else ""


def _is_a_copy(text: str, values: list[object]) -> bool:
    """Part of a checked text, or little more than those texts together."""
    parts = [part.strip() for part in map(text_of, values) if part]
    if any(text.strip() in part or (len(text) < _A_SENTENCE and text.lower() in part.lower()) for part in parts):
        return True
    held = sum(len(part) for part in set(parts) if part in text)
    return held > 0 and len(text) <= 1.1 * held + 60
