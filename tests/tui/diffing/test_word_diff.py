import random

import pytest

from remote_agent.protocol.findings import ERROR
from remote_agent.protocol.samples import Finding, Sample
from tui.diffing.names import name_samples
from tui.diffing.samples import compare
from widgets.diff_blocks import FOLD, HEADING, NOTE


def diff(a, b):
    return compare(*(Sample(("f", 0, 0), reasoning=reasoning, content=content) for reasoning, content in (a, b)))


def text_of(blocks, without=""):
    return "\n".join("".join(text for text, _ in block.side(without)) for block in blocks)


def words(seed, count):
    return [f"w{number}" for number in random.Random(seed).choices(range(3000), k=count)]


def test_scripts_without_spaces_are_compared_by_character():
    assert "会議はあと[-五-]{+十+}分で" in text_of(
        diff(("", "会議はあと五分で始まります"), ("", "会議はあと十分で始まります"))
    )


def test_indentation_is_kept():
    assert "\n    return [-1-]" in text_of(diff(("", "def f():\n    return 1"), ("", "def f():\n    return 2")))


@pytest.mark.parametrize("backwards", [False, True])
def test_moved_text_is_one_line_even_if_the_answer_repeats_the_thinking(backwards):
    thought = " ".join(words(0, 1204))
    pair = ("", f"<think>{thought}</think>{thought[:200]}"), (thought, thought[:200])
    text = text_of(diff(*pair[:: -1 if backwards else 1]))
    assert f"1,204 words moved from {'reasoning to content' if backwards else 'content to reasoning'}." in text
    assert text.count("[-") + text.count("{+") == 2


def test_reasoning_that_is_simply_new_has_not_moved():
    assert "moved from" not in text_of(diff(("", "the answer is four"), (" ".join(words(1, 50)), "the answer is four")))


def test_unrelated_texts_are_called_unrelated_and_not_marked_up():
    text = text_of(diff(("", " ".join(words(1, 500))), ("", " ".join(words(2, 500)))))
    assert "unrelated" in text
    assert "[-" not in text


@pytest.mark.parametrize(("seed", "count"), [(0, 30), (1, 300), (2, 3000), (3, 40_000)])
def test_each_side_of_a_diff_is_exactly_its_own_text(seed, count):
    chance, ours = random.Random(seed), words(seed, count)
    theirs = [new for word in ours for new in chance.choices([[word], [], [word, "added"]], [96, 2, 2])[0]]
    blocks = diff(("", " ".join(ours)), ("", " ".join(theirs)))
    body = [
        each
        for block in blocks
        if block.kind not in (HEADING, NOTE)
        for each in (block.inner if block.kind == FOLD else [block])
    ]
    parts = [part for block in body for part in block.parts]
    for own, other in ((ours, "added"), (theirs, "removed")):
        assert " ".join(text for text, tone in parts if tone != other).split() == own
    assert sum(len(text.split()) for text, tone in parts if tone) <= 0.1 * count + 2


def test_a_field_is_empty_in_both_only_if_it_is():
    thought = " ".join(words(0, 40))
    assert "Reasoning · all of it moved to the content" in text_of(diff((thought, "Yes."), ("", f"{thought} Yes.")))
    assert "Reasoning · empty in both" in text_of(diff(("", "Yes."), ("", "No.")))


def pair_text(a, b):
    return text_of(compare(*(Sample(("f", 0, 0), **facts) for facts in (a, b))))


@pytest.mark.parametrize(
    ("a", "b", "summary"),
    [
        (None, "", "empty in both"),
        ("So it is.", None, "3 words removed, 0 added"),
        (" \n\n", None, "only white space, 3 → 0 characters"),
    ],
)
def test_white_space_is_not_nothing(a, b, summary):
    assert pair_text({"reasoning": a}, {"reasoning": b}).splitlines()[0] == f"Reasoning · {summary}"


def test_an_agents_earlier_turns_are_shown_where_they_differ():
    def visit(city):
        return {"content": "Rain.", "turns": (("user", "Weather?"), ("assistant", f"I ask about {city} now."))}

    text = pair_text(visit("Paris"), visit("Rome"))
    assert "Reasoning · none in the last turn of either" in text
    assert "Earlier turns · 1 word removed, 1 added" in text and "about [-Paris-] {+Rome+} now." in text
    assert "Earlier turns" not in pair_text(visit("Paris"), visit("Paris"))


def test_two_failures_show_both_errors():
    a, b = ({"tokens": 5, "findings": (Finding(ERROR, why),)} for why in ("timeout", "HTTP 500"))
    assert pair_text(a, b) == "error: timeout → HTTP 500\nReasoning · empty in both\nContent · empty in both"


@pytest.mark.parametrize(
    ("key", "hosts", "names"),
    [
        (("/runs/new/raw.jsonl", 0, 0), ("a", "a"), ("id 7 of old/raw.jsonl", "id 7 of new/raw.jsonl")),
        (("/runs/old/raw.jsonl", 0, 0), ("a", "b"), ("id 7 of a:raw.jsonl", "id 7 of b:raw.jsonl")),
        (("/runs/old/raw.jsonl", 0, 1), ("a", "a"), [f"id 7, generation {n} of raw.jsonl" for n in (1, 2)]),
        (("/runs/old/raw.jsonl", 90, 0), ("a", "a"), [f"id 7 at byte {n} of raw.jsonl" for n in (0, 90)]),
    ],
)
def test_the_two_sides_have_different_names(key, hosts, names):
    assert name_samples(Sample(("/runs/old/raw.jsonl", 0, 0), id=7), Sample(key, id=7), hosts) == tuple(names)
