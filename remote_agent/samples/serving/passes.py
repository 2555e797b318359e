"""Reading a run once, to its end."""

from __future__ import annotations

from contextlib import closing

from remote_agent.protocol.samples import CheckRun, Progress, RunStatus
from remote_agent.rpc.calls import Call
from remote_agent.samples.indexing.run import RunIndexer


def read_through(run: RunIndexer, call: Call) -> None:
    while not run.advance(0.2):
        call.check()
        call.send(Progress(run.progress))


def check(request: CheckRun, call: Call) -> RunStatus:
    from remote_agent.samples.indexing.sharing import read_with_helpers

    with closing(RunIndexer(request.spec, (request.last, float("inf")) if request.last else None)) as run:
        if request.last is None:
            read_with_helpers(run, call)
        else:
            read_through(run, call)
        return run.status()
