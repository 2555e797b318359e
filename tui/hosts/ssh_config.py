"""What ssh_config says of a host. OpenSSH is asked where there is one, since no other parser agrees with it."""

import asyncio
import contextlib
import getpass
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from remote_agent.rpc.errors import Unreachable
from tui.hosts.address import Address, Destination

# Settings that the built-in client follows in full, or that mean nothing to a session like andon's.
_HONOURED = frozenset(
    """host hostname user port identityfile identitiesonly userknownhostsfile globalknownhostsfile hostkeyalias
    stricthostkeychecking batchmode connecttimeout passwordauthentication kbdinteractiveauthentication
    numberofpasswordprompts hashknownhosts updatehostkeys compression loglevel sendenv forwardagent forwardx11
    forwardx11trusted requesttty remotecommand localforward remoteforward dynamicforward clearallforwardings
    exitonforwardfailure serveraliveinterval serveralivecountmax tcpkeepalive addkeystoagent gssapiauthentication
    visualhostkey escapechar ignoreunknown tag""".split()  # noqa: SIM905
)
_DEFAULT_KEYS = ("id_rsa", "id_ecdsa", "id_ed25519")


@dataclass
class SshConfig:
    """Values are in the form that ``ssh -G`` prints."""

    alias: str
    values: dict[str, list[str]]
    beyond_builtin: list[str] = field(default_factory=list)  # settings that only OpenSSH follows in full

    def get(self, name: str, default: str = "") -> str:
        value = self.values.get(name, [default])[0]
        return default if value == "none" else value

    def is_on(self, name: str, default: bool) -> bool:
        return self.get(name, "yes" if default else "no").lower() in ("yes", "true")

    @property
    def port(self) -> int:
        return int(self.get("port", "22"))

    @property
    def known_as(self) -> tuple[str, int | None]:
        """The host and the port, if any, that its key is listed under."""
        alias = self.get("hostkeyalias")
        return (alias or self.get("hostname")).lower(), None if alias or self.port == 22 else self.port

    @property
    def host_key_name(self) -> str:
        host, port = self.known_as
        return f"[{host}]:{port}" if port else host

    def known_hosts(self) -> Iterator[str]:
        """The lines of every such file that can be read."""
        for path in self.files("userknownhostsfile") + self.files("globalknownhostsfile"):
            with contextlib.suppress(OSError):
                yield from Path(path).read_text(errors="replace").splitlines()

    def expand(self, text: str) -> str:
        tokens = {"h": self.get("hostname"), "p": str(self.port), "r": self.get("user"), "n": self.alias, "%": "%"}
        tokens |= {"d": os.path.expanduser("~"), "u": getpass.getuser()}
        return re.sub("%(.)", lambda token: tokens.get(token[1], token[0]), text)

    def files(self, name: str) -> list[str]:
        paths = self.values.get(name, [])
        if name.endswith("knownhostsfile"):
            paths = [path for line in paths for path in line.split()]
        return [os.path.expanduser(self.expand(path)) for path in paths if path != "none"]


def ssh_arguments(address: Address, destination: Destination) -> list[str]:
    arguments = ["-F", address.ssh_config] if address.ssh_config else []
    arguments += [word for key in address.keys for word in ("-i", key)]
    arguments += ["-l", destination.user] if destination.user else []
    arguments += ["-p", str(destination.port)] if destination.port else []
    return [*arguments, "--", destination.host]


def has_openssh() -> bool:
    return shutil.which("ssh") is not None


async def resolve(address: Address, destination: Destination) -> SshConfig:
    if not has_openssh():
        return _without_openssh(address, destination)
    values, defaults = await asyncio.gather(
        _ask_openssh(ssh_arguments(address, destination)), _ask_openssh(["-F", os.devnull, "--", destination.host])
    )
    # Whatever differs from OpenSSH's defaults and is not known to be safe is left to OpenSSH, future settings too.
    unusual = [name for name in {*values, *defaults} - _HONOURED if values.get(name) != defaults.get(name)]
    return SshConfig(destination.host, values, sorted(unusual))


async def _ask_openssh(arguments: list[str]) -> dict[str, list[str]]:
    pipe, nothing = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
    process = await asyncio.create_subprocess_exec(
        "ssh", "-G", "-T", *arguments, stdin=nothing, stdout=pipe, stderr=pipe
    )
    try:
        output, complaint = await asyncio.wait_for(process.communicate(), 20)
    except TimeoutError:
        raise Unreachable("ssh -G did not finish reading the config. Check its Match exec commands.") from None
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
    if process.returncode:
        raise Unreachable(f"ssh cannot use its config: {' / '.join(os.fsdecode(complaint).splitlines()[:2])}")
    values: dict[str, list[str]] = {}
    for line in os.fsdecode(output).splitlines():
        name, _, value = line.partition(" ")
        values.setdefault(name, []).append(value)
    return values


def _without_openssh(address: Address, destination: Destination) -> SshConfig:
    from asyncssh.config import ConfigParseError, SSHClientConfig

    class Config(SSHClientConfig):
        # asyncssh passes over these, and a host key must be checked as the config says.
        _handlers = SSHClientConfig._handlers | {
            name.lower(): (name, SSHClientConfig._set_string) for name in ("StrictHostKeyChecking", "BatchMode")
        }

    own = os.path.expanduser("~/.ssh/config")
    paths = [address.ssh_config] if address.ssh_config else list(filter(os.path.isfile, (own, "/etc/ssh/ssh_config")))
    user, port = destination.user or (), destination.port or ()
    try:
        parsed = Config.load(None, paths, False, False, False, getpass.getuser(), user, destination.host, port)
    except (ConfigParseError, OSError) as error:
        raise Unreachable(f"the ssh config cannot be read ({error}). Install OpenSSH, which accepts more.") from None
    values = {
        "hostname": [destination.host],
        "user": [getpass.getuser()],
        "userknownhostsfile": ["~/.ssh/known_hosts"],
        "globalknownhostsfile": ["/etc/ssh/ssh_known_hosts"],
    }
    for name, _ in Config._handlers.values():
        value = parsed.get(name)
        if value is not None:
            items = value if isinstance(value, list) else [value]
            values[name.lower()] = [
                ("yes" if item else "no") if isinstance(item, bool) else str(item) for item in items
            ]
    keys = [*address.keys, *values.get("identityfile", [])]
    values["identityfile"] = keys or [f"~/.ssh/{name}" for name in _DEFAULT_KEYS]
    return SshConfig(destination.host, values)
