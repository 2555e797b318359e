"""Answers among other events in a log, and under keys that are their prompts or subjects."""

import pytest

ASKED = [f"When does the ferry to island {number} come in?" for number in range(4)]


def said(*about):
    return f"As for {about}, it will be late, since the wind has turned and the sea is rough near the cape."


def call(number):
    return [{"event": "asked", "id": number}, {"event": "answered", "id": number, "response": said(number)}]


def test_other_events_of_a_log_are_no_empty_answers(read):
    reader = read([*(event for number in range(9) for event in call(number)), {"event": "finished"}])
    assert (reader.ids, reader.findings) == (list(range(9)), {})
    assert reader.file.notes == ("Taken for another event, and no sample: 10 records.",)


@pytest.mark.parametrize(
    ("event", "code"),
    [
        ({"event": "answered", "id": 9}, "empty-content"),
        ({"event": "timed_out", "id": 9}, "empty-content"),
        ({"event": "gave_up", "id": 9, "error": "The server closed the connection."}, "error"),
    ],
)
def test_a_failure_in_a_log_is_still_a_sample(read, event, code):
    assert read([*(each for number in range(9) for each in call(number)), event]).findings == {code: 1}


@pytest.mark.parametrize(
    ("document", "samples"),
    [
        ({model: {asked: said(model, asked) for asked in ASKED} for model in ("skiff", "yawl")}, 8),
        ({f"Answer this: {asked}": {model: said(model, asked) for model in ("qwen", "gemma")} for asked in ASKED}, 8),
        ({island: said(island) for island in ("Gull", "Tern", "Seal")}, 3),
        ({"predictions": list(map(said, ASKED)), "references": ["At noon, by the timetable."] * 4, "bleu": 0.2}, 4),
        (
            {
                "prompt": "Say when each ferry comes in. " * 9,
                "summary": "Mostly late.",
                "evaluation_results": [{"question": asked, "answer": said(asked)} for asked in ASKED],
            },
            4,
        ),
        (
            {
                "gains": [0.1, 0.2],
                "runs": [{"question": asked, "response": said(asked)} for asked in ASKED * 2],
                "pool": [{"question": asked} for asked in ASKED],
            },
            8,
        ),
    ],
    ids=[
        "model, then prompt",
        "prompt, then model",
        "subject",
        "beside references",
        "beside a summary",
        "beside gains",
    ],
)
def test_every_answer_of_a_document_is_read_and_nothing_else(read, document, samples):
    reader = read([document])
    assert [sample.content[:6] for sample in reader.samples] == ["As for"] * samples
    assert reader.file.unchecked == ()


SUBJECTS, MODELS = ("tides", "winds", "charts"), ("skiff", "yawl")
ROWS_OF_A_MODEL = {
    "by id": lambda *about: {f"q{n}": said(*about, n) for n in range(4)},
    "by prompt": lambda *about: {asked: said(*about, asked) for asked in ASKED},
    "in a list": lambda *about: [said(*about, n) for n in range(4)],
    "as objects": lambda *about: {f"Question {n}": {"answer": said(*about, n), "seconds": 2} for n in range(4)},
    "by level and id": lambda *about: {at: {str(n): said(*about, at, n) for n in range(2)} for at in ("easy", "hard")},
    "beside a score": lambda *about: {"score": 0.5, "all": {f"q{n}": {"response": said(*about, n)} for n in range(4)}},
}


@pytest.mark.parametrize("rows", ROWS_OF_A_MODEL)
def test_a_document_that_is_keyed_by_subject_and_model_is_read_whole(read, rows):
    reader = read([{each: {model: ROWS_OF_A_MODEL[rows](each, model) for model in MODELS} for each in SUBJECTS}])
    assert len({sample.content for sample in reader.samples}) == reader.file.samples == 24
    assert (reader.findings, reader.file.unchecked) == ({}, ())


@pytest.mark.parametrize(
    "document",
    [
        {f"q{n}": {"error": "The quota is spent."} for n in range(6)},
        {each: {model: {"question": ASKED[0], "error": "No route."} for model in MODELS} for each in SUBJECTS},
        {"model": "skiff", "results": [{"id": n, "error_message": "No route."} for n in range(6)]},
    ],
    ids=["by id", "by subject and model", "in a list"],
)
def test_each_failure_of_a_document_with_no_answer_is_a_sample(read, document):
    reader = read([document])
    assert (reader.file.samples, reader.findings) == (6, {"error": 6})


STEPS_WITH_NO_TEXT = {
    "a call": {"tool": "timetable", "args": {"day": 2}},
    "a call beside an empty text": {"text": "", "action": "look"},
    "a reading": {"knots": 31},
}


@pytest.mark.parametrize("silent", STEPS_WITH_NO_TEXT)
@pytest.mark.parametrize("is_nested", [False, True])
def test_an_agents_step_with_no_text_is_no_empty_answer(read, silent, is_nested):
    runs = [[{"step": 1, **STEPS_WITH_NO_TEXT[silent]}, {"step": 2, "text": said(n)}] for n in range(6)]
    nested, flat = [{"id": n, "steps": run} for n, run in enumerate(runs)], [step for run in runs for step in run]
    reader = read(nested if is_nested else flat)
    assert ([sample.content for sample in reader.samples], reader.findings) == ([said(n) for n in range(6)], {})
    assert (reader.file.records, reader.file.notes[-1][-10:]) == (6, "6 records.")


@pytest.mark.parametrize(
    "failed", [{"response": "", "action": "wait"}, {"status_code": 502}, {"timed_out": True}, {"outcome": "failed"}]
)
def test_a_step_that_lost_its_answer_is_still_flagged(read, failed):
    steps = [{"id": n, "response": said(n), "action": "sail"} for n in range(6)]
    code = "error" if "status_code" in failed else "empty-content"
    assert read([*steps, {"id": 6, "tool": "timetable"}, {"id": 7, **failed}]).findings == {code: 1}


def test_of_a_turn_on_each_line_only_the_models_are_samples(read):
    turns = [turn for each in ASKED for turn in (("user", each), ("assistant", said(each)))]
    reader = read([{"role": role, "content": text} for role, text in turns])
    assert [sample.content for sample in reader.samples] == list(map(said, ASKED))


def test_a_transcript_that_logs_each_block_of_a_reply(read):
    def event(role, **block):
        reply = {"stop_reason": None, "usage": {"input_tokens": 9}} if role == "assistant" else {}
        return {"type": role, "message": {"role": role, "content": [block], **reply}}

    events = [
        event("assistant", type="thinking", thinking="The timetable will say."),
        event("assistant", type="tool_use", name="timetable", input={}),
        event("user", type="tool_result", content="Noon."),
        event("assistant", type="text", text=said(1)),
    ]
    reader = read([*events, *events, {"type": "result", "stop_reason": "end_turn", "usage": {"input_tokens": 9}}])
    assert (reader.file.samples, reader.samples[-1].content, reader.findings) == (6, said(1), {})


def test_of_an_agent_that_only_thinks_and_acts_the_thoughts_are_read(read):
    pairs = [({"thought": said(n), "action": "look"}, {"observation": f"{said(n)} So it says."}) for n in range(6)]
    reader = read([{"task": ASKED[0], "steps": [step for pair in pairs for step in pair]}])
    assert ([sample.content for sample in reader.samples], reader.findings) == ([said(n) for n in range(6)], {})
