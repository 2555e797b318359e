import signal
from types import SimpleNamespace

import psutil
import pytest

from remote_agent.processes import census, glancing, procfs
from remote_agent.processes.glancing import Glancer
from tests.support.lab import is_paused, state_of
from tests.support.waiting import wait_for


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(glancing, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def sleeper(lab, *command):
    process = lab.start(*command or ("sleep", "999"))
    wait_until_asleep(process.pid)
    return process


def wait_until_asleep(pid):
    wait_for(lambda: psutil.Process(pid).name() == "sleep" and "nanosleep" in (procfs.wait_channel(pid) or ""))
    assert state_of(pid) == "sleeping"


@pytest.mark.parametrize("has_cpu_clocks", [True, False])
def test_every_birth_and_end_shows_at_once_and_a_sleepers_change_in_its_turn(lab, clock, monkeypatch, has_cpu_clocks):
    if not has_cpu_clocks:
        monkeypatch.setattr(procfs, "cpu_clock", lambda pid: None)
    unwatched, watched, leaver = (sleeper(lab) for _ in range(3))
    glancer = Glancer()
    glancer.glance(())
    newcomer = sleeper(lab)
    leaver.kill()
    leaver.wait()
    for job in (unwatched, watched):
        job.send_signal(signal.SIGSTOP)
        wait_for(lambda job=job: is_paused(job.pid))

    seen = glancer.glance([watched.pid, leaver.pid])
    assert newcomer.pid in seen and leaver.pid not in seen and seen[watched.pid].state == "T"
    clock.now += glancing.SLEEPERS_WITHIN
    assert glancer.glance(())[unwatched.pid].state == "T"


def test_a_process_that_has_not_run_is_read_only_now_and_then(lab, clock, monkeypatch):
    stat, paths, read = f"/proc/{sleeper(lab).pid}/stat", [], procfs.read
    glancer = Glancer()
    glancer.glance(())
    monkeypatch.setattr(procfs, "read", lambda path, *limit: paths.append(path) or read(path, *limit))
    clock.now += glancing.SLEEPERS_WITHIN
    glancer.glance(())
    assert stat not in paths
    clock.now += glancing.READ_ANYWAY_AFTER
    glancer.glance(())
    assert stat in paths


@pytest.mark.parametrize("is_collected", [True, False], ids=["gone", "a zombie"])
def test_a_sleeper_is_seen_to_lose_its_parent_though_it_never_ran(lab, clock, is_collected):
    parent = sleeper(lab, "sh", "-c", "sleep 999 & exec sleep 999")
    (child,) = psutil.Process(parent.pid).children()
    wait_until_asleep(child.pid)
    glancer = Glancer()
    assert glancer.glance(())[child.pid].ppid == parent.pid
    parent.kill()
    wait_for(lambda: state_of(parent.pid) == "zombie")
    if is_collected:
        parent.wait()
    clock.now += glancing.SLEEPERS_WITHIN
    assert glancer.glance(())[child.pid].ppid == child.ppid() != parent.pid


@pytest.fixture
def steady_count(monkeypatch):
    """As when every birth or end is made up for by another somewhere on the host."""
    monkeypatch.setattr(census, "os", SimpleNamespace(stat=lambda path: SimpleNamespace(st_nlink=100)))


@pytest.mark.parametrize("has_cpu_clocks", [True, False])
def test_a_birth_shows_at_once_though_the_count_is_the_same(lab, clock, steady_count, monkeypatch, has_cpu_clocks):
    if not has_cpu_clocks:
        monkeypatch.setattr(procfs, "cpu_clock", lambda pid: None)
    glancer = Glancer()
    glancer.glance(())
    assert sleeper(lab).pid in glancer.glance(())


def test_an_end_that_the_count_hides_shows_at_the_second_glance(lab, clock, steady_count, monkeypatch):
    monkeypatch.setattr(census, "_newest_id", lambda: 500)
    leaver, glancer = sleeper(lab), Glancer()
    glancer.glance(())
    leaver.kill()
    leaver.wait()
    clock.now += 1
    assert leaver.pid in glancer.glance(())
    clock.now += 1
    assert leaver.pid not in glancer.glance(())


@pytest.mark.parametrize("line", [None, b"0.00 0.00 0.00 0/0 0\n"], ids=["unreadable", "a sandbox's"])
def test_a_kernel_that_does_not_name_its_newest_process_is_always_listed(steady_count, monkeypatch, line):
    monkeypatch.setattr(procfs, "read", lambda path: line)
    counter = census.Census()
    assert counter.has_changed() and counter.has_changed()
