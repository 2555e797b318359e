"""Files that change while they are read, and runs of several files."""

import errno
import gzip
import os

import pytest

from remote_agent.samples.files import follower
from remote_agent.samples.files.records import Cursor
from remote_agent.samples.indexing import run as run_module
from remote_agent.samples.indexing.pace import Pace
from tests.support.samples import Reader, append, leaking, lines, row, write
from tests.support.waiting import wait_for


@pytest.fixture(autouse=True)
def look_for_files_every_time(monkeypatch):
    monkeypatch.setattr(run_module, "_LOOK_FOR_FILES", 0)


def names(reader):
    return [os.path.basename(file.path) for file in reader.status.files]


def test_a_half_written_line_waits(read, path):
    line = lines([row(2)])
    reader = read(lines([row(1)]) + line[:20])
    assert (reader.ids, reader.findings) == ([1], {})
    append(path, line[20:-1])
    assert reader.look().ids == [1, 2]
    append(path, b"\n" + lines([row(3)]))
    assert [(sample.id, sample.line) for sample in reader.look().samples] == [(1, 1), (2, 2), (3, 3)]


@pytest.mark.parametrize("after", [[], [7], [7, 8], [7, 8, 9]], ids=["empty", "shorter", "same size", "longer"])
def test_a_file_that_is_cut_and_rewritten_is_read_afresh(read, path, after):
    reader = read([row(1), row(2)])
    write(path, map(row, after))
    os.utime(path, (1, 1))
    assert (reader.look().ids, str(reader.run.last_restart)) == (after, f"{path} was cut or replaced")


def test_a_replaced_file_does_not_duplicate_itself(read, path):
    reader = read([row(1)])
    write(path.with_name("new"), [row(1), row(2)]).replace(path)
    assert (reader.look().ids, reader.findings) == ([1, 2], {})


def test_a_file_may_come_late_go_and_come_back(path):
    reader = Reader(path).look()
    assert reader.file.problem == "no such file"
    write(path, [row(1)])
    assert (reader.look().ids, reader.file.problem) == ([1], None)
    path.unlink()
    assert (reader.look().ids, reader.file.problem) == ([], "no such file")
    write(path, [row(2)])
    assert reader.look().ids == [2]


@pytest.mark.parametrize("pattern", ["out.jsonl", "*.jsonl"])
def test_a_renamed_file_is_read_on_under_its_new_name(path, pattern, monkeypatch):
    monkeypatch.chdir(write(path, [leaking(1)]).parent)
    reader = Reader(pattern, follows_renames=True).look()
    index = reader.run.index
    for number, name in enumerate(["final.jsonl", "really-final.jsonl"], 2):
        path = path.rename(path.with_name(name))
        append(path, [row(number)])
        assert (reader.look().ids[-1], names(reader)) == (number, [name])
    assert (reader.ids, reader.run.index) == ([1, 2, 3], index)
    assert index.row_of(reader.status.examples[0].key) == 0


def test_a_new_file_of_the_given_name_takes_over_from_the_renamed_one(path):
    reader = Reader(write(path, [row(1)]), follows_renames=True).look()
    path.rename(path.parent.with_name("kept.jsonl"))
    assert (reader.look().ids, names(reader)) == ([1], ["kept.jsonl"])
    write(path, [row(2)])
    assert (reader.look().ids, names(reader)) == ([2], ["out.jsonl"])


def test_a_read_error_passes_without_the_file_changing(read, path, monkeypatch):
    def fail(*_):
        raise OSError(errno.ESTALE, "Stale file handle")

    reader = read([row(number) for number in range(200)])
    append(path, [row(200)])
    with monkeypatch.context() as patch:
        patch.setattr(Cursor, "items", fail)
        assert "Stale file handle" in reader.look().file.problem
    assert (reader.look().file.samples, reader.file.problem) == (201, None)


def test_a_gzip_file_is_followed(read, path):
    reader = read(gzip.compress(lines([row(1)])))
    append(path, gzip.compress(lines([row(2)])))
    wait_for(lambda: reader.look().ids == [1, 2])


def test_a_reasoning_key_that_appears_later_turns_inline_thinking_into_a_leak(read, path):
    reader = read([{"content": "Hm.</think>Four."}])
    assert reader.findings == {}
    append(path, [{"reasoning": "Hm.", "content": "Four."}])
    assert reader.look().findings == {"reasoning-leak": 1}


def test_the_async_file_of_nemo_skills_is_followed_into_the_final_one(path):
    draft = write(path.with_name("out.jsonl-async"), [row(2), row(1)])
    readers = [Reader(name).look() for name in (path, draft)]
    assert [reader.ids for reader in readers] == [[2, 1]] * 2
    write(path, [row(1), row(2)])
    draft.unlink()
    assert [(reader.look().ids, reader.findings) for reader in readers] == [([1, 2], {})] * 2


@pytest.mark.parametrize("pattern", ["", "part-*.jsonl"])
@pytest.mark.parametrize(
    "make", [row, lambda n: {"id": n, "question": "Why?", "answer": "So."}], ids=["plain", "doubtful"]
)
def test_the_next_file_joins_the_run_and_duplicates_are_found_across_files(tmp_path, pattern, make):
    write(tmp_path / "part-0.jsonl", [make(1), make(2)])
    reader = Reader(tmp_path / pattern).look()
    write(tmp_path / "part-1.jsonl", [make(3), make(2)])
    assert [(file.samples, file.tally) for file in reader.look().status.files] == [
        (2, (((), 2),)),
        (2, (((), 1), (("duplicate-id",), 1))),
    ]


@pytest.mark.parametrize("prompt", [{"id": 1, "prompt": "Why?"}, {"id": 1, "question": "Why?", "answer": "So."}])
def test_the_prompts_in_a_folder_are_passed_over_even_if_they_were_there_first(tmp_path, prompt):
    prompts = write(tmp_path / "prompts.jsonl", [prompt])
    reader = Reader(tmp_path).look()
    write(tmp_path / "raw.jsonl", [row(1)])
    assert (names(reader.look()), reader.findings, [*dict(reader.status.skipped)]) == (
        ["raw.jsonl"],
        {},
        [str(prompts)],
    )


@pytest.mark.parametrize("name", ["out_error", "out_skipped", "out.errors", "out-failed", "failed_requests"])
def test_a_sibling_error_file_is_counted_and_is_no_shard(path, name):
    write(path, [row(1)])
    readers = [Reader(path).look(), Reader(path.parent).look()]
    sibling = write(path.with_name(f"{name}.jsonl"), [{"id": 2, "error": "x"}] * 4)
    for reader in readers:
        assert (reader.look().status.error_files, names(reader)) == (((str(sibling), 4),), ["out.jsonl"])


def test_every_shard_has_an_example_and_a_say_in_what_happened_lately(tmp_path):
    write(tmp_path / "a.jsonl", map(leaking, range(100)))
    write(tmp_path / "b.jsonl", [leaking(100), *map(row, range(101, 200))])
    status = Reader(tmp_path).look().status
    assert [example.id for example in status.examples] == [0, 1, 2, 100]
    assert dict(status.lately) == {("reasoning-leak",): 25, (): 25}

    os.utime(tmp_path / "a.jsonl", (1, 1))
    assert dict(Reader(tmp_path).look().status.lately) == {(): 50}


def paced(times):
    pace = Pace()
    for count, now in enumerate(times):
        pace.note(now, count)
    return pace


def test_the_rate_is_unknown_at_first_and_falls_when_nothing_comes():
    assert paced([0, 2]).per_minute(2) is None
    steady = paced(range(0, 62, 2))
    assert (steady.per_minute(60), steady.per_minute(61), steady.per_minute(120)) == (30, 30, 15)


def test_one_long_wait_is_not_usual_but_the_waits_between_bursts_are():
    assert paced([*range(50), *range(400, 450)]).usual_gap == 1
    assert paced([burst + second for burst in (0, 400, 800) for second in range(30)]).usual_gap == 371


def test_a_quick_job_has_its_fields_settled_a_few_times_and_once_more_when_it_rests(read, path, monkeypatch):
    counts, settle = [], follower.settle
    monkeypatch.setattr(follower, "settle", lambda records, how: counts.append(len(records)) or settle(records, how))
    reader = read(map(row, range(50)))
    for number in range(50, 150):
        append(path, [row(number)])
        reader.run.advance(60)
    assert len(counts) < 8 and counts[-1] < 150 == reader.run.status().samples
    reader.run.advance(60)
    reader.run.advance(60)
    assert counts[-1] == 150 != counts[-2]
