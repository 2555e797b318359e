"""The diff of two samples."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from functools import partial

from textual.app import ComposeResult
from textual.screen import ModalScreen

from remote_agent.protocol.samples import Sample
from remote_agent.protocol.session import Refusal
from remote_agent.rpc.errors import HostError
from tui.diffing.names import Hosts, name_samples
from tui.diffing.samples import compare
from tui.screens.base import Base
from tui.screens.keys import LAST, Key
from widgets.canvas import Lines
from widgets.diff_view import DiffView

Labelled = tuple[str, Sample]
Pairs = Callable[[int], Awaitable[tuple[Labelled, Labelled]]]


def labelled(a: Sample, b: Sample, hosts: Hosts = ("", "")) -> tuple[Labelled, Labelled]:
    left, right = name_samples(a, b, hosts)
    return (left, a), (right, b)


class DiffScreen(Base[None], ModalScreen[None]):
    DEFAULT_CSS = """
    DiffScreen { background: $background; & > Lines { height: 2; background: $panel; } & > DiffView { height: 1fr; } }
    """

    def __init__(self, pairs: Pairs, count: int = 1, position: int = 0) -> None:
        super().__init__(keys_kept=2)
        self.view = DiffView()
        self._names = Lines()
        self._pairs = pairs
        self._count = count
        self._position = position

    @classmethod
    def of(cls, a: Labelled, b: Labelled) -> "DiffScreen":
        return cls(lambda position: asyncio.sleep(0, (a, b)))

    def compose(self) -> ComposeResult:
        yield self._names
        yield self.view
        yield self.key_bar

    def on_mount(self) -> None:
        self.view.is_unified = self.app.size.width < 100
        self._step(0)

    def _step(self, step: int) -> None:
        self._position = max(0, min(self._count - 1, self._position + step))
        self.start(self._load(), "pair")
        self.show_keys()

    async def _load(self) -> None:
        self.view.show((), "Comparing…")
        try:
            (left, a), (right, b) = await self._pairs(self._position)
        except (Refusal, HostError) as error:
            self.view.show((), str(error))
            return
        names = [(" Diff  ", "accent strong"), (f"[-{left}-]", "bad"), (" → ", "dim"), (f"{{+{right}+}}", "good")]
        self._names.show([names, [(" Prompt ", "dim"), (a.prompt or b.prompt or "not recorded", "")]])
        self.view.set_titles(f"Pair {self._position + 1:,} of {self._count:,}" if self._count > 1 else "")
        self.view.show(await asyncio.to_thread(compare, a, b))

    def keys(self) -> Iterator[Key]:
        view = self.view
        yield Key("n", "Next change", partial(self._go_to_change, 1), group="Compare")
        yield Key("N", "Previous change", partial(self._go_to_change, -1), is_in_bar=False, group="Compare")
        if self._count > 1:
            yield Key("] right", "Next pair", partial(self._step, 1), group="Compare")
            yield Key("[ left", "Previous pair", partial(self._step, -1), is_in_bar=False, group="Compare")
        label = "Side by side" if view.is_unified else "Unified"
        yield Key("u", label, self._unify, "Show one text or two", group="Read")
        yield Key("z", "Unfold" if view.is_folded else "Fold", self._fold, "Show or hide the long equal stretches")
        yield from self.andon.keys_of_every_screen(has_quit=False)
        yield Key("escape q", "Close", self.dismiss, place=LAST)

    def _go_to_change(self, direction: int) -> None:
        if not self.view.go_to_change(direction):
            self.andon.say(f"There is no change {'after' if direction > 0 else 'before'} this.")

    def _unify(self) -> None:
        self.view.is_unified = not self.view.is_unified
        self.view.rearrange()

    def _fold(self) -> None:
        self.view.is_folded = not self.view.is_folded
        self.view.rearrange()
