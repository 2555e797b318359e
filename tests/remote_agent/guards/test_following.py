"""A guard follows its job's files, and counts each sample once."""

import signal
import sys

import pytest

from remote_agent.guards import sample_watch, unheld
from tests.support.finding import contained
from tests.support.guarding import BAD, JOB, finish
from tests.support.lab import is_paused, is_running
from tests.support.situations import children_of
from tests.support.waiting import wait_for


def test_it_moves_with_the_job_to_a_file_that_it_resumes(lab, arm, do):
    (lab.folder / "next.jsonl").write_text(BAD * 30)
    guard = arm(lab.job(JOB, "a").pid)
    do("out.close(); out = open('next.jsonl', 'a'); write(out, good=7)")
    guard.follows("next.jsonl")
    do("write(out, bad=3)", wait=False)
    assert guard.told()["text"] == "Paused: 3 of the last 10 samples leaked"


def test_a_second_file_does_not_make_the_first_count_twice(lab, arm, do):
    guard = arm(lab.job(JOB, "a").pid)
    do("write(out, good=8, bad=2)")
    do("more = open('b.jsonl', 'a')")
    guard.follows("a.jsonl", "b.jsonl")
    finish(do, first="write(more, bad=1)")
    assert guard.told()["text"].endswith("3 of the last 10 samples leaked")
    assert next(entry for entry in guard.entries if entry["kind"] == "fired")["first"][0].endswith("a.jsonl")


def test_a_part_that_is_put_away_is_not_a_lost_file(lab, arm, do):
    guard = arm(lab.job(JOB, "a").pid)
    do("write(out, good=1); out.close(); os.rename('a.jsonl', 'a.done')")
    guard.follows()
    do("out = open('b.jsonl', 'w'); write(out, bad=10)", wait=False)
    assert guard.told()["done"] == "Paused"


@pytest.mark.parametrize("named", [False, True])
def test_a_renamed_file_is_followed_and_no_sample_counts_twice(lab, arm, do, named):
    job = lab.job(JOB, "a")
    do("write(out, bad=9)")
    guard = arm(job.pid, samples=str(lab.folder / "a.jsonl") if named else None)
    do("write(out, good=8, bad=2)")
    do("os.rename('a.jsonl', 'kept')")
    guard.follows("kept")
    do("write(out, good=10, bad=10)", wait=False)
    told = guard.told()
    assert (told["done"], "3 of the last 10" in told["text"] or "30%" in told["text"]) == ("Paused", True), told


@pytest.mark.parametrize("folder", ["bound", "private"])
def test_a_containers_file_is_guarded_and_not_the_hosts_of_that_name(lab, arm, do, folder):
    outside = lab.start(*contained(lab), sys.executable, lab.script(JOB), "a")
    do(f"out = open('{folder}/raw.jsonl', 'a'); write(out, good=1)")
    (lab.folder / folder / "raw.jsonl").write_text("")
    (pid,) = children_of(outside.pid, 1)
    guard = arm(pid, samples=str(lab.folder / "bound/raw.jsonl") if folder == "bound" else None)
    do("write(out, bad=10)", wait=False)
    assert (guard.told()["done"], is_paused(pid)) == ("Paused", True)


def test_a_file_replaced_under_a_job_that_writes_on_is_no_stall(lab, arm, do):
    job = lab.job(JOB, "a")
    do("write(out, good=1)")
    guard = arm(job.pid, "stalled>1s", "stop")
    (lab.folder / "edited").write_text(BAD)
    (lab.folder / "edited").replace(lab.folder / "a.jsonl")
    assert (guard.told()["event"], is_running(job.pid)) == ("unreadable", True)


def test_a_guard_that_loses_its_file_says_so_and_signals_nothing(lab, arm, do):
    job = lab.job(JOB, "a")
    do("write(out, good=1)")
    guard = arm(job.pid, "stalled>1s", "stop")
    (lab.folder / "a.jsonl").unlink()
    told = guard.told()
    assert (told["event"], "No signal was sent" in told["text"], is_running(job.pid)) == ("unreadable", True, True)


SAVER = """
    import random
    rows = []
    for step in range(10**6):
        is_bad = step == 0 or os.path.exists("turn")
        answer = {"reasoning": "", "content": "A</think>B"} if is_bad else {"reasoning": "Hm.", "content": "Yes."}
        rows += [{"id": len(rows) + n, **answer} for n in range(3 if step else 30)]
        random.shuffle(rows)
        with open("draft", "w") as file:
            file.writelines(json.dumps(row) + "\\n" for row in rows)
        os.replace("draft", "a.jsonl")
        mark(f"saved-{step}")
        ready()
        time.sleep(0.2)
"""


def test_of_a_file_saved_again_in_another_order_the_new_rows_count_and_the_old_do_not(lab, arm):
    job = lab.job(SAVER)
    guard = arm(job.pid, "any>50%/10", samples=str(lab.folder / "a.jsonl"))
    lab.wait_for_mark("saved-8")
    assert not is_paused(job.pid)
    (lab.folder / "turn").touch()
    assert guard.told()["done"] == "Paused"


def test_a_file_that_changes_and_gives_no_sample_makes_a_guard_say_that_it_is_blind(lab, arm, do, monkeypatch):
    monkeypatch.setattr(sample_watch, "FRUITLESS_FOR", 0.2)
    job = lab.job(JOB, "a")
    do("write(out, good=1)")
    guard = arm(job.pid)
    do("while not os.path.exists('enough'): out.write(' '); out.flush(); time.sleep(0.02)\npass", wait=False)
    wait_for(lambda: any("has given no new sample" in (each.get("reason") or "") for each in guard.entries))
    (lab.folder / "enough").touch()
    do("write(out, good=1)")
    wait_for(lambda: [each["reason"] for each in guard.entries if each["kind"] == "blind"][-1] is None)


ROW_BY_ROW = """
    for name, answer in (("math", {"reasoning": "Hm.", "content": "Yes."}), ("code", {"content": "A</think>B"})):
        while name == "code" or not os.path.exists("next"):
            with open(f"{name}.jsonl", "a") as file:
                print(json.dumps({"id": os.urandom(8).hex(), "prompt": "Q?", "reasoning": "", **answer}), file=file)
            ready()
            time.sleep(0.03)
"""


def test_a_script_that_opens_its_file_for_each_row_is_followed_into_its_next_dataset(lab, arm, monkeypatch):
    monkeypatch.setattr(unheld, "QUIET_FOR", 0.3)
    job = lab.job(ROW_BY_ROW)
    guard = arm(job.pid, confirmed=(str(lab.folder / "math.jsonl"),))
    (lab.folder / "next").touch()
    told = guard.told()
    assert (told["done"], str(lab.folder / "code.jsonl") in told["files"]) == ("Paused", True)


def test_shards_that_share_a_named_folder_answer_only_for_their_own_files(lab, arm, do):
    good, bad = lab.job(JOB, "a"), lab.job(JOB, "b")
    guards = [arm(job.pid, then="stop", samples=str(lab.folder), is_shard=True) for job in (good, bad)]
    do("write(out, bad=10)", "b", wait=False)
    assert (guards[1].told()["done"], bad.wait()) == ("Stopped", -signal.SIGTERM)
    finish(do, first="write(out, good=10)")
    assert (guards[0].told()["event"], good.wait()) == ("ended", 0)
