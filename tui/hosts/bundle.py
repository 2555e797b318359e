"""The sources that travel to a host, and the command that receives them."""

import functools
import importlib.util
import sys
import threading
from pathlib import Path

from remote_agent import boot
from remote_agent.compiling import imports_of
from remote_agent.expected import CHECK, WORKER_MODULES
from remote_agent.protocol.codec import Message, encode
from remote_agent.protocol.session import Settings

_PSUTIL_MODULES = ("__init__", "_common", "_ntuples", "_pslinux", "_psposix")
_PACKING = threading.Lock()
_CORE = ("core", "samples.serving.worker", "compiling", "processes.handles", "processes.presenting")
_TABLE = ("processes.table", "processes.deltas")


def local_command() -> list[str]:
    return [sys.executable, *boot.ARGUMENTS]


def preamble(
    settings: Settings,
    is_linux: bool = True,
    nvml: Path | None = None,
    is_here: bool = False,
    first: Message | None = None,
) -> bytes:
    """``nvml`` replaces pynvml. Off Linux, which is only ever this machine, the installed psutil is used."""
    with _PACKING:  # many hosts ask at once
        packed = _packed(is_linux, nvml, is_here, None if is_here else settings.expected)
    argument = b"\n".join(encode(each) for each in (settings, first) if each)
    return boot.preamble(_read(Path(boot.__file__)), packed, "remote_agent.core", argument, starts_early=not is_here)


@functools.cache
def _packed(with_psutil: bool, nvml: Path | None, is_here: bool = False, expected: str | None = None) -> bytes:
    agent = Path(boot.__file__).parent
    files = {".".join(path.relative_to(agent.parent).with_suffix("").parts): path for path in agent.rglob("*.py")}
    files["pynvml"] = nvml or _origin("pynvml")
    if with_psutil:
        files |= {f"psutil.{name}": _origin("psutil").with_name(f"{name}.py") for name in _PSUTIL_MODULES}
        files["psutil._psutil_linux"] = files.pop("remote_agent.psutil_standin")
    sources = {name: _read(path) for name, path in files.items()}
    origins = {name: str(path) for name, path in files.items() if is_here}
    if not is_here:
        sources = {name: sources[name] for name in (*_needed_at_once(sources, expected), *sources)}
    return boot.pack(sources, origins, level=1 if is_here else 6)


def _needed_at_once(sources: dict[str, str], expected: str | None) -> list[str]:
    """In the order in which the core and its forked worker come to them."""
    roots = [f"remote_agent.{name}" for name in (_CORE if expected == CHECK else _CORE + _TABLE)]
    roots += WORKER_MODULES[expected] if expected else ()
    packages = [name for name in sources if name.startswith("remote_agent.") and name.endswith(".__init__")]
    return [*packages, *imports_of(roots, sources.__getitem__, set(sources))]


def _origin(module: str) -> Path:
    spec = importlib.util.find_spec(module)
    assert spec and spec.origin, f"{module} is not installed"
    return Path(spec.origin)


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")
