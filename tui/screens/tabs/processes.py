"""The Processes tab: the full live tree."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Literal, get_args

from textual.app import ComposeResult

from remote_agent import units
from remote_agent.live.changes import Topic
from remote_agent.protocol.processes import PAUSED, TERM_PENDING, Describe, Details, Identity, Process, State
from remote_agent.protocol.session import Refusal
from remote_agent.rpc.errors import HostError
from tui.screens.base import Base
from tui.screens.dialogs.asking import Ask
from tui.screens.dialogs.box import Dialog
from tui.screens.keys import Key
from tui.screens.tabs.process_tree import Branch, lay_out, sum_up
from tui.screens.tabs.tab import Tab
from tui.screens.target import Target
from tui.view.host_view import HostView
from widgets.row_list import Column, RowList
from widgets.spans import Cell
from widgets.text_pane import Page

_COLUMNS = (
    Column("PID", 7, right=True),
    Column("USER", 8, needs=70),
    Column("STATE", 9),
    Column("CPU", 5, right=True),
    Column("MEM", 5, right=True, needs=60),
    Column("GPU", 5, right=True, needs=76),
    Column("AGE", 4, right=True, needs=66),
    Column("COMMAND"),
)
_LONGEST_LEAD = 24  # of an interpreter and its options, so that they never push what it runs out of view
Order = Literal["start", "CPU", "memory", "GPU memory", "name"]
_ORDERS: tuple[Order, ...] = get_args(Order)
_STATE_TONES: dict[State, str] = {
    "running": "good",
    "paused": "warn strong",
    "traced": "warn",
    "disk wait": "warn",
    "ended": "bad",
}


class ProcessesTab(Tab):
    def __init__(self, frame: Base[None], view: HostView) -> None:
        super().__init__(frame, view)
        self.rows = RowList(_COLUMNS)
        self._marks: set[Identity] = set()
        self._folded: set[Identity] = set()
        self._filter = ""
        self._order: Order = "start"
        self._branches: dict[Identity, Branch] = {}
        self._keys: list[Identity] = []
        self._laid_out_for: object = None
        self._under_cursor: Process | None = None
        self._gpu_memory: dict[int, int] = {}
        self._boot = ""
        self._attended: object = None

    def compose(self) -> ComposeResult:
        yield self.rows

    def keys(self) -> Iterator[Key]:
        yield Key("enter", "Inspect", self._details, "Show the command, directory, files and ports")
        yield Key("/", "Filter", self._ask_for_filter, "Filter the tree")
        yield Key("space", "Mark", self._mark, "Mark the process, to act on several together")
        yield Key("s", "Sort", self._sort, "Sort by start, CPU, memory, GPU memory or name")
        yield Key("left -", "Fold", partial(self._fold, True), "Fold the branch")
        yield Key("right +", "Unfold", partial(self._fold, False), "Unfold the branch", is_in_bar=False)
        yield Key("y", "Copy", self._copy, "Copy the command line", is_in_bar=False)

    def reveal(self, identity: Identity) -> None:
        self._filter, self._folded = "", {each for each in self._folded if each[0] == 2}
        self.rows.cursor, self._laid_out_for = identity, None

    def update(self, topic: Topic) -> None:
        if topic not in ("all", "processes", "tick"):
            return
        table = self.host.table
        if topic == "tick" and self._keys:  # no row changes without news
            self._attend_to_view()
            return
        if table.boot != self._boot:
            self._start_afresh()
        self._marks = {identity for identity in self._marks if table.get(identity)}
        processes, ghost = table.processes, self._ghost()
        if ghost:
            processes = {**processes, ghost.pid: ghost}
        self._gpu_memory = sum_up(processes, self.host.gpus.memory_by_pid)
        is_steady = self._order in ("start", "name") and not self._filter
        gist = (table.shape_of_tree, self._order, frozenset(self._folded), ghost) if is_steady else object()
        if gist != self._laid_out_for:
            self._laid_out_for = gist
            self._branches = lay_out(processes, self._sort_key(processes), self._folded, self._filter)
            self._keys = list(self._branches)
        self.rows.marks = self._marks
        counts = (f"“{self._filter}”: {len(self._keys):,} of " if self._filter else "") + f"{len(processes):,}"
        marked = f"{len(self._marks)} marked · " if self._marks else ""
        self.rows.set_titles(f"Processes · {counts}", f"{marked}by {self._order}")
        why = (
            "No process matches. Esc clears the filter." if self._filter else table.feed.sight.trouble or "Connecting…"
        )
        self.rows.show(self._keys, lambda key: self._cells(processes.get(key[0]), key), why)
        self._remember_cursor()
        self._attend_to_view()

    def hide(self) -> None:
        self._attend(())

    def _attend_to_view(self) -> None:
        self._attend(tuple(key[0] for key in self.rows.in_view))

    def _attend(self, pids: tuple[int, ...]) -> None:
        if self.host.connection.is_up and (pids, self.host.client.hello) != self._attended:
            self._attended = (pids, self.host.client.hello)
            self.host.connection.spawn(self.host.table.attend(pids))

    def _start_afresh(self) -> None:
        table, selected = self.host.table, self.view.selected
        if self._boot or self.rows.cursor is None:
            self.rows.cursor = (
                selected.job.root if selected and not (selected.has_ended or selected.scheduled) else None
            )
        self._boot, self._marks, self._under_cursor = table.boot, set(), None
        self._folded = {process.identity for process in table.processes.values() if process.command == "[kthreadd]"}

    def _remember_cursor(self) -> None:
        process = self.host.table.processes.get(self.rows.cursor[0]) if self.rows.cursor else None
        if process and process.identity == self.rows.cursor:
            self._under_cursor = process

    def _ghost(self) -> Process | None:
        """A process that ends under the cursor keeps its row, so that no other slides into its place."""
        last = self._under_cursor
        present = self.host.table.processes.get(last.pid) if last else None
        if last is None or last.identity != self.rows.cursor or (present and present.start == last.start):
            return None
        return replace(last, state="ended", cpu=None)

    def _sort_key(self, processes: dict[int, Process]) -> Any:
        if self._order == "start":
            return lambda process: (process.start, process.pid)
        if self._order == "name":
            return lambda process: (process.title.lower(), process.pid)
        # A branch is ranked by its total, or a busy worker would sink with its idle parent.
        totals = self._gpu_memory
        if self._order != "GPU memory":
            own = {
                pid: int(each.memory if self._order == "memory" else each.cpu or 0) for pid, each in processes.items()
            }
            totals = sum_up(processes, {pid: figure for pid, figure in own.items() if figure})
        return lambda process: (-totals.get(process.pid, 0), process.pid)

    def _cells(self, process: Process | None, key: Identity) -> list[Cell]:
        if process is None or process.identity != key:  # gone since the last update
            return [str(key[0]), "", ("ended", "bad"), "", "", "", "", ""]
        branch = self._branches[key]
        state, remark = (PAUSED, "TERM pending") if process.state == TERM_PENDING else (process.state, "")
        stem = branch.stem if len(branch.stem) <= 24 else f"…{branch.stem[-23:]}"
        return [
            str(process.pid),
            (process.user, "dim"),
            (state, _STATE_TONES.get(state, "dim")),
            (units.percent(process.cpu), "" if process.cpu else "dim"),
            units.size(process.memory or None),
            units.size(self._gpu_memory.get(process.pid)),
            (units.duration(self.host.table.read_at - process.started), "dim"),
            [
                (stem, "faint"),
                (f"▸ +{branch.hidden} " if branch.hidden else "", "accent"),
                (f"{remark} " if remark else "", "bad strong"),
                *_command(process, "dim" if branch.is_context else "", self.has_class("-narrow")),
            ],
        ]

    def on_row_list_moved(self) -> None:
        self._remember_cursor()
        self.frame.show_keys()

    def on_row_list_chosen(self) -> None:
        self._details()

    def target(self) -> Target:
        if self._marks:
            return Target(self._boot, tuple(sorted(self._marks)))
        if not self.rows.has_cursor:
            return Target(why_not="No process is under the cursor.")
        if self.host.table.get(self.rows.cursor) is None:
            why_not = f"Process {self.rows.cursor[0]} has ended. Nothing was sent."
            return Target(self._boot, (self.rows.cursor,), why_not, has_ended=True)
        return Target(self._boot, (self.rows.cursor,))

    def _mark(self) -> None:
        if self.rows.has_cursor:
            self._marks ^= {self.rows.cursor}
            self.update("processes")

    def _sort(self) -> None:
        self._order = _ORDERS[(_ORDERS.index(self._order) + 1) % len(_ORDERS)]
        self.update("processes")

    def _fold(self, fold: bool) -> None:
        process = self._under_cursor
        if process is None or not self.rows.has_cursor:
            return
        has_children = any(each.ppid == process.pid for each in self.host.table.processes.values())
        if not fold:
            self._folded.discard(process.identity)
        elif has_children and process.identity not in self._folded:
            self._folded.add(process.identity)
        elif parent := self.host.table.processes.get(process.ppid):
            self.rows.cursor = parent.identity
        self.update("processes")

    def _ask_for_filter(self) -> None:
        self.app.push_screen(
            Ask("Filter:", self._filter, "part of a command, user, state or PID", self._set_filter),
            lambda text: self._set_filter(text or ""),
        )

    def _set_filter(self, text: str) -> None:
        if text == self._filter:
            return
        self._filter = text
        self.update("processes")
        under = self._branches.get(self.rows.cursor)
        if text and (under is None or under.is_context):
            self.rows.cursor = next((key for key, branch in self._branches.items() if not branch.is_context), None)
            self.update("processes")

    def clear(self) -> bool:
        had_any = bool(self._filter or self._marks)
        self._marks.clear()
        self._filter = ""
        return had_any

    def _copy(self) -> None:
        if self._under_cursor:
            self.frame.andon.copy(self._under_cursor.command, "the command line")

    def _details(self) -> None:
        if self.rows.has_cursor:
            self.frame.start(self._show_details(self.rows.cursor), "details")

    async def _show_details(self, identity: Identity) -> None:
        try:
            details = await self.frame.unless_left(self.host.client.call(Describe(identity), Details))
        except (Refusal, HostError) as error:
            self.frame.andon.say(str(error), "warning")
        else:
            title = f"{details.process.title} ({details.process.pid})"
            self.app.push_screen(Dialog[None](title, _describe(details, self.host.table.now)))


def _command(process: Process, tone: str, is_narrow: bool) -> list[tuple[str, str]]:
    """What it runs stands out. The program's folder is left out, and when narrow the interpreter too."""
    program, space, rest = process.command.partition(" ")
    text = f"{program.rpartition('/')[2] if program.startswith('/') else program}{space}{rest}"
    before, title, after = text.partition(process.title)
    if title and is_narrow:
        before = ""
    elif title and len(before) > _LONGEST_LEAD:
        before = f"{before[:_LONGEST_LEAD].rpartition(' ')[0]} … ".lstrip()
    return [(before, tone or ("dim" if title else "")), (title, tone), (after, "dim")]


def _describe(details: Details, now: float) -> Page:
    process, hidden = details.process, "not readable by this user"
    page = Page().add(process.command, "strong").add()
    page.field("State", f"{process.state}, {units.count(details.threads, 'thread')}, {units.size(process.memory)}")
    page.field("User", process.user).field("Parent", process.ppid)
    page.field("Started", f"{units.clock(process.started)}, {units.duration(now - process.started)} ago")
    page.field("Directory", details.cwd or hidden).field("Executable", details.executable or hidden)
    for name, lines in (("Ports", details.ports), ("Open files", details.files), ("Environment", details.environment)):
        if lines:
            page.heading(name).add("\n".join(lines))
        else:
            page.heading(name).add(hidden if lines is None else "none", "dim")
    return page
