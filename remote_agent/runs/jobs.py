"""The jobs of a host, including those that have ended."""

from __future__ import annotations

import posixpath
import re
import zlib
from dataclasses import dataclass, replace
from typing import Callable, Iterable, Iterator, NamedTuple, Tuple

from remote_agent.protocol.cluster import ScheduledJob
from remote_agent.protocol.datasets import Guess, GuessFiles, LostFile, Rival
from remote_agent.protocol.logs import LogStatus
from remote_agent.protocol.processes import Identity, Job
from remote_agent.protocol.samples import FileStatus
from remote_agent.runs.shards import covers, is_glob, overlap

JobKey = Tuple[str, Identity]  # an identity means something only within its boot
_MOST_ENDED = 12
_MOST_ENDED_LATELY = 64  # whose files no other has taken over: each may be a crash that nobody has seen yet
COUNTS_FOR = 24 * 3600.0  # seconds after its end
_MOST_EARLIER = 1000
_MOST_FORMER = 16
_THROUGH_A_PROCESS = re.compile(r"/proc/(\d+)/")
_HABIT = 5
_START_SLACK = 2.0  # seconds by which a start time can be off


def run_id(*origin: str) -> str:
    """The same for as long as the run is known, whatever jobs and files it gains."""
    return f"{zlib.crc32(ascii(origin).encode()):08x}"


class End(NamedTuple):
    """The evidence of how a job ended, which is fetched once and then kept."""

    at: float = 0.0  # the last sign of life
    stopped_by: str | None = None  # through andon
    code: int | None = None
    signal: int | None = None
    had_oom_kill: bool = False
    fatal: str | None = None
    is_uncaught: bool = False
    last_error: str | None = None
    logged_at: float | None = None
    was_interrupted: bool = False
    says_done: bool = False
    late_error: str | None = None
    failed_at_owner: str | None = None  # in words
    cancelled_at: str | None = None  # the name of the scheduler

    @property
    def is_unexplained(self) -> bool:
        """Only a log could say more."""
        is_told = self.stopped_by or self.failed_at_owner or self.cancelled_at or self.had_oom_kill
        return self.code is None and self.signal is None and not is_told


@dataclass(eq=False)
class TrackedJob:
    job: Job
    boot: str
    group: str  # shared by jobs that ran the same script at the same time: the shards of one run
    has_ended: bool = False
    guess: Guess | None = None
    last_sample: float | None = None
    written: int | None = None
    resumed_at: float = 0.0
    held_at: float = 0.0  # when one of its processes was last seen paused
    earlier: tuple[str, ...] = ()  # sample files that it has written and left
    former: tuple[str, ...] = ()  # the names that its files had before they were renamed
    seen_at: float = 0.0
    gone_by: float | None = None  # when it was first found to have ended
    end: End | None = None
    named_log: str | None = None  # by the user
    log: LogStatus | None = None  # the last reading
    is_taken_over: bool = False  # a later job writes one of its files
    is_client: bool = False  # it calls a model
    held_for: int = 0  # the most looks in a row at which it held a file open
    closed_at: float | None = None  # when it was first seen to hold none, after holding one
    scheduled: ScheduledJob | None = None  # it then stands for all of that, and is no process
    _holding: int = 0
    _fell_at: float | None = None  # when its files were first written with fewer rows than it had

    @property
    def key(self) -> JobKey:
        return (self.boot, self.job.root)

    @property
    def current_files(self) -> tuple[str, ...]:
        return self.guess.outputs if self.guess and self._is_guess_current else self.job.writes

    @property
    def open_files(self) -> tuple[str, ...]:
        return self.guess.held if self.guess and self._is_guess_current else self.job.writes

    @property
    def _is_guess_current(self) -> bool:
        """A file that it has just opened counts at once, unless what it holds has been no guide to its samples."""
        guess, writes = self.guess, self.job.writes
        if guess is None:
            return False
        is_no_guide = bool(guess.outputs and (self.job.tool or guess.waiting or any(map(is_glob, guess.outputs))))
        return not writes or guess.writes == writes or is_no_guide

    @property
    def lost(self) -> tuple[LostFile, ...]:
        return self.guess.lost if self.guess and not self.has_ended else ()

    @property
    def files(self) -> tuple[str, ...]:
        current = self.current_files
        return (*(path for path in self.earlier if path not in current), *current)

    @property
    def is_of_note(self) -> bool:
        """It is part of a run, or a server, and so is remembered when it has ended."""
        return bool(self.files or self.is_client or (self.job.server and self.job.listens))

    @property
    def holds_by_habit(self) -> bool:
        return self.held_for >= _HABIT

    @property
    def has_closed_files(self) -> bool:
        """It let go of its files, and has written nothing since, as one that opens them for each row would have."""
        return self.closed_at is not None and (self.last_sample or 0) <= self.closed_at

    @property
    def ended_between(self) -> tuple[float, float] | None:
        last_sign = max(self.seen_at, self.last_sample or 0, self.end.at if self.end else 0)
        return (last_sign, max(last_sign, self.gone_by)) if self.has_ended and self.gone_by else None

    def came_after(self, ended: TrackedJob) -> bool:
        return self.job.started > max(ended.job.started, ended.seen_at - _START_SLACK)

    def see(self, job: Job, now: float) -> None:
        if job.holds_files or self.job.holds_files:
            self.closed_at = None if job.holds_files else now
        if job.writes != self.job.writes and (self.job.writes or not self.job.members or self.written):
            self.earlier = self.files[-_MOST_EARLIER:]
        # What an earlier agent saw it do still holds.
        calls = tuple(dict.fromkeys((*self.job.calls, *job.calls)))[-16:]
        self.job = replace(
            job,
            calls=calls,
            wrapper=job.wrapper or self.job.wrapper,
            listens=job.listens or self.job.listens,
            reads=job.reads or self.job.reads,
            oom_count=self.job.oom_count or job.oom_count,
            tool=job.tool or self.job.tool,
            owner=job.owner or self.job.owner,
        )
        self._holding = self._holding + 1 if job.holds_files else 0
        self.held_for = max(self.held_for, self._holding)

    def take_guess(self, guess: Guess) -> None:
        """A job that opens its file for each row moves on to its next dataset like any other."""
        renamed, streams = dict(guess.renamed), list(filter(is_glob, guess.outputs))
        if not set(guess.dropped).isdisjoint(self.files):
            self.last_sample = None  # it may have been that of a file that is not its own
        had = self.files if self.written or self.job.writes else self.earlier
        kept = (renamed.get(path, path) for path in had)
        kept = (path for path in kept if path not in guess.dropped and not any(overlap(each, path) for each in streams))
        self.earlier = tuple(dict.fromkeys(kept))[-_MOST_EARLIER:]
        self.former = tuple(dict.fromkeys((*self.former, *renamed)))[-_MOST_FORMER:]
        self.guess = guess

    def own_among(self, files: list[FileStatus]) -> list[FileStatus]:
        paths, streams = set(self.files), list(filter(is_glob, self.files))
        return [file for file in files if file.path in paths or any(covers(each, file.path) for each in streams)]

    def claims_against(self, other: TrackedJob) -> tuple[str, ...]:
        """The files that are surely its own, and so not the other's. A job that follows it may take them over."""
        if self.has_ended:
            return () if other.came_after(self) or not other.has_ended else self.files
        guess = self.guess or Guess((), ())
        is_sure = self.job.tool or guess.held
        return (*self.job.writes, *guess.waiting, *(self.files if is_sure else guess.proven))

    def as_rival_of(self, other: TrackedJob) -> Rival | None:
        """Where it could have written a file while the other ran."""
        job, guess = self.job, self.guess
        if self.has_ended:
            has_overlapped = max(self.seen_at, self.last_sample or 0) > other.job.started + _START_SLACK
            return Rival((), self.files) if has_overlapped and self.group != other.group else None
        if guess and (job.tool or guess.held):  # its files are known
            return None
        named = () if self.group == other.group else guess.expected if guess else job.mentions
        return Rival(job.members, named, job.cwd)

    def leave_reused(self, has_started_since: Callable[[int, float], bool]) -> None:
        """A container's file is read through a process. Once another has that PID, the path leads to another file."""
        through = ((path, _THROUGH_A_PROCESS.match(path)) for path in self.files)
        reused = tuple(path for path, pid in through if pid and has_started_since(int(pid[1]), self.seen_at))
        if reused:
            guess = self.guess or Guess((), ())
            outputs = tuple(path for path in self.current_files if path not in reused)
            self.take_guess(Guess(outputs, guess.inputs, self.job.writes, dropped=reused))
            self.is_client = True

    def count(self, own: list[FileStatus]) -> None:
        """What is written after it is known to have ended is another job's, even before that one is found."""
        is_another = self.gone_by is not None and any((file.modified or 0) > self.gone_by for file in own)
        if own and not (self.is_taken_over or (is_another and self.written is not None)):
            written = sum(file.records for file in own)
            last_sample = max((file.modified for file in own if file.modified), default=None)
            if written >= (self.written or 0) or self._has_begun_again(last_sample):
                self.written, self.last_sample, self._fell_at = written, last_sample, None

    def _has_begun_again(self, last_sample: float | None) -> bool:
        """Otherwise it has fewer rows because a file was moved away, or because the next job has emptied one."""
        if self.last_sample is None:
            return True
        if last_sample and last_sample > self.last_sample:
            self._fell_at = self._fell_at or last_sample
        return self._fell_at is not None and self.seen_at > self._fell_at

    @property
    def inputs(self) -> tuple[str, ...]:
        read = self.job.reads or (self.guess.inputs if self.guess else ())
        return tuple(path for path in read if path not in self.files)


class JobList:
    def __init__(self, remembered: Iterable[TrackedJob] = ()) -> None:
        self._jobs = {tracked.key: tracked for tracked in remembered}

    def __iter__(self) -> Iterator[TrackedJob]:
        """Those still running first, oldest first."""
        running = [tracked for tracked in self._jobs.values() if not tracked.has_ended]
        ended = [tracked for tracked in self._jobs.values() if tracked.has_ended]
        return iter([*running, *sorted(ended, key=lambda tracked: -tracked.job.started)])

    def get(self, key: JobKey | None) -> TrackedJob | None:
        return self._jobs.get(key) if key else None

    def adopt(self, remembered: Iterable[TrackedJob]) -> None:
        """From another witness, whose word stands on each end that it saw from nearer."""
        for theirs in remembered:
            own = self._jobs.get(theirs.key)
            if own is None or (theirs.end and theirs.seen_at > own.seen_at):
                theirs.group = (own or theirs).group
                self._jobs[theirs.key] = theirs

    def update(
        self, jobs: tuple[Job, ...], boot: str, is_alive: set[Identity], keep: JobKey | None, now: float
    ) -> None:
        present = {(boot, job.root): job for job in jobs}
        for key, tracked in list(self._jobs.items()):
            tracked.has_ended = key not in present
            if tracked.has_ended and key[0] == boot and key[1] in is_alive:
                tracked.has_ended = False  # idle for now, or part of a larger job
                if any(key[1][0] in job.members for job in jobs):
                    del self._jobs[key]
        for key, job in present.items():
            if key in self._jobs:
                self._jobs[key].see(job, now)
                self._jobs[key].end = self._jobs[key].gone_by = None
            else:
                peers = (each.group for each in self if not each.has_ended and script_of(each.job) == script_of(job))
                self._jobs[key] = TrackedJob(job, boot, next(peers, f"{job.title} {job.root}"))
        self._note_takeovers()
        live_groups = {tracked.group for tracked in self if not tracked.has_ended}
        ended = [each for each in self if each.has_ended and each.key != keep and each.group not in live_groups]
        addresses = {address for each in self if not each.has_ended for address in each.job.listens}
        kept = 0
        for tracked in ended:
            is_replaced_server = tracked.job.server and not addresses.isdisjoint(tracked.job.listens)
            still_counts = not tracked.is_taken_over and now - tracked.seen_at < COUNTS_FOR
            has_room = kept < (_MOST_ENDED_LATELY if still_counts else _MOST_ENDED)
            if has_room and tracked.is_of_note and not is_replaced_server:
                kept += 1
            else:
                del self._jobs[tracked.key]

    def _note_takeovers(self) -> None:
        for old in self._jobs.values():
            if old.has_ended and not old.is_taken_over:
                later = (each for each in self._jobs.values() if each.came_after(old))
                old.is_taken_over = any(not {*old.files, *old.former}.isdisjoint(each.files) for each in later)

    def question_about(self, tracked: TrackedJob, may_look_far: bool) -> GuessFiles:
        others = [each for each in self if each is not tracked and not each.job.server]
        return GuessFiles(
            job=tracked.job,
            before=tracked.guess or Guess((), ()),
            files=tracked.files,
            former=tracked.former,
            taken=tuple(path for other in others for path in other.claims_against(tracked)),
            rivals=tuple(filter(None, (other.as_rival_of(tracked) for other in others))),
            is_client=tracked.is_client,
            holds_by_habit=tracked.holds_by_habit,
            may_look_far=may_look_far,
            ended_at=(tracked.end.at or tracked.job.started) if tracked.has_ended and tracked.end else None,
        )

    def forget(self, key: JobKey) -> None:
        self._jobs.pop(key, None)


def script_of(job: Job) -> str:
    """Its path, since every project has a run_inference.py of its own. A module or a program has only its name."""
    word = next((word for word in job.command.split() if word.strip("'").endswith(job.title)), job.title).strip("'")
    return posixpath.normpath(posixpath.join(job.cwd or "", word)) if word.endswith(".py") else job.title
