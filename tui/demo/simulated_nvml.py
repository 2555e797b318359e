"""Shipped to the demo's agent in place of pynvml: eight GPUs that are busy while the demo's server is."""

import json
import os
import random
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import psutil

_GIB = 1024**3
_FOLDER = Path(os.environ.get("ANDON_DEMO", ""))
nvmlMemory_v2 = 2


class NVMLError(Exception):
    value = 3  # not supported


NVMLLibraryMismatchError = NotImplementedError


def _worker(index: int) -> int | None:
    try:
        pid: int = json.loads((_FOLDER / "workers").read_text())[index]
        return None if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE else pid
    except (OSError, psutil.Error):
        return None


def _load(index: int) -> float:
    is_busy = _worker(index) and time.time() - (_FOLDER / "busy").stat().st_mtime < 1.5
    return random.uniform(0.86, 0.99) if is_busy else 0.0


def _held(index: int) -> int:
    return 74 * _GIB if _worker(index) else 0


def _processes(index: int) -> list[SimpleNamespace]:
    return [SimpleNamespace(pid=pid, usedGpuMemory=74 * _GIB) for pid in [_worker(index)] if pid]


_ANSWERS: dict[str, Any] = {
    "nvmlInit": lambda: None,
    "nvmlSystemGetDriverVersion": lambda: "simulated",
    "nvmlDeviceGetCount": lambda: 8,
    "nvmlDeviceGetHandleByIndex": lambda index: index,
    "nvmlDeviceGetMinorNumber": lambda index: index,
    "nvmlDeviceGetName": lambda index: "simulated H100",
    "nvmlDeviceGetUtilizationRates": lambda index: SimpleNamespace(gpu=round(100 * _load(index))),
    "nvmlDeviceGetMemoryInfo": lambda index, version=None: SimpleNamespace(used=_held(index), total=80 * _GIB),
    "nvmlDeviceGetTemperature": lambda index, sensor: 36 + index % 3 + round(26 * _load(index)),
    "nvmlDeviceGetPowerUsage": lambda index: 1000 * (72 + 370 * _load(index)),
    "nvmlDeviceGetEnforcedPowerLimit": lambda index: 700_000,
    "nvmlDeviceGetClockInfo": lambda index, kind: 1980 if _load(index) else 345,
    "nvmlDeviceGetMaxClockInfo": lambda index, kind: 1980,
    "nvmlDeviceGetTotalEccErrors": lambda index, kind, counter: 0,
    "nvmlDeviceGetComputeRunningProcesses_v3": _processes,
}


def _unsupported(*arguments: object) -> None:
    raise NVMLError


def __getattr__(name: str) -> Any:
    if not name.startswith("nvml"):
        raise AttributeError(name)
    return _ANSWERS.get(name, _unsupported)
