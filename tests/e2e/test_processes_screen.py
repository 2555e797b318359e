import signal
import sys

from textual._compositor import Compositor

from tests.support.console import open_console
from tests.support.lab import is_running

FAMILY = """
    out = open("out.jsonl", "w")
    for name in ("alpha", "beta", "gamma"):
        mark(name, subprocess.Popen([sys.executable, "worker.py", name, *sys.argv[1:]]).pid)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    idle()
"""


def start_family(lab, *arguments):
    lab.script(name="worker.py")
    parent = lab.job(FAMILY, *arguments)
    lab.wait_until_ready(4)
    return parent, {name: int(lab.wait_for_mark(name)) for name in ("alpha", "beta", "gamma")}


async def test_a_filter_keeps_ancestors_and_a_fold_hides_descendants(lab):
    start_family(lab)
    async with open_console() as console:
        await console.sees(lab.token)
        await console.press("2", "left")
        await console.sees("▸ +3")
        assert "worker.py" not in console.text
        await console.press("/", *"beta", "enter")
        await console.sees("└ ", "worker.py beta", lab.token)
        assert "alpha" not in console.text
        assert "beta" in console.cursor_rows


async def test_the_cursor_stays_on_a_process_that_ends_and_signal_keys_then_do_nothing(lab):
    _, workers = start_family(lab)
    async with open_console() as console:
        await console.sees(lab.token)
        await console.press("2", "down", "down")
        await console.until(lambda: "beta" in console.cursor_rows)
        lab.kill(workers["alpha"])
        await console.until(lambda: "alpha" not in console.text)
        assert "beta" in console.cursor_rows
        lab.kill(workers["beta"])
        await console.until(lambda: "ended" in console.cursor_rows)
        await console.press("X", "y")
        await console.sees(f"Process {workers['beta']} has ended. Nothing was sent.")
        assert is_running(workers["gamma"])


async def test_marked_processes_are_killed_together_and_no_others(lab):
    parent, workers = start_family(lab)
    async with open_console() as console:
        await console.sees(lab.token)
        await console.press("2", "down", "space", "down", "down", "space", "X")
        await console.sees("Kill 2 jobs")
        await console.press("y")
        await console.sees("2 processes exited, 2 by KILL")
    assert [is_running(pid) for pid in (parent.pid, *workers.values())] == [True, False, True, False]


async def test_markup_and_escapes_in_a_command_line_show_as_text(lab):
    start_family(lab, "[/INST]arr[i][bold]\x1b]0;owned\x07")
    async with open_console() as console:
        await console.sees(lab.token)
        await console.press("2")
        await console.sees("[/INST]arr[i][bold]␛]0;owned␇")
        await console.press("enter")
        await console.sees("Directory", "[/INST]arr[i][bold]␛]0;owned␇")
        assert "\x1b" not in console.text


async def test_a_paused_process_with_term_pending_says_so(lab):
    parent, _ = start_family(lab)
    parent.send_signal(signal.SIGSTOP)
    async with open_console() as console:
        await console.sees("paused")
        parent.terminate()
        await console.press("2")
        await console.sees("TERM pending")


async def test_long_options_of_an_interpreter_leave_room_for_what_it_runs(lab):
    lab.start(sys.executable, "-u", *20 * ("-W", "ignore::DeprecationWarning"), lab.script(name="far_off.py"))
    lab.wait_until_ready(1)
    async with open_console() as console:
        await console.press("2")
        await console.sees(" -u -W … far_off.py")


async def test_a_new_reading_repaints_only_the_lines_that_changed(monkeypatch):
    async with open_console() as console:
        await console.press("2")
        await console.sees("PID")
        feed, whole = console.app.screen.host.table.feed, []

        async def wait_for_readings(count):
            for _ in range(count):
                await console.until(lambda before=feed.value: feed.value is not before)

        await wait_for_readings(2)
        paint = Compositor.render_full_update
        monkeypatch.setattr(
            Compositor, "render_full_update", lambda *args, **more: whole.append(1) or paint(*args, **more)
        )
        await wait_for_readings(6)
    assert len(whole) < 4  # the banner may change its height meanwhile
