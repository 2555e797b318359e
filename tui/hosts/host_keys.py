"""Checking a host's key for the built-in client, as OpenSSH would: asyncssh cannot tell unknown from changed."""

import asyncio
import contextlib
import os
from pathlib import Path

import asyncssh

from remote_agent.rpc.errors import NeedsLogin
from tui.hosts import prompts
from tui.hosts.ssh_config import SshConfig

_PREFERRED = ("ssh-ed25519", "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384", "ecdsa-sha2-nistp521", "ssh-rsa")


def _preference(key: asyncssh.SSHKey) -> int:
    return (*_PREFERRED, key.get_algorithm()).index(key.get_algorithm())


class KnownKeys:
    def __init__(self, config: SshConfig) -> None:
        self._config = config
        self.name = config.host_key_name
        self.has_unreadable_lines = False
        known = asyncssh.SSHKnownHosts()
        for line in config.known_hosts():
            try:
                known.load(line)
            except ValueError:
                self.has_unreadable_lines = True
        host, port = config.known_as
        # By name alone. asyncssh would also trust a key listed for the address, which OpenSSH does not.
        trusted, authorities, revoked = known.match(host, "", port)[:3]
        # asyncssh asks for key types in this order. With one type stale, it must meet the key that OpenSSH would.
        self.trusted, self.authorities = sorted(trusted, key=_preference), list(authorities)
        self.revoked = [*revoked, *known.match(self.name, "", None)[2]]

    async def admit(self, key: asyncssh.SSHKey, may_ask: bool) -> None:
        """Deals with a key that is not trusted yet: trusts it, or raises NeedsLogin."""
        described = f"{key.get_algorithm()} {key.get_fingerprint()}"
        if self.trusted:
            raise NeedsLogin(
                f"the host key has CHANGED (now {described}), so someone may be intercepting the connection.\n"
                f"If the host was reinstalled, remove the old key with: ssh-keygen -R '{self.name}'"
            )
        policy = self._config.get("stricthostkeychecking", "ask").lower()
        if policy not in ("no", "off", "false", "accept-new"):
            if policy != "ask" or not may_ask:
                raise NeedsLogin(
                    f"the host key is not known ({described}).\n"
                    "Check that fingerprint, and add the key to known_hosts or connect once from a terminal."
                )
            question = f"The host key of {self.name} is not known.\nIts fingerprint is {described}\nTrust it? (yes/no) "
            if (await prompts.ask(question)).strip().lower() not in ("yes", "y", key.get_fingerprint().lower()):
                raise NeedsLogin("the host key was not accepted.")
        self.trusted.append(key)
        await asyncio.to_thread(self._remember, key)

    def _remember(self, key: asyncssh.SSHKey) -> None:
        for path in self._config.files("userknownhostsfile")[:1]:
            with contextlib.suppress(OSError):  # as with ssh, the key is then asked about again next time
                os.makedirs(os.path.dirname(path) or ".", mode=0o700, exist_ok=True)
                with open(path, "ab") as file:
                    gap = b"\n" if file.tell() and not Path(path).read_bytes().endswith(b"\n") else b""
                    file.write(gap + f"{self.name} ".encode() + key.export_public_key())
