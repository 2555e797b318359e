"""Each known writer's record gives the same sample, and its way of failing is an error."""

import json

import pytest

from remote_agent.samples.fields.shapes import REPLIES, WRITERS
from tests.support.samples import chat

Q, R, A = "What is 2 + 2?", "Two and two.", "Four."
INLINE = f"<think>{R}</think>{A}"
USER = {"role": "user", "content": Q}
HUMAN = {"from": "human", "value": Q}
CALL = {"type": "function", "function": {"name": "add", "arguments": '{"a": 2}'}}


def assistant(content=A, **more):
    return {"role": "assistant", "content": content, **more}


def responses(*output, **more):
    thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": R}]}
    answer = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": A}]}
    reply = {"id": "r1", "status": "completed", "reasoning": {"effort": "high"}, "usage": {"output_tokens": 7}}
    return reply | {"output": list(output) or [thought, answer], "incomplete_details": None} | more


def anthropic(*blocks, **more):
    content = list(blocks) or [{"type": "thinking", "thinking": R}, {"type": "text", "text": A}]
    reply = {"id": "m1", "type": "message", "role": "assistant", "content": content, "stop_reason": "end_turn"}
    return reply | {"usage": {"input_tokens": 5, "output_tokens": 7}} | more


def gemini(*parts, finish="STOP"):
    content = {"role": "model", "parts": list(parts) or [{"text": R, "thought": True}, {"text": A}]}
    candidates = [{"content": content, "finishReason": finish}]
    return {"responseId": "g1", "candidates": candidates, "usageMetadata": {"candidatesTokenCount": 7}}


def generate(finish, text=INLINE):
    return {"text": text, "meta_info": {"id": "s1", "finish_reason": finish, "completion_tokens": 7}}


def batch(body, code=200, error=None):
    return {"id": "random", "custom_id": "c1", "response": {"status_code": code, "body": body}, "error": error}


def curator(**more):
    request = {"original_row_idx": 3, "messages": [USER]}
    reply = {"response_message": A, "raw_response": chat(reasoning_content=R), "response_errors": None}
    return reply | {"generic_request": request, "finish_reason": "stop", "token_usage": {"output": 7}} | more


METADATA = {"finish_reason": "stop", "usage": {"completion_tokens": 7}}
GEMINI_REQUEST = {"contents": [{"role": "user", "parts": [{"text": Q}]}]}
RENDERED = f"<|im_start|>user\n{Q}<|im_end|>\n<|im_start|>assistant\n"
DETAILS = [{"type": "reasoning.text", "text": R}]

# The shape's name, the record, and its id, prompt, reasoning, finish and tokens.
HEALTHY = {
    "OpenAI chat": ("chat completion", chat(), ("chatcmpl-a1", None, None, "stop", 3)),
    "refusal": ("chat completion", chat(None, refusal=A), ("chatcmpl-a1", None, None, "stop", 3)),
    "vLLM chat": ("chat completion", chat(reasoning=R) | {"prompt_text": Q}, ("chatcmpl-a1", Q, R, "stop", 3)),
    "SGLang chat": ("chat completion", chat(reasoning_content=R), ("chatcmpl-a1", None, R, "stop", 3)),
    "OpenRouter": ("chat completion", chat(reasoning_details=DETAILS), ("chatcmpl-a1", None, R, "stop", 3)),
    "wrapped chat": ("chat completion", {"idx": 4, "question": Q, "out": chat(reasoning=R)}, (4, Q, R, "stop", 3)),
    "completion": (
        "text completion",
        {"id": "t1", "choices": [{"text": INLINE, "finish_reason": "stop"}]},
        ("t1", None, R, "stop", None),
    ),
    "OpenAI batch": ("OpenAI batch", batch(chat(reasoning=R)), ("c1", None, R, "stop", 3)),
    "batch of Responses": ("OpenAI batch", batch(responses()), ("c1", None, R, "completed", 7)),
    "Responses": ("Responses", responses(), ("r1", None, R, "completed", 7)),
    "vLLM offline": (
        "vLLM offline",
        {"request_id": "0", "prompt": Q, "outputs": [{"text": INLINE, "token_ids": [1, 2], "finish_reason": "stop"}]},
        ("0", Q, R, "stop", 2),
    ),
    "SGLang generate": ("SGLang /generate", generate({"type": "stop", "matched": 500}), ("s1", None, R, "stop", 7)),
    "SpecForge": (
        "SpecForge",
        {"id": 1, "conversations": [USER, assistant(reasoning_content=R)], "status": "success"},
        (1, Q, R, None, None),
    ),
    "speculators": (
        "speculators",
        {
            "id": 1,
            "conversations": [HUMAN, {"from": "gpt", "value": A}],
            "metadata": METADATA | {"reasoning_content": R},
        },
        (1, Q, R, "stop", 7),
    ),
    "speculators, tokenised": (
        "speculators, tokenised",
        {"id": "p_gen0", "text": RENDERED + INLINE, "input_ids": [1], "loss_mask": [1], "metadata": METADATA},
        ("p_gen0", RENDERED, R, "stop", 7),
    ),
    "ShareGPT": (
        "ShareGPT",
        {"id": 1, "conversations": [HUMAN, {"from": "gpt", "value": INLINE}]},
        (1, Q, R, None, None),
    ),
    "ShareGPT with roles": ("ShareGPT", {"conversations": [USER, assistant()]}, (None, Q, None, None, None)),
    "messages": ("messages", {"uuid": "u", "messages": [USER, assistant(thinking=R)]}, ("u", Q, R, None, None)),
    "messages of parts": (
        "messages",
        {
            "messages": [
                {"role": "user", "content": [{"type": "text", "text": Q}]},
                assistant([{"type": "text", "text": A}]),
            ]
        },
        (None, Q, None, None, None),
    ),
    "TRL": ("messages", {"prompt": [USER], "completion": [assistant(INLINE)]}, (None, Q, R, None, None)),
    "Ollama chat": (
        "Ollama chat",
        {"message": assistant(thinking=R), "done": True, "done_reason": "stop", "eval_count": 7},
        (None, None, R, "stop", 7),
    ),
    "Ollama generate": (
        "Ollama generate",
        {"response": A, "thinking": R, "done_reason": "stop", "eval_count": 7},
        (None, None, R, "stop", 7),
    ),
    "Anthropic": ("Anthropic message", anthropic(), ("m1", None, R, "end_turn", 7)),
    "Anthropic batch": (
        "Anthropic batch",
        {"custom_id": "c1", "result": {"type": "succeeded", "message": anthropic()}},
        ("c1", None, R, "end_turn", 7),
    ),
    "Gemini": ("Gemini", gemini(), ("g1", None, R, "STOP", 7)),
    "Gemini batch": (
        "Gemini batch",
        {"key": "k1", "request": GEMINI_REQUEST, "response": gemini(), "status": ""},
        ("k1", Q, R, "STOP", 7),
    ),
    "distilabel": (
        "distilabel",
        {"instruction": Q, "generation": INLINE, "distilabel_metadata": {"statistics_gen_0": {"output_tokens": 7}}},
        (None, Q, R, None, 7),
    ),
    "Curator": ("Curator", curator(), (3, Q, R, "stop", 7)),
    "NeMo-Skills": (
        "NeMo-Skills",
        {"problem": Q, "answer": "4", "reasoning": "gold", "generation": A, "reasoning_content": R}
        | {"finish_reason": "stop", "num_generated_tokens": 7, "_async_position": 9},
        (9, Q, R, "stop", 7),
    ),
    "lm-eval": (
        "lm-eval",
        {"doc_id": 2, "doc": {"answer": "4"}, "arguments": {"gen_args_0": {"arg_0": [json.dumps([USER])]}}}
        | {"resps": [[INLINE]], "filtered_resps": ["4"], "filter": "strict"},
        (2, Q, R, None, None),
    ),
    "open-r1": (
        "open-r1",
        {"uuid": "u", "problem": Q, "solution": "gold", "generations": [INLINE], "finish_reasons": ["stop"]}
        | {"api_metadata": [{"completion_tokens": 7}]},
        ("u", Q, R, "stop", 7),
    ),
    "NeMo Gym": (
        "NeMo Gym",
        {"responses_create_params": {"input": [USER]}, "response": responses(), "_ng_task_index": 5},
        (5, Q, R, "completed", 7),
    ),
    "Bedrock": (
        "Bedrock Converse",
        {"output": {"message": assistant([{"reasoningContent": {"reasoningText": {"text": R}}}, {"text": A}])}}
        | {"stopReason": "end_turn", "usage": {"outputTokens": 7}},
        (None, None, R, "end_turn", 7),
    ),
    "garak": (
        "garak",
        {"entry_type": "attempt", "uuid": "u1", "status": 1, "probe_classname": "plain.Sums", "outputs": [{"text": A}]}
        | {"prompt": {"turns": [{"role": "user", "content": {"text": Q}}]}},
        ("u1", Q, None, None, None),
    ),
    "Qwen2.5-Math": (
        "Qwen2.5-Math",
        {"idx": 0, "question": Q, "gt": "4", "code": [A], "pred": ["4"], "finish_reason": ["stop"]},
        (0, Q, None, "stop", None),
    ),
    "llama.cpp": (
        "llama.cpp /completion",
        {"index": 0, "content": A, "prompt": Q, "tokens": [], "tokens_predicted": 7, "stop_type": "eos"},
        (None, Q, None, "eos", 7),
    ),
    "Inspect": (
        "Inspect",
        {"id": 3, "epoch": 1, "input": Q, "target": "4", "output": chat(reasoning=R)},
        (3, Q, R, "stop", 3),
    ),
    "datatrove": (
        "datatrove",
        {"text": Q, "id": "9", "metadata": {"rollout_results": [{"text": A, "reasoning": R, "finish_reason": "stop"}]}},
        ("9", Q, R, "stop", None),
    ),
    "MT-Bench": (
        "FastChat",
        {"question_id": 81, "model_id": "m", "choices": [{"index": 0, "turns": [A]}]},
        (81, None, None, None, None),
    ),
}


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_record_is_read(read, name):
    shape, record, expected = HEALTHY[name]
    reader = read([record])
    (sample,) = reader.samples
    assert (reader.file.shape, sample.content, sample.codes) == (shape, A, ())
    assert (sample.id, sample.prompt, sample.reasoning, sample.finish, sample.tokens) == expected


def test_every_shape_has_a_record_above():
    assert {shape.name for shape in (*REPLIES, *WRITERS)} <= {each[0] for each in HEALTHY.values()}


# The writer, a failed record of its, and the words that the evidence must hold.
FAILED = [
    ("OpenAI chat", {"error": {"message": "overloaded", "type": "server_error"}}, "overloaded"),
    ("vLLM chat", chat(finish="abort") | {"id": "x"}, "abort"),
    ("SGLang chat", {"object": "error", "message": "too long", "type": "BadRequestError", "code": 400}, "too long"),
    ("SGLang chat", chat(finish="server_interrupted") | {"id": "x"}, "server_interrupted"),
    ("OpenAI batch", batch({"error": {"message": "bad model"}}, 400) | {"custom_id": "c2"}, "bad model"),
    ("OpenAI batch", batch(None, 500) | {"custom_id": "c2"}, "500"),
    ("OpenAI batch", {"custom_id": "c2", "response": None, "error": "engine died"}, "engine died"),
    ("Responses", responses(id="r2", output=[], status="failed", error={"message": "gone"}), "gone"),
    ("SGLang generate", {"meta_info": {"finish_reason": {"type": "abort", "message": "out of memory"}}}, "memory"),
    (
        "SGLang generate",
        {"text": "x", "meta_info": {"finish_reason": {"type": "stop", "matched": "NaN happened"}}},
        "NaN",
    ),
    ("SpecForge", {"id": 2, "conversations": [USER], "status": "error", "error": "refused"}, "refused"),
    ("speculators", {"id": 2, "conversations": [HUMAN], "metadata": {"error": "timeout"}}, "timeout"),
    ("Ollama chat", {"error": "model not found"}, "not found"),
    ("Anthropic", {"type": "error", "error": {"type": "overloaded_error", "message": "busy"}}, "busy"),
    ("Anthropic batch", {"custom_id": "c2", "result": {"type": "expired"}}, "expired"),
    (
        "Anthropic batch",
        {"custom_id": "c2", "result": {"type": "errored", "error": {"error": {"message": "no"}}}},
        "no",
    ),
    ("Gemini", {"promptFeedback": {"blockReason": "SAFETY"}}, "SAFETY"),
    ("Gemini batch", {"key": "k2", "request": GEMINI_REQUEST, "status": "Bad Request"}, "Bad Request"),
    ("Curator", curator(generic_request={}, response_message=None, response_errors=["limit"]), "limit"),
]


@pytest.mark.parametrize(("name", "failed", "evidence"), FAILED)
def test_a_failed_request_is_an_error_and_nothing_else(read, name, failed, evidence):
    first, second = read([failed, HEALTHY[name][1]]).samples
    assert (first.codes, second.codes, second.content) == (("error",), (), A)
    assert evidence in first.findings[0].evidence
    assert read([failed]).findings == {"error": 1}


@pytest.mark.parametrize(
    "record",
    [
        chat(finish="length"),
        responses(status="incomplete", incomplete_details={"reason": "max_output_tokens"}),
        anthropic(stop_reason="max_tokens"),
        anthropic(stop_reason="model_context_window_exceeded"),
        gemini(finish="MAX_TOKENS"),
        gemini(finish="FinishReason.MAX_TOKENS"),
        generate({"type": "length", "length": 7}),
        {"response": A, "done_reason": "length"},
    ],
)
def test_each_spelling_of_the_token_limit(read, record):
    assert read([record]).findings == {"truncated": 1}


@pytest.mark.parametrize(
    "record",
    [
        chat(None, "tool_calls", tool_calls=[CALL]),
        responses({"type": "function_call", "name": "add", "arguments": '{"a": 2}'}),
        anthropic({"type": "tool_use", "name": "add", "input": {"a": 2}}),
        gemini({"functionCall": {"name": "add", "args": {"a": 2}}}),
        {"message": assistant("", tool_calls=[{"function": {"name": "add", "arguments": {"a": 2}}}]), "done": True},
        {"messages": [USER, assistant(None, tool_calls=[CALL])]},
        {"prompt": Q, "content": None, "tool_calls": [CALL]},
        {"prompt": Q, "response": [{"type": "tool_use", "name": "add", "input": {"a": 2}}]},
    ],
)
def test_a_tool_call_is_an_answer(read, record):
    (sample,) = read([record]).samples
    assert (sample.tool_calls, sample.codes) == (('add({"a": 2})',), ())


@pytest.mark.parametrize(
    "record",
    [
        chat() | {"choices": [*chat("one")["choices"], *chat("two")["choices"]], "usage": {"completion_tokens": 900}},
        {"request_id": "0", "outputs": [{"text": "one"}, {"text": "two"}]},
        {"id": 1, "generations": ["one", "two"], "finish_reasons": ["stop", "stop"]},
        {"id": 1, "generations": ["one", "two"], "distilabel_metadata": {}},
        {"doc_id": 1, "resps": [["one", "two"]]},
        {"id": 1, "prompt": Q, "responses": ["one", "two"]},
        {"id": 1, "prompt": Q, "samples": [{"response": "one"}, {"response": "two"}]},
        {"id": 1, "conversations": [USER, assistant("one"), USER, assistant("two")], "status": "success"},
    ],
)
def test_a_record_may_hold_several_generations(read, record):
    reader = read([record])
    assert [(sample.key[2], sample.content, sample.codes) for sample in reader.samples] == [
        (0, "one", ()),
        (1, "two", ()),
    ]
    assert (reader.file.records, reader.file.samples) == (1, 2)


def test_earlier_turns_are_kept_and_the_last_question_is_the_prompt(read):
    turns = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}, assistant("Hello"), USER]
    (sample,) = read([{"messages": [*turns, assistant()]}]).samples
    assert (sample.prompt, sample.content) == (Q, A)
    assert sample.turns == (("system", "Be brief."), ("user", "Hi"), ("assistant", "Hello"), ("user", Q))


@pytest.mark.parametrize(
    ("ids", "finish", "codes"),
    [
        (list(range(500)), "stop", ()),
        (list(range(500)), "length", ("truncated",)),
        ([*range(50), *[7, 8, 9] * 150], "length", ("truncated", "repetition")),
    ],
)
def test_token_ids_alone_are_checked_for_length_finish_and_loops(read, ids, finish, codes):
    flat = {"id": 1, "prompt_token_ids": [1, 2], "output_token_ids": ids, "finish_reason": finish}
    for record in (flat, {"output_ids": ids, "meta_info": {"finish_reason": {"type": finish}}}):
        (sample,) = read([record]).samples
        assert (sample.content, sample.tokens, sample.codes) == (None, 500, codes)


def test_two_tools_writing_one_file_are_each_understood(read):
    samples = read([chat(), {"response": "Five.", "done_reason": "length"}]).samples
    assert [(sample.content, sample.codes) for sample in samples] == [(A, ()), ("Five.", ("truncated",))]


def test_garaks_second_entry_for_an_attempt_is_no_duplicate(read):
    attempts = [HEALTHY["garak"][1] | {"uuid": f"u{n}", "status": status} for status in (1, 2) for n in range(5)]
    others = [{"entry_type": kind, "run": "r"} for kind in ("setup", "init", "eval", "completion", "digest")]
    reader = read([*others[:2], *attempts, *others[2:]])
    assert (reader.file.samples, reader.findings) == (10, {})
