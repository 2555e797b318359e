"""Which GPU device nodes a process has open, named as in /dev and as each driver names them for its GPUs."""

from __future__ import annotations

import re
from typing import Iterable

from remote_agent.processes.descriptors import Descriptor

_NODE = re.compile(r"/(nvidia(?:\d+|-uvm|ctl)|kfd|renderD\d+)$")


def open_nodes(held: Iterable[Descriptor]) -> set[str]:
    nodes = {match[1] for descriptor in held if (match := _NODE.search(descriptor.target))}
    if not nodes or "kfd" in nodes:
        return nodes
    return {node for node in nodes if not node.startswith("renderD")}  # any program with a window opens one


def is_computing(held: Iterable[Descriptor]) -> bool:
    """Monitors open a GPU's node too, but only CUDA and ROCm open these."""
    return not open_nodes(held).isdisjoint(("nvidia-uvm", "kfd"))
