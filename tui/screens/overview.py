"""Every run of every host, worst first, with the one under the cursor in more detail."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from textual.app import ComposeResult

from remote_agent import units
from remote_agent.diagnosis.problems import Verdict, worst_first
from remote_agent.live.host import LiveHost
from remote_agent.live.run import LiveRun
from tui.actions.job_words import describe_job
from tui.actions.key_words import READ_ONLY, with_keys
from tui.live import LiveFleet
from tui.screens.base import Base, Changed
from tui.screens.cells import link_cell, state_cell
from tui.screens.keys import FIRST, Key
from tui.screens.node_cells import node_cells, node_lines
from tui.screens.settings_key import settings_key
from tui.screens.target import Target
from tui.screens.trend_graphs import show_trend
from tui.view.glance import glance, share_done
from tui.view.progress import time_of_day
from widgets.canvas import Lines
from widgets.gpu_pane import at_a_glance
from widgets.graphs import Graphs
from widgets.notices import GLYPHS, TONES
from widgets.row_list import Column, RowList
from widgets.spans import Cell, Line, bar
from widgets.top_bar import TopBar
from widgets.wrapping import wrap

if TYPE_CHECKING:
    from tui.screens.dialogs.signals import Wish

_WORST_FIRST = ("bad", "unknown", "warning", "good")
_MOST_CELLS = 16  # in a row. The details have them all.
_ROOM_FOR_GRAPHS, _LEAST_GRAPHS = 20, 9  # rows: below the list, and for the graphs themselves


class Subject(NamedTuple):
    host: LiveHost
    run_id: str | None  # None for a host with no run


class OverviewScreen(Base[None]):
    DEFAULT_CSS = "OverviewScreen { & > RowList, & > Graphs { height: 1fr; } & > Lines { padding: 0 1; } }"

    def __init__(self, live: LiveFleet) -> None:
        super().__init__(keys_kept=2)
        self.rows = RowList([Column("")])
        self._details = Lines(classes="pane")
        self._graphs = Graphs()
        self._graphs.display = False
        self._room_for_details = 0
        self._live = live
        self._top = TopBar()
        self._runs: dict[Subject, LiveRun | None] = {}
        self._verdicts: dict[Subject, Verdict] = {}
        self._user_has_moved = False
        self._is_due = False

    def compose(self) -> ComposeResult:
        yield self._top
        yield self.rows
        yield self._details
        yield self._graphs
        yield self.key_bar

    def keys(self) -> Iterator[Key]:
        if self.rows.has_cursor:
            host, run = self.rows.cursor.host, self._runs[self.rows.cursor]
            help = "Reconnect now, asking for a password if need be"
            yield Key(
                "R",
                "Reconnect",
                partial(self.andon.reconnect, host),
                help,
                is_in_bar=bool(host.connection.problem),
                place=FIRST,
            )
            yield Key("enter", "Open", self.on_row_list_chosen, "Open the run", place=FIRST)
            target, is_paused = _target(run), run is not None and run.verdict.state == "paused"
            pause, stop = (partial(self._signal, wish, run, target) for wish in ("pause", "stop"))
            yield Key("p", "Resume" if is_paused else "Pause", pause, "Pause the run, or resume it", target.why_not)
            yield Key("x f9", "Stop", stop, "Stop the run", target.why_not)
            yield settings_key(self, run)
        yield from self.andon.keys_of_every_screen()

    def on_screen_resume(self) -> None:
        self._update()

    def on_resize(self) -> None:
        self._update()

    def on_changed(self, message: Changed) -> None:
        # However many hosts report, the list is drawn a few times a second.
        if not self._is_due:
            self._is_due = True
            self.set_timer(0.25, self._update)

    def on_row_list_moved(self) -> None:
        self._user_has_moved = True
        self._show_details()
        self.show_keys()

    def on_row_list_chosen(self) -> None:
        run = self._runs.get(self.rows.cursor)
        host = run.host if run else self.rows.cursor.host
        if run and run.jobs:
            self.andon.view_of(host).select(run.own_jobs[0].tracked.key)
        self.andon.go(host, "Run")

    def _signal(self, wish: "Wish", run: LiveRun | None, target: Target) -> None:
        from tui.screens.dialogs.signals import SignalDialog

        assert run
        self._user_has_moved = True
        self.app.push_screen(SignalDialog(self.andon.view_of(run.host), wish, target))

    def _update(self) -> None:
        self._is_due, hosts = False, self._live.named_hosts
        self._runs, self._verdicts = {}, {}
        for host in hosts:
            self._take_in(host)
        order = sorted(self._runs, key=self._rank)
        self._top.show(self._facts(hosts))
        cells = max((len(node_cells(run)) for run in self._runs.values() if run), default=0)
        self.rows.columns = (
            Column("RUN", min(22, max(3, *(len(run.title) if run else 1 for run in self._runs.values())))),
            Column("HOST", min(18, max(4, *(len(host.name) for host in hosts)))),
            Column("STATE", 13 if any(not host.is_live for host in hosts) else 10),
            Column("", 12, needs=120),
            Column("DONE", 4, right=True),
            Column("ENDS", 9, right=True),
            Column("RATE", 9, right=True, needs=140),
            Column("GPUS", 8, right=True, needs=100),
            Column(" NODES", max(5, min(_MOST_CELLS, cells)) + 1, needs=100),
            Column(" VERDICT"),
        )
        self.rows.set_titles("Runs")
        if not self._user_has_moved:
            self.rows.cursor = order[0]
        elif self.rows.cursor not in self._runs:
            self.rows.cursor = next((each for each in order if each.host is self.rows.cursor.host), order[0])
        self.rows.show(order, self._cells)
        height = self.size.height or 24
        self._details.display = height >= 16
        for_rows = min(len(order) + 3, height - 9)
        self.rows.styles.height = for_rows if self._details.display else "1fr"
        self._room_for_details = height - 2 - for_rows
        self._show_details()
        self.show_keys()

    def _take_in(self, host: LiveHost) -> None:
        """A problem of the host itself is a problem of each of its runs."""
        concerns = self._live.concerns(host)
        # A job that spans several of the hosts given is listed under the one that has its scheduler.
        runs = [run for run in self._live.runs_under(host) if (run.host.login or run.host) is host]
        own = [concern.problem for concern in concerns if concern.run is None]
        for run in runs:
            problems = worst_first(dict.fromkeys((*own, *(each.problem for each in concerns if each.run is run))))
            self._runs[Subject(host, run.id)] = run
            self._verdicts[Subject(host, run.id)] = run.verdict._replace(problems=problems)
        if not runs:
            self._runs[Subject(host, None)], self._verdicts[Subject(host, None)] = None, Verdict(tuple(own))

    def _rank(self, subject: Subject) -> tuple[int, bool]:
        verdict, run = self._verdicts[subject], self._runs[subject]
        is_quiet = not verdict.problems and (run is None or verdict.health == "unknown")
        return len(_WORST_FIRST) if is_quiet else _WORST_FIRST.index(verdict.health), not (run and run.is_running)

    def _facts(self, hosts: list[LiveHost]) -> list[Cell | None]:
        down = sum(host.connection.problem is not None for host in hosts)
        seen = [verdict for subject, verdict in self._verdicts.items() if verdict.problems]
        alarms = sum(verdict.health == "bad" for verdict in seen)
        unseen = sum(
            each.health == "unknown" and bool(each.problems)
            for subject, each in self._verdicts.items()
            if not subject.host.connection.problem
        )
        return [
            units.count(len(hosts), "host"),
            units.count(sum(run is not None for run in self._runs.values()), "run"),
            (f"○ {down} down", "bad") if down else None,
            (f"▲ {units.count(alarms, 'alarm')}", "bad strong") if alarms else None,
            (f"? {unseen} unknown", "unseen strong") if unseen else None,
        ]

    def _cells(self, subject: Subject) -> list[Cell]:
        host, run = subject.host, self._runs[subject]
        tone, share = "" if host.is_live else "faint", share_done(run) if run else None
        gpus = (run.gpus if run else ()) or host.gpus.present
        loads = [gpu.utilization for gpu in gpus if gpu.utilization is not None]
        nodes = node_cells(run) if run else []
        return [
            (run.title, "strong") if run else (units.UNKNOWN, "dim"),
            host.name,
            state_cell(run.verdict.state) if run and host.is_live else link_cell(host),
            "" if share is None else bar(share, 12, tone or "accent"),
            (units.UNKNOWN if share is None else units.share(int(min(1, share) * 10_000), 10_000), tone),
            (time_of_day(run.seconds_left) if run and run.seconds_left else units.UNKNOWN, tone),
            (f"{units.number(run.rate)}/min" if run and run.rate else units.UNKNOWN, tone),
            (
                f"{len(gpus)} × {units.percent(sum(loads) / len(loads) if loads else None)}" if gpus else units.UNKNOWN,
                "faint" if host.gpus.feed.is_old else tone,
            ),
            [(" ", ""), *(cell.mark for cell in nodes[: _MOST_CELLS + 1])],
            _in_brief(host, run, self._verdicts[subject]),
        ]

    def _show_details(self) -> None:
        if not self.rows.has_cursor:
            return
        host, run, verdict = self.rows.cursor.host, self._runs[self.rows.cursor], self._verdicts[self.rows.cursor]
        width, room = max(20, self.size.width - 4), self._room_for_details
        lines = _verdict_lines(verdict, width)
        has_graphs = run is not None and room >= _ROOM_FOR_GRAPHS and show_trend(self._graphs, run, width)
        if run:
            lines += [(), *glance(run, min(width, 120), chart_rows=0 if has_graphs else 1)]
        if gpus := (run.gpus if run else ()) or host.gpus.present:
            lines.append([("GPUs ", "dim"), (at_a_glance(gpus), "faint" if host.gpus.feed.is_old else "")])
        if run and run.allocation:
            job = run.allocation.scheduled.job
            lines += [(), *wrap(f"{job.name}: {describe_job(job, host.table.now)}", width)]
            lines += node_lines(node_cells(run), width, room - 2 - len(lines) - (_LEAST_GRAPHS if has_graphs else 0))
        self._graphs.display = has_graphs
        self._details.styles.height = min(len(lines) + 2, room - _LEAST_GRAPHS) if has_graphs else "1fr"
        self._details.set_titles(f"{run.title} on {host.name}" if run else host.name)
        self._details.show(lines)


def _verdict_lines(verdict: Verdict, width: int) -> list[Line]:
    if not verdict.problems:
        return list(wrap(with_keys(verdict.summary), width, "dim"))
    lines: list[Line] = []
    for problem in verdict.problems[:3]:
        lines += wrap(f"{GLYPHS[problem.level]} {with_keys(problem.text)}", width, TONES[problem.level])
    cure = verdict.problems[0].cure
    if with_keys(cure) != cure:  # the keys that it names are those of the run's own screen
        cure = f"{with_keys(cure)} (Open it with Enter first.)"
    return [*lines, *wrap(cure, width, "dim")]


def _in_brief(host: LiveHost, run: LiveRun | None, verdict: Verdict) -> Cell:
    if verdict.problems:
        worst = verdict.problems[0]
        alarms = sum(problem.level == "alarm" for problem in verdict.problems)
        count = f"{alarms} alarms: " if alarms > 1 else ""
        text = worst.text.removeprefix(f"{run.title} ") if run else worst.text  # which begins its row
        return (f" {GLYPHS[worst.level]} {count}{with_keys(text)}", TONES[worst.level])
    if run and verdict.health == "good" and host.is_live:
        return (f" ✓ {'' if run.is_running or not run.jobs else f'{verdict.state}, '}no alarm", "good")
    if run and run.status and run.status.rows:
        return (" no alarm so far", "dim")
    return (" no samples" if host.table.has_arrived else "", "dim")


def _target(run: LiveRun | None) -> Target:
    running = [job.tracked for job in run.jobs if not job.tracked.has_ended] if run else []
    if run is None or not running:
        return Target(why_not="No job of it is running.")
    if run.host.client.settings.readonly:
        return Target(why_not=READ_ONLY)
    if not run.host.connection.is_up:
        return Target(why_not="The link is down, so what you see may be old. Signals wait until it is back.")
    if running[0].scheduled:
        return Target(scheduled=running[0].scheduled)
    return Target(running[0].boot, tuple(tracked.job.root for tracked in running))
