"""What the banner says, and when it says nothing."""

from dataclasses import replace

import pytest

from remote_agent.protocol.processes import Job
from remote_agent.protocol.samples import CODES, FileStatus, RunSpec, RunStatus
from tui.diagnosis import Context, diagnose
from tui.findings import MEANINGS
from tui.live.jobs import JobList
from tui.live.run_state import RunState
from tui.screens.sample_views import time_left

NOW, GIB = 100_000.0, 2**30
WRITING = Context(writer_started=NOW - 50_000)


def tally(total, counts):
    return (*(((code,), count) for code, count in counts.items()), ((), total - sum(counts.values())))


def status(total=1000, counts=None, lately=None, quiet=1, **more):
    """Unless told otherwise, the newest samples are like the rest."""
    counts, recent = counts or {}, min(total, 50)
    lately = {code: -(-count * recent // total) for code, count in counts.items()} if lately is None else lately
    file = FileStatus("/data/raw.jsonl", modified=NOW - quiet, records=total, samples=total, tally=tally(total, counts))
    return replace(RunStatus((file,), NOW, 1, total, None, tally(recent, lately), (), ()), **more)


def said(status, context=WRITING):
    return [f"{'▲' if each.is_alarm else '△'} {each.code}" for each in diagnose(status, context)]


def test_every_finding_has_a_meaning():
    assert tuple(MEANINGS) == CODES


@pytest.mark.parametrize(
    ("total", "counts", "lately", "expected"),
    [
        (0, {}, None, []),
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
        (status(4210, {"reasoning-leak": 4084}, {"reasoning-leak": 50}), "97% of 4,210 samples (100% lately)."),
        (status(4210, {"reasoning-leak": 421}, {}), "10% of 4,210 samples (none lately)."),
        (status(1, {"reasoning-leak": 1}), "100% of 1 sample."),
        (status(40, {"reasoning-leak": 40}, progress=0.1, is_tail=True), "100% of the newest 40 samples."),
        (status(40, {"reasoning-leak": 40}, progress=0.1), "100% of the first 40 samples."),
    ],
)
def test_the_sentence(run, ending):
    assert diagnose(run, Context())[0].sentence == f"Reasoning is leaking into content in {ending}"


def test_a_known_cause_is_added_and_a_muted_finding_gives_way():
    run = status(10, {"reasoning-leak": 5, "truncated": 5})
    assert diagnose(run, Context(causes=(("reasoning-leak", "No parser."),)))[0].sentence.endswith(
        "samples. No parser."
    )
    assert said(run, Context(muted=("reasoning-leak",))) == ["▲ truncated"]


@pytest.mark.parametrize(
    ("run", "context", "expected"),
    [
        (status(quiet=100, usual_gap=5), WRITING, ["▲ stalled"]),
        (status(quiet=45, usual_gap=5), WRITING, []),
        (status(quiet=20, usual_gap=0.2), WRITING, []),
        (status(quiet=100, usual_gap=5), Context(), []),
        (status(quiet=100, usual_gap=5), replace(WRITING, is_paused=True), []),
        (status(quiet=100, usual_gap=5), replace(WRITING, resumed_at=NOW - 10), []),
        (status(quiet=100, usual_gap=5), replace(WRITING, remaining=0), []),
        (status(quiet=100, usual_gap=5), replace(WRITING, server_is_generating=True), ["△ stalled"]),
        (status(quiet=500), WRITING, []),
        (status(quiet=700), WRITING, ["▲ stalled"]),
        (status(quiet=9000), Context(writer_started=NOW - 800), []),
        (status(disk_free=GIB, byte_rate=GIB / 60), WRITING, ["△ disk"]),
        (status(disk_free=GIB, byte_rate=GIB / 60, rate=10), replace(WRITING, remaining=100), []),
        (status(disk_free=GIB, byte_rate=1000), WRITING, []),
        (status(disk_free=1000), WRITING, ["△ disk"]),
        (status(disk_free=1000), Context(), []),
        (status(10, error_files=(("/data/raw_error.jsonl", 90),)), WRITING, ["▲ error-file"]),
        (status(1000, error_files=(("/data/raw_error.jsonl", 9),)), WRITING, []),
    ],
)
def test_stalls_the_disk_and_error_files(run, context, expected):
    assert said(run, context) == expected


@pytest.mark.parametrize(("quiet", "expected"), [(1, "10m"), (3600, None)])
def test_time_left_is_given_only_while_samples_come(quiet, expected):
    assert time_left(RunState(RunSpec(("x",)), status(quiet=quiet, rate=24), total=1240)) == expected


@pytest.mark.parametrize(
    ("names", "kept"),
    [
        (["/part-0.jsonl", "/part-1.jsonl", "/part-2.jsonl"], 3),
        (["/gsm8k.jsonl", "/aime.jsonl"], 1),
        (["/seed1.jsonl", "/seed2.jsonl"], 1),
    ],
)
def test_a_job_keeps_the_earlier_parts_of_its_output_but_not_its_other_runs(names, kept):
    jobs = JobList([])
    for name in names:
        jobs.update((Job((7, 1), "job.py", "job.py", 0, parent=1, members=(7,), writes=(name,)),), "boot", set(), None)
    assert [tracked.files for tracked in jobs] == [tuple(names[-kept:])]
