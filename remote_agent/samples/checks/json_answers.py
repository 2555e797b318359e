"""Answers that should be JSON."""

from __future__ import annotations

import json
import re
from typing import Any

from remote_agent.patterns import compile_later
from remote_agent.protocol.samples import Finding
from remote_agent.samples.checks.splitting import Texts

_FENCED = compile_later(r"(```|~~~)[\w-]{0,20}(.*)\1", re.S)
_OPENS = compile_later(r'\s*(?:```(?:json|JSON)?\s*)?(?:\{\s*["}]|\{\s*$|\[\s*[{\["\]])')
_ASKS = compile_later(
    r"\b(?:respond|reply|answer|output|return|format|provide|give|present|response)\b[^.\n]{0,50}?"
    r"\b(?:in|as|with|using|only|be|valid|a|an)\b[^.\n]{0,25}?\bjson\b(?!l| ?lines| file| schema for)"
    r"|\bjson only\b|\bonly (?:valid )?json\b|^(?:output|return) json\b"
    r"|\b(?:output|response|answer) format\W{1,5}json\b|(?:以|用|按照?|输出|返回) ?json",
    re.I | re.M,
)
_ABOUT_CODE = compile_later(
    r"\b(?:function|script|code|API|endpoint|class|program|method|tool|server|how|if|when)s?\b"
    r"|函数|脚本|代码|接口|程序|如何|怎[么样]",
    re.I,
)
_ALLOWS_PROSE = compile_later(
    r"explain|explanation|reason|think|step|\bthen\b|\bafter|\bbefore|\bfirst|followed by|\bend\b|final|analy|discuss"
    r"|describe|introduc|comment|解释|分析|思考|推理",
    re.I,
)
_ASKS_FOR_MORE = compile_later(
    r"\b(?:also|separately)\b|\b(?:write|compose|draft) an? (?!(?:\w+ )?json)|然后|之后|最后|接着|写一[篇首段份封]",
    re.I,
)
_HAS_CASES = compile_later(r"\botherwise\b|如果|否则", re.I)  # of which one may be no JSON
_NOTHING_ELSE = compile_later(r"(?:\bonly\b|[只仅])[^.。\n]{0,25}json|json[^.\n]{0,15}\bonly|nothing else", re.I)
_TRIES_JSON = compile_later(r"""\{\s*(?:["']|\w+\s*:|$)""")  # braces alone may be a formula's or a set's
_DECODER = json.JSONDecoder()
_MOST_TRIES = 30


def parse_json(text: str) -> Any:
    """A code fence round it is fine. Raises ValueError."""
    fenced = _FENCED.fullmatch(text.strip()) if "```" in text or "~~~" in text else None
    try:
        return _DECODER.decode(fenced[2] if fenced else text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def opens_as_json(text: str) -> bool:
    return _OPENS.match(text) is not None


def parses(text: str) -> bool:
    try:
        parse_json(text)
    except ValueError:
        return False
    return True


def invalid_json(texts: Texts) -> Finding | None:
    answer, sample = texts.answer, texts.sample
    is_habit = sample.layout.habits.writes_json
    if not answer or not (is_habit or _mentions_json(sample.asked)) or answer.isspace():
        return None
    is_asked_for = _asks_for_json(sample.asked)
    if not (is_habit or is_asked_for):
        return None
    try:
        parse_json(answer)
    except ValueError as error:
        reason = str(getattr(error, "msg", error)).lower().replace(" starting at", "").replace(" at", "")
        at = len(answer.rstrip()) - 1 if "unterminated" in reason else _position(error, answer)
    else:
        return None
    if sample.tool_calls or _is_json_lines(answer):
        return None
    if not is_habit and _is_rightly_prose(answer, sample.asked):
        return None
    why = "JSON was asked for" if is_asked_for else "the other answers are JSON"
    return texts.in_answer("invalid-json", f"{why}, and this does not parse ({reason})", at, at + 20)


def _is_rightly_prose(answer: str, prompt: str) -> bool:
    """Words round the JSON, or in its place, where the prompt leaves room for them."""
    is_strict = _NOTHING_ELSE.search(prompt)
    if _ALLOWS_PROSE.search(prompt) or (_HAS_CASES.search(prompt) and not is_strict):
        return _holds_json(answer) or not _TRIES_JSON.search(answer)
    return bool(_ASKS_FOR_MORE.search(prompt)) and not is_strict and _holds_json(answer)


def _mentions_json(prompt: str) -> bool:
    return "JSON" in prompt or "json" in prompt


def _asks_for_json(prompt: str) -> bool:
    """Of the model itself, and not of a program that it is to write or a tool that it may call."""
    for mention in list(re.finditer("JSON|json", prompt))[:_MOST_TRIES]:
        start = max(0, mention.start() - 120)
        sentence = re.split(r"[.!?]\s|[\n。！？]", prompt[start : mention.start()])[-1] + prompt[mention.start() :][:16]
        if _ASKS.search(sentence) and not _ABOUT_CODE.search(sentence.lower().rpartition("json")[0]):
            return True
    return False


def _position(error: ValueError, answer: str) -> int:
    parsed = getattr(error, "doc", answer)
    return min(max(0, answer.find(parsed)) + int(getattr(error, "pos", 0)), len(answer) - 1)


def _is_json_lines(text: str) -> bool:
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("```")]
    return len(lines) > 1 and all(line.startswith("{") and parses(line) for line in lines)


def _holds_json(text: str) -> bool:
    """A whole object or list, and not merely a part of one that is broken."""
    at = 0
    for _ in range(_MOST_TRIES):
        opening = compile_later(r'\{\s*"|\[\s*[{"\d]').search(text, at)
        if opening is None:
            break
        try:
            _DECODER.raw_decode(text, opening.start())
        except json.JSONDecodeError as error:
            at = max(error.pos, opening.start() + 1)
        except (ValueError, RecursionError):
            break
        else:
            return True
    return False
