"""A list whose cursor holds a key, never a row number. Only the rows in view are ever formatted."""

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from textual import events
from textual.binding import Binding
from textual.message import Message

from widgets.canvas import Canvas, explain_emptiness, scrollbar
from widgets.spans import Cell, Line, Span, fit, spans_of


class Column(NamedTuple):
    name: str
    width: int = 0  # those with 0 share what is left
    right: bool = False
    needs: int = 0  # dropped in a list narrower than this


class RowList(Canvas, can_focus=True):
    """It may hold a window onto a longer list, with ``above`` and ``below`` counting the rest."""

    BINDINGS = [
        Binding("up,k", "move(-1)", "Up", show=False),
        Binding("down,j", "move(1)", "Down", show=False),
        Binding("pageup", "page(-1)", "Page up", show=False),
        Binding("pagedown", "page(1)", "Page down", show=False),
        Binding("home,g", "jump(-1)", "First", show=False),
        Binding("end,G", "jump(1)", "Last", show=False),
        Binding("enter", "choose", "Open", show=False),
    ]

    @dataclass
    class Moved(Message):
        """The user moved the cursor. ``beyond`` is -1 or 1 for a jump to an end that is outside the window."""

        rows: "RowList"
        beyond: int = 0
        by: int = 0  # rows, for a move that is relative to the cursor

        @property
        def control(self) -> "RowList":
            return self.rows

    @dataclass
    class Chosen(Message):
        rows: "RowList"

        @property
        def control(self) -> "RowList":
            return self.rows

    def __init__(self, columns: Sequence[Column], *, id: str | None = None, classes: str | None = "pane") -> None:
        super().__init__(id=id, classes=classes)
        self.columns = columns
        self.cursor: Any = None
        self.marks: Collection[Hashable] = ()
        self.keys: Sequence[Hashable] = ()
        self._positions: dict[Hashable, int] = {}
        self._cells: Callable[[Any], Sequence[Cell]] = lambda key: ()
        self._followed: Hashable = None
        self._top = 0
        self._outside = (0, 0)
        self._empty = ""
        self._fitted: dict[tuple[Line, int, bool], list[Span]] = {}  # the cells as last drawn: few change

    def show(
        self,
        keys: Sequence[Hashable],
        cells: Callable[[Any], Sequence[Cell]],
        empty: str = "",
        above: int = 0,
        below: int = 0,
    ) -> None:
        """If the cursor's key is gone, no row has the cursor until the user or the caller moves it."""
        if keys is not self.keys:
            was_at = self._positions.get(self.cursor)
            self.keys, self._positions = keys, {key: at for at, key in enumerate(keys)}
            # The cursor's row stays where it is on screen, unless the list is showing its very start.
            is_at_start = self._top == 0 and not self._outside[0]
            if was_at is not None and self.cursor in self._positions and not is_at_start:
                self._top += self._positions[self.cursor] - was_at
            elif was_at is None and above and self.has_cursor:  # after a jump, what follows matters as much
                self._top = self._positions[self.cursor] - self.page // 2
        if self.cursor is None and keys:
            self.cursor = keys[0]
        self._cells, self._empty, self._outside = cells, empty, (above, below)
        self.redraw()

    def follow_cursor(self, key: Hashable) -> None:
        """For a cursor kept elsewhere. Only a change counts, or a refresh would undo a move not yet reported."""
        if key != self._followed:
            self.cursor = self._followed = key

    def move_to(self, key: Hashable) -> None:
        self.cursor = key
        self.redraw()

    @property
    def has_cursor(self) -> bool:
        return self.cursor in self._positions

    @property
    def in_view(self) -> Sequence[Any]:
        return self.keys[self._top : self._top + self.page]

    @property
    def page(self) -> int:
        return max(1, self.size.height - self._header_height)

    @property
    def _header_height(self) -> int:
        return int(any(column.name for column in self.columns))

    def draw(self, width: int, height: int) -> Sequence[Line]:
        if not self.keys:
            return explain_emptiness(self._empty, width, height)
        room = max(1, height - self._header_height)
        at = self._positions.get(self.cursor)
        if at is not None and not at - room < self._top <= at:
            is_far = not -room < at - self._top < 2 * room
            self._top = at - room // 2 if is_far else min(at, max(self._top, at - room + 1))
        self._top = max(0, min(self._top, len(self.keys) - room))
        shown = [(number, column) for number, column in enumerate(self.columns) if width >= column.needs]
        rest = max(1, width - 3 - sum(column.width + 1 for _, column in shown))
        rest = max(1, rest // max(1, sum(not column.width for _, column in shown)))

        spare = width - 3 - sum((column.width or rest) + 1 for _, column in shown)
        before, self._fitted = self._fitted, {}

        def row(cells: Sequence[Cell]) -> list[Span]:
            line = []
            for number, column in shown:
                key = (tuple(spans_of(cells[number])), column.width or rest, column.right)
                self._fitted[key] = before.get(key) or [*fit(*key), (" ", "")]
                line += self._fitted[key]
            return line

        above, below = self._outside
        total = above + len(self.keys) + below
        rail = scrollbar((above + self._top) / total, (above + self._top + room) / total, room)
        lines: list[Line] = [
            [("  ", ""), *row([(column.name, "dim") for column in self.columns])]
        ] * self._header_height
        for y, key in enumerate(self.keys[self._top : self._top + room]):
            gutter = [("›" if key == self.cursor else " ", "accent"), ("●" if key in self.marks else " ", "warn")]
            line = [*gutter, *row(self._cells(key))]
            line = [*line, (" " * spare, "")] if spare >= 0 else fit(line, width - 1)
            if key == self.cursor:
                line = [(text, f"{tone} {'cursor' if self.has_focus else 'resting'}") for text, tone in line]
            lines.append([*line, rail[y]])
        return lines

    def watch_has_focus(self, _has_focus: bool) -> None:
        super().watch_has_focus(_has_focus)
        self.redraw()

    def action_move(self, rows: int) -> None:
        if self.keys:
            at = self._positions.get(self.cursor)
            self._user_moves_to(self._top if at is None else at + rows, rows)

    def action_page(self, direction: int) -> None:
        self._top += direction * self.page
        self.action_move(direction * self.page)

    def action_jump(self, direction: int) -> None:
        if self._outside[direction > 0]:
            self.post_message(self.Moved(self, direction))
        elif self.keys:
            self._user_moves_to(len(self.keys) if direction > 0 else 0)

    def action_choose(self) -> None:
        if self.has_cursor:
            self.post_message(self.Chosen(self))

    def _user_moves_to(self, position: int, by: int = 0) -> None:
        self.move_to(self.keys[max(0, min(position, len(self.keys) - 1))])
        self.post_message(self.Moved(self, by=by))

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and 0 <= offset.y - self._header_height < len(self.keys) - self._top:
            self._user_moves_to(self._top + offset.y - self._header_height)
            if event.chain == 2:
                self.action_choose()

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self.action_move(2)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self.action_move(-2)
