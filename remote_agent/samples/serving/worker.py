"""The samples worker: everything that opens a sample file, at low priority and apart from the core."""

from __future__ import annotations

import importlib
import os
import threading
from typing import TYPE_CHECKING

from remote_agent.boot import Bundle
from remote_agent.expected import WORKER_MODULES
from remote_agent.protocol.codec import decode
from remote_agent.protocol.session import Settings
from remote_agent.rpc.calls import read_messages
from remote_agent.rpc.dispatcher import Dispatcher
from remote_agent.rpc.outbox import Outbox

if TYPE_CHECKING:
    from remote_agent.samples.serving.watching import Watches


class Resources:
    """What the worker's handlers share."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._watches: Watches | None = None
        self._lock = threading.Lock()

    @property
    def watches(self) -> Watches:
        """Made on first use, so that a command which watches nothing need not compile it."""
        from remote_agent.samples.serving.watching import Watches

        with self._lock:
            self._watches = self._watches or Watches()
            return self._watches


def main(incoming: int, outgoing: int, bundle: Bundle, argument: bytes) -> None:
    settings = decode(argument)
    assert isinstance(settings, Settings)
    os.nice(5)  # the job comes first. Any lower, and a host with more work than cores leaves andon blind
    if settings.expected:
        from remote_agent.compiling import compiling_ahead

        with compiling_ahead(WORKER_MODULES[settings.expected], bundle):
            for module in WORKER_MODULES[settings.expected]:
                importlib.import_module(module)
    bundle.wait_for_rest()
    dispatcher = Dispatcher(Outbox(outgoing), settings, Resources(settings))
    for number, message in read_messages(incoming):
        dispatcher.receive(number, message)
    dispatcher.finish(patience=1.0)
    os._exit(0)
