"""The typed client of one host. The console and the commands both go through it."""

import asyncio
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Self

from remote_agent.protocol.codec import Message, encode
from remote_agent.protocol.session import Hello, Settings
from remote_agent.rpc.client import Client, Reply
from remote_agent.rpc.errors import AgentError, LinkLost
from tui.hosts import prompts, via_srun
from tui.hosts.address import Address
from tui.hosts.connecting import Connector
from tui.hosts.link import Exchange, Link
from tui.storage import debug_log

_MOST_AHEAD = 4096  # bytes. It is not compressed, and counts against the time that an agent has to start


class Host(Client):
    def __init__(self, address: Address, settings: Settings | None = None, nvml: Path | None = None) -> None:
        self.address = address
        self.name = address.name
        self.key = address.key
        self.settings = settings or Settings()
        self._connector = Connector(address, self.settings, nvml)
        self.is_dialling = self._connector.is_dialling
        self._link: Link | None = None

    @property
    def is_connected(self) -> bool:
        return self._link is not None and not self._link.lost.done()

    @property
    def link(self) -> Link:
        """The latest link, which may have been lost."""
        if self._link is None:
            raise LinkLost("not connected")
        return self._link

    @property
    def hello(self) -> Hello:
        return self.link.hello

    @property
    def lost(self) -> asyncio.Future[str]:
        return self.link.lost

    @property
    def latency(self) -> float | None:
        return self.link.latency

    def ask_ahead(self, request: Message) -> None:
        """Has the first connection take along a request that changes nothing, which saves a round trip.

        Not through srun, whose tasks might each answer it before their greetings showed that there are several.
        """
        if self._link is None and len(encode(request)) <= _MOST_AHEAD and not via_srun.is_in(self.address.via_words):
            self._connector.first = request

    async def connect(self, may_ask: bool = False) -> None:
        await self.close()
        self._link = await self._connector.connect(may_ask)

    async def close(self) -> None:
        if self._link:
            await self._link.close()

    async def __aenter__(self) -> Self:
        await self.connect(prompts.has_terminal())
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def open(self, request: Message, paced: bool = False) -> Exchange:
        return self.link.open(request, paced)

    async def call(
        self, request: Message, kind: type[Reply], meanwhile: Callable[[Message], None] | None = None
    ) -> Reply:
        with self.open(request) as exchange:
            async for reply in exchange:
                if isinstance(reply, kind):
                    return reply
                if meanwhile:
                    meanwhile(reply)
        raise AgentError(f"the agent gave no answer to {type(request).__name__}.")

    async def stream(self, request: Message, kind: type[Reply], paced: bool = False) -> AsyncIterator[Reply]:
        with self.open(request, paced) as exchange:
            async for reply in exchange:
                if isinstance(reply, kind):
                    yield reply

    def note_bug(self, summary: str, traceback: str) -> None:
        debug_log.note(self.name, summary, traceback)
