"""What one line of a log means. A job may print its samples too, so the word "error" alone is no failure."""

from __future__ import annotations

import re
import time

_STYLING = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_PROCESS = r"(?:\(\w+ pid=\d+[^)]*\) ?|\[rank\d+\]: ?|\[default\d+\]: ?)*"
_VLLM_LEAD = r"(?:(?:WARNING|ERROR|CRITICAL) \d\d-\d\d [\d:]+ \[[^\]]+\] ?)?"
_LEAD = re.compile(rf"(?P<process>{_PROCESS})(?P<logger>{_VLLM_LEAD})")
_OF_A_SERVER = re.compile(r"\((?:APIServer|ApiServer_\d+) pid=|\w+ \d\d-\d\d [\d:]+ \[serving\w*\.py")
_STAMP = re.compile(r"(\d{4})-(\d\d)-(\d\d)[T ](\d\d):(\d\d):(\d\d)")

_TQDM = re.compile(
    r"\d{1,3}%\|[^|]{0,400}\| *(?:(?P<done>\d+)/(?P<total>\d+) \[)?[^\]]{0,300}\]|\b\d{1,12}it \[[^\]]{0,300}\]"
)
# A line that is nothing but a count: "120/3450", "[120/3450] done", "Progress: 120/3450 samples".
_COUNT = re.compile(
    r"(?:\W*(?:progress|processed|completed|done|generated|finished)\W*|\[)?(?P<done>\d+) ?/ ?(?P<total>\d+)\]?"
    r"(?: (?:samples|prompts|rows|requests|done|completed)\b.{0,40}| \(\d.{0,40})?$",
    re.I,
)
_OTHER_WORK = re.compile(
    r"load|fetch|map\b|tokeniz|captur|filter|adding|render|saving|batch|warm|compil|split|convert|scor|grad|epoch", re.I
)

_OTHER_UNIT = re.compile(r"(?:batch|benchmark|subset)/s|s/(?:benchmark|subset)")
_WORTH_A_LOOK = re.compile(
    r"rror|ERROR|ail|FAIL|xception|ime[d ]*out|IMEOUT|CRITICAL|FATAL|etry|iving up|refused|HTTP [45]|ould not"
)
_LEVEL = re.compile(r"\b(?:ERROR|CRITICAL|FATAL)\b|\"(?:level|levelname|severity)\": ?\"(?:error|critical)\"")
_QUIET_LEVEL = re.compile(r"\b(?:INFO|DEBUG)\b")
_SUBJECT = r"(?:request|prompt|sample|id|idx|row|item|call|generation|example|task|question|query|completion)"
_LOGGER = re.compile(r".{0,80}?\bWARN(?:ING)?\b(?::[\w.]+:)?|(?:\[[^\]]{0,40}\]|[\d:,.T+-]{6,30}|\W){0,30}")
_QUOTED = re.compile(r"\W*(?:prompt|answer|output|response|question|content|reasoning|completion|text)[ #\d]*:", re.I)
_FAILED = re.compile(
    # A sentence that only begins with such a word has no colon or number soon after it.
    r"\W*(?:(?:error(?! (?:rate|count|analysis|bars?)\b)|failed|failure|exception|timeout(?! ?=|: \d))"
    r"\b[^.]{0,60}?[:\d(]"
    r"|giving up|HTTP [45]\d\d\b|could not (?:get|generate|process|reach|connect)\b"
    r"|(?:[\w#]+ ){1,3}(?:error|exception)(?: occurred| raised)?(?: (?:for|on|in|with|while) [^:]{1,40})?: )"
    rf"|.{{0,70}}?\b{_SUBJECT}\b ?[\w#=:./'-]{{0,40}}:? "
    r"(?:has )?(?:failed|timed out|errored|error:|(?:generated|raised) an exception)"
    r"|.{0,70}?\bskipp(?:ing|ed)\b.{0,80}?(?:error|exception|fail|timed? ?out)",
    re.I,
)
_NETWORK = re.compile(
    r"\b(?:API\w*|HTTP\w*|URL|RateLimit|BadRequest|InternalServer|Connect\w*|Client\w+|ServerDisconnected)Error[:(]"
    r"|\b(?:Read|Connect)Timeout[:(]|Error code: [45]\d\d|HTTP Error [45]\d\d|Connection refused"
)
_ROUTINE = re.compile(
    r"\w+Warning: |(?<!\d )\b(?:errors?|failed|failures?)(?: so far)? ?[=:] ?\d+(?:$|[;)\]/|]|,? \w+[=:]| \()"
    r"|\b(?:mean|squared|absolute|relative|standard|max|total) error"
    r"|\b(?:0|no) (?:errors|failures|failed)\b|failed to (?:import|load|detect|find|register|initiali[sz]e)\b"
    r"|Unable to register|Unclosed (?:client|connector)|^Exception ignored"
    r"|\berror (?:calculating|computing) (?:the )?(?:metric|score)|^\s*\"\w+\": (?:null|false|[\d.]+),?$",
    re.I,
)
_RETRY = re.compile(r"\bretry(?:ing)?\b|\bretries left|\b(?:try|trying) again\b|\bbacking off\b|\battempt \d+", re.I)
_GIVES_UP = re.compile(
    r"giv(?:ing|e) up|gave up|\bskipp|after \d+ (?:attempts|retries|tries)|all \d* ?(?:attempts|retries)"
    r"|retries (?:exhausted|reached)|(?:not?|won't) retry|attempt (\d+) ?(?:/|of) ?\1\b",
    re.I,
)
# Advice in a server's message, which says nothing of what the client does.
_ADVICE = re.compile(r"please (?:try again|retry)|(?:try again|retry) later", re.I)

_FATAL = re.compile(
    r"CUDA out of memory|CUDA error: |Watchdog caught collective operation timeout|NCCL (?:error|timeout)"
    r"|^Killed$|\d+ (?:Killed|Aborted|Bus error)\s|Segmentation fault|Fatal Python error|\(core dumped\)"
    r"|terminate called after|Detected \d+ oom[-_]kill|DUE TO TIME LIMIT"
)
_SHUTTING_DOWN = re.compile(
    r"^\s|^\W*$|\w*Warning: |^Exception ignored|destroy_process_group|resource_tracker|Unclosed "
    r"|^client_session|^connector:|shut(?:ting)? ?down|Finished server process|^(?:srun|slurmstepd): |^frame #"
    r"|^Exception raised from|^\[?[WE]\d{3,4} |^(?:CUDA kernel errors|For debugging|Compile with|Search for `)"
    r"|^(?:Current thread|Thread 0x|Extension modules|wandb:|Failures:|Root Cause|\[\d+\]:|\S+ FAILED$|\[\d+\][+-] )"
    r"|HTTP/1.1\" 5\d\d|exit(?:ed)?(?: with)? (?:code|status)",
    re.I,
)
_DONE = re.compile(
    r"(?:^|[\]:|-] ?)\W*(?:all )?(?:done|finished|completed?)(?:[.!]*$| in \d|[:,.!] .{0,20}\d+ (?:samples|rows))", re.I
)
_VARYING = re.compile(r"\b[0-9a-f-]{8,}\b|\b[\w-]*\d[\w.-]*")
_STATUS = re.compile(r"(?:code:?|HTTP(?: Error)?|status:?) ([45]\d\d)\b")

TRACEBACK = "Traceback (most recent call last):"
CHAINED = ("During handling of the above", "The above exception was the direct cause")
# These only report that something else has failed.
OF_ANOTHER_PROCESS = ("ChildFailedError", "EngineDeadError")
ECHOES = (*OF_ANOTHER_PROCESS, "SystemExit", "CancelledError", "terminate called", "(core dumped)")


def plain(line: str) -> str:
    return (_STYLING.sub("", line) if "\x1b" in line else line).rstrip()


def without_lead(line: str) -> tuple[str, bool]:
    """Without what a launcher or vLLM puts before each line of a traceback, and whether a logger put it there."""
    lead = _LEAD.match(line)
    assert lead
    return line[lead.end() :], bool(lead["logger"])


def is_a_warning(line: str) -> bool:
    """Of vLLM's, which may have a traceback."""
    lead = _LEAD.match(line)
    return bool(lead and lead["logger"].startswith("WARNING"))


def is_a_servers(line: str) -> bool:
    """It is from vLLM's front end, which a batch script often starts with the same log as the client."""
    return bool(_OF_A_SERVER.match(line))


def is_optional_import(announcement: str, exception: str) -> bool:
    """As each of vLLM's processes may report when it starts."""
    is_announced = announcement.endswith(" was found but failed to import")
    return is_announced and exception.startswith(("ImportError", "ModuleNotFoundError"))


def split_bar(line: str) -> tuple[tuple[int, int] | None, str | None]:
    """The count of samples that it shows, and what was printed after the bar. That is None if it is only a bar."""
    bar = _TQDM.search(line) if "%|" in line or "it [" in line else None
    if bar:
        is_of_samples = (
            bar["total"] and not _OTHER_WORK.search(line[: bar.start()][-60:]) and not _OTHER_UNIT.search(bar[0])
        )
        return (int(bar["done"]), int(bar["total"])) if is_of_samples else None, line[bar.end() :].strip() or None
    count = _COUNT.match(line) if "/" in line and len(line) < 100 else None
    if count and int(count["done"]) <= int(count["total"]):
        return (int(count["done"]), int(count["total"])), None
    return None, line


def stamp_of(line: str) -> float | None:
    stamp = _STAMP.search(line, 0, 48)
    try:
        return time.mktime((*map(int, stamp.groups()), 0, 0, -1)) if stamp else None  # type: ignore[arg-type]
    except (ValueError, OverflowError):
        return None


def is_retry(line: str) -> bool:
    return bool(_WORTH_A_LOOK.search(line) and _RETRY.search(_ADVICE.sub("", line))) and not _GIVES_UP.search(line)


def is_failure(line: str) -> bool:
    if not _WORTH_A_LOOK.search(line) or _ROUTINE.search(line):
        return False
    head = line[:300]
    if _LEVEL.search(head, 0, 100):
        return True
    if _NETWORK.search(head) and not _QUIET_LEVEL.search(head, 0, 60):
        return True
    logger = _LOGGER.match(head)
    message = head[logger.end() :] if logger else head
    return bool(_FAILED.match(message)) and not _QUOTED.match(message)


def is_fatal(line: str) -> bool:
    return bool(_FATAL.search(line, 0, 300))


def has_long_message(exception: str) -> bool:
    return "ValidationError" in exception or exception.endswith((":", "{"))


def is_shutting_down(line: str) -> bool:
    return bool(_SHUTTING_DOWN.search(line, 0, 300))


def says_done(line: str) -> bool:
    return bool(_DONE.search(line[:200]))


def template_of(line: str) -> str:
    """What lines of one kind share. An HTTP status is part of the kind."""
    status = _STATUS.search(line)
    return _VARYING.sub("#", line[:200]) + (status[1] if status else "")
