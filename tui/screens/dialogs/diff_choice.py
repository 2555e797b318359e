"""What the d key compares: marked samples, a sample with its repaired form, or whatever the user picks."""

import asyncio
import os
from dataclasses import replace

from remote_agent import units
from remote_agent.live.run import LiveRun
from remote_agent.protocol.comparing import ListNeighbours, Neighbour, Neighbours
from remote_agent.protocol.paths import Completions
from remote_agent.protocol.samples import RunSpec, Sample
from remote_agent.protocol.session import Refusal
from remote_agent.rpc.errors import HostError
from tui.diffing.names import name_sample
from tui.diffing.samples import stored_and_repaired
from tui.diffing.sides import Side
from tui.hosts.address import split_file
from tui.screens.base import Base
from tui.screens.dialogs.ask_path import AskPath, on_host
from tui.screens.dialogs.asking import Choice
from tui.screens.dialogs.diff import DiffScreen, Labelled, labelled
from tui.screens.dialogs.run_diff import RunDiffScreen
from tui.view.run_view import RunView
from widgets.spans import Cell

_WIDEST_NAME = 40
_OPTIONS = (
    ("id", "the same id in another file"),
    ("prompt", "another generation of the same prompt"),
    ("run", "another file, as a whole run"),
)


async def choose_diff(screen: Base[None], place: RunView, sample: Sample, always_ask: bool) -> None:
    marked = list(place.marks.values())
    pair = marked if len(marked) == 2 else [*marked, sample]
    if not always_ask and len(pair) == 2 and pair[0].key != pair[1].key:
        screen.app.push_screen(DiffScreen.of(*labelled(pair[0], pair[1])))
    elif not always_ask and sample.other_form:
        stored, repaired = stored_and_repaired(sample)
        screen.app.push_screen(DiffScreen.of((f"{name_sample(sample)}, as stored", stored), ("repaired", repaired)))
    else:
        try:
            await _ask(screen, place, sample)
        except (Refusal, HostError) as error:
            screen.andon.say(str(error), "warning", 8)


async def _ask(screen: Base[None], place: RunView, sample: Sample) -> None:
    run, ask = place.run, screen.app.push_screen_wait
    own = Side(screen.andon.live.fleet.host(run.host.name), run.spec)
    kind = await ask(Choice(f"Compare {name_sample(sample)} with", _OPTIONS))
    if kind == "prompt":
        others = [other for other in await screen.unless_left(own.find(prompt=sample.prompt)) if other != sample]
        await _show_pairs(screen, [labelled(sample, other) for other in others], "No other sample has this prompt.")
    elif kind and (chosen := await _ask_for_file(screen, run, sample.key[0])):
        name, path = _locate(chosen, run.host.name, os.path.dirname(sample.key[0]))
        client = await screen.unless_left(screen.andon.live.client(name))
        other = Side(client, RunSpec((path,), run.host.options.reading))
        is_earlier = isinstance(chosen, Neighbour) and chosen.is_kept  # and so it goes on the left
        screen.andon.done.add("compared two files")
        if kind == "run":
            await ask(RunDiffScreen(other, own) if is_earlier else RunDiffScreen(own, other))
            return
        found = await screen.unless_left(other.find(sample.id, sample.prompt))
        pairs = [
            labelled(each, sample) if is_earlier else labelled(sample, each, (run.host.name, name))
            for each in found
            if each != sample or name != run.host.name
        ]
        await _show_pairs(screen, pairs, f"{path} has no sample with this id or prompt.")


def _locate(chosen: Neighbour | str, host: str, folder: str) -> tuple[str, str]:
    if isinstance(chosen, Neighbour):
        return host, chosen.path
    return split_file(chosen) or (host, chosen if chosen.startswith("~") else os.path.join(folder, chosen))


async def _ask_for_file(screen: Base[None], run: LiveRun, beside: str) -> Neighbour | str | None:
    folder, ask = os.path.dirname(beside), screen.app.push_screen_wait
    inputs = tuple(path for job in run.jobs for path in job.tracked.inputs)
    request = ListNeighbours(beside, inputs, run.spec.reading)
    files = (await screen.unless_left(run.host.client.call(request, Neighbours))).files
    names = [os.path.relpath(file.path, folder or ".") for file in files]
    width = min(_WIDEST_NAME, max(map(len, names), default=0))
    options = [
        (file, _row(file, name.ljust(width), run.host.table.now)) for file, name in zip(files, names, strict=True)
    ]
    chosen: Neighbour | str | None = (
        await ask(Choice("Which file?", [*options, ("", "another path…")])) if files else ""
    )
    if chosen != "":
        return chosen

    async def complete(text: str) -> Completions:
        name, path = split_file(text) or (run.host.name, text)
        host = screen.andon.live.hosts.get(name)
        if host is None or not host.connection.is_up:
            raise Refusal(f"{name} is not connected, so its paths cannot be completed.")
        found = await on_host(host.client, folder if path == text else "")(path)
        prefix = text.removesuffix(path)
        return replace(found, shared=prefix + found.shared, matches=tuple(prefix + each for each in found.matches))

    return await ask(AskPath("Compare with:", complete, example="[HOST:]PATH"))


def _row(file: Neighbour, name: str, now: float) -> Cell:
    age = f"{units.duration(max(0, now - file.modified))} ago"
    return [(name, ""), (f"  {units.size(file.size):>6}  {'before a restart, ' if file.is_kept else ''}{age}", "dim")]


async def _show_pairs(screen: Base[None], pairs: list[tuple[Labelled, Labelled]], why_none: str) -> None:
    if not pairs:
        raise Refusal(why_none)
    await screen.app.push_screen_wait(DiffScreen(lambda position: asyncio.sleep(0, pairs[position]), len(pairs)))
