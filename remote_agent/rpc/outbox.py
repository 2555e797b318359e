"""The writing end of a pipe: control frames go first, and bulk frames only as credit allows."""

from __future__ import annotations

import os
import threading
from collections import deque
from typing import Iterable

from remote_agent.protocol.frames import BULK, Frame, Packer

_BACKLOG = 16  # bulk frames that may wait here before their sender has to


class Outbox:
    """Only a bulk sender ever blocks, so an escalation goes on at its own pace over a stalled or dead link."""

    def __init__(self, descriptor: int, credit: float = float("inf"), preamble: Iterable[bytes] = ()) -> None:
        self._descriptor = descriptor
        self._credit = credit
        self._control: deque[Frame] = deque()
        self._bulk: deque[Frame] = deque()
        self._changed = threading.Condition()
        self._closed = False
        self._writer = threading.Thread(target=self._write_all, args=(preamble,), daemon=True)
        self._writer.start()

    def put(self, frame: Frame) -> None:
        with self._changed:
            if frame.flags & BULK:
                self._changed.wait_for(lambda: self._closed or len(self._bulk) < _BACKLOG)
            if not self._closed:
                (self._bulk if frame.flags & BULK else self._control).append(frame)
                self._changed.notify_all()

    def grant(self, size: int) -> None:
        with self._changed:
            self._credit += size
            self._changed.notify_all()

    def close(self, linger: float = 0.0) -> None:
        """Drops the bulk frames, writes the control frames and closes the descriptor."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._writer.join(linger)

    def _next(self) -> Frame | None:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._control or (self._bulk and self._credit > 0))
            if self._control:
                return self._control.popleft()
            if self._closed:
                return None
            frame = self._bulk.popleft()
            self._credit -= len(frame.payload)
            self._changed.notify_all()
            return frame

    def _write_all(self, preamble: Iterable[bytes]) -> None:
        packer = Packer()
        try:
            for piece in preamble:
                write_fully(self._descriptor, piece)
            for frame in iter(self._next, None):
                write_fully(self._descriptor, packer.pack(frame))
        except OSError:
            with self._changed:
                self._closed = True
                self._changed.notify_all()
        finally:
            os.close(self._descriptor)


def write_fully(descriptor: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        view = view[os.write(descriptor, view) :]
