import json
import os
import random
from contextlib import closing
from types import SimpleNamespace

import pytest

from remote_agent.boot import Bundle
from remote_agent.protocol.samples import CheckRun, RunSpec
from remote_agent.samples.indexing import parts
from remote_agent.samples.indexing.run import RunIndexer
from remote_agent.samples.serving.passes import check
from tests.support import samples
from tui.hosts import bundle


def gist(run):
    (file,) = run.status().files
    examples = sorted(run.index.examples, key=lambda example: (example.code, example.key))
    columns = [list(getattr(run.index, name)) for name in ("offsets", "numbers", "lines", "flags", "tokens")]
    return file.records, file.samples, file.with_reasoning, dict(file.tally), run.status().lengths, examples, columns


@pytest.mark.parametrize("seed", range(3))
def test_a_file_read_in_parts_gives_what_one_worker_finds(tmp_path, monkeypatch, seed):
    chance, path = random.Random(seed), tmp_path / "raw.jsonl"
    with path.open("w") as file:
        for n in range(3000):
            answers = chance.choices(["fine", "a</think>b", "", "x<|im_end|>" if n > 2000 else "ok"], k=2)
            record = {"id": chance.choice([n] * 50 + [n // 2] * (n > 1500)), "thinking": ["", "hm"], "output": answers}
            ending = chance.choice(["\n"] * 5 + ["\n\n\n", "\r\n", "", "\nnoise\n"])
            file.write(json.dumps(record | {"completion_tokens": [n % 20, 3]}) + ending)
    monkeypatch.setattr(parts, "SMALLEST_PART", 10_000)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(4), raising=False)
    call = SimpleNamespace(check=lambda: None, send=lambda message: None)

    with closing(RunIndexer(RunSpec((str(path),)))) as shared, closing(RunIndexer(RunSpec((str(path),)))) as alone:
        assert not shared.advance(0)
        assert parts.read_in_parts(shared, call, Bundle(bundle._packed(True, None)))
        assert alone.advance(60)
        assert gist(shared) == gist(alone)
        assert "duplicate-id" in [example.code for example in alone.index.examples]


def test_a_cap_that_no_part_shows_by_itself_is_found(tmp_path, monkeypatch):
    counts = [128 if n % 400 == 399 else 40 + n % 50 for n in range(3000)]
    rows = ({"id": n, "reasoning": "hm", "content": "fine", "output_tokens": count} for n, count in enumerate(counts))
    path = samples.write(tmp_path / "raw.jsonl", rows)
    monkeypatch.setattr(parts, "SMALLEST_PART", 10_000)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(2), raising=False)
    call = SimpleNamespace(check=lambda: None, send=lambda message: None)
    status = check(CheckRun(RunSpec((str(path),))), call, Bundle(bundle._packed(True, None)))
    assert dict(status.tally) == {(): 2993, ("truncated",): 7}
    assert [example.id for example in status.examples] == [399, 799, 1199]


def test_if_a_further_worker_fails_the_file_is_still_checked_exactly_once(tmp_path, monkeypatch):
    path = tmp_path / "raw.jsonl"
    path.write_text("".join(json.dumps({"id": n, "content": "fine"}) + "\n" for n in range(3000)))
    monkeypatch.setattr(parts, "SMALLEST_PART", 10_000)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(4), raising=False)
    call = SimpleNamespace(check=lambda: None, send=lambda message: None)
    broken = SimpleNamespace(preamble=lambda role, argument: b"raise SystemExit\n")
    broken.with_bytecode = lambda: broken
    assert check(CheckRun(RunSpec((str(path),))), call, broken).tally == (((), 3000),)
