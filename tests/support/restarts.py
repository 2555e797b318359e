"""Restarting with the command's own plan and the agent's own handlers, inside the test process."""

import queue
import time
import types

from remote_agent.boot import Bundle
from remote_agent.gpus.monitor import GpuMonitor
from remote_agent.processes import procfs
from remote_agent.processes.scan import look_up
from remote_agent.processes.table import Table
from remote_agent.protocol.control import Act, MakePlan, Plan, Report
from remote_agent.protocol.restart import Restarted
from remote_agent.protocol.samples import Reading
from remote_agent.protocol.session import Settings
from remote_agent.restart.recipes import Recipes
from remote_agent.routes import route_of
from tui.actions import restart_plan
from tui.hosts import bundle

# It writes its first rows at once, and more whenever the file "more" appears. Its arguments are MODE and its files.
WRITER = """
    LEAKS = {leaks}
    mode, *paths = sys.argv[1:]
    def write(out, count):
        for n in range(count):
            leaks = LEAKS and "good" not in str(out.name)
            answer = {{"reasoning": "", "content": f"Hm {{n}}.</think>It is {{n}}."}}
            answer = answer if leaks else {{"reasoning": f"Hm {{n}}.", "content": f"It is {{n}}."}}
            print(json.dumps({{"id": os.urandom(6).hex(), "prompt": f"Q{{n}}", **answer}}), file=out, flush=True)
    for path in paths:
        with open(path, mode) as out:
            write(out, 25)
    out = open(paths[-1], mode.replace("w", "r+")) if paths else sys.stdout
    out.seek(0, 2) if paths else write(out, 25)
    if os.environ.get("CLOSES"):
        out.close()
    ready()
    while True:
        if os.path.exists("more"):
            os.remove("more")
            write(out, 25)
        time.sleep(0.05)
"""
LEAKING, MENDED = WRITER.format(leaks=True), WRITER.format(leaks=False)


class Restarter:
    name = "here"

    def __init__(self):
        self.table = Table()
        self.gpus = GpuMonitor(None, self.table)
        self.recipes = Recipes()
        self.settings = Settings()
        self.bundle = Bundle(bundle._packed(True, None, True))

    async def call(self, request, kind, meanwhile=None):
        route, nothing = route_of(request), lambda *_: None
        call = types.SimpleNamespace(
            send=meanwhile or nothing, follow_ups=queue.SimpleQueue(), check=nothing, rest=_rest
        )
        reply = route.load()(request, call, **{name: getattr(self, name) for name in route.needs})
        assert isinstance(reply, kind)
        return reply

    async def propose(self, root, samples=None):
        """``root`` is a PID, or the identity of a process that has ended."""
        root = look_up(root).identity if isinstance(root, int) else root
        plan = await restart_plan.plan_for(self, procfs.boot(), root)
        known = await restart_plan.look_at_jobs(self, procfs.boot(), plan, ())
        return await restart_plan.propose(self, plan, known, Reading(), (), samples)

    async def restart(self, proposal, meanwhile=None):
        assert not (proposal.danger or proposal.conflict)
        return await self.call(proposal.order(self.name), Restarted, meanwhile)

    async def stop(self, pid):
        return await self.call(Act("stop", await self.call(MakePlan(pid=pid), Plan)), Report)


def _rest(seconds):
    time.sleep(min(seconds, 0.05))
