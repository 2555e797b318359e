"""The samples worker: everything that opens a sample file, at low priority and apart from the core."""

from __future__ import annotations

import os
from types import SimpleNamespace

from remote_agent.boot import Bundle
from remote_agent.protocol.codec import decode
from remote_agent.protocol.session import Settings
from remote_agent.routes import ROUTES
from remote_agent.rpc.calls import read_messages
from remote_agent.rpc.dispatcher import Dispatcher
from remote_agent.rpc.outbox import Outbox
from remote_agent.samples.serving.watching import Watches


def main(incoming: int, outgoing: int, bundle: Bundle, argument: bytes) -> None:
    settings = decode(argument)
    assert isinstance(settings, Settings)
    os.nice(5)  # the job comes first. Any lower, and a host with more work than cores leaves andon blind
    dispatcher = Dispatcher(
        Outbox(outgoing), settings, SimpleNamespace(bundle=bundle, settings=settings, watches=Watches())
    )
    if settings.expected:
        ROUTES[settings.expected].load()
    for number, message in read_messages(incoming):
        dispatcher.receive(number, message)
    dispatcher.finish(patience=1.0)
    os._exit(0)
