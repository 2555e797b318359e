"""What the command line and the config say of one host's run."""

from dataclasses import dataclass, field

from remote_agent.protocol.samples import Reading


@dataclass(frozen=True)
class Options:
    reading: Reading = field(default_factory=Reading)
    samples: str | None = None
    total: int | None = None
    server: str | None = None
    api_key: str | None = field(default=None, repr=False)
