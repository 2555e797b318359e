"""What the screens do with a server, eight GPUs and a job that calls them."""

from dataclasses import replace

import pytest

from remote_agent.protocol.samples import RunStatus
from remote_agent.protocol.servers import Pulse
from tests.support.console import showing
from tests.support.scripted import NOW, ScriptedHost
from tests.support.servers import Server, sglang


@pytest.fixture
def host(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Server(sglang()) as server:
        yield ScriptedHost(tmp_path / "raw.jsonl", server.port)


async def test_a_servers_row_keeps_its_run_on_screen(host):
    async with showing([host], (120, 35)) as console:
        await console.sees("reasoning parser.", "chars")
        run = console.view.run
        await console.press("up")
        await console.until(lambda: console.view.is_on_a_server and "sglang.launch_server" in console.cursor_rows)
        assert console.view.run is run
        await console.sees("raw.jsonl · 40", "chars")


async def test_tab_is_offered_as_the_way_to_the_reader(host):
    async with showing([host], (80, 24)) as console:
        await console.sees("Tab Samples")
        await console.press("tab")
        await console.sees("Enter Read")
        await console.press("enter")
        await console.sees("id 39 · 40 of 40")


@pytest.fixture
def hung_host(host, monkeypatch):
    """Its agent has seen the server stand still for a minute, and the console has only just asked."""
    stream = host.stream

    async def with_a_still_server(request, kind, paced=False):
        async for reply in stream(request, kind, paced):
            if isinstance(reply, RunStatus):
                reply = replace(reply, answered_at=NOW - 60)
            yield replace(reply, still=("same", NOW - 60)) if isinstance(reply, Pulse) else reply

    monkeypatch.setattr(host, "stream", with_a_still_server)
    return host


async def test_the_server_screen_agrees_with_the_banner_on_a_hang(hung_host):
    async with showing([hung_host], (120, 35)) as console:
        await console.sees("is hung: it holds 15 requests")
        await console.press("5")
        await console.sees("▲ hung", "hung: it holds 15 requests")


async def test_the_narrowest_key_bar_offers_the_stacks_in_a_hang(hung_host):
    async with showing([hung_host], (80, 24)) as console:
        await console.sees("! Details  S Stacks")
