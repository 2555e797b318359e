"""Making sense of a log, a line at a time: its failures, its progress bar, and what it ends with."""

from __future__ import annotations

from collections import Counter, deque
from dataclasses import dataclass, field
from typing import NamedTuple

from remote_agent.logs import lines
from remote_agent.masking import mask
from remote_agent.protocol.logs import Bar, Failures, LogStatus

_MOST_KINDS = 200
_SHOWN = 3
_FAREWELL = 3  # lines that a wrapper or a handler may print after an exception
_LONGEST_MESSAGE = 12
_LATELY = 60.0
_SAME_REQUEST = 30.0  # seconds between what the server and the client say of it
_TIME_ZONE_STEP = 900


class _Failure(NamedTuple):
    text: str
    at: float
    is_a_servers: bool


@dataclass
class _Kind:
    count: int = 0
    examples: list[str] = field(default_factory=list)


class _Fatal(NamedTuple):
    text: str
    is_uncaught: bool


class LogReader:
    def __init__(self, started: float) -> None:
        self._started = started
        self._is_first_look = True
        self._passed_over: str | None = None  # the last exception that looked uncaught, though lines followed it
        self._lines_since = 0
        self._earlier: tuple[int, Counter[str]] | None = None  # the backlog's failures that were an earlier attempt's
        self._has_own_stamp = False  # a line is stamped later than the job's start
        self._old_stamp_lag: float | None = None  # between the last stamp from before then, and its line's writing
        self._failed = 0
        self._times: deque[float] = deque(maxlen=10_000)
        self._first_at: float | None = None
        self._kinds: dict[str, _Kind] = {}
        self._pending: _Failure | None = None  # the next line may yet say that it is retried
        self._servers_only: deque[_Failure] = deque(maxlen=10_000)  # the client has yet to speak of these
        self._bar: Bar | None = None
        self._frames: int | None = None  # of the traceback that is being read
        self._is_logged = self._is_announced = False
        self._is_chained = self._is_from_the_top = self._follows_retry = self._is_ignored = False
        self._fatal: _Fatal | None = None
        self._last_error: str | None = None
        self._message_lines = 0  # that may yet belong to the last exception
        self._last_line = self._before_traceback = ""
        self._was_interrupted = False

    def add(self, raw: str, at: float) -> None:
        """``at`` is when it was written, as nearly as is known."""
        line = self._after_bar(raw, at)
        if not line:
            return
        body, has_logger = lines.without_lead(line)
        if body.endswith(lines.TRACEBACK):
            self._begin_traceback(line, has_logger or body != lines.TRACEBACK)
        elif self._frames is not None:
            self._add_to_traceback(line, body, at)
        elif body.startswith(lines.CHAINED):
            self._is_chained = True
        elif self._message_lines and not lines.stamp_of(body):
            self._message_lines -= 1
        elif body.strip():
            self._add_line(line, body, at)

    def add_unfinished(self, raw: str, at: float, is_last: bool) -> None:
        """The line that the cursor is on, where a progress bar is drawn."""
        if is_last:
            self.add(raw, at)
        else:
            self._after_bar(raw, at)

    def _after_bar(self, raw: str, at: float) -> str | None:
        count, line = lines.split_bar(lines.plain(raw[:4000]))
        if count and (self._bar is None or count != (self._bar.done, self._bar.total)):
            self._bar = Bar(*count, at)
        return line

    def _begin_traceback(self, line: str, has_logger: bool) -> None:
        self._frames = 0
        if not self._is_chained:
            is_announced = self._pending is not None and self._pending.text == self._last_line
            self._is_logged, self._is_announced = has_logger, is_announced
            self._is_ignored = self._last_line.startswith("Exception ignored") or lines.is_a_warning(line)
            self._before_traceback = self._last_line
            if not is_announced:
                self._count_pending()
        self._is_chained = False

    def _add_to_traceback(self, line: str, body: str, at: float) -> None:
        assert self._frames is not None
        if body.startswith(" ") or not body:
            if body.lstrip().startswith("File "):
                if self._frames == 0:  # one that was caught begins at the function that caught it
                    self._is_from_the_top = body.endswith(("in <module>", "in _run_module_as_main"))
                self._frames += 1
            return
        self._frames, self._last_line = None, ""
        if self._is_ignored or (lines.is_optional_import(self._before_traceback, body) and not self._is_from_the_top):
            return
        if body.startswith("KeyboardInterrupt"):
            self._was_interrupted, self._fatal, self._pending = True, None, None
            return
        # A loop at the top of a script may catch and print exceptions, which then look just like uncaught ones.
        kind = self._kinds.get(lines.template_of(body))
        is_habit = kind is not None and kind.count >= (1 if self._is_announced else 3)
        self._note_fatal(body, self._is_from_the_top and not self._is_logged and not is_habit)
        self._message_lines = _LONGEST_MESSAGE if lines.has_long_message(body) else 0
        if not self._follows_retry:
            self._pending = _Failure(body, at, lines.is_a_servers(line))

    def _note_fatal(self, text: str, is_uncaught: bool) -> None:
        if self._fatal and any(echo in text for echo in lines.ECHOES):
            self._fatal = _Fatal(self._fatal.text, is_uncaught or self._fatal.is_uncaught)
        elif self._last_error and any(report in text for report in lines.OF_ANOTHER_PROCESS):
            self._fatal = _Fatal(self._last_error, is_uncaught)
        else:
            self._fatal, self._last_error = _Fatal(text, is_uncaught), text

    def _add_line(self, line: str, body: str, at: float) -> None:
        before, followed_retry = self._last_line, self._follows_retry
        self._last_line, self._follows_retry = line, False
        if lines.is_retry(line):
            is_alone = not lines.is_failure(line)  # and so it is about the failure before it
            if not is_alone or (self._pending and self._pending.is_a_servers):
                self._count_pending()
            if not (is_alone and followed_retry and lines.is_failure(before)):
                self._take_back_a_servers(at)
            self._pending, self._fatal, self._follows_retry = None, None, True
            return
        self._count_pending()
        is_failure = lines.is_failure(line)
        if lines.is_fatal(body):
            self._note_fatal(body, not is_failure or "NCCL" in body or "oom" in body)
        elif (self._fatal or self._was_interrupted) and not lines.is_shutting_down(body):
            self._pass_over_fatal()
        self._lines_since += not lines.is_shutting_down(body) if self._passed_over else 0
        if self._is_first_look and not self._has_own_stamp:
            self._note_stamp(line, at)
        if is_failure:
            self._pending = _Failure(line, at, lines.is_a_servers(line))

    def _pass_over_fatal(self) -> None:
        """An ordinary line has followed it. That may be the job's, its wrapper's, or its next attempt's."""
        if self._fatal and self._fatal.is_uncaught:
            self._passed_over, self._lines_since = self._fatal.text, 0
            if self._is_first_look:
                self._mark_as_earlier()
        self._fatal, self._was_interrupted = None, False

    def _note_stamp(self, line: str, at: float) -> None:
        stamp = lines.stamp_of(line)
        if stamp is not None and stamp < self._started - 2:
            self._old_stamp_lag = at - stamp
        elif stamp is not None:
            self._has_own_stamp = True
            if self._old_stamp_lag is not None:
                self._mark_as_earlier()

    def _mark_as_earlier(self) -> None:
        self._servers_only.clear()
        self._earlier = (self._failed, Counter({key: kind.count for key, kind in self._kinds.items()}))

    def _count_pending(self) -> None:
        failure, self._pending = self._pending, None
        if failure is None:
            return
        if failure.is_a_servers:
            self._servers_only.append(failure)
        else:
            self._take_back_a_servers(failure.at)
        self._failed += 1
        self._times.append(failure.at)
        self._first_at = self._first_at or failure.at
        template = lines.template_of(failure.text)
        if template in self._kinds or len(self._kinds) < _MOST_KINDS:
            kind = self._kinds.setdefault(template, _Kind())
            kind.count += 1
            if len(kind.examples) < _SHOWN:
                kind.examples.append(_shown(failure.text))

    def _take_back_a_servers(self, at: float) -> None:
        """The client has now said what became of that request."""
        while self._servers_only and at - self._servers_only[0].at > _SAME_REQUEST:
            self._servers_only.popleft()
        if not self._servers_only:
            return
        failure = self._servers_only.pop()
        template = lines.template_of(failure.text)
        self._failed -= 1
        if back := next((back for back, time in enumerate(reversed(self._times), 1) if time == failure.at), None):
            del self._times[-back]
        self._first_at = self._first_at if self._failed else None
        if kind := self._kinds.get(template):
            kind.count -= 1
            if not kind.count:
                del self._kinds[template]

    def status(self, now: float, has_ended: bool) -> LogStatus:
        fatal, pending = self._fatal, self._pending
        is_the_crash = has_ended and fatal is not None and fatal.is_uncaught
        if pending and not is_the_crash and (has_ended or now - pending.at > 0.5 or self._is_first_look):
            self._count_pending()
        lag = self._old_stamp_lag
        # Stamps that lag by just a time zone are this attempt's.
        if self._is_first_look and not self._has_own_stamp and lag and 5 < lag % _TIME_ZONE_STEP < _TIME_ZONE_STEP - 5:
            self._mark_as_earlier()
        is_near_the_end = self._passed_over is not None and self._lines_since <= _FAREWELL
        if self._earlier and not (has_ended and is_near_the_end):
            self._leave_out_earlier_attempt(*self._earlier)
        self._is_first_look = False
        kinds = sorted(self._kinds.values(), key=lambda kind: -kind.count)[:_SHOWN]
        return LogStatus(
            failed=self._failed,
            failed_lately=sum(now - at <= _LATELY for at in self._times),
            first_failure_at=self._first_at,
            last_failure_at=self._times[-1] if self._times else None,
            commonest=tuple(Failures(kind.count, tuple(kind.examples)) for kind in kinds),
            bar=self._bar,
            fatal=fatal and _shown(fatal.text),
            is_uncaught=bool(fatal and fatal.is_uncaught),
            last_error=self._last_error and _shown(self._last_error),
            late_error=_shown(self._passed_over) if self._passed_over and is_near_the_end else None,
            was_interrupted=self._was_interrupted,
            says_done=lines.says_done(self._last_line),
        )

    def _leave_out_earlier_attempt(self, failed: int, by_kind: Counter[str]) -> None:
        self._earlier = None
        if self._kinds.get(lines.template_of(self._passed_over or ""), _Kind()).count > 3:
            return  # it is the job's habit to print that exception and go on
        self._failed -= failed
        for key, count in by_kind.items():
            self._kinds[key].count -= count
        self._kinds = {key: kind for key, kind in self._kinds.items() if kind.count}
        while len(self._times) > self._failed:
            self._times.popleft()
        self._first_at = self._times[0] if self._times else None


def _shown(text: str) -> str:
    return mask(text).strip()[:300]
