"""Token salad and word salad. A model that has lost its way stays lost, so only a text's end is looked at."""

from __future__ import annotations

import re
from string import punctuation

from remote_agent.patterns import compile_later
from remote_agent.protocol.samples import Finding
from remote_agent.samples.checks.languages import RUNS, language_by_words
from remote_agent.samples.checks.splitting import Texts

_SHORTEST = 120
_WINDOW = 700
_LATIN, _CHINESE, _KOREAN, _THAI, _GREEK, _LAO = 1, 2, 3, 8, 9, 10  # groups of RUNS
_UNSPACED = (_CHINESE, _KOREAN, _THAI, _GREEK, _LAO)  # a Latin word may rightly touch these
_SMALLER_SCRIPTS = compile_later("[\u0400-\u0e7f]")
_ARTICLES = frozenset(("the", "a", "an"))
_LINKS = frozenset(("of", "and", "to", "in", "is", "for", "with", "that"))
_SMALL_WORDS = _ARTICLES | _LINKS | frozenset("it on as are be by or this was you we not at from can if".split())  # noqa: SIM905
_IMPOSSIBLE = compile_later(rf" (the|an?)(?= ({'|'.join(sorted(_ARTICLES | _LINKS))})\s)")
_GLUED = compile_later(r"[a-z]{2}[A-Z]|[a-z]{3}\d|[a-z][^\w\s'’/-]+[A-Za-z]{2}")
_BARE_WORDS = compile_later("[a-z '-]+\\.?\\s*")
_ENGLISH_ENDING = compile_later("(?:ing|ed|ly|tions?|ness|ity|ous|ive) ")
_ASKS_FOR_WORDS = compile_later(r"\b(?:words|terms|list|synonyms|vocabulary|(?:verb|noun|adjective)s|query)\b", re.I)
_ASKS_FOR_NONSENSE = compile_later(
    r"gibberish|nonsens|random (?:word|token|string|text)|word salad|shuffl|scrambl|jumbl|keyword|\btags\b|hashtag"
    r"|\bsort|alphabetical|stop ?words|passphrase|mnemonic|revers|backwards",
    re.I,
)


def gibberish(texts: Texts) -> Finding | None:
    tail = texts.tail
    if len(tail) < _SHORTEST:
        return None
    has_few_stops = tail.count(".") + tail.count("\n") < 4 and _stops_in(tail) < 7
    # Of any three scripts, one is neither Chinese nor Korean.
    may_mix_scripts = texts.ascii_share < 0.92 and _SMALLER_SCRIPTS.search(tail) is not None
    if not (has_few_stops or may_mix_scripts):
        return None
    field, text = texts.last_text
    window = text[-_WINDOW:]
    kind = _mixed_scripts(window) if may_mix_scripts else None
    if kind is None and has_few_stops:
        spaces = window.count(" ")
        kind = _broken_grammar(window, spaces)
        if kind is None and 5 * spaces < len(window):  # shorter words would recur
            prompt = texts.sample.asked
            kind = _unrelated_words(window, prompt) or _stream_of_words(window, prompt)
    if kind is None or _ASKS_FOR_NONSENSE.search(texts.sample.asked) or window[-60:] in texts.sample.asked:
        return None
    return Finding("gibberish", f"{kind}: {window[-70:].strip()!r}", field, len(text) - len(window), len(text))


def _mixed_scripts(window: str) -> str | None:
    """A list of greetings has many scripts too, but never within a word."""
    runs = list(RUNS.finditer(window))
    scripts = {run.lastindex for run in runs}
    if len(scripts - {_LATIN, _GREEK}) < 3:
        return None
    touching = [{a.lastindex, b.lastindex} for a, b in zip(runs, runs[1:]) if a.end() == b.start()]
    odd = [pair for pair in touching if not pair <= {_LATIN, *_UNSPACED}]
    return f"pieces of {len(scripts)} scripts are run together" if len(odd) >= 3 and len(touching) >= 6 else None


def _broken_grammar(window: str, spaces: int) -> str | None:
    impossible = _IMPOSSIBLE.findall(window) if spaces >= 40 else []
    if len(impossible) < max(4, spaces / 30) or len(set(impossible)) < 3:
        return None
    words = window.split()[1:]
    pairs = list(zip(words, words[1:]))
    is_maths = all(first == "a" for first, _ in impossible)  # "a and b", "a is"
    is_a_loop = 4 * len(set(pairs)) < len(pairs) and len(set(pairs)) <= 2 * len(set(words))
    return None if is_maths or is_a_loop else "the words are in no order"


def _unrelated_words(window: str, prompt: str) -> str | None:
    """Tokens drawn at random: no word comes twice, the small ones are missing, and pieces are glued together."""
    words = window.split()[1:]
    if len(words) < 25 or len(set(words)) < 0.93 * len(words):
        return None
    if sum(word in _SMALL_WORDS for word in words) > 0.06 * len(words):
        return None
    letters = sum(map(str.isalpha, window))
    if letters < 0.72 * len(window) or len(window.encode("utf-8", "replace")) > 1.1 * len(window):
        return None
    if language_by_words(words) not in ("", "English"):
        return None
    # A product's name may look glued, but there are few of them, or the prompt gave them.
    odd = {word for word in (word.strip(punctuation) for word in words) if _GLUED.search(word) and word not in prompt}
    glued = len(odd) / len(words)
    capitals = sum(word[0].isupper() for word in words) / len(words)
    has_no_sentences = len(words) >= 45 and _stops_in(window) <= len(words) / 30
    is_salad = ((glued >= 0.06 and len(odd) >= 3) or has_no_sentences) and glued <= 0.5 and 0.03 <= capitals <= 0.75
    return "the words have nothing to do with each other" if is_salad else None


def _stream_of_words(window: str, prompt: str) -> str | None:
    """English with neither stops nor small words, as a high penalty makes. Only a prompt shows that it is no list."""
    if not prompt or not _BARE_WORDS.fullmatch(window):
        return None
    words = window.split()[1:-1]
    if len(words) < 50 or len(set(words)) < 12 or sum(word in _SMALL_WORDS for word in words) > 0.06 * len(words):
        return None
    pairs = list(zip(words, words[1:]))
    is_english = len(_ENGLISH_ENDING.findall(window)) >= len(words) / 10
    is_in_order = 10 * sum(first <= second for first, second in pairs) > 9 * len(pairs)
    if not is_english or is_in_order or 2 * len(set(pairs)) < len(pairs) or _ASKS_FOR_WORDS.search(prompt):
        return None
    given = prompt.lower()
    return None if 2 * sum(word in given for word in words) > len(words) else "it is a stream of unrelated words"


def _stops_in(text: str) -> int:
    return text.count(". ") + text.count(", ") + text.count("\n")
