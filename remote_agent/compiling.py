"""Compiling on two cores. The agent arrives as source, and compiling it is most of the time that it takes to start.

A fork begins with the modules that will be imported last. Nothing waits for it: what has not come is compiled here.
"""

from __future__ import annotations

import contextlib
import marshal
import os
import re
import sys
from typing import Callable, Iterable, Iterator, NoReturn, Sequence

from remote_agent.boot import Bundle
from remote_agent.forks import end_fork, usable_cores

_IMPORT = r"\nfrom (remote_agent[\w.]*) import ([\w, ]*)"
_SIZE = 4  # bytes, before each module's code


def imports_of(modules: Iterable[str], source_of: Callable[[str], str], unseen: set[str]) -> Iterator[str]:
    """Those, and all that their import will bring in, in about that order. Each is taken out of ``unseen``."""
    for module in modules:
        if module in unseen:
            unseen.remove(module)
            yield module
            for origin, names in re.findall(_IMPORT, source_of(module)):
                yield from imports_of([origin, *(f"{origin}.{name}" for name in names.split(", "))], source_of, unseen)


@contextlib.contextmanager
def compiling_ahead(modules: Sequence[str], bundle: Bundle) -> Iterator[None]:
    """Put it round the import of those modules. Safe only before the first thread."""
    helper = None
    if not bundle.is_installed(modules[0]) and usable_cores() > 1:
        with contextlib.suppress(OSError):  # it then makes do with one core
            helper = _Helper(_left_once_they_arrive(modules, bundle), bundle)
    try:
        yield
    finally:
        if helper:
            helper.close()


def _left_once_they_arrive(modules: Sequence[str], bundle: Bundle) -> list[str]:
    """Those and their imports, less the ones that could be compiled during the wait for the rest."""
    left: list[str] = []

    def source_of(name: str) -> str:
        while left[1:] and not bundle.has_arrived(name):  # the last is this one
            bundle.compile_ahead(left.pop(0))
        return bundle.get_source(name)

    for name in imports_of(modules, source_of, set(bundle.names) - sys.modules.keys()):
        left.append(name)
    return left


class _Helper:
    def __init__(self, names: list[str], bundle: Bundle) -> None:
        self._bundle = bundle
        self._unread = b""
        self._outlet, inlet = os.pipe()
        try:
            self._pid = os.fork() or self._compile(names, inlet)
        except OSError:
            os.close(self._outlet)
            raise
        finally:
            os.close(inlet)
        os.set_blocking(self._outlet, False)
        bundle.collect = self._collect

    def _compile(self, names: list[str], inlet: int) -> NoReturn:
        try:
            os.close(self._outlet)
            bundle = self._bundle
            with open(inlet, "wb") as pipe:
                for name in reversed(names):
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
