"""What a guard would watch and do. The plan shown at arming and the one acted on come from the same code."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Iterator

from remote_agent.control.planning import make_plan
from remote_agent.processes.entry import Entry
from remote_agent.processes.presenting import name_of, present
from remote_agent.processes.programs import LOOPS, program_of
from remote_agent.processes.protection import Protection, is_interactive_shell
from remote_agent.processes.snapshot import Snapshot
from remote_agent.processes.table import Table
from remote_agent.protocol.control import Act, MakePlan
from remote_agent.protocol.guards import Orders, Post, PrepareGuard
from remote_agent.protocol.processes import Identity
from remote_agent.protocol.session import Refusal


def prepare(request: PrepareGuard, table: Table) -> Post:
    orders = request.orders
    act = act_for(orders, request.boot, request.root, table)
    snapshot = table.snapshot()
    root = snapshot.get(request.root)
    if act is None or root is None:
        raise Refusal(f"Process {request.root[0]} has ended, or is protected. No guard was armed.")
    files = (
        (os.path.abspath(os.path.expanduser(orders.samples)),) if orders.samples else files_of(root, snapshot, table)
    )
    cautions = (*(() if orders.then == "log" else act.cautions), *_about_following(orders, act, root, snapshot))
    return Post(act.plan, files, cautions)


def files_of(root: Entry, snapshot: Snapshot, table: Table) -> tuple[str, ...]:
    """The sample files that the job holds open for writing."""
    members = {root.pid, *(member.pid for member in snapshot.descendants(root.identity))}
    return tuple(path for job in table.jobs(snapshot) if job.root[0] in members for path in job.writes)


def loops_above(root: Entry, snapshot: Snapshot) -> list[Entry]:
    """Whatever may start the job's successor, nearest first: shells, up to the first program that is not one."""
    found = []
    for ancestor in snapshot.ancestors(root):
        program = program_of(ancestor)
        if program.kind != "wrapper" or program.title in LOOPS:
            found.append(ancestor)
            if program.kind != "shell":
                break
    return found


def act_for(orders: Orders, boot: str, root: Identity, table: Table) -> Act | None:
    """None if the job has gone."""
    plan = make_plan(MakePlan(identities=(root,), boot=boot), table)
    if not plan.jobs:
        return None
    act = Act("pause" if orders.then == "log" else orders.then, plan, grace=orders.grace)
    if not (orders.follow and orders.then == "stop"):
        return act
    (job,), snapshot = plan.jobs, table.snapshot()
    entry = snapshot.get(root)
    loop = next(iter(loops_above(entry, snapshot)), None) if entry else None
    if job.wrappers or loop is None:
        return replace(act, with_wrapper=True)
    if not Protection(snapshot, os.getpid())(loop):  # a driver script rather than a shell
        return replace(act, plan=replace(plan, jobs=(replace(job, wrappers=(present(loop),)),)), with_wrapper=True)
    # An interactive shell abandons its loop when the job dies of INT.
    return replace(act, signal="INT") if is_interactive_shell(loop) else act


def _about_following(orders: Orders, act: Act, root: Entry, snapshot: Snapshot) -> Iterator[str]:
    if not orders.follow:
        yield "This guard covers this process only. If a loop starts the next one, use --follow."
        return
    loop = next(iter(loops_above(root, snapshot)), None)
    if loop is None or loop.pid == 1:
        raise Refusal(f"{name_of(root)} has no parent that could start a successor. Arm the guard without --follow.")
    yield f"It goes on to each job matching {orders.pattern} that {name_of(loop)} starts."
    wrappers = act.plan.jobs[0].wrappers if act.with_wrapper else ()
    if wrappers:
        names = ", ".join(f"{wrapper.title} ({wrapper.pid})" for wrapper in wrappers)
        yield f"When it fires it first stops {names}, so that the next job does not start."
    elif orders.then == "pause" and is_interactive_shell(loop):
        raise Refusal(
            f"{name_of(loop)} is an interactive shell, which would start the next job as soon as this one was paused.\n"
            "Use --then stop, or run the loop from a script."
        )
    elif act.signal == "INT":
        yield "When it fires it sends INT, which makes an interactive shell abandon its loop."
    elif orders.then == "stop":
        raise Refusal(f"{name_of(loop)} is protected, so its loop could not be stopped. Use --then pause.")
