"""An action's plan, steps and result, in words."""

import posixpath
from collections import Counter

from remote_agent import units
from remote_agent.protocol.cluster import ActOnJob, AtOwner
from remote_agent.protocol.codec import Message
from remote_agent.protocol.control import Act, Action, Outcome, Report, Respawn, Result, Signalled, Waiting
from remote_agent.protocol.restart import Kept, Restarted, Started
from tui.actions import job_words

PAUSE_MEANS = (
    "Pausing freezes the job where it is. It keeps its GPU memory, requests already sent go on at the server, "
    "and timeouts may fire when it resumes."
)
_OUTCOMES: dict[Outcome, str] = {
    "already-gone": "had already exited",
    "survived": "SURVIVED",
    "denied": "was DENIED",
    "protected": "is protected",
    "unknown": "outcome UNKNOWN",
}
_FAILURES: tuple[Outcome, ...] = ("survived", "denied", "not-held", "protected")
_DONE: dict[Action, str] = {"pause": "Paused", "resume": "Resumed", "stop": "Stopped"}


def freezes_the_job(act: Act) -> bool:
    """Of a Ray job, a pause freezes only the driver."""
    return act.action == "pause" and not (isinstance(act, ActOnJob) and act.plan.scheduled.kind == "ray")


def describe_steps(act: Act) -> str:
    if isinstance(act, ActOnJob):
        return job_words.describe_steps(act)
    if act.plan.jobs and all(job.root.pid == 1 for job in act.plan.jobs):
        return "Sends no signal."
    if act.action == "pause":
        return "Sends SIGSTOP, then checks that it stays paused."
    if act.action == "resume":
        return "Sends SIGCONT, then checks that it runs."
    if act.signal == "KILL":
        return "Sends SIGKILL at once. Nothing gets to save its work."
    wake = " and SIGCONT to whatever is paused" if any(process.paused for process in act.processes) else ""
    return f"Sends SIG{act.signal} to the main process{wake}, then SIGKILL to anything left after {act.grace:g} s."


def describe_event(act: Act, event: Message) -> str | None:
    match event:
        case Signalled():
            return f"{event.signal} → {_name_of(event)}"
        case AtOwner():
            return event.text
        case Result():
            outcome = _OUTCOMES.get(event.outcome, event.outcome)
            if event.outcome == "not-held":
                outcome = "is still running" if act.action == "pause" else "is still paused"
            detail = f": {event.detail}" if event.detail else ""
            return f"{_name_of(event)} {outcome}{detail}"
        case Kept():
            return f"{'Copied' if event.is_copy else 'Set aside'} {event.path} → {posixpath.basename(event.kept_as)}"
        case Started():
            return f"Started {event.title} ({event.pid})" + (
                f", with its output in {event.logs[0]}" if event.logs else ""
            )
        case Respawn():
            return describe_respawn(event)
        case Waiting(phase="grace"):
            return f"Waiting up to {event.seconds:g} s for it to exit"
    return None


def _name_of(event: Signalled | Result) -> str:
    if not event.pid:
        return event.title
    return f"{event.title} ({event.pid} on {event.node})" if event.node else f"{event.title} ({event.pid})"


def describe_respawn(respawn: Respawn) -> str:
    cure = f"To end it: {respawn.to_end}" if respawn.to_end else "Stop that supervisor too."
    return f"{respawn.supervisor} has started {respawn.title} again, as {respawn.pid}. {cure}"


def last_words(report: Report) -> list[str]:
    """Of a restarted job that died at once."""
    if not (isinstance(report, Restarted) and report.started and report.failure):
        return []
    if report.last_lines:
        return ["Its log ends:", *(f"  {line}" for line in report.last_lines)]
    return ["It printed nothing." if report.started.logs else "Its output goes to /dev/null, so there is no log."]


def _describe_restart(report: Restarted) -> str:
    started = report.started
    if report.is_cut_short:
        return (
            f"It was started as {started.pid}, but was not seen to live."
            if started
            else "Whether it was started again is unknown."
        )
    if report.failure or started is None:
        return f"NOT restarted: {report.failure}."
    stopped = sum(result.outcome == "exited" for result in report.results)
    old = f"{units.count(stopped, 'process')} exited, and " if stopped else ""
    state = "has already done its work and exited" if report.has_finished else "is running"
    return f"Restarted, verified: {old}{started.title} ({started.pid}) {state}."


def _failure(act: Act, outcome: Outcome) -> str:
    if outcome != "not-held":
        return outcome
    return "still running" if act.action == "pause" else "still paused"


def describe_result(act: Act, report: Report) -> str:
    if isinstance(report, Restarted):
        return _describe_restart(report)
    done, outcomes = _DONE[act.action], Counter(result.outcome for result in report.results)
    if outcomes["unknown"]:
        return f"The outcome is unknown for {units.count(outcomes['unknown'], 'process')}."
    if report.is_unverified:
        return f"Whether all of it has {done.lower()} is unknown."
    if not report.ok:
        failures = [f"{outcomes[name]} {_failure(act, name)}" for name in _FAILURES if outcomes[name]]
        why = "it was started again" if report.respawns else "the run goes on, or will come back"
        return f"NOT {done.lower()}: {', '.join(failures) or why}."
    if set(outcomes) == {"already-gone"}:
        return "It had already exited. No signal was sent."
    if isinstance(act, ActOnJob):
        acted = outcomes["exited"] if act.action == "stop" else outcomes["paused"] + outcomes["resumed"]
        nodes = len({result.node for result in report.results if result.node})
        where = f" on {units.count(nodes, 'node')}" if nodes else ""
        return f"{done}, verified: {act.plan.name}" + (
            f", with {units.count(acted, 'process')}{where}." if acted else "."
        )
    if act.action != "stop":
        acted = outcomes["paused"] + outcomes["resumed"]
        return f"{done}, verified: {units.count(acted, 'process')}." if acted else "It exited instead."
    killed = sum("KILL" in result.signals for result in report.results)
    manner = f"{killed} by KILL" if killed else "no KILL needed"
    return f"Stopped, verified: {units.count(outcomes.total(), 'process')} exited, {manner}."
