"""Text that was decoded wrongly: a tokenizer's debris, replacement characters, and spaces lost or added."""

from __future__ import annotations

import re
from typing import Sequence

from remote_agent.patterns import compile_later
from remote_agent.protocol.samples import Finding
from remote_agent.samples.checks.markers import is_fenced, is_mention
from remote_agent.samples.checks.splitting import Texts, ascii_share
from remote_agent.samples.fields.generation import Generation

_REPLACEMENTS = compile_later("\ufffd{3,}|\ufffd(?:[^\ufffd]{1,300}\ufffd){2}")
# Maltese has Ġ too, but at the start of a word.
_DEBRIS = compile_later(r"(?<=\S)[Ġ▁]\w+(?:[,.]?[Ġ▁]\w+){2,}|ĊĊ\S{0,80}Ġ|(?:<0x[0-9A-F]{2}>){3,}")
_ENDS = 200
_SHORTEST = 80
_SMALL_WORDS = compile_later("the|and|ing|tion|that|with|is|of|to|in|are|for|have|about")
_LONG_RUN = compile_later("[A-Za-z]{16,}")
_LONE_LETTER = compile_later(" [a-z](?= )")
_DOUBLE_GAP = compile_later(r"[a-z]  [a-z]")
_LOOSE_ENDING = compile_later(r"[a-z] (?:ing|ed|tion|ation|ly|ment|ers?|ness|ity|able|ize|ous|ive|es)\b(?!-)")
_SPACED_HAN = compile_later("[\u4e00-\u9fff] (?=[\u4e00-\u9fff])")
_ABOUT_SPACING = compile_later(
    r"\bspac(?:e[sd]?|ing)\b|whitespace|concatenat|cipher|encrypt|hashtag|tokeni[sz]|segment|syllab|morphem|justif"
    r"|分[词詞]|切分|空格|形態素|分かち",
    re.I,
)


def garbled(texts: Texts) -> Finding | None:
    finding = None
    if texts.reasoning:
        finding = _debris_in(texts.sample, "reasoning", texts.reasoning, texts.reasoning_marks)
    if texts.content and not finding:
        finding = _debris_in(texts.sample, "content", texts.content, texts.content_marks)
    return finding or _bad_spacing(texts)


def _debris_in(sample: Generation, field: str, text: str, positions: Sequence[int]) -> Finding | None:
    # Ġ is slow to search for, since its low byte is a space. A decoder that leaves it does so throughout.
    has_a_strange_letter = not text.isascii() and (
        "\ufffd" in text or "▁" in text or "Ġ" in text[:_ENDS] or "Ġ" in text[-_ENDS:]
    )
    if not (has_a_strange_letter or (positions and any(text.startswith("<0x", at) for at in positions))):
        return None
    debris = _REPLACEMENTS.search(text) or _DEBRIS.search(text)
    if debris is None or is_fenced(text, debris.start()) or is_mention(text, *debris.span()):
        return None
    is_token = text[debris.end() : debris.end() + 1] == "｜"
    if is_token or sample.was_asked_for(debris[0][0]):
        return None
    return Finding("garbled", f"{debris[0][:40]!r} is not text", field, *debris.span())


def _bad_spacing(texts: Texts) -> Finding | None:
    tail = texts.tail
    spaces = tail.count(" ")
    if len(tail) < _SHORTEST or 0.02 * len(tail) < spaces < 0.2 * len(tail):
        return None
    fault = _spacing_fault(tail, spaces, texts.ascii_share)
    if fault is None:
        return None
    prompt = texts.sample.asked
    ending = prompt[-len(tail) :]
    if _ABOUT_SPACING.search(prompt) or _spacing_fault(ending, ending.count(" "), ascii_share(ending)):
        return None
    field, text = texts.last_text
    if text.count("```") % 2:
        return None
    return Finding("garbled", f"{fault}: {tail[-60:].strip()!r}", field, len(text) - len(tail), len(text))


def _spacing_fault(text: str, spaces: int, share_of_ascii: float) -> str | None:
    if len(text) < _SHORTEST:
        return None
    if spaces <= 0.02 * len(text):
        return "its spaces are lost" if share_of_ascii > 0.95 and _is_prose_run_together(text) else None
    if (
        spaces >= 0.45 * len(text)
        and text.isascii()
        and _is_prose_run_together(re.sub(r"(?<=\S) (?=\S )|  +", "", text))
    ):
        return "there are spaces between its letters" if len(_LONE_LETTER.findall(text)) >= 0.3 * len(text) else None
    if share_of_ascii <= 0.8 and len(_SPACED_HAN.findall(text)) >= 0.25 * len(text):
        return "there are spaces between its characters"
    is_split = "  " in text and len(_DOUBLE_GAP.findall(text)) >= max(8, 0.15 * spaces)
    if " ing" in text or " ed " in text:
        is_split = is_split or len(_LOOSE_ENDING.findall(text)) >= max(5, 0.05 * spaces)
    is_laid_out = is_split and (text.count("\n") > 6 or "   " in text or "|" in text)
    return "there are spaces inside its words" if is_split and not is_laid_out else None


def _is_prose_run_together(text: str) -> bool:
    """Base64, DNA, paths, lists of words and code have no spaces either, and none has English's letters and stops."""
    runs = _LONG_RUN.findall(text)
    letters = "".join(runs)
    if 2 * len(letters) < len(text) or max(map(len, runs)) < 28 or len(set(letters)) < 15:
        return False
    # Names in camel case have a capital for each word, and long compounds come one to a line.
    is_prose = sum(map(str.isupper, letters)) < 0.09 * len(letters) and 3 * len(runs) > 4 * text.count("\n") - 12
    return is_prose and "://" not in text and len(_SMALL_WORDS.findall(letters)) >= len(letters) / 30
