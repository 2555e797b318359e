"""Turns a bare interpreter into an agent, a worker or a guard, with everything it needs arriving on stdin.

The interpreter runs FIRST_STAGE, which says READY and executes one line: this file's source and a call of ``start``.
An argument and a compressed bundle of sources follow that line. Modules are imported from memory, so this file imports
nothing of ours.
"""

from __future__ import annotations

import importlib
import json
import marshal
import os
import select
import sys
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType

MARK = "andon-agent"  # the argument by which any agent knows another
READY = MARK.upper().encode()
# Free of quotes, backslashes, "!" and "$", so that every login shell passes it on as it is.
FIRST_STAGE = "import sys;print(sys.argv[1].upper(),flush=True);exec(sys.stdin.buffer.raw.readline())"
FOREIGN_PROC = "andon-foreign-proc:"  # marks the complaint of an agent that cannot trust /proc
ARGUMENTS = ("-I", "-B", "-c", FIRST_STAGE, MARK)
_LEASE = 45.0  # seconds of silence after which the sender is taken to be gone
_EXCERPTS = "-"  # in a bundle, in place of a module's name


def pack(sources: dict[str, str], origins: dict[str, str], level: int) -> bytes:
    """A line that lists the modules, and then each one compressed by itself, so that none is unpacked until it is used.

    Packages are named ``name.__init__``. ``origins`` has the paths that the sources came from, if they stay here.
    """
    # Excerpts make a dictionary for all of them, which saves a sixth. That matters only if they travel.
    excerpts = "" if origins else "".join(source[len(source) // 4 :][:400] for source in list(sources.values())[::5])
    dictionary = excerpts.encode()
    parts, places, at = [], {}, 0
    for name, source in {_EXCERPTS: excerpts, **sources}.items():
        packer = zlib.compressobj(level, zdict=b"" if name == _EXCERPTS else dictionary)
        parts.append(packer.compress(source.encode()) + packer.flush())
        places[name] = (at, len(parts[-1]), origins.get(name))
        at += len(parts[-1])
    return b"".join([json.dumps(places, separators=(",", ":")).encode(), b"\n", *parts])


class Bundle:
    """What ``pack`` made, and the importer that serves it."""

    def __init__(self, packed: bytes, size: int = 0) -> None:
        """It may be only the start, with the list of modules, of ``size`` bytes. Then see ``expect_rest_on``."""
        self.packed = packed
        self._size = size or len(packed)
        self._inlet = self._reader = -1  # the descriptor that the rest comes on, and the process that may read it
        self._reading = threading.Lock()
        self._heard_at = time.monotonic()
        self.compiled: dict[str, bytes] = {}  # ahead of their import, and marshalled
        self.collect: Callable[[], None] = lambda: None  # adds to those what another process has compiled
        self._excerpts: bytes | None = None
        self._start = packed.index(b"\n") + 1
        self._places: dict[str, tuple[int, int, str | None]] = json.loads(packed[: self._start])

    @property
    def names(self) -> list[str]:
        return [name for name in self._places if name != _EXCERPTS]

    def expect_rest_on(self, inlet: int) -> None:
        """An import then waits for its module. Nothing else may read the descriptor until ``wait_for_rest`` returns."""
        self._inlet, self._reader = inlet, os.getpid()

    def has_arrived(self, name: str) -> bool:
        """For a process with one thread. It takes in what has come, and does not wait."""
        at, size, _ = self._place_of(name)
        while len(self.packed) < self._start + at + size:
            if not select.select([self._inlet], [], [], 0)[0]:
                return False
            self._wait_for(len(self.packed) + 1)
        return True

    def wait_for_rest(self) -> None:
        self._wait_for(self._size)

    def pieces_from(self, at: int) -> Iterator[bytes]:
        """Up to its end, as they arrive."""
        while at < self._size:
            self._wait_for(at + 1)
            piece = self.packed[at:]
            at += len(piece)
            yield piece

    def _wait_for(self, size: int) -> None:
        while len(self.packed) < size:
            if os.getpid() != self._reader:
                raise ImportError("a fork cannot wait for the rest of the bundle")
            if self._reading.acquire(timeout=0.005):  # the thread that holds it may want more than this one does
                try:
                    if len(self.packed) < size:
                        self.packed += _read_some(self._inlet, self._size - len(self.packed), self._heard_at)
                        self._heard_at = time.monotonic()
                finally:
                    self._reading.release()

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        is_package = f"{name}.__init__" in self._places
        if not is_package and name not in self._places:
            return None
        return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        self.collect()
        exec(marshal.loads(self.compiled.pop(name)) if name in self.compiled else self._code_of(name), vars(module))

    def compile_ahead(self, name: str) -> None:
        self.compiled[name] = marshal.dumps(self._code_of(name))

    def is_installed(self, name: str) -> bool:
        return self._place_of(name)[2] is not None

    def _code_of(self, name: str) -> CodeType:
        source = self.get_source(name)
        return self._already_compiled(name, source) or compile(source, f"<{name}>", "exec", dont_inherit=True)

    def _already_compiled(self, name: str, source: str) -> CodeType | None:
        """On andon's own machine an installed file's bytecode saves compiling, while its source is the same."""
        path = self._place_of(name)[2]
        if path is None:
            return None
        loader = SourceFileLoader(name, path)
        try:
            return loader.get_code(name) if loader.get_data(path) == source.encode() else None
        except OSError:
            return None

    def get_source(self, name: str) -> str:
        if self._excerpts is None:
            self._excerpts = zlib.decompress(self._part(_EXCERPTS))
        return zlib.decompressobj(zdict=self._excerpts).decompress(self._part(name)).decode()

    def _part(self, name: str) -> bytes:
        at, size, _ = self._place_of(name)
        self._wait_for(self._start + at + size)
        return self.packed[self._start + at : self._start + at + size]

    def _place_of(self, name: str) -> tuple[int, int, str | None]:
        return self._places.get(name) or self._places[f"{name}.__init__"]

    def preamble(self, role: str, argument: bytes = b"") -> bytes:
        self.wait_for_rest()
        return preamble(self.get_source("remote_agent.boot"), self.packed, role, argument)


def preamble(own_source: str, packed: bytes, role: str, argument: bytes, starts_early: bool = False) -> bytes:
    """What to feed an interpreter so that it runs ``main`` of the module named by ``role``.

    Over a far link, TCP takes several round trips to get up to speed. A role that ``starts_early`` runs meanwhile.
    """
    line = f"exec({own_source!a});start({role!r},{len(argument)},{len(packed)},{starts_early})\n"
    return line.encode() + argument + packed


def start(role: str, argument_size: int, bundle_size: int, starts_early: bool) -> None:
    argument = head = b""
    while len(argument) < argument_size:
        argument += _read_some(0, argument_size - len(argument), time.monotonic())
    while b"\n" not in head:
        head += _read_some(0, bundle_size - len(head), time.monotonic())
    # The protocol moves to private descriptors, so that a stray print cannot corrupt it.
    incoming, outgoing = os.dup(0), os.dup(1)
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    os.close(nowhere)
    bundle = Bundle(head, bundle_size)
    bundle.expect_rest_on(incoming)
    if not starts_early:
        bundle.wait_for_rest()
    sys.meta_path.insert(0, bundle)
    importlib.import_module(role).main(incoming, outgoing, bundle, argument)


def _read_some(descriptor: int, most: int, heard_at: float) -> bytes:
    if not select.select([descriptor], [], [], max(0.0, heard_at + _LEASE - time.monotonic()))[0]:
        raise SystemExit("andon: the connection fell silent while the agent was arriving")
    piece = os.read(descriptor, most)
    if not piece:
        raise SystemExit("andon: the connection closed while the agent was arriving")
    return piece
