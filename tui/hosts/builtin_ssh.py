"""SSH by asyncssh, given settings that are already resolved."""

import asyncio
import contextlib
import functools
import os
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from typing import Any

from tui.hosts.quick_import import quick_and_quiet

with quick_and_quiet():
    import asyncssh

from remote_agent.rpc.errors import NeedsLogin, Stage, Unreachable
from tui.hosts import prompts
from tui.hosts.address import Address, Destination
from tui.hosts.early_dial import CLIENT_VERSION, EarlyDial
from tui.hosts.host_keys import KnownKeys
from tui.hosts.pipes import Pipe
from tui.hosts.ssh_config import SshConfig, resolve
from widgets.sanitise import one_line, sanitise

_CONNECT = 15.0
_WITH_PROMPTS = 300.0


class TryOpenSsh(Unreachable):
    """A failure that OpenSSH might not have had."""

    def __init__(self, text: str, stage: Stage = "reach", is_denied: bool = False) -> None:
        super().__init__(text, stage)
        self.is_denied = is_denied


class _Login(asyncssh.SSHClient):
    """Answers the server's questions. What is offered after the agent's keys is tried only if those fail."""

    def __init__(self, config: SshConfig, locked: list[str], may_ask: bool, secrets: dict[str, Any]) -> None:
        self.offered_key: asyncssh.SSHKey | None = None
        self.has_asked = False
        self.clock: asyncio.Timeout | None = None
        self._config = config
        self._locked = list(locked)
        self._may_ask = may_ask
        self._secrets = secrets  # kept in memory, so that a reconnect need not ask again
        self._remembered = dict(secrets)
        self._answers: dict[str, str] = {}
        self._tries = int(config.get("numberofpasswordprompts", "3"))

    def validate_host_public_key(self, host: str, addr: str, port: int, key: asyncssh.SSHKey) -> bool:
        self.offered_key = key
        return False

    async def public_key_auth_requested(self) -> Any:
        while self._locked:
            path = self._locked.pop(0)
            for _ in range(3):
                passphrase = await self._secret(f"Passphrase for {path}: ")
                if not passphrase:
                    break
                with contextlib.suppress(ValueError, OSError):
                    return asyncssh.load_keypairs(path, passphrase)
        return None

    async def password_auth_requested(self) -> str | None:
        self._tries -= 1
        return await self._secret(f"Password for {self._who()}: ") if self._tries >= 0 else None

    def kbdint_auth_requested(self) -> str | None:
        return "" if (self._may_ask or self._remembered) and self._tries > 0 else None

    async def kbdint_challenge_received(
        self, name: str, instructions: str, lang: str, questions: Sequence[tuple[str, bool]]
    ) -> list[str] | None:
        self._tries -= any("password" in question.lower() for question, _ in questions)
        lead = f"{sanitise(instructions)}\n" if instructions else ""
        answers = [await self._secret(f"{lead}({self._who()}) {one_line(text)}", not echo) for text, echo in questions]
        return None if None in answers else [answer or "" for answer in answers]

    def keep_answers(self) -> None:
        self._secrets.update(self._answers)

    def forget_answers(self) -> None:
        """A wrong password, sent again at each reconnect, would lock the account."""
        for question in self._secrets.keys() - self._remembered.keys():
            del self._secrets[question]

    def _who(self) -> str:
        return f"{self._config.get('user')}@{self._config.alias}"

    async def _secret(self, question: str, hidden: bool = True) -> str | None:
        if question in self._remembered:
            return str(self._remembered.pop(question))
        if not (self._may_ask and prompts.has_terminal()):
            return None
        self.has_asked = True
        if self.clock:
            self.clock.reschedule(asyncio.get_running_loop().time() + _WITH_PROMPTS)
        answer = await prompts.ask(question, hidden)
        if "pass" in question.lower() and "code" not in question.lower() and "time" not in question.lower():
            self._answers[question] = answer
        return answer


async def open_pipe(
    address: Address,
    config: SshConfig,
    command: str,
    may_ask: bool,
    secrets: dict[str, Any],
    has_fallback: bool,
    early: EarlyDial | None,
) -> Pipe:
    """``early`` is only for a direct connection with a fallback, which is dialled once."""
    connections: list[asyncssh.SSHClientConnection] = []

    async def close() -> None:
        for connection in reversed(connections):
            connection.close()
            # Closing can hang on a dead link.
            await asyncio.wait([asyncio.ensure_future(connection.wait_closed())], timeout=0.3)
            connection.abort()

    try:
        await _connect(address, config, may_ask, secrets, has_fallback, connections, early)
        async with asyncio.timeout(_CONNECT):
            process = await connections[-1].create_process(command, encoding=None, request_pty=False)
    except BaseException as error:
        await close()
        if isinstance(error, asyncssh.Error | OSError):
            raise Unreachable(f"the host would not start a session: {error or 'it did not answer'}.") from None
        raise
    return Pipe("built-in SSH", process.stdin, process.stdout, process.stderr, close)


async def _connect(
    address: Address,
    config: SshConfig,
    may_ask: bool,
    secrets: dict[str, Any],
    has_fallback: bool,
    connections: list[asyncssh.SSHClientConnection],
    early: EarlyDial | None = None,
) -> None:
    """Adds the connection to ``connections``, after those to any jump hosts."""
    route: dict[str, Any] = {"early": early}
    for position, hop in enumerate(filter(None, config.get("proxyjump").split(","))):
        if len(connections) > 8 or hop == config.alias:
            raise Unreachable("ProxyJump goes round in a circle. Check the ssh config.")
        jump = await resolve(address, Destination.parse(hop))
        if position:
            jump.values.pop("proxyjump", None)
        await _connect(address, jump, may_ask, secrets, False, connections)
    if connections:
        route["tunnel"] = connections[-1]
    elif config.get("proxycommand"):
        route["proxy_command"] = ["sh", "-c", f"exec {config.expand(config.get('proxycommand'))} 2>/dev/null"]
    known = KnownKeys(config)
    if has_fallback and (not known.trusted or known.authorities or known.revoked or known.has_unreadable_lines):
        raise TryOpenSsh("known_hosts does not plainly list the host")
    may_ask = may_ask and not config.is_on("batchmode", False)
    async with _agent(config) as agent:
        credentials, locked = await _credentials(config, agent)
        new_login = functools.partial(_Login, config, locked, may_ask, secrets)
        connections.append(await _log_in(config, known, new_login, may_ask, has_fallback, credentials | route))


async def _log_in(
    config: SshConfig,
    known: KnownKeys,
    new_login: Callable[[], _Login],
    may_ask: bool,
    has_fallback: bool,
    options: dict[str, Any],
) -> asyncssh.SSHClientConnection:
    while True:
        login = new_login()
        try:
            async with asyncio.timeout(float(config.get("connecttimeout", "0")) or _CONNECT) as login.clock:
                connection = await _dial(config, known, login, **options)
            login.keep_answers()
            return connection
        except asyncssh.HostKeyNotVerifiable as error:
            if has_fallback or login.offered_key is None or login.offered_key in known.trusted:
                raise TryOpenSsh(f"the host key was refused: {error.reason}.", "log in") from None
            await known.admit(login.offered_key, may_ask and prompts.has_terminal())
        except asyncssh.PermissionDenied:
            hint = (
                "Check the user and key (-i)" if may_ask else "Check the user and key (-i); a password needs a terminal"
            )
            login.forget_answers()
            text = f"permission denied: the login as {config.get('user')} failed. {hint}."
            if login.has_asked:
                raise NeedsLogin(text) from None
            raise TryOpenSsh(text, "log in", is_denied=True) from None
        except (asyncssh.Error, ConnectionResetError, ValueError) as error:
            raise TryOpenSsh(f"SSH failed: {error}. Try --ssh system.") from None
        except OSError as error:
            cause = "timed out" if isinstance(error, TimeoutError) else _cause(error)
            raise Unreachable(f"cannot reach {config.get('hostname')} port {config.port}: {cause}.") from None


def _cause(error: OSError) -> str:
    return (os.strerror(error.errno) if (error.errno or 0) > 0 else error.strerror or str(error)).lower()  # type: ignore[arg-type]


async def _dial(
    config: SshConfig, known: KnownKeys, login: _Login, early: EarlyDial | None, **options: Any
) -> asyncssh.SSHClientConnection:
    return await asyncssh.connect(
        config.get("hostname"),
        config.port,
        sock=await early.take() if early else None,
        client_version=CLIENT_VERSION,
        username=config.get("user"),
        config=None,
        client_factory=lambda: login,
        known_hosts=(known.trusted, known.authorities, known.revoked),
        x509_trusted_certs=None,
        gss_host=None,
        agent_forwarding=False,
        password_auth=config.is_on("passwordauthentication", True),
        kbdint_auth=config.is_on("kbdinteractiveauthentication", True),
        preferred_auth=("publickey", "keyboard-interactive", "password"),
        login_timeout=0,
        **options,
    )


@contextlib.asynccontextmanager
async def _agent(config: SshConfig) -> AsyncIterator[asyncssh.SSHAgentClient | None]:
    socket = config.values.get("identityagent", ["SSH_AUTH_SOCK"])[0].lstrip("$")
    socket = "" if socket == "none" else os.environ.get(socket, os.path.expanduser(socket))
    agent = asyncssh.SSHAgentClient(socket) if os.path.exists(socket) else None
    try:
        yield agent
    finally:
        if agent:
            agent.close()


async def _credentials(config: SshConfig, agent: asyncssh.SSHAgentClient | None) -> tuple[dict[str, Any], list[str]]:
    """The keys that can be offered at once, and the files that need a passphrase."""
    ready: list[asyncssh.SSHKeyPair] = []
    locked: list[str] = []
    named: set[bytes] = set()
    for path in filter(os.path.isfile, config.files("identityfile")):
        named.update(_public_halves(path))
        try:
            ready += asyncssh.load_keypairs(path, certlist=config.files("certificatefile"))
        except (ValueError, OSError) as error:
            locked += [path] if "assphrase" in str(error) else []
    held: list[asyncssh.SSHKeyPair] = []
    with contextlib.suppress(OSError, ValueError):
        if agent:
            held = list(await asyncio.wait_for(agent.get_keys(), 5))
    # As OpenSSH does: the agent's keys that the config names, then its others, then the files.
    held.sort(key=lambda pair: pair.public_data not in named)
    if config.is_on("identitiesonly", False):
        held = [pair for pair in held if pair.public_data in named]
    # An empty list would make asyncssh look in ~/.ssh for itself.
    return {"client_keys": [*held, *ready] or None, "agent_path": None}, locked


def _public_halves(path: str) -> Iterator[bytes]:
    for name in (f"{path}.pub", path):
        with contextlib.suppress(ValueError, OSError):
            yield asyncssh.read_public_key(name).public_data
