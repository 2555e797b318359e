"""Public output files of real jobs, which are not the project's to ship. ANDON_CORPUS names their folder."""

import json
import os
from pathlib import Path

import pytest

from tests.support.samples import Reader

FOLDER = os.environ.get("ANDON_CORPUS")
EXPECTED = json.loads(Path(FOLDER, "expected.json").read_text()) if FOLDER else {"none": None}


@pytest.mark.skipif(not FOLDER, reason="set ANDON_CORPUS to a folder with sample files and their expected.json")
@pytest.mark.parametrize("name", EXPECTED)
def test_a_real_file_gives_what_is_expected_and_no_false_alarm(name):
    expected, reader = EXPECTED[name], Reader(Path(FOLDER, name)).look()
    assert (reader.file.samples, reader.file.with_reasoning) == (expected["samples"], expected["with_reasoning"])
    assert {code: min(count, reader.findings.get(code, 0)) for code, count in expected["must"].items()} == expected[
        "must"
    ]
    assert set(reader.findings) <= {*expected["must"], *expected["may"]}
