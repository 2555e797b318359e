"""Faults of the host and of the agent itself, each of which can be switched on and off."""

import contextlib
import signal
import subprocess
import textwrap

from tests.support import needs
from tests.support.waiting import wait_for
from tui.hosts import bundle


class Mount:
    """A FUSE mount of a folder. While its server is stopped, whatever touches it hangs, as on a dead NFS mount."""

    def __init__(self, folder):
        self.behind, self.path = folder / "behind", folder / "mounted"

    def __enter__(self):
        for folder in (self.behind, self.path):
            folder.mkdir()
        uncached = "attr_timeout=0,entry_timeout=0,negative_timeout=0"
        command = [needs.program("bindfs"), "-f", "--no-allow-other", "-o", uncached, self.behind, self.path]
        self._server = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        wait_for(lambda: self.path.is_mount() or self._server.poll() is not None, "the mount")
        if self._server.poll() is not None:
            needs.unavailable(f"FUSE cannot be mounted here: {self._server.stderr.read()}")
        return self

    def __exit__(self, *exception):
        self._server.kill()
        self._server.communicate()
        subprocess.run([needs.program("fusermount3"), "-uz", self.path], check=True)

    @contextlib.contextmanager
    def hung(self):
        self._server.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._server.send_signal(signal.SIGCONT)


class Bugs:
    """Adds code to the agent's modules on their way to a host."""

    def __init__(self, folder, monkeypatch):
        self.switch = folder / "bug-is-on"
        self._added = {}
        read = bundle._read
        monkeypatch.setattr(bundle, "_read", lambda path: read(path) + self._addition_to(path))
        # Uncached, and without the origins by which a local agent would find the sound bytecode.
        pack = bundle._packed.__wrapped__
        monkeypatch.setattr(bundle, "_packed", lambda with_psutil, nvml, *_: pack(with_psutil, nvml))

    def add(self, module, code):
        self._added[f"/remote_agent/{module.replace('.', '/')}.py"] = textwrap.dedent(code)

    def make_raise(self, module, function):
        """While the switch exists."""
        self.add(
            module,
            f"""
            import os as _os
            _sound = {function}
            def _faulty(*arguments, **options):
                if _os.path.exists({str(self.switch)!r}):
                    raise ZeroDivisionError("a planted bug")
                return _sound(*arguments, **options)
            {function} = _faulty
            """,
        )

    def _addition_to(self, path):
        return "".join(code for ending, code in self._added.items() if str(path).endswith(ending))
