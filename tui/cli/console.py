"""andon [HOST...]"""

import asyncio
import sys
from collections.abc import Sequence

import click

from remote_agent.protocol.session import Refusal
from tui.cli.completion import complete_host
from tui.cli.invocation import Invocation, command, field_option
from tui.cli.output import Exit, say
from tui.history import History
from tui.hosts import prompts
from tui.live.host_state import HostState, Options
from tui.live.memory import Memory
from tui.servers import finding

_HEAD_START = 1.5  # seconds in which one of many hosts may begin to ask for a password


@click.command()
@click.argument("names", nargs=-1, metavar="[HOST]...", shell_complete=complete_host)
@click.option("--samples", metavar="FILE", help="Follow this file, folder or glob.", type=click.Path(readable=False))
@click.option("--total", type=click.IntRange(min=1), metavar="N", help="How many rows the run will have.")
@click.option("--server", metavar="URL", help="The inference server, as seen from the host.")
@click.option("--api-key-env", metavar="NAME", help="The environment variable here that holds its API key.")
@field_option
@command(with_json=False)
async def console(
    run: Invocation,
    names: tuple[str, ...],
    samples: str | None,
    total: int | None,
    server: str | None,
    api_key_env: str | None,
    fields: tuple[str, ...],
) -> None:
    """Open the console on each HOST, or on this machine.

    \b
    Example:
      andon root@gpu-box --samples /data/raw.jsonl
    """
    run.hosts = (*names, *run.hosts)
    files = dict(run.locate(samples)) if samples else {}
    hosts = run.host_names() if run.hosts or not files else list(files)
    memory, states = Memory(), []
    for name in hosts:
        own = run.settings_of(name)
        if url := server or own.server:
            finding.named(url)
        path = files.get(name) or own.samples
        options = Options(
            run.reading(fields), path, total or own.total, server or own.server, run.api_key(name, api_key_env)
        )
        states.append(HostState(run.host(name), options, memory))
    await open_console(run, states, History())


async def open_console(run: Invocation, states: Sequence[HostState], history: History, hint: str = "") -> None:
    first = states[0].host
    if len(states) == 1 and first.address.destination and sys.stderr.isatty():
        say(f"Connecting to {first.name}…", aside=True)
    if len(states) == 1:
        connecting = asyncio.create_task(run.attempt(first.name, lambda host: asyncio.sleep(0, True)))
        # Textual is imported while the agent starts.
        await asyncio.to_thread(__import__, "tui.app")
        if not await connecting:
            return
    else:
        await _connect_those_that_ask(run, states)
    if not (prompts.has_terminal() and sys.stdout.isatty()):
        raise Refusal("The console needs a terminal. In scripts, use andon ps, check, tail or stop.")
    from tui.app import Andon

    app = Andon(states, run.config, history, hint)
    with prompts.silenced():
        await app.run_async()
    run.raise_exit(Exit.UNKNOWN if app.return_code else Exit.DONE)


async def _connect_those_that_ask(run: Invocation, states: Sequence[HostState]) -> None:
    """Questions are answered before the console takes the terminal. A slow host goes on connecting behind it."""
    for state in states:
        state.first_connection = run.connecting(state.host.name)
    pending = [state.first_connection for state in states if state.first_connection]
    await asyncio.wait(pending, timeout=_HEAD_START)
    while prompts.terminal().locked():
        await prompts.all_answered()
        await asyncio.wait(pending, timeout=_HEAD_START)
