from types import SimpleNamespace

import pytest

from remote_agent.protocol.samples import RunSpec, WatchRun
from remote_agent.rpc.calls import Cancelled
from remote_agent.samples.serving import watching
from tests.support.samples import append, row, write


def test_a_quiet_run_is_polled_less_often_until_its_next_sample(tmp_path, monkeypatch):
    path, rests, statuses = tmp_path / "out.jsonl", [], []
    write(path, [row(0)])
    monkeypatch.setattr(watching, "time", SimpleNamespace(monotonic=lambda: 1000 + sum(rests)))

    def rest(seconds):
        if not seconds:  # a read that used up its slice of real time, as on a busy machine
            return
        rests.append(seconds)
        if statuses[-1].samples == 2 or len(rests) > 1000:
            raise Cancelled
        if rests[-3:] == [1.0, 1.0, 1.0]:
            append(path, [row(1)])

    with pytest.raises(Cancelled):
        call = SimpleNamespace(send=statuses.append, rest=rest)
        watching.watch_run(WatchRun(RunSpec((str(path),))), call, watching.Watches())
    assert sum(rests[: rests.index(1.0)]) == pytest.approx(30, abs=1)
    assert rests[-4:] == [1.0, 1.0, 1.0, 0.2]
