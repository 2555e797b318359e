"""What every screen and dialog shares: its key bar, its help, and saying why a key does nothing."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar, cast

from textual._styles_cache import StylesCache
from textual.binding import Binding
from textual.message import Message
from textual.screen import Screen

from tui.live.host_state import HostState
from widgets.key_bar import Hint, KeyBar

if TYPE_CHECKING:
    from tui.app import Andon

Answer = TypeVar("Answer")
_KEY_NAMES = {"escape": "Esc", "enter": "Enter", "space": "Space", "delete": "Del", "tab": "Tab", "ctrl+p": "Ctrl-P"}
# What matters most comes first, since a narrow key bar drops keys from the right, apart from the last two.
_PLACES = {
    "reconnect": -5,
    "pause": -4,
    "stop": -3,
    "diff": -2,
    "probe": -1,
    "app.help": 1,
    "app.leave": 2,
    "close": 2,
    "dismiss": 2,
}


@dataclass
class Changed(Message, bubble=False):
    """The one way that news of a host reaches a screen."""

    state: HostState
    topic: str

    def can_replace(self, message: Message) -> bool:
        return isinstance(message, Changed) and (message.state, message.topic) == (self.state, self.topic)


class Base(Screen[Answer]):
    @property
    def andon(self) -> "Andon":
        return cast("Andon", self.app)

    def why_not(self, action: str) -> str | None:
        """Why the action cannot be taken now. Its key is then dimmed, and pressing it says this."""
        return None

    def label(self, binding: Binding) -> str:
        return binding.description

    def refuses(self, action: str) -> bool:
        reason = self.why_not(action)
        if reason:
            self.andon.say(reason, "warning")
        return reason is not None

    def keys(self) -> Iterator[tuple[str, Binding]]:
        """The screen's own bindings that apply now, the most particular first, each with its key's name."""
        seen: set[str] = set()
        for kind in type(self).__mro__[: type(self).__mro__.index(Base)]:
            for binding in vars(kind).get("BINDINGS", ()):
                key = binding.key.split(",")[0]
                if key not in seen and self.check_action(binding.action.partition("(")[0], ()):
                    seen.add(key)
                    yield binding.key_display or _KEY_NAMES.get(key, key), binding

    def show_keys(self) -> None:
        hints = [
            Hint(key, self.label(binding), binding.action, self.why_not(binding.action) is None)
            for key, binding in self.keys()
            if binding.show
        ]
        hints.sort(key=lambda hint: _PLACES.get(hint.action.partition("(")[0], 0))
        for bar in self.query(KeyBar):
            bar.show(hints)

    async def on_key_bar_clicked(self, message: KeyBar.Clicked) -> None:
        await self.run_action(message.action)

    def on_unmount(self) -> None:
        # Textual caches this method by instance, which keeps up to 1,024 closed panes' drawings in memory.
        StylesCache.get_inner_outer.cache_clear()

    def start(self, work: Any, group: str) -> None:
        """Runs a coroutine until the screen goes, in place of any other of its group."""
        self.run_worker(work, group=group, exclusive=True)
