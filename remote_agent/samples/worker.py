"""The samples worker: everything that opens a sample file, at low priority and apart from the core."""

from __future__ import annotations

import os

from remote_agent.calls import Dispatcher, Handler, read_messages
from remote_agent.outbox import Outbox
from remote_agent.protocol.codec import decode
from remote_agent.protocol.session import Settings
from remote_agent.samples import passes
from remote_agent.samples.discovery import guess_files
from remote_agent.samples.output import follow_output
from remote_agent.samples.watching import Watcher


def main(incoming: int, outgoing: int, bundle: object, argument: bytes) -> None:
    settings = decode(argument)
    assert isinstance(settings, Settings)
    os.nice(10)
    watcher = Watcher()
    handlers: dict[str, Handler] = {
        "WatchRun": watcher.watch,
        "ListRows": lambda request, call: watcher.get(request.spec).rows(request),
        "ReadSample": lambda request, call: watcher.get(request.spec).sample(request),
        "CheckRun": passes.check,
        "TailRun": passes.tail,
        "CountRows": passes.count_rows,
        "GuessFiles": lambda request, call: guess_files(request),
        "FollowOutput": follow_output,
    }
    dispatcher = Dispatcher(Outbox(outgoing), handlers, bulk=lambda request: True)
    for number, message in read_messages(incoming):
        dispatcher.receive(number, message)
    dispatcher.finish(lambda request: 1.0)
    os._exit(0)
