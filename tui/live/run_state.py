"""One run as the console sees it: its latest status, and where the user is in it."""

import os
from dataclasses import dataclass, field

from remote_agent.protocol.samples import RunSpec, RunStatus, Sample, SampleKey
from tui.diagnosis import Problem


@dataclass(eq=False)
class RunState:
    spec: RunSpec
    status: RunStatus | None = None
    error: str | None = None
    problems: list[Problem] = field(default_factory=list)
    muted: tuple[str, ...] = ()
    total: int | None = None
    total_source: str = ""
    cursor: SampleKey | None = None
    is_following: bool = True
    rows_when_left: int = 0  # how many there were when following stopped
    code: str | None = None
    text: str | None = None
    marks: dict[SampleKey, Sample] = field(default_factory=dict)

    @property
    def name(self) -> str:
        files = self.status.files if self.status else ()
        first = os.path.basename((files[0].path if files else self.spec.paths[0]).rstrip("/"))
        return f"{first} +{len(files) - 1}" if len(files) > 1 else first

    @property
    def records(self) -> int | None:
        """Unknown until the forward pass has ended."""
        is_counted = self.status is not None and self.status.progress is None
        return sum(file.records for file in self.status.files) if self.status and is_counted else None

    @property
    def remaining(self) -> int | None:
        return None if self.total is None or self.records is None else max(0, self.total - self.records)

    def stop_following(self) -> None:
        if self.is_following:
            self.is_following, self.rows_when_left = False, self.status.rows if self.status else 0
