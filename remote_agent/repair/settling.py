"""Which answer settles which row of the input. Both are row numbers here, to keep memory small."""

from __future__ import annotations

from array import array
from collections import Counter
from typing import Callable, Iterable, NamedTuple, Sequence

from remote_agent.grouping import Keyed, groups, matches, row_numbers
from remote_agent.protocol.comparing import BAD, GOOD, LEAKED, Table


class _Way(NamedTuple):
    """A way in which an answer can name its row: columns of each that must be equal."""

    name: str
    of_answer: tuple[str, ...]
    of_row: tuple[str, ...]


_BY_BOTH = _Way("id", ("id", "prompt"), ("id", "prompt"))
_BY_ID = _Way("id", ("id",), ("id",))
_BY_PROMPT = _Way("prompt", ("prompt",), ("prompt",))
_BY_ORIGIN = _Way("id", ("origin",), ("origin",))
_BY_ORIGIN_AS_ID = _Way("id", ("origin",), ("id",))
# The origin of a prompt that was saved in its chat template is the question within it.
_BY_ID_AND_QUESTION = _Way("id", ("origin", "id"), ("prompt", "id"))
_BY_QUESTION = _Way("prompt", ("origin",), ("prompt",))
# Of two answers that are as good, a row takes the one that names it more exactly.
_WAYS = (_BY_BOTH, _BY_ID_AND_QUESTION, _BY_ORIGIN, _BY_ORIGIN_AS_ID, _BY_ID, _BY_PROMPT, _BY_QUESTION)


class Settlement:
    """One answer settles one row, since rows may repeat."""

    def __init__(self, answers: Table, rows: dict[str, array[int]], check: Callable[[], None]) -> None:
        """``rows`` has the fingerprints of each row's id, prompt and origin. ``check`` raises to end the work."""
        self._answers, self._rows, self._check = answers.columns, rows, check
        self.grades = bytearray(len(rows["id"]))  # of the answer that each row got
        self._unfiled = self._without_copies()
        self._filed: dict[_Way, Sequence[int]] = {}
        self._file_all()
        for grade in (GOOD, LEAKED, BAD):
            for way in _WAYS:
                self._settle(way, grade)

    @property
    def unmatched(self) -> int:
        return len(self._unfiled)

    @property
    def matched_by(self) -> str | None:
        uses: Counter[str] = Counter()
        for way in _WAYS:
            uses[way.name] += len(self._filed[way])
        name, count = uses.most_common(1)[0]
        return name if count else None

    @property
    def reworded(self) -> int:
        """Answers that have a row's id and another prompt."""
        prompts = self._answers["prompt"]
        return sum(bool(prompts[answer]) for answer in self._filed[_BY_ID]) if any(self._rows["prompt"]) else 0

    def _without_copies(self) -> Sequence[int]:
        """A copy of a record, as repair makes, counts once. With no id, it cannot be told from a second answer."""
        ids = self._answers["id"]
        columns = [self._answers[name] for name in ("id", "prompt", "text", "grade")]
        kept = row_numbers()
        for equals in groups(Keyed(range(len(ids)), columns)):
            kept.extend(equals[:1] if ids[equals[0]] else equals)
        return kept

    def _file_all(self) -> None:
        """Decides for each answer the one way in which it names a row, if any."""
        prompts = self._answers["prompt"]
        has_known_id, has_known_prompt = self._naming_a_row(_BY_ID), self._naming_a_row(_BY_PROMPT)
        has_known_question = self._naming_a_row(_BY_QUESTION)
        # Ids restart in each shard and each run, so a prompt outranks an id, unless the job rewords its prompts.
        known = sum(has_known_prompt) + sum(has_known_question)
        trusts_prompts = 2 * known > sum(bool(prompts[answer]) for answer in self._unfiled)
        self._file(_BY_BOTH, self._naming_a_row(_BY_BOTH).__getitem__)
        with_an_id = (answer for answer in self._unfiled if has_known_id[answer])
        self._file(_BY_ID_AND_QUESTION, self._naming_a_row(_BY_ID_AND_QUESTION, with_an_id).__getitem__)
        for way in (_BY_ORIGIN, _BY_ORIGIN_AS_ID):
            others = (answer for answer in self._unfiled if not has_known_id[answer])
            self._file(way, self._naming_a_row(way, others).__getitem__)
        self._file(_BY_PROMPT, has_known_prompt.__getitem__)
        self._file(_BY_QUESTION, has_known_question.__getitem__)
        self._file(_BY_ID, lambda answer: has_known_id[answer] and not (prompts[answer] and trusts_prompts))

    def _file(self, way: _Way, belongs: Callable[[int], int]) -> None:
        self._filed[way] = row_numbers(filter(belongs, self._unfiled))
        self._unfiled = row_numbers(answer for answer in self._unfiled if not belongs(answer))

    def _naming_a_row(self, way: _Way, among: Iterable[int] | None = None) -> bytearray:
        """For each answer, whether it is one of those not yet filed and names a row in this way."""
        key = self._answers[way.of_answer[0]]
        candidates = row_numbers(filter(key.__getitem__, self._unfiled if among is None else among))
        found = bytearray(len(key))
        for answers, _ in self._matches(way, candidates, range(len(self.grades))) if candidates else ():
            for answer in answers:
                found[answer] = True
        return found

    def _settle(self, way: _Way, grade: int) -> None:
        graded = self._answers["grade"]
        candidates = row_numbers(answer for answer in self._filed[way] if graded[answer] == grade)
        if candidates:
            waiting = row_numbers(row for row, settled in enumerate(self.grades) if not settled)
            for answers, rows in self._matches(way, candidates, waiting):
                for row in rows[: len(answers)]:
                    self.grades[row] = grade

    def _matches(
        self, way: _Way, answers: Sequence[int], rows: Sequence[int]
    ) -> Iterable[tuple[Sequence[int], Sequence[int]]]:
        self._check()
        return matches(
            Keyed(answers, [self._answers[name] for name in way.of_answer]),
            Keyed(rows, [self._rows[name] for name in way.of_row]),
        )
