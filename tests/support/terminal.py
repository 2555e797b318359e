"""A command on a real terminal, in a tmux server of the test's own."""

import secrets
import shlex
import subprocess

from tests.support import needs
from tests.support.command import environment
from tests.support.waiting import wait_for


class Terminal:
    def __init__(self, argv, folder, size=(100, 30), **more_environment):
        self._tmux = [needs.program("tmux"), "-u", "-L", f"andon-{secrets.token_hex(4)}", "-f", "/dev/null"]
        self._start = ("new", "-d", "-x", str(size[0]), "-y", str(size[1]), "-c", str(folder))
        self._command = f'trap : INT; {shlex.join(map(str, argv))}; echo "exit $?"; sleep 300'
        self._environment = environment(SHELL="/bin/sh", COLUMNS=str(size[0]), LINES=str(size[1])) | more_environment

    def __enter__(self):
        self.tmux(*self._start, self._command)
        return self

    def __exit__(self, *exception):
        self.tmux("kill-server")

    def tmux(self, *arguments):
        return subprocess.run([*self._tmux, *arguments], env=self._environment, capture_output=True, text=True).stdout

    @property
    def text(self):
        return self.tmux("capture-pane", "-p", "-J")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def sees(self, *texts):
        wait_for(lambda: all(text in self.text for text in texts), lambda: f"{texts} in\n{self.text}")
