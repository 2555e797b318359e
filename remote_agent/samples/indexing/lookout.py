"""Looking through a file, at a bounded cost, for texts that its first records did not have."""

from __future__ import annotations

from collections import Counter
from typing import Any

from remote_agent.samples.fields.late_texts import LateTexts
from remote_agent.samples.fields.layout import Layout
from remote_agent.samples.fields.unread import in_words
from remote_agent.samples.files.follower import Follower
from remote_agent.samples.files.records import Item

_SEEN_IN_FULL = 10_000  # records. After them, only a batch now and then is looked at
_ONE_BATCH_IN = 16
# Weighing a new key's texts takes far longer than checking them.
_LOOKS_AT_A_KEY, _MOST_KEYS = 8, 32
_TOO_MANY = f"the fields that are new in later records, beyond the first {_MOST_KEYS}"


class Lookout:
    def __init__(self) -> None:
        self.found: dict[str, None] = {}  # what is not checked, in words
        self._paths: set[str] = set()
        self._looks: Counter[str] = Counter()
        self._records = self._batches = 0

    def pass_over(self, records: int) -> None:
        """About that many come before the first that it will be shown."""
        self._records += records

    def look_at(self, items: list[Item], follower: Follower) -> None:
        self._records += len(items)
        self._batches += 1
        layout = follower.layout
        if layout is None or layout.late_texts is None or _TOO_MANY in self.found:
            return
        if self._records > _SEEN_IN_FULL and self._batches % _ONE_BATCH_IN:
            return
        records, late = [item.record for item in items if item.record], layout.late_texts
        keys = {key for key in late.new_keys(records) if self._looks[key] < _LOOKS_AT_A_KEY}
        if len(self._looks) >= _MOST_KEYS and not keys <= self._looks.keys():
            self.found[_TOO_MANY] = None
        elif keys:
            self._looks.update(keys)
            self._weigh([record for record in records if keys & late.new_keys([record])], follower, layout, late)

    def _weigh(self, records: list[dict[str, Any]], follower: Follower, layout: Layout, late: LateTexts) -> None:
        others = [follower.layout_of_stranger(record, layout) for record in records]
        self.found.update((text, None) for other in others if other for text in other.unchecked)
        usual = [record for record, other in zip(records, others) if other is None]
        if paths := [text for text in late.unread_in(usual) if text not in self._paths]:
            self._paths.update(paths)
            self.found[in_words(paths)] = None
