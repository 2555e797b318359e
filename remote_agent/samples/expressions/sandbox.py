"""Having the child process try expressions. Their limit is in CPU time, so a busy host ends no healthy one."""

from __future__ import annotations

import marshal
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Sequence, cast

from remote_agent import boot
from remote_agent.samples.expressions import child
from remote_agent.samples.expressions.evaluating import Values

SECONDS = 1.0  # for one expression on one sample, and as much again for each megabyte of it


class Runaway(Exception):
    """The text says which limit the expression passed."""


class Reply(NamedTuple):
    result: Any  # a Runaway, if it was ended
    seconds: float  # of CPU
    size: int  # of the sample, in bytes


class Sandbox:
    """The child is started on first use and again after a runaway. It ends when its pipe closes."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, task: str, sources: Sequence[str], values: Values) -> list[Reply]:
        """Raises OSError if there can be no child, and ValueError for values that are nested too deeply to send."""
        replies: list[Reply] = []
        with self._lock:
            while len(replies) < len(sources):
                replies += self._until_one_runs_away(task, list(sources[len(replies) :]), values)
        return replies

    def _until_one_runs_away(self, task: str, sources: list[str], values: Values) -> list[Reply]:
        request, replies = marshal.dumps((task, sources, values)), []
        seconds = SECONDS * (1 + len(request) / 1e6)
        process = self._running()
        assert process.stdin and process.stdout
        try:
            child.write(process.stdin, marshal.dumps((seconds, request)))
            for _ in sources:
                result, spent = child.read(process.stdout)
                replies.append(Reply(result, spent, len(request)))
        except (EOFError, BrokenPipeError):
            code = self._bury(process)
            reason = "it was ended for want of memory" if code > 0 else f"its process was ended by signal {-code}"
            if code == -signal.SIGPROF:
                reason = f"it took over {seconds:.2g} s of CPU on one sample"
            replies.append(Reply(Runaway(reason), seconds, len(request)))
        return replies

    def _running(self) -> subprocess.Popen[bytes]:
        # In a fork the poll says that it has ended, since it is not the fork's child. So each has one of its own.
        if self._process and self._process.poll() is None:
            return self._process
        if self._process:
            self._bury(self._process)
        process = subprocess.Popen(
            [sys.executable, *boot.ARGUMENTS],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        assert process.stdin and process.stdout
        try:
            process.stdin.write(_bundle().preamble(child.__name__))
            process.stdin.flush()
            process.stdout.readline()  # the first stage's greeting
            child.read(process.stdout)
        except (EOFError, BrokenPipeError):
            self._bury(process)
            raise ChildProcessError("the process that tries expressions could not start") from None
        self._process = process
        return process

    def _bury(self, process: subprocess.Popen[bytes]) -> int:
        self._process = None
        for pipe in filter(None, (process.stdin, process.stdout)):
            with suppress(OSError):
                pipe.close()
        return process.wait()


def _bundle() -> boot.Bundle:
    """The one that this module was imported from, or else one made of the files that it was."""
    loader = sys.modules[__name__].__loader__
    if hasattr(loader, "preamble"):
        return cast(boot.Bundle, loader)
    agent = Path(boot.__file__).parent
    files = {".".join(path.relative_to(agent.parent).with_suffix("").parts): path for path in agent.rglob("*.py")}
    sources = {name: path.read_text(encoding="utf-8") for name, path in files.items()}
    return boot.Bundle(boot.pack(sources, {}, level=0))


SANDBOX = Sandbox()  # one for all the runs that this process reads
