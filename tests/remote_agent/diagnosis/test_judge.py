"""What the banner says, and when it says nothing."""

from dataclasses import replace

import pytest

from remote_agent.diagnosis.judge import judge_host, judge_run
from remote_agent.diagnosis.observations import (
    HostObservation,
    Queue,
    RunObservation,
    Server,
    ServerFacts,
    TaskOutput,
    Writer,
)
from remote_agent.diagnosis.progress import seconds_left
from remote_agent.diagnosis.sight import Sight
from remote_agent.protocol.samples import FileStatus, RunStatus
from remote_agent.protocol.servers import Pulse
from remote_agent.runs.datasets import Dataset, Progress
from widgets.notices import GLYPHS

NOW, GIB = 100_000.0, 2**30
WRITER = Writer(started=NOW - 50_000)
ENDED = RunObservation("raw.jsonl", None, now=NOW)
WRITING = ENDED._replace(writers=(WRITER,))


GENERATING = Server("here:8000", Pulse("up", moved_at=NOW - 3))


def left(count):
    return Progress((Dataset("raw.jsonl", 1000, 1000),), 1000 + count)


def tally(total, counts):
    return (*(((code,), count) for code, count in counts.items()), ((), total - sum(counts.values())))


def status(total=1000, counts=None, lately=None, quiet=1, **more):
    """Unless told otherwise, the newest samples are like the rest."""
    counts, recent = counts or {}, min(total, 50)
    lately = {code: -(-count * recent // total) for code, count in counts.items()} if lately is None else lately
    file = FileStatus("/data/raw.jsonl", modified=NOW - quiet, records=total, samples=total, tally=tally(total, counts))
    return replace(RunStatus((file,), NOW, 1, total, None, tally(recent, lately), (), ()), **more)


def judged(status, context=WRITING):
    return judge_run(context._replace(status=status))


def said(status, context=WRITING):
    return [f"{GLYPHS[each.level]} {each.code}" for each in judged(status, context).problems]


@pytest.mark.parametrize(
    ("total", "counts", "lately", "expected"),
    [
        (0, {}, None, ["? blind"]),
        (1000, {}, None, []),
        (1, {"reasoning-leak": 1}, None, ["▲ reasoning-leak"]),
        (1, {"truncated": 1}, None, []),
        (1000, {"reasoning-leak": 9}, None, []),
        (1000, {"reasoning-leak": 10}, None, ["▲ reasoning-leak"]),
        (1000, {"truncated": 40}, None, []),
        (20, {"truncated": 3}, None, []),
        (4, {"truncated": 4}, None, ["▲ truncated"]),
        (1000, {"truncated": 300}, None, ["▲ truncated"]),
        (50_000, {"error": 30}, {"error": 30}, ["▲ error"]),
        (1000, {"error": 300}, {}, ["△ error"]),
        (1000, {"error": 300, "truncated": 300}, {"truncated": 20}, ["▲ truncated", "△ error"]),
        (1000, {"truncated": 500, "reasoning-leak": 200}, None, ["▲ reasoning-leak", "▲ truncated"]),
        (1000, {"truncated": 900, "reasoning-leak": 20}, None, ["▲ truncated", "▲ reasoning-leak"]),
    ],
)
def test_which_findings_are_alarms_and_in_what_order(total, counts, lately, expected):
    assert said(status(total, counts, lately)) == expected


@pytest.mark.parametrize(
    ("run", "ending"),
    [
        (status(4210, {"reasoning-leak": 4084}, {"reasoning-leak": 50}), "97% of 4,210 samples (100% of the last 50)."),
        (status(4210, {"reasoning-leak": 421}, {}), "10% of 4,210 samples (none of the last 50)."),
        (status(1, {"reasoning-leak": 1}), "100% of 1 sample."),
        (status(40, {"reasoning-leak": 40}, progress=0.1, is_tail=True), "100% of the newest 40 samples."),
        (status(40, {"reasoning-leak": 40}, progress=0.1), "100% of the first 40 samples."),
    ],
)
def test_the_sentence(run, ending):
    assert judged(run).problems[0].text == f"Reasoning is leaking into content in {ending}"


def test_a_known_cause_is_added_and_a_muted_finding_gives_way():
    run = status(10, {"reasoning-leak": 5, "truncated": 5})
    leak = judged(run, ENDED._replace(server=ServerFacts(has_parser=False))).problems[0]
    assert leak.text.endswith("samples. The server has no reasoning parser.")
    assert said(run, ENDED._replace(muted=("reasoning-leak",))) == ["▲ truncated"]


@pytest.mark.parametrize(
    ("run", "context", "expected"),
    [
        (status(quiet=100, usual_gap=5), WRITING, ["▲ stalled"]),
        (status(quiet=45, usual_gap=5), WRITING, []),
        (status(quiet=20, usual_gap=0.2), WRITING, []),
        (status(quiet=100, usual_gap=5), ENDED, []),
        (status(quiet=100, usual_gap=5), ENDED._replace(writers=(WRITER._replace(is_paused=True),)), ["△ paused"]),
        (status(quiet=100, usual_gap=5), ENDED._replace(writers=(WRITER._replace(resumed_at=NOW - 10),)), []),
        (status(quiet=100, usual_gap=5), WRITING._replace(progress=left(0)), []),
        (status(quiet=100, usual_gap=5), WRITING._replace(now=NOW, servers=(GENERATING,)), ["△ stalled"]),
        (status(quiet=500), WRITING, []),
        (status(quiet=700), WRITING, ["▲ stalled"]),
        (status(quiet=9000), ENDED._replace(writers=(Writer(NOW - 800),)), ["△ starting"]),
        (status(disk_free=GIB, byte_rate=GIB / 60), WRITING, ["△ disk"]),
        (status(disk_free=GIB, byte_rate=GIB / 60, rate=10), WRITING._replace(progress=left(100)), []),
        (status(disk_free=GIB, byte_rate=1000), WRITING, []),
        (status(disk_free=1000), WRITING, ["△ disk"]),
        (status(disk_free=1000), ENDED, []),
        (status(10, error_files=(("/data/raw_error.jsonl", 90),)), WRITING, ["▲ error-file"]),
        (status(1000, error_files=(("/data/raw_error.jsonl", 9),)), WRITING, []),
    ],
)
def test_stalls_the_disk_and_error_files(run, context, expected):
    assert said(run, context) == expected


@pytest.mark.parametrize(("quiet", "expected"), [(1, 600), (3600, None)])
def test_time_left_is_given_only_while_samples_come(quiet, expected):
    assert seconds_left(status(quiet=quiet, rate=24), 240) == expected


@pytest.mark.parametrize(
    ("facts", "gap", "is_stalled"),
    [
        ({}, 1, True),
        ({"last_sample": NOW - 100}, 1, False),
        ({}, None, False),
        ({}, 60, False),
        ({"records": 20}, 1, False),
        ({"share": 1000}, 1, False),
        ({"resumed_at": NOW - 10}, 1, False),
        ({"started": NOW - 200}, 1, False),
        ({"records": 0, "started": NOW - 1000}, 1, False),
        ({"records": 0}, 1, True),
    ],
    ids=[
        *["silent", "briefly", "no gap is known", "in batches", "a slow one", "finished", "just resumed"],
        *["just requeued", "loading", "never began"],
    ],
)
def test_a_task_that_is_silent_while_the_others_write_is_a_warning(facts, gap, is_stalled):
    task = TaskOutput("gen (17_3)", NOW - 2000, NOW - 300, 1000)
    queue = Queue("Slurm job 17", outputs=(task._replace(last_sample=NOW - 1), task._replace(**facts)))
    assert said(status(usual_gap=gap), WRITING._replace(queue=queue)) == ["△ stalled"] * is_stalled


@pytest.mark.parametrize(("age", "words"), [(None, "Nothing has been read"), (30.0, "before the link was lost")])
def test_a_host_that_never_answered_is_not_said_to_have_lost_its_link(age, words):
    (problem,) = judge_host(HostObservation(link_trouble="No link.", processes=Sight(age)))
    assert words in problem.cure
