"""The repetition finding: a text that ends in a loop that nobody asked for."""

from __future__ import annotations

import re

from remote_agent.protocol.samples import Finding
from remote_agent.samples.checks import loops
from remote_agent.samples.checks.splitting import Texts, has_text
from remote_agent.samples.fields.generation import Generation

_CODE = "repetition"
_NAN = re.compile(r"\s*!{16,}\s*$")  # token 0 of many vocabularies, which is what NaNs are sampled as
_ONE_TOKEN = re.compile(r"\s*(\D{1,16}?)\1{11,}\s*")
_A_WORD = re.compile(r"[^\W\d_]{3}\s")
_MANY_TIMES = 16
_PLACEHOLDER = re.compile(r"(?:\s*Thinking\.\.\.)+\s*")  # all that Grok shows of its reasoning
_ASKS_FOR_REPEATS = re.compile(r"\b\d+ times\b")
_ASKS_FOR_A_SERIES = re.compile(
    r"\b\d[\d,]+ (?:times|digits|decimal|zero|lines|items|rows|numbers|steps|entries|verses)|\b(?:to|through) \d{2,}"
    r"|bottles of|fizz",
    re.I,
)


def repetition(texts: Texts) -> Finding | None:
    sample, finding = texts.sample, None
    if sample.content is None and sample.is_undecoded and not sample.tool_calls:
        loop = loops.find_token_loop(sample.token_ids or [], texts.was_cut_off)
        if loop:
            return Finding(_CODE, f"its last {len(loop.unit) // 4} token ids repeat {loop.times} times")
    if texts.reasoning:
        is_last = not has_text(texts.answer)
        finding = _loop_in(sample, "reasoning", texts.reasoning, texts.was_cut_off and is_last, not is_last)
    if texts.content and not finding:
        finding = _loop_in(sample, "content", texts.content, texts.was_cut_off, False)
    if sample.finish == "repetition" and not finding:
        finding = Finding(_CODE, "the server ended it for repeating itself")
    return finding


def _loop_in(sample: Generation, field: str, text: str, was_cut_off: bool, is_followed: bool) -> Finding | None:
    has_stopped = is_followed or (bool(sample.finish) and not was_cut_off)
    if text[-1] in " \t\r\n" and (spaces := len(text) - len(text.rstrip())) >= (1000 if has_stopped else 150):
        return Finding(_CODE, f"it ends in {spaces:,} characters of white space", field, len(text) - spaces, len(text))
    is_long = len(text) >= 400
    if (is_long or was_cut_off) and (loop := loops.find_loop(text, was_cut_off, has_stopped)):
        is_meant = not was_cut_off and _repeats_on_purpose(sample, text, loop.unit)
        return None if is_meant else _found(loop, "", field, text)
    if (text[-1] == "!" or text[0] == "!") and _NAN.match(text):
        return Finding(_CODE, f"it is nothing but {text.count('!'):,} exclamation marks", field, 0, len(text))
    if has_stopped:
        return None
    if not is_long:
        if not was_cut_off:
            return _short_loop(sample, field, text) if len(text) > 300 and text[:6] in text[-24:] else None
        if (run := _ONE_TOKEN.fullmatch(text)) and run[1].strip():
            return _found(loops.Loop(0, run[1], len(text.strip()) // len(run[1])), "", field, text)
    if not loops.may_drift(text, was_cut_off) or _ASKS_FOR_A_SERIES.search(sample.asked):
        return None
    if loop := loops.find_counting_loop(text, was_cut_off):
        return _found(loop, ", with a counter", field, text)
    start = loops.find_near_loop(text, was_cut_off)
    if start is None:
        return None
    return Finding(_CODE, f"it says the same over and over: {text[-60:].strip()!r}", field, start, len(text))


def _short_loop(sample: Generation, field: str, text: str) -> Finding | None:
    """It is a few words from start to end. A low token limit ends such a loop early, and no finish reason says so."""
    loop = loops.find_loop(text, was_cut_off=True)
    if loop is None or loop.start or loop.times < _MANY_TIMES or not _A_WORD.search(2 * loop.unit):
        return None
    return None if _repeats_on_purpose(sample, text, loop.unit) else _found(loop, "", field, text)


def _found(loop: loops.Loop, how: str, field: str, text: str) -> Finding:
    unit = loop.unit if len(loop.unit) <= 60 else f"{loop.unit[:60]}…"
    return Finding(_CODE, f"{unit!r} repeats {loop.times:,} times{how}", field, loop.start, len(text))


def _repeats_on_purpose(sample: Generation, text: str, unit: str) -> bool:
    prompt = sample.prompt or ""
    if not any(map(str.isalpha, unit)) and _ASKS_FOR_A_SERIES.search(prompt):
        return True
    is_asked_for = _ASKS_FOR_REPEATS.search(prompt) and unit.strip(" ,.\n").lower() in prompt.lower()
    return bool(is_asked_for or _PLACEHOLDER.fullmatch(text))
