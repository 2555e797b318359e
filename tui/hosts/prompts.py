"""Questions on the terminal, one at a time, asked without blocking the heartbeats of other hosts."""

import asyncio
import contextlib
import os
import sys
import termios
import weakref
from collections.abc import Iterator

_locks: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = weakref.WeakKeyDictionary()
_is_silent = False


def has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and not _is_silent


def terminal() -> asyncio.Lock:
    """Held by whoever is using the terminal to ask something."""
    return _locks.setdefault(asyncio.get_running_loop(), asyncio.Lock())


async def all_answered() -> None:
    """Another host may have begun to ask while the terminal was free."""
    while True:
        async with terminal():
            pass
        await asyncio.sleep(0)  # whoever was waiting takes the lock now
        if not terminal().locked():
            return


@contextlib.contextmanager
def silenced(is_silent: bool = True) -> Iterator[None]:
    """While the console has the terminal, a login that wants to ask something fails instead."""
    global _is_silent
    before, _is_silent = _is_silent, is_silent
    try:
        yield
    finally:
        _is_silent = before


async def ask(question: str, secret: bool = False) -> str:
    """The line typed. The end of input is an empty answer."""
    loop, keyboard = asyncio.get_running_loop(), sys.stdin.fileno()
    async with terminal():
        usual = termios.tcgetattr(keyboard)
        typed = asyncio.Event()
        try:
            if secret:
                termios.tcsetattr(keyboard, termios.TCSANOW, [*usual[:3], usual[3] & ~termios.ECHO, *usual[4:]])
            print(question, end="", file=sys.stderr, flush=True)
            loop.add_reader(keyboard, typed.set)
            await typed.wait()
            return os.read(keyboard, 4096).decode("utf-8", "replace").rstrip("\r\n")
        finally:
            loop.remove_reader(keyboard)
            if secret:
                termios.tcsetattr(keyboard, termios.TCSANOW, usual)
                print(file=sys.stderr)
