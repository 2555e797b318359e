"""A scheduler's job as one run: its tasks, their processes on any nodes, and what the judge is told of them."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from dataclasses import replace
from typing import Iterator, NamedTuple, Sequence

from remote_agent.diagnosis.ending import fate_of
from remote_agent.diagnosis.observations import Ended, Log, Queue, Shortage, TaskOutput, Writer
from remote_agent.diagnosis.progress import seconds_left
from remote_agent.diagnosis.sight import Sight
from remote_agent.live.host import LiveHost
from remote_agent.live.run_job import RunJob, writer_of
from remote_agent.live.servers import ServerState
from remote_agent.live.task_ends import TaskEndings
from remote_agent.live.task_files import TaskFiles
from remote_agent.protocol import remedies
from remote_agent.protocol.cluster import MOST_AGENTS, Task
from remote_agent.protocol.datasets import Pairing
from remote_agent.protocol.gpus import Gpu
from remote_agent.protocol.logs import Bar
from remote_agent.protocol.processes import Job
from remote_agent.protocol.samples import RunStatus
from remote_agent.runs.datasets import BAR, Progress
from remote_agent.runs.jobs import TrackedJob
from remote_agent.runs.scheduled import Scheduled
from remote_agent.runs.tasks import counts_of, state_of
from remote_agent.storage.actions import ActionFile

_MOST_OF_A_FATE = 3
_STILL_STARTING = 120.0
_LAST_NUMBER = re.compile(r"(\d+)\D*$")


class Post(NamedTuple):
    """One node of a running task."""

    task: Task
    node: str
    host: LiveHost | None = None  # whose processes are current
    why_not: str | None = None  # None with no host while an agent is on its way
    is_over_the_limit: bool = False


class Allocation:
    def __init__(self, host: LiveHost, scheduled: Scheduled, history: ActionFile) -> None:
        self.host = host
        self.scheduled = scheduled
        self.tracked = scheduled.tracked
        self.files = TaskFiles(host, scheduled)
        self.endings = TaskEndings(host, scheduled, history)
        self.posts: list[Post] = []
        self.members: list[RunJob] = []  # every job of it that an agent sees
        self._clients: dict[str, list[RunJob]] = {}  # by the id of each task
        self._logging: dict[tuple[str, float | None], TrackedJob] = {}
        self._ended: tuple[object, tuple[Ended, ...]] = (None, ())

    @property
    def is_a_run(self) -> bool:
        """One that is not known to be something else is. One whose files only its nodes can read is a run there."""
        if self.host.options.job:
            return True
        if self.scheduled.first_start is None:
            return not self.tracked.has_ended
        if self.files.unshared and not self.tracked.files and any(self._clients.values()):
            return False
        is_unseen = self.scheduled.job.kind == "slurm" and not any(post.host for post in self.posts)
        return self.scheduled.is_a_run or (not self.tracked.has_ended and is_unseen and self.is_settled)

    @property
    def is_settled(self) -> bool:
        """Each of its nodes has been heard from, or is known not to answer."""
        hosts = {post.host for post in self.posts if post.host}
        calls = [(job.host, job.tracked.job.calls) for job in self.members if not job.tracked.has_ended]
        return (
            all(post.host or post.why_not for post in self.posts)
            and all(host.jobs.are_searched for host in hosts)
            and all(host.servers.has_asked(own) for host, own in calls)
            and self.files.is_settled
        )

    def takes_in(self, tracked: TrackedJob) -> bool:
        return self.files.unshared.isdisjoint(tracked.files) or bool(self.tracked.files)

    def see(self, posts: list[Post], members: list[tuple[Task, RunJob]]) -> None:
        self.posts, self.members, self._clients = posts, [job for _, job in members], {}
        for task, job in members:
            tracked = job.tracked
            is_a_driver = tracked.job.owner is not None and tracked.job.owner.part == "driver"
            if tracked.files or job.host.is_a_client(tracked) or is_a_driver:
                self._clients.setdefault(task.id, []).append(job)
                self.scheduled.is_a_run |= bool(tracked.files or tracked.is_client)
                self.files.see(task, tracked)
        for task_id, clients in self._clients.items():
            if task_id not in self.scheduled.ends:
                latest = max((job.tracked for job in clients), key=lambda each: (_has_crashed(each), each.job.started))
                self.endings.clients[task_id] = latest
                self.scheduled.learn_from(latest.job)
        if not self.tracked.has_ended:
            self.tracked.seen_at = self.host.table.now
        elif self.tracked.seen_at and self.scheduled.job.count("failed"):
            lasted = (self.scheduled.last_end or 0) - (self.scheduled.first_start or 0)
            self.scheduled.is_a_run |= lasted < _STILL_STARTING  # it had no time to show what it was
        running = [task for task in self.scheduled.job.tasks if task.stage == "running"][:MOST_AGENTS]
        self._logging = {
            (task.id, task.started): self._logging.get((task.id, task.started)) or self._stand_in(task)
            for task in running
            if task.logs or self.host.options.log
        }
        self.endings.look_into([job.tracked for job in self.far_drivers if job.host.is_live])

    @property
    def logging(self) -> list[TrackedJob]:
        """A Ray driver that was not submitted has only the log that it was given."""
        own = (job.tracked for job in self.members if job.host is self.host and not job.tracked.has_ended)
        return list(self._logging.values()) or [each for each in own if each in self.endings.clients.values()]

    @property
    def far_drivers(self) -> list[RunJob]:
        """Of a Ray job, on another of the hosts given. Only that host can read their output."""
        if self._logging or self.scheduled.job.kind != "ray":
            return []
        far = (
            job for job in self.members if job.host is not self.host and job.tracked in self.endings.clients.values()
        )
        return [job for job in far if job.tracked.end is None]

    def _stand_in(self, task: Task) -> TrackedJob:
        named = self.host.options.log if self.host.options.job else None
        job = Job((0, 0), self._title_of(task), "", task.started or 0.0, 0, (), outputs=task.logs)
        return TrackedJob(job, self.tracked.boot, self.tracked.group, named_log=named)

    def _title_of(self, task: Task) -> str:
        return f"{self.tracked.job.title} ({task.id})"

    def logs(self) -> tuple[Log, ...]:
        jobs = (*(RunJob(self.host, each) for each in self.logging), *self.far_drivers)
        feeds = {feed: job for job in jobs if (feed := job.host.logs.feed_of(job.tracked))}
        going = (
            Log(job.tracked.job.title, feed.value, job.host.as_linked(feed.sight), bool(job.tracked.named_log))
            for feed, job in feeds.items()
        )
        over = (
            Log(task, replace(log, problem=None)) for task, log in self.scheduled.logs.items() if log.failed or log.bar
        )
        return (*going, *over)

    @property
    def servers(self) -> list[tuple[LiveHost, ServerState]]:
        clients = (job for own in self._clients.values() for job in own if not job.tracked.has_ended)
        found = ((job.host, server) for job in clients for server in job.host.servers.needed_by(job.tracked.job.calls))
        return list(dict.fromkeys(found))

    @property
    def gpus(self) -> tuple[Gpu, ...]:
        hosts = dict.fromkeys(job.host for job in self.members)
        roots = {host: {job.tracked.job.root for job in self.members if job.host is host} for host in hosts}
        return tuple(gpu for host in hosts for gpu in host.gpus_held_by(roots[host]))

    @property
    def gpu_sight(self) -> Sight:
        sights = (job.host.gpus.feed.sight for job in self.members)
        return next((sight for sight in sights if sight.trouble), Sight())

    def writers(self) -> tuple[Writer, ...]:
        """A task with no client in sight is taken at the scheduler's word."""
        seen: list[Writer] = []
        others: dict[bool, Writer] = {}
        watched = {post.task.id for post in self.posts if post.host}
        for task in self.scheduled.job.tasks:
            if task.stage not in ("running", "ending"):
                continue
            clients = [job for job in self._clients.get(task.id, ()) if not job.tracked.has_ended]
            if clients:
                seen += [writer_of(job)._replace(files=self._shared(job)) for job in clients]
                continue
            is_paused = task.is_paused_by_andon or task.state in ("STOPPED", "SUSPENDED")
            if is_paused or task.stage == "ending":
                self.tracked.resumed_at = self.host.table.now
            writer = Writer(
                task.started or 0.0, is_paused, self.tracked.resumed_at, has_closed_files=task.id in watched
            )
            others[is_paused] = min(writer, others.get(is_paused, writer), key=lambda each: each.started)
        if any(writer.is_paused for writer in seen):  # a task that is between two clients is paused with the rest
            others = {key: each for key, each in others.items() if key or not each.has_closed_files}
        if self.scheduled.job.kind == "ray" and self.tracked.files:  # a driver cannot tell its blocks from others'
            seen = [each._replace(search_note=None) for each in seen]
        return (*seen, *(each._replace(search_note=self.files.note) for each in others.values()))

    def _shared(self, job: RunJob) -> tuple[str, ...]:
        return tuple(path for path in job.tracked.open_files if path not in self.files.unshared)

    def ended(self) -> tuple[Ended, ...]:
        """A few of each fate stand for all, and the summary has the counts."""
        job, ends = self.scheduled.job, self.scheduled.ends
        if self._ended[0] != (id(job), len(ends), self.tracked.job.title):
            by_fate: dict[object, list[Ended]] = {}
            for task in sorted((task for task in job.tasks if task.is_over), key=lambda task: -(task.ends or 0)):
                ended = Ended(self._title_of(task), ends.get(task.id))
                by_fate.setdefault((ended.end is None, fate_of(ended).state), []).append(ended)
            chosen = tuple(each for own in by_fate.values() for each in own[:_MOST_OF_A_FATE])
            self._ended = ((id(job), len(ends), self.tracked.job.title), chosen)
        # A script may wait on, or go on, after its client has crashed.
        early = (
            job.host.ended(job.tracked)._replace(title=f"{job.tracked.job.title} ({task_id})")
            for task_id, own in self._clients.items()
            for job in own
            if task_id not in ends and not self.tracked.has_ended and _has_crashed(job.tracked)
        )
        return (*(each._replace(sight=self.endings.sight) for each in self._ended[1]), *early)

    @property
    def gaps(self) -> tuple[str, ...]:
        unseen = [post for post in self.posts if post.why_not and not post.is_over_the_limit]
        beyond = sum(post.is_over_the_limit for post in self.posts)
        gaps = []
        if unseen:
            nodes = list(dict.fromkeys(post.node for post in unseen))
            names = ", ".join(nodes[:4]) + (f" and {len(nodes) - 4} more" if nodes[4:] else "")
            gaps.append(
                f"No agent on {names} ({unseen[0].why_not}), so processes, GPUs and servers are not seen there."
            )
        if beyond:
            gaps.append(
                f"{beyond:,} of its nodes have no agent, and their logs are not read: the limit is {MOST_AGENTS}."
            )
        return tuple(gaps)

    def queue(self, status: RunStatus | None, progress: Progress) -> Queue:
        job = self.scheduled.job
        waiting = [task for task in job.tasks if task.stage == "pending"]
        return Queue(
            name=job.name,
            sight=Sight() if self.tracked.has_ended else self.host.as_linked(self.host.schedule.sight(job.kind)),
            counts=counts_of(job) if job.is_an_array else "",
            waiting=state_of(waiting[0]) if waiting else None,
            is_held=bool(waiting)
            and all(task.is_held for task in waiting)
            and any(task.is_paused_by_andon for task in waiting),
            has_a_client=any(job.tracked.is_client for own in self._clients.values() for job in own),
            has_an_agent=any(post.host for post in self.posts),
            gaps=self.gaps,
            unshared=tuple(sorted(self.files.unshared)),
            search=self.files.sight,
            shortage=self._shortage(status, progress) if status and progress.total else None,
            outputs=tuple(self._outputs(status, progress)) if status and job.count() > 1 else (),
        )

    def _outputs(self, status: RunStatus, progress: Progress) -> Iterator[TaskOutput]:
        """A task with no agent has the files that bear its index, if every file bears that of a task."""
        job, numbered = self.scheduled.job, defaultdict(list)
        for file in status.files:
            numbered[_last_number(file.path)].append(file)
        indexed = [(int(digits), task) for task in job.tasks if (digits := task.index)]
        are_by_task = numbered.keys() <= {index for index, _ in indexed}
        share = progress.total / job.count() if progress.total else None
        for index, task in indexed:
            if task.state != "RUNNING" or task.is_paused_by_andon or not task.started:
                continue
            files, started, resumed_at = numbered[index] if are_by_task else [], task.started, self.tracked.resumed_at
            if clients := [each.tracked for each in self._clients.get(task.id, ())]:
                if all(each.has_ended for each in clients):
                    continue
                files = [file for each in clients for file in each.own_among(list(status.files))]
                started = max(started, *(each.job.started for each in clients))
                resumed_at = max(resumed_at, *(max(each.resumed_at, each.held_at) for each in clients))
            if files and not any(file.problem for file in files):
                last_sample, records = max(file.modified or 0 for file in files), sum(file.records for file in files)
                yield TaskOutput(self._title_of(task), started, last_sample, records, share, resumed_at)

    def _shortage(self, status: RunStatus, progress: Progress) -> Shortage | None:
        """An array's tasks are taken to have equal shares."""
        job, now, shortages = self.scheduled.job, self.host.table.now, []
        limited = [task for task in job.tasks if task.stage == "running" and task.limit and task.ends]
        by_index = {_last_number(file.path): file for file in status.files} if limited and job.count() > 1 else {}
        for task in limited:
            needs = seconds_left(status, progress.remaining) if job.count() == 1 else None
            if (file := by_index.get(int(task.index or -1))) and file.rate and file.records:
                needs = (
                    60 * ((progress.total or 0) / job.count() - file.records) * file.samples / file.records / file.rate
                )
            if needs and task.ends and needs > 1.05 * (task.ends - now):
                shortages.append(Shortage(self._title_of(task), task.ends - now, needs))
        return min(shortages, key=lambda each: each.left, default=None)

    def for_every_task(self, progress: Progress, pairings: Sequence[Pairing], bars: Sequence[Bar]) -> Progress:
        """A total from the bars or the prompts of an array's tasks leaves out those that have not begun."""
        tasks, totals = self.scheduled.job.count(), [bar.total for bar in bars]
        if not progress.source.startswith(BAR):
            own = (
                each for each in pairings if each.prompts and _last_number(each.prompts) == _last_number(each.output)
            )
            totals = [each.rows for each in own if each.rows and _last_number(each.output) is not None]
        if not (progress.total and 0 < len(totals) < tasks) or progress.source == remedies.GIVEN:
            return progress
        total, source = round(sum(totals) / len(totals) * tasks), f"{progress.source}, scaled to {tasks:,} tasks"
        if total <= progress.total:
            return progress
        datasets = progress.datasets
        datasets = (datasets[0]._replace(total=total, source=source),) if len(datasets) == 1 else datasets
        return progress._replace(datasets=datasets, total=total, source=source, is_firm=False, unfinished_bar=None)


@functools.lru_cache(maxsize=4096)
def _last_number(path: str) -> int | None:
    found = _LAST_NUMBER.search("/".join(path.split("/")[-2:]))
    return int(found[1]) if found else None


def _has_crashed(tracked: TrackedJob) -> bool:
    ended = Ended(tracked.job.title, tracked.end, tracked.last_sample)
    return tracked.has_ended and not tracked.is_taken_over and fate_of(ended).state == "crashed"
