"""A guard in a loop of jobs holds the loop, and moves to each successor."""

import shlex
import sys

import pytest

from remote_agent.guards import guard as module
from remote_agent.guards.planning import loops_above
from remote_agent.processes.entry import Entry
from remote_agent.processes.snapshot import Snapshot
from remote_agent.protocol.session import Refusal
from tests.support.guarding import BAD, JOB, finish
from tests.support.lab import is_paused, is_running
from tests.support.terminal import Terminal
from tests.support.waiting import wait_for

LOOP = 'for name in a b c; do "$@" $name; done'


@pytest.fixture
def loop(lab):
    """The first job of a shell's loop."""
    lab.start("bash", "-c", LOOP, "bash", sys.executable, lab.script(JOB))
    return lab.wait_for_mark("a")


def test_a_successor_does_not_answer_for_what_another_wrote_to_its_file(lab, arm, do, loop):
    guard = arm(loop, follow=True)
    (lab.folder / "b.jsonl").write_text(BAD * 30)
    wait_for(lambda: str(lab.folder / "b.jsonl") in guard.guard._samples._files._offsets.marks)
    finish(do)
    guard.follows("b.jsonl")
    finish(do, "b", "write(out, good=10)")
    guard.follows("c.jsonl")
    finish(do, "c")
    assert guard.told()["event"] == "ended"


def test_a_job_that_ends_as_it_meets_the_rule_still_holds_its_loop(lab, arm, do, loop, monkeypatch):
    act_for = module.act_for

    def too_late(*arguments):
        if is_running(int(loop)):
            finish(do)
            wait_for(lambda: not is_running(int(loop)))
        return act_for(*arguments)

    monkeypatch.setattr(module, "act_for", too_late)
    guard = arm(loop, follow=True)
    do("write(out, bad=10)", wait=False)
    told = guard.told()
    assert (told["done"], told["ok"], told["job"]["command"][-2:]) == ("Paused", True, " b")
    assert is_paused(told["job"]["pid"])


def test_guards_of_shards_in_a_loop_take_one_successor_each(lab, arm, do):
    rounds = 'for round in 1 2 3; do "$@" a$round & "$@" b$round & wait; done'
    lab.start("bash", "-c", rounds, "bash", sys.executable, lab.script(JOB))
    guards = [arm(lab.wait_for_mark(name), follow=True, is_shard=True) for name in ("a1", "b1")]
    for name in ("a1", "b1"):
        finish(do, name, "write(out, good=8, bad=2)")
    good, bad = (int(lab.wait_for_mark(name)) for name in ("a2", "b2"))
    wait_for(lambda: {guard.guard.subject["job"]["pid"] for guard in guards} == {good, bad})
    do("write(out, bad=1); write(out, good=9)", "a2")
    do("write(out, bad=10)", "b2", wait=False)
    fired, other = sorted(guards, key=lambda guard: guard.guard.subject["job"]["pid"] != bad)
    assert fired.told()["done"] == "Paused"
    finish(do, "a2")
    wait_for(lambda: [each["event"] for each in other.entries if "event" in each] == ["ended"] * 2)
    assert is_paused(bad)


def test_a_slow_command_leaves_no_successor_unwatched(lab, arm, do, loop):
    guard = arm(loop, follow=True, command=f"until test -e {lab.folder}/go; do sleep 0.02; done")
    finish(do)
    try:
        do("write(out, bad=10)", "b", wait=False)
        second = int(lab.wait_for_mark("b"))
        wait_for(lambda: is_paused(second))
    finally:
        (lab.folder / "go").touch()
    assert (guard.told()["done"], guard.entries[-1]["kind"]) == ("Paused", "closed")


@pytest.mark.parametrize("on_int", ["signal.SIG_DFL", "lambda *_: os._exit(0)"], ids=["dies", "exits cleanly"])
def test_a_loop_typed_at_a_prompt_is_stopped_or_said_not_to_be(lab, arm, do, on_int):
    with Terminal(["env", "HISTFILE=", "bash", "--norc"], lab.folder) as terminal:
        terminal.press(LOOP.replace('"$@"', shlex.join([sys.executable, lab.script(JOB)])), "Enter")
        pid, scope = lab.wait_for_mark("a"), int(terminal.tmux("display", "-p", "#{pid}"))
        do(f"signal.signal(signal.SIGINT, {on_int})")
        with pytest.raises(Refusal, match="interactive shell"):
            arm(pid, follow=True, scope=scope)
        guard = arm(pid, then="stop", follow=True, scope=scope)
        do("write(out, bad=10)", wait=False)
        told, dies = guard.told(), on_int == "signal.SIG_DFL"
        assert (told["ok"], "the loop has started" in told["text"]) == (dies, not dies)


@pytest.mark.parametrize(
    ("above", "loops"),
    [
        ([("sh", "-c", "job a; job b"), ("tmux", "new")], 1),
        ([("sh", "-c", "job a; job b"), ("sshd: me@notty",)], 1),
        ([("sh", "-c", "job a; job b"), ("/lib/systemd/systemd", "--user")], 1),
        ([("bash", "-c", "for x in a b; do job $x; done"), ("python", "notebook.py")], 1),
        ([("sh", "-c", "job a > log"), ("python", "driver.py")], 2),
        ([("tmux", "new")], 0),
    ],
)
def test_what_starts_other_peoples_jobs_too_is_no_loop(above, loops):
    entries = {10 + n: Entry(10 + n, 0, 11 + n, argv[0], argv) for n, argv in enumerate([("job",), *above])}
    assert len(loops_above(entries[10], Snapshot(entries, {}))) == loops
