"""The processes at one moment, with the parent links that were ever seen between them."""

from __future__ import annotations

import threading
from functools import cached_property
from typing import Callable, Dict, Iterator, Mapping, Optional

from remote_agent.processes.entry import Entry
from remote_agent.protocol.processes import Identity


class _Links(Dict[Identity, Optional[Identity]]):
    """Each process's first parent. Snapshots share them for as long as no process is new."""

    @cached_property
    def children(self) -> dict[Identity, list[Identity]]:
        children: dict[Identity, list[Identity]] = {}
        for child, parent in self.items():
            if parent:
                children.setdefault(parent, []).append(child)
        return children


class Snapshot:
    def __init__(self, entries: Mapping[int, Entry], links: Mapping[Identity, Identity | None]) -> None:
        self.entries = entries
        self._links = links if isinstance(links, _Links) else _Links(links)

    def get(self, identity: Identity) -> Entry | None:
        entry = self.entries.get(identity[0])
        return entry if entry and entry.start == identity[1] else None

    def parent(self, entry: Entry) -> Entry | None:
        """Its parent now. A scan is not atomic, so a younger "parent" is a stranger with a reused PID."""
        parent = self.entries.get(entry.ppid)
        return parent if parent and parent.start <= entry.start and parent.pid != entry.pid else None

    def ancestors(self, entry: Entry) -> Iterator[Entry]:
        seen = {entry.pid}
        parent = self.parent(entry)
        while parent and parent.pid not in seen:
            yield parent
            seen.add(parent.pid)
            parent = self.parent(parent)

    def lost_its_parent(self, entry: Entry) -> bool:
        first = self._links.get(entry.identity)
        return first is not None and first[0] != entry.ppid

    def was_adopted(self, entry: Entry) -> bool:
        """Whether its present parent did not start it. A child has its parent's session, unless it begins one."""
        parent = self.parent(entry)
        if parent is None or self.lost_its_parent(entry):
            return True
        return entry.session not in (parent.session, entry.pid)

    def children(self, identity: Identity) -> list[Entry]:
        return [entry for entry in map(self.get, self._children.get(identity, ())) if entry]

    def offspring(self, identity: Identity) -> list[Identity]:
        """Every child that it was seen to have, dead ones too."""
        return self._children.get(identity, [])

    def descendants(self, root: Identity, barrier: Callable[[Entry], object] | None = None) -> Iterator[Entry]:
        """Live descendants, parents first, orphans included. The walk leaves out a barrier and all below it."""
        pending, seen = self._children.get(root, [])[::-1], {root}
        while pending:
            identity = pending.pop()
            entry = self.get(identity)
            if identity in seen or (entry and barrier and barrier(entry)):
                continue
            seen.add(identity)
            if entry and not entry.exited:
                yield entry
            pending += self._children.get(identity, [])[::-1]

    @property
    def _children(self) -> dict[Identity, list[Identity]]:
        return self._links.children


class Lineage:
    """Remembers each process's first seen parent, since the kernel forgets it when that parent exits."""

    def __init__(self, scope: int | None = None, narrow: Callable[[Snapshot], dict[int, Entry]] | None = None) -> None:
        self._scope = scope
        self._narrow = narrow
        self._scope_identity: Identity | None = None
        self._links = _Links()
        self._lock = threading.Lock()
        self._tidy_at = 0

    def observe(self, entries: Mapping[int, Entry]) -> Snapshot:
        with self._lock:
            present = Snapshot(entries, {})
            new = [entry for entry in entries.values() if entry[:2] not in self._links]
            if new:
                # Copied, because earlier snapshots still read the old links.
                self._links = _Links(self._links)
                for entry in new:
                    parent = present.parent(entry)
                    self._links[entry.identity] = parent.identity if parent else None
                if len(self._links) > self._tidy_at:
                    self._forget_the_dead(entries)
            return self._within_scope(Snapshot(entries, self._links))

    def _forget_the_dead(self, entries: Mapping[int, Entry]) -> None:
        # Another thread's scan may be newer than this one, so what is younger than all of it stays.
        youngest = max(entry.start for entry in entries.values())
        wanted = [entry.identity for entry in entries.values()] + [key for key in self._links if key[1] >= youngest]
        kept: dict[Identity, Identity | None] = {}
        while wanted:
            identity = wanted.pop()
            if identity not in kept:
                parent = kept[identity] = self._links.get(identity)
                wanted += [parent] if parent else []
        self._links = _Links(sorted(kept.items()))
        self._tidy_at = 2 * len(kept) + 100

    def _within_scope(self, snapshot: Snapshot) -> Snapshot:
        if self._narrow:
            return Snapshot(self._narrow(snapshot), self._links)
        if self._scope is None:
            return snapshot
        if self._scope_identity is None:
            self._scope_identity = snapshot.entries[self._scope].identity
        return Snapshot({entry.pid: entry for entry in snapshot.descendants(self._scope_identity)}, self._links)
