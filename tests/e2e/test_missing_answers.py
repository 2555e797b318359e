"""What the console says in place of an answer that has no text."""

import pytest

from tests.support import samples
from tests.support.console import open_console


@pytest.mark.parametrize(
    ("record", "words"),
    [
        ({"content": "<think>First I add", "finish_reason": "length"}, "No text: only reasoning was written."),
        ({"output_ids": [*range(100, 140)]}, "Only token ids were saved."),
    ],
    ids=["cut off while thinking", "token ids"],
)
async def test_the_reason_is_the_true_one(tmp_path, record, words):
    path = samples.write(tmp_path / "raw.jsonl", [{"id": 1, "prompt": "Add 2 and 2.", **record}])
    async with open_console(size=(300, 45)) as console:
        await console.sees("Press o to open a file")
        await console.press("o")
        await console.enter(str(path))
        await console.sees("Add 2 and 2.", "Content · empty", words)
