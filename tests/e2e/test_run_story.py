"""How a run ended and what happened in it, in the console, the report and the stacks."""

import asyncio
import os
import re
import signal
import sys
from pathlib import Path
from unittest import mock

import pytest

from remote_agent.live.gpus import Gpus
from remote_agent.protocol.gpus import Gpu, GpuReport, Holder
from remote_agent.storage.actions import Action, Fate
from tests.support import needs, samples
from tests.support.command import ANDON
from tests.support.console import open_console
from tests.support.runs import client, prompts
from tests.support.terminal import Terminal
from tests.support.waiting import wait_for
from tui.cli import looking
from tui.view.cost import cost_since

OUT = 'out = open("raw.jsonl", "a"); '
SERVER = """
    import http.server, threading
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"data": [{"id": "m", "owned_by": "vllm"}]}')
        def log_message(self, *arguments):
            pass
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    mark("port", server.server_port)
    until("die")
    raise MemoryError("CUDA out of memory")
"""


async def test_a_crash_is_red_and_freezes_and_the_cursor_goes_on_to_the_successor(lab):
    prompts(lab.folder / "prompts.jsonl", 5000)
    job = client(lab, OUT + "write(out, range(40)); until('die'); raise ValueError('bad row')")
    async with open_console() as console:
        await console.sees("✓ No findings", "40 of 5,000", "total: rows of prompts.jsonl")
        (lab.folder / "die").touch()
        await console.sees("▲", "crashed at", "ValueError: bad row", "40 of 5,000 written", "l Output")
        job.wait()
        successor = client(lab, OUT + "go_on(out, 40)")
        await console.until(
            lambda: f" {successor.pid} " in console.cursor_rows and (console.view.run.records or 0) > 60
        )
        await console.sees("✓ No findings", "ends ", "/min")
        (row,) = (line for line in console.text.splitlines() if "crashed" in line and "40 written" in line)
        assert f" {job.pid} " in row


@pytest.mark.parametrize(
    ("end", "words"),
    [(signal.SIGKILL, "killed by SIGKILL"), (signal.SIGTERM, "it got SIGTERM, which andon did not send")],
)
async def test_an_exit_status_is_told_where_the_kernel_has_it(lab, end, words):
    needs.root()  # to read a zombie's
    job = client(lab, OUT + "go_on(out, 0)")
    async with open_console() as console:
        await console.sees("✓ No findings")
        job.send_signal(end)
        await console.sees(words)
        health = "bad" if end == signal.SIGKILL else "warning"
        await console.until(lambda: console.view.run.verdict.health == health)


async def test_a_dead_server_keeps_its_row_and_both_alarms_show(lab):
    client(lab, SERVER, "serve", name="vllm", log="server.log")
    rows = list(map(samples.leaking, range(9)))
    body = (
        OUT + f"link = connect(sys.argv[1]); [print(json.dumps(row), file=out, flush=True) for row in {rows}]; idle()"
    )
    client(lab, body, lab.wait_for_mark("port"))
    async with open_console() as console:
        await console.until(lambda: console.view.run and not console.view.run.verdict.is_pending)
        (lab.folder / "die").touch()
        await console.sees("▲ The server at", "crashed: MemoryError: CUDA out of memory", "▲ Reasoning is leaking")
        await console.press("5")
        await console.sees("○ down", "Its process")


async def test_the_timeline_tells_of_datasets_and_of_problems_as_they_came_and_went(lab):
    for name in ("math", "code"):
        prompts(lab.folder / "out" / name / "prompts.jsonl", 5000)
    body = """
        with open("out/math/raw.jsonl", "a") as out:
            write(out, range(20)); until("next")
        go_on(open("out/code/raw.jsonl", "a"), 0, "code")
    """
    client(lab, body)
    async with open_console() as console:
        await console.sees("▸ math/raw.jsonl 20/5,000", "· code/raw.jsonl 5,000", "20 of 10,000")
        run = console.view.run
        (lab.folder / "next").touch()
        await console.sees("▸ code/raw.jsonl", "✓ No findings")
        assert console.view.run is run
        (lab.folder / "out" / "code" / "raw_errors.jsonl").write_text("{}\n" * 500)
        await console.sees("went to raw_errors.jsonl")
        (lab.folder / "out" / "code" / "raw_errors.jsonl").unlink()
        await console.press("6")
        await console.sees("started.", "code/raw.jsonl began", "▲ 500 rows", "No longer: error-file", "Rate", "Flagged")


def test_with_no_job_the_console_offers_the_newest_samples_and_says_how_they_ended(lab):
    client(lab, OUT + "write(out, range(40)); ready(); raise TimeoutError('NCCL gave up')").wait()
    alone = " ".join(needs.namespaces("-pf", "--mount-proc"))
    with Terminal([*ANDON, "--via", alone], lab.folder, (170, 30), HOME=str(lab.folder)) as terminal:
        terminal.sees("The newest samples are", "crashed", "TimeoutError: NCCL gave up", "It is 39.")
        terminal.press("l")
        terminal.sees("Traceback (most recent call last)")


def test_the_report_tells_the_story_and_text_from_samples_stays_text(lab, andon, gpus, tmp_path):
    gpus.set_up(2)
    hostile = "`` ![x](http://x) <img> @here\n# title"
    rows = [samples.row(n) for n in range(5)] + [samples.leaking(n) | {"id": f"{hostile}{n}"} for n in range(9)]
    job = client(
        lab,
        OUT + f"gpu = open('nvidia0', 'a'); [print(json.dumps(row), file=out, flush=True) for row in {rows}]; idle()",
    )
    gpus.hold(0, job.pid, 1000)
    assert andon("pause", lab.token, "--yes").code == 0

    def report():
        """On a busy machine the driver can miss its deadline, and the report then says so."""
        assert andon("report", lab.token, "--look", 0, "-o", "r.md").code == 0
        text = (tmp_path / "r.md").read_text()
        return "the GPUs could not be read" not in text and text

    text = wait_for(report, seconds=120)
    for words in (
        "bad, paused",
        "Reasoning is leaking",
        "line 6 of",
        "paused (STOP)",
        "It went bad at about",
        "(1 GPU for",
    ):
        assert words in text
    for line in text.splitlines():
        assert "<img>" not in re.sub(r"(`+).+?(?<!`)\1(?!`)", "", line) and not line.startswith("# title")
    kept = (lab.folder / "raw.jsonl").read_bytes()
    assert andon("report", lab.token, "-o", lab.folder / "raw.jsonl").code == 2
    assert (lab.folder / "raw.jsonl").read_bytes() == kept


async def test_a_look_ends_with_a_judgement_of_the_last_reading_to_come(lab, monkeypatch):
    async def never(*_):
        await asyncio.Event().wait()

    monkeypatch.setattr(Gpus, "follow", never)
    job = client(lab, OUT + "write(out, range(40)); idle()")
    async with open_console() as console:
        host = console.host
        run = await console.until(lambda: console.view.run and console.view.run.records and console.view.run)
        holder = Holder(job.pid, 1, "confirmed", run.jobs[0].tracked.job.root)
        host.gpus.feed.put(GpuReport((Gpu(0, holders=(holder,), ecc_errors=1), Gpu(1, error="it is lost"))))
        question = looking.Question(None, False, None, None, None, None, None, 0, None, False, ())
        await looking._watch(mock.Mock(), console.view.live, host, question)
        assert "GPU 0: 1 uncorrected ECC error." in [problem.text for problem in run.verdict.problems]
        assert run.story.gpus == 1


async def test_the_cost_leaves_out_paused_time_and_a_crash_has_none(lab):
    job = client(lab, OUT + "write(out, range(40)); until('die'); raise ValueError('bad row')")
    async with open_console() as console:
        run = await console.until(lambda: console.view.run and console.view.run.records and console.view.run)
        job.send_signal(signal.SIGSTOP)
        await console.until(lambda: run.verdict.state == "paused")
        now, fates = console.host.table.now, {run.jobs[0].tracked.job.root: Fate(job.pid, "", outcome="paused")}
        pause = Action("id", now - 67.5, "me", "here", "pause", [], fates)
        assert cost_since(run, now - 73, [pause])[0] == "Since then it ran for 5s, and was paused for 67s."
        (lab.folder / "die").touch()
        job.send_signal(signal.SIGCONT)
        await console.until(lambda: run.verdict.state == "crashed" and run.story.bad_since)
        assert cost_since(run, run.story.bad_since, []) == []


RANKS = """
    def wait_for_peers(): idle()
    def load_batch(): ready(); os.read(os.pipe()[0], 1)
    for rank in range(4):
        if os.fork() == 0:
            load_batch() if rank == 2 else wait_for_peers()
    ready()
    os.wait()
"""


@pytest.mark.parametrize("has_py_spy", [True, False], ids=["py-spy", "without"])
def test_identical_stacks_are_folded_and_the_odd_rank_comes_first(lab, andon, has_py_spy):
    py_spy = Path(sys.executable).with_name("py-spy")
    (lab.folder / "env").mkdir()
    (lab.folder / "env" / "python").symlink_to(os.path.realpath(sys.executable))
    if has_py_spy:
        needs.root()  # to trace what is not its child
        (lab.folder / "env" / "py-spy").symlink_to(py_spy)
    lab.start("env/python", lab.script(RANKS), env={"PATH": "/usr/bin:/bin"})
    ranks = lab.wait_until_ready(5)[1:]

    def folds():
        found = andon("stack", lab.token, "--json", PATH="/usr/bin:/bin").json["stacks"]
        return found if max(len(fold["processes"]) for fold in found) == 3 else None

    found = wait_for(folds)
    odd = next(fold for fold in found if fold["processes"][0]["pid"] == ranks[2])
    assert (odd["odd"], found[-1]["odd"], odd["source"]) == (True, False, "py-spy" if has_py_spy else "proc")
    assert ("load_batch" if has_py_spy else "sleeping") in odd["threads"][0]["frames"][0]
    assert andon("stack", f"{lab.token}-not").code == 1


async def test_a_key_shows_the_stacks(lab):
    client(lab, OUT + "go_on(out, 0)")
    async with open_console() as console:
        await console.sees("✓ No findings")
        await console.press("S")
        await console.sees("Stacks, innermost call first", f"{lab.token}.py (")


async def test_a_paused_run_writes_nothing_a_minute_and_has_a_rate_again_once_resumed(lab):
    job = client(lab, OUT + "go_on(out, 0)")
    async with open_console() as console:
        run = await console.until(lambda: console.view.run and console.view.run.rate and console.view.run)
        job.send_signal(signal.SIGSTOP)
        await console.until(lambda: run.verdict.state == "paused")
        assert (run.rate, run.seconds_left) == (0, None)
        job.send_signal(signal.SIGCONT)
        await console.until(lambda: run.rate)
