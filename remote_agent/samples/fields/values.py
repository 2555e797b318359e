"""Text out of the many forms that JSON gives it: strings, lists of parts, and lists of messages."""

from __future__ import annotations

import json
from typing import Any

from remote_agent.protocol.samples import CALL_MARK

_USERS = ("user", "human")
ASSISTANTS = ("assistant", "gpt", "model", "agent", "bot", "chatbot", "ai")
PUT_TO_A_MODEL = ("user", "system", "developer", "tool", "function")
ROLE_KEYS = ("role", "from", "speaker", "sender")
TEXT_KEYS = ("content", "value", "text", "message")


def text_of(value: Any) -> str | None:
    if value is None or type(value) is str:
        return value
    if type(value) is list:
        if all(type(part) is str for part in value):
            return "\n\n".join(value)
        if all(type(part) is str or (type(part) is dict and ("type" in part or "text" in part)) for part in value):
            texts = (part if type(part) is str else part.get("text") for part in value)
            return "".join(text for text in texts if type(text) is str)
    return as_json(value)


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def turns_of(value: Any) -> list[tuple[str, str]]:
    """Role and text of each message. A plain prompt is one user turn."""
    if type(value) is list and len(value) == 1 and type(value[0]) is str and value[0].startswith("[{"):
        try:  # lm-eval stores chat prompts as JSON inside JSON
            value = json.loads(value[0])
        except (ValueError, RecursionError):
            value = value[0]
    if type(value) is list and any(map(is_message, value)):
        return [_turn(item) for item in value if type(item) is dict]
    text = text_of(value)
    return [] if text is None else [("user", text)]


def last_asked(turns: list[tuple[str, str]]) -> str | None:
    return next((text for role, text in reversed(turns) if role == "user"), turns[-1][1] if turns else None)


def is_message(item: Any) -> bool:
    if type(item) is not dict:
        return False
    if "role" in item or "from" in item:
        return "content" in item or _is_a_turn(item)
    return "parts" in item or _has_speaker(item)


def _is_a_turn(item: dict[str, Any]) -> bool:
    """A job in a CV has a "role" too, and an edge of a graph a "from"."""
    return any(key in item for key in (*TEXT_KEYS, "parts")) or role_of(item) in ("assistant", *PUT_TO_A_MODEL)


def _has_speaker(item: dict[str, Any]) -> bool:
    is_langchains = item.get("type") in ("human", "ai") and "content" in item
    return is_langchains or str(item.get("speaker") or item.get("sender")).lower() in (*_USERS, *ASSISTANTS)


def role_of(message: dict[str, Any]) -> str:
    role = str(next((message[key] for key in (*ROLE_KEYS, "type") if message.get(key)), "user"))
    if role.lower() in _USERS:
        return "user"
    return "assistant" if role.lower() in ASSISTANTS else role


def _turn(message: dict[str, Any]) -> tuple[str, str]:
    role, content = message.get("role"), message.get("content")
    if len(message) == 2 and type(content) is str and role in ("user", "system", "assistant"):  # as nearly all are
        return role, content
    keys = (*TEXT_KEYS, "parts", "tool_calls", "output", "arguments")
    key, calls = next((key for key in keys if message.get(key)), ""), message.get("tool_calls")
    if type(calls) is not list or not calls:
        return role_of(message), text_of(message.get(key, "")) or ""
    said = "" if key == "tool_calls" else text_of(message[key]) or ""
    return role_of(message), "\n".join(filter(None, (said, *(f"{CALL_MARK}{describe_call(call)}" for call in calls))))


def describe_call(call: Any) -> str:
    function = call.get("function", call) if type(call) is dict else None
    if type(function) is not dict:
        return "tool call" if call is True else as_json(call)
    arguments = next((function[key] for key in ("arguments", "input", "args") if key in function), "")
    return (
        f"{function.get('name') or function.get('type')}({arguments if type(arguments) is str else as_json(arguments)})"
    )
