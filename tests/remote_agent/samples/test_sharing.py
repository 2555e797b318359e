"""Large files, checked on several cores."""

import json
import os
import random
import signal
import time
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

import psutil
import pytest

from remote_agent.protocol.rules import UserRule
from remote_agent.protocol.samples import CheckRun, Reading, RunSpec, count_with
from remote_agent.rpc.calls import Cancelled
from remote_agent.samples.indexing import sharing, stretches, team
from remote_agent.samples.indexing.parts import PartMaker
from remote_agent.samples.indexing.run import RunIndexer
from remote_agent.samples.serving.passes import check, read_through
from tests.support import samples
from tests.support.waiting import wait_for

CALL = SimpleNamespace(check=lambda: None, send=lambda message: None)
STOCK_ANSWER = "Thank you for asking about this, and here is what I have always thought of it."


@pytest.fixture(autouse=True)
def small_files_on_four_cores(monkeypatch):
    monkeypatch.setattr(sharing, "SMALLEST_SHARE", 10_000)
    monkeypatch.setattr(stretches, "SMALLEST", 10_000)
    monkeypatch.setattr(team, "SLOWEST", 100)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(4), raising=False)


@pytest.fixture
def makers(tmp_path, monkeypatch):
    """This process waits until a helper has taken a stretch. ``makers.fault`` is then what happens to that helper."""
    leader, make, report, folder = os.getpid(), PartMaker.make, team.Team.report, tmp_path / "helpers"
    makers = SimpleNamespace(fault=lambda: None, helpers=lambda: [int(name) for name in os.listdir(folder)])
    folder.mkdir()

    def noted_make(self, stretch, report):
        if os.getpid() != leader:
            (folder / str(os.getpid())).touch()
            makers.fault()
        return make(self, stretch, report)

    monkeypatch.setattr(PartMaker, "make", noted_make)
    monkeypatch.setattr(team.Team, "report", lambda self, size: wait_for(makers.helpers) and report(self, size))
    return makers


def gist(run):
    status = run.status()
    examples = sorted(status.examples, key=lambda example: (example.code, example.key))
    columns = [list(getattr(run.index, name)) for name in ("shard_of", "offsets", "numbers", "lines", "flags")]
    files = [replace(file, tally=dict(file.tally), rate=None) for file in status.files]
    return files, status.lengths, status.tokens, replace(status.profile, commonest=()), examples, columns


def opened(path, **reading):
    return closing(RunIndexer(RunSpec((str(path),), Reading(**reading))))


def assert_shared_reading_agrees(path, shared_files=1, **reading):
    """Returns the status that both give."""
    with opened(path, **reading) as shared, opened(path, **reading) as alone:
        with mock.patch.object(sharing, "Team", wraps=team.Team) as teams:
            sharing.read_with_helpers(shared, CALL)
        assert shared.last_restart is None and teams.call_count == shared_files
        read_through(alone, CALL)
        assert gist(shared) == gist(alone)
        return alone.status()


def healthy(tmp_path):
    return samples.write(tmp_path / "raw.jsonl", map(samples.row, range(3000)))


@pytest.mark.parametrize("seed", range(3))
def test_a_file_read_in_parts_gives_what_one_worker_finds(tmp_path, makers, seed):
    chance, path = random.Random(seed), tmp_path / "raw.jsonl"
    with path.open("w") as file:
        for n in range(3000):
            answers = chance.choices(["fine", "a</think>b", "", "x<|im_end|>" if n > 2000 else "ok"], k=2)
            record = {"id": chance.choice([n] * 50 + [n // 2] * (n > 1500)), "thinking": ["", "hm"], "output": answers}
            ending = chance.choice(["\n"] * 5 + ["\n\n\n", "\r\n", "", "\nnoise\n"])
            file.write(json.dumps(record | {"completion_tokens": [n % 20, 3]}) + ending)
        file.write(['\n{"id": 3000, "outp', "\n\n", '\n{"id": 1, "thinking": [""], "output": ["ok"]}'][seed])
    status = assert_shared_reading_agrees(path)
    assert "duplicate-id" in [example.code for example in status.examples]


def test_an_answer_that_recurs_across_the_parts_is_counted_as_by_one_worker(tmp_path, makers):
    path = tmp_path / "raw.jsonl"
    samples.write(path, (samples.row(n, STOCK_ANSWER if n > 300 and n % 20 == 0 else None) for n in range(3000)))
    assert dict(assert_shared_reading_agrees(path).tally)[("same-answer",)] == 130


@pytest.mark.parametrize(("places", "excused"), [((0, 2999), 2), (range(500, 3000, 250), 3)])
def test_only_three_records_of_the_whole_file_pass_for_headers(tmp_path, makers, places, excused):
    path = tmp_path / "raw.jsonl"
    samples.write(path, ({"elapsed": 4.5} if n in places else samples.row(n) for n in range(3000)))
    assert assert_shared_reading_agrees(path).samples == 3000 - excused


def test_each_worker_has_its_own_process_for_a_costly_rule(tmp_path, makers):
    rule = UserRule("odd", "id % 7 != 0")
    status = assert_shared_reading_agrees(healthy(tmp_path), rules=(rule,))
    assert dict(status.tally)[(rule.code,)] == 429


def test_a_cap_that_no_part_shows_by_itself_is_found(tmp_path, makers):
    counts = [128 if n % 400 == 399 else 40 + n % 50 for n in range(3000)]
    rows = ({"id": n, "reasoning": "hm", "content": "fine", "output_tokens": count} for n, count in enumerate(counts))
    status = check(CheckRun(RunSpec((str(samples.write(tmp_path / "raw.jsonl", rows)),))), CALL)
    assert dict(status.tally) == {(): 2993, ("truncated",): 7}
    assert [example.id for example in status.examples] == [399, 799, 1199]
    assert dict(status.profile.finishes) == {"not saved": 2993, "length": 7}


def test_a_cap_that_one_part_shows_is_found_in_the_others_too(tmp_path, makers):
    capped = (400, *range(750, 790, 4), 2900)
    counts = [128 if n in capped else 40 + n % 50 for n in range(3000)]
    rows = ({"id": n, "reasoning": "hm", "content": "fine", "output_tokens": count} for n, count in enumerate(counts))
    status = check(CheckRun(RunSpec((str(samples.write(tmp_path / "raw.jsonl", rows)),))), CALL)
    assert dict(status.tally) == {(): 2988, ("truncated",): 12}
    assert dict(status.profile.finishes) == {"not saved": 2988, "length": 12}


def test_each_large_file_of_a_run_is_shared_and_duplicates_are_found_across_them(tmp_path, makers):
    ids = (range(2000), range(2000, 2030), range(1900, 4000))
    for number, own in enumerate(ids):
        rows = (samples.row(n, STOCK_ANSWER if n % 2000 > 300 and n % 20 == 0 else None) for n in own)
        samples.write(tmp_path / "out" / f"shard{number}.jsonl", rows)
    status = assert_shared_reading_agrees(tmp_path / "out", shared_files=2)
    assert [count_with(file.tally, "duplicate-id") for file in status.files] == [0, 0, 130]


def test_progress_only_rises_through_a_run_of_shared_files(tmp_path, makers, monkeypatch):
    monkeypatch.setattr(sharing, "_PROGRESS_EVERY", 0)
    for number in range(2):
        samples.write(tmp_path / "out" / f"shard{number}.jsonl", map(samples.row, range(3000)))
    shares = []
    call = SimpleNamespace(check=CALL.check, send=lambda progress: shares.append(progress.share))
    check(CheckRun(RunSpec((str(tmp_path / "out"),))), call)
    assert shares == sorted(shares) and shares[0] < 0.5 < shares[-1] <= 1


def test_a_line_longer_than_a_stretch_stays_whole(tmp_path, makers):
    path = tmp_path / "raw.jsonl"
    samples.write(path, (samples.row(n, notes="x" * 600_000 if n == 1500 else "") for n in range(3000)))
    assert assert_shared_reading_agrees(path).samples == 3000


def test_what_a_killed_helper_had_taken_is_read_once(tmp_path, makers):
    makers.fault = lambda: os.kill(os.getpid(), signal.SIGKILL)
    assert assert_shared_reading_agrees(healthy(tmp_path)).samples == 3000


def test_a_stuck_helper_is_given_up_and_ended(tmp_path, makers, monkeypatch):
    monkeypatch.setattr(team, "SLOWEST", 1e9)
    makers.fault = lambda: time.sleep(9999)
    assert assert_shared_reading_agrees(healthy(tmp_path)).samples == 3000
    assert not any(map(psutil.pid_exists, makers.helpers()))


def test_a_host_that_allows_no_further_process_is_read_by_one(tmp_path, monkeypatch):
    def refuse():
        raise BlockingIOError

    monkeypatch.setattr(os, "fork", refuse)
    assert assert_shared_reading_agrees(healthy(tmp_path)).samples == 3000


def test_a_cancelled_check_leaves_no_helper(tmp_path, makers):
    def cancel():
        raise Cancelled

    makers.fault = lambda: time.sleep(9999)
    with opened(healthy(tmp_path)) as run, pytest.raises(Cancelled):
        sharing.read_with_helpers(run, SimpleNamespace(check=cancel))
    assert not any(map(psutil.pid_exists, makers.helpers()))


@pytest.mark.parametrize("count", [100, 4000])
def test_a_file_that_is_replaced_meanwhile_is_read_afresh(tmp_path, makers, count):
    path, new = healthy(tmp_path), tmp_path / "new"
    samples.write(new, map(samples.leaking, range(count)))
    call = SimpleNamespace(check=lambda: new.exists() and new.rename(path), send=CALL.send)
    status = check(CheckRun(RunSpec((str(path),))), call)
    assert status.samples == count and all("reasoning-leak" in codes for codes, _ in status.tally)


def test_the_agent_shares_a_file_on_python_3_8(tmp_path, andon, python38):
    text = " ".join(f"word{n}," for n in range(2000))
    samples.write(tmp_path / "raw.jsonl", (samples.row(n % 2000, reasoning=text) for n in range(2200)))
    (file,) = andon("check", tmp_path / "raw.jsonl", "--json", "--python", python38).json["files"]
    assert (file["samples"], file["findings"]) == (2200, {"duplicate-id": 200})
