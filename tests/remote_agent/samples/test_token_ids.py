"""Files of token ids: splitting the prompt from the answer, finding the tokenizer, and saying when there is none."""

import json

import pytest
from tokenizers import Tokenizer

from remote_agent.samples.tokens import asking, decoding
from tests.support.samples import Reader, append, row, write
from tests.support.servers import Server
from tests.support.tokens import byte_level, encode, save_tiktoken, save_tokenizer

ASKED = "<|im_start|>user\nWhat is 2 + 2?<|im_end|>\n<|im_start|>assistant\n"
PROMPT, ANSWER = encode(ASKED), encode("<think>Two and two.</think>Four. 🙂<|im_end|>\n")
MASK = [0] * len(PROMPT) + [1] * len(ANSWER)
RECORDS = {
    "apart": {"prompt_token_ids": PROMPT, "output_ids": ANSWER},
    "input and output": {"input_ids": PROMPT, "output_ids": ANSWER, "answer": "4"},
    "a loss mask": {"input_ids": PROMPT + ANSWER, "loss_mask": MASK},
    "a padded mask": {"tokens": [*PROMPT, *ANSWER, 0, 0], "completion_mask": [*MASK, 0, 0]},
    "labels": {"input_ids": PROMPT + ANSWER, "labels": [-100] * len(PROMPT) + ANSWER},
    "the prompt's length": {"token_ids": PROMPT + ANSWER, "prompt_len": len(PROMPT)},
    "only the template": {"input_ids": PROMPT + ANSWER},
    "generate's whole sequence": {"input_ids": PROMPT, "output_ids": PROMPT + ANSWER},
    "a key of the script's own": {"input_ids": PROMPT, "answer": "4", "gen": ANSWER},
    "a key that says nothing": {"prompt_ids": PROMPT, "seq": ANSWER},
    "inside an object": {"prompt": PROMPT, "output": {"ids": ANSWER, "n": 1}},
    "several": {"prompt_ids": PROMPT, "completion_ids": [ANSWER]},
    "vLLM offline": {
        "prompt_token_ids": PROMPT,
        "outputs": [{"text": "", "token_ids": ANSWER, "finish_reason": "stop"}],
    },
    "SGLang": {"input_ids": PROMPT, "output_ids": ANSWER, "meta_info": {"finish_reason": {"type": "stop"}}},
}
JOB = """
    import socket
    link = socket.create_connection(("127.0.0.1", int(sys.argv[1]))) if sys.argv[1].isdigit() else None
    out = open("raw.jsonl", "a")
    idle()
"""


@pytest.fixture
def model(tmp_path):
    return save_tokenizer(tmp_path / "model")


@pytest.mark.parametrize("name", RECORDS)
def test_ids_become_a_prompt_its_thinking_and_an_answer(read, model, name):
    reader = read([{"id": n} | RECORDS[name] for n in range(2)], tokenizer=str(model))
    assert {(each.prompt, each.reasoning, each.content) for each in reader.samples} == {
        (ASKED, "Two and two.", "Four. 🙂")
    }
    assert (reader.findings, reader.file.unchecked, reader.file.samples) == ({}, (), 2)


@pytest.mark.parametrize(
    ("text", "findings"),
    [
        ("<think>Two and", {"unclosed-thinking": 1}),
        ("Four. " + "I should check it. " * 30, {"repetition": 1}),
        ("<think>Hm.</think><|im_end|>", {"empty-content": 1}),
        ("Four.<|im_end|>\n<|im_start|>user\nAnd 3?<|im_end|>\n<|im_start|>assistant\nSix.", {"special-token": 1}),
        ('<tool_call>{"name": "add"}</tool_call><|im_end|>', {}),
    ],
)
def test_the_decoded_text_is_checked(read, model, text, findings):
    assert read([{"output_ids": encode(text)}], tokenizer=str(model)).findings == findings


def test_kimis_tiktoken_model(read, tmp_path):
    encoding = save_tiktoken(tmp_path, ["<|open|>", "<|close|>", "<|sep|>", "<|end_of_msg|>"])
    text = "Hm.<|close|>think<|sep|><|open|>response<|sep|>Four.<|close|>response<|sep|><|close|>message<|sep|>"
    ids = encoding.encode(f"{text}<|end_of_msg|>", allowed_special="all")
    (sample,) = read([{"output_ids": ids}], tokenizer=str(tmp_path)).samples
    assert (sample.reasoning, sample.content, sample.codes) == ("Hm.", "Four.", ())


def test_a_wrong_tokenizer_is_refused(read, model, tmp_path):
    assert "no tokenizer.json" in read([RECORDS["apart"]], tokenizer=str(tmp_path / "nowhere")).file.problem
    assert "which has no id 90,000" in read([{"output_ids": [90_000] * 9}], tokenizer=str(model)).file.problem


def test_with_no_tokenizer_the_text_is_unchecked_until_one_appears(read, path, monkeypatch):
    monkeypatch.setattr(decoding, "_LOOK_AGAIN", 0.0)
    reader = read([row(0), row(1)])
    append(path, [{"id": 2} | RECORDS["a loss mask"]])
    assert reader.look().file.undecoded == 1 and "--tokenizer" in reader.file.unchecked[0]
    save_tokenizer(path.parent)
    assert (reader.look().file.undecoded, reader.samples[2].content) == (0, "Four. 🙂")


def found_for(lab, *arguments, **options):
    path = write(lab.folder / "raw.jsonl", [RECORDS["apart"]])
    lab.job(JOB, *map(str, arguments), **options)
    reader = Reader(path).look()
    assert reader.samples[0].content == "Four. 🙂"
    return reader.file.tokenizer


def test_it_is_found_in_the_jobs_arguments(lab, model):
    assert found_for(lab, "--model=../model") == str(model / "tokenizer.json")


def test_a_hub_name_is_looked_up_in_the_jobs_own_cache(lab, tmp_path):
    snapshot = save_tokenizer(tmp_path / "hf/hub/models--org--small/snapshots/abc")
    assert found_for(lab, "--model", "org/small", env={"HF_HOME": str(tmp_path / "hf")}).startswith(str(snapshot))


def test_it_is_found_through_the_server(lab, model):
    with Server({"/model_info": {"tokenizer_path": str(model)}}) as server:
        assert found_for(lab, server.port) == str(model / "tokenizer.json")


@pytest.mark.parametrize("key", ["text", "prompt", "content"])
def test_the_server_decodes_where_its_files_cannot_be_had(lab, key):
    def detokenize():
        body = server.requests[-1]["body"]
        yield json.dumps({key: Tokenizer.from_str(byte_level()).decode(body["tokens"], body["skip_special_tokens"])})

    with Server({"/v1/models": {"data": [{"id": "m"}]}, "/detokenize": detokenize}) as server:
        assert found_for(lab, server.port) == f"{server.url}/detokenize"


def test_a_sleeping_server_is_not_woken(path):
    with Server({"/v1/models": {"data": [{"id": "m"}]}, "/props": {"is_sleeping": True}}) as server:
        assert Reader(write(path, [RECORDS["apart"]]), server=server.url).look().file.undecoded == 1
        assert "/props" in server.paths() and "/detokenize" not in server.paths()


def test_only_a_near_address_that_is_no_metadata_service_would_be_asked():
    addresses = ["127.0.0.1:8000", "10.0.0.7:8000", "8.8.8.8:80", "169.254.169.254:80", "[fd00:ec2::254]:80"]
    assert list(filter(asking.Server.found_at, addresses)) == addresses[:2]


@pytest.mark.parametrize("key", ["second", "output_ids"])
def test_a_chosen_content_may_be_token_ids(read, model, key):
    records = [{"prompt": "?", "response": "Four.", key: encode("<think>Two and two make")}]
    assert read(records, fields={"content": key}, tokenizer=str(model)).findings == {"unclosed-thinking": 1}
    assert "only token ids" in read(records, fields={"content": key}).file.unchecked[0]


def test_an_object_that_holds_only_ids_is_not_read_as_text(read, model):
    records = [{"question": f"What is {n} + 2?", "output": {"ids": ANSWER}} for n in range(3)]
    assert {sample.content for sample in read(records, tokenizer=str(model)).samples} == {"Four. 🙂"}


@pytest.mark.parametrize("numbers", [[3, 1, 2, 0, 5, 4, 7], [150, 300, 450, 600, 750, 900], [900, 200]])
def test_a_list_of_numbers_that_is_the_answer_is_no_token_ids(read, numbers):
    reader = read([{"prompt": "?", "order": numbers}], fields={"content": "order"})
    assert (reader.samples[0].content, reader.file.unchecked) == (str(numbers), ())


@pytest.mark.parametrize("spell", [json.dumps, lambda ids: " ".join(map(str, ids))])
def test_ids_that_were_saved_as_one_string_are_not_called_checked(read, spell):
    (unchecked,) = read([{"prompt": "?", "output": spell(PROMPT + ANSWER)}]).file.unchecked
    assert "token ids in output" in unchecked


def test_ids_beside_a_text_that_they_cannot_spell_are_named(read):
    texts = [f"What is {n} + 2? 🙂" for n in range(4)]
    (unchecked,) = read([{"text": text, "predicted_ids": ANSWER * 9} for text in texts]).file.unchecked
    assert "predicted_ids" in unchecked
    assert read([{"text": text, "predicted_ids": encode(text)} for text in texts]).file.unchecked == ()


@pytest.mark.parametrize("texts", [range(30), range(250), range(250, 300)], ids=["early", "late", "back to text"])
def test_ids_and_texts_that_share_a_key_are_each_read_as_what_they_are(read, model, texts):
    ids = encode("It is what two and two have always made, which is four.<|im_end|>")
    records = [{"id": n, "prompt": f"Add {n}.", "response": f"It is {n}." if n in texts else ids} for n in range(300)]
    assert f"{300 - len(texts)} samples with only token ids" in read(records).file.unchecked[0]
    endings = [each.content.rpartition(" ")[2] for each in read(records, tokenizer=str(model)).samples]
    assert endings == [f"{n}." if n in texts else "four." for n in range(300)]


def test_ids_under_the_contents_key_are_no_empty_answer_beside_reasoning_in_words(read):
    ids = encode("It is what two and two have always made, which is four.")
    records = [{"id": n, "reasoning": "Two and two.", "content": ids} for n in range(5)]
    reader = read(records, fields={"content": "content", "reasoning": "reasoning"})
    assert (reader.findings, reader.file.undecoded) == ({}, 5)
