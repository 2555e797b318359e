"""httpx over the agent's tunnel. No socket of any kind is opened on the laptop."""

import asyncio
import contextlib
import ssl
from collections.abc import AsyncIterator, Iterable
from typing import Any

import httpcore
import httpx

from remote_agent.protocol.codec import Message
from remote_agent.protocol.session import Refusal
from remote_agent.protocol.tunnel import Bytes, OpenTunnel
from tui.hosts.host import Host
from tui.hosts.link import Exchange


class TunnelTransport(httpx.AsyncHTTPTransport):
    def __init__(self, host: Host, uses_tls: bool) -> None:
        # Loading the certificates takes 50 ms, so plain HTTP goes without. Connections are never reused:
        # llama.cpp sometimes drops one after a stream.
        self._pool = httpcore.AsyncConnectionPool(
            ssl_context=httpx.create_ssl_context() if uses_tls else None,
            max_keepalive_connections=0,
            network_backend=_Backend(host),
        )


class _Backend(httpcore.AsyncNetworkBackend):
    def __init__(self, host: Host) -> None:
        self._host = host

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> httpcore.AsyncNetworkStream:
        stream = _Stream(self._host.open(OpenTunnel(host, port), paced=True))
        try:
            await stream.receive(None)
        except BaseException as error:
            await stream.aclose()
            if isinstance(error, Refusal):
                raise httpcore.ConnectError(str(error)) from None
            raise
        return stream


class _Stream(httpcore.AsyncNetworkStream):
    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._replies: AsyncIterator[Message] = aiter(exchange)
        self._tls: ssl.SSLObject | None = None
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()

    async def receive(self, timeout: float | None) -> bytes:
        try:
            async with asyncio.timeout(timeout):
                reply = await anext(self._replies, None)
        except TimeoutError:
            raise httpcore.ReadTimeout from None
        return reply.data if isinstance(reply, Bytes) else b""

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        if self._tls is None:
            return await self.receive(timeout)
        while True:
            try:
                return self._tls.read(max_bytes)
            except ssl.SSLWantReadError:
                await self._shuttle(timeout)
            except ssl.SSLError:
                return b""

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        if self._tls and buffer:
            self._tls.write(buffer)
            buffer = self._outgoing.read()
        if buffer:
            self._exchange.tell(Bytes(buffer))

    async def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore.AsyncNetworkStream:
        tls = ssl_context.wrap_bio(self._incoming, self._outgoing, server_hostname=server_hostname)
        with contextlib.ExitStack() as unless_it_works:
            unless_it_works.push(self._exchange)
            while self._tls is None:
                try:
                    tls.do_handshake()
                    self._tls = tls
                except ssl.SSLWantReadError:
                    await self._shuttle(timeout)
                except ssl.SSLError as error:
                    raise httpcore.ConnectError(f"TLS failed ({error.reason})") from None
            unless_it_works.pop_all()
        return self

    async def _shuttle(self, timeout: float | None) -> None:
        if self._outgoing.pending:
            self._exchange.tell(Bytes(self._outgoing.read()))
        data = await self.receive(timeout)
        if data:
            self._incoming.write(data)
        else:
            self._incoming.write_eof()

    async def aclose(self) -> None:
        self._exchange.__exit__()

    def get_extra_info(self, info: str) -> Any:
        return None
