"""What the command line and the config say of one host's run."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Callable

from remote_agent.protocol.processes import Identity
from remote_agent.protocol.samples import Reading
from remote_agent.runs.jobs import COUNTS_FOR, TrackedJob
from remote_agent.servers import discovery


@dataclass(frozen=True)
class Options:
    reading: Reading = field(default_factory=Reading)
    samples: str | None = None
    total: int | None = None
    server: str | None = None
    api_key: str | None = field(default=None, repr=False)
    log: str | None = None
    roots: tuple[Identity, ...] = ()  # of the jobs that a pattern matched
    job: str | None = None  # the only one of a scheduler's jobs that is looked at
    trusts_no_guess: bool = False  # of such a job's files
    is_one_look: bool = False  # a command, which cannot wait to see whether more comes
    # For a watch or a guard, which nobody is looking at.
    pace: float = 1.0  # seconds between looks at the processes and the GPUs
    most_cpu: float | None = None  # for those looks, as a share of a core
    counts_for: float = COUNTS_FOR  # seconds for which a run is still read after it has ended
    has_no_scheduler: bool = False  # none is asked, and each job on the host is a run by itself
    cares_for: Callable[[TrackedJob], bool] | None = None  # no other job's run is read

    def __post_init__(self) -> None:
        if self.server:
            discovery.named(self.server)  # refuses what is no URL
