from textual.app import App

from widgets.row_list import Column, RowList


async def test_a_jump_to_another_window_puts_the_cursor_in_the_middle():
    app, rows = App(), RowList([Column("")], classes=None)
    async with app.run_test(size=(30, 9)) as pilot:
        await app.mount(rows)
        rows.show(range(13), lambda key: [str(key)], below=987)
        await pilot.pause()
        rows.follow_cursor(700)
        rows.show(range(687, 714), lambda key: [str(key)], above=687, below=286)
        await pilot.pause()
        assert rows.in_view == range(696, 705)
