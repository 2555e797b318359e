"""Ad-hoc records: the fields chosen, with no false alarm."""

import pytest

from tests.support.samples import chat

Q, GOLD = "Which planet is the largest?", "Jupiter is the largest by far."
THOUGHT = "I compare the giants, one after another."
ANSWER = "Saturn is wide, but Jupiter is both wider and heavier than any other planet, so the answer is B."
RAW = f"<think>{THOUGHT}</think>{ANSWER}"
SPENT = {"usage": {"completion_tokens": 45}}
USER = {"role": "user", "content": Q}

# A record, and its content and reasoning fields.
CASES = {
    "gold answer": ({"question": Q, "answer": GOLD, "response": ANSWER}, "response", None),
    "gold after the answer": ({"problem": Q, "generation": ANSWER, "solution": GOLD}, "generation", None),
    "Alpaca's own output": (
        {"instruction": Q, "input": "", "output": GOLD, "model_output": ANSWER},
        "model_output",
        None,
    ),
    "reference": ({"prompt": Q, "reference_response": GOLD, "output": ANSWER}, "output", None),
    "gold reasoning aside": ({"input": Q, "metadata": {"reasoning": GOLD}, "completion": RAW}, "completion", None),
    "gold reasoning copied": ({"question": Q, "reasoning": GOLD, "answer": "B", "response": RAW}, "response", None),
    "reasoning as a setting": ({"prompt": Q, "reasoning": "high", "response": RAW}, "response", None),
    "thinking as a switch": ({"prompt": Q, "thinking": True, "response": RAW}, "response", None),
    "raw copy": ({"prompt": Q, "raw_response": RAW, "reasoning": THOUGHT, "content": ANSWER}, "content", "reasoning"),
    "raw copy, short answer": (
        {"prompt": Q, "full_output": RAW, "thinking": THOUGHT, "answer": "B"},
        "answer",
        "thinking",
    ),
    "raw reply kept": (
        {"prompt": Q, "reasoning": THOUGHT, "content": ANSWER, "raw": chat(RAW)},
        "content",
        "reasoning",
    ),
    "reply beside gold": ({"q": Q, "answer": GOLD, "reply": chat(ANSWER)}, "reply.choices[i].message.content", ...),
    "extracted answer": ({"question": Q, "response": ANSWER, "model_answer": "B"} | SPENT, "response", None),
    "extracted from raw": ({"question": Q, "raw_output": ANSWER, "prediction": "B"} | SPENT, "raw_output", None),
    "MMLU-Pro": (
        {"question": Q, "answer": "B", "cot_content": "", "pred": "B", "model_outputs": ANSWER},
        "model_outputs",
        None,
    ),
    "raw text beside gold": ({"question": Q, "answer": GOLD, "raw_response": RAW}, "raw_response", None),
    "a judge's reasoning": ({"question": Q, "response": RAW, "verdict": "good", "reasoning": GOLD}, "response", None),
    "typed parts": (
        {"prompt": Q, "response": [{"type": "thinking", "thinking": THOUGHT}, {"type": "text", "text": ANSWER}]},
        "response",
        "response[type=thinking].thinking",
    ),
    "LLaMA-Factory": ({"prompt": Q, "predict": "B", "label": "B"}, "predict", None),
    "verl": ({"input": Q, "output": RAW, "gts": "B", "score": 1.0, "step": 3}, "output", None),
    "answer_content": (
        {"query": Q, "answer": "B", "reasoning_content": THOUGHT, "answer_content": ANSWER},
        "answer_content",
        "reasoning_content",
    ),
    "named for the model": (
        {"problem": Q, "solution": GOLD, "r1_reasoning": THOUGHT, "r1_solution": ANSWER},
        "r1_solution",
        "r1_reasoning",
    ),
    "camel case": (
        {"userPrompt": Q, "reasoningContent": THOUGHT, "responseText": ANSWER},
        "responseText",
        "reasoningContent",
    ),
    "nested": ({"text": Q, "response": {"text": ANSWER, "thinking": THOUGHT}}, "response.text", "response.thinking"),
    "a stored message": (
        {"messages": [USER], "message": {"role": "assistant", "content": ANSWER, "reasoning": THOUGHT}},
        "message.content",
        "message.reasoning",
    ),
    "few-shot prompt": (
        {"messages": [USER, {"role": "assistant", "content": GOLD}, USER], "answer": ANSWER},
        "answer",
        None,
    ),
    "options named choices": (
        {"question": Q, "choices": [{"label": "A", "text": "Mars"}], "response": "A"},
        "response",
        None,
    ),
    "typed output": ({"text": Q, "output": [{"type": "PLANET", "name": "Mars"}], "response": ANSWER}, "response", None),
    "a judge's reply": (
        {"prompt": Q, "response": "B", "judge": chat(GOLD, "length", 900), "judge_usage": {"completion_tokens": 900}},
        "response",
        None,
    ),
    "a test's error": ({"prompt": Q, "completion": ANSWER, "test": {"error": "AssertionError"}}, "completion", None),
    "a grade": (
        {"prompt": Q, "completion": ANSWER, "passed": False, "status": "failed", "error": "1 != 2"},
        "completion",
        None,
    ),
    "a measured error": ({"prompt": Q, "response": ANSWER, "error": 0.25}, "response", None),
    "str(None)": ({"prompt": Q, "response": ANSWER, "error": "None"}, "response", None),
    "an empty error object": (
        {"prompt": Q, "response": ANSWER, "error": {"code": None, "message": ""}},
        "response",
        None,
    ),
    "a parsed object": ({"prompt": Q, "response": {"planet": "Jupiter", "rank": 1}}, "response", None),
    "an answer in its tags": ({"question": Q, "model_answer": "B", "full_response": "<a>B</a>"}, "full_response", None),
    "an excerpt": ({"q": Q, "raw_output": RAW, "parsed": {"final_answer": ANSWER[9:]}}, "raw_output", None),
    "the unsplit text": (
        {"prompt": Q, "response": ANSWER, "reasoning_trace": THOUGHT, "content": RAW},
        "response",
        "reasoning_trace",
    ),
    "a text after a short gold answer": ({"question": Q, "answer": "B", "run7": ANSWER}, "run7", None),
    "a response to a numbered prompt": ({"prompt1_response": ANSWER}, "prompt1_response", None),
    "a rewritten text": ({"essay": f"{ANSWER} Yes.", "shortened_essay": ANSWER[1:]}, "shortened_essay", None),
    "tokens of many requests": (
        {"prompt": Q, "response": "B", "number_of_queries": 60, "response_tokens": 7000},
        "response",
        None,
    ),
    "a solution beside the gold one": (
        {"prompt": Q, "canonical_solution": GOLD, "solution": ANSWER, "generated_test": "assert largest() == 5"},
        "solution",
        None,
    ),
    "the environment's output": (
        {"state": {"history": [USER, {"role": "assistant", "content": ANSWER}], "latest_output": {"content": Q}}},
        "state.history[role=assistant|model][-1].content",
        None,
    ),
    "a prediction taken from a chain of thought": ({"question": Q, "cot": ANSWER, "pred": None}, "cot", None),
    "a number taken from a chain of thought": ({"question": Q, "cot": ANSWER, "pred": 5.0}, "cot", None),
    "a slot for a request that was not made": (
        {"question": Q, "response_b": ANSWER, "second": {"prompt": "", "response": ""}},
        "response_b",
        None,
    ),
    "what a judge scored": (
        {"original_question": Q, "original_response": ANSWER, "feedback": "", "total_score": 1.0},
        "original_response",
        None,
    ),
    "what was revised": (
        {"question": Q, "original_response": GOLD, "revised_response": ANSWER, "score": 1.0},
        "revised_response",
        None,
    ),
    "only a judge's reply": ({"judge_prompt": Q, "judge_response": ANSWER, "score": 8}, "judge_response", None),
    "a question that was generated": (
        {"passage": f"{ANSWER} {GOLD}", "topic_description": ANSWER * 2, "generated_question": Q},
        "generated_question",
        None,
    ),
    "an answer to a generated question": ({"generated_question": Q, "response": ANSWER}, "response", None),
    "an object with reasons in it": (
        {"parsed_output": {"order": [2, 1], "reasoning": {"first": ANSWER, "second": GOLD}}},
        "parsed_output",
        None,
    ),
    "a response that names its input": ({"Case": GOLD, "Reply to Prompt": ANSWER}, '["Reply to Prompt"]', None),
    "an unknown name": ({"question": Q, "antwort": ANSWER}, "antwort", None),
    "an awkward key": ({"Prompt": Q, "Model Response": ANSWER}, '["Model Response"]', None),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("count", [1, 5])
def test_the_fields_of_an_ad_hoc_record(read, name, count):
    record, content, reasoning = CASES[name]
    reader = read([{"id": number} | record for number in range(count)])
    assert (reader.file.fields["content"], reader.findings) == (content, {})
    assert reasoning is ... or reader.file.fields.get("reasoning") == reasoning


@pytest.mark.parametrize(("concluded", "content"), [("pred", "solution"), ("answer", "pred")])
def test_a_solution_is_the_models_if_it_ends_with_the_prediction_and_not_the_gold(read, concluded, content):
    results = [{"answer": str(100 + n), "pred": str(100 + n if n % 3 == 0 else 500 + n)} for n in range(24)]
    endings = ["unclear" if n % 4 == 1 else each[concluded] for n, each in enumerate(results)]
    records = [
        {"question": Q, "solution": f"{ANSWER} So it is {end}."} | each
        for each, end in zip(results, endings, strict=True)
    ]
    assert read(records).file.fields["content"] == content


def test_a_terse_reply_is_read_rather_than_the_answer_taken_from_it(read):
    records = [{"response": ANSWER if n == 2 else "B", "model_answer": "B"} for n in range(5)]
    assert read(records).file.fields["content"] == "response"


def test_a_terse_output_is_read_rather_than_the_prediction_taken_from_it(read):
    assert read([{"output": f"({n}) yes.", "prediction": "yes"} for n in "ABC"]).file.fields["content"] == "output"


@pytest.mark.parametrize(("count", "lost"), [(40, {}), (200, {"reasoning-lost": 1})])
def test_a_token_count_that_is_too_small_for_the_answers_is_not_theirs(read, count, lost):
    answers = ["", *(" ".join(f"Moon {n}.{m} is far." for m in range(40)) for n in range(4))]
    reader = read([{"model_output": answer, "usage": {"completion_tokens": count}} for answer in answers])
    assert reader.findings == {"empty-content": 1} | lost


def test_a_token_count_that_a_few_answers_have_more_words_than_is_not_theirs(read):
    answers = ["Jupiter."] * 20 + [" ".join(f"{n}{m}" for m in range(140)) for n in "abc"]
    assert read([{"model_output": answer, "usage": {"completion_tokens": 90}} for answer in answers]).findings == {}


def test_a_header_that_holds_the_shared_prompt_is_no_sample(read):
    reader = read([{"prompt": "Answer in a line."}, *({"question": f"{Q} {n}", "response": ANSWER} for n in range(4))])
    assert (reader.file.samples, reader.file.fields["prompt"], reader.findings) == (4, "question", {})


def test_of_turns_without_roles_only_the_last_is_an_answer(read):
    reader = read([{"messages": [f"{Q} {n}", f"<think>{THOUGHT}</think>", "Go on.", ANSWER]} for n in range(3)])
    assert [(each.content, each.codes) for each in reader.samples] == [(ANSWER, ())] * 3
    assert reader.file.unchecked == ("each conversation's assistant turns before its last",)


def test_null_content_does_not_make_the_gold_answer_the_content(read):
    reader = read([{"question": Q, "answer": GOLD, "reasoning": THOUGHT, "content": None}] * 3)
    assert (reader.file.fields["content"], reader.findings) == ("content", {"empty-content": 3})


@pytest.mark.parametrize("failures", [1, 250])
@pytest.mark.parametrize("rest", [{}, {"reply": None}])
def test_failed_rows_may_come_first(read, failures, rest):
    failed = [{"id": number, "prompt": Q, "error": "connection refused"} | rest for number in range(failures)]
    reader = read([*failed, {"id": "a", "prompt": Q, "reply": chat(RAW), "error": None}])
    assert reader.findings == {"error": failures, "reasoning-leak": 1}
    assert reader.file.fields["content"] == "reply.choices[i].message.content"


def test_an_error_column_of_the_input_is_no_failure(read):
    assert read([{"id": n, "prompt": Q, "error": "IndexError", "response": ANSWER} for n in range(3)]).findings == {}


def test_one_object_may_hold_the_whole_run(read):
    results = [{"id": f"q{number}", "prompt": f"question {number}", "response": ANSWER} for number in range(6)]
    samples = read([{"model": "m", "results": results}]).samples
    assert [(each.id, each.prompt, each.codes) for each in samples] == [
        (f"q{n}", f"question {n}", ()) for n in range(6)
    ]


@pytest.mark.parametrize(
    ("keys", "duplicates"),
    [
        ([{"id": n} for n in (1, 2, 3, 2, 3)], 2),
        ([{"id": n} for n in (1, 1, 2, 2)], 2),
        ([{"id": 7}, {"id": "7"}, {"id": -1}, {"id": -2}], 1),
        ([{"id": 2**70}, {"id": 2**70 + 1}], 0),
        ([{"id": None}, {"id": None}, {"id": ""}, {"id": ""}], 0),
        ([{"id": 1, "sample_idx": n} for n in (0, 1, 1)], 1),
        ([{"id": 1, "model_name": name} for name in "ab"], 0),
        ([{"idx": 0, "dataset": name} for name in ("aime", "gsm8k")], 0),
        ([{"problem_id": p, "sample_id": s} for p in range(3) for s in range(2)], 0),
        ([{"task_id": task} for task in "aaabbbc"], 0),
        ([{"task_id": task} for task in "abcdcd"], 2),
        ([{"topic_id": n % 2} for n in range(6)], 0),
        ([{"id": f"chatcmpl-{n}"} for n in (12, 700, 12)], 0),
    ],
)
def test_what_counts_as_a_duplicate(read, keys, duplicates):
    findings = read([key | {"prompt": Q, "response": ANSWER} for key in keys]).findings
    assert findings == ({"duplicate-id": duplicates} if duplicates else {})


@pytest.mark.parametrize(("rivals", "findings"), [("bc", {}), ("bb", {"duplicate-id": 2})])
def test_an_id_may_recur_for_another_pair_of_models(read, rivals, findings):
    pairs = [[{"model": model, "completion": ANSWER} for model in ("a", rival)] for rival in rivals]
    assert read([{"id": 1, "prompt": Q, "completions": pair} for pair in pairs]).findings == findings


def test_a_text_that_most_records_lack_is_not_what_their_answers_were_taken_from(read):
    records = [{"steps": f"{ANSWER} So: {n}" if n < 20 else "", "prediction": str(n)} for n in range(48)]
    reader = read(records)
    assert (reader.file.fields["content"], reader.findings) == ("prediction", {})


def test_a_summary_does_not_decide_the_field_of_all_the_rows(read):
    reader = read([*({"question": Q, "antwort": f"{ANSWER} {n}"} for n in range(9)), {"summary": "All nine were run."}])
    assert (reader.file.fields["content"], reader.file.samples, reader.findings) == ("antwort", 9, {})


def test_the_name_of_a_task_is_no_prompt(read):
    assert "prompt" not in read([{"task": "astronomy", "completion": ANSWER}] * 4).file.fields


@pytest.mark.parametrize(("grades", "findings"), [(("Pass", "Fail"), {}), (("easy", "hard"), {"error": 2})])
def test_an_error_beside_a_grade_is_the_verdict_of_a_test(read, grades, findings):
    records = [{"generated_code": ANSWER, "at_1": grades[n], "error": [None, "NameError"][n]} for n in (0, 1, 0, 1)]
    assert read(records).findings == findings


def test_questions_go_with_their_answers_though_one_was_left_unanswered(read):
    records = [{"questions": [Q, "Why?", "Sure?"][: 3 if n == 5 else 2], "outputs": [ANSWER, GOLD]} for n in range(10)]
    assert [each.prompt for each in read(records).samples[:2]] == [Q, "Why?"]


@pytest.mark.parametrize(("name", "prompt"), [("rendered_prompt", Q), ("system_prompt", None), ("judge_prompt", None)])
def test_a_prompt_may_have_a_longer_name(read, name, prompt):
    assert read([{name: Q, "response": ANSWER}]).samples[0].prompt == prompt


@pytest.mark.parametrize(
    ("first", "second", "content"),
    [
        ("text", "text_de", "text_de"),
        ("text", "rewritten", "rewritten"),
        ("content", "synthetic_text", "synthetic_text"),
        ("output", "translated_output", "translated_output"),
        ("text", "notes", "text"),
        ("response", "response_critique", "response"),
        ("output", "expected_output", "output"),
    ],
)
def test_a_job_that_rewrites_a_corpus_is_read_by_what_it_added(read, first, second, content):
    reader = read([{first: f"{GOLD} {n}", second: f"{ANSWER} {n}"} for n in range(4)])
    assert (reader.file.fields["content"], reader.file.samples) == (content, 4)


def test_columns_that_are_named_as_one_series_are_each_an_answer(read):
    ways = ("greedy", "beam search", "top p")
    reader = read([{f"Tiny-2, {way}": f"Planet {n} is found by {way}." for way in ways} for n in range(4)])
    assert [each.content for each in reader.samples[:3]] == [f"Planet 0 is found by {way}." for way in ways]
    assert reader.file.samples == 12


@pytest.mark.parametrize("hold", [lambda text: text, chat], ids=["texts", "replies"])
def test_a_dot_in_a_models_name_does_not_hide_its_answer(read, hold):
    models = ("gpt-4", "gpt-3.5", "llama-3.1.2")
    reader = read([{"prompt": f"{Q} {n}"} | {name: hold(f"{name}: {GOLD} {n}") for name in models} for n in range(3)])
    assert [each.content.partition(":")[0] for each in reader.samples] == [*models] * 3


def test_one_key_may_hold_the_replies_of_several_providers(read):
    long = f"{ANSWER} {GOLD} {THOUGHT} {Q} Still Jupiter."
    other = {"type": "message", "content": [{"type": "text", "text": long}], "stop_reason": "max_tokens"}
    reader = read([{"question": f"{Q} {n}", "reply": other if n % 2 else chat(ANSWER)} for n in range(4)])
    assert [each.content for each in reader.samples] == [ANSWER, long] * 2
    assert (reader.findings, reader.file.unchecked) == ({"truncated": 2}, ())


def test_questions_and_answers_are_read_rather_than_the_text_that_they_are_about(read):
    pairs = [{"question": f"{Q} {n}", "answer": f"{GOLD} {n}"} for n in range(3)]
    reader = read([{"content": f"{ANSWER} {n}", "pairs": pairs} for n in range(4)])
    assert (reader.file.fields["content"], reader.file.samples) == ("pairs[i].answer", 12)
    assert reader.samples[1].prompt == f"{Q} 1"


def test_a_key_that_only_speaks_of_a_model_holds_no_answer(read):
    assert read([{"tutor_reply": ANSWER, "users_mental_model_notes": {"first": GOLD}}]).samples[0].content == ANSWER


@pytest.mark.parametrize(("model", "findings"), [("gpt-large", {}), ("gpt-oss-20b", {"reasoning-lost": 1})])
def test_a_hosted_model_under_an_alias_hides_its_reasoning(read, model, findings):
    assert read([{"model": model, "response": "Jupiter.", "output_tokens": 300}]).findings == findings


def test_answers_with_and_without_a_context_are_both_read(read):
    reader = read([{"question": Q, "response_with_context": ANSWER, "response_without_context": GOLD}])
    assert [each.content for each in reader.samples] == [ANSWER, GOLD]


@pytest.mark.parametrize(("sizes", "samples"), [((1, 3, 2, 4), 4), ((3, 3, 3, 3), 12)])
def test_a_list_of_labels_is_one_answer_unless_each_record_has_as_many(read, sizes, samples):
    labels = ["gas giant", "rings", "moons", "storms"]
    records = [{"text": ANSWER, "pred_new_tags": labels[1:size], "pred_tags": labels[:size]} for size in sizes]
    reader = read(records)
    assert (reader.file.samples, reader.findings) == (samples, {})
    assert "gas giant" in reader.samples[0].content


@pytest.mark.parametrize(("key", "findings"), [("full_response", {}), ("full_prompt", {"reasoning-lost": 1})])
def test_reasoning_is_not_lost_while_the_whole_reply_is_kept(read, key, findings):
    record = {key: f"<aside>{THOUGHT * 9}</aside>{ANSWER}", "clean_response": ANSWER, "output_tokens": 130}
    assert read([record], fields={"content": "clean_response"}).findings == findings


def test_a_key_may_change_its_case_between_records(read):
    records = [
        {"question": f"{Q} {n}", **({"Answer": f"{ANSWER} {n}"} if n == 1 else {"answer": "B"})} for n in range(5)
    ]
    reader = read(records)
    assert ([each.content for each in reader.samples[:2]], reader.findings) == (["B", f"{ANSWER} 1"], {})
