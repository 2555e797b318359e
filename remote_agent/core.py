"""The agent's core: frames, heartbeats, the process table, matching and signals."""

from __future__ import annotations

import os
import signal
import sys
import threading
from typing import TYPE_CHECKING

from remote_agent.boot import Bundle
from remote_agent.expected import CHECK
from remote_agent.processes import procfs
from remote_agent.protocol import frames
from remote_agent.protocol.codec import Message, decode
from remote_agent.protocol.session import Credit, Hello, Ping, Settings
from remote_agent.routes import route_of
from remote_agent.rpc.calls import Call, read_messages
from remote_agent.rpc.dispatcher import Dispatcher
from remote_agent.rpc.outbox import Outbox
from remote_agent.rpc.workers import Relay, fork_worker
from remote_agent.startup import prepare_process

if TYPE_CHECKING:
    from remote_agent.cluster.nodes import Nodes
    from remote_agent.cluster.schedule import Schedulers
    from remote_agent.gpus.monitor import GpuMonitor
    from remote_agent.processes.table import Table
    from remote_agent.restart.recipes import Recipes

_SAMPLES_WORKER = "remote_agent.samples.serving.worker"


class Resources:
    """What the core's handlers share."""

    def __init__(self, bundle: Bundle, settings: Settings) -> None:
        self.bundle = bundle
        self.settings = settings
        self._table: Table | None = None
        self._gpus: GpuMonitor | None = None
        self._recipes: Recipes | None = None
        self._schedulers: Schedulers | None = None
        self._nodes: Nodes | None = None
        self._lock = threading.RLock()

    @property
    def table(self) -> Table:
        return self._table or self.make_table()

    def make_table(self) -> Table:
        from remote_agent.processes.table import Table

        with self._lock:
            self._table = self._table or Table(self.settings.scope, self.settings.allocation)
            return self._table

    @property
    def gpus(self) -> GpuMonitor:
        """Made on first use, so that the first table is not kept waiting."""
        from remote_agent.gpus.monitor import GpuMonitor

        with self._lock:
            if self._gpus is None:
                self._gpus = GpuMonitor(self.bundle, self.table)
            return self._gpus

    @property
    def recipes(self) -> Recipes:
        from remote_agent.restart.recipes import Recipes

        with self._lock:
            self._recipes = self._recipes or Recipes()
            return self._recipes

    @property
    def schedulers(self) -> Schedulers:
        from remote_agent.cluster.schedule import Schedulers

        with self._lock:
            self._schedulers = self._schedulers or Schedulers()
            return self._schedulers

    @property
    def nodes(self) -> Nodes:
        from remote_agent.cluster.nodes import Nodes

        with self._lock:
            self._nodes = self._nodes or Nodes(self.bundle, self.settings, self.schedulers.hear_news)
            return self._nodes

    def close(self) -> None:
        if self._gpus:
            self._gpus.close()


def main(incoming: int, outgoing: int, bundle: Bundle, argument: bytes) -> None:
    """``argument`` is the settings. A second line is request 1, which is taken while the agent is still arriving."""
    argument, _, first = argument.partition(b"\n")
    settings = decode(argument)
    assert isinstance(settings, Settings)
    prepare_process()
    early = fork_worker(bundle, _SAMPLES_WORKER, argument, (incoming, outgoing)) if settings.expected else None
    outbox = Outbox(outgoing, frames.WINDOW)
    link = Call(0, outbox)
    samples = Relay(bundle, _SAMPLES_WORKER, argument, outbox)
    if early:
        samples.adopt(early)
    resources = Resources(bundle, settings)
    dispatcher = Dispatcher(outbox, settings, resources)

    def take(number: int, message: Message) -> None:
        route = route_of(message)
        if isinstance(message, Ping):
            link.send(message)
        elif isinstance(message, Credit):
            outbox.grant(message.size)
        elif route and route.process == "samples":
            samples.open(number, message)
        elif not samples.follow_up(number, message):
            dispatcher.receive(number, message)

    greeting = hello()
    if first:
        take(1, decode(first))
    bundle.wait_for_rest()
    _take_term_as_end_of_input(incoming)
    link.send(greeting)  # now, so that the rest gets ready while the greeting and the next request travel
    if settings.expected != CHECK:  # which looks at no process, and has better use for this core
        resources.make_table()
    for number, message in read_messages(incoming, settings.lease):
        take(number, message)
    dispatcher.finish(patience=0.0)
    resources.close()
    outbox.close(linger=0.2)
    # Threads may be stuck in the kernel, so they are not joined.
    os._exit(0)


def _take_term_as_end_of_input(incoming: int) -> None:
    """The agent then finishes what it has accepted. Dying between a STOP and its KILL would leave a job frozen."""
    nothing = os.open(os.devnull, os.O_RDONLY)
    signal.signal(signal.SIGTERM, lambda number, frame: os.dup2(nothing, incoming, inheritable=False))


def hello() -> Hello:
    from remote_agent.processes.handles import has_pidfd
    from remote_agent.processes.presenting import user_name

    return Hello(
        hostname=os.uname().nodename,
        user=user_name(os.geteuid()),
        pid=os.getpid(),
        python=f"{sys.executable} {sys.version.split()[0]}",
        boot=procfs.boot(),
        pidfd=has_pidfd(),
        partial=procfs.hides_processes(),
        tasks=int(tasks) if (tasks := os.environ.get("SLURM_STEP_NUM_TASKS", "")).isdigit() else 1,
    )
