"""What a host's screen asks of the tab that fills it, and the table of tabs."""

import importlib
from collections.abc import Iterable
from typing import cast

from textual.containers import Container

from remote_agent.live.changes import Topic
from remote_agent.live.servers import ServerState
from remote_agent.protocol.processes import Identity
from remote_agent.protocol.samples import Sample
from tui.screens.base import WIDE, Base, TabName
from tui.screens.keys import Key
from tui.screens.target import Target
from tui.view.host_view import HostView

# In the order of their number keys. Each is imported when first shown.
TABS: dict[TabName, str] = {
    "Run": "run:RunTab",
    "Processes": "processes:ProcessesTab",
    "Samples": "samples:SamplesTab",
    "GPUs": "gpus:GpusTab",
    "Server": "server:ServerTab",
    "Timeline": "timeline:TimelineTab",
}
EVERY_TAB: dict[TabName, str] = {**TABS, "Reader": "reader:ReaderTab"}  # Enter opens that one


class Tab(Container):
    def __init__(self, frame: Base[None], view: HostView) -> None:
        super().__init__(id="body")
        self.frame = frame
        self.view = view
        self.host = view.host

    @property
    def wide_from(self) -> int:
        """The width from which its panes go side by side."""
        return WIDE

    def update(self, topic: Topic) -> None:
        """Feeds its widgets."""

    def hide(self) -> None:
        """It has gone out of view."""

    def reveal(self, identity: Identity) -> None:
        """Puts the cursor on that process, if it lists processes."""

    def keys(self) -> Iterable[Key]:
        return ()

    def clear(self) -> bool:
        """For Esc. False if there is no filter, mark or zoom to clear."""
        return False

    def target(self) -> Target:
        tracked = self.view.selected
        if tracked is None:
            return Target(why_not="There is no job here. Choose a process on the Processes screen (2).")
        if job := tracked.scheduled:
            why_not = f"{job.name} has ended. Nothing was sent." if tracked.has_ended else None
            return Target(why_not=why_not, scheduled=job, has_ended=tracked.has_ended)
        if tracked.has_ended:
            why_not = f"{tracked.job.title} ({tracked.job.root[0]}) has ended. Nothing was sent."
            return Target(tracked.boot, (tracked.job.root,), why_not, has_ended=True)
        return Target(tracked.boot, (tracked.job.root,))

    def server_to_probe(self) -> ServerState | None:
        job, servers = self.view.selected, self.host.servers
        addresses = (*job.job.calls, *job.job.listens) if job else ()
        return servers.called_by(addresses) or servers.called_by(())

    def sample_to_probe(self) -> Sample | None:
        return None


def make_tab(name: TabName, frame: Base[None], view: HostView) -> Tab:
    module, _, kind = EVERY_TAB[name].partition(":")
    return cast(Tab, getattr(importlib.import_module(f"tui.screens.tabs.{module}"), kind)(frame, view))
