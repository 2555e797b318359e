"""The layout of each screen, as text. To accept a change, run with ANDON_UPDATE_SNAPSHOTS=1 and read the diff."""

import os
import re
from pathlib import Path

import pytest

from tests.support import samples
from tests.support.console import open_console, showing
from tests.support.scripted import ScriptedHost
from tests.support.servers import Server, sglang

SMALL, MEDIUM, LARGE = (80, 24), (120, 35), (200, 60)
SCREENS = {
    "run-80x24": (SMALL, ""),
    "run-120x35": (MEDIUM, ""),
    "run-200x60": (LARGE, ""),
    "processes-80x24": (SMALL, "2"),
    "samples-80x24": (SMALL, "3"),
    "samples-120x35": (MEDIUM, "3"),
    "gpus-120x35": (MEDIUM, "4"),
    "diff-80x24": (SMALL, "d"),
    "diff-120x35": (MEDIUM, "d"),
    "probe-80x24": (SMALL, "r"),
    "stop-80x24": (SMALL, "x"),
    "help-80x24": (SMALL, "?"),
}


def steady(text, port):
    """Without what differs from run to run: the port, the latency, and the padding that follows it."""
    header, _, rest = text.replace(str(port), "30000").partition("\n")
    header = re.sub(" {3,}", "   ", re.sub(r"\d+ ms|connected", "1 ms", header))
    return "\n".join(line.rstrip() for line in (header, *rest.splitlines())) + "\n"


@pytest.mark.parametrize("name", SCREENS)
async def test_layout(name, tmp_path, monkeypatch):
    size, keys = SCREENS[name]
    snapshot = Path(__file__).with_name("snapshots") / f"{name}.txt"
    monkeypatch.chdir(tmp_path)
    with Server(sglang()) as server:
        async with showing([ScriptedHost(tmp_path / "raw.jsonl", server.port)], size, total=88_000) as console:
            await console.sees("reasoning parser.", "chars", "H100", "›   39 ")
            await console.press(*keys)
            if os.environ.get("ANDON_UPDATE_SNAPSHOTS"):
                await console.pilot.pause(3)
                snapshot.write_text(steady(console.text, server.port))
            await console.until(lambda: steady(console.text, server.port) == snapshot.read_text(), snapshot.read_text())


@pytest.mark.parametrize("width", [80, 120, 149, 150])
async def test_two_texts_are_side_by_side_and_neither_is_a_sliver(width, tmp_path):
    path = samples.write(tmp_path / "raw.jsonl", [samples.row(number) for number in range(3)])
    async with open_console(size=(width, 35), samples=str(path)) as console:
        for tab in "13":
            await console.press(tab)
            await console.sees("Reasoning ·", "Content ·")
            panes = re.search("(╭─ Reasoning ·[^╮]*╮)(╭─ Content ·[^╮]*╮)", console.text)
            assert min(map(len, panes.groups())) >= 40
