"""A host's screen: the header, the banner, one tab, and the keys that work in every tab."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from textual import events
from textual.app import ComposeResult

from remote_agent import units
from remote_agent.live.changes import Topic
from remote_agent.protocol.processes import Pane
from tui.actions.key_words import NAME_A_SERVER, READ_ONLY
from tui.screens.base import Base, Changed, TabName
from tui.screens.cells import link_cell
from tui.screens.keys import EARLY, FIRST, Key
from tui.screens.settings_key import settings_key
from tui.screens.tabs.tab import TABS, make_tab
from tui.screens.target import Target
from tui.view.headline import headline
from tui.view.host_view import HostView
from widgets.banner import Banner
from widgets.canvas import Lines
from widgets.spans import Cell, spans_of
from widgets.top_bar import TopBar
from widgets.wrapping import wrap

if TYPE_CHECKING:
    from tui.screens.dialogs.signals import Wish

_TOLD_IN_THE_LOG = {"crashed", "incomplete", "failing", "stalled", "server-down"}
_STUCK = {"stalled", "server-hung"}
_WISHES: "tuple[Wish, ...]" = ("pause", "stop", "kill")


class HostScreen(Base[None]):
    ALLOW_IN_MAXIMIZED_VIEW = "TopBar, KeyBar"
    DEFAULT_CSS = """
    HostScreen {
        & > #body { height: 1fr; }
        & > #hint { background: $primary 15%; }
        &.-stale > #body Canvas { text-opacity: 45%; }
        &.-maximized-view { layout: vertical; hatch: none; & > KeyBar { dock: bottom; } & > TopBar { dock: top; } }
        & .-maximized { width: 100% !important; max-width: 100% !important; }
        & .-maximized { height: 1fr !important; max-height: 100% !important; }
    }
    """

    def __init__(self, view: HostView, name: TabName) -> None:
        super().__init__(keys_kept=2)
        self.view = view
        self.host = view.host
        self.tab = make_tab(name, self, view)
        self._tab_name = name
        self._top = TopBar(list(TABS), list(TABS).index(name if name in TABS else "Samples"))
        self._banner = Banner()
        self._hint = Lines(id="hint")

    def compose(self) -> ComposeResult:
        yield self._top
        yield self._banner
        yield self.tab
        if self.andon.guide:
            yield self._hint
        yield self.key_bar

    def on_screen_resume(self) -> None:
        login = self.host.login
        if login and self.andon.live.hosts.get(self.host.name) is not self.host:  # it went behind a dialog
            self.andon.go(login, "Run")
        else:
            self._refresh("all")

    def on_screen_suspend(self) -> None:
        self.tab.hide()

    def on_resize(self) -> None:
        self.call_after_refresh(self._refresh, "all")

    def on_changed(self, message: Changed) -> None:
        if message.host == self.host.name or (self.host.login and message.host == self.host.login.name):
            self._refresh(message.topic)

    def on_click(self, event: events.Click) -> None:
        if self._banner.region.contains_point(event.screen_offset):
            self.press(lambda key: key.answers_to("!"))

    def on_top_bar_tab_clicked(self, message: TopBar.TabClicked) -> None:
        self.andon.go(self.host, list(TABS)[message.number])

    def _refresh(self, topic: Topic) -> None:
        if self not in self.app.screen_stack:  # another tab has taken its place since the message was posted
            return
        self.set_class(self.host.table.has_arrived and not self.host.is_live, "-stale")
        self.tab.set_class(self.app.size.width < self.tab.wide_from, "-narrow")
        self.tab.update(topic)
        if topic != "samples":
            self._top.show(self._facts())
            self._banner.show(*headline(self.view))
            self._show_hint()
        self.show_keys()

    def _show_hint(self) -> None:
        if self.andon.guide:
            lines = wrap(self.andon.guide(self.view, self.andon.done), self.app.size.width - 2, "strong")
            self._hint.styles.height = len(lines)
            self._hint.show([[(" ", ""), *line] for line in lines])

    def _facts(self) -> list[Cell | None]:
        host, run = self.host, self.view.run
        facts: list[Cell | None] = [[(f"{host.name} ", "strong"), *spans_of(link_cell(host))]]
        if host.guards.armed:
            is_sure = host.is_live and not host.guards.feed.is_old and not any(each.blind for each in host.guards.armed)
            facts.append((f"{units.count(len(host.guards.armed), 'guard')} armed", "good" if is_sure else "dim"))
        if record := host.watch.record:
            if record.trouble:
                facts.append(("watch cannot send" if host.watch.is_armed else f"watch {record.watch.state}", "warn"))
            elif host.watch.is_armed:
                facts.append(("watched", "good" if host.is_live and not host.watch.feed.is_old else "dim"))
        if host.client.settings.readonly:
            facts.append(("read-only", "warn"))
        if load := host.table.feed.value:
            facts.append([("load ", "dim"), (f"{load.load:.1f}", "")])
            facts.append([("ram ", "dim"), (f"{units.size(load.memory_used)}/{units.size(load.memory_total)}", "")])
        if run and run.status and run.status.disk_free is not None:
            facts.append([("disk ", "dim"), (f"{units.size(run.status.disk_free)} free", "")])
        if host.connection.is_up and host.client.hello.partial:
            facts.append(("partial process list", "warn"))
        return facts

    def keys(self) -> Iterator[Key]:
        host, andon = self.host, self.andon
        yield from self.tab.keys()
        if host.connection.problem and not host.login:
            help = "Reconnect now, asking for a password if need be"
            yield Key("R", "Reconnect", partial(andon.reconnect, host), help, place=FIRST)
        yield from self._signal_keys()
        help = "Send the server one request, to see what it really sends"
        yield Key("r", "Probe", self._probe, help, self._why_no_probe(), place=EARLY)
        run, alarms = self.view.run, self._alarms()
        yield Key("!", "Details", self._explain, "Explain the banner", is_in_bar=bool(alarms), place=FIRST)
        is_in_the_log = bool(alarms & _TOLD_IN_THE_LOG) or (run is not None and run.verdict.state == "crashed")
        why_not = None if self._output() else "There is no job here whose output could be followed."
        yield Key("l", "Output", self._follow_output, "Follow the job's own output", why_not, is_in_the_log, FIRST)
        target = self.tab.target()
        help = "Show where each process of the job is"
        why_not = "Open one of its nodes first (Enter)." if target.scheduled else target.why_not
        yield Key("S", "Stacks", partial(self._show_stacks, target), help, why_not, bool(alarms & _STUCK), FIRST)
        help = "Arm a guard for the job, or cancel its guard"
        yield Key("a", "Guard", self._guard, help, self._why_no_guard(), is_in_bar=False)
        help = "Leave a watch on the host, which tells you of your runs"
        yield Key("W", "Watch", self._watch, help, self._why_no_watch(), is_in_bar=False)
        yield settings_key(self, run)
        yield Key("o", "Open", self._open, "Open a file, folder or glob of samples", is_in_bar=False)
        for number, name in enumerate(TABS, 1):
            yield Key(str(number), name, partial(andon.go, host, name), f"Go to the {name} screen", is_in_bar=False)
        yield Key("escape", "Back", self._back, "Clear the filter or marks, or go back", is_in_bar=False)
        yield from andon.keys_of_every_screen()

    def _alarms(self) -> set[str]:
        problems = self.view.run.verdict.problems if self.view.run else ()
        return {problem.code for problem in problems if problem.level == "alarm"}

    def _signal_keys(self) -> Iterator[Key]:
        target = self.tab.target()
        why_not = self._why_no_signal() or target.why_not
        is_paused = bool(target.roots) and all(map(self.host.table.is_paused, target.roots))
        if target.scheduled:
            is_paused = self.view.run is not None and self.view.run.verdict.state == "paused"
        pause, stop, kill = (partial(self._signal, wish, target) for wish in _WISHES)
        label, is_there = "Resume" if is_paused else "Pause", not target.has_ended
        yield Key("p", label, pause, "Pause the job, or resume it", why_not, is_there, FIRST)
        yield Key("x f9", "Stop", stop, "Stop the job, and check that it has gone", why_not, is_there, FIRST)
        yield Key("X", "Kill", kill, "Kill the job now", why_not, is_in_bar=False)
        why_not = self._why_no_signal() or (None if target.has_ended else target.why_not)
        why_not = why_not or ("Restart one job at a time. Esc clears the marks." if target.roots[1:] else None)
        if job := target.scheduled:
            command = f"scontrol requeue {job.id}, or submit it again" if job.kind == "slurm" else "Submit it again"
            why_not, is_paused = f"andon restarts nothing behind a scheduler's back. {command}.", False
        is_offered = is_paused or (target.has_ended and not self.view.signalled.isdisjoint(target.roots))
        if self.view.is_on_a_server:
            is_offered |= "server-hung" in self._alarms()
        help = "Stop the job, and start it again as it was started"
        yield Key("A", "Restart", partial(self._restart, target), help, why_not, is_offered, FIRST)

    def _why_no_signal(self) -> str | None:
        """An old process table is no reason: a plan rests on a scan of its own."""
        if self.host.client.settings.readonly:
            return READ_ONLY
        if not self.host.connection.is_up:
            return "The link is down, so what you see may be old. Signals wait until it is back."
        return None

    def _why_no_guard(self) -> str | None:
        tracked = self.view.selected
        if self.host.login:
            return "A guard of a cluster's job lives on the login node. Press Esc, then a."
        if tracked is None or tracked.has_ended:
            return self._why_no_signal() or "No running job is selected."
        return self._why_no_signal()

    def _why_no_watch(self) -> str | None:
        if self.andon.live.fleet.is_closed:
            return "The demo leaves nothing behind."
        if self.host.login:
            return "The watch of a cluster lives on the login node. Press Esc, then W."
        if self.host.client.settings.readonly:
            return READ_ONLY
        return None if self.host.connection.is_up else "The link is down."

    def _why_no_probe(self) -> str | None:
        if self.tab.server_to_probe():
            return None
        if self.host.servers.shown:
            return "Choose the server on the Server screen (5)."
        if self.view.selected and self.view.selected.scheduled:
            return "Its servers are on its nodes. Open one first (Enter)."
        return f"No inference server was found. {NAME_A_SERVER}"

    def _signal(self, wish: "Wish", target: Target) -> None:
        from tui.screens.dialogs.signals import SignalDialog

        self.app.push_screen(SignalDialog(self.view, wish, target))

    def _restart(self, target: Target) -> None:
        from tui.screens.dialogs.restart import RestartDialog

        self.app.push_screen(RestartDialog(self.view, target))

    def _back(self) -> None:
        if self.tab.clear():
            self._refresh("all")
        elif self._tab_name == "Reader":
            self.andon.go(self.host, self.andon.tab_before_reader)
        elif self._tab_name != "Run":
            self.andon.go(self.host, "Run")
        elif self.host.login:
            self.andon.go(self.host.login, "Run")
        else:
            self.andon.go_to_overview()

    def _explain(self) -> None:
        from tui.screens.dialogs.explain import ExplainDialog

        concerns = self.view.live.concerns(self.host, first=self.view.run)
        run = next((concern.run for concern in concerns if concern.run), self.view.run)
        if concerns or (run and run.status):
            self.app.push_screen(ExplainDialog(self.view, run, self.listed_keys()), self.press_as_it_is_now)
        else:
            self.andon.say("There are no samples to explain yet. Press o to open a file.")

    def _probe(self) -> None:
        from tui.screens.dialogs.probe import ProbeScreen

        if server := self.tab.server_to_probe():
            self.app.push_screen(ProbeScreen(self.view, server, self.tab.sample_to_probe()))

    def _guard(self) -> None:
        from tui.screens.dialogs.guards import ArmDialog, ask_to_cancel

        tracked = self.view.selected
        assert tracked
        if guard := self.host.guard_of(tracked):
            ask_to_cancel(self, self.host, guard)
        else:
            self.app.push_screen(ArmDialog(self.view, tracked, self.andon.config.grace))

    def _watch(self) -> None:
        from tui.screens.dialogs.watch import WatchDialog

        self.app.push_screen(WatchDialog(self.host))

    def _follow_output(self) -> None:
        from tui.screens.dialogs.output import OutputScreen

        if output := self._output():
            self.app.push_screen(OutputScreen(self.host, *output))

    def _output(self) -> tuple[str, tuple[str, ...], Pane | None] | None:
        """Whose it is, and where it goes."""
        run, tracked = self.view.run, self.view.selected
        if run and not run.jobs and run.unattended.log_path:
            return run.name, (run.unattended.log_path,), None
        if tracked is None:
            return None
        return tracked.job.title, (tracked.named_log,) if tracked.named_log else tracked.job.outputs, tracked.job.pane

    def _show_stacks(self, target: Target) -> None:
        from tui.screens.dialogs.stacks import StacksDialog

        self.app.push_screen(StacksDialog(self.host, target))

    def _open(self) -> None:
        from tui.screens.dialogs.ask_path import AskPath, on_host

        def open_it(path: str | None) -> None:
            if path and path.strip():
                self.view.open(path.strip())
                self.andon.go(self.host, "Samples")

        example = "a file, a folder or a glob on the host"
        self.app.push_screen(AskPath("Open samples:", on_host(self.host.client), example=example), open_it)
