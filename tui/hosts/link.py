"""Calls and heartbeats over one pipe to one agent."""

import asyncio
import itertools
import time
from collections.abc import AsyncIterator
from typing import Self

from remote_agent import boot
from remote_agent.boot_command import NO_PYTHON
from remote_agent.protocol import frames
from remote_agent.protocol.codec import Message, decode, encode
from remote_agent.protocol.session import Cancel, Credit, Done, Failure, Hello, Ping, Refusal, Taken
from remote_agent.rpc.errors import AgentError, LinkLost, Stage, Unreachable
from tui.hosts.pipes import Pipe
from tui.storage import debug_log

_BEAT = 1.5
_MISSED_BEATS = 5
# What the boot command and the agent print before they give up, to say at which stage.
_MARKS: dict[str, Stage] = {NO_PYTHON: "find Python", boot.FOREIGN_PROC: "/proc"}


class Exchange:
    """One request and its replies. Leaving the ``with`` block cancels it."""

    def __init__(self, link: "Link", number: int, paced: bool) -> None:
        self.replies: asyncio.Queue[Message | LinkLost | None] = asyncio.Queue()
        self._link = link
        self._number = number
        self._paced = paced

    def tell(self, message: Message) -> None:
        self._link.send(self._number, message)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancel()

    def cancel(self) -> None:
        if self._link.exchanges.pop(self._number, None):
            self.tell(Cancel())

    async def __aiter__(self) -> AsyncIterator[Message]:
        while (reply := await self.replies.get()) is not None:
            if isinstance(reply, LinkLost):
                raise reply
            if isinstance(reply, Failure) and reply.refused:
                raise Refusal(reply.text)
            if isinstance(reply, Failure):
                debug_log.note(self._link.name, reply.text, reply.traceback)
                raise AgentError(reply.text)
            if not isinstance(reply, Done):
                yield reply
            if self._paced:
                self.tell(Taken())


class Link:
    hello: Hello

    def __init__(self, name: str, pipe: Pipe) -> None:
        self.name = name
        self.pipe = pipe
        self.latency: float | None = None
        self.received = 0  # bytes
        self.exchanges: dict[int, Exchange] = {}
        self.lost: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._numbers = itertools.count(1)
        self._packer = frames.Packer()
        self._greeted = asyncio.Event()
        self._uncredited = 0
        self._noise = b""
        self._ahead: tuple[Message, Exchange] | None = None
        self._tasks: list[asyncio.Task[None]] = []

    async def start(self, preamble: bytes, deadline: float, first: Message | None = None) -> None:
        """Raises Unreachable, with what the host said, unless the agent greets in time.

        ``first`` is the request in the preamble. The next ``open`` takes it over if it is the same, or else cancels it.
        """
        try:
            async with asyncio.timeout(deadline):
                # Nothing is sent before READY, because a login script may read stdin.
                while boot.READY not in self._noise:
                    data = await self.pipe.read()
                    if not data:
                        raise await self._failure("the connection closed before the agent started", "reach")
                    self._noise = self._noise[-2048:] + data
                self._noise = b""
                self.pipe.write(preamble)
                self._ahead = (first, self._new_exchange(paced=False)) if first else None
                self._tasks.append(asyncio.create_task(self._receive()))
                await self._greeted.wait()
        except TimeoutError:
            reason = f"no answer within {deadline:.0f} s. A login script may be waiting, or starting another shell"
            raise await self._failure(reason, "start", always=True) from None
        if self.lost.done():
            raise await self._failure("the agent ended as it started", "start")
        self.pipe.has_booted = True
        self._tasks.append(asyncio.create_task(self._beat()))

    async def _failure(self, reason: str, stage: Stage, always: bool = False) -> Unreachable:
        """The host's own words take the place of the reason, unless that is ``always`` to be given."""
        printed = f"{self._noise.decode('utf-8', 'replace')}\n{await self.pipe.complaints()}"
        for mark, marked_stage in _MARKS.items():
            if mark in printed:
                printed, stage = printed.replace(mark, ""), marked_stage
        said = " / ".join([line.strip() for line in printed.splitlines() if line.strip(" @\t")][-3:])[-400:]
        if not said:
            return Unreachable(f"{reason}.", stage)
        return Unreachable(f"{reason}.\nThe host said: {said}" if always else said, stage)

    def open(self, request: Message, paced: bool = False) -> Exchange:
        if self.lost.done():
            raise LinkLost(self.lost.result())
        if self._ahead:
            (asked, exchange), self._ahead = self._ahead, None
            if asked == request and not paced:
                return exchange
            exchange.cancel()
        exchange = self._new_exchange(paced)
        exchange.tell(request)
        return exchange

    def _new_exchange(self, paced: bool) -> Exchange:
        number = next(self._numbers)
        self.exchanges[number] = Exchange(self, number, paced)
        return self.exchanges[number]

    def send(self, number: int, message: Message) -> None:
        if not self.lost.done():
            self.pipe.write(b"".join(map(self._packer.pack, frames.cut(number, encode(message)))))

    async def close(self) -> None:
        self._lose("the link was closed")
        for task in self._tasks:
            task.cancel()
        await self.pipe.close()

    async def _receive(self) -> None:
        unpacker, joiner = frames.Unpacker(), frames.Joiner()
        try:
            while data := await self.pipe.read():
                self.received += len(data)
                for frame in unpacker.feed(data):
                    self._credit(frame)
                    if (encoded := joiner.add(frame)) is not None:
                        self._deliver(frame, decode(encoded))
            self._lose("the connection closed")
            if complaints := await self.pipe.complaints():
                debug_log.note(self.name, "the connection closed, with this on stderr", complaints)
        except frames.ProtocolError as error:
            self._lose(f"the link was reset: {error}")

    def _credit(self, frame: frames.Frame) -> None:
        self._uncredited += len(frame.payload) if frame.flags & frames.BULK else 0
        if self._uncredited >= frames.MAX_FRAME:
            self.send(0, Credit(self._uncredited))
            self._uncredited = 0

    def _deliver(self, frame: frames.Frame, message: Message) -> None:
        if isinstance(message, Hello) and frame.call == 0:  # a node's comes as a reply
            self.hello = message
            self._greeted.set()
        elif isinstance(message, Ping):
            self.latency = time.monotonic() - message.sent
        elif exchange := self.exchanges.get(frame.call):
            exchange.replies.put_nowait(message)
            if frame.flags & frames.LAST:
                del self.exchanges[frame.call]
                exchange.replies.put_nowait(None)

    async def _beat(self) -> None:
        # Beats are counted rather than timed, so that a suspended console does not take its own silence for the host's.
        missed = 0
        while missed < _MISSED_BEATS:
            heard = self.received
            self.send(0, Ping(time.monotonic()))
            await asyncio.sleep(_BEAT)
            missed = missed + 1 if self.received == heard else 0
        self._lose(f"no answer for {_BEAT * _MISSED_BEATS:.0f} s")

    def _lose(self, reason: str) -> None:
        if not self.lost.done():
            self.lost.set_result(reason)
            self._greeted.set()
            for exchange in self.exchanges.values():
                exchange.replies.put_nowait(LinkLost(reason))
            self.exchanges.clear()
