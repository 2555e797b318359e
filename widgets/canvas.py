"""The base of andon's widgets: it draws lines of spans, and repaints only those that changed."""

from collections.abc import Sequence
from itertools import groupby
from typing import Self

from rich.segment import Segment
from rich.style import Style
from textual.content import Content
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from widgets.sanitise import one_line
from widgets.spans import Line, Span, fit
from widgets.tones import is_only_ink, style_of
from widgets.wrapping import wrap

_SCREENS_KEPT = 4


class Canvas(Widget):
    ALLOW_SELECT = False
    ALLOW_MAXIMIZE = True
    DEFAULT_CSS = """
    Canvas.-old { text-opacity: 45%; }
    Canvas.pane {
        border: round $foreground 25%;
        border-title-color: $foreground;
        border-subtitle-color: $foreground 62%;
        &:focus { border: round $primary; border-title-style: bold; }
    }
    """

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._lines: Sequence[Line] = ()
        self._drawn_for: tuple[int, int] | None = None
        self._tone_styles: dict[str, Style] = {}
        self._titles = ("", "")
        self._is_retitling = False
        self._painted: dict[tuple[Span, ...], Strip] = {}  # with their borders, so that scrolling paints none again

    def draw(self, width: int, height: int) -> Sequence[Line]:
        raise NotImplementedError

    def redraw(self) -> None:
        if not self.is_mounted or self._drawn_for is None:
            return
        width, height = self._drawn_for
        before, self._lines = self._lines, self.draw(width, height)
        for y in range(min(height, max(len(before), len(self._lines)))):
            if before[y : y + 1] != self._lines[y : y + 1]:
                self.refresh(Region(0, y, width, 1))

    def set_titles(self, title: str, subtitle: str = "") -> None:
        if (title, subtitle) != self._titles:
            self._titles = (title, subtitle)
            self._is_retitling = True
            # A plain string here would be parsed as markup.
            self.border_title = Content(one_line(title))
            self.border_subtitle = Content(one_line(subtitle)) if subtitle else None
            self._is_retitling = False

    def refresh(self, *regions: Region, repaint: bool = True, layout: bool = False, recompose: bool = False) -> Self:
        if self._is_retitling and self._drawn_for:  # Textual would paint the whole pane again
            width, height = self._drawn_for
            regions = (Region(-1, -1, width + 2, 1), Region(-1, height, width + 2, 1))
        elif not regions:
            self._painted = {}
        return super().refresh(*regions, repaint=repaint, layout=layout, recompose=recompose)

    def look_old(self, is_old: bool) -> None:
        if is_old != self.has_class("-old"):
            self.set_class(is_old, "-old")

    def render_lines(self, crop: Region) -> list[Strip]:
        size = self.size
        if self._drawn_for != (size.width, size.height):
            self._drawn_for = (size.width, size.height)
            self._lines, self._painted = self.draw(size.width, size.height), {}
        if len(self._painted) > _SCREENS_KEPT * size.height:
            self._painted = {}
        width, top = self.outer_size.width, self.gutter.top
        keys = {y: self._key_of(y - top, size.height) for y in crop.line_range}
        strips = {y: self._painted[key] for y, key in keys.items() if key is not None and key in self._painted}
        for is_painted, run in groupby(keys, strips.__contains__):
            if not is_painted:
                rows = list(run)
                strips.update(zip(rows, super().render_lines(Region(0, rows[0], width, len(rows))), strict=True))
        self._painted.update((key, strips[y]) for y, key in keys.items() if key is not None)
        return [strips[y].crop(*crop.column_span) for y in keys]

    def _key_of(self, y: int, height: int) -> tuple[Span, ...] | None:
        """None for a line of the border."""
        if not 0 <= y < height:
            return None
        return tuple(self._lines[y]) if y < len(self._lines) else ()

    def render_line(self, y: int) -> Strip:
        width = self._drawn_for[0] if self._drawn_for else 0
        line = fit(_merged(self._lines[y]) if y < len(self._lines) else (), width)
        return Strip([Segment(text, self._style(tones)) for text, tones in line if text], width)

    def notify_style_update(self) -> None:
        self._tone_styles, self._painted = {}, {}
        super().notify_style_update()

    def _style(self, tones: str) -> Style:
        if tones not in self._tone_styles:
            theme, background = self.app.theme_variables, self.background_colors[1]
            styles = (style_of(tone, theme, background) for tone in tones.split())
            self._tone_styles[tones] = Style.combine([self.rich_style, *styles])
        return self._tone_styles[tones]


def _merged(line: Line) -> list[Span]:
    """The same to the eye in fewer spans, since each costs the painter and the terminal alike."""
    runs: list[Span] = []
    for text, tone in line:
        if runs and (runs[-1][1] == tone or (not text.strip(" ") and is_only_ink(tone) and is_only_ink(runs[-1][1]))):
            runs[-1] = (runs[-1][0] + text, runs[-1][1])
        elif text:
            runs.append((text, tone))
    return runs


def explain_emptiness(text: str, width: int, height: int) -> list[Line]:
    lines: list[Line] = [[("  ", ""), *line] for line in wrap(text, width - 4, "dim")]
    return [(), *lines] if len(lines) < height else lines


def scrollbar(start: float, end: float, height: int) -> list[Span]:
    """One cell for each row, showing which share of the whole is in view."""
    if start <= 0 and end >= 1:
        return [(" ", "")] * height
    length = max(1, round((end - start) * height))
    first = height - length if end >= 1 else min(height - length, int(start * height))
    return [("▐", "dim") if first <= y < first + length else (" ", "") for y in range(height)]


class Lines(Canvas):
    """A few lines that are given ready-made."""

    DEFAULT_CSS = "Lines { height: 1; }"

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._given: Sequence[Line] = ()

    def show(self, lines: Sequence[Line]) -> None:
        self._given = lines
        self.redraw()

    def draw(self, width: int, height: int) -> Sequence[Line]:
        return self._given
