"""The verdict on a run, and the problems of a host. Green needs fresh evidence, and red needs evidence too."""

from __future__ import annotations

import os
from typing import Iterator

from remote_agent import units
from remote_agent.diagnosis import ending, progress, queues, servers
from remote_agent.diagnosis.causes import causes
from remote_agent.diagnosis.drift import drift
from remote_agent.diagnosis.failures import failing
from remote_agent.diagnosis.files import lost_files, no_files
from remote_agent.diagnosis.findings import common_findings, counted_samples, error_files
from remote_agent.diagnosis.gpus import gpu_problems, gpus_unseen, problems_of
from remote_agent.diagnosis.observations import HostObservation, RunObservation
from remote_agent.diagnosis.problems import Problem, State, Verdict, blind, worst_first
from remote_agent.diagnosis.sight import Sight
from remote_agent.diagnosis.slow import slow
from remote_agent.protocol import remedies
from remote_agent.protocol.rules import is_rule
from remote_agent.protocol.samples import RunStatus, count_flagged

_LESSER = ("gpu", "disk", "pending", "starting", "paused", "ended", "idle-gpus")  # within a level, these come last
_RECOVERS = "andon keeps trying, and recovers by itself."
_MEND_RULE = "Make the rule cheaper. In a regex, the usual cause is a repeat within a repeat, such as (a+)+."
_DEBUG_LOG = "andon doctor names the debug log, which has any traceback."


def judge_run(run: RunObservation) -> Verdict:
    problems, status = list(_unseen(run)), run.status
    sights = (run.sight, *(writer.sight for writer in run.writers), *([run.queue.sight] if run.queue else []))
    is_fresh = all(sight.is_fresh for sight in sights)
    is_read = is_fresh and run.is_surveyed and (status.progress is None if status else not run.has_files)
    is_pending = not is_read or any(job.end is None for job in run.ended)
    if run.writers:
        others = [*(log.sight for log in run.logs), *(server.sight for server in run.servers if not server.process)]
        is_pending |= not all(sight.is_fresh for sight in others)
    state: State = "running" if status and status.rate and not run.ended else "ended"
    story, seen = "", []
    if run.writers:
        state = "paused" if all(writer.is_paused for writer in run.writers) else "running"
        seen += [*lost_files(run), *ending.crashes(run), *_while_it_runs(run, state, is_fresh)]
    elif run.queue and run.queue.waiting:
        state = "paused" if run.queue.is_held else "pending"
        seen += [*ending.crashes(run), queues.waiting(run.queue)]
    elif run.ended and all(job.end for job in run.ended):
        state, story, found = ending.outcome(run)
        if is_read or run.is_taken_over or state == "crashed":  # how much it wrote is not known before
            seen += found
    if run.is_taken_over:
        return Verdict(worst_first(seen), f"{story} A later job writes its files.", False, state, story)
    if state != "running":
        seen += servers.idle_gpus(run)
    # What was found in a file stays true of it, however old the reading.
    if status:
        seen += [*common_findings(status, causes(run.server, status), run.rules), *error_files(status), *drift(status)]
    if is_read:
        seen += failing(run)
    problems += sorted((each for each in seen if each.code not in run.muted), key=lambda each: each.code in _LESSER)
    summary = f"Opening {run.name}…"
    if status:
        summary = f"{story} {_summary(run, status)}".strip() if is_fresh else f"Reading {run.name}…"
    return Verdict(worst_first(problems), summary, is_pending, state, story, bool(status and status.rows))


def _while_it_runs(run: RunObservation, state: State, is_fresh: bool) -> Iterator[Problem]:
    """Whether a job is silent or slow can be said only of the present."""
    status = run.status
    yield from (problem for gpu in run.gpus for problem in problems_of(gpu, is_used=True))
    if state == "paused":
        yield Problem("paused", "warning", "It is paused.", f"{remedies.RESUME}.")
        return
    of_servers = list(servers.server_problems(run))
    yield from of_servers
    if _lost_paths(run):  # its files no longer say how it is getting on
        return
    if status is None or not is_fresh or any(file.problem and file.path in _open_files(run) for file in status.files):
        return
    yield from progress.disk(run, status)
    yield from queues.time_limit(run.queue) if run.queue else ()
    if not progress.has_begun(run, status):
        yield progress.starting(run)
    elif not any(problem.level == "alarm" for problem in of_servers):  # which would be why
        yield from list(progress.stall(run, status)) or (*progress.stalled_tasks(run, status), *slow(run))


def judge_host(host: HostObservation) -> tuple[Problem, ...]:
    """What is wrong, or cannot be seen, apart from its runs."""
    if host.link_trouble:
        if host.processes.age is None:
            return (blind(host.link_trouble, "Nothing has been read from it yet."),)
        return (blind(host.link_trouble, "What is on screen is from before the link was lost."),)
    problems = [*_unseen_processes(host.processes), *gpu_problems(host)]
    for said, title in host.paused_by_guards:
        cure = "Mend the fault, then resume the job with p, or stop it with x."
        problems.insert(0, Problem("guard", "alarm", f"{said}. A guard paused {title}.", cure))
    for guard_id, reason in host.blind_guards:
        problems.append(blind(f"Guard {guard_id} is blind: {reason}.", "It never acts on what it has not seen."))
    if host.watch_trouble:
        cure = f"{remedies.SEE_TO_THE_WATCH}, arms it again or cancels it."
        problems.append(Problem("watch", "warning", host.watch_trouble, cure))
    if host.guard_sight.trouble:
        problems.append(blind(f"Cannot see the guards: {host.guard_sight.trouble}.", f"{_RECOVERS} {_DEBUG_LOG}"))
    for kind, sight in host.schedulers:
        problems += queues.unseen_scheduler(kind, sight)
    for title, sight in host.searches:
        if sight.trouble:
            problems.append(blind(f"Cannot look for the samples of {title}: {sight.trouble}.", _cure_for(sight)))
    return worst_first(problems)


def _unseen(run: RunObservation) -> Iterator[Problem]:
    if run.over_limit:
        text = f"{run.name} is not being checked: andon watches at most {run.over_limit} runs on a host."
        yield blind(text, "Select its job to check it.")
        return
    yield from queues.unseen(run.queue) if run.queue else ()
    if not run.has_files and run.queue and not run.queue.has_a_client and (run.writers or run.queue.waiting):
        yield from queues.without_files(run, run.queue)
    elif not run.has_files:
        yield no_files(run)
    for note in {writer.search_note for writer in run.writers if writer.search_note and run.has_files}:
        yield blind(f"{run.name} may have more files. {note}", f"{remedies.NAME_THE_SAMPLES}.")
    for log in run.logs:
        if log.status and log.status.problem and log.is_named:
            yield blind(f"Cannot read the log {log.status.problem}.", f"{remedies.CHECK_THE_LOGS_PATH}.")
        if log.sight.trouble and not run.sight.trouble:
            yield blind(f"Cannot see the output of {log.title}: {log.sight.trouble}.", _cure_for(log.sight))
    for job in run.ended:
        if job.end is None and job.sight.trouble:
            yield blind(f"Cannot see how {job.title} ended: {job.sight.trouble}.", _cure_for(job.sight))
    if run.gpus and run.writers and run.gpu_sight.trouble:
        yield gpus_unseen(run.gpu_sight.trouble)
    if run.sight.trouble:
        yield blind(f"Cannot see {run.name}: {run.sight.trouble}.", _cure_for(run.sight))
    yield from dict.fromkeys(problem for writer in run.writers for problem in _unseen_processes(writer.sight))
    files = run.status.files if run.status else ()
    has_lost_all = run.has_had_samples and all(file.is_missing for file in files)
    for file in files:
        name = os.path.basename(file.path.rstrip("/"))
        # A file that is not there may be yet to come, or a finished part that was put away.
        is_told = file.is_missing and file.path in _lost_paths(run)
        if file.problem and not is_told and (not file.is_missing or has_lost_all or file.path in _open_files(run)):
            yield blind(f"Cannot read {name}: {file.problem}.", f"See to {file.path} on the host. {_RECOVERS}")
        if file.undecoded:
            text = f"{name} holds only token ids, and no tokenizer was found, so its text is not checked."
            yield blind(text, f"{remedies.GIVE_THE_TOKENIZER}, or its tokenizer.json or tiktoken.model.")
        for failure in file.failures:
            cure = _MEND_RULE if is_rule(failure.check) else f"Please report this. {_DEBUG_LOG}"
            yield blind(f"{name} is not wholly checked: {failure}.", cure)


def _unseen_processes(sight: Sight) -> Iterator[Problem]:
    if sight.trouble:
        yield blind(f"Cannot see the processes: {sight.trouble}.", f"{_RECOVERS} {_DEBUG_LOG}")


def _cure_for(sight: Sight) -> str:
    if sight.error:
        return f"{_RECOVERS} {_DEBUG_LOG}"
    return f"Its file system may be hung, or andon's samples worker stopped or starved. {_RECOVERS}"


def _open_files(run: RunObservation) -> set[str]:
    return {path for writer in run.writers for path in writer.files}


def _lost_paths(run: RunObservation) -> set[str]:
    return {each.path for writer in run.writers for each in writer.lost if each.is_written or not each.has_successor}


def _summary(run: RunObservation, status: RunStatus) -> str:
    if not status.rows:
        return "No samples to judge yet."
    flagged, scope = count_flagged(status.tally, run.muted), counted_samples(status, status.samples)
    sentences = [f"No alarm in {scope}; {flagged:,} flagged." if flagged else f"No findings in {scope}."]
    if status.progress is not None:
        sentences.append(f"Reading the rest: {status.progress:.0%}.")
    missing = sum(file.is_missing for file in status.files)
    if missing:
        sentences.append(f"Not there: {units.count(missing, 'file')}.")
    if any(len(file.unchecked) > (file.is_unfinished and bool(run.writers)) for file in status.files):
        sentences.append("Some of its text is not checked.")
    if 2 * sum(file.inline for file in status.files) > status.samples:
        sentences.append(f"Most hold inline thinking, {remedies.WHICH_MAY_BE_A_LEAK}.")
    if run.muted:
        sentences.append(f"Muted: {', '.join(run.muted)}.")
    if not (run.writers or run.ended):
        sentences.append("No job that andon can see writes them.")
    if run.writers and any(log.status and log.status.problem for log in run.logs):
        sentences.append("Its log cannot be read.")
    if run.queue:
        sentences += [f"Tasks: {run.queue.counts}."] if run.queue.counts else []
        sentences += run.queue.gaps
    return " ".join(sentences)
