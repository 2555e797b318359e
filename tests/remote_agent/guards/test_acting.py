"""When a guard acts, on what, and what it tells."""

import errno
import json
import signal
import sys

from tests.support.guarding import JOB, finish
from tests.support.lab import is_paused, is_running
from tests.support.receivers import Receiver
from tests.support.situations import children_of
from tests.support.waiting import wait_for


def test_neither_paused_time_nor_a_file_that_never_was_is_a_stall(lab, arm):
    job, misnamed, clock = (lab.job(JOB, name) for name in "abc")
    job.send_signal(signal.SIGSTOP)
    wait_for(lambda: is_paused(job.pid))
    guard = arm(job.pid, "stalled>0.1s", "stop")
    arm(misnamed.pid, "stalled>0.1s", "stop", samples=str(lab.folder / "typo.jsonl"))
    assert arm(clock.pid, "stalled>0.6s", "log").told()["text"] == "Logged: no new sample for 0.6s"
    assert (is_paused(job.pid), is_running(misnamed.pid)) == (True, True)
    job.send_signal(signal.SIGCONT)
    assert (guard.told()["text"], job.wait()) == ("Stopped: no new sample for 0.1s", -signal.SIGTERM)


def test_a_paused_worker_is_no_stall(lab, arm, do):
    job, clock = lab.job(JOB, "a"), lab.job(JOB, "b")
    do("write(out, good=1); worker = subprocess.Popen(['sleep', '1000'])")
    (worker,) = children_of(job.pid, 1)
    lab.kill(worker, signal.SIGSTOP)
    wait_for(lambda: is_paused(worker))
    guard = arm(job.pid, "stalled>0.1s", "stop")
    arm(clock.pid, "stalled>0.8s", "log").told()
    assert is_running(job.pid)
    lab.kill(worker, signal.SIGCONT)
    assert guard.told()["done"] == "Stopped"


def test_the_default_rule_leaves_a_run_alone_that_asks_each_prompt_many_times(lab, arm, do):
    guard = arm(lab.job(JOB, "a").pid, "flagged>50%/50")
    row = "{'id': n // 16, 'prompt': f'Q{n // 16}', 'reasoning': f'Hm, {n}.', 'content': f'It is {n}.'}"
    finish(do, first=f"[print(json.dumps({row}), file=out, flush=True) for n in range(160)]")
    assert guard.told()["event"] == "ended"


def test_a_crash_is_told_as_a_crash_and_a_refused_message_is_recorded(lab, arm, do):
    with (lab.folder / "job.log").open("a") as log, Receiver() as taker, Receiver((410, "Gone.", {})) as refuser:
        job = lab.job(JOB, "a", stderr=log)
        guards = [arm(job.pid, notify=receiver.url) for receiver in (taker, refuser)]
        do("write(out, good=3); raise KeyError('A private sample')", wait=False)
        assert ["crashed: KeyError" in guard.told()["text"] for guard in guards] == [True, True]
        assert "private" not in str(taker.waits_for("crashed"))
        wait_for(lambda: any("HTTP 410" in each.get("failure", "") for each in guards[1].entries))


def test_the_writer_of_a_pipe_to_tee_is_the_one_paused(lab, arm, do):
    shell = lab.start("sh", "-c", '"$@" a - | tee out.jsonl', "sh", sys.executable, lab.script(JOB))
    pid = int(lab.wait_for_mark("a"))
    wait_for((lab.folder / "out.jsonl").exists)
    guard = arm(pid)
    do("write(out, bad=10)", wait=False)
    assert (guard.told()["done"], is_paused(pid), is_paused(shell.pid)) == ("Paused", True, False)


def test_a_guard_whose_intent_cannot_be_recorded_signals_nothing(lab, arm, do, monkeypatch):
    job = lab.job(JOB, "a")
    guard = arm(job.pid, then="stop")

    def record(line):
        if json.loads(line)["kind"] == "intent":
            raise OSError(errno.ENOSPC, "No space left on device")
        guard.entries.append(json.loads(line))

    monkeypatch.setattr(guard.guard._journal, "_record", record)
    do("write(out, bad=10)")
    told = guard.told()
    assert (told["ok"], told["done"]) == (
        False,
        "NOT stopped, because the record cannot be written (No space left on device)",
    )
    assert is_running(job.pid) and not is_paused(job.pid)
