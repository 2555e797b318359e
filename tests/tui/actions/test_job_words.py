import pytest

from tui.actions.job_words import short_id


@pytest.mark.parametrize(
    ("job_id", "shown"),
    [("17", "17"), ("02000000", "02000000"), ("4294967294", "4294967294"), ("raysubmit_abcdefghijk", "…cdefghijk")],
)
def test_an_id_is_whole_or_marked_as_cut(job_id, shown):
    assert short_id(job_id) == shown
