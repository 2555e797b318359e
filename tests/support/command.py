"""Running the real command line."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
ANDON = [sys.executable, "-m", "tui"]


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


def environment(**more):
    return {**os.environ, "PYTHONPATH": str(ROOT), "ANDON_DEBUG": "1", **more}


class Andon:
    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *arguments, prefix=(), **more_environment):
        process = self.start(*arguments, prefix=prefix, **more_environment)
        out, err = process.communicate(timeout=100)
        assert "Traceback" not in err, err
        return Outcome(process.returncode, out, err)

    def start(self, *arguments, prefix=(), **more_environment):
        return subprocess.Popen(
            [*prefix, *ANDON, *map(str, arguments)],
            cwd=self.folder,
            env=environment(**more_environment),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
