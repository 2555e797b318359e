"""The rows around the cursor and the sample under it, fetched from the host as the user moves."""

import asyncio
from collections.abc import Callable
from typing import Literal

from remote_agent.live.changes import Tasks
from remote_agent.protocol.samples import ListRows, ReadSample, Row, Rows, Sample, SampleKey, Where
from remote_agent.protocol.session import Refusal
from remote_agent.rpc.errors import HostError
from tui.view.run_view import RunView

# The sample that the user has asked for and not yet got: the one under the cursor, or one that the host will find.
_Awaited = Literal["cursor", "found"] | None
_NOT_FOUND: dict[Where, str] = {
    "next": "No flagged sample after this one.",
    "previous": "No flagged sample before this one.",
    "id": "No sample here has the id {id}.",
}


class SampleWindow:
    def __init__(self, tasks: Tasks, changed: Callable[[], None], say: Callable[[str], None]) -> None:
        self.view: RunView | None = None
        self.rows = Rows()
        self.sample: Sample | None = None
        self.error: str | None = None
        self._tasks = tasks
        self._changed = changed
        self._say = say
        self._reach = 40
        self._wants_raw = False
        self._wish: tuple[Where, str | None] | None = None
        self._steps: int | None = None  # to take from where a jump lands, for as long as that is not known
        self._stretch = (0, 0)
        self._fetched_for: object = None
        self._sample_source: object = None
        self._is_due = False
        self._awaited: _Awaited = None
        self._waiting: list[tuple[SampleKey | None, Callable[[Sample], None]]] = []
        self._fetching: asyncio.Task[None] | None = None

    def show(self, view: RunView | None, reach: int, wants_raw: bool) -> None:
        """Fetches again only if something that the rows depend on has changed."""
        if view is not self.view:
            self._turn_to(view)
        self._reach, self._wants_raw = reach, wants_raw
        run = view.run if view else None
        if view is None or run is None or run.status is None or not run.host.connection.is_up:
            return
        attempt = run.feed.received_at if self.error else None  # a failure is tried again at each report
        gist = (run.spec, run.status.epoch, run.status.rows, run.muted, run.host.client.lost, reach, wants_raw, attempt)
        if gist != self._fetched_for:
            self._fetched_for = gist
            self._ask()

    def want(self, where: Where | None = None, sample_id: str | None = None) -> None:
        """After the user has moved the cursor or changed the filter. By default the cursor says where."""
        self._wish = (where, sample_id) if where else None
        if where:
            self._steps = None if where == "at" else 0
        is_still_finding = self._awaited == "found" and self._is_busy
        self._awaited = "found" if where != "at" or is_still_finding else "cursor"
        self._ask()

    def go_to_stretch(self, stretch: tuple[int, int]) -> None:
        self._stretch = stretch
        self.want("stretch")

    def step_after_jump(self, by: int) -> bool:
        """A move made while a jump is on its way counts from where that lands. False if there is no such jump."""
        if self._steps is None or not self._is_busy:
            return False
        self._steps += by
        return True

    def step(self, by: int) -> None:
        """To the next or the previous row, among those that pass the filter."""
        keys = [row.key for row in self.rows.rows]
        if self.step_after_jump(by) or self.view is None or self.view.cursor not in keys:
            return
        self.view.stop_following()
        at = keys.index(self.view.cursor) + by
        if 0 <= at < len(keys):
            self.view.cursor = keys[at]
            self.want("at")
        elif not (self.rows.below if by > 0 else self.rows.above):
            self._say(f"This is the {'last' if by > 0 else 'first'} sample.")

    @property
    def row(self) -> Row | None:
        """Under the cursor."""
        return next((row for row in self.rows.rows if self.view and row.key == self.view.cursor), None)

    def start_search(self) -> None:
        self.rows, self.sample = Rows(searched=0), None
        self.want("first" if self.view and self.view.is_searching else "at")

    def with_sample(self, use: Callable[[Sample], None]) -> None:
        """For a key that acts on the sample. Pressed just after a move, it means the one that is on its way."""
        if self._awaited or self.sample is None:
            view = self.view
            is_known = view and self._awaited == "cursor" and not view.is_following
            self._waiting.append((view.cursor if view and is_known else None, use))
        else:
            use(self.sample)

    @property
    def has_sample(self) -> bool:
        """Or is about to."""
        return self.sample is not None or self._is_busy

    def hold(self, sample: Sample) -> None:
        """Stops following at the sample on screen, though a newer one may be on its way."""
        if self.view and self.view.is_following:
            self.view.stop_following()
            self.view.cursor = sample.key
            self._ask()

    @property
    def _is_busy(self) -> bool:
        return self._fetching is not None and not self._fetching.done()

    def _turn_to(self, view: RunView | None) -> None:
        if self._fetching:
            self._fetching.cancel()  # it may be waiting on a hung mount, which must not hold up another run
        self.view, self.rows, self.sample, self.error, self._steps = view, Rows(), None, None, None
        self._fetching, self._fetched_for, self._wish, self._awaited, self._waiting = None, None, None, None, []

    def _ask(self) -> None:
        # One request at a time, so a slow link merges key presses rather than queueing them.
        self._is_due = True
        if self.view and not self._is_busy:
            self._fetching = self._tasks.spawn(self._keep_fetching(self.view))

    async def _keep_fetching(self, view: RunView) -> None:
        while self._is_due and view.run.status:
            self._is_due = False
            try:
                if await self._fetch_rows(view):
                    await self._fetch_sample(view)
                await self._use_those_left_behind(view)
                self.error = None
            except (Refusal, HostError) as error:
                self.error = str(error)
            has_arrived = self._wish is None and (self.error or not self._is_ahead_of_sample(view))
            if has_arrived or not self._is_due:
                self._arrive()
            self._changed()

    def _is_ahead_of_sample(self, view: RunView) -> bool:
        return self.sample is None or self.sample.key != view.cursor or self.rows.searched < 1

    async def _use_those_left_behind(self, view: RunView) -> None:
        """A key means the row that it was pressed on, though the cursor has gone further before that sample came."""
        while self._waiting and (key := self._waiting[0][0]) not in (None, view.cursor):
            assert key
            _, use = self._waiting.pop(0)
            use(await self._read(view, key))

    async def _read(self, view: RunView, key: SampleKey) -> Sample:
        request = ReadSample(view.run.spec.in_brief, key, self._wants_raw, view.regex)
        return await view.run.host.client.call(request, Sample)

    def _arrive(self) -> None:
        waiting, self._waiting, self._awaited = self._waiting, [], None
        for _, use in waiting:
            if self.sample and not self.error:
                use(self.sample)

    async def _fetch_rows(self, view: RunView) -> bool:
        """False if the user has meanwhile moved beyond them."""
        run, anchor, was_following = view.run, view.cursor, view.is_following
        where, sample_id = self._wish or ("last" if view.is_following else "at", None)
        self._wish, is_a_jump = None, self._steps is not None
        request = ListRows(
            run.spec.in_brief,
            where,
            anchor,
            self._reach,
            view.code,
            view.text,
            sample_id,
            run.muted,
            view.expression,
            view.regex,
            self._stretch,
        )
        try:
            rows = await run.host.client.call(request, Rows)
        finally:
            steps, is_called_off = 0, is_a_jump and self._steps is None
            if self._wish is None:  # or they follow a later jump
                steps, self._steps = self._steps or 0, None
        if is_called_off or (view.cursor, view.is_following) != (anchor, was_following):
            self._is_due = True
            if all(row.key != view.cursor for row in rows.rows):
                return False
        elif rows.cursor:
            view.cursor = _key_beside(rows, steps)
            self._is_due |= bool(steps)
        elif where in _NOT_FOUND:
            caveat = " Only part of the file has been read so far." if run.records is None else ""
            self._say(_NOT_FOUND[where].format(id=sample_id) + caveat)
        if rows.problem and not self.rows.problem:
            self._say(rows.problem)
        self.rows = rows
        self._is_due |= rows.searched < 1
        self._changed()
        return True

    async def _fetch_sample(self, view: RunView) -> None:
        run, held = view.run, self.sample
        if not (self.rows.rows and view.cursor and run.status):
            self.sample = None
            return
        codes = next((row.codes for row in self.rows.rows if row.key == view.cursor), ())
        # In a file that has started over, an offset is another sample.
        source = (run.spec.reading, run.status.epoch, view.regex)
        is_current = (
            held and held.key == view.cursor and set(held.codes) == set(codes) and source == self._sample_source
        )
        if not (held and is_current) or (self._wants_raw and held.raw is None):
            self.sample = await self._read(view, view.cursor)
            self._sample_source = source


def _key_beside(rows: Rows, steps: int) -> SampleKey | None:
    """That many rows from their cursor, or as far as they go."""
    keys = [row.key for row in rows.rows]
    if not steps or rows.cursor not in keys:
        return rows.cursor
    return keys[max(0, min(keys.index(rows.cursor) + steps, len(keys) - 1))]
