"""Noticing that something has started a stopped job again."""

from __future__ import annotations

from typing import Iterator

from remote_agent.processes.entry import Entry
from remote_agent.processes.presenting import name_of, present
from remote_agent.processes.programs import program_of
from remote_agent.processes.protection import is_interactive_shell
from remote_agent.processes.snapshot import Snapshot
from remote_agent.protocol.control import Plan, PlannedJob, Respawn


def respawns(plan: Plan, snapshot: Snapshot) -> Iterator[Respawn]:
    """New processes with a root's command and its parent, or its supervisor where a fresh wrapper sits between."""
    for entry in snapshot.entries.values():
        if entry.start < plan.tick or entry.exited:
            continue
        command = _words(present(entry).command)
        for job in plan.jobs:
            is_copy = entry.identity != job.root.identity and command == _words(job.root.command)
            supervisor = _starter(entry, job, snapshot) if is_copy else None
            if supervisor:
                yield Respawn(entry.pid, job.root.title, name_of(supervisor))
                break


def starters_of(entry: Entry, snapshot: Snapshot) -> Iterator[Entry]:
    """Those that could start it again: its shells and wrappers, and whatever ran the outermost."""
    for ancestor in snapshot.ancestors(entry):
        yield ancestor
        program = program_of(ancestor)
        # What lies above a prompt (sshd, tmux) is shared with other people's jobs.
        if is_interactive_shell(ancestor) or not (program.is_shell or program.kind == "wrapper"):
            return


def _starter(entry: Entry, job: PlannedJob, snapshot: Snapshot) -> Entry | None:
    return next((each for each in starters_of(entry, snapshot) if each.identity in job.starters), None)


def _words(command: str) -> list[str]:
    # psutil splits a title at its spaces and /proc does not, which changes only the quoting.
    return command.replace("'", "").split()
