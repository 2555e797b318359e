"""Finding the shape of a file's first records: by the table of shapes, by guess, or as the user says."""

from __future__ import annotations

from typing import Any, Iterator, NamedTuple

from remote_agent.samples.fields import names
from remote_agent.samples.fields.answers import Answers
from remote_agent.samples.fields.conversations import find_conversation
from remote_agent.samples.fields.endings import find_finish
from remote_agent.samples.fields.guess import Guesser
from remote_agent.samples.fields.leaves import Leaf
from remote_agent.samples.fields.lists import as_one_answer
from remote_agent.samples.fields.parsed import whole_of
from remote_agent.samples.fields.paths import keys_above, path, split_paths, under
from remote_agent.samples.fields.shapes import PATH_FIELDS, REPLIES, WRITERS, Shape
from remote_agent.samples.fields.token_ids import with_token_ids
from remote_agent.samples.fields.unnamed_ids import candidates_for_ids, is_named_as_produced
from remote_agent.samples.fields.values import text_of


class Recognised(NamedTuple):
    shapes: tuple[Shape, ...]  # one for each model whose answer a record holds
    is_doubtful: bool = False  # it may well be a file of prompts
    is_last_resort: bool = False  # nothing is named like an answer
    has_earlier_turns: bool = False
    is_known: bool = False  # a known tool wrote it, so its other texts are no answers

    @property
    def is_sure(self) -> bool:
        """Whether the content is surely a model's."""
        return bool(self.shapes[0].reasoning) or not (self.is_doubtful or self.is_last_resort)


def recognise(guesser: Guesser, chosen: dict[str, str]) -> Recognised:
    """``chosen`` are the paths that the user named, by field."""
    found = _by_content(guesser, chosen.get("content"))
    if "reasoning" in chosen:
        chosen = {**chosen, "place": chosen["reasoning"]}
    shapes = [_look_inside(shape._replace(**chosen), guesser.records) for shape in found.shapes]  # type: ignore[arg-type]
    return found._replace(shapes=tuple(_fill_in(shape, guesser, len(shapes) > 1) for shape in shapes))


def _by_content(guesser: Guesser, content: str | None) -> Recognised:
    records = guesser.records
    writer = next((shape for shape in WRITERS if _applies(shape, "", records)), None)
    if writer and writer.reply_at:
        reply = next((shape for shape in REPLIES if _applies(shape, writer.reply_at, records)), REPLIES[0])
        writer = _merge(writer, rebase(reply, writer.reply_at))
    if writer:
        return Recognised((writer,), has_earlier_turns=_leaves_turns_out(writer, guesser), is_known=True)
    replies = _replies(guesser)
    if content:
        if replies and content.startswith(replies[0][0] or "choices"):
            return Recognised((replies[0][1],))
        return Recognised((Shape("chosen", content=content, reasoning=guesser.reasoning(content)),))
    return _from_replies(guesser, replies) if replies else _from_evidence(guesser)


def _leaves_turns_out(writer: Shape, guesser: Guesser) -> bool:
    conversation = None if "][i]" in writer.content else find_conversation(guesser)
    return bool(conversation and conversation.has_earlier_turns and not conversation.is_input)


def _replies(guesser: Guesser) -> list[tuple[str, Shape]]:
    """The first provider's reply in the record, and those beside it, each with where it is."""
    found: list[tuple[str, Shape]] = []
    for base in _bases(guesser):
        if not base and _is_a_log_of_replies(guesser):
            continue
        if found and (
            not found[0][0]
            or keys_above(base) != keys_above(found[0][0])
            or base.endswith("[i]") != found[0][0].endswith("[i]")
        ):
            break
        if shape := next((shape for shape in REPLIES if _applies(shape, base, guesser.records)), None):
            found.append((base, rebase(shape, base)))
    by_texts: dict[str, tuple[str, Shape]] = {}
    for base, shape in found:
        by_texts.setdefault(str(list(map(path(split_paths(shape.content)[0]).get, guesser.records))), (base, shape))
    return [each for each in found if names.COPIES.isdisjoint(names.words_of(each[0]))] or list(by_texts.values())


def _is_a_log_of_replies(guesser: Guesser) -> bool:
    """An agent's transcript keeps each reply under "message", and ends with a summary that looks like one."""
    roles, reasons = (guesser.leaves.get(text) for text in ("message.role", "stop_reason"))
    return bool(roles and reasons and len(roles.values) > len(reasons.values))


def _from_replies(guesser: Guesser, replies: list[tuple[str, Shape]]) -> Recognised:
    base, reply = replies[0]
    if not base:
        return Recognised((reply,), is_known=True)
    own_id, parsed = guesser.id(), Answers(guesser).best(outside=base)
    if parsed and _is_parsed_from(parsed, reply, guesser.records):
        flat, reply = _flat(parsed, guesser), reply._replace(id=own_id or reply.id, place="")
        return Recognised((_merge(flat, reply._replace(reasoning="" if flat.reasoning else reply.reasoning)),))
    return Recognised(tuple(shape._replace(id=own_id or shape.id) for _, shape in replies))


def _from_evidence(guesser: Guesser) -> Recognised:
    answers, conversation = Answers(guesser), find_conversation(guesser)
    best = answers.best()
    is_doubtful = best is None or answers.is_doubtful(best)
    if conversation:
        is_weak = best is None or answers.is_last_resort(best) or not best.texts
        if is_weak or (best and is_doubtful and not conversation.is_input and not guesser.reasoning(best.path)):
            return Recognised((conversation.shape,), has_earlier_turns=conversation.has_earlier_turns)
    if ids := _in_token_ids(best, answers, guesser):
        return ids
    if best is None:
        return Recognised((Shape("guessed"),), is_doubtful=True)
    peers = answers.peers(best)
    if len(peers) == 1 and (whole := whole_of(best, guesser)):
        return Recognised((Shape("guessed", content=whole.path),), is_doubtful, answers.is_last_resort(best))
    shapes = tuple(_flat(leaf, guesser, has_peers=len(peers) > 1) for leaf in peers)
    return Recognised(
        shapes, is_doubtful and not conversation, answers.is_last_resort(best), best.path.endswith("[-1]")
    )


def _in_token_ids(best: Leaf | None, answers: Answers, guesser: Guesser) -> Recognised | None:
    """Unless ``best`` is the likelier answer."""
    ids = with_token_ids(Shape("guessed"), guesser)
    if ids.token_ids in ("", "input_ids") and not ids.mask:
        unnamed = next(iter(candidates_for_ids(guesser)), None)
        if unnamed and (best is None or is_named_as_produced(unnamed)):
            ids = with_token_ids(Shape("guessed", token_ids=unnamed.path), guesser)
    if not ids.token_ids or (best and not _is_no_match_for_ids(best, ids.token_ids, answers, guesser)):
        return None
    return Recognised((ids,), is_doubtful=not (ids.mask or ids.token_ids != "input_ids"))


def _is_no_match_for_ids(best: Leaf, ids: str, answers: Answers, guesser: Guesser) -> bool:
    """Beside the ids of an answer, a gold answer or the input's text must not be checked in its place."""
    if ids.startswith(f"{best.path}."):
        return not any(leaf.is_prose for leaf in guesser.leaves.values() if leaf.parent == best.path)
    is_vague = names.singular(best.name) in names.DOUBTFUL - {"text"}
    return (answers.is_last_resort(best) or is_vague) and not (best.tagged_share or guesser.reasoning(best.path))


def _flat(content: Leaf, guesser: Guesser, has_peers: bool = False) -> Shape:
    if one := as_one_answer(content, guesser):
        return Shape("guessed", content=one, reasoning=guesser.reasoning(one) if one in guesser.leaves else "")
    shape = Shape("guessed", content=_spellings(content, guesser), reasoning=guesser.reasoning(content.path))
    if not has_peers:
        return shape

    def own(ranks: dict[str, int]) -> str:
        if namesake := guesser.namesake(content, ranks):
            return namesake.path
        return guesser.best(ranks, lambda leaf: leaf.parent == content.parent) if has_its_own_object else ""

    def is_beside(leaf: Leaf) -> bool:
        return leaf.parent == content.parent and leaf.name not in names.CONTENT and leaf.name != content.name

    has_its_own_object = bool(content.parent) and names.rank_in(names.CONTENT, content.name) is not None
    prompt = guesser.best(names.PROMPT, is_beside)
    return shape._replace(
        prompt=prompt if content.parent else "",
        reasoning=own(names.REASONING),
        finish=own(names.FINISH),
        error=own(names.ERROR),
    )


def _spellings(content: Leaf, guesser: Guesser) -> str:
    """Where a model wrote the records too, some have "Answer" for "answer". The commonest comes first."""

    def is_in_its_place(leaf: Leaf) -> bool:
        return leaf.path.lower() == content.path.lower() and leaf.first_in.keys().isdisjoint(content.first_in)

    spellings = [content, *filter(is_in_its_place, guesser.leaves.values())]
    return " ".join(dict.fromkeys(leaf.path for leaf in sorted(spellings, key=lambda leaf: -len(leaf.values))))


def _bases(guesser: Guesser) -> Iterator[str]:
    yield ""
    holders = [leaf for leaf in guesser.leaves.values() if any(type(value) is dict for value in leaf.values)]
    judged = [leaf for leaf in holders if leaf.words.isdisjoint(names.GRADERS)]
    yield from (leaf.path for leaf in sorted(judged, key=lambda leaf: leaf.depth))
    items = (leaf for leaf in guesser.leaves.values() if leaf.parent.endswith("[i]"))
    yield from dict.fromkeys(leaf.parent for leaf in items if names.GRADERS.isdisjoint(names.words_of(leaf.parent)))


def _applies(shape: Shape, base: str, records: list[dict[str, Any]]) -> bool:
    conditions = [[path(text) for text in either.split("/")] for either in shape.when.split()]
    if not base and conditions and set().union(*records).isdisjoint(option.top for option in conditions[0]):
        return False  # as most shapes do not, and this is far quicker than going through the records
    tops = map(path(base).get, records) if base else records
    return any(all(any(option.locate(top) for option in either) for either in conditions) for top in tops if top)


def rebase(shape: Shape, base: str) -> Shape:
    moved = {name: " ".join(under(base, text) for text in split_paths(getattr(shape, name))) for name in PATH_FIELDS}
    return shape._replace(**moved)  # type: ignore[arg-type]


def _merge(outer: Shape, reply: Shape) -> Shape:
    merged = {name: getattr(outer, name) or getattr(reply, name) for name in PATH_FIELDS}
    merged.update(
        {name: f"{getattr(outer, name)} {getattr(reply, name)}".strip() for name in ("error", "status", "id")}
    )
    return outer._replace(**merged)


def _is_parsed_from(parsed: Leaf, reply: Shape, records: list[dict[str, Any]]) -> bool:
    """A script's own copy of the answer ends as the reply does. A gold answer seldom does, and then only by luck."""
    source, own = path(split_paths(reply.content)[0]), path(parsed.path)
    pairs = [
        ((text_of(own.get(record)) or "").strip(), (text_of(source.get(record)) or "").strip()) for record in records
    ]
    pairs = [pair for pair in pairs if any(pair)]
    agreeing = sum(theirs == ours or (len(ours) > 12 and theirs.endswith(ours)) for ours, theirs in pairs)
    return agreeing >= 0.8 * len(pairs)


def _look_inside(shape: Shape, records: list[dict[str, Any]]) -> Shape:
    """Where the content is an object that is nearly all one text, as {"answer": …} is, that text is the answer."""
    content = next(iter(split_paths(shape.content)), "")
    values = [path(content).get(record) for record in records] if content else []
    objects = [value for value in values if type(value) is dict]
    if 2 * len(objects) <= len(values):
        return shape
    inner = Guesser(objects)
    sizes = {leaf.path: sum(map(len, leaf.texts)) for leaf in inner.leaves.values() if "[i]" not in leaf.path}
    best = Answers(inner).best()
    reasoning = inner.reasoning(best.path) if best else ""
    if best is None or 5 * (sizes.get(best.path, 0) + sizes.get(reasoning, 0)) < 4 * sum(sizes.values()):
        return shape
    return shape._replace(
        content=f"{under(content, best.path)} {shape.content}",
        reasoning=f"{under(content, reasoning)} {shape.reasoning}" if reasoning else shape.reasoning,
    )


def _fill_in(shape: Shape, guesser: Guesser, has_peers: bool) -> Shape:
    content = next(iter(split_paths(shape.content)), "")
    own_id = shape.id or guesser.id(content)
    # A generation inside a list of turns still has the record's one finish reason.
    step = "" if "[role" in content else content or shape.token_ids
    errors = guesser.error(guesser.leaves.get(content))
    shape = shape._replace(
        id=own_id,
        variant=shape.variant or guesser.index(own_id, content),
        prompt=" ".join(dict.fromkeys(filter(None, [shape.prompt, guesser.prompt(content)]))),
    )
    if has_peers:  # what the record has only once is not known to be this model's
        return shape
    shape = shape._replace(
        finish=find_finish(shape.finish, step, guesser),
        tokens=shape.tokens or guesser.tokens(step),
        prompt_tokens=guesser.prompt_tokens(),
        tools=shape.tools or guesser.tools(step),
        model=shape.model or guesser.model(),
        error=" ".join(dict.fromkeys([*split_paths(shape.error), *split_paths(errors)])),
        status=shape.status or guesser.status(guesser.leaves.get(content)),
    )
    return with_token_ids(shape, guesser)
