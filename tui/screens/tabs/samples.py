"""The Samples tab: the whole file beside one sample's prompt, reasoning and content."""

import asyncio
import os
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from textual import on
from textual.app import ComposeResult
from textual.containers import Container, Horizontal, Vertical

from remote_agent import units
from remote_agent.live.changes import Topic
from remote_agent.live.run import LiveRun
from remote_agent.protocol.samples import FIELDS, MapRun, RunMap, RunStatus, Sample, count_flagged
from remote_agent.protocol.session import Refusal
from remote_agent.rpc.errors import HostError
from remote_agent.runs.datasets import short_names
from tui.actions.key_words import READ_ONLY, with_keys
from tui.screens import sample_panes as panes
from tui.screens.base import Base
from tui.screens.dialogs.ask_path import AskPath, on_this_machine
from tui.screens.dialogs.asking import Ask, Choice
from tui.screens.keys import Key
from tui.screens.sample_browser import SampleBrowser
from tui.screens.tabs.tab import Tab
from tui.view.host_view import HostView
from tui.view.run_view import RunView
from tui.view.turning_points import turning_points
from widgets.canvas import Lines
from widgets.colouring import Colours, Stretch
from widgets.row_list import RowList
from widgets.run_map import MapStrip
from widgets.spans import Cell, Line, Span, bar, flowed, sparkline
from widgets.text_pane import TextPane

_MAP_EVERY = 1.0
_MOST_RATES = 16  # more than fit on a line


class SamplesTab(Tab):
    DEFAULT_CSS = """
    SamplesTab {
        & #figures { height: 2; padding: 0 1; }
        & #main { height: 1fr; layout: horizontal; }
        & #samples { width: 2fr; min-width: 52; max-width: 100; }
        & #sample { width: 3fr; }
        & #texts { height: 1fr; & > TextPane { width: 1fr; } }
        & #raw { display: none; }
        &.-raw #raw { display: block; }
        &.-raw #texts, &.-raw #prompt { display: none; }
        &.-narrow #main { layout: vertical; }
        &.-narrow #samples { width: 1fr; max-width: 100%; height: 1fr; min-height: 6; }
        &.-narrow #sample { width: 1fr; height: 1fr; min-height: 7; }
    }
    """

    def __init__(self, frame: Base[None], view: HostView) -> None:
        super().__init__(frame, view)
        self.browser = SampleBrowser(frame, view)
        self.figures = Lines(id="figures")
        self.prompt = TextPane(id="prompt")
        self.raw = TextPane(id="raw")
        self.strip = MapStrip()
        self._shown: object = None
        self._map: tuple[RunView | None, RunMap] = (None, RunMap())
        self._mapped: object = None
        self._may_map_at = 0.0

    def compose(self) -> ComposeResult:
        yield self.figures
        yield self.strip
        with Container(id="main"):
            yield self.browser.list
            with Vertical(id="sample"):
                yield self.prompt
                yield Horizontal(self.browser.reasoning, self.browser.content, id="texts")
                yield self.raw

    @property
    def wide_from(self) -> int:
        return self.browser.wide_from

    def update(self, topic: Topic) -> None:
        is_short = self.frame.size.height < 30
        self.browser.has_header = not is_short
        self.browser.update()
        place, sample = self.view.place, self.browser.sample
        if topic != "samples":
            status, room = place and place.run.status, self.frame.size.width - 2
            self.figures.styles.height = 1 if is_short else 2
            self.figures.show(_figures(place.run, status, room) if place and status else ())
        self._show_map(place)
        for widget in (self.figures, self.strip, self.prompt, self.raw):
            widget.look_old(self.browser.list.has_class("-old"))
        shown = (sample, place and place.text, self.frame.size)
        if shown == self._shown:
            return
        self._shown = shown
        self.raw.set_titles("Record")
        record = panes.pretty(sample.raw) if sample and sample.raw else ""
        self.raw.colouring = Colours(record, [Stretch(0, len(record), "json")])
        self.raw.show(record, empty="Reading…", keep_place=record == self.raw.text)
        if sample and place:
            panes.fill_prompt(self.prompt, sample, place)
        else:
            self.prompt.set_titles("Prompt")
            self.prompt.show("", empty="No sample is selected.")
        width, height = self.frame.size
        width -= 2 if self.has_class("-narrow") else 2 + min(100, max(52, width * 2 // 5))
        most = height // 5
        if is_short:
            most = 2 if sample and sample.turns else 1
        self.prompt.styles.height = 2 + max(1, self.prompt.height_for(width, most))

    def _show_map(self, place: RunView | None) -> None:
        status, row = place.run.status if place else None, self.view.window.row
        run_map = self._map[1] if self._map[0] is place else RunMap()
        note = (
            "m goes to where it went bad"
            if any(run_map.flagged)
            else ""
            if run_map.rows
            else "The map comes when the whole run has been read."
        )
        self.strip.display = status is not None and status.rows > 0
        self.strip.show(run_map, row.place if row else None, note)
        wanted = (
            place
            and status
            and (place, status.epoch, status.rows, status.progress is None, place.run.muted, self.strip.cells)
        )
        is_due = time.monotonic() >= self._may_map_at or self._map[0] is not place
        if place and wanted != self._mapped and is_due and place.run.host.connection.is_up:
            self._mapped, self._may_map_at = wanted, time.monotonic() + _MAP_EVERY
            self.frame.start(partial(self._fetch_map, place), "map")

    async def _fetch_map(self, place: RunView) -> None:
        run = place.run
        try:
            request = MapRun(run.spec.in_brief, self.strip.cells, run.muted)
            self._map = (place, await run.host.client.call(request, RunMap))
        except (Refusal, HostError):
            self._map, self._mapped = (place, self._map[1] if self._map[0] is place else RunMap()), None
        self._show_map(self.view.place)

    def _go_to_a_turn(self, place: RunView, by: int) -> None:
        """It goes round, so that from the newest sample m is the first."""
        run_map, row = self._map[1], self.view.window.row
        points = turning_points(run_map.shares)[::by] if self._map[0] is place else []
        if not points:
            self.frame.andon.say("No sample is flagged." if run_map.rows else "The whole run has not been read yet.")
            return
        here = run_map.cell_of(row.place) if row and not place.is_following else None
        self._go_to_cell(next((cell for cell in points if here is not None and (cell - here) * by > 0), points[0]))

    def _go_to_cell(self, cell: int) -> None:
        if place := self.view.place:
            place.stop_following()
            self.view.window.go_to_stretch(self._map[1].stretch(cell))

    def on_map_strip_clicked(self, message: MapStrip.Clicked) -> None:
        self._go_to_cell(message.cell)

    def keys(self) -> Iterator[Key]:
        browser = self.browser
        yield Key("v", "Raw", self._toggle_raw, "Show the record as JSON, or as panes again")
        help = "Go to the next place on the map where it went bad"
        yield browser.run_key("m", "Went bad", partial(self._go_to_a_turn, by=1), help, any(self._map[1].flagged))
        yield browser.run_key(
            "M", "Went bad before", partial(self._go_to_a_turn, by=-1), "Go to the previous such place"
        )
        yield browser.run_key("i", "Go to id", self._go_to_id, "Go to the sample with an id")
        save = browser.sample_key("s", "Save", self._save, "Save the record to a file on this machine")
        yield replace(save, why_not=READ_ONLY) if self.host.client.settings.readonly else save
        yield browser.run_key("F", "Fields", self._choose_field, "Choose which fields are read")
        yield from browser.keys()

    def clear(self) -> bool:
        return self.browser.clear()

    def sample_to_probe(self) -> Sample | None:
        return self.browser.sample

    @on(RowList.Moved)
    def _moved(self, message: RowList.Moved) -> None:
        self.browser.moved(message)

    @on(RowList.Chosen)
    def _opened(self) -> None:
        self.frame.press(lambda key: key.answers_to("enter"))

    def _toggle_raw(self) -> None:
        self.browser.wants_raw = not self.browser.wants_raw
        self.set_class(self.browser.wants_raw, "-raw")
        self.frame.minimize()
        self.frame.set_focus(self.browser.list)
        self.update("samples")

    def _go_to_id(self, place: RunView) -> None:
        def go(sample_id: str | None) -> None:
            if sample_id:
                place.stop_following()
                place.clear_filter()
                self.view.window.want("id", sample_id.strip())

        self.app.push_screen(Ask("Go to id:"), go)

    def _save(self, place: RunView, sample: Sample) -> None:
        self.view.window.hold(sample)
        self.frame.start(self._ask_and_save(place, sample), "save")

    async def _ask_and_save(self, place: RunView, sample: Sample) -> None:
        raw = await self.frame.unless_left(self.browser.raw_record(place, sample))
        label = sample.line if sample.id is None else sample.id
        suggestion = f"sample-{re.sub(r'[^A-Za-z0-9_.-]', '_', str(label))[:60]}.json"
        name = raw and await self.app.push_screen_wait(AskPath("Save on this machine as:", on_this_machine, suggestion))
        if raw and name:
            try:
                self.frame.andon.say(f"Saved {await asyncio.to_thread(_write_new, name, raw)}")
            except OSError as error:
                self.frame.andon.say(f"Not saved: {name}: {error.strerror}.", "error")

    def _choose_field(self, place: RunView) -> None:
        if place.run.status:
            self.frame.start(self._ask_for_field(place.run, place.run.status), "fields")

    async def _ask_for_field(self, run: LiveRun, status: RunStatus) -> None:
        file = status.files[0]
        names = [(name, [(f"{name:<11}", "strong"), (file.fields.get(name, "none"), "")]) for name in FIELDS]
        name = await self.app.push_screen_wait(Choice("Which field?", names))
        options = [("", "let andon choose"), *((key, key) for key in file.keys)]
        path = name and await self.app.push_screen_wait(Choice(f"Read the {name} from", options, file.fields.get(name)))
        if path is not None:
            self.view.live.runs.choose_field(run, name, path)


def _write_new(name: str, record: str) -> str:
    path = os.path.abspath(os.path.expanduser(name))
    with open(path, "x", encoding="utf-8") as file:
        file.write(f"{record}\n")
    return path


def _figures(run: LiveRun, status: RunStatus, width: int) -> list[Line]:
    """What does not fit is left out whole."""
    figures: list[Cell] = [f"{count_flagged(status.tally, run.muted):,} flagged"]
    if run.rate is not None:
        figures.append(f"{units.number(run.rate)} samples/min")
    if run.rate and status.token_rate:
        figures.append(f"{units.number(status.token_rate)} tokens/min")
    total = run.progress.total
    if total and run.records is not None:
        text = f" {units.share(min(run.records, total), total)} of {total:,}"
        figures.append([*bar(run.records / total, 10), (text, "")])
    if status.lengths:
        figures.append(_lengths(status.lengths))
    if total:
        figures.append((with_keys(f"total: {run.progress.source}"), "dim"))
    fields = ", ".join(name if name == path else f"{name}={path}" for name, path in status.files[0].fields.items())
    details: list[Cell] = [[("F", "accent strong"), (f" fields: {fields or 'none yet'}", "dim")]]
    if len(status.files) > 1 and run.has_rates:
        files = status.files[:_MOST_RATES]
        names = short_names(file.path for file in files)
        details += [f"{names[file.path]} {units.number(run.rate_of(file))}/min" for file in files]
    return [flowed(figures, " · ", width)[0], flowed(details, " · ", width)[0]]


def _lengths(counts: tuple[int, ...]) -> list[Span]:
    first = next((bits for bits, count in enumerate(counts) if count), 0)
    marks = sparkline([count or None for count in counts[first:]], len(counts) - first)
    spread = "".join(mark * 2 for mark in marks)
    return [(f"tokens {2**first // 2:,} ", "dim"), (spread, "accent"), (f" {2 ** len(counts) // 2:,}", "dim")]
