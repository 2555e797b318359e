import os
import signal
import time
from types import SimpleNamespace

from remote_agent.processes import descriptors, looks, procfs
from remote_agent.processes.table import Table
from tests.support.lab import is_paused
from tests.support.waiting import wait_for


def sleeper(lab, **options):
    process = lab.start("sleep", "999", **options)
    wait_for(lambda: "nanosleep" in (procfs.wait_channel(process.pid) or ""))
    return process


def test_a_young_sleeper_gets_its_last_look_only_if_it_has_run(lab, monkeypatch):
    still, woken = sleeper(lab), sleeper(lab)
    monkeypatch.setattr(looks, "SETTLED", 1000)
    seen, snapshot = looks.Looks(), Table(scope=os.getpid()).snapshot()
    seen.refresh(snapshot, (), hurried=False)
    woken.send_signal(signal.SIGSTOP)
    wait_for(lambda: is_paused(woken.pid))

    looked_at, later = [], time.monotonic() + 2000
    monkeypatch.setattr(descriptors, "descriptors", lambda pid: looked_at.append(pid) or [])
    monkeypatch.setattr(looks, "time", SimpleNamespace(**{**vars(time), "monotonic": lambda: later}))
    seen.refresh(snapshot, (), hurried=False)
    assert woken.pid in looked_at and still.pid not in looked_at


def test_one_that_only_writes_to_a_pipe_is_found_by_that_pipe_until_it_ends(lab):
    reading, writing = os.pipe()
    pipe, process = os.readlink(f"/proc/self/fd/{writing}"), sleeper(lab, stdout=writing)
    os.close(reading)
    os.close(writing)
    seen, table = looks.Looks(), Table(scope=os.getpid())
    seen.refresh(table.snapshot(), (), hurried=False)
    assert [look.entry.pid for look in seen.writing_to([pipe])] == [process.pid]
    assert process.pid not in seen.notable
    process.kill()
    process.wait()
    seen.refresh(table.snapshot(), (), hurried=False)
    assert seen.writing_to([pipe]) == []
