"""Messages about the jobs of a scheduler, Slurm or Ray, and about the agents in their allocations."""

from __future__ import annotations

from typing import Literal

from remote_agent.protocol.codec import Message, Request, derived, message
from remote_agent.protocol.control import Act, Action, FirstSignal, Plan
from remote_agent.protocol.datasets import FileMark
from remote_agent.protocol.logs import LogStatus
from remote_agent.protocol.owners import owner_name

Engine = Literal["slurm", "ray"]
# "gone" is for one that the scheduler forgot before its end was seen.
Stage = Literal["pending", "running", "ending", "completed", "cancelled", "failed", "gone"]
OVER: tuple[Stage, ...] = ("completed", "cancelled", "failed", "gone")
MOST_AGENTS = 32


@message
class Place(Message):
    """One node of one allocation."""

    task: str
    raw: str
    node: str
    started: float | None = None  # a job that is requeued keeps its ids


@message
class Task(Message):
    """A plain job, one task of an array, or a range of pending ones."""

    id: str  # as it is shown, and as scancel takes it
    raw: str  # as srun takes it. For Ray, the id of a submission's job.
    stage: Stage
    state: str  # the scheduler's own word
    reason: str = ""
    count: int = 1
    nodes: str = ""  # with commas between, and the one that runs the script first
    gpus: int = 0
    started: float | None = None
    ends: float | None = None  # when it ended, or when its time is up
    limit: int | None = None  # seconds
    log: str | None = None
    error_log: str | None = None
    code: int | None = None
    signal: int | None = None
    restarts: int = 0
    has_script: bool = True  # and so was not started by srun or salloc
    is_held: bool = False
    is_paused_by_andon: bool = False
    comment: str = ""
    driver: int | None = None  # the PID of a Ray job's driver, if that is on this host

    @property
    def is_over(self) -> bool:
        return self.stage in OVER

    @property
    def index(self) -> str | None:
        index = self.id.partition("_")[2]
        return index if index.isdigit() else None

    @property
    def node_names(self) -> list[str]:
        return self.nodes.split(",") if self.nodes else []

    @derived
    def places(self) -> tuple[Place, ...]:
        return tuple(Place(self.id, self.raw, node, self.started) for node in self.node_names)

    @property
    def logs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, (self.log, self.error_log))))


@message
class ScheduledJob(Message):
    kind: Engine
    id: str
    title: str
    submitted: float
    command: str = ""
    cwd: str | None = None
    after: str = ""  # its dependencies, as Slurm writes them
    user: str = ""  # unless it is the agent's own
    tasks: tuple[Task, ...] = ()

    @property
    def name(self) -> str:
        return owner_name(self.kind, self.id)

    @property
    def is_an_array(self) -> bool:
        return self.kind == "slurm" and any("_" in task.id for task in self.tasks)

    @property
    def was_submitted_to_ray(self) -> bool:
        """Ray then stops it itself, with signals of its own choice."""
        return self.kind == "ray" and any(task.has_script for task in self.tasks)

    def count(self, *stages: Stage) -> int:
        return sum(task.count for task in self.tasks if task.stage in stages or not stages)


@message
class WatchSchedule(Request):
    """Streams a Schedule."""

    is_wanted_in_a_job: bool = False  # an agent that runs in a Slurm job otherwise keeps to its node


@message
class Listing(Message):
    kind: Engine
    cluster: str = ""  # the same for every host of one
    jobs: tuple[ScheduledJob, ...] | None = None  # None while they stay the same, or have yet to be read
    age: float | None = None  # of the last that was read
    error: str | None = None


@message
class Schedule(Message):
    listings: tuple[Listing, ...] = ()  # one for each scheduler that the host has


@message
class HoldNode(Request):
    """Starts an agent there, and sends its Hello. The agent is kept for as long as the call, which ends with it."""

    place: Place


@message
class OnNode(Request):
    """Passes a request to an agent that is being held, and its replies back."""

    place: Place
    request: Message


@message
class ActOnNode(OnNode):
    """The same for an action, whose replies go first and which outlives the link."""


@message
class FindJobFiles(Request):
    """Answered with JobFiles."""

    job: ScheduledJob  # without its tasks
    since: float | None  # its first start
    until: float | None = None
    seen: tuple[tuple[str, str | None], ...] = ()  # each file that a node has reported, with its task's index
    marks: tuple[FileMark, ...] = ()
    taken: tuple[str, ...] = ()  # other jobs' files
    may_search: bool = False  # its folder, since no other job works there and no agent can tell
    beside: tuple[ScheduledJob, ...] = ()  # every Ray job that ran while it did, and itself


@message
class JobFiles(Message):
    shared: tuple[str, ...] = ()  # of those seen
    unshared: tuple[str, ...] = ()
    found: tuple[str, ...] = ()  # by their names, and by when they were written
    names_samples: bool = False  # its script does
    note: str | None = None  # why the search may have missed something
    proven: tuple[str, ...] = ()  # by Ray Data's log, which tells only for a while


@message
class AskEnds(Request):
    """Answered with TaskEnds."""

    kind: Engine
    tasks: tuple[Task, ...]


@message
class TaskEnds(Message):
    ends: tuple[tuple[Task, LogStatus], ...]


@message
class PlanJob(Request):
    """Answered with a JobPlan, or with a Plan that has no job where no scheduler here knows the id."""

    id: str
    kind: Engine | None = None


@message
class Dependent(Message):
    id: str
    title: str
    would_start: bool  # once the job is cancelled
    is_more_of_it: bool  # it has the same name and script


@message
class JobPlan(Plan):
    scheduled: ScheduledJob = ScheduledJob("slurm", "", "", 0.0)  # with only the tasks that were asked for
    id: str = ""  # the job's, or one task's
    dependents: tuple[Dependent, ...] = ()
    others: int = 0  # tasks of its array that are left to go on
    cluster: str = ""  # the same on every node of one Ray
    only_waits: bool = False  # for a Ray job to end here, since another host stops it

    @property
    def has_a_driver(self) -> bool:
        return any(job.owner and job.owner.part == "driver" for job in self.jobs)

    @property
    def name(self) -> str:
        return owner_name(self.scheduled.kind, self.id)


@message
class ActOnJob(Act):
    """It is about the job as it is by then, with any task that has started since the plan."""

    plan: JobPlan
    holds_dependents: bool = False


@message
class PlanAllocation(Request):
    """For an agent that is limited to one job. Answered with a Plan of all of it."""


@message
class ActOnAllocation(Request):
    """A stop takes each of its parts in turn, on every node. Answered with a Report."""

    action: Action
    part: Literal["all", "scripts", "clients", "servers"] = "all"
    signal: FirstSignal = "TERM"
    grace: float = 30.0


@message
class Anchored(Message):
    """The job's script is held still, so the job will not end when its clients do."""


@message
class AtOwner(Message):
    """A step that was taken at the scheduler."""

    text: str
