"""The options that commands share, and running a command's work on each of its hosts."""

import asyncio
import contextlib
import dataclasses
import functools
import math
import os
import resource
from collections.abc import Awaitable, Callable, Container, Coroutine, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import click

from remote_agent.protocol.codec import Message
from remote_agent.protocol.samples import FIELDS, Reading
from remote_agent.protocol.session import Refusal
from remote_agent.rpc.errors import HostError
from remote_agent.storage import writing
from remote_agent.user_rules import combined, read_rules
from tui.cli.completion import complete_host
from tui.cli.output import Exit, complain, lost_output
from tui.config import Config, load_config
from tui.fleet import Access, Fleet
from tui.hosts.address import LOCAL, MAX_HOSTS, split_file
from tui.hosts.host import Host

T = TypeVar("T")
Command = Callable[..., Any]

_FILE = click.Path(exists=True, dir_okay=False)
_CONNECTION_OPTIONS = (
    click.option(
        "-H",
        "--host",
        "hosts",
        multiple=True,
        metavar="HOST",
        shell_complete=complete_host,
        help="[user@]host[:port], an ssh_config alias, or a host or group in config.toml. Repeatable.",
    ),
    click.option("-F", "ssh_config", metavar="SSH_CONFIG", help="Use this ssh config file."),
    click.option("-i", "keys", multiple=True, type=_FILE, metavar="KEY", help="Use this private key."),
    click.option("--ssh", type=click.Choice(["auto", "builtin", "system"]), help="Which SSH client to use."),
    click.option("--via", metavar="COMMAND", help="Run the agent through a command, such as 'docker exec -i NAME'."),
    click.option("--python", metavar="PATH", help="The Python to use on the host."),
    click.option("--readonly", is_flag=True, help="Send no signal and write no file."),
)
regex_option = click.option(
    "--regex", is_flag=True, help="PATTERN is a regular expression, tried against the arguments too."
)
job_option = click.option("--job", metavar="ID", help="A Slurm job, array or task, or a Ray job, instead of PATTERN.")
_READING_OPTIONS = (
    click.option(
        "--field", "fields", multiple=True, metavar="NAME=PATH", help=f"Where a field is: {', '.join(FIELDS)}."
    ),
    click.option(
        "--tokenizer", metavar="PATH", help="The model's folder or tokenizer file on the host, for token ids."
    ),
    click.option(
        "--rule",
        "rule_texts",
        multiple=True,
        metavar="NAME=EXPRESSION",
        help="Flag samples of which this is false, or give the NAME of a rule in the config. Repeatable.",
    ),
)


def field_option(work: Command) -> Command:
    """The options that say how samples are read. ``Invocation.reading`` takes the fields, and has the rest."""
    for option in reversed(_READING_OPTIONS):
        work = option(work)
    return work


class Number(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        value = value.removesuffix("%") if isinstance(value, str) else value
        number: float = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


def where_option(help: str) -> Callable[[Command], Command]:
    def check(context: click.Context, parameter: click.Parameter, source: str | None) -> str | None:
        if source is not None:
            from remote_agent.expressions import parse

            parse(source, "--where")
        return source

    return click.option("--where", metavar="EXPRESSION", callback=check, help=help)


notify_option = click.option(
    "--notify", metavar="URL", help="An ntfy topic, or a Slack, Discord or JSON webhook. Or set ANDON_NOTIFY."
)
look_option = click.option(
    "--look", type=Number(0, 86400), default=3.0, metavar="SECONDS", help="How long to watch.  [default: 3]"
)


@dataclass
class Invocation:
    fleet: Fleet
    as_json: bool = False
    hosts: tuple[str, ...] = ()
    tokenizer: str | None = None
    rule_texts: tuple[str, ...] = ()
    exit: Exit = Exit.DONE
    errors: dict[str, str] = field(default_factory=dict)
    has_acted: bool = False  # the exit code then tells the outcome, even if it could not be printed

    @property
    def config(self) -> Config:
        return self.fleet.config

    def host_names(self) -> list[str]:
        return self.fleet.expand(self.hosts or [LOCAL])

    async def attempt(self, name: str, work: Callable[[Host], Awaitable[T]], first: Message | None = None) -> T | None:
        """Does the work on that host. A failure is reported, and raises the exit code, but stops nothing else.

        ``first`` is the work's first request, where that changes nothing.
        """
        try:
            if first:
                self.fleet.host(name).ask_ahead(first)
            return await work(await self.fleet.connected(name))
        except (Refusal, HostError) as error:
            self.fail_with(name, error)
            return None

    def fail_with(self, name: str, error: Refusal | HostError) -> None:
        self.fail(name, str(error), Exit.REFUSED if isinstance(error, Refusal) else Exit.UNKNOWN)

    async def on_each_host(self, work: Callable[[Host], Awaitable[T]]) -> dict[str, T]:
        names = self.host_names()
        results = await asyncio.gather(*(self.attempt(name, work) for name in names))
        return {name: result for name, result in zip(names, results, strict=True) if result is not None}

    def fail(self, name: str, text: str, code: Exit) -> None:
        if text not in self.errors.get(name, ""):
            self.errors[name] = f"{self.errors[name]}\n{text}" if name in self.errors else text
            complain(text if name == LOCAL else f"{name}: {text}")
        self.raise_exit(code)

    def raise_exit(self, code: Exit) -> None:
        self.exit = max(self.exit, code)

    def locate(self, file: str) -> list[tuple[str, str]]:
        """The host and path of a FILE. Without a host of its own, it is on each host of -H."""
        remote = split_file(file)
        if not file or (remote and not remote[1]):
            raise Refusal("A file name is empty. Write [HOST:]PATH.")
        if remote and not os.path.lexists(file):
            return [(name, remote[1]) for name in self.config.groups.get(remote[0], [remote[0]])]
        return [(name, file) for name in self.host_names()]

    def locate_one(self, file: str) -> tuple[str, str]:
        places = self.locate(file)
        if len(places) > 1:
            raise Refusal(f"{file} would be on several hosts, and this command takes one. Write HOST:PATH.")
        return places[0]

    def locate_beside(self, file: str, host: str) -> str:
        """The path of an output, which is written where its input is."""
        remote = split_file(file)
        if remote and remote[0] != host:
            raise Refusal(f"{file} would be on {remote[0]}, but it is written beside its input, on {host}.")
        return remote[1] if remote else file

    def reading(
        self, fields: Sequence[str], expect_reasoning: bool = False, configured: Container[str] | None = None
    ) -> Reading:
        """``configured`` has the codes of the config's rules that apply without --rule. By default all do."""
        chosen = dict(self.config.fields)
        for text in fields:
            name, _, path = text.partition("=")
            if name not in FIELDS or not path:
                raise Refusal(f"--field {text} should be NAME=PATH, where NAME is one of {', '.join(FIELDS)}.")
            chosen[name] = path
        unnamed = [rule for rule in self.config.rules.values() if configured is None or rule.code in configured]
        rules = combined(unnamed, read_rules(self.rule_texts, self.config.rules))
        tags = self.config.thinking_tags
        return Reading(tuple(sorted(chosen.items())), tags, expect_reasoning, self.tokenizer, rules=rules)

    async def close(self) -> None:
        await self.fleet.close()
        await writing.flush()


def _allow_many_descriptors() -> None:
    """Each host takes several, and the usual limit is 256 on macOS and 1,024 on Linux."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 32 * MAX_HOSTS if hard == resource.RLIM_INFINITY else min(32 * MAX_HOSTS, hard)
    if 0 <= soft < wanted:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def command(with_json: bool = True) -> Callable[[Callable[..., Coroutine[Any, Any, None]]], Command]:
    """Adds the shared options to an async function, which gets an Invocation and sets its exit code."""

    def decorate(work: Callable[..., Coroutine[Any, Any, None]]) -> Command:
        @functools.wraps(work)
        def run(**arguments: Any) -> int:
            access = Access(**{each.name: arguments.pop(each.name) for each in dataclasses.fields(Access)})
            if access.ssh_config not in (None, "none") and not os.path.exists(access.ssh_config or ""):
                raise Refusal(f"The ssh config {access.ssh_config} does not exist.")
            fleet = Fleet(load_config(), access)
            as_json, tokenizer = arguments.pop("as_json", False), arguments.pop("tokenizer", None)
            invocation = Invocation(fleet, as_json, arguments.pop("hosts"), tokenizer, arguments.pop("rule_texts", ()))

            async def work_and_close() -> None:
                try:
                    await work(invocation, **arguments)
                finally:
                    await invocation.close()

            _allow_many_descriptors()
            asyncio.run(work_and_close())
            if reason := lost_output():
                complain(f"the output could not be written ({reason}).")
                invocation.raise_exit(Exit.DONE if invocation.has_acted else Exit.UNKNOWN)
            return invocation.exit

        json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
        decorated: Command = run
        for option in reversed([*([json_option] if with_json else []), *_CONNECTION_OPTIONS]):
            decorated = option(decorated)
        return decorated

    return decorate
