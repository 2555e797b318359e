"""The header: the host and its link, its figures, and the screens as tabs. It takes two lines when narrow."""

from collections.abc import Sequence
from dataclasses import dataclass

from textual import events
from textual.message import Message

from widgets.canvas import Canvas
from widgets.spans import Cell, Line, Span, fit, joined, width_of


class TopBar(Canvas):
    DEFAULT_CSS = "TopBar { height: 1; background: $panel; }"

    @dataclass
    class TabClicked(Message):
        number: int

    def __init__(self, tabs: Sequence[str] = (), current: int = 0) -> None:
        super().__init__()
        self._tabs: list[Span] = [
            (f" {number + 1} {name} ", "cursor" if number == current else "dim") for number, name in enumerate(tabs)
        ]
        self._facts: Sequence[Cell | None] = ()
        self._tabs_at = (0, 0)

    def show(self, facts: Sequence[Cell | None]) -> None:
        """Most important first: the last are dropped when there is no room."""
        self._facts = facts
        self.redraw()

    def on_resize(self, event: events.Resize) -> None:
        self.styles.height = 2 if self._tabs and event.size.width < 150 else 1

    def draw(self, width: int, height: int) -> Sequence[Line]:
        room = width if height > 1 else width - width_of(self._tabs)
        facts = [(" andon", "accent strong"), *self._facts]
        while len(facts) > 2 and width_of(joined(facts, "   ")) > room:
            facts.pop()
        line = fit(joined(facts, "   "), room)
        self._tabs_at = (0, 1) if height > 1 else (room, 0)
        return [line, self._tabs] if height > 1 else [[*line, *self._tabs]]

    def on_click(self, event: events.Click) -> None:
        x = event.x - self._tabs_at[0]
        for number, (text, _) in enumerate(self._tabs if event.y == self._tabs_at[1] else ()):
            if 0 <= x < len(text):
                self.post_message(self.TabClicked(number))
            x -= len(text)
