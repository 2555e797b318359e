"""Every host that this andon has been asked about, by name. Only here does a name become a host."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass

from remote_agent.protocol.codec import Request, wire_name
from remote_agent.protocol.session import Refusal, Settings
from tui.config import Config
from tui.hosts import prompts
from tui.hosts.address import LOCAL, MAX_HOSTS, Address, Destination, SshClient
from tui.hosts.host import Host


@dataclass(frozen=True)
class Access:
    """The options on the command line that apply to every host. They win over the config."""

    ssh_config: str | None = None
    keys: tuple[str, ...] = ()
    ssh: SshClient | None = None
    via: str | None = None
    python: str | None = None
    readonly: bool = False


class Fleet:
    def __init__(self, config: Config, access: Access | None = None, only: Host | None = None) -> None:
        """A fleet with ``only`` one host, as the demo's is, reaches no other."""
        self.config = config
        self.access = access or Access()
        self.is_closed = only is not None
        self._hosts = {only.name: only} if only else {}
        self._connecting: dict[str, asyncio.Task[None]] = {}
        self._expected: str | None = None
        self._expects_here = False

    def expect(self, kind: type[Request], here_too: bool = False) -> None:
        """The worker for that request can start before it comes. On this machine that takes time from our own start."""
        self._expected, self._expects_here = wire_name(kind), here_too

    def expand(self, names: Iterable[str]) -> list[str]:
        """With each group's hosts in its place. A mistake in one is found before anything is done on another."""
        expanded = list(dict.fromkeys(name for each in names for name in self.config.groups.get(each, [each])))
        count = len({*expanded, *self._hosts})
        if count > MAX_HOSTS:
            raise Refusal(f"{count} hosts were given, and the limit is {MAX_HOSTS} hosts.")
        for name in expanded:
            self.host(name)
        return expanded

    def host(self, name: str) -> Host:
        if name not in self._hosts:
            if self.is_closed:
                raise Refusal("The demo reaches no other host.")
            address = self._address(name)
            expected = self._expected if address.destination or self._expects_here else None
            self.add(Host(address, Settings(readonly=self.access.readonly, expected=expected)))
        return self._hosts[name]

    def add(self, host: Host) -> None:
        self._hosts[host.name] = host

    def remove(self, name: str) -> None:
        self._hosts.pop(name, None)

    def connecting(self, name: str) -> asyncio.Task[None]:
        """The first attempt to connect, begun now if it has not been."""
        if name not in self._connecting:
            self._connecting[name] = asyncio.create_task(self.host(name).connect(prompts.has_terminal()))
        return self._connecting[name]

    async def connected(self, name: str) -> Host:
        await self.connecting(name)
        return self.host(name)

    async def close(self) -> None:
        for task in self._connecting.values():
            task.cancel()
        await asyncio.gather(*self._connecting.values(), return_exceptions=True)
        await asyncio.gather(*(host.close() for host in self._hosts.values()))

    def _address(self, name: str) -> Address:
        own, access = self.config.of_host(name), self.access
        where = own.address or name
        return Address(
            name=name,
            destination=None if where == LOCAL else Destination.parse(where),
            via=access.via or own.via,
            python=access.python or own.python,
            ssh=access.ssh or own.ssh or "auto",
            ssh_config=access.ssh_config,
            keys=access.keys,
        )
