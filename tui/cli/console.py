"""andon [HOST...]"""

import asyncio
import gc
import importlib
import signal
import sys
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from remote_agent.protocol.processes import WatchProcesses
from remote_agent.protocol.samples import WatchRun
from remote_agent.protocol.session import Refusal
from tui.cli.completion import complete_host
from tui.cli.invocation import Invocation, command, field_option
from tui.cli.output import Exit, complain, say
from tui.hosts import prompts
from tui.hosts.host import Host

if TYPE_CHECKING:
    from remote_agent.live.options import Options
    from tui.live import LiveFleet
    from tui.view.guide import Guide

_HEAD_START = 1.5  # seconds in which one of many hosts may begin to ask for a password


@click.command()
@click.argument("names", nargs=-1, metavar="[HOST]...", shell_complete=complete_host)
@click.option("--samples", metavar="FILE", help="Follow this file, folder or glob.", type=click.Path(readable=False))
@click.option("--log", metavar="FILE", help="The job's log, where andon does not find it.")
@click.option("--total", type=click.IntRange(min=1), metavar="N", help="How many rows the run will have.")
@click.option("--server", metavar="URL", help="The inference server, as seen from the host.")
@click.option("--api-key-env", metavar="NAME", help="The environment variable here that holds its API key.")
@click.option("--expect-reasoning", is_flag=True, help="Count inline thinking as a leak.")
@field_option
@command(with_json=False)
async def console(
    invocation: Invocation,
    names: tuple[str, ...],
    samples: str | None,
    log: str | None,
    total: int | None,
    server: str | None,
    api_key_env: str | None,
    expect_reasoning: bool,
    fields: tuple[str, ...],
) -> None:
    """Open the console on each HOST, or on this machine.

    \b
    Example:
      andon root@gpu-box --samples /data/raw.jsonl
    """
    invocation.fleet.expect(WatchRun)
    invocation.hosts = (*names, *invocation.hosts)
    files = dict(invocation.locate(samples)) if samples else {}
    hosts = invocation.host_names() if invocation.hosts or not files else list(files)
    reading = invocation.reading(fields, expect_reasoning)
    if len(hosts) == 1:
        if invocation.fleet.host(hosts[0]).address.destination and sys.stderr.isatty():
            say(f"Connecting to {hosts[0]}…", aside=True)
        invocation.fleet.host(hosts[0]).ask_ahead(WatchProcesses())
        invocation.fleet.connecting(hosts[0])
        await invocation.fleet.host(hosts[0]).is_dialling.wait()  # the imports below would hold that up
    await _import("tui.live")
    from tui.live import LiveFleet, options_from
    from tui.storage.saved_state import SavedState

    options = {}
    for name in hosts:
        own = options_from(invocation.config, name, reading, api_key_env)
        options[name] = replace(
            own, samples=files.get(name) or own.samples, total=total or own.total, server=server or own.server, log=log
        )
    try:
        await open_console(invocation, LiveFleet(invocation.fleet, SavedState(), reading), options)
    finally:
        if names and names[0] in hosts:
            _say_if_mistyped(invocation, names[0])


def _say_if_mistyped(invocation: Invocation, name: str) -> None:
    attempt, root = invocation.fleet.connecting(name), click.get_current_context().find_root()
    if attempt.done() and not attempt.cancelled() and attempt.exception() and isinstance(root.command, click.Group):
        from tui.cli.slips import meant_command

        if hint := meant_command(invocation, name, root.command.list_commands(root)):
            complain(hint)


async def open_console(
    invocation: Invocation,
    live: "LiveFleet",
    hosts: "dict[str, Options]",
    guide: "Guide | None" = None,
) -> None:
    try:
        if len(hosts) > 1:
            await _connect_those_that_ask(invocation, live, hosts)
        else:
            connecting = _connect_the_only_one(invocation, live, hosts)
            is_connected, _ = await asyncio.gather(connecting, _import("tui.app", "tui.screens.tabs.run"))
            if not is_connected:
                return
        if not (prompts.has_terminal() and sys.stdout.isatty()):
            raise Refusal("The console needs a terminal. In scripts, use andon status, check, tail or stop.")
        await _run_app(invocation, live, guide)
    finally:
        await live.close()


async def _run_app(invocation: Invocation, live: "LiveFleet", guide: "Guide | None") -> None:
    from tui.app import Andon

    def leave(code: Exit) -> None:
        """Dying of the signal would leave the terminal in the alternate screen, with the mouse captured."""
        invocation.raise_exit(code)
        app.exit()

    app = Andon(live, guide)
    for number, code in ((signal.SIGTERM, Exit.TERMINATED), (signal.SIGHUP, Exit.HUNG_UP)):
        asyncio.get_running_loop().add_signal_handler(number, leave, code)
    gc.freeze()
    with prompts.silenced():
        await app.run_async()
    invocation.raise_exit(Exit.UNKNOWN if app.return_code else Exit.DONE)


async def _import(*modules: str) -> None:
    """In a thread, while the agent starts. The event loop needs the interpreter only briefly, but often."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(usual / 20)
    await asyncio.to_thread(lambda: [importlib.import_module(module) for module in modules])
    sys.setswitchinterval(usual)


async def _connect_the_only_one(invocation: Invocation, live: "LiveFleet", hosts: "dict[str, Options]") -> bool:
    ((name, options),) = hosts.items()

    async def start(host: Host) -> bool:
        live.add(name, options)  # now, so that the first table is there by the first frame
        return True

    return bool(await invocation.attempt(name, start))


async def _connect_those_that_ask(invocation: Invocation, live: "LiveFleet", hosts: "dict[str, Options]") -> None:
    """Questions are answered before the console takes the terminal. A slow host goes on connecting behind it."""
    attempts = {name: invocation.fleet.connecting(name) for name in hosts}
    await asyncio.wait(attempts.values(), timeout=_HEAD_START)
    while prompts.terminal().locked():
        await prompts.all_answered()
        await asyncio.wait(attempts.values(), timeout=_HEAD_START)
    for name, options in hosts.items():
        live.add(name, options, attempts[name])
