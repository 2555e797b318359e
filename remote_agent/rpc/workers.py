"""Starting another interpreter the way the agent itself was started, and relaying calls to one."""

from __future__ import annotations

import contextlib
import importlib
import os
import subprocess
import sys
import threading
from typing import IO, Callable, Mapping, Sequence

from remote_agent import boot
from remote_agent.masking import mask
from remote_agent.protocol import frames
from remote_agent.protocol.codec import Message, encode
from remote_agent.protocol.session import Failure
from remote_agent.rpc.calls import Call, read_frames
from remote_agent.rpc.outbox import Outbox

_LAST_WORDS = 8192


class Child:
    """A process that ends when its pipe closes. Nothing here waits for it, since it may be stuck in a driver."""

    def __init__(self, requests: Outbox, replies: int, stderr: IO[bytes], reap: Callable[[], object]) -> None:
        self.replies = replies
        self._outbox = requests
        self._complaints = b""
        self._listener = threading.Thread(target=self._listen, args=(stderr, reap), daemon=True)
        self._listener.start()

    def send(self, number: int, message: Message) -> None:
        for frame in frames.cut(number, encode(message)):
            self._outbox.put(frame)

    def dismiss(self) -> None:
        self._outbox.close()

    def last_words(self) -> str:
        """The end of its stderr, once it has ended: a traceback, if it raised."""
        self._listener.join(1.0)
        return mask(self._complaints.decode("utf-8", "replace"))

    def _listen(self, stderr: IO[bytes], reap: Callable[[], object]) -> None:
        with stderr:
            while data := os.read(stderr.fileno(), _LAST_WORDS):
                self._complaints = (self._complaints + data)[-_LAST_WORDS:]
        with contextlib.suppress(ChildProcessError):
            reap()


class Worker(Child):
    def __init__(
        self,
        bundle: boot.Bundle,
        role: str,
        argument: bytes = b"",
        command: Sequence[str] = (sys.executable, *boot.ARGUMENTS),
        environment: Mapping[str, str] | None = None,
    ) -> None:
        child_reads, we_write = os.pipe()
        replies, child_writes = os.pipe()
        try:
            self.process = subprocess.Popen(
                command,
                env=environment,
                stdin=child_reads,
                stdout=child_writes,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError:
            os.close(we_write)
            os.close(replies)
            raise
        finally:
            os.close(child_reads)
            os.close(child_writes)
        assert self.process.stderr
        requests = Outbox(we_write, preamble=[bundle.preamble(role, argument)])
        super().__init__(requests, replies, self.process.stderr, self.process.wait)


def fork_worker(bundle: boot.Bundle, role: str, argument: bytes, private: Sequence[int]) -> Child | None:
    """Quicker than a new interpreter, but safe only before the first thread. None if there can be no fork.

    ``private`` has the descriptors that the worker must not keep open. What has yet to arrive of the bundle is passed
    on to it, so its role must be one that can start early.
    """
    (child_reads, we_write), (replies, child_writes), (complaints, child_complains) = os.pipe(), os.pipe(), os.pipe()
    ours, theirs = (we_write, replies, complaints), (child_reads, child_writes, child_complains)
    try:
        pid = os.fork()
    except OSError:
        _close(*ours, *theirs)
        return None
    if pid:
        _close(*theirs)
        requests = Outbox(we_write, preamble=bundle.pieces_from(len(bundle.packed)))
        return Child(requests, replies, open(complaints, "rb"), lambda: os.waitpid(pid, 0))
    try:
        os.setsid()
        os.dup2(child_complains, 2)
        _close(*ours, *private, child_complains)
        bundle.expect_rest_on(child_reads)
        importlib.import_module(role).main(child_reads, child_writes, bundle, argument)
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(1)


def _close(*descriptors: int) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


class Relay:
    """Passes calls to a worker, started on first use and again after a crash.

    Replies pass through frame by frame, unread, so the core's work does not depend on what is in them.
    """

    def __init__(self, bundle: boot.Bundle, role: str, argument: bytes, outbox: Outbox) -> None:
        self._recipe = (bundle, role, argument)
        self._outbox = outbox
        self._lock = threading.Lock()
        self._worker: Child | None = None
        self._open: set[int] = set()

    def follow_up(self, number: int, message: Message) -> bool:
        """False if the worker has no such call."""
        with self._lock:
            if self._worker is None or number not in self._open:
                return False
            self._worker.send(number, message)
            return True

    def adopt(self, worker: Child) -> Child:
        self._worker = worker
        threading.Thread(target=self._pass_replies, args=(worker,), daemon=True).start()
        return worker

    def open(self, number: int, message: Message) -> None:
        with self._lock:
            try:
                worker = self._worker or self.adopt(Worker(*self._recipe))
            except OSError as error:
                failure = Failure(f"the samples worker could not start: {error.strerror}", refused=True)
                Call(number, self._outbox).send(failure, last=True)
                return
            self._open.add(number)
            worker.send(number, message)

    def _pass_replies(self, worker: Child) -> None:
        for frame in read_frames(worker.replies):
            if frame.flags & frames.LAST and not frame.flags & frames.MORE:
                self._open.discard(frame.call)
            self._outbox.put(frame._replace(flags=frame.flags | frames.BULK))
        os.close(worker.replies)
        worker.dismiss()
        with self._lock:
            self._worker = None
            orphaned, self._open = self._open, set()
        failure = Failure("the samples worker ended; the host may be short of memory", False, worker.last_words())
        for number in orphaned:
            Call(number, self._outbox, bulk=True).send(failure, last=True)
