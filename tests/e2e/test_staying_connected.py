import asyncio
import json
import os
import signal

import pytest

from remote_agent.protocol.frames import FIRST, MAGIC
from remote_agent.protocol.session import Refusal
from tests.support.console import open_console, own_host, showing
from tests.support.lab import LEAKING_JOB, is_running
from tests.support.relay import Relay
from tests.support.sshd import free_port
from tui.config import load_config
from tui.hosts import link
from tui.hosts.address import Destination
from tui.storage.history import History

SLOW_TO_EXIT = """
    def handle(*_):
        open("terms", "a").write("x")
    signal.signal(signal.SIGTERM, handle)
    out = open("raw.jsonl", "w")
    ready()
    while not os.path.exists("may-exit"):
        time.sleep(0.02)
"""


@pytest.fixture
def relayed(sshd, tmp_path):
    with Relay(sshd.port, round_trip=0.04, bits_per_second=20e6) as relay:
        (tmp_path / "relayed").write_text(sshd.client_config(port=relay.port))
        yield relay, sshd.address(ssh_config=str(tmp_path / "relayed"))


async def test_a_black_hole_makes_the_screen_stale_and_no_sample_is_lost_or_doubled(lab, relayed, monkeypatch):
    relay, address = relayed
    job = lab.job(LEAKING_JOB)
    async with open_console(address) as console:
        await console.sees("Reasoning is leaking")
        assert link._BEAT * (link._MISSED_BEATS + 1) < 10
        with monkeypatch.context() as hurry:
            hurry.setattr(link, "_BEAT", 0.1)
            relay.is_black_hole = True
            await console.sees("○ stale", "No link: no answer")
        await console.press("x")
        await console.sees("The link is down")
        job.send_signal(signal.SIGSTOP)
        relay.is_black_hole = False
        relay.reset()
        written = len((lab.folder / "raw.jsonl").read_text().splitlines())
        await console.sees(f"raw.jsonl · {written}", f"Answer {written - 1}.", "paused")
        assert "stale" not in console.text
        assert console.view.run.status.tally == ((("reasoning-leak",), written),)


async def test_a_stop_cut_off_by_a_reset_is_looked_up_and_never_sent_again(lab, relayed):
    relay, address = relayed
    job = lab.job(SLOW_TO_EXIT)
    async with open_console(address) as console:
        await console.sees(lab.token)
        await console.press("x")
        await console.sees("y Stop")
        await console.press("y")
        await console.sees("KILL follows")
        relay.reset()
        await console.sees("The outcome is unknown")
        await console.until(lambda: console.host.is_live)
        (lab.folder / "may-exit").touch()
        await console.sees("Stopped, verified", "No signal was sent again")
    assert (job.wait(), (lab.folder / "terms").read_text()) == (0, "x")
    (action,) = History().read()
    assert (action.signals, action.outcome) == ("TERM", "exited")


@pytest.mark.parametrize("fault", ["the agent crashes", "its worker crashes", "a frame is corrupt"])
async def test_the_console_recovers_when(lab, fault):
    lab.job(LEAKING_JOB)
    async with open_console() as console:
        await console.sees("Reasoning is leaking")
        host = console.host
        agent, epoch = host.client.hello.pid, console.view.run.status.rows
        if fault == "the agent crashes":
            os.kill(agent, signal.SIGKILL)
        elif fault == "its worker crashes":
            for process in list(host.table.processes.values()):
                if process.ppid == agent and is_running(process.pid):
                    os.kill(process.pid, signal.SIGKILL)
        else:
            host.client.link.pipe._stdout.feed_data(MAGIC + bytes([1, FIRST]) + b"\xff" * 40)
        await console.until(lambda: host.is_live and console.view.run.status.rows > epoch + 10)
        assert (host.client.hello.pid == agent) == (fault == "its worker crashes")


async def test_the_overview_shows_each_host_and_a_dead_or_silent_one_delays_no_other(lab, sshd):
    lab.job(LEAKING_JOB)
    async with await asyncio.start_server(lambda reader, writer: reader.read(), "127.0.0.1") as silent:
        ports = {"silent": silent.sockets[0].getsockname()[1], "dead": free_port()}
        others = [sshd.address(name=name, destination=Destination("box", port=port)) for name, port in ports.items()]
        async with showing([own_host(each) for each in (*others, sshd.address())], (140, 30)) as console:
            await console.sees("3 hosts", "◌ connecting", "○ unreachable", "▲ Reasoning is leaking", "/min")
            assert lab.token in console.cursor_rows  # the worst comes first
            await console.press("enter")
            await console.sees("1 Run", "</think>Answer")
            await console.press("escape")
            await console.sees("VERDICT")
            await console.press("p")
            await console.sees(f"Pause {lab.token}.py on", " y ")
            await console.press("y")
            await console.sees("Paused, verified")
            await console.press("escape")
            await console.sees("VERDICT", "p Resume")
            await console.press("x")
            await console.sees(f"Stop {lab.token}.py on", " y ")
            await console.press("y")
            await console.sees("Stopped, verified")


def test_a_group_is_stopped_with_one_plan_and_an_unreachable_host_gives_exit_4(
    lab, sshd, andon, write_config, python38
):
    job = lab.job()
    write_config(f"""
        groups.all = ["old", "gone"]
        hosts.old = {{ address = "box", python = {json.dumps(python38)} }}
        hosts.gone = {{ address = "box:{free_port()}" }}
    """)
    result = andon("stop", lab.token, "-H", "all", "-F", sshd.config, "--yes", "--json")
    assert (result.code, result.json["ok"], list(result.json["errors"])) == (4, False, ["gone"])
    assert [(each["host"], each["pid"], each["outcome"]) for each in result.json["processes"]] == [
        ("old", job.pid, "exited")
    ]
    assert andon("stop", "--pid", 1, "-H", "all", "-F", sshd.config).code == 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[hosts.a]\ntotal = 'many'", "hosts.a.total should be a whole number above 0"),
        ("[hosts.a]\npyhton = 'x'", "hosts.a.pyhton is not a setting. Did you mean python?"),
        ("[groups]\na = 'b'", "groups.a should be a list of host names"),
        ("[hosts.a]\naddress = 'a b'", "hosts.a.address should be [user@]host[:port]"),
        ("[hosts.a]\nvia = 'sh \"'", "hosts.a.via should be a command"),
        ("[groups]\na = ['x']\nb = ['a']", "groups.b should be a list of host names, and 'a' is a group"),
        ("grace = nan", "grace should be a number of seconds"),
        ("grace = ", "is not valid TOML"),
    ],
)
def test_a_mistake_in_the_config_names_the_file_the_key_and_what_was_expected(write_config, text, words):
    path = write_config(text)
    with pytest.raises(Refusal) as refusal:
        load_config()
    assert (str(path) in str(refusal.value), words in str(refusal.value)) == (True, True)


def test_more_than_256_hosts_are_refused_before_any_is_tried(andon):
    result = andon("gpus", *(f"-H127.0.0.1:{port}" for port in range(1, 258)))
    assert (result.code, "256 hosts" in result.err) == (2, True)
