"""Why a job cannot be started again from here. Each reason names the way that is left."""

from __future__ import annotations

import os
import re
from concurrent import futures
from typing import Iterator

from remote_agent.background import Background
from remote_agent.control.owner_cautions import is_its_own_business
from remote_agent.processes import procfs
from remote_agent.processes.entry import Entry
from remote_agent.processes.open_files import OpenFile, how_to_save, is_deleted_output
from remote_agent.processes.origins import Origin
from remote_agent.processes.owners.finding import PATIENCE, restarter_of
from remote_agent.processes.owners.ray import ray_owner, was_submitted
from remote_agent.processes.owners.slurm import own_step, slurm_owner
from remote_agent.processes.owners.starters import chain_above
from remote_agent.processes.presenting import name_of, user_name
from remote_agent.processes.programs import program_of
from remote_agent.processes.protection import by_nature
from remote_agent.processes.snapshot import Snapshot
from remote_agent.protocol import remedies

BY_HAND = "Stop it, and start it by hand."
RETITLED = f"has replaced its command line with a title, so how it was started cannot be read.\n{BY_HAND}"
_NAMESPACES = ("mnt", "pid", "net", "user", "ipc")
_A_DESCRIPTOR = re.compile(r"(?:^|=)/(?:dev|proc/self)/fd/(?:[3-9]|\d\d+)$")


def obstacle_to(root: Entry, origin: Origin | None, written: list[OpenFile], snapshot: Snapshot) -> str | None:
    reason = next(_reasons(root, origin, written, snapshot), None)
    return reason and f"{name_of(root)} {reason}"


def _reasons(root: Entry, origin: Origin | None, written: list[OpenFile], snapshot: Snapshot) -> Iterator[str]:
    if not procfs.AVAILABLE:
        yield f"cannot be restarted here, since that needs Linux's /proc.\n{BY_HAND}"
    if (users := procfs.user_ids(root.pid)) and users != {os.geteuid()}:
        owner = user_name(min(users - {os.geteuid()}))
        yield f"belongs to {owner}, and andon restarts only your own jobs.\nConnect as {owner}."
    if origin is None:
        yield f"does not let andon read how it was started.\n{BY_HAND}"
        return
    yield from _owners(root, snapshot)
    if _is_contained(root.pid):
        yield (
            "runs in a container or a sandbox, and would be started outside it.\n"
            f"{remedies.ENTER_THE_CONTAINER}, or restart the container."
        )
    if shield := by_nature(root):
        yield f"is {shield.reason}, and no job.\nName the job that runs in it."
    if origin.is_retitled:
        yield RETITLED
    yield from _streams(root, origin)
    for file in filter(is_deleted_output, written):
        yield (
            f"holds {file.path} open, which has been deleted: its contents would go with the job.\n"
            f"Pause the job, and save the file on the host with {how_to_save(file)}\n{BY_HAND}"
        )


def _is_contained(pid: int) -> bool:
    links = ("root", *(f"ns/{kind}" for kind in _NAMESPACES))
    folder = procfs.live_folder(pid)
    return any(procfs.link(f"{folder}/{link}") != procfs.link(f"/proc/self/{link}") for link in links)


def _owners(root: Entry, snapshot: Snapshot) -> Iterator[str]:
    """A copy that andon started would run outside the owner's limits, or beside the owner's own next one."""
    asking = Background().submit(lambda: restarter_of(chain_above(root, snapshot), snapshot))
    if not futures.wait([asking], PATIENCE).done:
        yield f"may have an owner that would start a second one, which could not be asked in time.\n{BY_HAND}"
        return
    at_ray = ray_owner(root, snapshot)
    is_started_by_ray = at_ray is not None and (at_ray.part == "worker" or was_submitted(at_ray))
    owner = asking.result() or (at_ray if is_started_by_ray else slurm_owner(root, snapshot))
    step = own_step(snapshot)
    # A copy outlives the step that srun made for the agent only by luck.
    is_from_within = owner and step and step.job == owner.alias and (step.name == owner.part or not step.name.isdigit())
    if owner and not (is_from_within and is_its_own_business(root, owner, snapshot)):
        cure = f"To restart it: {owner.to_restart}" if owner.to_restart else f"To end it first: {owner.to_end}"
        yield f"is part of {owner.name}, and would be started outside it.\n{cure}."


def _streams(root: Entry, origin: Origin) -> Iterator[str]:
    cure = f"Stop it, and start it by hand; or {remedies.NAME_THE_SCRIPT}."
    if origin.input.is_lost:
        yield f"reads {origin.input.feeder}, which cannot be read again.\n{cure}"
    program = program_of(root)
    is_told = program.script or any(re.match(r"-\w*c|-e$|--eval", word) for word in program.arguments)
    if (program.is_interpreter or program.is_shell) and not is_told and not origin.input.path:
        yield f"was given its program on its input, which cannot be read again.\n{BY_HAND}"
    if any(map(_A_DESCRIPTOR.search, origin.argv)):
        yield f"names a descriptor that its shell opened for it, such as <(…).\n{cure}"
    for sink in (origin.output, origin.errors):
        if sink.filter:
            yield f"sends its output through {sink.filter}, which andon cannot start again.\n{cure}"
