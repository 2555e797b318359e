"""A host's detached guards, and which of them the user has yet to be told of."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from typing import TYPE_CHECKING

from remote_agent.live.feed import Feed
from remote_agent.rpc.client import Client
from remote_agent.storage.memory import Memory

if TYPE_CHECKING:
    from remote_agent.storage.guard_records import GuardState


class Guards:
    def __init__(self, host: Client, saved: Memory) -> None:
        self.feed: Feed[list[GuardState]] = Feed()
        self._host = host
        self._saved = saved
        self._just_fired: dict[str, GuardState] = {}

    @property
    def every(self) -> list[GuardState]:
        return self.feed.value or []

    @property
    def armed(self) -> list[GuardState]:
        return [guard for guard in self.every if guard.state == "armed"]

    def take_news(self) -> list[GuardState]:
        """Guards that have fired, failed or could not send a message, each told of once."""
        key, every = self._host.key, {guard.news_id: guard for guard in self.every if guard.news_id}
        told = self._saved.guards_told_of(key)
        news = [guard for news_id, guard in every.items() if news_id not in told]
        if news:
            self._saved.save_guards_told_of(key, list(every))
        return news

    def take_just_fired(self) -> list[GuardState]:
        """Those that were seen armed, and have fired or failed since this was last asked."""
        fired, self._just_fired = self._just_fired, {}
        return list(fired.values())

    async def follow(self, changed: Callable[[], None]) -> None:
        await self.feed.follow(self._states, changed)

    async def _states(self) -> AsyncIterator[list[GuardState]]:
        from remote_agent.protocol.guards import Records, WatchGuards
        from remote_agent.storage.guard_records import read_records

        async for found in self._host.stream(WatchGuards(), Records):
            if found.are_unchanged and self.feed.value is not None:
                self.feed.put(self.feed.value)  # still fresh, and nobody need be told
            else:
                states, armed = read_records(found.records, self._host), {guard.id for guard in self.armed}
                self._just_fired.update((each.id, each) for each in states if each.is_noteworthy and each.id in armed)
                yield states
