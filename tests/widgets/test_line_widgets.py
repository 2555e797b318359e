from textual.app import App

from widgets.canvas import Lines
from widgets.row_list import Column, RowList
from widgets.text_pane import TextPane
from widgets.tones import TONES


class Showing(App):
    def __init__(self, widget):
        super().__init__()
        self.widget = widget

    def compose(self):
        yield self.widget

    @property
    def text(self):
        return "\n".join(strip.text for strip in self.screen._compositor.render_strips())


async def test_the_cursor_follows_its_key_through_removals_and_sorts():
    rows = RowList([Column("NAME")])
    async with Showing(rows).run_test(size=(30, 10)) as pilot:
        rows.show(list("abcd"), lambda key: [key])
        await pilot.press("down")
        for keys in ("bcd", "dcb"):
            rows.show(list(keys), lambda key: [key])
            await pilot.pause()
            assert "› b" in pilot.app.text
        rows.show(list("dc"), lambda key: [key])
        await pilot.pause()
        assert "›" not in pilot.app.text


async def test_only_the_rows_in_view_are_formatted_and_the_mouse_moves_the_cursor():
    rows, formatted = RowList([Column("NAME")]), set()
    async with Showing(rows).run_test(size=(30, 10)) as pilot:
        rows.show(range(100_000), lambda key: formatted.add(key) or [f"row {key}"])
        await pilot.press("G")
        assert "› row 99999" in pilot.app.text
        await pilot.click(rows, offset=(5, 2))
        assert rows.cursor == 99_993
        assert len(formatted) <= 14


async def test_a_text_pane_shows_markup_as_text_and_reaches_both_ends_of_a_megabyte():
    pane = TextPane()
    async with Showing(pane).run_test(size=(40, 10)) as pilot:
        pane.set_titles("[/INST]")
        pane.show("[/INST] arr[i] [bold]x " + "日本語 filler " * 100_000 + "THE END")
        await pilot.pause()
        assert pilot.app.text.count("[/INST]") == 2
        assert "arr[i] [bold]x" in pilot.app.text
        await pilot.press("G")
        assert "END" in pilot.app.text
        await pilot.press("pageup")
        assert "END" not in pilot.app.text
        await pilot.press("g")
        assert "arr[i]" in pilot.app.text


async def test_a_refresh_does_not_undo_a_move_that_its_owner_has_not_heard_of_yet():
    rows = RowList([Column("NAME")])
    async with Showing(rows).run_test():
        rows.show(list("abc"), lambda key: [key])
        rows.follow_cursor("a")
        rows.action_move(1)
        rows.follow_cursor("a")
        assert rows.cursor == "b"
        rows.follow_cursor("c")
        assert rows.cursor == "c"


async def test_every_tone_can_be_drawn_in_every_theme():
    lines = Lines()
    lines.show([[("x", tone) for tone in TONES]])
    async with Showing(lines).run_test() as pilot:
        for theme in pilot.app.available_themes:
            pilot.app.theme = theme
            await pilot.pause()
            styles = [segment.style for segment in pilot.app.screen._compositor.render_strips()[0]]
            assert len(set(styles)) >= 10, theme
