"""A canvas keeps the lines that it has painted, and must never show one that is out of date."""

import pytest
from textual.app import App

from widgets.canvas import Lines


def numbered(first):
    return [[(f"line {n}", "dim")] for n in range(first, first + 4)]


class Pane(Lines, can_focus=True):
    DEFAULT_CSS = "Pane { height: 6; }"


CHANGES = {
    "scrolled": lambda pane: pane.show(numbered(1)),
    "retitled": lambda pane: pane.set_titles("after", "below"),
    "focused": lambda pane: pane.focus(),
    "old": lambda pane: pane.look_old(True),
    "themed": lambda pane: setattr(pane.app, "theme", "textual-light"),
}


@pytest.mark.parametrize("change", CHANGES)
async def test_what_is_on_screen_is_what_a_whole_repaint_would_give(change):
    app, pane = App(), Pane(classes="pane")
    app.AUTO_FOCUS = None

    async def on_screen():
        await pilot.pause()
        return [list(strip.simplify()) for strip in pane.render_lines(pane.outer_size.region)]

    async with app.run_test(size=(30, 8)) as pilot:
        await app.mount(pane)
        pane.show(numbered(0))
        pane.set_titles("before")
        before = await on_screen()
        CHANGES[change](pane)
        await pilot.pause()
        kept = await on_screen()
        pane.refresh()
        assert before != kept == await on_screen()


async def test_a_blank_joins_its_neighbour_only_where_that_cannot_be_seen():
    app, pane = App(), Lines()
    line = [("a", "dim"), (" ", ""), ("b", "dim"), (" ", "cursor"), ("c", "added"), (" ", ""), ("d", "bad"), ("e", "")]
    async with app.run_test(size=(8, 2)) as pilot:
        await app.mount(pane)
        pane.show([line])
        await pilot.pause()
        assert [segment.text for segment in pane.render_line(0)] == ["a b", " ", "c", " ", "d", "e"]
