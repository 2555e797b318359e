"""A job as a row of the Run tab."""

import posixpath
from collections.abc import Iterable, Iterator

from remote_agent import units
from remote_agent.diagnosis.ending import fate_of
from remote_agent.protocol.cluster import ScheduledJob
from remote_agent.protocol.processes import Job
from remote_agent.runs.jobs import TrackedJob
from tui.actions.job_words import describe_job, short_id
from tui.screens.cells import state_cell
from tui.view.host_view import HostView
from widgets.notices import GLYPHS, TONES
from widgets.row_list import Column
from widgets.spans import Cell, joined

_LONGEST_PID = 7


def columns_for(jobs: Iterable[TrackedJob]) -> tuple[Column, ...]:
    widest = max([_LONGEST_PID, *(len(short_id(each.scheduled.id)) for each in jobs if each.scheduled)])
    return Column("", widest, right=True), Column("", 10), Column("", 4, right=True, needs=44), Column("")


class JobRows:
    def __init__(self, view: HostView) -> None:
        self.view = view
        self.host = view.host

    def of(self, tracked: TrackedJob) -> list[Cell]:
        if tracked.scheduled:
            return self._scheduled_cells(tracked, tracked.scheduled)
        if tracked.has_ended:
            return self._ended_cells(tracked)
        job, host = tracked.job, self.host
        state = "paused" if host.jobs.is_paused(tracked) else "running"
        if host.connection.is_up and not host.is_live:
            state = "unknown"
        return [
            str(job.root[0]),
            state_cell(state),
            (units.duration(host.table.now - job.started), "dim"),
            joined(self._command(tracked), " "),
        ]

    def _scheduled_cells(self, tracked: TrackedJob, job: ScheduledJob) -> list[Cell]:
        run, now = self.view.live.runs.of(self.host, tracked), self.host.table.now
        state = "running" if job.count("running", "ending") else "ended" if tracked.has_ended else "pending"
        if run and bool(run.verdict.ending) == tracked.has_ended:  # one that no longer counts is not judged
            state = run.verdict.state
        if not tracked.has_ended and self.host.schedule.sight(job.kind).trouble:
            state = "unknown"
        words: list[Cell] = [tracked.job.title, (describe_job(job, now), "dim")]
        if run and run.verdict.problems and not tracked.has_ended and state != "pending":
            words.insert(0, (GLYPHS[run.verdict.problems[0].level], TONES[run.verdict.problems[0].level]))
        if guard := self.host.guard_of(tracked):
            words.insert(-1, ("guard is blind", "unseen") if guard.blind else ("guarded", "good"))
        age = "" if tracked.has_ended else units.duration(now - tracked.job.started)
        return [(short_id(job.id), "accent"), state_cell(state), (age, "dim"), joined(words, " ")]

    def _ended_cells(self, tracked: TrackedJob) -> list[Cell]:
        run = self.view.live.runs.of(self.host, tracked)
        state, cause, *_ = fate_of(self.host.ended(tracked), is_server=bool(tracked.job.server))
        if run and run.verdict.ending and len(run.own_jobs) == 1 and run.own_jobs[0].tracked is tracked:
            state = run.verdict.state  # which also weighs how much it wrote
        story = [cause] if state == "crashed" else []
        if tracked.last_sample:
            story.append(f"last sample {units.clock(tracked.last_sample)}")
        if tracked.written is not None:
            story.append(f"{tracked.written:,} written")
        command = joined([tracked.job.title, (", ".join(story), "bad" if state == "crashed" else "dim")])
        return [(str(tracked.job.root[0]), "dim"), state_cell(state), "", command]

    def _command(self, tracked: TrackedJob) -> Iterator[Cell]:
        job, run = tracked.job, self.view.live.runs.of(self.host, tracked)
        if run and run.verdict.problems:
            level = run.verdict.problems[0].level
            yield (GLYPHS[level], TONES[level])
        yield job.title
        if guard := self.host.guard_of(tracked):
            yield ("guard is blind", "unseen") if guard.blind else ("guarded", "good")
        if job.owner and not self.host.login:
            yield (f"{job.owner.kind} {job.owner.id}", "accent")
        if len(job.members) > 1:
            yield (f"+{len(job.members) - 1}", "dim")
        if run and run.status and run.has_rates:
            paths = set(tracked.files)
            own = [file for file in run.status.files if file.path in paths]
            is_a_shard = len(own) < len(run.status.files)
            if is_a_shard and (rate := sum(run.rate_of(file) or 0 for file in own)):
                yield (f"{units.number(rate)}/min", "accent")
        members = [self.host.table.processes[pid] for pid in job.members if pid in self.host.table.processes]
        if cpus := [member.cpu for member in members if member.cpu is not None]:
            yield (f" {units.percent(sum(cpus))} cpu", "keyword")
        if gpu_memory := sum(self.host.gpus.memory_by_pid.get(pid, 0) for pid in job.members):
            yield (f" {units.size(gpu_memory)} gpu", "keyword")
        yield (f" {arguments_of(job)}", "dim")


def arguments_of(job: Job) -> str:
    """What follows its script. The interpreter's path may hold the same name."""
    words = job.command.split(" ")
    at = next((at for at, word in enumerate(words) if posixpath.basename(word.strip("'")) == job.title), None)
    return job.command.partition(job.title)[2].strip(" '") if at is None else " ".join(words[at + 1 :])
