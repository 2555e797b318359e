"""The hint for each step of a demo. It goes by what the console sees and what the user has done, never by the clock."""

from collections.abc import Collection

from remote_agent.diagnosis.servers import HUNG_AFTER
from remote_agent.live.run import LiveRun
from remote_agent.protocol.findings import LEAK
from remote_agent.protocol.samples import count_with
from tui.view.guide import Deed, Guide
from tui.view.host_view import HostView

_CLIENT = "run_inference.py"


def guide_for(scenario: str) -> Guide:
    step = {"leak": _leak, "crash": _crash, "hang": _hang, "healthy": _healthy}[scenario]

    def guide(view: HostView, done: Collection[Deed]) -> str:
        clients = [each for each in view.jobs if each.job.title == _CLIENT]
        newest = max(clients, key=lambda each: each.job.started, default=None)
        run = view.live.runs.of(view.host, newest)
        if run is None or run.status is None:
            return "A simulated run. Its processes and files are real, and its GPUs are not."
        if view.host.client.settings.readonly:
            return "A simulated run, read-only. ! explains the banner, and ? lists the keys."
        if run.verdict.state == "paused":
            return "The job is paused, and keeps its memory. p resumes it, and x stops it."
        if "server-down" in _codes(run) and not _is_being_mended(view, scenario):
            return "The server is down. Choose its row among the jobs (1), and A starts it again."
        hint = step(view, run, done)
        is_on_the_job = view.run is run and not view.is_on_a_server
        return hint if scenario == "hang" or is_on_the_job else f"Choose {_CLIENT} among the jobs (1) to go on."

    return guide


def _codes(run: LiveRun) -> list[str]:
    return [problem.code for problem in run.verdict.problems]


def _has_parser(view: HostView) -> bool:
    return any(server.watcher.status.has_parser for server in view.host.servers.shown)


def _is_being_mended(view: HostView, scenario: str) -> bool:
    return scenario == "leak" and _has_stopped_once(view) and not _has_parser(view)


def _has_stopped_once(view: HostView) -> bool:
    return any(each.has_ended and each.job.title == _CLIENT for each in view.jobs)


def _has_a_new_server(view: HostView, run: LiveRun) -> bool:
    """One that was started after the job."""
    servers = [each.job for each in view.jobs if each.job.server and not each.has_ended]
    return any(server.started > job.tracked.job.started for server in servers for job in run.jobs)


def _leak(view: HostView, run: LiveRun, done: Collection[Deed]) -> str:
    is_leaking = bool(run.status and count_with(run.status.tally, LEAK))
    if not run.is_running:
        if is_leaking and "repaired" not in done:
            return "4/7 Save what it wrote: ! then r and Enter repair it into a new file."
        aside = ", s sets the bad file aside," if is_leaking else ""
        return f"5/7 The demo has given the server a parser. A restarts the job{aside} and y agrees."
    if not (_has_stopped_once(view) or _has_parser(view)):
        if "probed" in done:
            return "3/7 The server is at fault, so every sample is spoilt. x then y stops the job."
        if "explained" in done:
            return "2/7 Is it the server or the script? r then Enter probes the server."
        return "1/7 The model's thinking is in its answers. ! shows the evidence."
    if is_leaking:
        return "5/7 The bad rows are still in its file. A restarts it, s sets them aside, and y agrees."
    if not run.records:
        return "6/7 The job has started again. Its first samples are on their way."
    if "compared two files" not in done:
        return "6/7 The leak is gone. D, Enter and Enter compare a new sample with the old."
    if run.verdict.health != "good":
        return "7/7 Watch the banner. It turns green once the new samples have earned it."
    return "7/7 Green: the run is mended. 3 then Enter reads the samples, and q quits."


def _crash(view: HostView, run: LiveRun, done: Collection[Deed]) -> str:
    if run.is_running:
        return "1/3 All is well so far. Watch the banner: this job is about to crash."
    if run.verdict.state != "crashed":
        return "The job has ended without a crash. q quits, and the demo can be run again."
    if "read the output" not in done:
        return "2/3 It crashed, and the banner says why. l shows the job's own output."
    return "3/3 The script trusted an error reply. 6 shows the timeline, and q quits."


def _hang(view: HostView, run: LiveRun, done: Collection[Deed]) -> str:
    if not run.is_running:
        return "The job has ended. Choose its row, and A starts it again."
    if _has_a_new_server(view, run):
        if view.run is not run:
            return f"4/4 The server is back. Choose the row of {_CLIENT} to see its run."
        if run.verdict.health == "good":
            return "4/4 Green: the job has gone on with the new server. q quits."
        return "4/4 Watch the banner. It turns green once samples arrive again."
    if "server-hung" not in _codes(run):
        return f"1/4 The server freezes, and counts as hung after {HUNG_AFTER:g} s. 5 shows its figures."
    if not view.is_on_a_server:
        return "2/4 It is alive, but no token moves. Choose the server's row among the jobs."
    return "3/4 S shows where it is stuck. A then y restarts it."


def _healthy(view: HostView, run: LiveRun, done: Collection[Deed]) -> str:
    return "A healthy run of four datasets. 3 then Enter reads, and ? lists the keys."
