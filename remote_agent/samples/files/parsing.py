"""Bytes to a record. orjson is used where the host has it, and the standard library decides what it refuses."""

from __future__ import annotations

import json
from typing import Any, Callable

from remote_agent.samples.fields.values import is_message

MAX_RECORD = 64 * 1024 * 1024
MAX_NESTING = 200

_fast_loads: Callable[[bytes], Any] | None
try:
    from orjson import loads as _fast_loads
except ImportError:
    _fast_loads = None

DECODER = json.JSONDecoder(strict=False)  # a raw tab inside a string is no reason to lose a sample
TOO_DEEP = f"it is nested deeper than {MAX_NESTING} levels"
TOO_LARGE = "it is larger than the limit of 64 MiB"
_CONTAINERS = frozenset((dict, list))


class BadRecord(ValueError):
    """The text says why, to follow "line 12: "."""


def parse(data: bytes) -> dict[str, Any]:
    record: dict[str, Any] = _load(data)
    if type(record) is not dict:
        record = _as_an_object(record)
    for value in record.values():
        if type(value) in _CONTAINERS and _holds_a_container(value):
            require_shallow(record, data)
            break
    return record


def _holds_a_container(value: Any) -> bool:
    return not _CONTAINERS.isdisjoint(map(type, value.values() if type(value) is dict else value))


def require_shallow(record: dict[str, Any], data: bytes) -> None:
    without_openings = data.replace(b"{", b"", MAX_NESTING + 1).replace(b"[", b"", MAX_NESTING + 1)
    if len(data) - len(without_openings) <= MAX_NESTING:  # several times as fast as counting them
        return
    level: list[Any] = [record]
    for _ in range(MAX_NESTING):
        values = (value for each in level for value in (each.values() if type(each) is dict else each))
        level = [value for value in values if type(value) in _CONTAINERS]
        if not level:
            return
    raise BadRecord(TOO_DEEP)


def _as_an_object(value: Any) -> dict[str, Any]:
    if is_exchange(value):
        return dict(zip(("request", "error" if type(value[1]) is list else "response", "metadata"), value))
    if type(value) is list and value and all(map(is_message, value)):
        return {"messages": value}
    raise BadRecord("it is JSON, but not an object")


def is_exchange(value: Any) -> bool:
    """Whether it is [request, response or errors, metadata], as the OpenAI cookbook's parallel script writes a line."""
    if type(value) is not list or len(value) not in (2, 3) or type(value[0]) is not dict or "model" not in value[0]:
        return False
    is_reply = [type(item) is dict and ("choices" in item or "output" in item) for item in value[:2]]
    return not is_reply[0] and (is_reply[1] or type(value[1]) is list)


def _load(data: bytes) -> Any:
    if _fast_loads:
        try:
            record = _fast_loads(data)
        except ValueError:
            record = None
        # orjson rounds an integer beyond 64 bits to a float, which would make two ids one.
        if type(record) is dict and not any(type(value) is float and abs(value) > 9e18 for value in record.values()):
            return record
    text = data.decode("utf-8", "replace")
    try:
        if text[:1] == "{":  # the usual case, without the decoder's two searches for white space
            record, end = DECODER.raw_decode(text)
            if text[end:] in ("\n", "\r\n", ""):
                return record
        return DECODER.decode(text)
    except RecursionError:
        raise BadRecord(TOO_DEEP) from None
    except json.JSONDecodeError as error:
        raise BadRecord(
            f"it is not JSON ({error.msg.lower().replace(' at', '')} at character {error.pos + 1})"
        ) from None
    except ValueError:
        raise BadRecord("it holds a number with too many digits") from None
