"""One sentence about the state of the run."""

from collections.abc import Sequence

from textual import events

from widgets.canvas import Canvas
from widgets.spans import Line, fit
from widgets.wrapping import wrap

_GLYPHS = {"alarm": "▲", "warning": "△", "good": "✓", "quiet": "·"}


class Banner(Canvas):
    DEFAULT_CSS = """
    Banner {
        height: 1;
        color: $foreground 70%;
        &.-alarm { background: $error 30%; color: $text; text-style: bold; }
        &.-warning { background: $warning 25%; color: $text; }
        &.-good { color: $text-success; }
    }
    """

    def __init__(self) -> None:
        super().__init__()
        self._state = ("quiet", "", "")

    def show(self, level: str, sentence: str, hint: str = "") -> None:
        if (level, sentence, hint) == self._state:
            return
        if level != self._state[0]:
            self.set_classes(f"-{level}")
        self._state = (level, sentence, hint)
        self._fit_height(self.size.width)
        self.redraw()

    def on_resize(self, event: events.Resize) -> None:
        self._fit_height(event.size.width)

    def _fit_height(self, width: int) -> None:
        self.styles.height = 2 if width and len(wrap(self._state[1], self._room(width))) > 1 else 1

    def _room(self, width: int) -> int:
        return width - 5 - len(self._state[2])

    def draw(self, width: int, height: int) -> Sequence[Line]:
        level, sentence, hint = self._state
        room = self._room(width)
        first, *rest = wrap(sentence, room) or [[]]
        lines = [[(f" {_GLYPHS[level]} ", ""), *fit(first, room), (f" {hint}", "")]]
        return [*lines, [("   ", ""), *(span for line in rest for span in (*line, (" ", "")))]]
