"""The Server tab: each inference server's health and load."""

import bisect
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from textual.app import ComposeResult
from textual.containers import Horizontal

from remote_agent import units
from remote_agent.diagnosis.ending import fate_of
from remote_agent.diagnosis.servers import HUNG_AFTER
from remote_agent.live.changes import Topic
from remote_agent.live.servers import ServerState
from remote_agent.servers.watcher import ServerStatus
from tui.actions.key_words import NAME_A_SERVER, with_keys
from tui.screens.base import Base
from tui.screens.tabs.tab import Tab
from tui.screens.target import Target
from tui.servers.blame import blame
from tui.servers.words import as_percent, facts_of, is_hung
from tui.view.host_view import HostView
from widgets.graphs import Graphs, Series, until_now
from widgets.row_list import Column, RowList
from widgets.spans import Cell
from widgets.text_pane import Page, TextPane

if TYPE_CHECKING:
    from tui.servers.probe import Probe

_COLUMNS = (
    Column("ADDRESS", 21),
    Column("KIND", 12),
    Column("HEALTH", 9),
    Column("RUN", 4, right=True),
    Column("WAIT", 4, right=True),
    Column("TOK/S", 6, right=True),
    Column(" MODEL"),
)
_STEPS = 240  # it is asked more often while this tab is open
_DANGERS = {"kv_cache": 0.95}


class ServerTab(Tab):
    DEFAULT_CSS = """
    ServerTab {
        & #below { height: 1fr; }
        & TextPane { width: 1fr; min-width: 48; max-width: 70; }
        & Graphs { width: 1fr; }
    }
    """

    def __init__(self, frame: Base[None], view: HostView) -> None:
        super().__init__(frame, view)
        self.rows = RowList(_COLUMNS)
        self.details = TextPane()
        self.graphs = Graphs()
        self._below = Horizontal(self.details, self.graphs, id="below")

    def compose(self) -> ComposeResult:
        yield self.rows
        yield self._below

    def hide(self) -> None:
        self.host.servers.watch_closely(False)

    def update(self, topic: Topic) -> None:
        if topic not in ("all", "servers"):
            return
        servers = self.host.servers.shown
        self.host.servers.watch_closely(self.frame.is_current)
        if topic == "all" and self.rows.cursor not in servers:
            self.rows.cursor = super().server_to_probe()
        why = f"No inference server was found here, and no job is calling one. {NAME_A_SERVER}"
        self.rows.set_titles("Servers")
        self.rows.show(servers, lambda server: _cells(server, self._status_of(server)), why)
        self.rows.styles.height = min(10, len(servers) + 3) if servers else "1fr"
        self._below.display = self.rows.has_cursor
        if self.rows.has_cursor:
            self._show_one(self.rows.cursor)

    def _status_of(self, server: ServerState) -> ServerStatus:
        """The host, on whose word the banner rests, may have seen it stand still for longer."""
        status, pulse = server.watcher.status, server.pulse.value
        if pulse is None or pulse.still is None or not self.host.as_linked(server.pulse.sight).is_fresh:
            return status
        still_for = self.host.table.now - pulse.still[1]
        return replace(status, still_for=still_for) if still_for >= HUNG_AFTER else status

    def _show_one(self, server: ServerState) -> None:
        status, page, run = self._status_of(server), Page(), self.view.run
        for label, value, is_bad in facts_of(status):
            page.field(label, with_keys(value), 16, "warn" if is_bad else "")
        tracked = next((each for each in self.host.jobs if each.job.root == server.root and each.has_ended), None)
        if tracked:
            state, cause, *_ = fate_of(self.host.ended(tracked), is_server=True)
            page.field("Its process", f"{state}: {cause}" if cause else state, 16, "bad")
        probe = cast("Probe | None", server.probe)
        said = blame(probe, run.status if run else None).text if probe else "Press r to see what it sends."
        page.heading("Probe").add(with_keys(said))
        if command := server.watcher.endpoint.candidate.command:
            page.heading("Command").add(command, "dim")
        self.details.set_titles(status.url)
        page = page.wrapped(self.details.size.width - 2)
        self.details.show(page.text, page.highlights, keep_place=True)
        figures = (
            ("Running", "running", units.number, None),
            ("Waiting", "waiting", units.number, None),
            ("Tokens/s", "tokens_per_second", units.number, None),
            ("KV cache", "kv_cache", as_percent, 1),
            ("Accepted", "acceptance", as_percent, 1),
        )
        seconds = server.polled_at[-1] - server.polled_at[0] if server.polled_at else 0
        moments = (server.polled_at[0] + seconds * step / _STEPS for step in range(_STEPS + 1) if server.polled_at)
        evenly = [
            server.history[min(len(server.history) - 1, bisect.bisect_left(server.polled_at, at))] for at in moments
        ]
        series = [
            Series(
                name,
                words(getattr(status, key)),
                [getattr(each, key) for each in evenly],
                top,
                words,
                _DANGERS.get(key),
            )
            for name, key, words, top in figures
        ]
        self.graphs.set_titles("Over time")
        known = [each for each in series if any(value is not None for value in each.values)]
        self.graphs.show(known, until_now(seconds), with_keys(status.hint or status.problem or "Asking the server…"))

    def on_row_list_moved(self) -> None:
        self.update("servers")
        self.frame.show_keys()

    def on_row_list_chosen(self) -> None:
        self.frame.press(lambda key: key.answers_to("r"))

    def server_to_probe(self) -> ServerState | None:
        return self.rows.cursor if self.rows.has_cursor else None

    def target(self) -> Target:
        server = self.server_to_probe()
        root = server.watcher.endpoint.candidate.root if server else None
        if root is None:
            return Target(why_not="No server process of this host is under the cursor.")
        return Target(self.host.table.boot, (root,))


def _cells(server: ServerState, status: ServerStatus) -> list[Cell]:
    health = ("○ down", "bad") if status.problem else ("◌ asking", "dim")
    if is_hung(status):
        health = ("▲ hung", "bad")
    elif status.healthy:
        health = ("● asleep", "dim") if status.is_asleep else ("● healthy", "good")
    figures = map(units.number, (status.running, status.waiting, status.tokens_per_second))
    return [
        server.watcher.endpoint.candidate.address,
        status.kind or "unknown",
        health,
        *figures,
        f" {status.model or ''}",
    ]
