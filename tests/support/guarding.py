"""A guard run in the test's own process, and a job that does what it is told."""

import json
import os
import threading

from remote_agent.gpus.monitor import GpuMonitor
from remote_agent.guards.guard import Guard
from remote_agent.guards.journal import Journal
from tests.support.waiting import wait_for

# It runs each line of Python that is put in its feed.
JOB = """
    name = sys.argv[1]
    def write(file, good=0, bad=0):
        for n in range(good + bad):
            row = {"reasoning": "Hm.", "content": "Yes."} if n < good else {"reasoning": "", "content": "A</think>B"}
            print(json.dumps({"id": os.urandom(8).hex(), **row}), file=file, flush=True)
    out = open(name + ".jsonl", "a") if sys.argv[2:] != ["-"] else sys.stdout
    feed = open(name + ".feed", "a+")
    feed.seek(0)
    mark(name, os.getpid())
    ready()
    while True:
        exec(feed.readline() or "time.sleep(0.01)")
"""


class Running:
    def __init__(self, request, table):
        self.entries = []
        self.guard = Guard(
            request,
            table,
            GpuMonitor(None, table),
            Journal("g", request, lambda line: self.entries.append(json.loads(line))),
            None,
        )
        self.thread = threading.Thread(target=self.guard.run)
        self.thread.start()

    def told(self):
        wait_for(lambda: not self.thread.is_alive(), lambda: f"the guard to close: {self.entries}")
        return [entry for entry in self.entries if entry["kind"] == "told"][-1]

    def follows(self, *names):
        def files():
            return [[os.path.basename(path) for path in each["files"]] for each in self.entries if "files" in each]

        wait_for(lambda: list(names) in files(), lambda: f"{names} in {self.entries}")


def finish(do, name="a", first="pass"):
    do(f"{first}; os._exit(0)", name, wait=False)


BAD = '{"reasoning": "", "content": "Old.</think>Row."}\n'
