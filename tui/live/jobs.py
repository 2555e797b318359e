"""The jobs of a host, including those that have ended."""

import contextlib
import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from remote_agent.protocol.processes import Identity, Job
from remote_agent.protocol.samples import Guess

JobKey = tuple[str, Identity]  # an identity means something only within its boot
_MOST_ENDED = 6
_ANOTHER_PASS = re.compile(r"(?:epoch|seed|step|iter|iteration|trial|round|run|temp|ckpt|checkpoint)[-_=]?\d", re.I)


@dataclass
class TrackedJob:
    job: Job
    boot: str
    group: str  # shared by jobs that ran the same script at the same time: the shards of one run
    has_ended: bool = False
    guess: Guess | None = None
    last_sample: float | None = None
    written: int | None = None
    resumed_at: float = 0.0
    closed: tuple[str, ...] = ()  # sample files that it has had open

    @property
    def key(self) -> JobKey:
        return (self.boot, self.job.root)

    @property
    def files(self) -> tuple[str, ...]:
        """With the earlier parts of what it writes now."""
        current = self.job.writes or (self.guess.outputs if self.guess else ())
        series = set(map(_series, current))
        return (*(path for path in self.closed if path not in current and _series(path) in series), *current)

    def see(self, job: Job) -> None:
        if self.job.writes and job.writes != self.job.writes:
            self.closed = self.files
        self.job = job

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(
            path for path in self.job.reads or (self.guess.inputs if self.guess else ()) if path not in self.files
        )


class JobList:
    def __init__(self, remembered: list[Any]) -> None:
        self._jobs = {tracked.key: tracked for tracked in _revive(remembered)}

    def __iter__(self) -> Iterator[TrackedJob]:
        """Those still running first, oldest first."""
        running = [tracked for tracked in self._jobs.values() if not tracked.has_ended]
        ended = [tracked for tracked in self._jobs.values() if tracked.has_ended]
        return iter([*running, *sorted(ended, key=lambda tracked: -tracked.job.started)])

    def get(self, key: JobKey | None) -> TrackedJob | None:
        return self._jobs.get(key) if key else None

    def update(self, jobs: tuple[Job, ...], boot: str, is_alive: set[Identity], keep: JobKey | None) -> None:
        present = {(boot, job.root): job for job in jobs}
        for key, tracked in list(self._jobs.items()):
            tracked.has_ended = key not in present
            if tracked.has_ended and key[0] == boot and key[1] in is_alive:
                tracked.has_ended = False  # idle for now, or part of a larger job
                if any(key[1][0] in job.members for job in jobs):
                    del self._jobs[key]
        for key, job in present.items():
            if key in self._jobs:
                self._jobs[key].see(job)
            else:
                peers = (each.group for each in self if not each.has_ended and _script(each.job) == _script(job))
                self._jobs[key] = TrackedJob(job, boot, next(peers, f"{job.title} {job.root}"))
        live_groups = {tracked.group for tracked in self if not tracked.has_ended}
        ended = [each for each in self if each.has_ended and each.key != keep and each.group not in live_groups]
        for tracked in [*ended[_MOST_ENDED:], *(each for each in ended[:_MOST_ENDED] if not each.files)]:
            del self._jobs[tracked.key]

    def forget(self, key: JobKey) -> None:
        self._jobs.pop(key, None)

    def to_remember(self) -> list[dict[str, Any]]:
        return [
            {"boot": each.boot, "root": list(each.job.root), "group": each.group, "files": list(each.files)}
            | {"title": each.job.title, "command": each.job.command, "started": each.job.started, "cwd": each.job.cwd}
            | {"outputs": list(each.job.outputs), "last_sample": each.last_sample, "written": each.written}
            for each in self
            if each.files
        ]


def _series(path: str) -> str:
    """What part-0.jsonl and part-1.jsonl share. Another epoch or seed is another run, with the same ids."""
    folder, name = os.path.split(path)
    return path if _ANOTHER_PASS.search(name) else os.path.join(folder, re.sub(r"\d+", "#", name))


def _script(job: Job) -> str:
    """Its path, since every project has a run_inference.py of its own. A module or a program has only its name."""
    word = next((word for word in job.command.split() if word.strip("'").endswith(job.title)), job.title).strip("'")
    return posixpath.normpath(posixpath.join(job.cwd or "", word)) if word.endswith(".py") else job.title


def _revive(remembered: list[Any]) -> Iterator[TrackedJob]:
    for each in remembered:
        with contextlib.suppress(KeyError, TypeError, ValueError):
            pid, start = each["root"]
            job = Job(
                (pid, start),
                each["title"],
                each["command"],
                float(each["started"]),
                parent=0,
                members=(),
                cwd=each["cwd"],
                outputs=tuple(each["outputs"]),
            )
            guess = Guess(tuple(each["files"]), ())
            yield TrackedJob(job, each["boot"], each["group"], True, guess, each["last_sample"], each["written"])
