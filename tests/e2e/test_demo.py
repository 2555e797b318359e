import re
import subprocess
import sys

import psutil

from remote_agent.protocol.control import MakePlan, Plan
from remote_agent.protocol.samples import codes_in
from tests.support.demo_story import demo_console, play, press
from tests.support.waiting import wait_for


def processes_in(folder):
    return [each for each in psutil.process_iter(["cwd"]) if (each.info["cwd"] or "").startswith(f"{folder}/")]


async def test_the_hints_lead_to_green_and_the_demo_reaches_and_leaves_nothing(tmp_path, monkeypatch, lab):
    scratch, outsider = tmp_path / "scratch", lab.job()
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    async with demo_console((120, 35), speed=4) as console:
        flagged = {}
        async for scene in play(console):
            flagged[scene] = codes_in(console.view.run.status.tally)
            if scene == "leak":  # a diff with the repaired form is not the one that the sixth step asks for
                await press(console, "d")
                await console.sees("moved from content to reasoning")
                await press(console, "escape")
        assert (flagged["leak"], flagged["green"]) == (["reasoning-leak"], [])
        assert console.view.run.verdict.health == "good"
        for request in (MakePlan(lab.token), MakePlan(pid=outsider.pid)):
            assert (await console.host.client.call(request, Plan)).jobs == ()
        assert len(processes_in(scratch)) > 10
    assert (processes_in(scratch), list(scratch.iterdir())) == ([], [])


def test_the_demo_clears_up_even_if_andon_is_killed(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-m", "tui.demo.stage", "healthy", "1"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={"TMPDIR": tmp_path, "PYTHONPATH": ":".join(sys.path)},
    ) as stage:
        stage.stdout.readline()
        assert processes_in(tmp_path)
        stage.stdin.close()  # all that it sees of andon's death
    wait_for(lambda: not processes_in(tmp_path), "the demo's processes to end")
    assert list(tmp_path.iterdir()) == []


async def test_the_healthy_demo_knows_the_total_of_each_dataset():
    async with demo_console((120, 35), "healthy", speed=4) as console:
        await console.sees("✓ agent 300", "· math 2,000", "of 4,400", "No findings")


async def test_the_smallest_screen_has_the_progress_the_datasets_and_the_rate_over_time():
    async with demo_console((80, 24), "healthy", speed=4) as console:
        await console.sees("of 4,400 · ends ", "✓ agent 300", "│ rate ", "   flagged ", "Content · ")
        progress, datasets, pace = console.text.splitlines()[4:7]
        assert "of 4,400" in progress and "· math 2,000" in datasets
        assert re.search(r"rate [ \u2800-\u28ff]+ ≤[\d,]+/min, \d+[sm] ", pace)
        assert console.text.splitlines()[-3].startswith("╰")  # so the last pane is whole


async def test_restarting_a_server_does_not_look_for_its_output():
    async with demo_console((120, 45), "healthy") as console:
        await console.sees("No findings", "sglang.launch_server")
        await console.press("g")
        await console.until(lambda: console.view.is_on_a_server)
        await console.press("A")
        await console.sees("Restart sglang.launch_server on demo?", "It starts as:")
        assert "No output" not in console.text
