"""Settling, from a file's first records, how all of it is read."""

from __future__ import annotations

import functools
from typing import Any, Iterable, NamedTuple

from remote_agent.protocol import remedies
from remote_agent.protocol.samples import Reading
from remote_agent.protocol.session import Refusal
from remote_agent.samples.fields import names
from remote_agent.samples.fields.columns import find_columns, find_positions
from remote_agent.samples.fields.extracts import is_an_extract, may_be_blank
from remote_agent.samples.fields.guess import Guesser
from remote_agent.samples.fields.late_texts import LateTexts
from remote_agent.samples.fields.layout import Layout
from remote_agent.samples.fields.leaves import Leaf
from remote_agent.samples.fields.nesting import Collection, largest_collections
from remote_agent.samples.fields.paths import join, path, split_paths, under
from remote_agent.samples.fields.recognising import Recognised, rebase, recognise
from remote_agent.samples.fields.shapes import PATH_FIELDS, REPLIES, Shape
from remote_agent.samples.fields.unread import added_to_a_reply, in_words, packed_replies, unread_texts

_DEEPEST = 3  # collections within collections
_WRAPPER = "output"  # the key under which a bare text or conversation is looked at
_SOURCES = ("content", "text")
_REPLY_NAMES = frozenset(shape.name for shape in REPLIES)


class _Found(NamedTuple):
    recognised: Recognised
    unread: tuple[str, ...] = ()
    base: str = ""  # of the inner records that the shapes were found in
    is_keyed: bool = False
    content: Leaf | None = None  # where it was guessed

    @property
    def shape(self) -> Shape:
        return self.recognised.shapes[0]

    @property
    def answers(self) -> list[str]:
        """The path of each model's."""
        return [next(iter(split_paths(shape.content or shape.token_ids)), "") for shape in self.recognised.shapes]

    @property
    def answer(self) -> str:
        return self.answers[0]

    @property
    def certainty(self) -> int:
        if not self.answer:
            return 0
        return 1 if self.recognised.is_last_resort else 2 if self.recognised.is_doubtful else 3


def settle(records: list[dict[str, Any]], reading: Reading) -> Layout:
    """Raises a Refusal, which lists the keys seen, if no field can be the content."""
    guesser = Guesser(records)
    chosen = {name: _quote_spaces(text) for name, text in reading.fields}
    found = _find_in_columns(records, chosen) or _find(guesser, chosen)
    shape, recognised = found.shape, found.recognised
    if "content" in chosen and not any(path(found.answer).locate(record) for record in records):
        raise Refusal(f"no record has {chosen['content']}. The keys seen are: {_listing(guesser)}")
    if not (found.answer or _has_errors(shape, records)):
        raise Refusal(
            f"no content field was found. {remedies.CHOOSE_THE_CONTENT}. The keys seen are: {_listing(guesser)}"
        )
    layout, *peers = (
        Layout(shape, records, reading.expect_reasoning, recognised.is_doubtful) for shape in recognised.shapes
    )
    layout.peers = tuple(peers)
    for each in (layout, *peers) if found.base else ():
        each.nest(records, path(found.base).depth, found.is_keyed)
    layout.is_last_resort = recognised.is_last_resort
    if found.content:
        for each in (layout, *peers):
            each.is_an_extract = not each.wants_reasoning and is_an_extract(found.content, recognised.is_last_resort)
            each.may_be_blank = may_be_blank(found.content, recognised.is_last_resort, bool(found.unread))
    if not (recognised.is_known or found.is_keyed):
        layout.late_texts = LateTexts(records, recognised.shapes, recognised.is_sure, found.unread)
    layout.unchecked = (*_in_words(found), *packed_replies(records, found.answer))
    return layout


def _has_errors(shape: Shape, records: list[dict[str, Any]]) -> bool:
    return any(path(text).get(record) for text in split_paths(shape.error) for record in records)


def _find_in_columns(records: list[dict[str, Any]], chosen: dict[str, str]) -> _Found | None:
    columns = find_positions(records) or (find_columns(records[0]) if len(records) == 1 else None)
    is_chosen_in_the_whole = any("[i]" in text or text.startswith(f"{names.BARE}[") for text in chosen.values())
    if not (columns and columns.rows) or is_chosen_in_the_whole:
        return None
    inner = _find(Guesser(columns.rows), chosen, _DEEPEST)
    shapes = tuple(map(columns.placed, inner.recognised.shapes))
    unread = tuple(map(columns.in_the_whole, inner.unread))
    found = _Found(inner.recognised._replace(shapes=shapes), unread, content=inner.content)
    base = found.answer.partition("[i]")[0] + "[i]" if "[i]" in found.answer else ""
    return found._replace(base=base, is_keyed=columns.is_keyed) if found.answer else None


def _find(guesser: Guesser, chosen: dict[str, str], depth: int = 0) -> _Found:
    """In the records themselves, unless the answers lie in records inside them."""
    recognised = recognise(guesser, chosen)
    outer = _Found(recognised)
    is_there = "content" in chosen and any(path(chosen["content"]).locate(record) for record in guesser.records)
    if not (recognised.is_known or is_there or depth == _DEEPEST):
        if "content" in chosen:
            outer = _Found(Recognised((Shape("chosen"),)))
        if inner := _find_inside(guesser, chosen, outer, depth):
            return inner
    found = _Found(recognised, tuple(_unread(guesser, recognised)))
    guessed = split_paths(found.shape.content) if found.shape.name == "guessed" else []
    return found._replace(content=next((guesser.leaves[text] for text in guessed if text in guesser.leaves), None))


def _unread(guesser: Guesser, recognised: Recognised) -> Iterable[str]:
    if not recognised.is_known:
        return unread_texts(guesser, recognised.shapes, recognised.is_sure)
    return added_to_a_reply(guesser, recognised.shapes) if recognised.shapes[0].name in _REPLY_NAMES else ()


def _find_inside(guesser: Guesser, chosen: dict[str, str], outer: _Found, depth: int) -> _Found | None:
    is_one_document = len(guesser.records) == 1
    # Questions and answers about a bare "content" or "text" were made from it.
    may_be_a_source = outer.answer in _SOURCES and not _is_answer_like(outer.shape)
    if outer.certainty == 3 and not (is_one_document or may_be_a_source or "." in outer.answer or "[" in outer.answer):
        return None
    best = None
    failures = None  # rows with no answer, which are the samples if there are no others
    for collection in largest_collections(guesser.records):
        holder = collection.base.partition("[i]")[0]
        holds_the_guess = not holder or all(text.startswith((f"{holder}.", f"{holder}[")) for text in outer.answers)
        holds_the_guess &= not outer.answer.startswith(f"{holder}[*]")  # its items are the blocks of one answer
        inner = _find_in_collection(collection, chosen, depth)
        if not (failures or inner.answer or outer.answer) and _has_errors(inner.shape, guesser.records):
            failures = inner
        if outer.answer and not (holds_the_guess or is_one_document) and _are_settings(collection, inner):
            continue
        if not holds_the_guess and _is_incidental(inner, holder, outer, guesser):
            continue
        is_better = inner.certainty > outer.certainty or (holds_the_guess and inner.certainty == outer.certainty)
        is_better |= is_one_document and collection.share > 0.9 and inner.certainty > 1 and not outer.shape.reasoning
        is_better |= holds_the_guess and collection.has_many_keys  # a guess among them would drop the other rows
        is_better |= is_one_document and outer.answer == "summary" and inner.certainty > 1 and bool(inner.shape.prompt)
        is_better |= may_be_a_source and inner.certainty > 1 and bool(inner.shape.prompt)
        is_better &= outer.shape.name not in _REPLY_NAMES or inner.shape.name != "guessed"
        if inner.certainty and is_better and (best is None or inner.certainty > best.certainty):
            best = inner
    best = best or failures
    if best is None:
        return None
    shapes = tuple(_with_outer_fields(shape, guesser, best.base) for shape in best.recognised.shapes)
    holder = best.base.partition("[i]")[0]
    unread = unread_texts(guesser, shapes, best.recognised.is_sure)
    beside = [text for text in unread if holder and not text.startswith(holder)]
    return best._replace(recognised=best.recognised._replace(shapes=shapes), unread=(*best.unread, *beside))


def _is_incidental(inner: _Found, holder: str, outer: _Found, guesser: Guesser) -> bool:
    """A record that has its question and its answer may also list what was looked up or done on the way."""
    answer = guesser.leaves.get(outer.answer)
    if not (answer and answer.usual_length and outer.certainty > 1) or answer.name in _SOURCES:
        return False
    has_its_question = bool(outer.shape.prompt) and "[i]" not in outer.shape.prompt
    is_a_passage = inner.answer in (f"{holder}[i].{name}" for name in _SOURCES)
    are_graded_rows = bool(inner.shape.prompt) and not names.JUDGING.isdisjoint(names.words_of(holder))
    return has_its_question and not are_graded_rows and (names.holds_no_answers(holder) or is_a_passage)


def _are_settings(collection: Collection, inner: _Found) -> bool:
    """They are a tool's arguments, a question's options, or single words under changing keys."""
    are_words = all(type(item) is str and " " not in item for item in collection.items)
    return are_words or not (names.ARGUMENTS | {"option"}).isdisjoint(names.words_of(inner.answer))


def _is_answer_like(shape: Shape) -> bool:
    has_own_prompt = shape.prompt and "[i]" not in shape.prompt
    return bool(has_own_prompt or shape.reasoning or shape.finish or shape.tokens)


def _find_in_collection(collection: Collection, chosen: dict[str, str], depth: int) -> _Found:
    is_bare = not any(type(item) is dict for item in collection.items)
    records = [{_WRAPPER: item} for item in collection.items] if is_bare else collection.items
    inner = _find(Guesser(records), chosen, depth + 1)
    if "content" in chosen and not any(path(inner.answer).locate(record) for record in records):
        return _Found(Recognised((Shape("chosen"),)))
    shapes = [rebase(shape, collection.base) for shape in inner.recognised.shapes]
    recognised = inner.recognised
    if is_bare:
        shapes = [_unwrapped(shape, collection.base) for shape in shapes]
        recognised = recognised._replace(is_doubtful=shapes[0].name == "guessed")
    return _Found(
        recognised._replace(shapes=tuple(shapes)),
        tuple(under(collection.base, text) for text in inner.unread),
        under(collection.base, inner.base),
        collection.is_keyed or inner.is_keyed,
        None if is_bare else inner.content,
    )


def _unwrapped(shape: Shape, base: str) -> Shape:
    paths = {name: getattr(shape, name).replace(under(base, _WRAPPER), base) for name in PATH_FIELDS}
    return shape._replace(**paths)


def _with_outer_fields(shape: Shape, guesser: Guesser, base: str) -> Shape:
    """The record round the answers may hold their one prompt, id and model, or say that the request failed."""

    def outer(text: str) -> str:
        holder = base.partition("[i]")[0]
        return text if holder and not text.startswith((f"{holder}.", f"{holder}[")) else ""

    is_one_document = len(guesser.records) == 1
    prompt, own_id = outer(guesser.prompt("")), outer(guesser.id())
    if is_one_document:
        return shape._replace(
            prompt=shape.prompt or prompt, id=shape.id or own_id, model=shape.model or outer(guesser.model())
        )
    return shape._replace(
        prompt=(f"{shape.prompt} {prompt}" if prompt in _SOURCES else f"{prompt} {shape.prompt}").strip(),
        id=own_id or shape.id,
        variant=guesser.index(own_id, base) if own_id else shape.variant,
        model=shape.model or outer(guesser.model()),
        error=f"{shape.error} error".strip(),
    )


def _in_words(found: _Found) -> tuple[str, ...]:
    said = [in_words(found.unread)] if found.unread else []
    if found.recognised.has_earlier_turns:
        said.append("each conversation's assistant turns before its last")
    return tuple(said)


def _quote_spaces(text: str) -> str:
    path(text)
    return text if len(split_paths(text)) == 1 else functools.reduce(join, text.split("."), "")


def _listing(guesser: Guesser) -> str:
    keys = guesser.keys()
    return (", ".join(key[:60] for key in keys[:30]) or "none") + (", …" if len(keys) > 30 else "")
