"""The probe: one request, streaming into Reasoning and Content panes."""

import json

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.screen import ModalScreen

from remote_agent.protocol.samples import Sample
from remote_agent.protocol.session import Refusal
from tui.hosts.address import Unreachable
from tui.live.host_state import HostState
from tui.live.servers import ServerState
from tui.screens.base import Base
from tui.screens.dialogs import Ask
from tui.screens.diff import DiffScreen, labelled
from tui.screens.sample_views import evidence_in
from tui.servers.blame import blame
from tui.servers.kinds import SGLANG
from tui.servers.probe import DEFAULT_PROMPT, Probe, parse_body
from tui.servers.words import queue_note
from widgets.banner import Banner
from widgets.canvas import Lines
from widgets.key_bar import KeyBar
from widgets.text_pane import TextPane

_PATIENCE = 300.0


class ProbeScreen(Base[None], ModalScreen[None]):
    """Nothing is sent until the user presses Enter."""

    DEFAULT_CSS = """
    ProbeScreen {
        background: $background;
        & > Lines { height: 2; background: $panel; }
        & > Horizontal { height: 1fr; & > TextPane { width: 1fr; } }
        & #raw, &.-raw #reasoning, &.-raw #content { display: none; }
        &.-raw #raw { display: block; }
    }
    """
    BINDINGS = [
        Binding("enter,r", "send", "Send"),
        Binding("t", "prompt", "Prompt", tooltip="Type another prompt"),
        Binding("b", "body", "Body", tooltip="Add fields to the request, as JSON"),
        Binding("m", "route", "/generate", tooltip="Use SGLang's /generate, or chat"),
        Binding("v", "raw", "Raw", tooltip="Show the response as it came"),
        Binding("d", "diff", "Diff", tooltip="Diff the reply with the stored sample"),
        Binding("?", "app.help", "Help"),
        Binding("escape,q", "close", "Close"),
    ]

    def __init__(self, state: HostState, server: ServerState, stored: Sample | None) -> None:
        super().__init__()
        self._state = state
        self._server = server
        self._stored = stored if stored and stored.prompt else None
        prompt, turns = (stored.prompt, stored.turns) if stored and stored.prompt else (DEFAULT_PROMPT, ())
        self.probe = Probe(server.watcher, prompt, tags=state.options.reading.tags, turns=turns)
        self._is_streaming = self._is_stale = False
        self._remark = ""
        self._top, self._banner = Lines(), Banner()
        self._reasoning, self._content, self._raw = (
            TextPane(id=name, follows=True) for name in ("reasoning", "content", "raw")
        )

    def compose(self) -> ComposeResult:
        yield self._top
        yield self._banner
        yield Horizontal(self._reasoning, self._content, self._raw)
        yield KeyBar(kept=2)

    def on_mount(self) -> None:
        self._draw()
        self.set_interval(0.08, lambda: self._draw() if self._is_stale else None)

    def _draw(self) -> None:
        probe, status, self._is_stale = self.probe, self._server.watcher.status, False
        route = "/generate" if probe.uses_generate else "/v1/chat/completions"
        body = probe.watcher.endpoint.hide(json.dumps(probe.body)) if probe.body else ""
        self._top.show(
            [
                [(" Probe  ", "accent strong"), (status.url + route, ""), (f"  {body or status.model or ''}", "dim")],
                [(" Prompt ", "dim"), (probe.prompt, "")],
            ]
        )
        self._banner.show(*self._headline())
        idle = (
            ""
            if self._is_streaming
            else "Nothing came in this field."
            if probe.sample
            else "Nothing has been sent yet."
        )
        first = "" if probe.first_token is None else f"first token after {probe.first_token:.2f} s"
        self._reasoning.set_titles(f"Reasoning · {probe.reasoning_field}" if probe.reasoning_field else "Reasoning")
        self._content.set_titles("Content", " · ".join(filter(None, [first, probe.finish])))
        self._raw.set_titles("Response")
        evidence = evidence_in(probe.sample, "content") if probe.sample else []
        self._reasoning.show(probe.reasoning, (), idle, keep_place=True)
        self._content.show(probe.content, evidence, idle, keep_place=True)
        self._raw.show(probe.raw, (), idle, keep_place=True)
        self.show_keys()

    def _headline(self) -> tuple[str, str]:
        probe, run = self.probe, self._state.runs.current
        busy = queue_note(self._server.watcher.status) or ""
        if self._is_streaming:
            return "quiet", "Streaming…" if probe.first_token else f"Waiting for the first token. {busy}"
        if probe.error or self._remark:
            return "warning", self._remark or f"The probe failed: {probe.error}"
        if probe.sample is None:
            return "quiet", f"Enter sends one request to the server. {busy}"
        fault = blame(probe, run.status if run else None)
        return "alarm" if fault.is_fault else "warning" if probe.verdict == "inconclusive" else "good", fault.text

    def _reset(self, **changes: object) -> None:
        old = self.probe
        kept = {"prompt": old.prompt, "body": old.body, "uses_generate": old.uses_generate, "turns": old.turns}
        self.probe, self._remark = Probe(old.watcher, tags=old.tags, **kept | changes), ""  # type: ignore[arg-type]
        self._draw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("send", "prompt", "body", "route") and self._is_streaming:
            return False
        has_both = self._stored is not None and self.probe.sample is not None
        return {"route": self._server.watcher.kind is SGLANG, "diff": has_both}.get(action, True)

    def label(self, binding: Binding) -> str:
        flipped = {"close": self._is_streaming and "Cancel", "route": self.probe.uses_generate and "Chat"}
        return flipped.get(binding.action) or binding.description

    def action_send(self) -> None:
        self._is_streaming = True
        self._reset()
        self.start(self._send(), "probe")

    async def _send(self) -> None:
        try:
            await self.probe.run(_PATIENCE, lambda: setattr(self, "_is_stale", True))
            if self.probe.verdict != "inconclusive":
                self._server.probe = self.probe
                self._state.runs.reconcile()
                self._state.announce("servers")
        except (Refusal, Unreachable) as error:
            self._remark = f"The probe failed: {error}"
        self._is_streaming = False
        self._draw()

    def action_close(self) -> None:
        if self._is_streaming:
            self.workers.cancel_group(self, "probe")
            self._is_streaming, self._remark = False, "Cancelled. The connection to the server was closed."
            self._draw()
        else:
            self.dismiss()

    def action_prompt(self) -> None:
        self.app.push_screen(Ask("Prompt:"), lambda text: self._reset(prompt=text, turns=()) if text else None)

    def action_body(self) -> None:
        def use(text: str | None) -> None:
            try:
                if text is not None:
                    self._reset(body=parse_body(text or "{}"))
            except Refusal as refusal:
                self.andon.say(str(refusal), "warning")

        self.app.push_screen(
            Ask("Body:", json.dumps(self.probe.body) if self.probe.body else "", '{"max_tokens": 512}'), use
        )

    def action_route(self) -> None:
        self._reset(uses_generate=not self.probe.uses_generate)

    def action_raw(self) -> None:
        self.toggle_class("-raw")
        (self._raw if self.has_class("-raw") else self._content).focus()

    def action_diff(self) -> None:
        assert self._stored and self.probe.sample
        self.app.push_screen(DiffScreen.of(labelled(self._stored), ("the probe's reply", self.probe.sample)))
