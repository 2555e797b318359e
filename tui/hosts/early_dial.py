"""Calling a host while asyncssh is imported, which takes as long as a name's lookup and two round trips."""

import asyncio
import base64
import contextlib
import hmac
import socket
from concurrent.futures import Future
from typing import Any

from remote_agent.background import Background
from tui.hosts.ssh_config import SshConfig

CLIENT_VERSION = "andon"
_GREETING = f"SSH-2.0-{CLIENT_VERSION}\r\n".encode()


class _Greeted(socket.socket):
    """A server offers its keys only once it has been greeted. That has been done, so asyncssh's greeting is dropped."""

    _is_first = True

    def send(self, data: Any, flags: int = 0, /) -> int:
        is_repeated, self._is_first = self._is_first and data == _GREETING, False
        return len(data) if is_repeated else super().send(data, flags)

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        """sshd holds a small message back until its last is acknowledged, which Linux would put off for 40 ms."""
        data = super().recv(size, flags)
        with contextlib.suppress(AttributeError, OSError):  # other systems lack the option, or refuse it
            self.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        return data


def _call(host: str, port: int) -> socket.socket:
    with socket.create_connection((host, port)) as plain:
        plain.sendall(_GREETING)
        return _Greeted(plain.family, plain.type, plain.proto, plain.detach())


class EarlyDial:
    def __init__(self, config: SshConfig) -> None:
        self._call = Background().submit(lambda: _call(config.get("hostname"), config.port))
        self._is_taken = False

    async def take(self) -> socket.socket:
        """Raises what connecting raised."""
        connected = await asyncio.wrap_future(self._call)
        self._is_taken = True
        return connected

    def close(self) -> None:
        """Hangs up, now or when the call gets through, unless the socket has been taken."""
        if not self._is_taken:
            self._call.add_done_callback(_hang_up)


def _hang_up(call: Future[socket.socket]) -> None:
    if call.exception() is None:
        call.result().close()


def is_plainly_known(config: SshConfig) -> bool:
    """A forecast that the built-in client will take the host, so that no call is made for nothing. It trusts no key."""
    entries = [words for line in config.known_hosts() if (words := line.split()) and not words[0].startswith("#")]
    is_plain = all(len(words) > 1 and not words[0].startswith("@") for words in entries)
    return is_plain and any(_names(words[0], config.host_key_name) for words in entries)


def _names(hosts: str, name: str) -> bool:
    if hosts.startswith("|1|"):
        with contextlib.suppress(ValueError):
            salt, digest = map(base64.b64decode, hosts[3:].split("|"))
            return hmac.digest(salt, name.encode(errors="replace"), "sha1") == digest
    return name in hosts.split(",")
