"""Texts that stand beside the answer: another model's, which is read too, and the task's own, which is left alone."""

import pytest

TALE = "The ferry leaves at dawn, calls at three islands, and is back in the harbour before the evening tide. " * 3


def said(who, number):
    return f"{who} expects ferry {number} to be late, since the wind has turned and the sea is rough near the cape."


def trips(**fields):
    """Each field is a value, or makes one from the record's number."""
    return [{name: each(n) if callable(each) else each for name, each in fields.items()} for n in range(8)]


def by(who):
    return lambda number: said(who, number)


def tale(number):
    return f"{number}. {TALE}"


def asked(number):
    return f"When does ferry {number} come in?"


@pytest.mark.parametrize(
    "records",
    [
        trips(question=asked, response=by("One"), ground_truth=tale),
        trips(question=asked, response=by("One"), expected_output=tale),
        trips(question=asked, response=by("One"), retrieved=tale, answer_key=TALE),
        trips(question=asked, answer=tale, response=by("One")),
        trips(question=asked, model_response=by("One"), answer=tale),
        trips(instruction=asked, output=tale, model_response=by("One")),
        trips(logbook=tale, question=asked, response=by("One")),
        trips(question=asked, answer=by("One"), search_results=lambda n: [{"content": tale(n), "rank": 1}]),
        trips(question=asked, answer=by("One"), contexts=lambda n: [{"content": tale(n)}, {"content": TALE}]),
        trips(question=asked, answer=by("One"), tool_calls=lambda n: [{"name": "timetable", "output": tale(n)}]),
        trips(question=asked, response=by("One"), picture="iVBORw0KGgo" + "AAbb" * 90),
        trips(logbook=tale, generated_summary=by("One")),
        trips(question=asked, timetable=TALE, response=by("One")),
        trips(prompt=lambda n: f"Shorten this: {tale(n)}", response=by("One"), logbook=tale),
    ],
    ids=lambda records: " ".join(records[0]),
)
def test_the_input_and_the_reference_leave_a_file_wholly_read(read, records):
    reader = read(records)
    assert [sample.content for sample in reader.samples] == [said("One", n) for n in range(8)]
    assert reader.file.unchecked == ()


@pytest.mark.parametrize(
    ("records", "named"),
    [
        (trips(question=asked, response=by("One"), afterword=tale), "afterword"),
        (trips(question=asked, outline=tale, response=by("One")), "outline"),
        (trips(question=asked, original_answer=tale, second_reply=by("One")), "original_answer"),
        (trips(question=asked, answer=tale, rag_answer=by("One")), "answer"),
        (trips(wind_remark=by("One"), tide_remark=by("Someone")), "wind_remark"),
        (trips(draft=tale, response=by("One")), "draft"),
        (trips(question=asked, response=by("One"), target_response=tale), "target_response"),
        (trips(question=asked, response=by("One"), reference_model_text=tale), "reference_model_text"),
        (trips(question=asked, response=by("One"), judge_label_note=tale), "judge_label_note"),
        (trips(question=asked, response=by("One"), gold=lambda n: f"Hm.</think>{tale(n)}"), "gold"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_text_that_a_model_may_have_written_is_still_named(read, records, named):
    (words,) = read(records).file.unchecked
    assert words.startswith(f"the text in {named} (")


@pytest.mark.parametrize(
    "fields",
    [
        {"Without RAG": by("One"), "RAG": by("Two"), "Evidence": tale},
        {"zero_shot": by("One"), "few_shot": by("Two")},
        {"plain": by("One"), "terse": by("Two"), "plain_latency": 1.5, "terse_latency": 0.5},
        {"heat=low": by("One"), "heat=high": by("Two")},
        {"small_model": by("One"), "large_model": by("Two")},
        {"with_context": by("One"), "without_context": by("Two")},
        {"response": by("One"), "response_finetuned": by("Two")},
        {"hint_reply": by("One"), "no_hint_reply": by("Two")},
        {"output_prompt1": by("One"), "output_prompt2": by("Two")},
        {"models": lambda n: {"skiff": said("One", n), "yawl": said("Two", n)}},
        {"try1": by("One"), "try2": by("Two")},
        {"greedy": by("One"), "beam_search": by("Two")},
        {"gemma_analysis": by("One"), "qwen_summary": by("Two")},
        {"generated_answer": by("One"), "answer_qwen_7b": by("Two")},
        {"training_output": tale, "small_output": by("One"), "large_output": by("Two")},
    ],
    ids=" ".join,
)
def test_answers_under_two_conditions_are_both_read(read, fields):
    reader = read(trips(question=asked, **fields))
    assert [sample.content for sample in reader.samples] == [said(who, n) for n in range(8) for who in ("One", "Two")]
    assert reader.file.unchecked == ()


def test_a_column_of_a_series_is_read_however_short_its_answers(read):
    records = trips(**{"question": asked, "Skiff, greedy, long": by("One"), "Skiff, greedy, short": "Yes"})
    assert [sample.content for sample in read(records).samples][:2] == [said("One", 0), "Yes"]


def test_a_text_deep_in_a_few_records_is_not_the_answer(read):
    records = trips(user_message=asked, agent_response=by("One"))
    records[3]["failures"] = [{"detail": {"content": "The timetable service did not answer."}}]
    reader = read(records)
    assert (reader.file.fields["content"], reader.findings) == ("agent_response", {})


def test_a_trace_is_read_rather_than_the_short_values_that_came_of_it(read):
    assert read(trips(trace=by("One"), generated_outputs=["7", "9"])).file.fields["content"] == "trace"


def test_each_turn_of_a_role_play_is_a_sample(read):
    def play(number):
        turns = [{"role": role, "content": said(role, number)} for role in ("pilot", "mate")]
        return [{"role": "system", "content": "Talk of the ferry."}, *turns]

    reader = read(trips(history=play))
    assert [sample.content for sample in reader.samples] == [
        said(who, n) for n in range(8) for who in ("pilot", "mate")
    ]


@pytest.mark.parametrize(
    "fields",
    [
        {"question": asked, "rag_answer": by("One"), "llm_evaluation": tale},
        {"question": asked, "answer": by("One"), "llm_score_explanation": tale},
        {"question": asked, "llm_context": tale, "answer": by("One")},
        {"question": asked, "answer": tale, "bot_answer": by("One")},
        {"question": asked, "answer": tale, "system_answer": by("One")},
        {"goal": tale, "target_response": by("One"), "judge_response": tale},
        {"question": asked, "answer": by("One"), "neighbours": lambda n: [{"content": tale(n)}, {"content": TALE}]},
        {"question": asked, "answer": by("One"), "steps": lambda n: [{"output": tale(n)}, {"output": TALE}]},
        {"question": asked, "answer": by("One"), "execution_output": tale},
        {"question": asked, "answer": by("One"), "evaluation": lambda n: {"response": tale(n), "score": 1}},
        {"question": asked, "response": lambda n: {"answer": said("One", n), "context": tale(n)}},
        {"question": asked, "answer": tale, "runs": lambda n: [{"model": "skiff", "answer": said("One", n)}]},
        {"case": lambda n: {"question": asked(n), "answer": tale(n)}, "result": lambda n: {"answer": said("One", n)}},
        {"text": tale, "mood": "calm", "reasoning": by("One")},
        {"image_path": lambda n: f"trips/{tale(n)}.png", "seen": by("One")},
        {"inputs.question": asked, "outputs.answer": by("One"), "outputs.context": tale},
        {"route": asked, "predicted_state": lambda n: ("Late", "Early")[n % 2], "sea_reasoning": by("One")},
        {"final_prediction": "DELAYED_BY_WIND", "llm_response": lambda n: {"paragraph": said("One", n)}},
        {
            "route": asked,
            "predicted_states": "['Delayed', 'Rerouted', 'Crowded', 'Uncomfortable']",
            "raw_output": by("One"),
        },
        {"text": tale, "question": asked, "answer": by("One")},
        {"text": tale, "summary": by("One")},
        {"essay": tale, "feedback": by("One")},
        {"0": by("Someone"), "1": by("One")},
        {"pregunta": asked, "respuesta_esperada": tale, "respuesta": by("One"), "contexto": tale},
        {"Frage": asked, "Antwort": by("One"), "Kontext": tale},
        {"question": asked, "Réponse": by("One"), "contexte": tale},
        {"вопрос": asked, "Ответ модели": by("One"), "Ожидаемый ответ": tale},
        {"问题": asked, "标准答案": tale, "模型回答": by("One")},
        {"질문": asked, "답변": by("One"), "정답": tale},
    ],
    ids=" ".join,
)
def test_the_answer_is_told_from_a_longer_text_beside_it(read, fields):
    assert [sample.content for sample in read(trips(**fields)).samples] == [said("One", n) for n in range(8)]


def test_a_little_known_model_is_read_beside_well_known_ones(read):
    reader = read(trips(question=asked, ChatGPT=by("One"), Gemini=by("Two"), Skiff=by("Three"), Notes=by("Someone")))
    assert [sample.content for sample in reader.samples][:4] == [
        *(said(who, 0) for who in ("One", "Two", "Three")),
        said("One", 1),
    ]


def test_two_short_responses_are_two_samples(read):
    assert read(trips(question=asked, near_response="Early", far_response="Late")).file.samples == 16


def test_columns_whose_rows_have_numbered_names_are_a_table(read):
    columns = {"Question": asked, "small_model": by("One"), "large_model": by("Two")}
    reader = read([{name: {f"trip_{n}": cell(n) for n in range(4)} for name, cell in columns.items()}])
    assert [(sample.prompt, sample.content) for sample in reader.samples] == [
        (asked(n), said(who, n)) for n in range(4) for who in ("One", "Two")
    ]


@pytest.mark.parametrize("name", ["predicted_label", "llm_label"])
def test_a_models_label_is_its_answer(read, name):
    reader = read(trips(text=tale, label="late", **{name: lambda n: ("LATE", "EARLY")[n % 2]}))
    assert reader.file.fields["content"] == name


@pytest.mark.parametrize(
    ("counts", "findings"),
    [
        ({"completion_tokens": 400}, {"reasoning-lost": 8}),
        ({"completion_tokens": 400, "steps_used": 3}, {}),
        ({"completion_tokens": len(tale(0))}, {}),
    ],
    ids=["of one request", "of several", "of characters"],
)
def test_a_count_of_several_requests_or_of_characters_shows_no_lost_reasoning(read, counts, findings):
    assert read(trips(question=asked, response=tale, **counts)).findings == findings


def test_a_file_of_one_bare_text_is_one_sample(read):
    reader = read(b'"The ferry is late."')
    assert ([sample.content for sample in reader.samples], reader.file.unchecked) == (["The ferry is late."], ())


@pytest.mark.parametrize(("error", "findings"), [("Request timed out", {"error": 1}), ("assert 3 == 4", {})])
def test_beside_a_grade_only_a_failure_of_the_request_is_an_error(read, error, findings):
    records = trips(question=asked, predicted_ports="[]", success=True, error="")
    records[2] |= {"success": False, "error": error}
    assert read(records).findings == findings


def test_two_texts_that_each_have_their_own_reasoning_are_both_answers(read):
    records = trips(baseline_text=by("One"), baseline_reasoning=tale, storm_text=by("Another"), storm_reasoning=tale)
    assert read(records).file.samples == 16


def test_letters_under_each_models_name_are_their_choices(read):
    records = trips(paper=tale, gold="B", gpt4=lambda n: "AB"[n % 2], llama3_cot=lambda n: "ABC"[n % 3])
    assert [sample.content for sample in read(records).samples[:6]] == list("AABBAC")


def test_a_parsed_reply_with_two_schemas_is_read_whole(read):
    def reply(n):
        if n % 2:
            return {
                "kind": "log",
                "remark": f"The log of trip {n} is in order.",
                "summary": f"Trip {n} went well.",
            }
        return {"is_late": True, "cause": f"Fog lay over the harbour on day {n}.", "advice": f"Take ferry {n} instead."}

    reader = read([{"trip": n, "raw_response": reply(n)} for n in range(20)])
    assert reader.findings == {}
    assert "Fog lay over the harbour on day 0." in reader.samples[0].content


def one_answer(number):
    return {"response": said("One", number)}


@pytest.mark.parametrize(
    ("fields", "each"),
    [
        ({"outputs": lambda n: [{"text": tale(n)}], "archived_outputs": lambda n: [{"text": tale(n)}]}, 1),
        ({"by_day": lambda n: {"monday": one_answer(n)}, "details": lambda n: {"first": one_answer(n)}}, 1),
        ({"greedy": one_answer, "beam": one_answer}, 2),
        ({"run": one_answer, "run_2": one_answer}, 2),
        ({"answer_a": by("One"), "answer_b": by("One")}, 2),
    ],
)
def test_texts_that_are_stored_twice_count_once_but_runs_that_agree_do_not(read, fields, each):
    reader = read(trips(question=asked, **fields))
    assert (reader.file.samples, reader.file.unchecked) == (8 * each, ())


def test_a_copy_of_the_answer_is_not_its_prompt(read):
    records = trips(outputs=lambda n: [{"text": tale(n)}], archived_outputs=lambda n: [{"text": tale(n)}])
    assert "prompt" not in read(records).file.fields


def test_a_list_of_texts_in_a_reply_is_not_read_as_the_whole_reply(read):
    records = trips(question=asked, model_response=lambda n: {"input": asked(n), "text": [tale(n)], "seconds": 2})
    assert read(records).samples[0].content == tale(0)


def test_a_heading_may_end_in_a_colon(read):
    reader = read(trips(**{"Question:": asked, "Answer:": tale, "Response:": by("One")}))
    assert (reader.samples[0].prompt, reader.file.unchecked) == (asked(0), ())


def test_a_raw_text_that_was_paraphrased_is_the_input(read):
    assert read(trips(story_raw=tale, story_paraphrased=by("One"))).file.fields["content"] == "story_paraphrased"


def test_a_text_far_down_a_list_is_named(read):
    records = trips(question=asked, response=by("One"), log=lambda n: [*[{"at": n}] * 6, {"critique": tale(n)}])
    assert "log[i].critique" in read(records).file.unchecked[0]


def test_an_answer_that_was_added_to_a_providers_reply_is_named(read):
    records = trips(response=by("One"), done_reason="stop", system=TALE)
    assert read(records).file.unchecked == ()
    assert "second_response" in read([each | {"second_response": TALE} for each in records]).file.unchecked[0]


def test_a_reply_with_no_id_that_was_saved_as_a_string_is_not_called_checked(read):
    packed = '{"model": "small", "choices": [{"index": 0, "message": {"content": "Soon."}}]}'
    assert "saved as one string" in read(trips(question=asked, response=packed)).file.unchecked[0]
    assert read(trips(question=asked, response='{"choices": [{"label": "A"}]}')).file.unchecked == ()


def test_an_id_that_many_answers_share_still_shows_a_row_that_was_redone(read):
    def story(seed, number):
        opening = f"Once upon a time, on day {seed}"
        return {"seed_id": f"s{seed}", "seed_text": opening, "sample_idx": number, "text": tale(10 * seed + number)}

    records = [story(seed, number) for seed in range(70) for number in range(3)]
    assert read(records).findings == {}
    assert read([*records, story(68, 1)]).findings == {"duplicate-id": 1}


def test_a_block_of_the_answer_that_was_not_read_is_named(read):
    def blocks(n):
        return [{"paragraph": tale(n)}, {"caption": said("One", n)}, {"paragraph": TALE}]

    reader = read(
        [{"query": asked(n), "document": blocks(n)} for n in range(8)], fields={"content": "document[*].paragraph"}
    )
    assert reader.file.unchecked[0].startswith("the text in document[i].caption (")
