"""Finish reasons and failures that a script saved in its own way."""

import pytest

from tests.support.samples import chat

ANSWER = "The ferry leaves at dawn and calls at"
REPLY = {"choices": [{"message": {"role": "assistant", "content": ANSWER}}]}
WAYS = {
    "beside the reply": lambda reason: {"response": REPLY, "finish_reason": reason},
    "after the answer's name": lambda reason: {"response": ANSWER, "response_finish_reason": reason},
    "under a name of its own": lambda reason: {"out": [{"outputText": ANSWER, "completionReason": reason.upper()}]},
    "in an object": lambda reason: {"completions": [{"text": ANSWER, "finish_reason": {"reason": reason}}]},
    "as a flag": lambda reason: {"response": ANSWER, "hit_max_tokens": reason == "length"},
    "as a table's flag": lambda reason: {"response": ANSWER, "was_truncated": str(reason == "length")},
}


def asked(make):
    return [{"prompt": f"Ferry {n}?"} | make(reason) for n, reason in enumerate(["stop", "length", "stop"])]


@pytest.mark.parametrize("way", WAYS)
def test_the_token_limit_is_found(read, way):
    assert [sample.codes for sample in read(asked(WAYS[way])).samples] == [(), ("truncated",), ()]


@pytest.mark.parametrize(
    "make",
    [
        lambda reason: {"truncated": reason == "length", "response": ANSWER},
        lambda reason: {"response": ANSWER, "input_truncated": reason == "length"},
        lambda reason: {"response": ANSWER, "judge_finish_reason": reason},
        lambda reason: {"response": ANSWER, "reason": "length" if reason == "length" else "tone"},
        lambda reason: {"response": ANSWER, "first_stop": reason, "second_stop": "stop"},
        lambda reason: {"response": chat(ANSWER), "finish_reason": reason},
    ],
    ids=["before the answer", "the input's", "a judge's", "a grade's", "one of two", "the reply has its own"],
)
def test_the_end_of_something_else_is_not_the_answers(read, make):
    assert read(asked(make)).findings == {}


@pytest.mark.parametrize(("key", "findings"), [("api_error", {"error": 1}), ("parse_error", {})])
def test_only_the_requests_error_is_a_failure(read, key, findings):
    records = asked(lambda reason: {"response": "N/A", key: "it went wrong" if reason == "length" else None})
    assert read(records).findings == findings


@pytest.mark.parametrize(("answer", "findings"), [("", {"error": 1}), ("The page is gone.", {})])
def test_a_status_code_is_the_requests_where_it_has_no_answer(read, answer, findings):
    records = asked(lambda _: {"response": ANSWER, "status_code": 200})
    records[1] |= {"response": answer, "status_code": 404}
    assert read(records).findings == findings
