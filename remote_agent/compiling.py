"""Compiling on two cores. The agent arrives as source, and compiling it is most of the time that it takes to start.

A fork begins with the modules that will be imported last. Nothing waits for it: what has not come is compiled here.
"""

from __future__ import annotations

import contextlib
import marshal
import os
import re
import sys
from typing import Callable, Iterator, NoReturn

from remote_agent.boot import Bundle
from remote_agent.forks import end_fork, usable_cores

_IMPORT = r"\nfrom (remote_agent\.[\w.]+) import "
_SIZE = 4  # bytes, before each module's code


def imports_of(module: str, source_of: Callable[[str], str], seen: set[str]) -> Iterator[str]:
    """It, and nearly all of ours that its import will bring in, in about that order."""
    if module not in seen:
        seen.add(module)
        yield module
        for each in re.findall(_IMPORT, source_of(module)):
            yield from imports_of(each, source_of, seen)


@contextlib.contextmanager
def compiling_ahead(module: str, bundle: Bundle) -> Iterator[None]:
    """Put it round the import of that module. Safe only before the first thread."""
    helper = None
    if not bundle.is_installed(module) and usable_cores() > 1:
        with contextlib.suppress(OSError):  # it then makes do with one core
            helper = _Helper(module, bundle)
    try:
        yield
    finally:
        if helper:
            helper.close()


class _Helper:
    def __init__(self, module: str, bundle: Bundle) -> None:
        self._bundle = bundle
        self._unread = b""
        self._outlet, inlet = os.pipe()
        try:
            self._pid = os.fork() or self._compile(module, inlet)
        except OSError:
            os.close(self._outlet)
            raise
        finally:
            os.close(inlet)
        os.set_blocking(self._outlet, False)
        bundle.collect = self._collect

    def _compile(self, module: str, inlet: int) -> NoReturn:
        try:
            os.close(self._outlet)
            bundle = self._bundle
            names = list(imports_of(module, bundle.get_source, set(sys.modules)))
            with open(inlet, "wb") as pipe:
                for name in [name for name in reversed(names) if name not in bundle.compiled]:
                    bundle.compile_ahead(name)
                    data = marshal.dumps((name, bundle.compiled[name]))
                    pipe.write(len(data).to_bytes(_SIZE, "big") + data)
                    pipe.flush()
        finally:
            os._exit(0)

    def _collect(self) -> None:
        with contextlib.suppress(BlockingIOError):
            self._unread += os.read(self._outlet, 1 << 16)
        while len(self._unread) >= (end := _SIZE + int.from_bytes(self._unread[:_SIZE], "big")):
            name, code = marshal.loads(self._unread[_SIZE:end])
            self._bundle.compiled[name], self._unread = code, self._unread[end:]

    def close(self) -> None:
        self._bundle.collect = lambda: None
        os.close(self._outlet)
        end_fork(self._pid)
