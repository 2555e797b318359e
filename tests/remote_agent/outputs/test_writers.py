"""Telling a job's own file from one that grows from out of sight, as from another machine."""

import itertools
import random
import time

import pytest

from remote_agent.outputs.writers import Growth, _verdict, who_writes
from tests.support.finding import Puppet
from tests.support.waiting import wait_for

_ROW, _LOG_LINE = 100, 500  # bytes


def is_proven(lab, job):
    path = lab.folder / "x.jsonl"
    wait_for(path.exists)
    return who_writes([str(path)], [job.pid], [], 1.2, time.sleep).get(str(path))


def test_a_job_that_logs_all_the_time_is_not_seen_to_write_a_strangers_file(lab):
    job, stranger = Puppet(lab, "job"), Puppet(lab, "stranger")
    job.do("import threading; log = open(os.devnull, 'wb', 0)")
    chatter = "any(log.write(bytes(5000)) and time.sleep(0.002) for _ in itertools.count())"
    job.do(f"threading.Thread(target=lambda: {chatter}, daemon=True).start()")
    stranger.do("each_turn = lambda: (append('x.jsonl'), time.sleep(0.3))")
    assert not is_proven(lab, job)


def test_a_job_that_logs_each_row_at_length_is_seen_to_write_it(lab):
    job = Puppet(lab, "job")
    job.do("log = open('job.log', 'wb', 0)")
    job.do("each_turn = lambda: (append('x.jsonl'), log.write(bytes(5000)), time.sleep(0.1))")
    wait_for(lambda: is_proven(lab, job))


def share_proven(every, own_bytes, chatter):
    """Of 1,000 made-up looks at a file that grows every so many ticks. ``chatter`` is a log line's chance in a tick."""
    chance, proven = random.Random(0), 0
    for _ in range(1000):
        first = chance.randrange(1, min(every, 119) + 1)
        length = min(120, first + 2 * every) + 26
        ticks = range(first, length, every)
        written = (own_bytes * (tick in ticks) + _LOG_LINE * (chance.random() < chatter) for tick in range(length))
        growths = [Growth(tick, _ROW, True) for tick in ticks]
        proven += _verdict(growths, [list(itertools.accumulate(written))]) is True
    return proven / 1000


@pytest.mark.parametrize("chatter", [0.01, 0.05, 0.2, 0.5, 1])
@pytest.mark.parametrize("every", [5, 10, 40, 200])
def test_other_writes_seldom_pass_for_a_files_growth(every, chatter):
    assert share_proven(every, 0, chatter) <= 0.02


@pytest.mark.parametrize(("own_bytes", "chatter"), [(_ROW, 0), (_ROW, 0.2), (_ROW + _LOG_LINE, 0)])
@pytest.mark.parametrize("every", [1, 2, 5, 10, 40, 200])
def test_a_files_own_writer_is_mostly_known_at_the_first_look(every, own_bytes, chatter):
    assert share_proven(every, own_bytes, chatter) >= 0.75
