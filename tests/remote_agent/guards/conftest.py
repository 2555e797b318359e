"""Guards against real jobs. Each can see only the test's descendants."""

import os

import pytest

from remote_agent.guards import guard as module
from remote_agent.guards import job_files, new_samples, sample_watch
from remote_agent.guards.planning import prepare
from remote_agent.processes import procfs
from remote_agent.processes.scan import look_up
from remote_agent.processes.table import Table
from remote_agent.protocol.guards import ArmGuard, GuardSpec, PrepareGuard
from tests.support.guarding import Running
from tui.guards.rules import parse_rule


@pytest.fixture
def arm(lab, monkeypatch):
    monkeypatch.setattr(module, "POLL", 0.05)
    monkeypatch.setattr(sample_watch, "BLIND_FOR", 0.3)
    monkeypatch.setattr(new_samples, "SETTLING", 0.1)
    monkeypatch.setattr(job_files, "_IDLE_RANGE", (0.1, 0.1))
    running = []

    def start(pid, rule="any>20%/10", then="pause", scope=None, **spec):
        spec, table = GuardSpec((parse_rule(rule),), then, lab.token, **spec), Table(scope or os.getpid())
        root = look_up(int(pid)).identity
        guard_plan = prepare(PrepareGuard(spec, procfs.boot(), root), None, table)
        running.append(Running(ArmGuard(spec, procfs.boot(), root, guard_plan.files, "here", "me", lab.token), table))
        return running[-1]

    yield start
    for each in running:
        each.guard.dismissed.set()
        each.thread.join()


@pytest.fixture
def do(lab):
    def run(code, name="a", wait=True):
        token = os.urandom(4).hex()
        with (lab.folder / f"{name}.feed").open("a") as file:
            file.write(f"{code}; mark({token!r})\n")
        if wait:
            lab.wait_for_mark(token)

    return run
