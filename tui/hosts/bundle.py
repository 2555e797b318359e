"""The sources that travel to a host, and the command that receives them."""

import functools
import importlib.util
import sys
import threading
from pathlib import Path
from typing import NamedTuple

from remote_agent import boot
from remote_agent.compiling import imports_of
from remote_agent.protocol.codec import encode
from remote_agent.protocol.session import Settings

_PSUTIL_MODULES = ("__init__", "_common", "_ntuples", "_pslinux", "_psposix")
_PACKING = threading.Lock()
# By the request that the agent is told to expect, and besides those above. These travel first, with their imports.
_NEEDED_AT_ONCE = {
    None: ("core", "processes.presenting", "processes.handles", "processes.table"),
    "samples.CheckRun": ("samples.serving.worker", "compiling", "samples.serving.passes", "samples.indexing.sharing"),
    "samples.WatchRun": ("processes.deltas", "samples.serving.watching", "outputs.guessing", "logs.serving"),
}


class _Packed(NamedTuple):
    data: bytes
    first: dict[str | None, int]  # how many of its modules are needed at once, by the expected request


def local_command() -> list[str]:
    return [sys.executable, *boot.ARGUMENTS]


def preamble(settings: Settings, is_linux: bool = True, nvml: Path | None = None, is_here: bool = False) -> bytes:
    """``nvml`` replaces pynvml. Off Linux, which is only ever this machine, the installed psutil is used."""
    with _PACKING:  # many hosts ask at once
        packed = _packed(is_linux, nvml, is_here)
    first = packed.first.get(settings.expected, 0)
    return boot.preamble(_read(Path(boot.__file__)), packed.data, "remote_agent.core", encode(settings), first)


@functools.cache
def _packed(with_psutil: bool, nvml: Path | None, is_here: bool = False) -> _Packed:
    agent = Path(boot.__file__).parent
    files = {".".join(path.relative_to(agent.parent).with_suffix("").parts): path for path in agent.rglob("*.py")}
    files["pynvml"] = nvml or _origin("pynvml")
    if with_psutil:
        files |= {f"psutil.{name}": _origin("psutil").with_name(f"{name}.py") for name in _PSUTIL_MODULES}
        files["psutil._psutil_linux"] = files.pop("remote_agent.psutil_standin")
    sources = {name: _read(path) for name, path in files.items()}
    origins = {name: str(path) for name, path in files.items() if is_here}
    order, first = ([], {}) if is_here else _in_order_of_need(sources)
    sources = {name: sources[name] for name in (*order, *sources)}
    return _Packed(boot.pack(sources, origins, level=1 if is_here else 6), first)


def _in_order_of_need(sources: dict[str, str]) -> tuple[list[str], dict[str | None, int]]:
    order: list[str] = []
    first, seen = {}, {"remote_agent.boot"}
    for expected, roots in _NEEDED_AT_ONCE.items():
        for root in roots:
            order += imports_of(f"remote_agent.{root}", lambda name: sources.get(name, ""), seen)
        order = [name for name in order if name in sources]  # which a package is not, by that name
        first[expected] = len(order)
    return order, first


def _origin(module: str) -> Path:
    spec = importlib.util.find_spec(module)
    assert spec and spec.origin, f"{module} is not installed"
    return Path(spec.origin)


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")
