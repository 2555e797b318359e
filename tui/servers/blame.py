"""Naming the side at fault, from what the server sent and what the file holds."""

from typing import TYPE_CHECKING, NamedTuple

from remote_agent.protocol.samples import RunStatus, count_with
from tui.servers.kinds import KINDS, OPENAI

if TYPE_CHECKING:
    from tui.servers.probe import Probe
    from tui.servers.watcher import ServerStatus


class Blame(NamedTuple):
    text: str
    is_fault: bool


def blame(probe: "Probe", run: RunStatus | None) -> Blame:
    if probe.verdict == "inline" and probe.uses_generate:
        return Blame("/generate leaves thinking inside the text by design: split it yourself, or use chat.", False)
    if probe.verdict == "inline":
        kind = probe.watcher.kind or OPENAI
        cure = kind.enable_parser if kind is not OPENAI else "start it with --reasoning-parser"
        if probe.watcher.status.has_parser:
            cure = f"its parser ({probe.watcher.status.parser}) does not suit this model, or the request turned it off"
        return Blame(f"The server sends thinking inside content: {cure}.", True)
    if probe.verdict == "inconclusive" and probe.error:
        return Blame("The request failed before there was a sign either way.", False)
    if probe.verdict == "inconclusive":
        return Blame("The reply ended with no sign either way. Probe again with a higher max_tokens.", False)
    if probe.verdict == "none":
        return Blame("The reply has no thinking: this model does not reason, or thinking is switched off.", False)
    sends = f"The server sends `{probe.reasoning_field}`"
    if run and _mostly_leaks(run):
        return Blame(
            f"{sends}, yet your file leaks: it was written before the parser was on, or the client joins them.", True
        )
    if run and run.samples and not any(file.with_reasoning for file in run.files):
        own = run.files[0].fields.get("reasoning")
        if own is None:
            return Blame(f"{sends}, but your file has no reasoning field: the client does not save it.", True)
        return Blame(f"{sends}, but your file's `{own}` is empty: the client reads the wrong field.", True)
    saved = (
        ", and your file has it"
        if run and run.samples
        else f". Make sure that the client reads `{probe.reasoning_field}`"
    )
    return Blame(f"{sends} apart from the content{saved}.", False)


def _mostly_leaks(run: RunStatus) -> bool:
    """A few leaks prove little: with the reasoning dropped, a model's second closing tag looks like one."""
    return 2 * count_with(run.lately, "reasoning-leak") > sum(count for _, count in run.lately)


def causes(status: "ServerStatus | None", probe: "Probe | None", run: RunStatus) -> tuple[tuple[str, str], ...]:
    """What the banner can add to a finding."""
    verdict = probe.verdict if probe and not probe.uses_generate else None
    field = probe.reasoning_field if probe and verdict == "separate" else None
    if field is None and status and status.has_parser:
        field = KINDS[status.kind or OPENAI.name].reasoning_field
    found = {}
    if status and status.has_parser is False:
        found["reasoning-leak"] = "The server has no reasoning parser."
    elif verdict == "inline":
        found["reasoning-leak"] = "The server sends thinking inside content."
    elif verdict == "separate" and _mostly_leaks(run):
        found["reasoning-leak"] = "The server now sends it apart."
    if field and not any(file.with_reasoning for file in run.files):
        wrong = f"The server sends {field}: the client reads the wrong field."
        codes = ("reasoning-lost",) if _mostly_leaks(run) else ("reasoning-lost", "reasoning-leak", "empty-content")
        found |= dict.fromkeys(codes, wrong)
    if status and status.kind and not status.healthy:
        found["error"] = "The server is not healthy."
    return tuple(found.items())
