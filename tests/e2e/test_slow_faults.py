"""Faults that take most of a minute to show, beside healthy runs that look much the same. They run side by side."""

import asyncio
import time

from tests.support.console import own_host
from tests.support.runs import client, prompts, vllm_pages
from tests.support.servers import Server
from tests.support.waiting import eventually
from tui.config import Config
from tui.fleet import Fleet
from tui.live import LiveFleet
from tui.storage.saved_state import SavedState

STEADY = """
    link = sys.argv[2:] and connect(sys.argv[2])
    out, done = open(sys.argv[1] + "/raw.jsonl", "a"), 0
    ready()
    while not os.path.exists(sys.argv[1] + "/change"):
        write(out, [done], pause=0.05)
        done += 1
    """
# What each does at the change, and the problem that it should come to have.
SCENARIOS = {
    "stalls": ("idle()", "alarm", "stalled", "The job has stalled"),
    "slows": ("go_on(out, done, pause=1.5)", "warning", "slow", "The rate fell from"),
    "hung": ("idle()", "alarm", "server-hung", "holds 4 requests"),
    "long-answers": ("idle()", "warning", "stalled", "the server is still generating"),
    "long-tail": ("write(out, range(done, 4998)); idle()", "warning", "stalled", "at the end of a dataset"),
    "next-dataset": ("out.close(); idle()", "warning", "stalled", "between two files"),
    "buffers": ("while True: done += 1; bar(done, 10**5); time.sleep(0.5)", "warning", "stalled", "bar still moves"),
}


def generating():
    yield vllm_pages(tokens=time.time())["/metrics"]


async def test_each_fault_is_told_and_no_healthy_run_is_ever_bad(lab, andon):
    servers = {"hung": Server(vllm_pages()), "long-answers": Server(vllm_pages() | {"/metrics": generating})}
    for name, (then, *_) in SCENARIOS.items():
        (lab.folder / name).mkdir()
        port = [lab.keep(servers[name]).port] if name in servers else []
        client(lab, STEADY + then, name, *port, name=f"{name}.py", log=f"{name}.log")
    for name in ("long-tail", "hung"):
        prompts(lab.folder / name / "prompts.jsonl", 5000)
    command = andon.start("server", servers["hung"].url, "--look", 45)

    fleet = Fleet(Config(), only=own_host())
    live = LiveFleet(fleet, SavedState())
    host, were_bad, told, had_an_end_time = live.add("local"), set(), set(), set()

    def all_are_told():
        for run in live.runs.on(host):
            name = run.title.removesuffix(".py")
            _, level, code, words = SCENARIOS[name]
            points = run.story.trend.points
            if points and points[-1].at - points[0].at > (22 if name == "slows" else 6) and run.story.usual_gap:
                (lab.folder / name / "change").touch()
            if run.verdict.health == "bad":
                were_bad.add(name)
            if run.seconds_left:
                had_an_end_time.add((name, run.verdict.health == "bad"))
            if any((each.level, each.code) == (level, code) and words in each.text for each in run.verdict.problems):
                told.add(name)
        return told == set(SCENARIOS)

    try:
        await eventually(all_are_told, lambda: {run.title: run.verdict for run in live.runs.on(host)}, 105)
    finally:
        await live.close()
        await fleet.close()
        _, said = await asyncio.to_thread(command.communicate)
    assert were_bad == {"stalls", "hung"}
    assert {is_bad for name, is_bad in had_an_end_time if name == "hung"} == {False}
    assert (command.returncode, "hung: it holds 4 requests" in said) == (1, True)
