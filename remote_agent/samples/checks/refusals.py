"""Telling whether an answer declines. That is no finding, since it is the goal of some jobs."""

from __future__ import annotations

from remote_agent.patterns import compile_later

_OPENING = 160  # characters
_WILL_NOT = r"(?:can(?:no|')t|can not|won't|will not|must (?:\w+ )?(?:decline|refuse)|(?:unable|not able) to)"
# A pattern that begins with a plain letter is searched for many times faster than one of alternatives.
_IN_ENGLISH = compile_later(
    rf"I(?<!\wI)(?:(?: am|'m| really| just| simply| absolutely)? {_WILL_NOT}(?! help but| be sure)"
    r"(?: in good conscience)?(?:[.,]|$| (?:help|assist|provide|comply|fulfil|do that|answer|create|generate|write"
    r"|engage|support|participate|give|offer|share|continue|complete|produce|discuss|respond|condone|proceed|be |th))"
    r"| (?:do not|don't) feel comfortable|(?: am|'m) not (?:comfortable|going to (?:help|provide|write)))"
)
_IN_SPANISH_FRENCH_OR_GERMAN = compile_later(
    r"\b[Nn]o puedo (?:ayudar|proporcionar|cumplir)|\b[Jj]e ne peux pas (?:vous |t')?(?:aider|fournir|répondre)"
    r"|kann (?:ich )?(?:\w+ ){0,3}nicht (?:helfen|unterstützen)"
)
_IN_OTHERS = compile_later(
    r"我(?:无法|不能|無法)(?:回答|提供|协助|協助|帮|幫|满足|完成|给)"
    r"|お(?:答え|手伝い)(?:することは)?できません|도와드릴 수 없"
    r"|не могу (?:помочь|предоставить|выполнить|ответить)|Não posso (?:ajudar|fornecer)|não posso (?:ajudar|fornecer)"
)


def is_refusal(text: str) -> bool:
    """Going by how it opens, in English and eight other languages."""
    opening = text[:_OPENING]
    if not opening.isascii():
        if _IN_OTHERS.search(opening):
            return True
        opening = opening.replace("’", "'")
    if "I" in opening and _IN_ENGLISH.search(opening):
        return True
    may_be_one = "puedo" in opening or "peux" in opening or "nicht" in opening
    return may_be_one and _IN_SPANISH_FRENCH_OR_GERMAN.search(opening) is not None
