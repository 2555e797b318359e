"""Where a record keeps its token ids, and telling the prompt's from the answer's."""

from __future__ import annotations

import functools
import re
from typing import Any, Callable

from remote_agent.patterns import compile_later
from remote_agent.samples.fields import names
from remote_agent.samples.fields.guess import Guesser
from remote_agent.samples.fields.leaves import Leaf
from remote_agent.samples.fields.shapes import Shape
from remote_agent.samples.fields.unnamed_ids import looks_like_ids

# Where the model's turn begins in a rendered conversation.
ASSISTANT_HEADER = re.compile(
    r"<\|im_start\|>assistant(?:\n|<\|im_sep\|>)|<\|(?:start_header_id|header_start)\|>assistant<\|\w+\|>\n*"
    r"|<｜Assistant｜>|<\|assistant\|>|<start_of_turn>model\n|<\|turn>model\n|\[/INST\]"
    r"|<\|im_assistant\|>assistant<\|im_middle\|>|<\|start\|>assistant(?=<\|channel\|>analysis)|\]~b\]ai\n"
    r"|<\|open\|>message role=\"?assistant\"?<\|sep\|>|<longcat_assistant>|<role>ASSISTANT</role>|<\|message_model\|>"
    r"|<\|CHATBOT_TOKEN\|>|<seed:bos>assistant\n"
)
_USER_TURN = compile_later(
    r"(?:<\|im_start\|>user(?:\n|<\|im_sep\|>)|<\|(?:start_header_id|header_start)\|>user<\|\w+\|>|<｜User｜>|<\|user\|>"
    r"|<start_of_turn>user\n|<\|turn>user\n|\[INST\]|<\|im_user\|>user<\|im_middle\|>|<\|start\|>user<\|message\|>)"
    r"(.*?)(?=<[|｜][\w▁]+[|｜]>|<end_of_turn>|<turn\|>|\[/INST\])",
    re.S,
)
_IGNORED = -100  # a label that is left out of the loss


def with_token_ids(shape: Shape, guesser: Guesser) -> Shape:
    """The shape, with whatever paths of token ids the records have and it does not name."""

    def find(ranks: dict[str, int], accept: Callable[[Leaf], bool] = _holds_ids) -> str:
        return guesser.best(ranks, accept)

    content = guesser.leaves.get(shape.content)
    if content and (looks_like_ids(content.values) or (_is_named_as_ids(content) and _holds_ids(content))):
        shape = shape._replace(token_ids=content.path)  # it stays the content too, for any record with text there
    ids = shape.token_ids
    if not ids and shape.name in ("guessed", "chosen"):
        ids = find(names.ANSWER_IDS) or find(names.SEQUENCE_IDS)
    if not ids:
        return shape
    return shape._replace(
        token_ids=ids,
        prompt_ids=shape.prompt_ids or find(names.PROMPT_IDS, lambda leaf: leaf.path != ids and _holds_ids(leaf)),
        mask=shape.mask or find(names.MASK) or find(names.PROMPT_LENGTH, lambda leaf: leaf.holds(int)),
    )


def _is_named_as_ids(leaf: Leaf) -> bool:
    return leaf.own_words[-1:] in (("id",), ("token",))


def _holds_ids(leaf: Leaf) -> bool:
    return any(type(value) is list and value and type(value[0]) in (int, bool) for value in leaf.values)


def split_ids(ids: list[int], mask: Any, prompt: Any) -> tuple[list[int] | None, list[int]]:
    """The prompt's ids, or None where the record does not say, and the answer's.

    ``mask`` is a loss mask, a list of labels or the prompt's length. Of several turns, the last is the answer.
    """
    has_prompt = type(prompt) is list and bool(prompt)
    if has_prompt and ids[: len(prompt)] == prompt:
        mask = mask if type(mask) is list else len(prompt)
    elif has_prompt:
        before, answer = split_ids(ids, mask if type(mask) is list else None, None)
        return prompt + (before or []), answer
    if type(mask) is int and 0 <= mask <= len(ids):
        return ids[:mask], ids[mask:]
    if type(mask) is not list or len(mask) != len(ids):
        return None, ids
    outside = _IGNORED if _IGNORED in mask else 0
    backwards = mask[::-1]
    padding = next((at for at, value in enumerate(backwards) if value != outside), len(ids))
    try:
        start = len(ids) - backwards.index(outside, padding)
    except ValueError:
        start = 0 if padding < len(ids) else len(ids)
    return ids[:start], ids[start : len(ids) - padding]


def split_rendered(text: str) -> tuple[str | None, str]:
    """A whole conversation, as what led to the model's last turn, and that turn."""
    start = max((header.end() for header in ASSISTANT_HEADER.finditer(text)), default=0)
    return text[:start] or None, text[start:]


def last_asked_in(rendered: str) -> str | None:
    """The user's last words in a rendered conversation, if its template is known."""
    return next(reversed(_USER_TURN.findall(rendered)), None)


@functools.lru_cache(maxsize=64)
def may_begin_with_the_prompt(ids_path: str) -> bool:
    """Ids that are named as the answer's are only that, even where the model wrote a header of its own."""
    return names.PRODUCED.isdisjoint(names.words_of(ids_path)) and "choices[" not in ids_path
