"""This worker and some forks of it, each of which makes the part for the next stretch that nobody has taken.

A fork starts at once, with the fields settled and any tokenizer loaded. But it has only the thread that made it, and
could find a lock held for ever. So no helper is waited for without end: what it does not deliver is read again.
"""

from __future__ import annotations

import os
import pickle
import select
import time
from typing import BinaryIO, Callable, NoReturn

from remote_agent.forks import end_fork
from remote_agent.samples.indexing.parts import Part
from remote_agent.samples.indexing.stretches import Report, Stretch

SLOWEST = 10e6  # bytes a second. A helper is given the time that its stretch would take at that pace
_GLANCE = 0.2  # seconds


class Team:
    def __init__(self, stretches: list[Stretch], make: Callable[[Stretch, Report], Part], report: Report) -> None:
        self._stretches = stretches
        self._make = make
        self._report = report
        self._helpers: list[int] = []
        self._pipes: list[BinaryIO] = []
        self._parts: dict[Stretch, Part] = {}
        self._tickets, inlet = os.pipe()  # a byte for each stretch, which only one reader gets
        os.write(inlet, bytes(range(len(stretches))))
        os.close(inlet)

    def add_helper(self) -> None:
        """Raises OSError."""
        outlet, inlet = os.pipe()
        self._pipes.append(open(outlet, "rb"))  # noqa: SIM115
        leader = os.getpid()
        with open(inlet, "wb") as pipe:
            if helper := os.fork():
                self._helpers.append(helper)
            else:
                self._help(leader, pipe)

    def report(self, size: int) -> None:
        """For this worker to call as it reads, since a helper waits until its part has been taken from it."""
        self._collect(0)
        self._report(size)

    def part_for(self, stretch: Stretch) -> Part | None:
        """Makes later ones meanwhile. None if the helper that took it has failed, or is too slow."""
        while stretch not in self._parts and (own := self._take()):
            self._parts[own] = self._make(own, self.report)
        deadline = time.monotonic() + (stretch.end - stretch.start) / SLOWEST
        while stretch not in self._parts and self._pipes and time.monotonic() < deadline:
            self._collect(_GLANCE)
            self._report(0)
        return self._parts.pop(stretch, None)

    def close(self) -> None:
        os.close(self._tickets)
        for pipe in self._pipes:
            pipe.close()
        for helper in self._helpers:
            end_fork(helper)

    def _take(self) -> Stretch | None:
        ticket = os.read(self._tickets, 1)
        return self._stretches[ticket[0]] if ticket else None

    def _collect(self, patience: float) -> None:
        for pipe in select.select(self._pipes, [], [], patience)[0]:
            try:
                stretch, part = pickle.load(pipe)
                self._parts[stretch] = part
            except (EOFError, pickle.UnpicklingError):
                self._pipes.remove(pipe)
                pipe.close()

    def _help(self, leader: int, pipe: BinaryIO) -> NoReturn:
        def end_if_alone(size: int) -> None:
            if os.getppid() != leader:
                os._exit(0)

        try:
            for outlet in self._pipes:
                outlet.close()
            while stretch := self._take():
                pickle.dump((stretch, self._make(stretch, end_if_alone)), pipe)
                pipe.flush()
        finally:
            os._exit(0)
