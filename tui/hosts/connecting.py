"""Choosing a route to a host, and starting the agent at the end of it."""

import asyncio
import os
import re
import shlex
import sys
from pathlib import Path
from typing import Any, Literal

from remote_agent.boot_command import boot_command
from remote_agent.protocol.codec import Message
from remote_agent.protocol.session import Refusal, Settings
from remote_agent.rpc.errors import NeedsLogin, Unreachable
from tui.hosts import bundle, prompts, via_srun
from tui.hosts.address import Address, Destination
from tui.hosts.link import Link
from tui.hosts.pipes import Pipe, run_command
from tui.hosts.ssh_config import SshConfig, has_openssh, resolve, ssh_arguments

CONNECT_DEADLINE = 15
BOOT_DEADLINE = 20.0
_WITH_PROMPTS = 300.0
_SSH_OPTIONS = (
    "RemoteCommand=none ClearAllForwardings=yes PermitLocalCommand=no ServerAliveInterval=5 ServerAliveCountMax=3"
)
_REFUSED_LOGIN = re.compile(r"Permission denied|Host key verification failed|authentication failures")


def _cause_in(said: str) -> Literal["changed key", "login", "perhaps a prompt", "other"]:
    """Why OpenSSH failed. It exits with 255 whatever the cause, so its own words are all there is to go by."""
    if "IDENTIFICATION HAS CHANGED" in said:
        return "changed key"
    # Closed before the key exchange, the server wanted no answer. A proxy, whose end is UNKNOWN, may have.
    if "kex_exchange_identification" in said and "UNKNOWN" not in said and "denied" not in said:
        return "other"
    if _REFUSED_LOGIN.search(said):
        return "login"
    return "perhaps a prompt" if "closed by" in said else "other"


class Connector:
    """Remembers what worked, for reconnecting."""

    def __init__(self, address: Address, settings: Settings, nvml: Path | None = None) -> None:
        self._address = address
        self._settings = settings
        self._nvml = nvml
        self._secrets: dict[str, Any] = {}
        self._use_openssh = address.ssh == "system"
        self.first: Message | None = None  # a request that goes out with the agent, once
        self.is_dialling = asyncio.Event()  # from then on it mostly waits for the other end, or has ended

    async def connect(self, may_ask: bool) -> Link:
        via = self._address.via_words
        try:
            via_srun.refuse_mistakes(via)
            link = await self._connect(may_ask)
        except NeedsLogin:
            raise
        except Unreachable as error:
            raise via_srun.explained(error, via) from None
        finally:
            self.first = None
            self.is_dialling.set()
        if link.hello.tasks > 1 and via_srun.is_in(via):
            await link.close()
            raise Refusal(via_srun.MANY_TASKS)
        return link

    def _pack(self, is_linux: bool = True, first: Message | None = None) -> asyncio.Future[bytes]:
        is_here = not (self._address.destination or self._address.via)
        loop = asyncio.get_running_loop()
        return loop.run_in_executor(None, bundle.preamble, self._settings, is_linux, self._nvml, is_here, first)

    async def _connect(self, may_ask: bool) -> Link:
        address = self._address
        command = [*address.via_words, *boot_command(address.python)]
        if address.destination is None:
            is_plain = not (address.via or address.python)
            route = f"--via {address.via}" if address.via else "this machine"
            argv = bundle.local_command() if is_plain else command
            pipe = await run_command(route, argv, is_agent=True, environment=dict(address.environment))
            return await self._boot(pipe, is_linux=not is_plain or sys.platform == "linux")
        remote = f"exec {shlex.join(command)}"
        config = await resolve(address, address.destination)
        if not self._use_openssh:
            pipe_or_none = await self._builtin(config, remote, may_ask)
            if pipe_or_none:
                return await self._boot(pipe_or_none)
        link = await self._openssh(address.destination, config, remote, may_ask)
        self._use_openssh = True
        return link

    async def _builtin(self, config: SshConfig, remote: str, may_ask: bool) -> Pipe | None:
        """None where OpenSSH should take over."""
        has_fallback = self._address.ssh == "auto" and has_openssh()
        if has_fallback and config.beyond_builtin:
            return None
        from tui.hosts.early_dial import EarlyDial, is_plainly_known

        is_worth_it = has_fallback and "asyncssh" not in sys.modules and is_plainly_known(config)
        early = EarlyDial(config) if is_worth_it else None
        from tui.hosts import builtin_ssh

        self._pack()  # while the other end is awaited. The result is cached.
        self.is_dialling.set()
        try:
            return await builtin_ssh.open_pipe(
                self._address, config, remote, may_ask, self._secrets, has_fallback, early
            )
        except builtin_ssh.TryOpenSsh as error:
            if has_fallback:
                return None
            if error.is_denied:
                raise NeedsLogin(str(error)) from None
            raise Unreachable(str(error), error.stage) from None
        finally:
            if early:
                early.close()

    async def _openssh(self, destination: Destination, config: SshConfig, remote: str, may_ask: bool) -> Link:
        options = [word for option in _SSH_OPTIONS.split() for word in ("-o", option)]
        # Left to itself ssh waits minutes, and a host that is switched off would be taken for a slow login script.
        patience = float(config.get("connecttimeout", "0"))
        options += [] if patience else ["-o", f"ConnectTimeout={CONNECT_DEADLINE}"]
        ssh = ["ssh", "-T", "-a", "-x", *options]
        rest = [*ssh_arguments(self._address, destination), remote]
        by_hand = shlex.join(["ssh", *(word for word in rest[:-1] if word != "--")])
        # First without prompts, so that many hosts can connect at once. Those that need one then take turns.
        batch = [] if os.environ.get("SSH_ASKPASS_REQUIRE") == "force" else ["-o", "BatchMode=yes"]
        pipe = await run_command("system ssh", [*ssh, *batch, *rest])
        try:
            return await self._boot(pipe, deadline=max(BOOT_DEADLINE, patience and patience + 5))
        except Unreachable as error:
            cause = _cause_in(await pipe.complaints())
            if cause == "changed key":
                raise NeedsLogin(
                    "the host key has CHANGED, so someone may be intercepting the connection.\n"
                    f"Run {by_hand} for the fingerprint, and for how to remove the old key."
                ) from None
            can_ask = may_ask and prompts.has_terminal()
            if cause == "login" and not can_ask:
                said = " ".join(str(error).splitlines())
                raise NeedsLogin(f"{said}\nTry {by_hand} in a terminal, where it can ask.") from None
            if cause == "other" or not can_ask:
                raise
        async with prompts.terminal():
            pipe = await run_command("system ssh", ssh + rest, on_terminal=True)
            try:
                return await self._boot(pipe, deadline=_WITH_PROMPTS)
            except Unreachable as error:
                if _cause_in(await pipe.complaints()) == "login":
                    error.stage = "log in"
                raise

    async def _boot(self, pipe: Pipe, is_linux: bool = True, deadline: float | None = None) -> Link:
        link, first = Link(self._address.name, pipe), self.first
        try:
            preamble = await self._pack(is_linux, first)
            self.is_dialling.set()
            await link.start(preamble, deadline or BOOT_DEADLINE, first)
        except BaseException:
            await link.close()
            raise
        return link
