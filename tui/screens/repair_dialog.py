"""Repairing a file from the console."""

from textual.binding import Binding

from remote_agent.protocol.codec import Message
from remote_agent.protocol.rewriting import Repaired, RepairFile
from remote_agent.protocol.samples import Progress
from remote_agent.protocol.session import Refusal
from tui.hosts.address import Unreachable
from tui.hosts.host import Host
from tui.repairs import describe_repair
from tui.screens.dialogs import TextDialog
from widgets.text_pane import Page


class RepairDialog(TextDialog[None]):
    """Closing it cancels the repair, which then leaves nothing behind."""

    def __init__(self, host: Host, request: RepairFile) -> None:
        self._title = f"Repair {request.path}"
        super().__init__(self._title, Page().add("Starting…", "dim"))
        self._host = host
        self._request = request
        self._is_done = False

    def on_mount(self) -> None:
        self.start(self._repair(), "repair")

    def label(self, binding: Binding) -> str:
        return binding.description if self._is_done else "Cancel"

    async def _repair(self) -> None:
        def show(progress: Message) -> None:
            assert isinstance(progress, Progress)
            self.show(self._title, Page().add(f"Repairing on {self._host.name}: {progress.share:.0%}"))

        try:
            result = await self._host.call(self._request, Repaired, show)
            page = Page().add("\n".join(describe_repair(result, dry_run=False))).add("✓ Done.", "good strong")
        except (Refusal, Unreachable) as error:
            page = Page().add(str(error), "bad")
        self._is_done = True
        self.show(self._title, page)
