"""The script and the language of a text, and answers in a script that nobody asked for."""

from __future__ import annotations

import re
from collections import Counter

from remote_agent.patterns import compile_later
from remote_agent.protocol.samples import Finding
from remote_agent.samples.checks.splitting import Texts, ascii_share

LATIN = "Latin script"
# Chinese and Japanese share their characters, so they are one script here.
SCRIPTS = {
    LATIN: "A-Za-zÀ-ÖØ-öø-ɏḀ-ỿ",
    "Chinese or Japanese": "\u3040-\u30ff\u3400-\u9fff",
    "Korean": "\uac00-\ud7af",
    "Cyrillic": "\u0400-\u052f",
    "Arabic script": "\u0620-\u064a\u066e-\u06d3",
    "Hebrew": "\u05d0-\u05ea",
    "an Indic script": "\u0900-\u0dff",
    "Thai": "\u0e01-\u0e4e",
    "Greek": "\u0386-\u03ce",
    "Lao, Tibetan, Burmese or Khmer": "\u0e81-\u109f\u1780-\u17d3",
    "Armenian": "\u0531-\u0586",
    "Georgian": "\u10d0-\u10fa",
    "Ethiopic": "\u1200-\u135a",
}
RUNS = compile_later("|".join(f"([{letters}]+)" for letters in SCRIPTS.values()))
_OF_EACH_SCRIPT = {script: compile_later(f"[{letters}]+") for script, letters in SCRIPTS.items()}
_ANY_BUT_LATIN = compile_later(f"[{''.join(letters for script, letters in SCRIPTS.items() if script != LATIN)}]")
_COMMON_WORDS = {
    "English": "the and is of that are with this you",
    "Spanish": "el los las y es una por para con",
    "French": "le les et est une des du pour dans",
    "German": "der die und ist das nicht ein mit zu",
    "Portuguese": "os não uma é em com da do são",
    "Italian": "il di che è non per della sono gli",
}
_LANGUAGE_OF = {word: language for language, words in _COMMON_WORDS.items() for word in words.split()}
LANGUAGES = ("", *SCRIPTS, *_COMMON_WORDS)  # "" is a text with too few letters to tell
_WINDOW = 300
_FEWEST_LETTERS = 24
_DENSE = ("Chinese or Japanese", "Korean")  # one of their characters does the work of several letters
_CODE = compile_later(
    r"```.*?(?:```|$)|`[^`\n]*`|https?://\S+|\$\$.*?(?:\$\$|$)|\$[^$\n]*\$|\\[\[(].*?(?:\\[\])]|$)|\\[a-z]+", re.S
)
# More than a name or a term: a few words such as "step by step", or a last cue such as "Answer:".
_LATIN_PHRASE = compile_later(r"[A-Za-z]{2}[ -][a-z]{2,}[ -][A-Za-z]{2}|[A-Za-z]{4}:\s*$")
_NAMES_A_LANGUAGE = compile_later(
    r"transl|translit|language|lingual|locali[sz]|script|alphabet|dialect|\bnative|english|chinese|mandarin|cantonese"
    r"|japanese|kanji|hiragana|katakana|haiku|korean|hangul|russian|ukrainian|bulgarian|serbian|belarus|kazakh|mongol"
    r"|macedon|cyrillic|arabic|persian|farsi|urdu|pashto|kurdish|uyghur|hebrew|yiddish|hindi|bengali|bangla|tamil"
    r"|telugu|marathi|gujarati|kannada|malayalam|punjabi|nepali|sanskrit|sinhala|odia|assamese|thai|greek|kyrgyz|tajik"
    r"|\blao\b|tibetan|dzongkha|burmese|myanmar|khmer|armenian|georgian|amharic|tigrinya"
    r"|tradu|übersetz|\b(?:zh|ja|ko|ru|ar|hi|th|el|he|fa|uk)\b|[a-z]{3}_[A-Z][a-z]{3}"
    r"|翻[译訳譯]|[译譯訳]|[英日韩韓俄外][语文語訳]|中文|[汉漢]语|영어|번역|перев|англ|ترجم|إنجليز|انگلیسی|אנגלית|תרגם|अनुवाद|अंग्रे|แปล|อังกฤษ|μετ[αά]φρ|αγγλ",
    re.I,
)


def letters_by_script(text: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    script = LATIN
    while True:  # most texts have one or two, so only those that are there are gone through
        rest = _OF_EACH_SCRIPT[script].sub("", text)
        if len(rest) < len(text):
            counts[script] = (len(text) - len(rest)) * (3 if script in _DENSE else 1)
        other = _ANY_BUT_LATIN.search(rest)
        if other is None:
            return counts
        script, text = _script_of(other[0]), rest


def _script_of(letter: str) -> str:
    return next(script for script, letters in _OF_EACH_SCRIPT.items() if letters.match(letter))


def is_mostly_ascii(text: str) -> bool:
    """As English is with its signs and accents, and no other script."""
    return ascii_share(text) > 0.8


def language_of(text: str) -> str:
    """One of LANGUAGES, going by how it begins."""
    opening = text[:_WINDOW]
    if not is_mostly_ascii(opening) and (script := _main_script(opening, share=0.5)) != LATIN:
        return script
    if " the " in opening or " and " in opening:
        return "English"
    words = opening.lower().split()
    return language_by_words(words) or (LATIN if sum(map(str.isalpha, words)) >= 6 else "")


def language_by_words(words: list[str]) -> str:
    """The one whose commonest words are among these, if any."""
    common = list(filter(None, map(_LANGUAGE_OF.get, words)))
    language = max(sorted(set(common)), key=common.count, default="")
    return language if common.count(language) >= (1 if language == "English" else 3) else ""


def _main_script(text: str, share: float) -> str:
    counts = letters_by_script(text)
    script, letters = next(iter(counts.most_common(1)), ("", 0))
    return script if letters >= max(_FEWEST_LETTERS, share * sum(counts.values())) else ""


def unasked_script(answer: str, prompt: str) -> str:
    """The script that most of the answer is in, if the prompt neither uses it nor speaks of languages."""
    if not prompt or (is_mostly_ascii(answer[-_WINDOW:]) and is_mostly_ascii(prompt[-_WINDOW:])):
        return ""
    middle = len(answer) // 2
    sampled = answer if len(answer) <= 3 * _WINDOW else f"{answer[:_WINDOW]} {answer[middle : middle + _WINDOW]}"
    # Most often it is in its prompt's own script, which its first such letter shows.
    first = _ANY_BUT_LATIN.search(sampled, 0, 40)
    if first and _OF_EACH_SCRIPT[_script_of(first[0])].search(prompt):
        return ""
    prose = _CODE.sub(" ", sampled)
    script = _main_script(prose, share=0.6)
    if not script or (script == LATIN and ("```" in answer or not _is_in_sentences(prose))):
        return ""
    asked = letters_by_script(prompt if len(prompt) < 4000 else prompt[:2000] + prompt[-2000:])
    is_used = asked[script] > 0
    if script == LATIN:
        is_used = asked[script] > 0.15 * sum(asked.values()) or bool(_LATIN_PHRASE.search(prompt))
    return "" if is_used or sum(asked.values()) < 10 or _NAMES_A_LANGUAGE.search(prompt) else script


def _is_in_sentences(latin: str) -> bool:
    """Code, names, titles and formulas are in Latin letters everywhere."""
    words = latin.split()
    return len(words) >= 12 and 2 * sum(map(str.islower, words)) >= len(words) and language_of(latin) in _COMMON_WORDS


def wrong_language(texts: Texts) -> Finding | None:
    answer, sample = texts.answer, texts.sample
    if not answer or (texts.ascii_share > 0.9 and len(answer) >= len(texts.tail) and sample.asked.isascii()):
        return None
    script = unasked_script(answer, sample.asked)
    if not script or script in sample.layout.habits.scripts or _has_a_language_field(sample.record):
        return None
    run = re.search(f"[{SCRIPTS[script]}][^\n]{{0,80}}", answer)
    name = language_of(answer) if script == LATIN else script
    evidence = f"it is in {name or script}, which its prompt neither uses nor asks for"
    return texts.in_answer("wrong-language", evidence, *(run.span() if run else (0, len(answer))))


def _has_a_language_field(record: dict[str, object]) -> bool:
    """It may have been asked for in a part of the prompt that was not saved."""
    return any(
        re.search("lang|locale", key, re.I) and not str(value).lower().startswith("en") for key, value in record.items()
    )
