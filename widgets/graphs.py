"""A stack of history graphs, each with its name and present value. They shrink to sparklines when short of room."""

from collections.abc import Sequence
from typing import NamedTuple

from widgets.canvas import Canvas, explain_emptiness
from widgets.spans import Line, graph, sparkline


class Series(NamedTuple):
    name: str
    present: str
    values: Sequence[float | None]
    top: float | None = None  # by default, the highest value


class Graphs(Canvas):
    def __init__(self) -> None:
        super().__init__(classes="pane")
        self._series: Sequence[Series] = ()
        self._empty = ""

    def show(self, series: Sequence[Series], empty: str = "") -> None:
        self._series, self._empty = series, empty
        self.redraw()

    def draw(self, width: int, height: int) -> Sequence[Line]:
        if not self._series:
            return explain_emptiness(self._empty, width, height)
        rows = min(8, height // len(self._series) - 1)
        name_width = max(len(series.name) for series in self._series)
        lines: list[Line] = []
        for series in self._series:
            label = [(f" {series.name:<{name_width}} ", "dim"), (f"{series.present:<9}", "strong")]
            if rows < 1:
                lines.append([*label, (sparkline(series.values, width - name_width - 12, series.top), "accent")])
            else:
                top = series.top or max(filter(None, series.values), default=1)
                lines += [label, *([(f" {row}", "accent")] for row in graph(series.values, width - 2, rows, top))]
        return lines
