import asyncio
import json
import shlex
import signal
import stat
import sys

import psutil
import pytest

from remote_agent.protocol.session import Refusal
from remote_agent.storage import writing
from tests.support import needs
from tests.support.command import ANDON
from tests.support.console import open_console
from tests.support.lab import is_paused, is_running
from tests.support.relay import Relay
from tests.support.runs import client
from tests.support.sshd import Sshd
from tests.support.terminal import Terminal
from tests.support.waiting import eventually, wait_for
from tui.app import Andon
from tui.guards.rules import parse_rule
from tui.hosts.address import Address
from tui.storage import debug_log
from tui.storage.saved_state import SavedState

RULE = ("--when", "reasoning-leak>20%/10")
# It writes one sample for each letter put in its feed: g for a good one, b for a bad one; q ends it.
JOB = """
    name = sys.argv[1]
    out = open(name + ".jsonl", "a")
    open(name + ".feed", "a").close()
    feed = open(name + ".feed")
    mark(name, os.getpid())
    ready()
    while True:
        letter = feed.read(1)
        if letter == "q":
            break
        if letter:
            row = {"reasoning": "Hm.", "content": "Yes."}
            if letter == "b":
                row = {"reasoning": "", "content": "Hm.</think>Yes."}
            print(json.dumps(row), file=out, flush=True)
        else:
            time.sleep(0.02)
"""


@pytest.fixture
def feed(lab):
    def write(letters, name="a"):
        samples = lab.folder / f"{name}.jsonl"
        wanted = samples.read_text().count("\n") + len(letters.replace("q", ""))
        with (lab.folder / f"{name}.feed").open("a") as file:
            file.write(letters)
        wait_for(lambda: samples.read_text().count("\n") >= wanted, "the samples to be written")

    return write


@pytest.fixture
def guard(andon, lab):
    def arm(*options):
        result = andon("guard", lab.token, *options, "--detach", "--yes", "--json")
        assert result.code == 0, result.err
        return result.json["guards"][0] | {"said": result.err}

    return arm


@pytest.fixture
def sshd(tmp_path):
    """One of its own, since guards leave records in its home."""
    with Sshd(tmp_path / "sshd") as server:
        yield server


def closed(andon, armed, *where):
    wait_for(lambda: not is_running(armed["pid"]), "the guard to end")
    return next(each for each in andon("guard", "--list", "--json", *where).json["guards"] if each["id"] == armed["id"])


def test_a_detached_guard_pauses_a_job_that_turns_bad_after_the_link_has_gone(lab, feed, guard, andon, sshd, python38):
    job = lab.job(JOB, "a")
    feed("b" * 20)
    hook = f"cat > {lab.folder}/facts; : $(echo sk-{'x' * 20})"
    armed = guard(*RULE, "--then", "pause", "--exec", hook, *sshd.options, "--python", python38)
    assert "now 100% of the last 10" in armed["said"]
    assert "covers this process only" in armed["said"]

    feed("g" * 10 + "bbb")
    wait_for(lambda: is_paused(job.pid), "the guard to pause the job")

    assert closed(andon, armed, *sshd.options)["news"] == "Paused: 3 of the last 10 samples leaked"
    facts = json.loads((lab.folder / "facts").read_text())
    assert (facts["event"], facts["job"]["pid"], facts["ok"]) == ("fired", job.pid, True)
    (action,) = (
        each for each in andon("history", "--json", *sshd.options).json["actions"] if armed["id"] in each["user"]
    )
    assert (action["outcome"], action["processes"][0]["signals"]) == ("paused", ["STOP"])
    record = sshd.home / f"state/andon/guards/{armed['id']}.jsonl"
    assert stat.S_IMODE(record.stat().st_mode) == 0o600
    assert {json.loads(line)["v"] for line in record.read_text().splitlines()} == {1}
    assert "sk-xxx" not in record.read_text()


@pytest.mark.parametrize(
    "letters", [("g" * 49 + "b") * 6, "b" * 9, "ggggb" * 4], ids=["2% bad", "window not full", "at the limit"]
)
def test_a_job_that_never_meets_the_rule_is_left_alone_and_the_guard_ends_with_it(lab, feed, guard, andon, letters):
    job = lab.job(JOB, "a")
    feed("b" * 30)
    armed = guard(*RULE, "--then", "stop", "--exec", f"cat > {lab.folder}/facts")
    feed(letters + "q")
    assert (job.wait(), closed(andon, armed)["state"]) == (0, "ended")
    assert json.loads((lab.folder / "facts").read_text())["event"] == "ended"


def test_muted_findings_do_not_count(lab, feed, guard, andon):
    lab.job(JOB, "a")
    SavedState().save_muted(Address().key, [f"{lab.folder}/a.jsonl"], ["reasoning-leak"])
    asyncio.run(writing.flush())
    armed = guard("--when", "any>20%/10", "--then", "stop")
    feed("b" * 20 + "q")
    assert closed(andon, armed)["state"] == "ended"


def test_a_logging_guard_that_fires_exits_1_and_signals_nothing(lab, andon):
    job = lab.job(JOB, "a")
    result = andon("guard", lab.token, "--when", "stalled>0.1s", "--yes")
    assert (result.code, "Logged: no new sample for 0.1s" in result.out, is_running(job.pid)) == (1, True, True)


def test_it_never_acts_on_a_guessed_file(lab, andon, guard):
    lab.job("open('out.jsonl', 'w').close(); idle()", "--output", "out.jsonl")
    refused = andon("guard", lab.token, *RULE, "--then", "pause", "--yes")
    assert (refused.code, "never acts on a guess" in refused.err) == (2, True)
    assert "(a guess)" in guard(*RULE)["said"]
    assert guard(*RULE, "--then", "pause", "--samples", lab.folder / "out.jsonl")["state"] == "armed"
    assert "Nothing fires until" in guard(*RULE, "--samples", lab.folder / "typo.jsonl")["said"]


def test_arming_asks_and_a_guard_can_be_cancelled(lab, andon, guard, feed):
    job = lab.job(JOB, "a")
    assert andon("guard", lab.token, *RULE, "--detach").code == 2
    assert andon("guard", lab.token, *RULE, "--then", "stop", "--yes", "--readonly").code == 2
    armed = guard(*RULE, "--then", "stop")
    assert andon("guard", "--cancel", "12345678").code == 1
    assert andon("guard", "--cancel", armed["id"], "--json").json["guards"][0]["state"] == "cancelled"
    assert (is_running(armed["pid"]), is_running(job.pid)) == (False, True)


def test_all_guards_each_shard_by_its_own_samples(lab, andon, feed):
    good, bad = lab.job(JOB, "a"), lab.job(JOB, "b")
    assert andon("guard", lab.token, *RULE, "--yes").code == 2
    attached = andon.start("guard", lab.token, *RULE, "--then", "stop", "--all", "--yes", "--signal", "KILL")
    for _ in range(2):
        next(line for line in attached.stdout if "is armed" in line)
    feed("b" * 10, "b")
    assert bad.wait() == -signal.SIGKILL
    feed("g" * 10 + "q")
    assert (good.wait(), attached.wait()) == (0, 0)
    assert [action["outcome"] for action in andon("history", "--json").json["actions"]] == ["exited"]


@pytest.mark.parametrize(("end", "code"), [("Ctrl-C", 130), ("a dropped link", 4), ("a killed guard", 4)])
def test_an_attached_guard_ends_with_its_command_and_says_so(lab, andon, sshd, tmp_path, end, code):
    job = lab.job(JOB, "a")
    with Relay(sshd.port) as relay:
        (tmp_path / "relayed").write_text(sshd.client_config(port=relay.port))
        attached = andon.start("guard", lab.token, *RULE, "--then", "stop", "--yes", "-H", "box", "-F", "relayed")
        next(line for line in attached.stdout if "is armed" in line)
        agents = [each for each in psutil.Process(sshd.process.pid).children(True) if "andon-agent" in each.cmdline()]
        own = max(agents, key=lambda each: (each.create_time(), each.pid))
        {"Ctrl-C": lambda: attached.send_signal(signal.SIGINT), "a dropped link": relay.reset}.get(end, own.kill)()
        assert (attached.wait(), "no longer guarded" in attached.stderr.read()) == (code, True)
        wait_for(lambda: not any(is_running(each.pid) for each in agents), "the guard to end")
    assert is_running(job.pid)


LOOPS = {
    "shell": ["bash", "-c", 'for name in a b c; do timeout 100 "$@" $name; done', "bash"],
    "driver": [
        sys.executable,
        "-c",
        "import subprocess, sys\nfor name in 'abc': subprocess.run([*sys.argv[1:], name])",
    ],
}


@pytest.mark.parametrize(("loop", "then"), [("shell", "stop"), ("shell", "pause"), ("driver", "stop")])
def test_follow_goes_on_to_the_successor_and_the_loop_starts_no_more(lab, feed, guard, andon, loop, then):
    parent = lab.start(*LOOPS[loop], sys.executable, lab.script(JOB))
    lab.wait_for_mark("a")
    armed = guard(*RULE, "--then", then, "--follow")
    feed("g" * 5 + "q")
    second = int(lab.wait_for_mark("b"))
    feed("b" * 10, "b")
    assert closed(andon, armed)["job"]["pid"] == second
    assert (is_paused(second), is_running(second), is_running(parent.pid)) == (then == "pause",) * 3
    assert not (lab.folder / "c").exists()


def test_without_follow_a_later_process_of_the_same_name_is_left_alone(lab, feed, guard, andon):
    lab.start(*LOOPS["shell"], sys.executable, lab.script(JOB))
    lab.wait_for_mark("a")
    armed = guard(*RULE, "--then", "stop")
    feed("q")
    second = int(lab.wait_for_mark("b"))
    feed("b" * 20, "b")
    assert (closed(andon, armed)["state"], is_running(second)) == ("ended", True)


@pytest.mark.parametrize("rule", ["leak>20%/50", "any>20/50", "any>100%/5", "any>5%/0", "stalled>10", "stalled>0s", ""])
def test_a_malformed_rule_is_refused_with_an_example(rule):
    with pytest.raises(Refusal, match="reasoning-leak>20%/50"):
        parse_rule(rule)


async def test_a_guard_armed_in_the_console_is_told_of_when_the_console_next_opens(lab, feed):
    job = lab.job(JOB, "a")
    async with open_console() as console:
        await console.sees("a.jsonl")
        await console.press("a")
        await console.sees("flagged>50%/50, now no samples yet", "keeps its GPU memory", "y Arm")
        await console.press("y")
        await console.sees("1 guard armed", "guarded")
    feed("g" * 4 + "b" * 46)
    wait_for(lambda: is_paused(job.pid), "the guard to pause the job")
    async with open_console() as console:
        await console.sees("Meanwhile on local", "Paused at", ": 46 of the last 50 samples leaked")
        await console.press("enter")
        await console.sees("flagged: 46", "a.jsonl line 5")
        await console.press("6")
        await console.sees("✓ Paused", "by guard")
    async with open_console() as console:
        await console.sees("A guard paused")
        assert "Meanwhile" not in console.text


def test_an_open_console_rings_and_notifies(lab, feed, tmp_path):
    # In a namespace of its own, the console finds no job or server but the test's.
    job, andon = shlex.join([sys.executable, lab.script(JOB), "a"]), shlex.join(ANDON)
    arm = f"{andon} guard {lab.token} {shlex.join(RULE)} --detach --yes"
    script = f"{job} & until test -e a; do sleep 0.02; done; {arm}; {andon}"
    with Terminal([*needs.namespaces("-pf", "--mount-proc"), "sh", "-c", script], lab.folder) as terminal:
        terminal.sees("1 guard armed")
        terminal.tmux("pipe-pane", f"cat > {shlex.quote(str(tmp_path))}/bytes")
        feed("b" * 10)
        terminal.sees("10 of the last 10 samples leaked")
        wait_for(lambda: b"\x07\x1b]9;andon, local: Logged at" in (tmp_path / "bytes").read_bytes(), "the notification")


async def test_a_guard_that_fires_while_the_console_starts_rings_once(lab, feed, andon, monkeypatch):
    lab.job(JOB, "a")
    lab.wait_for_mark("a")
    andon("guard", lab.token, *RULE, "--detach", "--yes")
    rings = []
    monkeypatch.setattr(Andon, "bell", lambda app: rings.append(app))

    async def fire(live):
        guards = live.hosts["local"].guards
        await eventually(lambda: guards.armed, "the guard to be seen")
        feed("b" * 10)
        await eventually(lambda: not guards.armed, "the guard to fire")

    async with open_console(before=fire) as console:
        await console.sees("10 of the last 10 samples leaked")
        table = console.app.live.hosts["local"].table.feed
        await console.until(lambda before=table.value: table.value is not before)
        assert len(rings) == 1


async def test_a_guard_that_raises_says_so_and_is_not_taken_for_killed(lab, bugs, andon):
    bugs.make_raise("guards.job_files", "JobFiles.new_samples")
    job = lab.job(JOB, "a")
    async with open_console() as console:
        await console.until(lambda: console.view.run)
        await console.press("a")
        await console.sees("y Arm")
        await console.press("y")
        await console.sees("1 guard armed")
        bugs.switch.touch()
        await console.sees("The guard crashed, so the job is no longer guarded (ZeroDivisionError")
    (listed,) = andon("guard", "--list", "--json").json["guards"]
    assert (listed["state"], listed["ok"], is_running(job.pid)) == ("crashed", False, True)
    assert "a planted bug" in debug_log.path().read_text()


def test_a_guards_stop_checks_that_gpu_memory_came_back(lab, feed, guard, andon, gpus):
    gpus.set_up(1)
    job = lab.job("\n    device = open('nvidia0', 'a')" + JOB, "a")
    gpus.hold(0, job.pid, 2048)
    armed = guard(*RULE, "--then", "stop")
    feed("b" * 10)
    assert closed(andon, armed)["state"] == "fired"
    assert "GPU memory came back: " in andon("history").out


def test_a_second_dataset_with_the_same_ids_does_not_fire_a_guard(lab, guard, andon):
    body = """
        os.makedirs("math"); os.makedirs("code")
        first = open("math/raw.jsonl", "a"); until("go")
        write(first, range(30))
        second = open("code/raw.jsonl", "a")
        write(second, range(30), pause=0.1)
    """
    job = client(lab, body)
    armed = guard("--when", "any>50%/10", "--then", "stop", "--samples", f"{lab.folder}/*/raw.jsonl")
    (lab.folder / "go").touch()
    assert (job.wait(), closed(andon, armed)["state"]) == (0, "ended")
