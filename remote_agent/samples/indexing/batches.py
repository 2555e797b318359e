"""Taking a file's records a few at a time. Each step runs faster over a batch, while the processor has it at hand."""

from __future__ import annotations

from typing import Iterable, Iterator

from remote_agent.samples.files.records import Item

_MOST_ITEMS = 24
_MOST_BYTES = 160 * 1024


def in_batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    """Nothing is read ahead, so the caller may stop after any batch."""
    batch: list[Item] = []
    size = 0
    for item in items:
        batch.append(item)
        size += len(item.raw)
        if size >= _MOST_BYTES or len(batch) == _MOST_ITEMS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
