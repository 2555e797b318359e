"""One run, gathered for the judge. Its jobs may be on any hosts, and its files are read through one."""

from __future__ import annotations

from collections import deque

from remote_agent.diagnosis.failures import error_rows, skipped
from remote_agent.diagnosis.files import finish_reasons
from remote_agent.diagnosis.judge import judge_run
from remote_agent.diagnosis.observations import Log, RunObservation, ServerFacts
from remote_agent.diagnosis.problems import Verdict
from remote_agent.diagnosis.progress import seconds_left
from remote_agent.live.allocation import Allocation
from remote_agent.live.feed import Feed
from remote_agent.live.host import LiveHost
from remote_agent.live.logs import request_for
from remote_agent.live.run_job import RunJob, observe_server, writer_of
from remote_agent.live.servers import ServerState
from remote_agent.live.story import Story
from remote_agent.live.unattended import Unattended
from remote_agent.protocol.gpus import Gpu
from remote_agent.protocol.logs import Bar
from remote_agent.protocol.samples import FileStatus, RunSpec, RunStatus
from remote_agent.runs.datasets import Progress, by_bar_alone, reckon
from remote_agent.runs.jobs import TrackedJob
from remote_agent.storage.memory import RunSettings

_AT_A_STANDSTILL = ("stalled", "server-hung", "server-down")  # the rate until then promises nothing
_RATE_OVER = 60.0


class LiveRun:
    def __init__(self, host: LiveHost, spec: RunSpec, story: Story) -> None:
        self.id = spec.id
        self.host = host
        self.spec = spec  # it has no paths if the job calls a model, and its samples cannot be found
        self.story = story
        self.feed: Feed[RunStatus] = Feed()
        self.read_as: RunSpec | None = None  # what the feed's value is a reading of
        self.jobs: list[RunJob] = []
        self.allocation: Allocation | None = None  # for a scheduler's job, whose stand-in is then its only job
        self.unattended = Unattended(host)
        self.muted: tuple[str, ...] = ()
        self.settings = RunSettings()
        self.name = ""  # of the file being written, with enough of its path to tell it from the host's others
        self.over_limit: int | None = None  # the number of runs watched at once, if that is why this one is not
        self.progress = Progress()
        self.failed = 0  # requests, by its rows, its error files or its log
        self.verdict = Verdict()
        self.finish_reasons: dict[str, int] = {}  # at its servers
        self.server_facts = ServerFacts()
        self._has_had_samples = False
        self._bar_steps: deque[tuple[float, int]] = deque()  # when it stood where, for a run with no file

    @property
    def status(self) -> RunStatus | None:
        return self.feed.value

    @property
    def given_total(self) -> int | None:
        return self.settings.total or self.host.options.total

    @property
    def is_fresh(self) -> bool:
        return self.host.as_linked(self.feed.sight).is_fresh and not self.over_limit

    @property
    def is_running(self) -> bool:
        return any(not job.tracked.has_ended for job in self.jobs)

    @property
    def own_jobs(self) -> list[RunJob]:
        """Without those whose work a later one of them has taken over."""
        return [job for job in self.jobs if not job.tracked.is_taken_over] or self.jobs

    @property
    def is_taken_over(self) -> bool:
        return bool(self.jobs) and all(job.tracked.is_taken_over for job in self.jobs)

    @property
    def has_lost_its_files(self) -> bool:
        """They were deleted under its jobs, so what is written now cannot be counted."""
        files = self.status.files if self.status else ()
        return any(job.tracked.lost for job in self.jobs) and all(file.is_missing for file in files)

    @property
    def title(self) -> str:
        return self.own_jobs[0].tracked.job.title if self.jobs else self.name

    @property
    def paths(self) -> set[str]:
        """Those that it was asked for by, and the files that they have turned out to mean."""
        files = self.status.files if self.status else ()
        return {*self.spec.paths, *(file.path for file in files)}

    @property
    def records(self) -> int | None:
        """Unknown until the forward pass has ended."""
        return None if self.status is None or self.status.progress is not None else self.progress.records

    @property
    def rate(self) -> float | None:
        """Samples a minute. An old reading says nothing of the present rate, and an ended run has none."""
        rate = self._rate_of_rows() if self.progress.counted is None else self._rate_of_bar()
        return 0.0 if rate and self.verdict.state == "paused" else rate

    def rate_of(self, file: FileStatus) -> float | None:
        """The same for one of its files, whose jobs may be paused or over while the others go on."""
        if not self.has_rates:
            return None
        return 0.0 if file.rate and (self.verdict.state == "paused" or self._is_halted(file)) else file.rate

    @property
    def has_rates(self) -> bool:
        """Those of its files are current."""
        return self.is_fresh and (self.is_running or not self.jobs)

    def _is_halted(self, file: FileStatus) -> bool:
        writers = [job for job in self.jobs if file.path in job.tracked.files]
        return bool(writers) and all(tracked.has_ended or host.jobs.is_paused(tracked) for host, tracked in writers)

    def _rate_of_rows(self) -> float | None:
        return self.status.rate if self.status and self.has_rates else None

    def _rate_of_bar(self) -> float | None:
        if len(self._bar_steps) < 2 or not self.host.as_linked(self.host.table.feed.sight).is_fresh:
            return None
        (began, first), (moved_at, last) = self._bar_steps[0], self._bar_steps[-1]
        is_quiet = self.host.table.now - moved_at > _RATE_OVER
        return 60 * (last - first) / ((self.host.table.now if is_quiet else moved_at) - began)

    @property
    def seconds_left(self) -> float | None:
        if any(problem.code in _AT_A_STANDSTILL and problem.level == "alarm" for problem in self.verdict.problems):
            return None
        if self.progress.counted is not None and self.verdict.state == "running":
            return 60 * self.progress.remaining / self.rate if self.rate and self.progress.remaining else None
        if self.status is None or not self.rate or self.verdict.state != "running" or self.records is None:
            return None
        return seconds_left(self.status, self.progress.remaining)

    @property
    def log_names(self) -> list[str]:
        if not self.jobs:
            return list(filter(None, [self.unattended.log_path]))
        jobs = []
        if self.allocation:
            jobs = [*self.allocation.logging, *(job.tracked for job in self.allocation.far_drivers)]
        requests = filter(None, map(request_for, jobs or [job.tracked for job in self.own_jobs]))
        names: list[str] = []
        for request in requests:
            names += [*request.paths, *([f"tmux pane {request.pane.id}"] if request.pane else [])]
        return list(dict.fromkeys(names))

    @property
    def logging(self) -> list[TrackedJob]:
        """The jobs whose output is followed."""
        if self.allocation:
            return self.allocation.logging
        return [job.tracked for job in self.jobs if not job.tracked.has_ended]

    @property
    def subjects(self) -> list[TrackedJob | tuple[str, ...]]:
        """What is surveyed for it."""
        if self.jobs:
            return [job.tracked for job in self.own_jobs if job.tracked.files]
        return [tuple(file.path for file in self.status.files)] if self.status else []

    @property
    def servers(self) -> list[ServerState]:
        if self.allocation:
            return [server for _, server in self.allocation.servers]
        return self.host.servers.needed_by(call for job in self.own_jobs for call in job.tracked.job.calls)

    @property
    def gpus(self) -> tuple[Gpu, ...]:
        """That its jobs or its servers hold. A GPU that has failed no longer says, and so is taken to be among them."""
        if self.allocation:
            return self.allocation.gpus
        roots = {server.root for server in self.servers} | {job.tracked.job.root for job in self.jobs}
        held = self.host.gpus_held_by(roots)
        return (*held, *(gpu for gpu in self.host.gpus.present if gpu.error and gpu not in held))

    def judge(self) -> None:
        self._has_had_samples |= bool(self.status and self.status.rows)
        logs = self._logs()
        self._reckon(logs)
        observation = self._observe_allocation(self.allocation, logs) if self.allocation else self._observe(logs)
        self.finish_reasons, self.server_facts = finish_reasons(observation), observation.server
        self.story.note_figures(observation)
        self.verdict = judge_run(observation._replace(trend=self.story.trend, usual_gap=self.story.usual_gap))
        self.story.note_verdict(observation, self.verdict, [job.tracked for job in self.jobs])

    def _reckon(self, logs: tuple[Log, ...]) -> None:
        status, read = self.status, [log.status for log in logs if log.status]
        files = status.files if status and status.progress is None else ()
        left_out = skipped(status, read)
        bars = [log.bar for log in read if log.bar]
        step = self.story.rows_a_step(bars, sum(file.records for file in files)) if files else None
        pairings = self.host.surveys.pairings(self.subjects)
        progress = reckon(files, pairings, self.given_total, bars, left_out, step)
        if not self.spec.paths:
            progress = by_bar_alone(bars, self.given_total, self.is_running)
            self._note_bars(bars)
        if self.allocation:
            progress = self.allocation.for_every_task(progress, pairings, bars)
        are_gone = bool(self.jobs and files) and not self.is_running and all(file.is_missing for file in files)
        if self.is_taken_over or are_gone or self.has_lost_its_files:  # its files no longer say what it wrote
            written = sum(job.tracked.written or 0 for job in self.jobs)
            own = progress.datasets[:1] and (progress.datasets[0]._replace(samples=written, records=written),)
            progress = progress._replace(datasets=own)
        self.progress, self.failed = progress, left_out + (0 if self.is_taken_over else error_rows(status))

    def _note_bars(self, bars: list[Bar]) -> None:
        steps, moved_at, done = (
            self._bar_steps,
            max((bar.moved_at for bar in bars), default=0),
            sum(bar.done for bar in bars),
        )
        if steps and done < steps[-1][1]:  # it is another bar
            steps.clear()
        if bars and (not steps or (done > steps[-1][1] and moved_at > steps[-1][0])):
            steps.append((moved_at, done))
        while len(steps) > 2 and moved_at - steps[0][0] > _RATE_OVER:
            steps.popleft()

    def _logs(self) -> tuple[Log, ...]:
        if self.allocation:
            return self.allocation.logs()
        if not self.jobs:
            return (self.unattended.log,) if self.unattended.log else ()
        logs: dict[object, Log] = {}
        for host, tracked in self.own_jobs:  # those that run come first
            feed, job = host.logs.feed_of(tracked), tracked.job
            if feed:
                log = Log(job.title, feed.value, host.as_linked(feed.sight), bool(tracked.named_log))
                logs.setdefault((job.outputs, job.pane), log)
            elif tracked.log:
                logs.setdefault((job.outputs, job.pane), Log(job.title, tracked.log, is_named=bool(tracked.named_log)))
        return tuple(logs.values())

    def _observe(self, logs: tuple[Log, ...]) -> RunObservation:
        host, jobs, servers, files = self.host, self.own_jobs, self.servers, self._observe_files(logs)
        ended = [job.host.ended(job.tracked) for job in jobs if job.tracked.has_ended]
        is_surveyed = files.is_surveyed and all(job.host.jobs.is_settled(job.tracked) for job in jobs)
        if not jobs and self.status:
            is_surveyed &= self.unattended.is_read
            ended += filter(None, [self.unattended.ended(self.status, self.progress.total is not None)])
        calls = [call for job in jobs if not job.tracked.has_ended for call in job.tracked.job.calls]
        blamed = host.servers.called_by(call for job in jobs for call in job.tracked.job.calls)
        return files._replace(
            writers=tuple(writer_of(job) for job in jobs if not job.tracked.has_ended),
            server=blamed.facts if blamed else ServerFacts(),
            ended=tuple(ended),
            servers=tuple(observe_server(host, server, self.jobs) for server in servers),
            gpu_sight=host.gpus.feed.sight,
            is_surveyed=is_surveyed and host.servers.has_asked(calls),
        )

    def _observe_allocation(self, allocation: Allocation, logs: tuple[Log, ...]) -> RunObservation:
        files, servers = self._observe_files(logs), allocation.servers
        return files._replace(
            writers=allocation.writers(),
            server=servers[0][1].facts if servers else ServerFacts(),
            ended=allocation.ended(),
            servers=tuple(observe_server(host, server, allocation.members) for host, server in servers),
            gpu_sight=allocation.gpu_sight,
            is_surveyed=files.is_surveyed and allocation.is_settled,
            queue=allocation.queue(self.status if self.is_fresh else None, self.progress),
        )

    def _observe_files(self, logs: tuple[Log, ...]) -> RunObservation:
        """All that does not depend on where its jobs run."""
        host = self.host
        is_surveyed = host.surveys.are_done(self.subjects) and host.table.has_arrived
        return RunObservation(
            name=self.name,
            status=self.status,
            sight=host.as_linked(self.feed.sight) if self.spec.paths else host.as_linked(host.table.feed.sight),
            progress=self.progress,
            muted=self.muted,
            rules=(self.read_as or self.spec).reading.rules,
            has_had_samples=self._has_had_samples,
            over_limit=self.over_limit,
            now=host.table.now,
            logs=logs,
            gpus=self.gpus,
            has_files=bool(self.spec.paths),
            is_taken_over=self.is_taken_over,
            is_surveyed=is_surveyed and (self.read_as == self.spec or not self.spec.paths),
        )
