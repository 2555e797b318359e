"""Fields that the user names, and the paths in which they are written."""

import pytest

from remote_agent.protocol.session import Refusal
from remote_agent.samples.fields.paths import Path
from tests.support.samples import row


def test_with_no_content_field_the_keys_are_listed(read):
    problem = read([{"alpha": 1, "beta": {"gamma": "x"}}]).file.problem
    assert "--field content=PATH" in problem
    assert "alpha, beta.gamma" in problem


def test_chosen_fields_override_the_guess(read):
    record = row(
        1, k="key", data={"steps": [{"why": "w", "what": "first"}, {"what": "last"}], "end": "length"}, ask="?"
    )
    fields = {"id": "k", "prompt": "ask", "reasoning": "data.steps[0].why", "content": "data.steps[-1].what"}
    (sample,) = read([record], fields=fields | {"finish": "data.end"}).samples
    assert (sample.id, sample.prompt, sample.reasoning, sample.content) == ("key", "?", "w", "last")
    assert sample.codes == ("truncated",)


def test_a_chosen_content_field_that_no_record_has_is_refused(read):
    assert (
        "no record has contnet. The keys seen are: id, prompt"
        in read([row(1)], fields={"content": "contnet"}).file.problem
    )


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a[0].v", 1),
        ("a.1.v", 2),
        ("a[-1].v", 3),
        ("a[i].v", 2),
        ("a[*].v", [1, 2, 3]),
        ("a[t=x|z].v", [1, 3]),
        ("a[t!=x][0].v", 2),
        ('["b.c"]', 4),
        ("a[9].v", None),
        ("a.v", None),
    ],
)
def test_path_syntax(text, value):
    record = {"a": [{"t": "x", "v": 1}, {"t": "y", "v": 2}, {"t": "z", "v": 3}], "b.c": 4}
    assert Path(text).get(record, (1,)) == value


@pytest.mark.parametrize(
    "text", ["", "a..b", "a[", "a[x]", r'["\q"]', "a[" + "9" * 5000 + "]"], ids=lambda text: text[:9]
)
def test_a_malformed_path_is_refused(text):
    with pytest.raises(Refusal, match="is not a field path"):
        Path(text)
