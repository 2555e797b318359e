"""Every request that the agent serves: who serves it, and what must hold around it.

Requests and handlers are named rather than imported, so that each process compiles only the code that it uses.
"""

from __future__ import annotations

import importlib
from typing import Any, Callable, Literal, NamedTuple, Optional

from remote_agent.protocol.codec import Message, wire_name
from remote_agent.protocol.session import READONLY_SIGNAL, READONLY_WRITE

Handler = Callable[..., Optional[Message]]
Process = Literal["core", "samples"]
Resource = Literal["table", "gpus", "watches", "bundle", "settings", "recipes", "nodes", "schedulers"]


class Route(NamedTuple):
    process: Process
    handler: str  # module:function. It gets the request, the call and its needs, and returns the last reply.
    needs: tuple[Resource, ...] = ()
    is_bulk: bool = False  # its replies wait for credit. All of the samples worker's do.
    must_finish: bool = False  # the agent does not exit until it has ended
    mutates: Callable[[Any], str | None] = lambda request: None  # why a read-only agent refuses it

    @property
    def module(self) -> str:
        return f"remote_agent.{self.handler.partition(':')[0]}"

    def load(self) -> Handler:
        handler: Handler = getattr(importlib.import_module(self.module), self.handler.partition(":")[2])
        return handler


def _signals(request: Any) -> str:
    return READONLY_SIGNAL


def _writes(request: Any) -> str:
    return READONLY_WRITE


def _writes_unless_dry_run(request: Any) -> str | None:
    return None if request.dry_run else READONLY_WRITE


def _does_more_than_log(request: Any) -> str | None:
    if request.spec.then != "log" or request.spec.detach or request.spec.command:
        return "andon was started with --readonly, so a guard can only log, attached."
    return None


def _executes(request: Any) -> str | None:
    return "andon was started with --readonly, so it runs no command." if request.telling.command else None


def _stays_or_executes(request: Any) -> str | None:
    return READONLY_WRITE if request.detach else _executes(request)


ROUTES = {
    "processes.WatchProcesses": Route("core", "processes.deltas:watch_processes", ("table",), is_bulk=True),
    "processes.Attend": Route("core", "processes.table:attend", ("table",)),
    "processes.ListJobs": Route("core", "processes.table:list_jobs", ("table",)),
    "processes.Describe": Route("core", "processes.details:describe"),
    "processes.AskExit": Route("core", "processes.table:ask_exit", ("table",)),
    "gpus.WatchGpus": Route("core", "gpus.monitor:watch_gpus", ("gpus",)),
    "control.MakePlan": Route("core", "control.serving:plan", ("table", "gpus")),
    "control.Act": Route(
        "core", "restart.stopping:act", ("table", "gpus", "recipes"), must_finish=True, mutates=_signals
    ),
    "control.WatchRespawns": Route("core", "control.serving:watch_respawns", ("table",)),
    "control.LookUp": Route("core", "control.serving:look_up"),
    "cluster.WatchSchedule": Route(
        "core", "cluster.schedule:watch_schedule", ("table", "schedulers", "settings"), is_bulk=True
    ),
    "cluster.HoldNode": Route("core", "cluster.nodes:hold_node", ("nodes",)),
    "cluster.OnNode": Route("core", "cluster.nodes:relay", ("nodes",), is_bulk=True),
    "cluster.ActOnNode": Route("core", "cluster.nodes:relay_an_action", ("nodes",), must_finish=True, mutates=_signals),
    "cluster.PlanJob": Route("core", "cluster.planning:plan_job", ("table", "nodes", "settings")),
    "cluster.ActOnJob": Route(
        "core",
        "cluster.acting:act_on_job",
        ("table", "gpus", "nodes", "schedulers"),
        must_finish=True,
        mutates=_signals,
    ),
    "cluster.PlanAllocation": Route("core", "cluster.allocation:plan_allocation", ("table", "settings")),
    "cluster.ActOnAllocation": Route(
        "core",
        "cluster.allocation:act_on_allocation",
        ("table", "gpus", "settings"),
        must_finish=True,
        mutates=_signals,
    ),
    "cluster.FindJobFiles": Route("samples", "cluster.files:find_job_files"),
    "cluster.AskEnds": Route("samples", "cluster.ends:ask_ends"),
    "restart.PlanRestart": Route("core", "restart.planning:plan_restart", ("table", "recipes")),
    "restart.Restart": Route(
        "core",
        "restart.restarting:restart",
        ("table", "gpus", "recipes", "bundle", "settings"),
        must_finish=True,
        mutates=_signals,
    ),
    "restart.ListOutputs": Route("samples", "restart.outputs:list_outputs"),
    "restart.WatchFirstSamples": Route("samples", "restart.first_samples:watch_first_samples"),
    "tunnel.OpenTunnel": Route("core", "tunnel:carry", is_bulk=True),
    "guards.PrepareGuard": Route("core", "guards.planning:prepare", ("table",)),
    "guards.ArmGuard": Route("core", "rpc.arming:arm_guard", ("bundle", "settings"), mutates=_does_more_than_log),
    "guards.WatchGuards": Route("core", "guards.store:watch", is_bulk=True),
    "guards.CancelGuard": Route("core", "guards.store:cancel", mutates=_signals),
    "watch.ArmWatch": Route("core", "rpc.arming:arm_watch", ("bundle", "settings"), mutates=_stays_or_executes),
    "watch.ReadWatch": Route("core", "watch.store:read", is_bulk=True),
    "watch.CancelWatch": Route("core", "watch.store:cancel", mutates=_signals),
    "watch.SendTest": Route("samples", "notify.testing:send_test", mutates=_executes),
    "samples.WatchRun": Route("samples", "samples.serving.watching:watch_run", ("watches",)),
    "samples.ListRows": Route("samples", "samples.serving.watching:list_rows", ("watches",)),
    "samples.MapRun": Route("samples", "samples.serving.watching:map_run", ("watches",)),
    "samples.ReadSample": Route("samples", "samples.serving.watching:read_sample", ("watches",)),
    "samples.CheckRun": Route("samples", "samples.serving.passes:check"),
    "samples.TailRun": Route("samples", "samples.serving.tailing:tail"),
    "datasets.GuessFiles": Route("samples", "outputs.guessing:guess_files"),
    "samples.FollowOutput": Route("samples", "logs.output:follow_output"),
    "datasets.SurveyDatasets": Route("samples", "samples.files.survey:survey"),
    "logs.WatchLog": Route("samples", "logs.serving:watch_log"),
    "logs.FindNewest": Route("samples", "logs.finding:find_newest", ("settings",)),
    "servers.WatchPulse": Route("samples", "servers.pulse:watch_pulse"),
    "servers.FetchPage": Route("samples", "servers.direct:fetch_page"),
    "stacks.ReadStacks": Route("samples", "processes.stacks:read_stacks"),
    "comparing.DigestRun": Route("samples", "samples.serving.digests:digest_run"),
    "comparing.PickSamples": Route("samples", "samples.serving.digests:pick"),
    "comparing.ListNeighbours": Route("samples", "samples.serving.neighbours:list_neighbours"),
    "comparing.CheckReply": Route("samples", "samples.serving.replies:check_reply"),
    "paths.CompletePath": Route("samples", "completing:complete_path"),
    "repair.RepairFile": Route("samples", "repair.copying:repair", mutates=_writes_unless_dry_run),
    "repair.WriteTodo": Route("samples", "repair.todo:write_todo", mutates=_writes),
}


def route_of(message: Message) -> Route | None:
    return ROUTES.get(wire_name(type(message)))
