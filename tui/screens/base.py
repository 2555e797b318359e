"""What every screen shares: its keys, and closing only once."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol, TypeVar, cast

from textual import events
from textual._styles_cache import StylesCache
from textual.await_complete import AwaitComplete
from textual.message import Message
from textual.notifications import SeverityLevel
from textual.screen import Screen

from remote_agent.live.changes import Topic
from remote_agent.live.host import LiveHost
from remote_agent.protocol.processes import Identity
from tui.config import Config
from tui.live import LiveFleet
from tui.screens.keys import Key
from tui.storage.history import History
from tui.view.guide import Deed, Guide
from tui.view.host_view import HostView
from widgets.key_bar import Hint, KeyBar

if TYPE_CHECKING:
    from remote_agent.protocol.control import Act
    from tui.actions.runner import Runner

Answer = TypeVar("Answer")
Reply = TypeVar("Reply")
TabName = Literal["Run", "Processes", "Samples", "GPUs", "Server", "Timeline", "Reader"]
WIDE = 110  # columns, from which panes go side by side


class Console(Protocol):
    """What a screen may ask of the app."""

    live: LiveFleet
    config: Config
    history: History
    tab_before_reader: TabName
    guide: Guide | None
    done: set[Deed]  # for the guide

    def say(self, text: str, severity: SeverityLevel = "information", seconds: float = 4) -> None: ...
    def copy(self, text: str, what: str) -> None: ...
    def go(self, host: LiveHost, tab: TabName, reveal: Identity | None = None) -> None: ...
    def is_showing(self, host: LiveHost, tab: TabName) -> bool: ...
    def view_of(self, host: LiveHost) -> HostView: ...
    def go_to_overview(self) -> None: ...
    def reconnect(self, host: LiveHost) -> None: ...
    def perform(self, acts: "dict[HostView, Act]") -> "Runner": ...
    def keys_of_every_screen(self, has_quit: bool = True) -> list[Key]: ...


@dataclass
class Changed(Message, bubble=False):
    """The one way that news of the model reaches a screen."""

    host: str
    topic: Topic

    def can_replace(self, message: Message) -> bool:
        return isinstance(message, Changed) and (message.host, message.topic) == (self.host, self.topic)


class Base(Screen[Answer]):
    ESCAPE_TO_MINIMIZE = False
    DEFAULT_CSS = "Base ToastRack { margin-bottom: 2; }"  # clear of the key bar, and of the line above it

    def __init__(self, keys_kept: int = 0, wraps_keys: bool = False) -> None:
        super().__init__()
        self.key_bar = KeyBar(keys_kept, wraps_keys)
        self._escapes = 0

    @property
    def andon(self) -> Console:
        return cast(Console, self.app)

    def keys(self) -> Iterable[Key]:
        """Those that apply now. Of two with one name, the first is used."""
        return ()

    def shows(self, runner: "Runner") -> bool:
        """Whether that action's result will be seen here, and so needs no notification."""
        return False

    def listed_keys(self) -> list[Key]:
        by_name: dict[str, Key] = {}
        for key in self.keys():
            by_name.setdefault(key.shown, key)
        return list(by_name.values())

    def show_keys(self) -> None:
        in_bar = sorted((key for key in self.listed_keys() if key.is_in_bar), key=lambda key: key.place)
        self.key_bar.show([Hint(key.shown, key.label, key.why_not is None) for key in in_bar])

    def press(self, is_wanted: Callable[[Key], bool]) -> bool:
        """False if there is no such key now."""
        key = next(filter(is_wanted, self.keys()), None) if self.app.screen is self else None
        if key is None:
            return False
        if key.why_not:
            self.andon.say(key.why_not, "warning")
        else:
            key.press()
            self.show_keys()
        return True

    def press_as_it_is_now(self, chosen: Key | None) -> None:
        """For a key that was chosen in a dialog. What it would do may have changed meanwhile."""
        if chosen:
            self.press(lambda key: key.names == chosen.names)

    def on_key(self, event: events.Key) -> None:
        self._escapes += event.key == "escape"
        if self.press(lambda key: key.answers_to(event.key, event.character)):
            event.stop()
            event.prevent_default()

    def on_key_bar_clicked(self, message: KeyBar.Clicked) -> None:
        self.press(lambda key: key.shown == message.key)

    def dismiss(self, result: Answer | None = None) -> AwaitComplete:
        """Textual would close whichever screen is on top, so a second call would close the one below."""
        return super().dismiss(result) if self.app.screen is self else AwaitComplete()

    def on_unmount(self) -> None:
        # Textual caches this method by instance, which keeps up to 1,024 closed panes' drawings in memory.
        StylesCache.get_inner_outer.cache_clear()

    def start(self, work: Awaitable[None] | Callable[[], Awaitable[None]], group: str) -> None:
        """Runs it until the screen goes, in place of any other of its group."""
        self.run_worker(work, group=group, exclusive=True)

    async def unless_left(self, request: Awaitable[Reply]) -> Reply:
        """For started work that needs a reply before it opens a dialog. It ends here if the user has moved on."""
        escapes = self._escapes
        reply = await request
        if self._escapes != escapes or self.app.screen is not self:
            raise asyncio.CancelledError
        return reply
