"""A guard whose file does not answer."""

import pytest

from remote_agent.diagnosis import sight
from remote_agent.guards import sample_watch
from tests.support.guarding import JOB
from tests.support.lab import is_paused
from tests.support.waiting import wait_for


@pytest.fixture
def on_mount(lab, arm, do, mount, monkeypatch):
    """A job and its guard. The job writes behind the mount, so only the guard's view of the file hangs."""
    monkeypatch.setattr(sight, "STALE_AFTER", 0.5)
    job = lab.job(JOB, "a", "-")
    do(f"out = open('{mount.behind}/a.jsonl', 'a'); write(out, good=1)")
    return job, arm(job.pid, samples=str(mount.path / "a.jsonl"))


def sees_blindness(guard):
    wait_for(lambda: any("does not answer" in (each.get("reason") or "") for each in guard.entries), guard.entries)


def test_on_a_hung_mount_a_guard_says_it_is_blind_and_fires_when_it_can_see_again(on_mount, mount, do):
    job, guard = on_mount
    with mount.hung():
        sees_blindness(guard)
        do("write(out, bad=10)")
        assert not is_paused(job.pid)
    assert (guard.told()["done"], is_paused(job.pid)) == ("Paused", True)
    assert [each["reason"] for each in guard.entries if each["kind"] == "blind"][-1] is None


def test_on_a_hung_mount_a_guard_can_be_cancelled(on_mount, mount):
    _, guard = on_mount
    with mount.hung():
        sees_blindness(guard)
        guard.guard.dismissed.set()
        wait_for(lambda: guard.entries[-1].get("state") == "cancelled", guard.entries)


def test_on_a_mount_that_stays_hung_a_guard_closes_and_says_why(on_mount, mount, monkeypatch):
    job, guard = on_mount
    monkeypatch.setattr(sample_watch, "HUNG_FOR", 1.0)
    with mount.hung():
        told = guard.told()
    assert (told["event"], "the file system does not answer" in told["text"]) == ("unreadable", True)
    assert not is_paused(job.pid)
