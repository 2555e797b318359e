"""Writing the input rows that still have no good sample."""

from __future__ import annotations

import os
import re
from collections import Counter
from contextlib import closing
from itertools import islice
from typing import Iterator

from remote_agent.calls import Call
from remote_agent.protocol.rewriting import DIGEST, UNTRUSTED, Digest, Todo, WriteTodo
from remote_agent.protocol.session import Refusal
from remote_agent.rewriting.digests import fingerprint
from remote_agent.rewriting.new_file import new_files, require_free
from remote_agent.samples.guess import Guesser
from remote_agent.samples.index import BITS, flags_of
from remote_agent.samples.paths import path
from remote_agent.samples.records import Cursor, Item, salvage
from remote_agent.samples.streams import Source
from remote_agent.samples.values import turns_of

_UNSEEN, _BAD, _LEAKED, _GOOD = range(4)


def write_todo(request: WriteTodo, call: Call) -> Todo:
    output = os.path.expanduser(request.output)
    require_free(output)
    rows = _Input(os.path.expanduser(request.input), request)
    best: dict[str, dict[int, int]] = {"id": {}, "prompt": {}}
    prompt_of: dict[int, int] = {}
    for digest in map(Digest._make, DIGEST.iter_unpack(request.samples)):
        grade = (
            _BAD if digest.flags & flags_of(UNTRUSTED) else _LEAKED if digest.flags & BITS["reasoning-leak"] else _GOOD
        )
        prompt_of[digest.id] = digest.prompt
        for name, key in (("id", digest.id), ("prompt", digest.prompt)):
            if key:
                best[name][key] = max(grade, best[name].get(key, _UNSEEN))
    matched_by = _choose_key(rows, best, prompt_of, call) if request.samples else None
    grades: Counter[int] = Counter()
    with new_files([output], rows.mode) as (file,):
        for item, keys in rows.read(call):
            grade = best[matched_by].get(keys[matched_by], _UNSEEN) if matched_by else _UNSEEN
            grades[grade] += 1
            if grade != _GOOD:
                file.write(rows.as_line(item))
    total = sum(grades.values())
    return Todo(total, total - grades[_GOOD], grades[_UNSEEN], grades[_LEAKED], matched_by, output)


def _choose_key(rows: _Input, best: dict[str, dict[int, int]], prompt_of: dict[int, int], call: Call) -> str:
    hits: Counter[str] = Counter()
    for _, keys in rows.read(call):
        hits.update(name for name, key in keys.items() if key in best[name])
        # Ids that count from 0 in each shard, or in each run, match rows that are not theirs.
        hits["clash"] += keys["id"] in best["id"] and prompt_of[keys["id"]] not in (0, keys["prompt"])
    if hits["id"] and not (hits["prompt"] and hits["clash"] > hits["id"] / 4):
        return "id"
    if hits["prompt"]:
        return "prompt"
    raise Refusal(
        f"No sample matches a row of {rows.path} by id ({rows.id or 'none found'}) or by prompt "
        f"({rows.prompt or 'none found'}).\nCheck that it is this run's input, or name the fields with --field."
    )


class _Input:
    def __init__(self, name: str, request: WriteTodo) -> None:
        self.path = name
        try:
            with closing(Source(name)) as source:
                self.mode, self._is_lines = source.status.st_mode, source.layout is None
                head = [item.record for item in islice(Cursor().items(source), 200) if item.record is not None]
        except Refusal as refusal:
            raise Refusal(f"{name}: {refusal}") from None
        guesser, chosen = Guesser(head), dict(request.reading.fields)
        ids = (chosen.get("id"), request.id_field)
        self.id = next((text for text in ids if text in guesser.leaves), None) or guesser.id()
        self.prompt = chosen["prompt"] if chosen.get("prompt") in guesser.leaves else guesser.prompt("")

    def read(self, call: Call) -> Iterator[tuple[Item, dict[str, int]]]:
        with closing(Source(self.path)) as source:
            for item in self._lines(source) if self._is_lines else Cursor().items(source):
                call.check()
                yield item, self._keys(item)

    def _lines(self, source: Source) -> Iterator[Item]:
        """Whole lines, each read as its first record, so that they can be copied exactly."""
        for line in source.at(0):
            for item in islice(salvage(line, 0, 0, is_whole=True), 1):
                yield item._replace(raw=line)

    def _keys(self, item: Item) -> dict[str, int]:
        if item.record is None:  # a plain list of prompts, one to a line
            return {"id": 0, "prompt": fingerprint(item.raw.decode("utf-8-sig", "replace"))}
        turns = turns_of(path(self.prompt).get(item.record)) if self.prompt else []
        prompt = next((text for role, text in reversed(turns) if role == "user"), None)
        return {"id": fingerprint(path(self.id).get(item.record)) if self.id else 0, "prompt": fingerprint(prompt)}

    def as_line(self, item: Item) -> bytes:
        line = item.raw if self._is_lines else re.sub(rb"\s*\n\s*", b" ", item.raw)
        return line if line.endswith(b"\n") else line + b"\n"
