"""One guard's life: watch a job, go on to its successor if told to, and act at most once."""

from __future__ import annotations

import contextlib
import json
import os
import queue
import socket
import subprocess
import threading
import time
from contextlib import closing
from typing import Any, Callable

from remote_agent import action_log, masking
from remote_agent.control.acting import carry_out
from remote_agent.control.handles import Handle
from remote_agent.guards.lookout import Lookout, sizes_near
from remote_agent.guards.posting import act_for, files_of, loops_above
from remote_agent.guards.rules import Firing, Judge
from remote_agent.processes import descriptors, procfs
from remote_agent.processes.entry import Entry
from remote_agent.processes.matching import Pattern, select
from remote_agent.processes.presenting import present
from remote_agent.processes.protection import Protection
from remote_agent.processes.scan import look_up
from remote_agent.processes.table import Table
from remote_agent.protocol.codec import Message
from remote_agent.protocol.control import Result, Signalled
from remote_agent.protocol.guards import ArmGuard
from remote_agent.protocol.session import Refusal

_POLL = 0.4
_LOOK_AT_FILES = 2.0
_LOOK_AT_TREE = 60.0  # so that workers are known before they can be orphaned
_BLIND_FOR = 3.0  # a job may rename or remove its file just before it ends
_COMMAND_PATIENCE = 60.0


class Guard:
    def __init__(self, guard_id: str, request: ArmGuard, table: Table, record: Callable[[str], None]) -> None:
        self.dismissed = threading.Event()
        self._id = guard_id
        self._request = request
        self._orders = request.orders
        self._table = table
        self._record = record
        self._claims: list[socket.socket] = []
        snapshot = table.snapshot()
        root = snapshot.get(request.root)
        if root is None or root.exited or request.boot != procfs.boot():
            raise Refusal(f"Process {request.root[0]} has ended. No guard was armed.")
        self._root = root
        self._loops = [loop.identity for loop in loops_above(root, snapshot)]
        self._judge = Judge(self._orders.rules, self._orders.muted)
        self._since = procfs.now()
        self._sizes = sizes_near(request.files)
        self._lookout = Lookout(request.files, self._orders.reading)
        if self._lookout.problem:
            raise Refusal(f"{self._lookout.problem}. No guard was armed.")

    def announce(self) -> None:
        orders, own = self._orders, look_up(os.getpid())
        assert own
        facts = {"pid": own.pid, "start": own.start, "boot": self._request.boot, "hostname": os.uname().nodename}
        self._record(
            action_log.line(
                "armed",
                self._id,
                {
                    **facts,
                    **self._subject(),
                    "user": self._request.user,
                    "rules": [rule.text for rule in orders.rules],
                    "then": orders.then,
                    "follow": orders.follow,
                    "exec": orders.command and masking.mask(orders.command),
                },
            )
        )

    def run(self) -> None:
        while True:
            ending = self._watch()
            if isinstance(ending, Firing):
                self._fire(ending)
            elif ending == "ended":
                self._tell("ended", f"{present(self._root).title} ({self._root.pid}) ended, and no rule was met")
            elif ending == "unreadable":
                self._tell("unreadable", f"Cannot read {self._lookout.problem}. No signal was sent")
            if ending != "ended" or not self._orders.follow or not self._await_successor():
                break
        state = "fired" if isinstance(ending, Firing) else "cancelled" if self.dismissed.is_set() else ending
        self._note("closed", {"state": state})

    def _watch(self) -> Firing | str:
        judge = self._judge
        last = files_at = tree_at = time.monotonic()
        open_files = self._open_files()
        with closing(Handle(self._root.identity)) as handle:
            while True:
                has_ended = handle.has_exited()  # asked first, so that its last samples are still judged
                for flags, key in self._lookout.new_samples():
                    firing = judge.note_sample(flags, key)
                    # Between two jobs of a loop there is nothing to act on, so the verdict passes to the next.
                    if firing and not (has_ended and self._orders.follow and self._orders.then != "log"):
                        return firing
                if has_ended:
                    return "ended"
                now, entry, blind_since = time.monotonic(), handle.entry(), self._lookout.blind_since
                is_running = (
                    entry is not None and entry.state not in "Tt" and blind_since is None and self._lookout.paths
                )
                # A long gap means that the guard itself was held up, which is not the job's silence.
                stall = judge.note_running_time(min(now - last, 5 * _POLL)) if is_running else None
                if stall:
                    return stall
                if blind_since and now - blind_since > _BLIND_FOR:
                    return "unreadable"
                last = now
                if now - tree_at > _LOOK_AT_TREE or not self._lookout.paths:
                    tree_at, open_files = now, None
                if now - files_at > _LOOK_AT_FILES or not self._lookout.paths:
                    files_at, before, open_files = now, open_files, self._open_files()
                    if open_files != before:
                        self._find_files()
                if self.dismissed.wait(_POLL):
                    return "cancelled"

    def _open_files(self) -> set[str] | None:
        return {
            item.target for item in descriptors.descriptors(self._root.pid) if item.writable and item.target[0] == "/"
        }

    def _find_files(self, fallback: tuple[str, ...] = ()) -> None:
        """Moves on with a job that has opened its next file."""
        snapshot = self._table.snapshot()
        is_named = self._orders.samples is not None and self._root.identity == self._request.root
        files = (() if is_named else files_of(self._root, snapshot, self._table)) or fallback
        if files and files != self._lookout.paths:
            known = {os.path.dirname(path) for path in self._sizes}
            # What is in a file that is only appended to, in a folder never seen, may be an earlier run's.
            resumed = [path for path in files if os.path.dirname(path) not in known and self._appends_to(path)]
            earlier = {**sizes_near(tuple(resumed)), **self._sizes}
            self._lookout.close()
            self._lookout, self._sizes = Lookout(files, self._orders.reading, earlier), sizes_near(files)
            self._note("following", self._subject())

    def _appends_to(self, path: str) -> bool:
        numbers = [item.number for item in descriptors.descriptors(self._root.pid) if item.target == path]
        info = (procfs.read(f"/proc/{self._root.pid}/fdinfo/{numbers[0]}") or b"").split() if numbers else []
        return b"flags:" not in info or bool(int(info[info.index(b"flags:") + 1], 8) & os.O_APPEND)

    def _await_successor(self) -> bool:
        pattern = Pattern(self._orders.pattern, self._orders.regex)
        self._sizes.update(self._lookout.counted)
        while True:
            began, snapshot = time.monotonic(), self._table.snapshot()
            loops = [loop for loop in map(snapshot.get, self._loops) if loop and not loop.exited]
            if not loops:
                return False
            for root in select(pattern, snapshot, Protection(snapshot, os.getpid())).roots:
                is_its_child = loops[0].identity in [loop.identity for loop in loops_above(root, snapshot)]
                if is_its_child and root.start >= self._since and self._claim(root):
                    self._root = root
                    self._judge.note_new_job()
                    self._lookout.close()
                    self._lookout = Lookout((), self._orders.reading)
                    self._find_files(fallback=self._request.files if self._orders.samples else ())
                    return True
            if self.dismissed.wait(max(_POLL / 2, 20 * (time.monotonic() - began))):
                return False

    def _claim(self, root: Entry) -> bool:
        """Guards of several shards share a loop. An abstract socket's name can be taken once, and needs no file."""
        claim = socket.socket(socket.AF_UNIX)
        try:
            if procfs.AVAILABLE:
                claim.bind(f"\0andon-guard-{self._request.team}-{root.pid}-{root.start}")
        except OSError:
            claim.close()
            return False
        for old in self._claims:
            old.close()
        self._claims = [claim]
        return True

    def _fire(self, firing: Firing) -> None:
        self._note(
            "fired", {"rule": firing.rule.text, "reason": firing.text, "code": firing.rule.code, "first": firing.first}
        )
        done, is_whole = ("Logged", True) if self._orders.then == "log" else self._act()
        self._tell("fired", f"{done}: {firing.text}", {"rule": firing.rule.text, "done": done, "ok": is_whole})

    def _act(self) -> tuple[str, bool]:
        """What was done, in a word or a few, and whether wholly."""
        verb = {"pause": "Paused", "stop": "Stopped"}[self._orders.then]
        act = act_for(self._orders, self._request.boot, self._root.identity, self._table)
        if act is None:
            return "The job had already ended", not self._orders.follow
        action_id = action_log.new_id()
        try:
            self._record(action_log.intent_line(action_id, self._request.host, act, f"guard {self._id}"))
        except OSError as error:
            return f"NOT {verb.lower()}, because the record cannot be written ({error.strerror})", False

        def log(event: Message) -> None:
            if isinstance(event, (Signalled, Result)):
                self._write(action_log.event_line(action_id, event))

        report = carry_out(act, self._table, log, queue.SimpleQueue())
        self._write(action_log.event_line(action_id, report))
        return (verb, True) if report.ok else (f"NOT wholly {verb.lower()}", False)

    def _tell(self, event: str, text: str, more: dict[str, Any] | None = None) -> None:
        facts = {
            "event": event,
            "text": text,
            "guard": self._id,
            "host": self._request.host,
            **self._subject(),
            **(more or {}),
        }
        self._note("told", facts)
        if self._orders.command:
            message = {**facts, "text": f"andon on {self._request.host}, {facts['job']['title']}: {text}"}
            self._note("executed", {"result": _execute(self._orders.command, json.dumps(message))})

    def _subject(self) -> dict[str, Any]:
        job = present(self._root)
        return {
            "job": {"pid": job.pid, "start": job.start, "title": job.title, "command": job.command},
            "files": self._lookout.paths,
        }

    def _note(self, kind: str, facts: dict[str, Any]) -> None:
        self._write(action_log.line(kind, self._id, facts))

    def _write(self, line: str) -> None:
        with contextlib.suppress(OSError):  # a full disk must not interrupt an escalation
            self._record(line)


def _execute(command: str, facts: str) -> str:
    nowhere = subprocess.DEVNULL
    try:
        done = subprocess.run(
            command, shell=True, input=f"{facts}\n".encode(), stdout=nowhere, stderr=nowhere, timeout=_COMMAND_PATIENCE
        )
    except subprocess.TimeoutExpired:
        return f"it did not end within {_COMMAND_PATIENCE:.0f} s"
    except OSError as error:
        return f"it could not be started ({error.strerror})"
    return f"exit {done.returncode}"
