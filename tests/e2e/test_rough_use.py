"""Keys that arrive together, tiny windows, and answers that come at the wrong moment."""

import asyncio
import fcntl
import json
import os
import random
import signal
import subprocess
import time

import psutil
import pytest

from remote_agent.storage import writing
from tests.support import samples
from tests.support.command import ANDON, environment
from tests.support.console import open_console
from tests.support.lab import HEALTHY_JOB, LEAKING_JOB, is_running
from tests.support.servers import Server, sglang
from tests.support.terminal import Terminal
from tui.config import Config
from tui.fleet import Access
from tui.hosts.address import Address
from tui.storage.folder import state_folder
from tui.storage.history import History

# Without H, which reaches out to whatever is typed next, and s, which saves a file. q is left to the dialogs' Esc.
KEYS = [
    *"123456/c!?dDnNfezvrlaopxXRgGtwiymu ",
    *("enter", "enter", "escape", "escape", "escape", "tab", "shift+tab", "ctrl+p", "delete", "backspace"),
    *("up", "down", "left", "right", "pageup", "pagedown", "home", "end"),
]
SIZES = [(80, 24), (160, 45), (120, 4), (20, 30), (3, 2), (250, 70)]


async def is_whole(console):
    await console.press(*["escape"] * 6, "1")
    await console.sees("1 Run", "Jobs", "q Quit")
    return console.app.is_running and len(console.app.screen_stack) == 2


@pytest.mark.parametrize("key", "/c")
async def test_enters_that_arrive_together_close_only_the_dialog(lab, key):
    lab.job(LEAKING_JOB)
    async with open_console() as console:
        await console.sees("</think>Answer")
        for enters in (2, 3):
            await console.press(key, *["enter"] * enters)
            await console.sees("1 Run")
            assert await is_whole(console)


async def test_text_typed_ahead_of_its_dialog_is_never_taken_for_commands(lab):
    lab.job(LEAKING_JOB)
    async with open_console() as console:
        await console.sees("</think>Answer")
        await console.press("/", *"xyq", "enter")
        await console.sees("xyq")
        assert console.app.is_running and History().read() == []


async def test_each_dialog_in_four_rows(lab):
    lab.job(LEAKING_JOB)
    async with open_console(size=(80, 4)) as console:
        await console.sees("Reasoning is leaking")
        for key in ("?", "!", "x", "a", "/", "c", "ctrl+p"):
            await console.press(key, "pagedown", "end")
            await asyncio.sleep(0.2)
            assert console.app.screen.is_modal
            await console.press("escape")
        await console.pilot.resize_terminal(160, 45)
        assert await is_whole(console)


async def test_paging_in_the_palette_as_it_opens_and_choosing_by_name(lab):
    lab.job(LEAKING_JOB)
    async with open_console() as console:
        await console.sees("</think>Answer")
        await console.press("ctrl+p", "pagedown", "pagedown", *"explain the", "pagedown", "enter")
        await console.sees("reasoning parser")


async def test_closing_the_guard_dialog_as_its_answer_arrives(lab):
    lab.job(LEAKING_JOB)
    async with open_console() as console:
        await console.sees("</think>Answer")
        for delay in (0, 0.02, 0.05, 0.15):
            await console.press("a")
            await asyncio.sleep(delay)
            await console.press("escape")
        assert await is_whole(console)


@pytest.mark.parametrize(
    ("keys", "group"),
    [(("2", "enter"), "details"), (("3", "s"), "save"), (("1", "D", "enter"), "diff")],
    ids=["details", "save", "compare"],
)
async def test_a_late_reply_opens_no_dialog_once_the_user_has_moved_on(lab, keys, group):
    lab.job(LEAKING_JOB)
    async with open_console() as console:
        await console.sees("</think>Answer")
        agent, app = psutil.Process(console.host.client.hello.pid), console.app
        for moving_on, screens in (((), 3), (("escape",), 2), (("?",), 3), (("6",), 2)):
            await console.press(keys[0])
            await console.sees("Inspect" if group == "details" else "</think>Answer")
            agent.suspend()
            try:
                await console.press(*keys[1:])
                waiting = await console.until(lambda: next((each for each in app.workers if each.group == group), None))
                await console.press(*moving_on)
            finally:
                agent.resume()
            before = len(app.screen_stack)
            await console.until(lambda work=waiting, before=before: work.is_finished or len(app.screen_stack) > before)
            assert len(app.screen_stack) == screens, moving_on
            await console.press("escape")
            await console.until(lambda: all(each.group != group for each in app.workers))


@pytest.mark.parametrize("seed", [int(os.environ.get("ANDON_FUZZ_SEED", 0)) + n for n in range(2)])
async def test_random_bursts_of_keys_and_resizes_while_replies_arrive(lab, gpus, seed):
    chance = random.Random(seed)
    gpus.set_up(2)
    job = lab.job(LEAKING_JOB)
    with Server(sglang()) as server:
        async with open_console(readonly=seed % 2 == 1, server=server.url, config=Config(grace=0)) as console:
            await console.sees("</think>Answer")
            for _ in range(20):
                keys = chance.choices(KEYS, k=chance.randint(1, 6))
                # A y would arm a guard that outlives the test, or end the job that keeps the replies coming.
                await console.press(*("space" if key == " " else key for key in keys if key != "y"))
                if chance.random() < 0.2:
                    await console.pilot.resize_terminal(*chance.choice(SIZES))
                await asyncio.sleep(chance.choice([0, 0, 0.01, 0.1]))
            await console.pilot.resize_terminal(160, 45)
            assert await is_whole(console)
    assert is_running(job.pid) and History().read() == []


@pytest.mark.parametrize("wrong", [7, {"content": 7}, [[], 7, {"root": "x", "files": 3}]], ids=repr)
async def test_a_wrong_type_in_console_json(lab, wrong):
    host, path = Address().key, lab.folder / "raw.jsonl"
    own, of_file = {host: wrong}, {f"{host}:{path}": wrong}
    state_folder().mkdir(parents=True)
    stored = {"v": 1, "jobs": own, "guards": own, "servers": own, "muted": of_file, "fields": of_file}
    (state_folder() / "console.json").write_text(json.dumps(stored))
    lab.job(LEAKING_JOB)
    async with open_console() as console:
        await console.sees("▲ Reasoning is leaking", "</think>Answer")


async def test_locks_that_another_andon_holds_neither_freeze_the_console_nor_prevent_a_stop(lab, monkeypatch):
    job, folder, actions = lab.job(HEALTHY_JOB), state_folder(), History()
    monkeypatch.setattr(writing, "LOCK_PATIENCE", 600)  # for console.json, so that any wait for it would show
    folder.mkdir(parents=True)
    with open(folder / "console.lock", "w") as state, open(folder / "actions.jsonl", "a") as history:
        fcntl.flock(state, fcntl.LOCK_EX)
        fcntl.flock(history, fcntl.LOCK_EX)
        async with open_console(history=actions) as console:
            await console.sees("✓ No findings")
            await console.press("x")
            await console.sees("y Stop")
            await console.press("y")
            await console.sees("Stopped, verified")
            fcntl.flock(state, fcntl.LOCK_UN)
    assert (job.wait(), [action.outcome for action in History().read()]) == (-signal.SIGTERM, ["exited"])


async def test_evidence_pressed_with_a_move_means_the_sample_moved_to(tmp_path):
    rows = [samples.row(0, "Thinking.\n" * 300 + "</think>Done.", reasoning=""), samples.row(1)]
    async with open_console(samples=str(samples.write(tmp_path / "raw.jsonl", rows))) as console:
        await console.sees("answer 1")
        await console.press("3")
        await console.sees("answer 1")
        await console.press("up", "e")
        await console.sees("</think>Done.")


async def test_a_host_is_added_while_the_console_runs(sshd):
    async with open_console(access=Access(ssh_config=str(sshd.config), via="true")) as console:
        await console.sees("1 Run")
        await console.press("H", *"box:99999", "enter")
        await console.sees("impossible port")
        await console.press("H", *"box", "enter")
        await console.sees("2 hosts", "box")


@pytest.mark.parametrize(("number", "code"), [(signal.SIGTERM, 143), (signal.SIGHUP, 129)])
def test_a_signal_leaves_the_terminal_as_it_was(lab, number, code):
    with Terminal([*ANDON, "--via", "unshare -Urpf --mount-proc"], lab.folder) as terminal:
        terminal.sees("q Quit")
        (console,) = psutil.Process(int(terminal.tmux("display", "-p", "#{pane_pid}"))).children()
        console.send_signal(number)
        terminal.sees(f"exit {code}")
        assert terminal.tmux("display", "-p", "#{alternate_on} #{mouse_any_flag} #{cursor_flag}").strip() == "0 0 1"


def test_a_console_whose_terminal_was_closed_still_ends_on_a_signal(lab):
    ours, theirs = os.openpty()
    command = [*ANDON, "--via", "unshare -Urpf --mount-proc"]
    console = subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment(TERM="xterm"), start_new_session=True
    )
    try:
        os.close(theirs)
        drawn = b""
        while b"Quit" not in drawn:
            drawn += os.read(ours, 65536)
        os.close(ours)
        for _ in range(10):  # each has it set the terminal up again
            console.send_signal(signal.SIGCONT)
            time.sleep(0.05)
        console.send_signal(signal.SIGHUP)
        assert console.wait(20) == 129
    finally:
        console.kill()
