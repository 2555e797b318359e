"""Regular expressions that are compiled when they are first used.

One with a wide range of Unicode or many words takes milliseconds to compile, at each start of each worker.
"""

from __future__ import annotations

import re
from typing import Any, cast


class _Postponed:
    def __init__(self, pattern: str, flags: int) -> None:
        self._recipe = (pattern, flags)

    def __getattr__(self, name: str) -> Any:
        value = getattr(re.compile(*self._recipe), name)
        setattr(self, name, value)
        return value


def compile_later(pattern: str, flags: int = 0) -> re.Pattern[str]:
    return cast("re.Pattern[str]", _Postponed(pattern, flags))
