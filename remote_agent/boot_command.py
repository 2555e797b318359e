"""The shell command that finds a Python on a host or a node, and has it wait for an agent."""

from __future__ import annotations

import shlex

from remote_agent import boot

NO_PYTHON = "andon-no-python:"  # marks its complaint
# An SSH session does not get a container's PATH, so the usual homes of a Python are tried too.
_PYTHONS = (
    "python3 python python3.14 python3.13 python3.12 python3.11 python3.10 python3.9 python3.8 "
    "/usr/bin/python3 /usr/local/bin/python3 /opt/*/bin/python3 /venv/bin/python3 /venv/*/bin/python3 "
    '"$HOME"/*/bin/python3 "$HOME"/.[a-z]*/bin/python3 "$HOME"/*/.venv/bin/python3 "$HOME"/*/venv/bin/python3 '
    '"$HOME"/*/envs/*/bin/python3 "$HOME"/.[a-z]*/envs/*/bin/python3 "$HOME"/.pyenv/versions/*/bin/python3 '
    '"$HOME"/.local/share/uv/python/*/bin/python3 /workspace/.venv/bin/python3 /workspace/*/.venv/bin/python3'
)
# Debian's python3-minimal lacks some of these modules.
_PROBE = "import sys,json,ctypes,zlib;sys.exit(sys.version_info<(3,8))"
# What the agent imports first is imported while it travels. Its last two arguments stay those that mark an agent.
_WHILE_WAITING = "import sys,json,dataclasses,typing,threading,queue,subprocess;exec(sys.argv.pop(1))"
# Login scripts are over by now, so the agent can travel while a Python is found. In halves, since a shell may echo it.
_SAY_READY = f'echo "{boot.READY[:5].decode()}""{boot.READY[5:].decode()}"'


def boot_command(python: str | None, likeliest: str | None = None) -> list[str]:
    """One line with no "!" and no backslash, which bash, zsh, fish and tcsh all hand to sh unchanged."""
    candidates, wanted = _PYTHONS, "no Python 3.8 or later was found; name one with --python PATH"
    if likeliest:
        candidates = f"{shlex.quote(likeliest)} {candidates}"
    if python:
        candidates = f'"$HOME"/{shlex.quote(python[2:])}' if python.startswith("~/") else shlex.quote(python)
        wanted = "$p is not a working Python 3.8 or later; check --python"
    arguments = " ".join(f'"{word}"' for word in (*boot.ARGUMENTS[:-2], _WHILE_WAITING, *boot.ARGUMENTS[-2:]))
    attempt = f'"$p" -I -B -c "{_PROBE}" </dev/null >/dev/null 2>&1 && exec "$p" {arguments}'
    search = f'for p in {candidates}; do {attempt}; done; echo "{NO_PYTHON} {wanted}" >&2; exit 127'
    return ["sh", "-c", f"{_SAY_READY}; {search}"]
