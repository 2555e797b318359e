"""The diff of two runs."""

import asyncio
import contextlib
from collections.abc import Iterator
from functools import partial

from textual.app import ComposeResult
from textual.screen import ModalScreen

from remote_agent import units
from remote_agent.protocol.comparing import Digest
from remote_agent.protocol.findings import codes_of
from remote_agent.protocol.rules import kind_of
from remote_agent.protocol.samples import Progress, Sample
from remote_agent.protocol.session import Refusal
from remote_agent.rpc.errors import HostError
from tui.actions.key_words import with_keys
from tui.diffing.names import name_files
from tui.diffing.omissions import in_words
from tui.diffing.runs import Comparison, compare_runs
from tui.diffing.sides import Side, in_turns
from tui.screens.base import Base
from tui.screens.dialogs.diff import DiffScreen, Labelled, labelled
from tui.screens.keys import LAST, Key
from widgets.canvas import Lines
from widgets.row_list import Column, RowList
from widgets.spans import Cell, Line

_REACH = 500  # rows
_WIDEST_ID = 12


class RunDiffScreen(Base[None], ModalScreen[None]):
    DEFAULT_CSS = (
        "RunDiffScreen { background: $background; & > Lines { max-height: 65%; } & > RowList { height: 1fr; } }"
    )

    def __init__(self, a: Side, b: Side) -> None:
        super().__init__(keys_kept=2)
        self._a, self._b = a, b
        self._hosts = (a.host.name, b.host.name)
        self._result: Comparison | None = None
        self._summary = Lines(classes="pane")
        self._names: dict[int, Sample] = {}
        self.rows = RowList(_columns(id_width=4))

    def compose(self) -> ComposeResult:
        yield self._summary
        yield self.rows
        yield self.key_bar

    def keys(self) -> Iterator[Key]:
        yield Key("enter", "Show the pair", self.on_row_list_chosen)
        yield from self.andon.keys_of_every_screen(has_quit=False)
        yield Key("escape q", "Close", self.dismiss, place=LAST)

    def on_mount(self) -> None:
        a, b = name_files(self._a.spec.paths[0], self._b.spec.paths[0], self._hosts)
        self._summary.set_titles(f"A {a} → B {b}")
        self.rows.set_titles("Changed")
        self.rows.show((), self._cells, "Comparing…")
        self._say([[("Reading…", "dim")]])
        self.show_keys()
        self.start(self._load(), "load")

    def _say(self, lines: list[Line]) -> None:
        self._summary.styles.height = len(lines) + 2
        self._summary.show([[(" ", ""), *line] for line in lines])

    async def _load(self) -> None:
        shares = {self._a: 0.0, self._b: 0.0}

        def show(side: Side, progress: Progress) -> None:
            shares[side] = progress.share
            self._say([[(f"Reading on the host: {sum(shares.values()) / 2:.0%}", "dim")]])

        async def load_each(sides: list[Side]) -> None:
            for side in sides:
                await side.load(partial(show, side))

        loads = [asyncio.create_task(load_each(sides)) for sides in in_turns([self._a, self._b])]
        try:
            await asyncio.gather(*loads)
        except (Refusal, HostError) as error:
            self._say([[("The runs could not be compared.", "bad")]])
            self.rows.show((), self._cells, with_keys(str(error)))
            return
        finally:
            for load in loads:
                load.cancel()
        self._result = result = await compare_runs(self._a, self._b)
        figures: list[Line] = [
            [(f"{name:<25}", "dim"), (f"{left:>9} → {right:<9}", "strong" if left != right else "dim")]
            for name, left, right in result.figure_rows
        ]
        gaps = [with_keys(text) for side in (self._a, self._b) for text in in_words(side.omissions, most=2)]
        self._say([[(result.summary, "strong")], *([(text, "warn")] for text in gaps), *figures])
        self._go_to(0)

    def on_row_list_moved(self, moved: RowList.Moved) -> None:
        if self._result:
            self._go_to({-1: 0, 0: self.rows.cursor, 1: len(self._result.changed) - 1}[moved.beyond])

    def _go_to(self, position: int) -> None:
        """The list is given only the rows near its cursor, since it keeps over a hundred bytes for each."""
        assert self._result
        total = len(self._result.changed)
        near = range(max(0, position - _REACH), min(total, position + _REACH))
        self.rows.move_to(position)
        self.rows.show(near, self._cells, "No paired sample has changed.", near.start, total - near.stop)
        self.start(self._name_rows(), "names")

    async def _name_rows(self) -> None:
        assert self._result
        changed, at, page = self._result.changed, self.rows.cursor or 0, self.rows.page
        near = range(max(0, at - page), min(len(changed), at + page))
        wanted = [position for position in near if position not in self._names]
        with contextlib.suppress(Refusal, HostError):
            samples = await self._a.read(changed.in_a(wanted), brief=True)
            self._names = {position: self._names[position] for position in near if position in self._names}
            self._names.update(zip(wanted, samples, strict=True))
            widest = max((len(str(sample.id)) for sample in self._names.values()), default=0)
            self.rows.columns = _columns(min(_WIDEST_ID, max(widest, self.rows.columns[0].width)))
            self.rows.redraw()

    def _cells(self, position: int) -> list[Cell]:
        assert self._result
        pair, sample = self._result.changed[position], self._names.get(position)
        lengths = " → ".join(units.number(each.length) for each in pair)
        name, prompt = "…", ""
        if sample:
            name, prompt = "" if sample.id is None else str(sample.id), sample.prompt or ""
        return [name, *map(_finding_cell, pair, (self._a, self._b)), (lengths, "dim"), prompt]

    def on_row_list_chosen(self) -> None:
        if self._result and self._result.changed:
            self.app.push_screen(DiffScreen(self._pair, len(self._result.changed), self.rows.cursor))

    async def _pair(self, position: int) -> tuple[Labelled, Labelled]:
        assert self._result
        self._go_to(position)
        ours, theirs = self._result.changed[position]
        (a,), (b,) = await asyncio.gather(self._a.read([ours]), self._b.read([theirs]))
        return labelled(a, b, self._hosts)


def _columns(id_width: int) -> list[Column]:
    return [
        Column("ID", id_width, right=True),
        Column("A", 13),
        Column("B", 13),
        Column("CHARS", 15, needs=90),
        Column("PROMPT"),
    ]


def _finding_cell(digest: Digest, side: Side) -> Cell:
    codes = codes_of(digest.flags, side.spec.reading.rule_codes)
    return (f"▲ {kind_of(codes[0]).label}", "bad") if codes else ("✓", "faint")
