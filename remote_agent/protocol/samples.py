"""Messages about sample files."""

from __future__ import annotations

from dataclasses import field
from typing import Container, Literal, Tuple, Union

from remote_agent import units
from remote_agent.protocol.codec import Message, Request, derived, message
from remote_agent.protocol.findings import KINDS
from remote_agent.protocol.processes import Pane
from remote_agent.protocol.profile import Drift, Profile
from remote_agent.protocol.rules import UserRule, is_rule

FIELDS = ("id", "prompt", "reasoning", "content", "finish")
CALL_MARK = "→ "  # before each tool call in the text of a turn

SampleKey = Tuple[str, int, int]  # file, byte offset of the record, index in the record
# "next" and "previous" look for a flagged sample. "stretch" is its first flagged sample, or else its first.
Where = Literal["first", "last", "at", "next", "previous", "id", "random", "stretch"]
SampleId = Union[str, int, float, None]
Tally = Tuple[Tuple[Tuple[str, ...], int], ...]  # how many rows have each combination of findings


def count_with(tally: Tally, code: str) -> int:
    return sum(count for codes, count in tally if code in codes)


def codes_in(tally: Tally) -> list[str]:
    """The findings that some row has: worst first, and then the rules by name."""
    present = {code for codes, count in tally if count for code in codes}
    return [*(code for code in KINDS if code in present), *sorted(filter(is_rule, present))]


def count_flagged(tally: Tally, ignored: Container[str] = ()) -> int:
    return sum(count for codes, count in tally if any(code not in ignored for code in codes))


@message
class Reading(Message):
    """How to read records."""

    fields: tuple[tuple[str, str], ...] = ()  # name and path, overriding the guess
    tags: tuple[tuple[str, str], ...] = ()  # further pairs of thinking tags
    expect_reasoning: bool = False
    tokenizer: str | None = None  # as the user named it
    server: str | None = None  # the same, for finding the tokenizer
    last_tokenizer: str | None = None  # that was found for these files before, while their job ran
    rules: tuple[UserRule, ...] = ()

    @property
    def rule_codes(self) -> tuple[str, ...]:
        return tuple(rule.code for rule in self.rules)


@message
class RunSpec(Message):
    paths: tuple[str, ...]  # files, folders or globs, read together as one run
    reading: Reading = Reading()
    id: str = ""  # of a watched run. What has been read under it is kept when the run gains a file.

    @property
    def in_brief(self) -> RunSpec:
        """Enough to ask about it while it is watched. Its paths may be a thousand."""
        return RunSpec((), id=self.id)


@message
class Finding(Message):
    code: str
    evidence: str
    field: str | None = None  # reasoning or content, where the evidence is a span of it
    start: int = 0
    end: int = 0


@message
class Sample(Message):
    key: SampleKey
    line: int | None = None  # unknown until the forward pass has reached it
    id: SampleId = None
    prompt: str | None = None
    reasoning: str | None = None
    content: str | None = None
    finish: str | None = None
    tokens: int | None = None
    findings: tuple[Finding, ...] = ()
    tool_calls: tuple[str, ...] = ()
    turns: tuple[tuple[str, str], ...] = ()  # role and text, up to the prompt
    inline: bool = False  # the thinking was stored inside the content, and is split here
    other_form: tuple[str, str] | None = None  # reasoning and content once repaired; if inline, as stored
    raw: str | None = None
    unchecked: tuple[str, ...] = ()  # the checks that raised
    spans: tuple[tuple[str, int, int], ...] = ()  # field, start and end of each match of the regex asked for
    undecoded: int | None = None  # a checksum of its token ids, where it has nothing else

    @property
    def is_undecoded(self) -> bool:
        return self.undecoded is not None

    @property
    def codes(self) -> tuple[str, ...]:
        return tuple(finding.code for finding in self.findings)


@message
class CheckFailure(Message):
    """A check that raised, so that some samples were not checked for one thing."""

    check: str
    samples: int
    error: str
    traceback: str

    def __str__(self) -> str:
        if is_rule(self.check):
            reason = self.error.replace("Runaway: ", "it ran away: ", 1)
            return f"{self.check} was not tried to the end on {units.count(self.samples, 'sample')} ({reason})"
        return f"andon's {self.check} check failed on {units.count(self.samples, 'sample')} ({self.error})"


@message
class FileStatus(Message):
    path: str
    problem: str | None = None  # why it cannot be read
    size: int = 0
    modified: float | None = None
    records: int = 0
    samples: int = 0
    with_reasoning: int = 0
    tally: Tally = ()
    shape: str | None = None
    fields: dict[str, str] = field(default_factory=dict)
    keys: tuple[str, ...] = ()  # the paths that could be chosen as fields
    rate: float | None = None  # samples a minute
    is_missing: bool = False  # its problem is that it does not exist
    failures: tuple[CheckFailure, ...] = ()
    id_span: int | None = None  # from the lowest to the highest, where ids are whole numbers
    unchecked: tuple[str, ...] = ()  # what it holds that was not looked at, in words
    is_unfinished: bool = False  # one of those is its end, which is cut or still being written
    undecoded: int = 0  # samples that are only token ids, for want of a tokenizer
    notes: tuple[str, ...] = ()  # on how it was read
    tokenizer: str | None = None  # the file or the route that decoded its token ids
    inline: int = 0  # samples whose thinking is inside the content, in a file with no place for it
    stored_records: int = 0  # JSON objects or rows. ``records`` counts the prompts in them, where one holds several
    members: int = 0  # the files of a folder that is read as one stream
    planned: int | None = None  # the records that the file itself says it will hold


@message
class Example(Message):
    code: str
    key: SampleKey
    line: int | None
    id: SampleId
    evidence: str
    path: str = ""  # of its FileStatus, which is the key's unless that is a folder of small files


@message
class RunStatus(Message):
    files: tuple[FileStatus, ...]
    now: float
    epoch: int  # changes when the list of rows starts over
    rows: int
    progress: float | None  # of the forward pass. Until it ends, the counts are those of the newest samples.
    lately: Tally
    examples: tuple[Example, ...]  # the first few of each finding
    lengths: tuple[int, ...]  # samples by the bit length of their token count
    rate: float | None = None
    token_rate: float | None = None
    byte_rate: float | None = None
    usual_gap: float | None = None  # the longest wait between samples seen lately
    disk_free: int | None = None
    error_files: tuple[tuple[str, int], ...] = ()  # siblings that hold failed rows, with their line counts
    skipped: tuple[tuple[str, str], ...] = ()  # files of a folder or glob that were passed over, and why
    tokens: int = 0
    answered_at: float | None = None  # when the last sample that is no failed request was seen to come
    is_tail: bool = False  # only the end of the files has been read
    profile: Profile = field(default_factory=Profile)
    drifts: tuple[Drift, ...] = ()

    @derived
    def samples(self) -> int:
        return sum(file.samples for file in self.files)

    @derived
    def tally(self) -> Tally:
        totals: dict[tuple[str, ...], int] = {}
        for file in self.files:
            for codes, count in file.tally:
                totals[codes] = totals.get(codes, 0) + count
        return tuple(totals.items())

    @derived
    def modified(self) -> float | None:
        return max((file.modified for file in self.files if file.modified), default=None)


@message
class WatchRun(Request):
    """Streams a RunStatus as the run grows. The queries below read what it has indexed."""

    spec: RunSpec


@message
class CheckRun(Request):
    """One pass: Progress, and then a RunStatus."""

    spec: RunSpec
    last: int | None = None  # only so many lines at the end of each file


@message
class Progress(Message):
    share: float


@message
class TailRun(Request):
    """Streams Samples, paced. Notices tell of what is not a sample."""

    spec: RunSpec
    count: int
    follow: bool
    expression: str | None = None  # only samples of which this is true


@message
class Notice(Message):
    text: str


@message
class ListRows(Request):
    spec: RunSpec
    where: Where
    anchor: SampleKey | None = None
    reach: int = 40  # rows wanted on each side
    code: str | None = None  # only rows with this finding, or with "any"
    text: str | None = None  # only rows that hold this text
    id: str | None = None
    muted: tuple[str, ...] = ()
    expression: str | None = None  # only rows of which this is true
    regex: str | None = None  # only rows in which this matches
    stretch: tuple[int, int] = (0, 0)  # of the run's rows


@message
class Row(Message):
    key: SampleKey
    line: int | None
    id: SampleId
    codes: tuple[str, ...]
    tokens: int | None
    prompt: str  # without the start that it shares with the rows around it
    answer: str = ""
    place: int = 0  # among the run's rows


@message
class Rows(Message):
    rows: tuple[Row, ...] = ()
    above: int = 0
    below: int = 0
    cursor: SampleKey | None = None  # None when what was asked for was not found
    searched: float = 1.0  # ask again to search further
    problem: str | None = None  # why the search was ended, or what its expression raised


@message
class MapRun(Request):
    """Answered with a RunMap."""

    spec: RunSpec
    cells: int
    muted: tuple[str, ...] = ()


@message
class RunMap(Message):
    """The run in equal stretches, from its first row to its last."""

    rows: int = 0
    flagged: tuple[int, ...] = ()

    def stretch(self, cell: int) -> tuple[int, int]:
        return cell * self.rows // len(self.flagged), (cell + 1) * self.rows // len(self.flagged)

    @property
    def shares(self) -> list[float]:
        return [count / len(range(*self.stretch(cell))) for cell, count in enumerate(self.flagged)]

    def cell_of(self, row: int) -> int:
        return min(len(self.flagged) - 1, ((row + 1) * len(self.flagged) - 1) // max(1, self.rows))


@message
class ReadSample(Request):
    spec: RunSpec
    key: SampleKey
    raw: bool = False
    regex: str | None = None


@message
class FollowOutput(Request):
    """Streams the end of a log file, and then what is appended, as paced Output."""

    path: str
    pane: Pane | None = None  # where the path is that pane's terminal


@message
class Output(Message):
    text: str
    restart: bool = False
