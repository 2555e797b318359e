"""Messages as JSON: ``{"@module.Class": [field, ...]}``.

The standard library does this on both sides, because orjson refuses the surrogate escapes that stand for
undecodable bytes in paths and command lines. Dictionaries inside messages have keys of ours, never a host's.
"""

from __future__ import annotations

import binascii
import copy
import dataclasses
import functools
import importlib
import json
from typing import TYPE_CHECKING, Any, Callable, Generic, TypeVar

from remote_agent.protocol.frames import ProtocolError

if TYPE_CHECKING:
    from typing import dataclass_transform
else:  # Python 3.8 has none

    def dataclass_transform(**options):
        return lambda decorator: decorator


class Message:
    """Base of the frozen dataclasses that may cross the wire. Sequences in them are tuples.

    These methods are written once, since generating them for each class would slow both sides' start-up.
    """

    __slots__ = ("__dict__", "__weakref__", "_derived")  # what is in a slot is not in vars(), and so is never sent

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def _refuse(self, name: str, *value: object) -> None:
        raise dataclasses.FrozenInstanceError(f"cannot change {name!r} of a message")

    if not TYPE_CHECKING:  # a type checker would take any name for an attribute
        __setattr__ = __delattr__ = _refuse

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"


_Kind = TypeVar("_Kind", bound=Message)
_Value = TypeVar("_Value")


class derived(Generic[_Kind, _Value]):
    """A property of a message that is worked out once. It is for those that go through many files or tasks."""

    def __init__(self, work_out: Callable[[_Kind], _Value]) -> None:
        self._work_out = work_out

    def __get__(self, owner: _Kind, kind: object = None) -> _Value:
        if owner is None:
            return self
        if not hasattr(owner, "_derived"):
            object.__setattr__(owner, "_derived", {})
        known: dict[object, _Value] = owner._derived  # type: ignore[attr-defined]
        if self not in known:
            known[self] = self._work_out(owner)
        return known[self]


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def message(kind: type[_Kind]) -> type[_Kind]:
    """Makes a dataclass whose constructor is compiled at its first use, since a process meets few of them."""

    def construct_the_first(self: _Kind, /, *values: object, **named: object) -> None:
        fields = [
            (each.name, each.type, copy.copy(each))
            for each in dataclasses.fields(kind)  # type: ignore[arg-type]
        ]
        twin = dataclasses.make_dataclass(
            kind.__name__, fields, namespace={"__doc__": kind.__doc__}, frozen=True, eq=False, repr=False
        )
        kind.__init__ = vars(twin)["__init__"]  # type: ignore[method-assign]
        kind.__init__(self, *values, **named)

    kind.__doc__ = kind.__doc__ or kind.__name__  # or dataclass would work one out, slowly
    kind.__init__ = construct_the_first  # type: ignore[method-assign, assignment]
    return dataclasses.dataclass(init=False, eq=False, repr=False)(kind)


class Request(Message):
    """It opens a call, and has a row in ``remote_agent.routes``."""


class FollowUp(Message):
    """It is sent within a call, and may arrive after the call has ended."""


def wire_name(kind: type[Message]) -> str:
    return f"{kind.__module__.rpartition('.')[2]}.{kind.__name__}"


def encode(value: Message) -> bytes:
    return json.dumps(value, default=_flatten, separators=(",", ":")).encode("ascii")


def decode(data: bytes) -> Message:
    try:
        value = json.loads(data, object_hook=_revive)
    except (ValueError, TypeError, ImportError, AttributeError, RecursionError) as error:
        raise ProtocolError(f"a message could not be read: {error}") from None
    if not isinstance(value, Message):
        raise ProtocolError("a frame holds no message")
    return value


def _flatten(value: object) -> object:
    if isinstance(value, bytes):
        return {"@": binascii.b2a_base64(value, newline=False).decode("ascii")}
    if not isinstance(value, Message):
        raise TypeError(f"{type(value).__name__} cannot cross the wire")
    return {f"@{wire_name(type(value))}": list(vars(value).values())}


def _revive(pairs: dict[str, Any]) -> object:
    if len(pairs) == 1:
        ((key, values),) = pairs.items()
        if key == "@":
            return binascii.a2b_base64(values)
        if key.startswith("@"):
            return _message_type(key)(*_frozen(values))
    return pairs


def _frozen(values: list[Any]) -> tuple[Any, ...]:
    return tuple([_frozen(value) if type(value) is list else value for value in values])


@functools.lru_cache(maxsize=None)
def _message_type(key: str) -> type[Message]:
    # Imported on first sight, so that each process builds only the dataclasses it meets.
    module, name = key[1:].split(".")
    kind = getattr(importlib.import_module(f"remote_agent.protocol.{module}"), name)
    if not issubclass(kind, Message):
        raise TypeError(f"{key} is not a message")
    return kind  # type: ignore[no-any-return]
