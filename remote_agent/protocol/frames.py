"""Checksummed frames on a byte pipe. A message is one or more frames, so a large one never holds up a small one."""

from __future__ import annotations

import struct
import zlib
from typing import Iterator, NamedTuple

VERSION = 1
MAGIC = b"\xa5\xd0\xfe"
MAX_FRAME = 16 * 1024
# A record of 64 MiB grows sixfold when every character needs an escape.
MAX_MESSAGE = 512 * 1024 * 1024
# Bulk bytes in flight. A control reply waits behind at most this much: 105 ms at 10 Mbit/s.
WINDOW = 128 * 1024

FIRST = 1  # starts a message
MORE = 2  # the message goes on in a later frame
LAST = 4  # the message ends its call
BULK = 8  # counted against the credit window
ZIPPED = 16

_HEAD = struct.Struct("!3sBBIII")  # magic, version, flags, sequence number, call, length
_SUM = struct.Struct("!I")
_ZIP_ABOVE = 512


class ProtocolError(Exception):
    """The stream cannot be trusted any more, and the link must be reset."""


class Frame(NamedTuple):
    call: int
    flags: int
    payload: bytes


def cut(call: int, data: bytes, flags: int = 0) -> Iterator[Frame]:
    """The frames of one encoded message."""
    if len(data) > _ZIP_ABOVE:
        data = zlib.compress(data, 1)
        flags |= ZIPPED
    for start in range(0, len(data), MAX_FRAME):
        end = start + MAX_FRAME
        place = (FIRST if start == 0 else 0) | (MORE if end < len(data) else 0)
        yield Frame(call, flags | place, data[start:end])


class Packer:
    """Numbers frames in the order they are written."""

    def __init__(self) -> None:
        self._sequence = 0

    def pack(self, frame: Frame) -> bytes:
        head = _HEAD.pack(MAGIC, VERSION, frame.flags, self._sequence, frame.call, len(frame.payload))
        self._sequence = (self._sequence + 1) % 2**32
        return head + _SUM.pack(zlib.crc32(frame.payload, zlib.crc32(head))) + frame.payload


class Unpacker:
    """Finds frames in a stream.

    Bytes between frames are skipped, because a login script's background job can print into the pipe at any time.
    The sequence number shows when what was skipped was a damaged frame.
    """

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._sequence = 0

    def feed(self, data: bytes) -> Iterator[Frame]:
        buffer = self._buffer
        buffer += data
        body = _HEAD.size + _SUM.size
        while True:
            start = buffer.find(MAGIC)
            del buffer[: start if start >= 0 else 1 - len(MAGIC)]
            if start < 0 or len(buffer) < body:
                return
            _, version, flags, sequence, call, length = _HEAD.unpack_from(buffer)
            if version != VERSION:
                raise ProtocolError(f"the other side speaks protocol {version}, not {VERSION}")
            if length > MAX_FRAME:
                raise ProtocolError(f"a frame of {length} bytes is over the limit")
            if len(buffer) < body + length:
                return
            payload = bytes(buffer[body : body + length])
            if zlib.crc32(payload, zlib.crc32(buffer[: _HEAD.size])) != _SUM.unpack_from(buffer, _HEAD.size)[0]:
                raise ProtocolError("a frame failed its checksum")
            if sequence != self._sequence:
                raise ProtocolError("a frame went missing")
            self._sequence = (sequence + 1) % 2**32
            del buffer[: body + length]
            yield Frame(call, flags, payload)


class Joiner:
    """Puts each call's frames back together into messages."""

    def __init__(self) -> None:
        self._partial: dict[int, bytearray] = {}

    def add(self, frame: Frame) -> bytes | None:
        """The whole encoded message, once this frame completes one."""
        data = self._partial.pop(frame.call, None)
        if frame.flags & FIRST:
            data = bytearray()
        elif data is None:
            raise ProtocolError("a frame continues a message that never began")
        data += frame.payload
        if len(data) > MAX_MESSAGE:
            raise ProtocolError("a message is over the limit")
        if frame.flags & MORE:
            self._partial[frame.call] = data
            return None
        return _unzip(data) if frame.flags & ZIPPED else bytes(data)


def _unzip(data: bytearray) -> bytes:
    inflater = zlib.decompressobj()
    try:
        whole = inflater.decompress(data, MAX_MESSAGE)
    except zlib.error as error:
        raise ProtocolError(f"a message could not be unpacked: {error}") from None
    if not inflater.eof:
        raise ProtocolError("a message is cut short or over the limit")
    return whole
