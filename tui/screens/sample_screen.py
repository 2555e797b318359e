"""What the Run and Samples screens share: a window onto a run's rows, and the sample under the cursor."""

import asyncio
import contextlib

from textual import on
from textual.binding import Binding

from remote_agent.protocol.samples import CODES, ListRows, ReadSample, Rows, RunSpec, Sample, count_with
from remote_agent.protocol.session import Refusal
from tui.hosts.address import Unreachable
from tui.live.host_state import HostState
from tui.live.run_state import RunState
from tui.screens import sample_views as views
from tui.screens.host_screen import HostScreen
from widgets.row_list import Column, RowList
from widgets.spans import spans_of, width_of
from widgets.text_pane import TextPane

_NOT_FOUND = {"next": "No flagged sample after this one.", "previous": "No flagged sample before this one."}


class SampleScreen(HostScreen):
    ALLOW_IN_MAXIMIZED_VIEW = "TopBar, KeyBar"
    ESCAPE_TO_MINIMIZE = False
    DEFAULT_CSS = """
    SampleScreen {
        &.-maximized-view { layout: vertical; hatch: none; & > KeyBar { dock: bottom; } & > TopBar { dock: top; } }
        & .-maximized { width: 100% !important; max-width: 100% !important; }
        & .-maximized { height: 1fr !important; max-height: 100% !important; }
    }
    """
    BINDINGS = [
        Binding("d", "diff(False)", "Diff", tooltip="Diff the marked samples, or this one with its repaired form"),
        Binding("D", "diff(True)", "Compare", show=False, tooltip="Compare with another file, generation or run"),
        Binding("n", "flagged('next')", "Next ▲", tooltip="Go to the next flagged sample"),
        Binding("N", "flagged('previous')", "Previous ▲", show=False, tooltip="Go to the previous flagged sample"),
        Binding("/", "search", "Search", tooltip="Search the whole file for a text"),
        Binding("f", "follow", "Follow", tooltip="Follow new samples, or stop"),
        Binding("c", "filter", "Filter", show=False, tooltip="List only the samples with a finding"),
        Binding("e", "evidence", "Evidence", show=False, tooltip="Jump to the evidence in the text"),
        Binding("y", "copy", "Copy", show=False, tooltip="Copy the pane in focus, or else the record"),
        Binding("z", "zoom", "Zoom", show=False, tooltip="Give the pane in focus the whole screen"),
        Binding("space", "mark", "Mark", show=False, tooltip="Mark the row"),
    ]

    def __init__(self, state: HostState) -> None:
        super().__init__(state)
        self.list = RowList([Column("")], id="samples")
        self.reasoning = TextPane(id="reasoning")
        self.content = TextPane(id="content")
        self.run: RunState | None = None
        self.sample: Sample | None = None
        self.wants_raw = False
        self._rows = Rows()
        self._wish: tuple[str, str | None] | None = None
        self._fetched_for: object = None
        self._wake = asyncio.Event()
        self._sample_source: tuple[RunSpec, int] | None = None
        self._evidence = -1
        self._zoomed: TextPane | RowList | None = None

    def on_mount(self) -> None:
        self.start(self._keep_fetching(), "rows")

    def update(self, topic: str) -> None:
        run = self.state.runs.current
        if run is not self.run or topic == "all":
            if run is not self.run or (run and self.sample and self.sample.key != run.cursor):
                self._rows, self.sample = Rows(), None
            self.run, self._fetched_for = run, None
        status = run.status if run else None
        gist = (run.spec, status.epoch, status.rows, run.muted, id(self.state.host.link)) if run and status else None
        if gist != self._fetched_for and self.state.host.is_connected:
            self._fetched_for = gist
            self._wake.set()
        self._show_rows()
        if self.sample is None:
            self.show_sample()

    def want(self, where: str, sample_id: str | None = None) -> None:
        self._wish = (where, sample_id)
        self._wake.set()

    async def _keep_fetching(self) -> None:
        # One request at a time, so a slow link merges key presses rather than queueing them.
        while True:
            await self._wake.wait()
            self._wake.clear()
            if self.run and self.run.status:
                with contextlib.suppress(Refusal, Unreachable):
                    await self._fetch(self.run)

    async def _fetch(self, run: RunState) -> None:
        (where, sample_id), self._wish = self._wish or ("last" if run.is_following else "at", None), None
        anchor, reach = run.cursor, self.list.page + 4
        request = ListRows(run.spec, where, anchor, reach, run.code, run.text, sample_id, run.muted)
        rows = await self.state.host.call(request, Rows)
        if run is not self.run or run.cursor != anchor:  # the user has moved on meanwhile
            self._wake.set()
            if run is not self.run or all(row.key != run.cursor for row in rows.rows):
                return
        elif rows.cursor:
            run.cursor = rows.cursor
        elif where in (*_NOT_FOUND, "id"):
            caveat = " Only part of the file has been read so far." if run.records is None else ""
            self.andon.say(_NOT_FOUND.get(where, f"No sample here has the id {sample_id}.") + caveat)
        self._rows = rows
        self._show_rows()
        if rows.searched < 1:
            self._wake.set()
        await self._fetch_sample(run, bool(rows.rows))

    async def _fetch_sample(self, run: RunState, has_rows: bool) -> None:
        held = self.sample
        codes = next((row.codes for row in self._rows.rows if row.key == run.cursor), ())
        # In a file that has started over, the same offset holds another sample.
        source = (run.spec, run.status.epoch if run.status else 0)
        is_current = held and held.key == run.cursor and set(held.codes) == set(codes) and self._sample_source == source
        if is_current and held and has_rows and (held.raw is not None or not self.wants_raw):
            return
        request = ReadSample(run.spec, run.cursor, self.wants_raw) if has_rows and run.cursor else None
        sample = await self.state.host.call(request, Sample) if request else None
        if run is self.run:
            self.sample, self._sample_source, self._evidence = sample, source, -1
            self.show_sample()
            self.show_keys()

    def _show_rows(self) -> None:
        run, rows = self.run, self._rows
        if run is None:
            job = self.state.selected
            subject = (
                f"{job.job.title} writes no samples that andon can find." if job else "No job here writes samples."
            )
            self.list.set_titles("Samples")
            self.list.show(
                (), lambda key: (), f"{subject} Press o to open a file." if self.state.heard_at else "Connecting…"
            )
            return
        cells = {row.key: views.row_cells(row, run) for row in rows.rows}
        widest = max((len(str(each[0])) for each in cells.values()), default=0)
        self.list.columns = (
            Column("ID", max(4, widest), right=True),
            Column("FINDING", max([9, *(width_of(spans_of(each[1])) for each in cells.values())])),
            Column("TOKENS", 6, right=True, needs=44),
            Column("PROMPT"),
        )
        self.list.follow_cursor(run.cursor)
        self.list.marks = run.marks
        total = rows.above + len(rows.rows) + rows.below
        self.list.set_titles(views.run_title(run), views.run_subtitle(run, total, rows.searched))
        is_waiting = run.status and run.status.rows and (rows.searched < 1 or not (run.code or run.text))
        why = "Reading…" if is_waiting else views.why_no_rows(run)
        self.list.show(list(cells), cells.__getitem__, why, rows.above, rows.below)

    def show_sample(self) -> None:
        if self.sample and self.run:
            views.fill_reasoning(self.reasoning, self.sample, self.run)
            views.fill_content(self.content, self.sample, self.run)
            return
        for pane, title in ((self.reasoning, "Reasoning"), (self.content, "Content")):
            pane.set_titles(title)
            pane.show("", empty="No sample is selected.")

    @on(RowList.Moved, "#samples")
    def _moved(self, message: RowList.Moved) -> None:
        if self.run:
            self.run.stop_following()
            self.run.cursor = self.list.cursor
            self.list.follow_cursor(self.run.cursor)
            self.want({-1: "first", 0: "at", 1: "last"}[message.beyond])

    def why_not(self, action: str) -> str | None:
        name = action.partition("(")[0]
        if name in ("flagged", "search", "follow", "filter", "go_to", "fields") and self.run is None:
            return "No file is open. Press o to open one."
        if name in ("evidence", "copy", "save", "diff") and self.sample is None:
            return "No sample is selected."
        return super().why_not(action)

    def label(self, binding: Binding) -> str:
        return "Hold" if binding.action == "follow" and self.run and self.run.is_following else super().label(binding)

    def action_follow(self) -> None:
        if self.run and not self.refuses("follow"):
            if self.run.is_following:
                self.run.stop_following()
            else:
                self.run.is_following = True
            self.want("last" if self.run.is_following else "at")
            self.show_keys()

    def action_flagged(self, where: str) -> None:
        if not self.refuses("flagged") and self.run:
            self.run.stop_following()
            self.want(where)

    def action_search(self) -> None:
        from tui.screens.dialogs import Ask

        def search(text: str | None) -> None:
            if text is not None and self.run:
                self.run.text, self._rows, self.sample = text or None, Rows(searched=0), None
                self.run.stop_following()
                self.want("first" if text else "at")

        if not self.refuses("search") and self.run:
            self.app.push_screen(
                Ask("Search:", self.run.text or "", "text in any prompt, reasoning or content"), search
            )

    def action_filter(self) -> None:
        from tui.screens.dialogs import Choice

        def choose(code: str | None) -> None:
            if code is not None and self.run:
                self.run.code = code or None
                self.want("last" if self.run.is_following else "at")

        if not self.refuses("filter") and self.run and self.run.status:
            counts = {code: count_with(self.run.status.tally, code) for code in CODES}
            found = [(code, f"{code} ({count:,})") for code, count in counts.items() if count]
            options = [("", "every sample"), ("any", "any finding"), *found]
            self.app.push_screen(Choice("Show only", options, self.run.code), choose)

    def action_evidence(self) -> None:
        if self.refuses("evidence") or not (self.sample and self.run):
            return
        panes = {"reasoning": self.reasoning, "content": self.content}
        places = [(panes[each.field], each.start) for each in self.sample.findings if each.field]
        places += [(pane, found[0]) for pane in panes.values() for found in views.matches_in(pane.text, self.run.text)]
        if not places:
            self.andon.say("; ".join(each.evidence for each in self.sample.findings) or "This sample has no finding.")
            return
        self.run.stop_following()
        self._evidence = (self._evidence + 1) % len(places)
        pane, offset = places[self._evidence]
        pane.reveal(offset)

    def action_diff(self, always_ask: bool) -> None:
        from tui.screens.diff_choice import choose_diff

        if not self.refuses("diff") and self.run and self.sample:
            self.start(choose_diff(self, self.state, self.run, self.sample, always_ask), "diff")

    def sample_to_probe(self) -> Sample | None:
        return self.sample

    def action_mark(self) -> None:
        if self.run and self.sample and not self.run.marks.pop(self.sample.key, None):
            self.run.stop_following()
            self.run.marks = dict([*list(self.run.marks.items())[-1:], (self.sample.key, self.sample)])
        self._show_rows()

    def action_copy(self) -> None:
        if isinstance(self.focused, TextPane):
            self.andon.copy(self.focused.text, "the pane's text")
        elif not self.refuses("copy"):
            self.start(self._copy_record(), "copy")

    async def _copy_record(self) -> None:
        if (raw := await self.raw_record()) is not None:
            self.andon.copy(raw, "the record")

    async def raw_record(self) -> str | None:
        assert self.run and self.sample
        try:
            return (await self.state.host.call(ReadSample(self.run.spec, self.sample.key, raw=True), Sample)).raw
        except (Refusal, Unreachable) as error:
            self.andon.say(str(error), "error")
            return None

    def action_zoom(self) -> None:
        target = None if self._zoomed else self.focused
        self._zoomed = target if isinstance(target, TextPane | RowList) else None
        if self._zoomed:
            if self.run and self._zoomed is not self.list:
                self.run.stop_following()
            self.maximize(self._zoomed, container=False)
        else:
            self.minimize()
        self.call_after_refresh(self._wake.set)

    def action_back(self) -> None:
        run = self.run
        if self._zoomed:
            self.action_zoom()
        elif run and (run.code or run.text or run.marks):
            run.code, run.text, run.marks, self.sample = None, None, {}, None
            self.want("last" if run.is_following else "at")
        else:
            super().action_back()
