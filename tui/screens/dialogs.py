"""Small dialogs: a text to read, a question, a choice, and a line to type."""

from collections.abc import Callable, Sequence
from typing import Any

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input, Label

from tui.screens.base import Answer, Base
from widgets.key_bar import KeyBar
from widgets.row_list import Column, RowList
from widgets.sanitise import one_line
from widgets.spans import Cell
from widgets.text_pane import Page, TextPane


class Dialog(Base[Answer], ModalScreen[Answer]):
    DEFAULT_CSS = """
    Dialog {
        align: center middle;
        background: $background 55%;
        & > #box {
            width: 100;
            max-width: 96%;
            height: auto;
            max-height: 96%;
            background: $surface;
            border: round $primary;
            border-title-style: bold;
        }
        & KeyBar { margin-top: 1; }
        &.-grave > #box { border: round $error; }
    }
    """
    BINDINGS = [Binding("escape,q", "close", "Close")]

    def set_title(self, title: str) -> None:
        self.query_one("#box").border_title = Content(one_line(title))

    def action_close(self) -> None:
        self.dismiss(None)


class TextDialog(Dialog[Answer]):
    """As tall as its text, up to the screen."""

    def __init__(self, title: str = "", page: Page | None = None, follows: bool = False) -> None:
        super().__init__()
        self.pane = TextPane(classes=None, follows=follows)
        self._first = (title, page or Page())

    def compose(self) -> ComposeResult:
        with Vertical(id="box"):
            yield self.pane
            yield KeyBar(kept=1)

    def on_mount(self) -> None:
        self.show(*self._first)

    def show(self, title: str, page: Page) -> None:
        self._first = (title, page)
        self.set_title(title)
        self.pane.show(page.text, page.highlights, keep_place=True)
        self._fit()
        self.show_keys()

    def on_resize(self, event: events.Resize) -> None:
        self._fit()

    def _fit(self) -> None:
        size = self.app.size
        self.pane.styles.height = max(
            1, self.pane.height_for(min(100, size.width * 96 // 100) - 2, size.height * 96 // 100 - 4)
        )


class Question(TextDialog[bool]):
    BINDINGS = [Binding("y", "agree", "Yes"), Binding("escape,n", "close", "No")]

    def action_agree(self) -> None:
        self.dismiss(True)


class Choice(Dialog[Any]):
    BINDINGS = [Binding("enter", "choose", "Choose"), Binding("escape,q", "close", "Cancel")]

    def __init__(self, title: str, options: Sequence[tuple[Any, Cell]], current: Any = None) -> None:
        super().__init__()
        self._title = title
        self._options = dict(options)
        self._rows = RowList([Column("")], classes=None)
        self._rows.cursor = current if current in self._options else None

    def compose(self) -> ComposeResult:
        with Vertical(id="box"):
            yield self._rows
            yield KeyBar()

    def on_mount(self) -> None:
        self.set_title(self._title)
        self._rows.styles.height = max(1, min(len(self._options), self.app.size.height - 6))
        self._rows.show(list(self._options), lambda key: [self._options[key]])
        self.show_keys()

    def on_row_list_chosen(self) -> None:
        self.action_choose()

    def action_choose(self) -> None:
        self.dismiss(self._rows.cursor)


class Ask(ModalScreen[str | None]):
    """A line at the foot of the screen, which stays in view behind it."""

    DEFAULT_CSS = """
    Ask {
        background: transparent;
        & > Horizontal { dock: bottom; height: 1; background: $panel; }
        & Label { padding: 0 1; color: $text-primary; text-style: bold; }
        & Input, & Input:focus { width: 1fr; height: 1; padding: 0; border: none; background: $panel; }
    }
    """
    BINDINGS = [Binding("escape", "dismiss(None)", "Cancel")]

    def __init__(
        self, question: str, value: str = "", example: str = "", on_change: Callable[[str], None] | None = None
    ) -> None:
        super().__init__()
        self._question = question
        self._input = Input(one_line(value), placeholder=example)
        self._on_change = on_change

    def compose(self) -> ComposeResult:
        with Horizontal():
            yield Label(Content(self._question))
            yield self._input

    def on_input_changed(self, event: Input.Changed) -> None:
        if self._on_change:
            self._on_change(event.value)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value)
