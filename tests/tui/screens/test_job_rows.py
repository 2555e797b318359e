import pytest

from remote_agent.protocol.processes import Job
from tui.screens.tabs.job_rows import arguments_of


@pytest.mark.parametrize(
    ("title", "command"),
    [
        ("evalscope", "/envs/evalscope/bin/python3 /envs/evalscope/bin/evalscope eval --limit 5"),
        ("run.py", "python3 -u 'my jobs/run.py' eval --limit 5"),
        ("tool.main", "python3 -m tool.main eval --limit 5"),
    ],
)
def test_a_row_shows_what_follows_the_script_and_none_of_the_interpreters_path(title, command):
    assert arguments_of(Job((7, 1), title, command, 0.0, 1, (7,))) == "eval --limit 5"
