"""The console: it wires the model to the screens, and holds what outlives any one screen."""

import asyncio
import gc
from typing import TYPE_CHECKING, Any

from textual import events
from textual.app import App, SuspendNotSupported
from textual.binding import Binding
from textual.notifications import SeverityLevel
from textual.screen import Screen

from remote_agent import units
from remote_agent.live.changes import Topic
from remote_agent.live.host import LiveHost
from remote_agent.protocol.processes import Identity
from remote_agent.protocol.session import Refusal
from remote_agent.rpc.errors import HostError
from tui.actions.key_words import with_keys
from tui.config import config_path
from tui.hosts import prompts
from tui.live import LiveFleet
from tui.screens.base import Base, Changed, TabName
from tui.screens.host_screen import HostScreen
from tui.screens.key_queue import KeyQueue
from tui.screens.keys import LAST, Key
from tui.screens.tabs.tab import EVERY_TAB
from tui.screens.theme import THEME
from tui.terminal import Terminal
from tui.view.guide import Deed, Guide
from tui.view.host_view import HostView
from widgets.sanitise import one_line, sanitise
from widgets.text_pane import Page

if TYPE_CHECKING:
    from remote_agent.protocol.control import Act
    from tui.actions.runner import Change, Part, Runner

_MOST_COPIED = 70_000  # bytes; terminals drop a longer OSC 52 without a word


class Andon(App[None]):
    TITLE = "andon"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS = [Binding("ctrl+c,ctrl+q", "leave", "Quit", show=False, priority=True)]

    def __init__(self, live: LiveFleet, guide: Guide | None = None) -> None:
        super().__init__(driver_class=Terminal)
        self.live = live
        self.config = live.fleet.config
        self.history = live.history
        self.tab_before_reader: TabName = "Run"
        self.guide = guide
        self.done: set[Deed] = set()
        live.notify = self.config.where_to_notify()
        self.views = {host.name: HostView(live, host, self.say) for host in live.named_hosts}
        self.key_queue = KeyQueue(self, super().on_event)
        self.register_theme(THEME)
        if self.config.theme and self.config.theme not in self.available_themes:
            raise Refusal(f"{config_path()}: theme should be one of {', '.join(sorted(self.available_themes))}.")
        self.theme = self.config.theme or THEME.name
        self.animation_level = "none"

    def on_mount(self) -> None:
        for view in self.views.values():
            view.follow("jobs")
        self.live.changes.subscribe(self._on_change)
        self.run_worker(self._raise_any_bug())
        # Start-up went without collection. A console that is open for days cannot.
        self.set_timer(2, lambda: gc.set_threshold(2000))
        first, *others = self.live.named_hosts
        self.push_screen(self._overview() if others else self._host_screen(first, "Run"))
        self.run_worker(self.key_queue.run())

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            self.key_queue.put(event)
        else:
            await super().on_event(event)

    async def _raise_any_bug(self) -> None:
        raise await asyncio.shield(self.live.changes.bug)

    def _on_change(self, name: str, topic: Topic) -> None:
        if not self.is_running:
            return
        if topic == "hosts":
            self._leave_nodes_that_have_gone()
        host = self.live.hosts.get(name)
        if host is None or (host.login and name not in self.views):  # nobody has opened that node
            return
        view = self.view_of(host)
        view.follow(topic)
        # Textual's own empty screen lies under ours, and any message to it has the whole terminal painted again.
        for screen in self.screen_stack[1:]:
            screen.post_message(Changed(name, topic))
        if topic in ("guards", "processes") and view.host.guards.every and not host.login:
            self._ring_for_guards(view.host)
            self.call_later(self._tell_guard_news, view)
        if topic in ("watch", "processes") and view.host.watch.record:
            self.call_later(self._tell_watch_news, view.host)

    def view_of(self, host: LiveHost) -> HostView:
        if host.name not in self.views or self.views[host.name].host is not host:
            self.views[host.name] = HostView(self.live, host, self.say)
        return self.views[host.name]

    def _leave_nodes_that_have_gone(self) -> None:
        gone = [view.host for name, view in self.views.items() if self.live.hosts.get(name) is not view.host]
        for host in gone:
            del self.views[host.name]
            shown = [screen for screen in self.screen_stack if isinstance(screen, HostScreen) and screen.host is host]
            if shown and host.login and not self.screen.is_modal:  # a dialog may have an action's result to show
                self.say(f"{host.name} has gone: {host.connection.problem}.")
                self.go(host.login, "Run")
            for tab in EVERY_TAB:
                name = _screen_name(host, tab)
                if self.is_screen_installed(name) and self.get_screen(name) not in (*shown, *self.screen_stack):
                    screen = self.get_screen(name)
                    self.uninstall_screen(name)
                    screen.remove()

    def _tell_watch_news(self, host: LiveHost) -> None:
        if not self.screen.is_modal and (news := host.watch.take_news()):
            from tui.screens.dialogs.watch import WatchNewsDialog

            self.push_screen(WatchNewsDialog(host, news))

    def _tell_guard_news(self, view: HostView) -> None:
        if not self.screen.is_modal and (news := view.host.guards.take_news()):
            from tui.screens.dialogs.guards import NewsDialog

            self.push_screen(NewsDialog(view, news))

    def _ring_for_guards(self, host: LiveHost) -> None:
        for guard in host.guards.take_just_fired():
            self.bell()
            if self._driver:  # OSC 9, the notification that most terminals show
                self._driver.write(f"\x1b]9;andon, {one_line(f'{host.name}: {guard.headline}')}\x07")

    def _host_screen(self, host: LiveHost, tab: TabName) -> HostScreen:
        name = _screen_name(host, tab)
        if not self.is_screen_installed(name):
            self.install_screen(HostScreen(self.view_of(host), tab), name)
        return self.get_screen(name, HostScreen)

    def _overview(self) -> Screen[Any]:
        from tui.screens.overview import OverviewScreen

        if not self.is_screen_installed("overview"):
            self.install_screen(OverviewScreen(self.live), "overview")
        return self.get_screen("overview")

    def go(self, host: LiveHost, tab: TabName, reveal: Identity | None = None) -> None:
        if host.login and self.live.hosts.get(host.name) is not host:
            host, tab, reveal = host.login, "Run", None
        if tab != "Reader":
            self.tab_before_reader = tab
        screen = self._host_screen(host, tab)
        if reveal:
            screen.tab.reveal(reveal)
        self._switch_to(screen)
        screen.post_message(Changed(host.name, "all"))

    def is_showing(self, host: LiveHost, tab: TabName) -> bool:
        name = _screen_name(host, tab)
        return self.is_screen_installed(name) and self.get_screen(name) in self.screen_stack

    def go_to_overview(self) -> None:
        hosts = self.live.named_hosts
        if len(hosts) > 1 or self.live.clusters.on(hosts[0]) or len(self.live.runs.on(hosts[0])) > 1:
            self._switch_to(self._overview())

    def _switch_to(self, screen: Screen[Any]) -> None:
        while self.screen.is_modal:  # Textual would put the screen in the dialog's place
            self.screen.dismiss(None)
        self.switch_screen(screen)

    def say(self, text: str, severity: SeverityLevel = "information", seconds: float = 4) -> None:
        self.notify(sanitise(with_keys(text)), severity=severity, timeout=seconds, markup=False)

    def copy(self, text: str, what: str) -> None:
        """By OSC 52, which reaches the local clipboard through SSH and tmux."""
        data = text.encode("utf-8", "replace")
        self.copy_to_clipboard(data.decode())
        doubt = " Many terminals refuse so much; s on the Samples screen saves it." if len(data) > _MOST_COPIED else ""
        self.say(f"Sent {what} to the clipboard ({units.count(len(text), 'character')}).{doubt}")

    def perform(self, acts: "dict[HostView, Act]") -> "Runner":
        """The action outlives its dialog, and its result is then a notification."""
        from tui.actions.runner import CONSOLE, Runner

        def report(part: "Part", change: "Change", text: str) -> None:
            name = part.delivery.host.name
            self.live.changes.announce(name, "action")
            is_seen = not self.is_running or (isinstance(self.screen, Base) and self.screen.shows(runner))
            if change == "result" and not is_seen:
                self.say(f"{name}: {text}", "information" if part.is_ok else "error", 20)

        async def see_through() -> None:
            try:
                await runner.run()
            except asyncio.CancelledError:
                runner.abandon(lambda act: "The console was closed.")
                raise

        for view, act in acts.items():
            view.signalled.update(job.root.identity for job in act.plan.jobs if job.root.node is None)
        by_host = {self.live.fleet.host(view.host.name): act for view, act in acts.items()}
        runner = Runner(by_host, self.history, CONSOLE, self.live.watchers_for, report)
        self.live.tasks.spawn(see_through())
        return runner

    def reconnect(self, host: LiveHost) -> None:
        if host.connection.needs_login:
            self.call_later(self._log_in, host)
        else:
            host.connection.retry_now()

    async def _log_in(self, host: LiveHost) -> None:
        try:
            # Drawing is held back: a suspended driver's queue is never emptied, and a full one blocks for ever.
            with self.batch_update(), self.suspend(), prompts.silenced(False):
                try:
                    await host.client.connect(may_ask=True)
                except (Refusal, HostError) as error:
                    self.say(str(error), "error", 10)
                await prompts.all_answered()
        except SuspendNotSupported:
            self.say("This terminal cannot ask for a password.", "warning")
        host.connection.retry_now()

    def keys_of_every_screen(self, has_quit: bool = True) -> list[Key]:
        keys = [
            Key("ctrl+p", "Actions", self._open_palette, "Find any action by name", is_in_bar=False),
            Key("?", "Help", self._show_help, "Show the keys", place=LAST),
        ]
        if has_quit:
            why_not = "The demo reaches no other host." if self.live.fleet.is_closed else None
            keys.insert(
                0, Key("H", "Add a host", self._ask_for_host, "Add a host or a group", why_not, is_in_bar=False)
            )
            keys.append(Key("q", "Quit", self.action_leave, "Quit", place=LAST))
        return keys

    def _ask_for_host(self) -> None:
        from tui.screens.dialogs.asking import Ask

        def add(text: str | None) -> None:
            try:
                hosts = [self.live.add(name) for name in self.live.fleet.expand((text or "").split())]
            except Refusal as refusal:
                self.say(str(refusal), "warning", 8)
                return
            if hosts:
                self.go_to_overview()

        self.push_screen(Ask("Add a host:", example="[user@]host[:port], or a host or group in the config"), add)

    def _show_help(self) -> None:
        from tui.screens.dialogs.help import HelpDialog

        screen = self.screen
        assert isinstance(screen, Base)

        self.push_screen(HelpDialog(screen.listed_keys()), screen.press_as_it_is_now)

    def _open_palette(self) -> None:
        from tui.screens.dialogs.palette import Palette

        screen = self.screen
        assert isinstance(screen, Base)
        theme = Key("theme", "Change the theme", self._choose_theme)

        def do(chosen: Key | None) -> None:
            if chosen is theme:
                theme.press()
            else:
                screen.press_as_it_is_now(chosen)

        self.push_screen(Palette([*screen.listed_keys(), theme]), do)

    def _choose_theme(self) -> None:
        from tui.screens.dialogs.asking import Choice

        def use(name: str | None) -> None:
            self.theme = name or self.theme

        options = [(name, name) for name in sorted(self.available_themes)]
        self.push_screen(Choice("Theme (set it in config.toml to keep it)", options, self.theme), use)

    def action_leave(self) -> None:
        from tui.screens.dialogs.asking import Question

        paused = [(name, each) for name, view in self.views.items() for each in view.left_paused()]
        if not paused or isinstance(self.screen, Question):
            self.exit()
            return
        page = Page()
        for name, job in paused:
            page.add(f"{job} on {name} is paused.", "warn")
        page.add("It stays paused, and keeps what it holds, until someone resumes or stops it.")
        self.push_screen(Question("Quit anyway?", page), lambda agreed: self.exit() if agreed else None)


def _screen_name(host: LiveHost, tab: TabName) -> str:
    """A node that is reached again has the same name, and is another host."""
    return f"{tab} of {host.name} {id(host)}"
