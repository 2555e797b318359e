"""How a run that is being written is getting on: its start, the time left, stalls, and the disk."""

from __future__ import annotations

from typing import Iterator

from remote_agent import units
from remote_agent.diagnosis.observations import RunObservation
from remote_agent.diagnosis.problems import Problem, blind
from remote_agent.diagnosis.servers import is_generating
from remote_agent.protocol import remedies
from remote_agent.protocol.samples import RunStatus

_STALL_FACTOR = 10
_STALL_FLOOR = 30.0
_STALL_FLOOR_UNOBSERVED = 600.0
_TASK_FLOOR = 120.0  # a shared file system may show a node's writes a minute late
_NEARLY_ALL = 0.98  # of an equal share
_DISK_HORIZON = 6 * 3600
_DISK_FLOOR = 256 * 1024 * 1024
_GONE_QUIET = 60.0
_SLOWEST_START = 1800.0
_CLOCK_SLACK = 0.05


def seconds_left(status: RunStatus, remaining: int | None) -> float | None:
    records = sum(file.records for file in status.files)
    if not (status.rate and remaining and records):
        return None
    if status.now - (status.modified or status.now) > max(_GONE_QUIET, 10 * (status.usual_gap or 60 / status.rate)):
        return None  # it has ended, stalled or been paused, and its old rate promises nothing
    return 60 * remaining * status.samples / records / status.rate


def has_begun(run: RunObservation, status: RunStatus) -> bool:
    """Whether its present jobs have written anything. What a resumed run's files held before does not count."""
    started = min(writer.started for writer in run.writers)
    return any(file.samples and (file.modified or 0) >= started - _CLOCK_SLACK for file in status.files)


def starting(run: RunObservation) -> Problem:
    waited = run.now - max(max(writer.started, writer.resumed_at) for writer in run.writers)
    text = f"No sample since it started, {units.duration(waited)} ago."
    if waited > _SLOWEST_START:
        return blind(
            f"{text} Its samples cannot be checked.",
            f"It may keep them until the end, or be stuck: {remedies.SEE_THE_STACK}.",
        )
    return Problem("starting", "warning", text, "It may be loading a model or its data, or buffering its output.")


def stall(run: RunObservation, status: RunStatus) -> Iterator[Problem]:
    modified, gap = status.modified, run.usual_gap or status.usual_gap
    if modified is None or status.progress is not None or any(writer.is_paused for writer in run.writers):
        return
    if run.progress.remaining == 0:  # it has written everything, and may be scoring or uploading
        return
    started = min(writer.started for writer in run.writers)
    since = max(modified, started, *(writer.resumed_at for writer in run.writers))
    quiet = status.now - since
    if gap is not None:
        usual, floor = gap, _STALL_FLOOR
    elif status.samples and modified > started:
        # An average says little of a writer that buffers, so it must be exceeded by far more.
        usual, floor = (modified - started) / status.samples, _STALL_FLOOR_UNOBSERVED
    else:
        return
    if quiet <= max(floor, _STALL_FACTOR * usual):
        return
    silence = f"No new sample for {units.duration(quiet)}"
    if excuse := _excuse(run, status, quiet):
        cure = "Answers may be long or looping, or the job may be buffering its output."
        yield Problem("stalled", "warning", f"{silence}, but {excuse}.", cure, since)
    else:
        cure = "Look at the job's own output, its stack and its server (l, S and 5 in the console)."
        text = f"The job has stalled. {silence}; one usually comes within {units.duration(max(1, usual))}."
        yield Problem("stalled", "alarm", text, cure, since, brief=text)


def stalled_tasks(run: RunObservation, status: RunStatus) -> Iterator[Problem]:
    """Those of an array that have fallen silent while the others write. Silence counts only up to the newest sample."""
    outputs, gap = run.queue.outputs if run.queue else (), run.usual_gap or status.usual_gap
    newest = status.modified
    if status.progress is not None or newest is None or run.progress.remaining == 0:
        return
    silent = []
    for task in outputs:
        if not task.records or task.last_sample < task.started:  # it has yet to begin
            since, patience = task.started, _SLOWEST_START
        else:
            usual = max((task.last_sample - task.started) / task.records, (gap or 0) * len(outputs))
            floor = _TASK_FLOOR if gap is not None else _STALL_FLOOR_UNOBSERVED
            since, patience = task.last_sample, max(floor, _STALL_FACTOR * usual)
        has_finished = task.share is not None and task.records >= _NEARLY_ALL * task.share
        if newest - max(since, task.resumed_at) > patience and not has_finished:
            silent.append((since, task.title))
    if silent:
        since, title = min(silent)
        more = f" So it is with {units.count(len(silent) - 1, 'more task')}." if silent[1:] else ""
        text = f"{title} has written nothing for {units.duration(status.now - since)}, while other tasks write."
        yield Problem("stalled", "warning", text + more, "Look at that task's log and its node.", since, brief=text)


def _excuse(run: RunObservation, status: RunStatus, quiet: float) -> str | None:
    if is_generating(run):
        return "the server is still generating"
    bars = [log.status.bar for log in run.logs if log.status and log.status.bar]
    if any(status.now - bar.moved_at < _STALL_FLOOR / 2 for bar in bars):
        return "its progress bar still moves"
    if any(status.now - (writer.buffered_at or 0) < _STALL_FLOOR for writer in run.writers):
        return "its tool is still gathering samples for its next write"
    if any(status.now - writer.held_at < _STALL_FLOOR for writer in run.writers):
        return "one of its processes is paused, or just was"
    if quiet > _STALL_FLOOR_UNOBSERVED:
        return None
    newest = max(status.files, key=lambda file: file.modified or 0)
    if not newest.samples or any(writer.has_closed_files for writer in run.writers):
        return "it seems to be between two files"
    if run.progress.is_at_a_tail:
        return "it is at the end of a dataset, where answers take longest"
    return None


def disk(run: RunObservation, status: RunStatus) -> Iterator[Problem]:
    free = status.disk_free
    if free is None:
        return
    horizon: float = _DISK_HORIZON
    if run.progress.remaining is not None and status.rate:
        horizon = 60 * run.progress.remaining / status.rate
    full_in = 60 * free / status.byte_rate if status.byte_rate else float("inf")
    if full_in < horizon:
        text = f"The disk will be full in {units.duration(full_in)}: {units.size(free)} is free."
    elif free < _DISK_FLOOR:
        text = f"The disk is nearly full: {units.size(free)} is free."
    else:
        return
    yield Problem("disk", "warning", text, "Free some space, or pause the job until you can.")
