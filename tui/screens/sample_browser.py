"""The list of samples with the Reasoning and Content panes, and their keys. The Run and Samples tabs each place one."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from remote_agent.protocol.samples import ReadSample, Row, Sample, Where, codes_in, count_with
from remote_agent.protocol.session import Refusal
from remote_agent.rpc.errors import HostError
from tui.screens import sample_panes as panes
from tui.screens.base import WIDE, Base
from tui.screens.keys import EARLY, USUAL, Key
from tui.view.host_view import HostView
from tui.view.run_view import RunView
from widgets.row_list import Column, RowList
from widgets.spans import spans_of, width_of
from widgets.text_pane import TextPane

_BEYOND: dict[int, Where] = {-1: "first", 0: "at", 1: "last"}
_BY_EXPRESSION = "where"  # no finding's code
_NEVER = 10_000  # as the width that a column needs
_ROOMY = 60  # columns. In a narrower list, ids and findings make way for the texts.
_WIDE_FOR_TWO_TEXTS = 150  # columns
_STEP = 8  # columns
_MARGIN = 4  # rows fetched beyond a page


class SampleBrowser:
    def __init__(self, screen: Base[None], view: HostView, reach: int | None = None) -> None:
        """With a ``reach`` of its own, it is not on screen, and only lends its keys."""
        self._reach = reach
        self.list = RowList([Column("")], id="samples")
        self.reasoning = TextPane(id="reasoning")
        self.content = TextPane(id="content")
        self.wants_raw = False
        self.has_header = True
        self._screen = screen
        self._view = view
        self._window = view.window
        self._shown: object = None
        self._listed: object = None
        self._evidence = -1

    @property
    def sample(self) -> Sample | None:
        return self._window.sample

    @property
    def wide_from(self) -> int:
        """The width that the list needs to stand beside the texts. It goes by the run, so that it stays as it is."""
        status = self._view.run.status if self._view.run else None
        return _WIDE_FOR_TWO_TEXTS if status and any(file.with_reasoning for file in status.files) else WIDE

    def update(self) -> None:
        place = self._view.place
        self._window.show(place, self._reach or self.list.page + _MARGIN, self.wants_raw)
        if self._reach:
            return
        is_old = place is not None and place.run.status is not None and not place.run.is_fresh
        for widget in (self.list, self.reasoning, self.content):
            widget.look_old(is_old)
        if place:
            self._show_rows(place)
        else:
            self._show_no_run()
        shown = (self.sample, place and place.text)
        if shown == self._shown:
            return
        self._shown, self._evidence = shown, -1
        has_reasoning = self.sample is not None and bool((self.sample.reasoning or "").strip())
        if not has_reasoning and self.reasoning.has_focus:
            self._screen.minimize()
            self._screen.set_focus(self.content)
        self.reasoning.display = has_reasoning
        has_answer = self.sample is not None and bool((self.sample.content or "").strip() or self.sample.tool_calls)
        self.reasoning.styles.width = "1fr" if has_answer else "2fr"
        if self.sample and place:
            panes.fill_reasoning(self.reasoning, self.sample, place)
            panes.fill_content(self.content, self.sample, place)
        else:
            for pane, title in ((self.reasoning, "Reasoning"), (self.content, "Content")):
                pane.set_titles(title)
                pane.show("", empty="No sample is selected.")

    def moved(self, message: RowList.Moved) -> None:
        if place := self._view.place:
            if message.by and self._window.step_after_jump(message.by):
                self.list.move_to(place.cursor)
                return
            place.stop_following()
            place.cursor = self.list.cursor
            self.list.follow_cursor(place.cursor)
            self._window.want(_BEYOND[message.beyond])

    def keys(self) -> Iterator[Key]:
        place = self._view.place
        is_following = place is not None and place.is_following
        if self._screen.focused is self.list or isinstance(self._screen.focused, TextPane):
            yield self.sample_key("enter", "Read", self._read, "Read the sample at full width", True, EARLY)
        yield self.sample_key(
            "d", "Diff", self._diff, "Diff the marked samples, or this one with its repaired form", True, EARLY
        )
        yield self.sample_key(
            "D", "Compare", partial(self._diff, always_ask=True), "Compare with another file, generation or run"
        )
        yield self.run_key("n", "Next ▲", partial(self._seek, where="next"), "Go to the next flagged sample", True)
        yield self.run_key(
            "N", "Previous ▲", partial(self._seek, where="previous"), "Go to the previous flagged sample"
        )
        yield self.run_key("/", "Search", self._search, "Search the whole file for a text", True)
        label = "Stop following" if is_following else "Follow"
        yield self.run_key("f", label, self._toggle_following, "Follow new samples, or stop", True)
        yield self.run_key("c", "Filter", self._filter, "List only the samples with a finding")
        yield self.run_key("~", "Regex", self._search_by_regex, "Search the whole file for a regular expression")
        yield self.run_key("w", "Where", self._select, "List only the samples of which an expression is true")
        yield self.run_key("u", "Rules", self._edit_rules, "Add or change your own rules for this run")
        yield self.sample_key("e", "Evidence", self._next_evidence, "Jump to the evidence in the text")
        yield self.sample_key("y", "Copy", self._copy, "Copy the pane in focus, or else the record")
        yield Key("z", "Zoom", self.zoom, "Give the pane in focus the whole screen", is_in_bar=False)
        yield self.sample_key("space", "Mark", self._mark, "Mark the row")

    def run_key(
        self, names: str, label: str, use: Callable[[RunView], None], help: str, is_in_bar: bool = False
    ) -> Key:
        place = self._view.place
        why_not = None if place else "No file is open. Press o to open one."

        def press() -> None:
            if place:
                use(place)

        return Key(names, label, press, help, why_not, is_in_bar)

    def sample_key(
        self,
        names: str,
        label: str,
        use: Callable[[RunView, Sample], None],
        help: str,
        is_in_bar: bool = False,
        rank: int = USUAL,
    ) -> Key:
        place = self._view.place

        def use_if_in_view(sample: Sample) -> None:
            if place and self._screen.app.screen is self._screen:
                self.update()
                use(place, sample)

        why_not = None if place and self._window.has_sample else "No sample is selected."
        return Key(names, label, partial(self._window.with_sample, use_if_in_view), help, why_not, is_in_bar, rank)

    def clear(self) -> bool:
        """Undoes a zoom, or else a filter and marks. False if there is none."""
        place = self._view.place
        if self._screen.maximized:
            self.zoom()
        elif place and place.clear():
            self._window.want()
        else:
            return False
        return True

    def zoom(self) -> None:
        screen, focused = self._screen, self._screen.focused
        if screen.maximized:
            screen.minimize()
        elif isinstance(focused, TextPane | RowList):
            if self.sample and focused is not self.list:
                self._window.hold(self.sample)
            screen.maximize(focused, container=False)
        screen.call_after_refresh(self.update)

    async def raw_record(self, place: RunView, sample: Sample) -> str | None:
        run = place.run
        try:
            return (await run.host.client.call(ReadSample(run.spec.in_brief, sample.key, raw=True), Sample)).raw
        except (Refusal, HostError) as error:
            self._screen.andon.say(str(error), "error")
            return None

    def _show_no_run(self) -> None:
        self._listed = None
        job, why = self._view.selected, "Connecting…"
        if job and job.scheduled and not job.scheduled.count("running") and not job.has_ended:
            why = f"{job.scheduled.name} has not started."
        elif job:
            why = f"{job.job.title} writes no samples that andon can find. Press o to open a file."
        elif self._view.host.table.has_arrived:
            why = "No job here writes samples. Press o to open a file."
        self.list.set_titles("Samples")
        self.list.show((), lambda key: (), why)

    def _show_rows(self, place: RunView) -> None:
        run, rows = place.run, self._window.rows
        total = rows.above + len(rows.rows) + rows.below
        self.list.set_titles(panes.run_title(run), panes.run_subtitle(place, total, rows.searched))
        why = panes.why_no_rows(run)
        if rows.problem:
            why = f"{rows.problem.rstrip('.')}. Esc clears it."
        elif run.status and run.status.rows and (rows.searched < 1 or not place.is_filtered):
            why = self._window.error or "Reading…"
        width = self.list.size.width
        is_narrow, looks = 0 < width < _ROOMY, (self.has_header, width)
        listed = (place, rows, place.cursor, frozenset(place.marks), run.muted, run.spec.reading, why, looks)
        if listed == self._listed:
            return
        self._listed = listed
        cells = {row.key: panes.row_cells(row, run, 8 if is_narrow else 12) for row in rows.rows}
        widest = max((len(str(each[0])) for each in cells.values()), default=0)
        finding = "FINDING" if self.has_header and not is_narrow else ""
        self.list.columns = (
            Column("ID", max(4, widest), right=True),
            Column(finding, max([1, len(finding), *(width_of(spans_of(each[1])) for each in cells.values())])),
            Column("TOKENS", 6, right=True, needs=84 if any(row.tokens for row in rows.rows) else _NEVER),
            _prompt_column(rows.rows, width),
            Column("ANSWER"),
        )
        if not self.has_header:
            self.list.columns = [column._replace(name="") for column in self.list.columns]
        self.list.follow_cursor(place.cursor)
        self.list.marks = place.marks
        self.list.show(list(cells), cells.__getitem__, why, rows.above, rows.below)

    def _read(self, place: RunView, sample: Sample) -> None:
        self._window.hold(sample)
        self._screen.andon.go(self._view.host, "Reader")

    def _toggle_following(self, place: RunView) -> None:
        if place.is_following:
            place.stop_following()
        else:
            place.is_following = True
        self._window.want()

    def _seek(self, place: RunView, where: Where) -> None:
        place.stop_following()
        self._window.want(where)

    def _search(self, place: RunView) -> None:
        from tui.screens.dialogs.asking import Ask

        def search(text: str | None) -> None:
            if text is not None:
                place.text = text or None
                place.stop_following()
                self._window.start_search()

        self._screen.app.push_screen(
            Ask("Search:", place.text or "", "text in any prompt, reasoning or content"), search
        )

    def _search_by_regex(self, place: RunView) -> None:
        from remote_agent.expressions import regex_fault
        from tui.screens.dialogs.asking import Ask

        def check(text: str) -> None:
            if fault := regex_fault(text):
                raise Refusal(f"{fault[0].upper()}{fault[1:]}.")

        def search(text: str | None) -> None:
            if text is not None:
                place.regex = text or None
                place.stop_following()
                self._window.start_search()

        example = "such as (?i)as an ai\\b, in any prompt, reasoning or content"
        self._screen.app.push_screen(Ask("Regex:", place.regex or "", example, check=check), search)

    def _select(self, place: RunView) -> None:
        from remote_agent.expressions import parse
        from tui.screens.dialogs.asking import Ask

        def select(text: str | None) -> None:
            if text is not None:
                place.expression = text.strip() or None
                place.stop_following()
                self._window.start_search()

        example = 'such as len(content) < 20 and finish == "stop"'
        ask = Ask("Where:", place.expression or "", example, check=lambda text: text.strip() and parse(text))
        self._screen.app.push_screen(ask, select)

    def _edit_rules(self, place: RunView) -> None:
        from tui.screens.dialogs.rules import edit_rules

        if place.run.spec.paths:
            edit_rules(self._screen, self._view.live, place.run)
        else:
            self._screen.andon.say("This run has no file for a rule to check. Press o to open one.")

    def _filter(self, place: RunView) -> None:
        from tui.screens.dialogs.asking import Choice

        def choose(code: str | None) -> None:
            if code == _BY_EXPRESSION:
                self._select(place)
            elif code is not None:
                place.code = code or None
                self._window.want()

        tally = place.run.status.tally if place.run.status else ()
        found = [(code, f"{code} ({count_with(tally, code):,})") for code in codes_in(tally)]
        options = [("", "every sample"), ("any", "any finding"), *found, (_BY_EXPRESSION, "an expression…")]
        self._screen.app.push_screen(Choice("Show only", options, place.code), choose)

    def _next_evidence(self, place: RunView, sample: Sample) -> None:
        by_field = {"reasoning": self.reasoning, "content": self.content}
        spots = [(by_field[each.field], each.start) for each in sample.findings if each.field]
        for field, pane in by_field.items():
            spots += [(pane, found[0]) for found in panes.found_in(sample, field, pane.text, place)]
        if not spots:
            evidence = "; ".join(each.evidence for each in sample.findings)
            self._screen.andon.say(evidence or "This sample has no finding.")
            return
        self._window.hold(sample)
        self._evidence = (self._evidence + 1) % len(spots)
        pane, offset = spots[self._evidence]
        pane.reveal(offset)

    def _diff(self, place: RunView, sample: Sample, always_ask: bool = False) -> None:
        from tui.screens.dialogs.diff_choice import choose_diff

        self._screen.start(choose_diff(self._screen, place, sample, always_ask), "diff")

    def _mark(self, place: RunView, sample: Sample) -> None:
        self._window.hold(sample)
        place.toggle_mark(sample)
        self.update()

    def _copy(self, place: RunView, sample: Sample) -> None:
        focused = self._screen.focused
        if isinstance(focused, TextPane):
            self._screen.andon.copy(focused.text, "the pane's text")
        else:
            self._screen.start(self._copy_record(place, sample), "copy")

    async def _copy_record(self, place: RunView, sample: Sample) -> None:
        if (raw := await self.raw_record(place, sample)) is not None:
            self._screen.andon.copy(raw, "the record")


def _prompt_column(rows: Sequence[Row], width: int) -> Column:
    """Short prompts leave the rest to the answers. It grows in steps, so that it seldom moves."""
    longest = max((width_of(spans_of(row.prompt)) for row in rows), default=0)
    fitted = (longest // _STEP + 1) * _STEP
    return Column("PROMPT", fitted if 3 * fitted < width else 0, needs=0 if longest else _NEVER)
