from remote_agent.protocol.processes import Job
from tui.live.jobs import JobList


def test_jobs_are_shards_of_one_run_only_if_they_run_the_very_same_script():
    starts = [
        ("python run.py 0", "/a"),
        ("python -u ../run.py 1", "/a/b"),
        ("python /a/run.py", "/"),
        ("python run.py", "/c"),
    ]
    jobs = tuple(Job((pid, 1), "run.py", command, 0, 0, (pid,), cwd) for pid, (command, cwd) in enumerate(starts))
    tracked = JobList([])
    tracked.update(jobs, "boot", set(), None)
    first, *others = (each.group for each in tracked)
    assert [group == first for group in others] == [True, True, False]
