"""What a test needs of the machine. Without it the test skips and says why; in CI it fails."""

import os
import shutil
import subprocess

import pytest


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or unavailable(f"{name} is not installed")


def root():
    if os.geteuid():
        unavailable("this needs root")


def namespaces(*flags):
    """The command that runs its arguments in new namespaces."""
    command = [program("unshare"), *([] if os.geteuid() == 0 else ["-Ur"]), *flags]
    if subprocess.run([*command, "true"], capture_output=True).returncode:
        unavailable(f"unshare {' '.join(flags)} is not allowed here")
    return command
