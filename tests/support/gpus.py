"""Pretend GPUs, behind NVIDIA's own pynvml."""

import subprocess
from pathlib import Path

from tests.support import needs

HOLDER = "device = open('nvidia0', 'a'); idle()"


def build_driver(folder, only=None):
    """``only`` names the symbols to export, as for an old driver or a stub."""
    command = [needs.program("gcc"), "-shared", "-fPIC", "-o", folder / "libnvidia-ml.so.1"]
    if only:
        (folder / "symbols").write_text(f"{{ global: {'; '.join(only)}; local: *; }};")
        command.append(f"-Wl,--version-script={folder / 'symbols'}")
    subprocess.run([*command, Path(__file__).with_name("nvml_standin.c")], check=True)
    return folder


class Gpus:
    def __init__(self, driver, folder, monkeypatch):
        self._holders = folder / "gpu-holders"
        self._set = monkeypatch.setenv
        self._set("LD_LIBRARY_PATH", str(driver))
        self._set("NVML_PROCESSES", str(self._holders))

    def set_up(self, count=4, faults=""):
        self._set("NVML_GPUS", str(count))
        self._set("NVML_FAULTS", faults)

    def hold(self, gpu, pid, mebibytes):
        with self._holders.open("a") as file:
            print(gpu, pid, mebibytes, file=file)
