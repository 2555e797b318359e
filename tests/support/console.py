"""Driving the real console, against a real agent, without a terminal."""

import asyncio
import contextlib
import os

from textual import events
from textual.keys import _character_to_key

from remote_agent.live.options import Options
from remote_agent.protocol.session import Settings
from remote_agent.storage import writing
from tests.support.waiting import eventually
from tui.app import Andon
from tui.config import Config
from tui.fleet import Fleet
from tui.hosts.address import Address
from tui.hosts.host import Host
from tui.live import LiveFleet
from tui.storage.saved_state import SavedState


class Console:
    def __init__(self, app, pilot):
        self.app = app
        self.pilot = pilot
        self.view = next(iter(app.views.values()))
        self.host = self.view.host

    @property
    def text(self):
        """What is on screen."""
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    @property
    def banner(self):
        return next(
            (line for line in self.text.splitlines()[1:3] if line[:3] in (" ▲ ", " ? ", " △ ", " ✓ ", " · ")), ""
        )

    @property
    def cursor_rows(self):
        return "\n".join(line[line.index("│›") :].partition("││")[0] for line in self.text.splitlines() if "│›" in line)

    async def press(self, *keys):
        """All at once, as keys arrive over a slow link."""
        for key in keys:
            character = {"space": " ", "enter": "\r"}.get(key, key if len(key) == 1 else None)
            await self.app.on_event(events.Key(_character_to_key(key) if len(key) == 1 else key, character))
        delivered = asyncio.ensure_future(self.app.key_queue.join())
        while self.app.is_running and not delivered.done():
            await asyncio.wait([delivered], timeout=0.05)
        delivered.cancel()

    async def enter(self, text):
        await self.press("ctrl+u", *text, "enter")

    async def sees(self, *texts):
        await self.until(lambda: all(map(self.text.__contains__, texts)), texts)

    async def until(self, condition, what="the condition"):
        return await eventually(condition, lambda: f"{what} in\n{self.text}")


@contextlib.asynccontextmanager
async def showing(
    hosts, size=(160, 45), history=None, config=None, saved=None, access=None, guide=None, before=None, **options
):
    """``before`` is awaited with the model, which runs ahead of the first screen as it does at a slow launch."""
    fleet = Fleet(config or Config(), access)
    live = LiveFleet(fleet, saved or SavedState(), history=history)
    try:
        for host in hosts:
            fleet.add(host)
            live.add(host.name, Options(**options))
        if before:
            await before(live)
        app = Andon(live, guide)
        async with app.run_test(size=size, notifications=True) as pilot:
            yield Console(app, pilot)
    finally:
        await live.close()
        await fleet.close()
        await writing.flush()


def own_host(address=None, readonly=False):
    """A host scoped to this test process's descendants, so that a key press can reach no other test's job."""
    return Host(address or Address(), Settings(readonly, scope=os.getpid()))


def open_console(address=None, size=(160, 45), readonly=False, **options):
    return showing([own_host(address, readonly)], size, **options)
