"""A set of hashes in one array: 16 MB at a million ids, where a Python set takes over 100."""

from __future__ import annotations

import mmap

_SMALL = 1 << 18  # slots. Below this it grows in long steps, since each one moves every value


def _zeros(count: int) -> memoryview:
    """Not from malloc, which on freeing so large a block stops giving the index's growing arrays their own pages."""
    return memoryview(mmap.mmap(-1, 8 * count, flags=mmap.MAP_PRIVATE)).cast("q")


class HashSet:
    def __init__(self) -> None:
        self._slots = _zeros(1024)
        self._count = 0

    def add(self, value: int) -> bool:
        """Whether it was new. With 64 bits, a false "no" among a million values has odds of 1 in 30 million."""
        value = value or 1  # 0 marks a free slot
        slots = self._slots
        mask = len(slots) - 1
        at = value & mask
        while held := slots[at]:
            if held == value:
                return False
            at = (at + 1) & mask
        slots[at] = value
        self._count += 1
        if self._count * 3 > mask * 2:
            self._grow()
        return True

    def _grow(self) -> None:
        slots = _zeros(len(self._slots) * (4 if len(self._slots) < _SMALL else 2))
        mask = len(slots) - 1
        for value in filter(None, self._slots):
            at = value & mask
            while slots[at]:
                at = (at + 1) & mask
            slots[at] = value
        self._slots = slots
