"""What the agent gets ready for a request that it has been told to expect. Those modules also travel first."""

from __future__ import annotations

CHECK, WATCH = "samples.CheckRun", "samples.WatchRun"

# By the request, and without their imports.
WORKER_MODULES = {
    CHECK: ("remote_agent.samples.serving.passes", "remote_agent.samples.indexing.sharing"),
    WATCH: ("remote_agent.samples.serving.watching", "remote_agent.outputs.guessing", "remote_agent.logs.serving"),
}
