"""Turns a bare interpreter into an agent, a worker or a guard, with everything it needs arriving on stdin.

The interpreter runs FIRST_STAGE, which says READY and executes one line: this file's source and a call of ``start``.
A compressed bundle of sources follows that line, and is imported from memory. So this file imports nothing of ours.
"""

from __future__ import annotations

import importlib
import json
import marshal
import os
import select
import sys
import zlib
from collections.abc import Callable
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType

MARK = "andon-agent"  # the argument by which any agent knows another
READY = MARK.upper().encode()
# Free of quotes, backslashes, "!" and "$", so that every login shell passes it on as it is.
FIRST_STAGE = "import sys;print(sys.argv[1].upper(),flush=True);exec(sys.stdin.buffer.raw.readline())"
FOREIGN_PROC = "andon-foreign-proc:"  # marks the complaint of an agent that cannot trust /proc
ARGUMENTS = ("-I", "-B", "-c", FIRST_STAGE, MARK)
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

    def __init__(self, packed: bytes) -> None:
        self.packed = packed
        self.compiled: dict[str, bytes] = {}  # ahead of their import, and marshalled
        self.collect: Callable[[], None] = lambda: None  # adds to those what another process has compiled
        self._excerpts: bytes | None = None
        self._start = packed.index(b"\n") + 1
        self._places: dict[str, tuple[int, int, str | None]] = json.loads(packed[: self._start])

    @property
    def names(self) -> list[str]:
        return [name for name in self._places if name != _EXCERPTS]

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

    def has_arrived(self, name: str) -> bool:
        at, size, _ = self._place_of(name)
        return self._start + at + size <= len(self.packed)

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
        return self.packed[self._start + at : self._start + at + size]

    def _place_of(self, name: str) -> tuple[int, int, str | None]:
        return self._places.get(name) or self._places[f"{name}.__init__"]

    def preamble(self, role: str, argument: bytes = b"") -> bytes:
        return preamble(self.get_source("remote_agent.boot"), self.packed, role, argument)


def preamble(own_source: str, packed: bytes, role: str, argument: bytes, first: int = 0) -> bytes:
    """What to feed an interpreter so that it runs ``main`` of the module named by ``role``.

    It will soon need that many of the ``first`` modules, and compiles them while the rest are on their way.
    """
    line = f"exec({own_source!a});start({role!r},{len(packed)},{len(argument)},{first})\n"
    return line.encode() + packed + argument


def start(role: str, bundle_size: int, argument_size: int, first: int) -> None:
    bundle = _receive(bundle_size, first)
    argument = _read(argument_size)
    sys.meta_path.insert(0, bundle)
    # The protocol moves to private descriptors, so that a stray print cannot corrupt it.
    incoming, outgoing = os.dup(0), os.dup(1)
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    os.close(nowhere)
    importlib.import_module(role).main(incoming, outgoing, bundle, argument)


def _receive(size: int, first: int) -> Bundle:
    """Over a far link, TCP takes several round trips to get up to speed."""
    head = b""
    while b"\n" not in head:
        head += _read_some(size - len(head))
    bundle = Bundle(head)
    waiting = bundle.names[:first][::-1]
    while len(bundle.packed) < size:
        if waiting and bundle.has_arrived(waiting[-1]) and not select.select([0], [], [], 0)[0]:
            bundle.compile_ahead(waiting.pop())
        else:
            bundle.packed += _read_some(size - len(bundle.packed))
    return bundle


def _read(size: int) -> bytes:
    data = b""
    while len(data) < size:
        data += _read_some(size - len(data))
    return data


def _read_some(most: int) -> bytes:
    piece = os.read(0, most)
    if not piece:
        raise SystemExit("andon: the connection closed while the agent was arriving")
    return piece
