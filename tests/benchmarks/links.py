"""Over SSH: launch, check, traffic, a stop's first reply behind bulk data, many hosts, and a guard."""

import asyncio
import contextlib
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from remote_agent.protocol.control import Act, MakePlan, Plan, Signalled
from remote_agent.protocol.samples import RunSpec, Sample, TailRun
from tests.benchmarks.bench import ANDON, Screen, crowd, report, running, samples_file, script, times_to
from tests.benchmarks.far_link import FAR, NEAR, far_link
from tests.benchmarks.processes import IDLE_JOB
from tests.benchmarks.samples import JQ, bare_python, gigabyte, key_delays, race_with_jq
from tests.support.relay import Relay
from tests.support.sshd import Sshd
from tui.hosts.host import Host

_REMEMBERING_NOTHING = 'XDG_STATE_HOME=$PWD/state-$$ exec "$@"'


def _sshd(*more_config):
    return Sshd(Path(tempfile.mkdtemp(dir=".")).resolve(), *more_config)


@contextlib.contextmanager
def _far_box():
    """At 80 ms, and named in the file ssh_config."""
    with far_link(0.08), _sshd(f"ListenAddress {NEAR}:22") as sshd:
        Path("ssh_config").write_text(sshd.client_config(f"HostName {FAR}", port=22))
        yield


def launch_over_ssh():
    leaking = f"out = open({samples_file('leaking.jsonl', 200, 2000)!r}, 'a'); time.sleep(9999)"
    with _far_box(), script("job.py", leaking), crowd(2000):
        ours, theirs = times_to(
            ("Reasoning is leaking", "sh", "-c", _REMEMBERING_NOTHING, "sh", *ANDON, "box", "-F", "ssh_config"),
            ("ENDED", "sh", "-c", "ssh -F ssh_config box python3 -c pass && echo ENDED"),
        )
    figures = f"{ours:.2f} s; ssh {theirs:.2f} s: {ours - theirs:.2f} s more"
    report("Launch to the first verdict at 80 ms", figures, "1 s more", ours - theirs <= 1)


def check_over_ssh():
    path, python = os.path.abspath(gigabyte()), bare_python()
    with _far_box():
        race_with_jq(
            "andon check at 80 ms, 1 GB, no orjson",
            [*ANDON, "check", f"box:{path}", "-F", "ssh_config", "--python", python],
            ["ssh", "-F", "ssh_config", "box", shlex.join([*JQ, path])],
        )


def traffic():
    with _sshd() as sshd, Relay(sshd.port) as relay, script("idle_job.py", IDLE_JOB), crowd(2000):
        Path("ssh_config").write_text(sshd.client_config(port=relay.port))
        with Screen(*ANDON, "box", "-F", "ssh_config") as screen:
            screen.wait_for("idle_job")
            time.sleep(5)
            before = relay.carried
            time.sleep(20)
            rate = (relay.carried - before) / 20 / 1000
    report("Link traffic, idle, 2,000 processes", f"{rate:.2f} KB/s both ways, with SSH's own", "2 KB/s", rate <= 2)


def stop_behind_bulk():
    with open("noise.jsonl", "w") as file:
        for n in range(60):
            print(json.dumps({"id": n, "content": os.urandom(500_000).hex()}), file=file)

    async def stream(host):
        async for _ in host.stream(TailRun(RunSpec((os.path.abspath("noise.jsonl"),)), 60, False), Sample, paced=True):
            pass

    async def measure(address, relay):
        delays = []
        async with Host(address) as host:
            streaming = asyncio.create_task(stream(host))
            await asyncio.sleep(3)
            began, before = time.monotonic(), relay.carried
            for _ in range(9):
                with running("sleep", "99") as job:
                    plan = await host.call(MakePlan(pid=job.pid), Plan)
                    sent = time.monotonic()
                    await host.call(Act("stop", plan), Signalled)
                    delays.append(1000 * (time.monotonic() - sent))
            assert not streaming.done()
            streaming.cancel()
            return delays, 8 * (relay.carried - before) / (time.monotonic() - began) / 1e6

    with _sshd() as sshd, Relay(sshd.port, round_trip=0.08, bits_per_second=10e6) as relay:
        Path("ssh_config").write_text(sshd.client_config(port=relay.port))
        delays, rate = asyncio.run(measure(sshd.address(ssh_config="ssh_config"), relay))
    figures = f"median {statistics.median(delays):.0f} ms, worst {max(delays):.0f} ms, with {rate:.1f} Mbit/s streaming"
    report("A stop's first reply at 80 ms and 10 Mbit/s", figures, "250 ms", max(delays) <= 250)


def many_hosts():
    names = [f"host{n:02}" for n in range(32)]
    with _sshd() as sshd, Relay(sshd.port, round_trip=0.08) as relay, script("idle_job.py", IDLE_JOB):
        Path("ssh_config").write_text(sshd.client_config(names="host*", port=relay.port))
        with Screen(*ANDON, *names, "-F", "ssh_config") as screen:
            for name in names:
                screen.wait_for(rf"{name} +● ")
            time.sleep(20)
            # The rows are in the order of their verdicts, so any row may be the next.
            figures, worst = key_delays(screen, ((key, r"› *\S+ +host\d") for key in 2 * (31 * "j" + 31 * "k")))
    report("Key to paint with 32 hosts", figures, "50 ms", worst <= 50)


def guard():
    body = """
out = open("guarded.jsonl", "w")
while not os.path.exists("turn"): time.sleep(0.05)
out.write(10 * (json.dumps({"reasoning": "", "content": "a</think>b"}) + "\\n")); out.flush()
open("turned", "w").write(repr(time.monotonic())); time.sleep(99)
"""
    with crowd(2000), script("guarded_job.py", body) as job:
        time.sleep(0.5)
        arm = (*ANDON, "guard", "guarded_job", "--when", "any>50%/10", "--then", "pause", "--detach", "--yes", "--json")
        armed = subprocess.run([*arm, "--python", sys.executable], capture_output=True, check=True)
        process = psutil.Process(json.loads(armed.stdout)["guards"][0]["pid"])
        before = sum(process.cpu_times()[:2])
        time.sleep(70)
        used = 100 * (sum(process.cpu_times()[:2]) - before) / 70
        Path("turn").touch()
        while psutil.Process(job.pid).status() != psutil.STATUS_STOPPED:
            time.sleep(0.005)
        delay = time.monotonic() - float(Path("turned").read_text())
    report("An idle guard, 2,000 processes", f"{used:.2f}% of a core", "0.5%", used < 0.5)
    report("A rule being met to the job being paused", f"{delay:.2f} s", "2 s", delay <= 2)
