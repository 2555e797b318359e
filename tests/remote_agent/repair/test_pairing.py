"""Which sample answers which input row, and which sample of another run, in files as real jobs leave them."""

import gzip
import hashlib
import json
import os
import random
import statistics

import pytest

from remote_agent import grouping
from remote_agent.protocol.comparing import Digest, ListNeighbours, PickSamples
from remote_agent.protocol.findings import codes_of
from remote_agent.protocol.samples import Reading, RunSpec
from remote_agent.samples.fields.generation import Generation, generations_of
from remote_agent.samples.fields.settling import settle
from remote_agent.samples.serving import digests
from remote_agent.samples.serving.digests import pick
from remote_agent.samples.serving.figures import Figures
from remote_agent.samples.serving.neighbours import list_neighbours
from remote_agent.samples.serving.prompts import Prompts
from tests.remote_agent.repair.handlers import LocalCall, diff_of, digests_of, todo_of
from tests.support.samples import chat, lines, row, write
from tests.support.tokens import encode, save_tokenizer


def failed(number):
    return {"id": number, "error": "timed out"}


def asked(number):
    return {"id": number, "prompt": f"question {number}"}


@pytest.fixture
def todo(tmp_path):
    def run(rows, *files):
        paths = [write(tmp_path / f"{at}.jsonl", records) for at, records in enumerate(files)]
        result, rest = todo_of(write(tmp_path / "in.jsonl", rows), *paths)
        return result, [json.loads(line) for line in rest.splitlines()]

    return run


@pytest.fixture
def diff(tmp_path):
    def run(*files):
        return diff_of(*(write(tmp_path / f"{at}.jsonl", records) for at, records in enumerate(files)))

    return run


@pytest.mark.parametrize("ids", [(None, None), (0, 1)])
def test_a_prompt_asked_four_times_needs_four_samples(todo, ids):
    rows = [{"prompt": "question 0"}] * 4
    assert todo(rows, [row(0) | {"id": each} for each in ids])[1] == rows[2:]


def test_a_record_and_its_copy_settle_one_row(todo):
    assert len(todo([{"prompt": "question 0"}] * 2, [row(0)], [row(0)])[1]) == 1


def test_a_record_of_several_generations_settles_one_row_if_any_is_good(todo):
    record = chat() | {
        "prompt": "Why?",
        "choices": [*chat("")["choices"], *chat("a")["choices"], *chat("b")["choices"]],
    }
    assert len(todo([{"prompt": "Why?"}] * 2, [record])[1]) == 1


def test_a_restart_that_numbers_its_rows_afresh_is_credited_to_the_right_rows(todo):
    first = [failed(0), *map(row, range(1, 18))]
    result, rest = todo(map(asked, range(20)), first, [row(19) | {"id": 0}])
    assert (rest, result.never_written) == ([asked(0), asked(18)], 1)


def test_another_shards_sample_does_not_settle_a_row_with_its_id(todo):
    result, rest = todo(map(asked, range(3)), [row(0), row(1), row(77) | {"id": 2}])
    assert (rest, result.unmatched) == ([asked(2)], 1)


def test_reworded_prompts_match_by_id_and_are_counted(todo):
    result, rest = todo([{"id": 0.0, "prompt": "a"}, {"id": 1.0, "prompt": "b"}], [row(0)])
    assert ([each["prompt"] for each in rest], result.matched_by, result.other_prompt) == (["b"], "id", 1)


def test_a_retry_settles_a_row_and_an_empty_run_none(todo):
    assert todo(["question 0", "question 1"], [failed(0), row(0)])[1] == ["question 1"]
    assert todo([asked(0)], [])[1] == [asked(0)]


@pytest.mark.parametrize(
    "form",
    [
        lambda n: {"question": f"question {n}"},
        lambda n: {"uid": f"u{n}", "messages": [{"role": "user", "content": f"question {n}"}]},
    ],
)
def test_an_input_row_is_known_by_its_prompt_in_any_form(todo, form):
    assert todo(map(form, range(3)), [row(2), row(0, finish_reason="length")])[1] == [form(0), form(1)]


@pytest.mark.parametrize(
    "rename",
    [lambda n: n, lambda n: f"chatcmpl-{n * 7919}", lambda n: None, lambda n: (n + 1) % 4],
    ids=["same", "random", "none", "shifted"],
)
def test_samples_pair_by_id_or_else_by_prompt(diff, rename):
    others = (row(2, "another answer"), row(1), row(0), row(3), row(5))
    result = diff(map(row, (0, 1, 2, 8)), [record | {"id": rename(record["id"])} for record in others])
    assert result.counts == {"same": 2, "changed": 1, "only_a": 1, "only_b": 2}


def test_shards_whose_ids_restart_pair_by_their_prompts_too(diff):
    a = [row(n) | {"id": n % 2} for n in range(4)]
    result = diff(a, [each | {"content": "new"} for each in reversed(a)])
    assert [ours.prompt == theirs.prompt for ours, theirs in result.changed] == [True] * 4


def test_generations_of_one_id_pair_with_their_equals_first(diff):
    result = diff([row(0, text) for text in "abc"], [row(0, text) for text in "cxa"])
    assert result.counts == {"same": 2, "changed": 1, "only_a": 0, "only_b": 0}


def test_a_failed_try_gives_way_to_its_retry(diff):
    result = diff([asked(0) | failed(0), row(0)], [row(0, "new")])
    assert (["error" in codes_of(ours.flags) for ours, _ in result.changed], result.only_a) == ([False], 1)


def test_a_failed_request_with_no_id_pairs_by_its_prompt(diff):
    result = diff([row(0), row(1), asked(2) | failed(None)], map(row, range(3)))
    assert (result.paired_by, *result.counts.values()) == ("id", 2, 1, 0, 0)
    assert (result.figures["error"], result.figures["median_tokens"]) == ((1, 0), (None, None))


def test_an_id_that_names_another_prompt_there_is_passed_over(tmp_path):
    spec = RunSpec((str(write(tmp_path / "b.jsonl", [row(5) | {"id": 0}, row(0) | {"id": 1}])),), Reading())
    (found,) = pick(PickSamples(spec, id="0", prompt="question 0"), LocalCall()).samples
    assert found.content == "answer 0"


def test_earlier_runs_are_offered_and_prompts_are_not(tmp_path):
    runs = ["new/raw.jsonl.aside-20250101-120000", "new/second.jsonl", "old/raw.jsonl"]
    for name in (*runs, "new/raw.jsonl", "new/with-gold.jsonl", "new/prompts.jsonl"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        write(tmp_path / name, [row(0)])
    write(tmp_path / "new/asked.jsonl", [asked(0)])
    request = ListNeighbours(str(tmp_path / "new/raw.jsonl"), inputs=(str(tmp_path / "new/with-gold.jsonl"),))
    assert [os.path.relpath(file.path, tmp_path) for file in list_neighbours(request, LocalCall()).files] == runs


def turn(primary, number, **more):
    """As speculators saves one turn of a conversation."""
    text = f"<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\nanswer {number}"
    metadata = {"finish_reason": "stop"} | more
    ids = {"input_ids": [1, 2], "loss_mask": [0, 1]}
    return {"id": f"{primary}_gen{number}", "primary_id": primary, **ids, "text": text, "metadata": metadata}


def hashed(record):
    return "hash_" + hashlib.sha256(json.dumps(record, sort_keys=True, ensure_ascii=False).encode()).hexdigest()


@pytest.mark.parametrize("key", ["id", "uuid", "task_id", None])
def test_speculators_records_name_their_row_by_its_primary_id(todo, key):
    rows = [{"prompt": f"é {n}", "idx": 9 - n} | ({key: f"r{n}"} if key else {}) for n in range(3)]
    rows = [{name: value for name, value in each.items() if name != "idx" or key != "task_id"} for each in rows]
    first, second, _ = (each[key] if key else hashed(each) for each in rows)
    result, rest = todo(rows, [turn(first, 0), turn(first, 1), turn(second, 0, finish_reason="length")])
    assert (rest, result.never_written, result.matched_by) == (rows[1:], 1, "id")
    assert (result.unmatched, result.other_prompt) == (0, 0)


def test_the_turns_of_one_conversation_settle_one_row(todo):
    rows = [{"prompt": "Hi"}] * 2
    assert todo(rows, [turn(hashed(rows[0]), 0), turn(hashed(rows[0]), 1)])[1] == rows[1:]


def test_a_primary_id_that_is_a_column_of_the_input_does_not_outrank_the_id(todo):
    rows = [{"id": n, "primary_id": 1 - n, "prompt": f"other {n}"} for n in range(2)]
    assert todo(rows, [row(0, primary_id=1)])[1] == rows[1:]


def test_runs_of_more_rows_than_one_batch_or_one_hand_pair_exactly(todo, diff, monkeypatch):
    monkeypatch.setattr(grouping, "_HAND", 7)
    monkeypatch.setattr(digests, "_BATCH", 7)
    records = [row(n, "new" if n % 10 == 0 else None) for n in range(200) if n % 7]
    random.Random(0).shuffle(records)
    assert todo(map(asked, range(200)), records)[1] == [asked(n) for n in range(0, 200, 7)]
    result = diff(map(row, range(200)), records)
    assert result.counts == {"same": 154, "changed": 17, "only_a": 29, "only_b": 0}
    assert [ours.id for ours, _ in result.changed] == [digests.fingerprint(n) for n in range(0, 200, 10) if n % 7]


@pytest.mark.parametrize("lengths", [[5], [9000, 3], [4095, 4096, 4097, 4096, 1], [70_000, 8191, 8192, 12, 8193, 8200]])
def test_the_median_is_exact(lengths):
    figures = Figures()
    for length in lengths:
        figures.add(0, length, 0, length)
    assert figures.summed_up()["median_tokens"] == statistics.median_low(lengths)


def test_a_document_of_many_prompts_settles_a_row_for_each(todo):
    document = {"model": "m", "results": [row(0), row(1, finish_reason="length"), row(3)]}
    assert todo(map(asked, range(4)), [document])[1] == [asked(1), asked(2)]


def test_a_folder_of_small_files_is_paired_and_its_samples_can_be_shown(tmp_path):
    for number in range(80):
        write(tmp_path / "run" / f"{number}.json", [row(number, "new" if number == 70 else None)])
    result = diff_of(tmp_path / "run", write(tmp_path / "b.jsonl", map(row, range(80))))
    assert result.counts == {"same": 79, "changed": 1, "only_a": 0, "only_b": 0}
    table, summary = digests_of(tmp_path / "run")
    keys = tuple(
        (summary.files[each.file], each.offset, each.number) for each in (result.changed[0][0], Digest(*table.row(3)))
    )
    picked = pick(PickSamples(RunSpec((str(tmp_path / "run"),)), keys), LocalCall())
    assert (len(summary.files), [sample.content for sample in picked.samples]) == (1, ["new", "answer 3"])


def test_what_was_not_read_is_named(tmp_path):
    path = write(tmp_path / "a.jsonl.gz", gzip.compress(lines([{"id": 0, "output_ids": [5, 6, 7, 8]}]))[:-8])
    (_, undecoded), (_, cut) = digests_of(path)[1].omissions.unchecked
    assert ("only token ids" in undecoded, "ends early" in cut) == (True, True)


def test_matches_beyond_the_most_that_are_shown_are_counted(tmp_path):
    spec = RunSpec((str(write(tmp_path / "a.jsonl", [row(0, f"answer {n}") for n in range(70)])),))
    picked = pick(PickSamples(spec, id="0"), LocalCall())
    assert (len(picked.samples), picked.omissions.unchecked[0][1][:16]) == (64, "70 samples match")


@pytest.mark.parametrize("is_each_turn", [True, False])
def test_a_long_conversation_is_gone_through_once_for_all_its_generations(monkeypatch, is_each_turn):
    roles = ["system", "assistant", *["user", "assistant", "tool", "assistant"] * 8, "user"]
    turns = [{"role": role, "content": f"{role} {at}"} for at, role in enumerate(roles)]
    record = {"id": 1, "status": "success", "conversations": turns}
    record = record if is_each_turn else {"messages": turns, "responses": list("abcdefghijklmnopq")}
    samples = generations_of(settle([record], Reading()), record)
    expected, asked, whole = [sample.prompt for sample in samples], [], Generation.turns.fget
    monkeypatch.setattr(Generation, "turns", property(lambda sample: asked.append(sample) or whole(sample)))
    assert list(map(Prompts().of, samples)) == expected
    assert (len(samples), len(set(expected)), len(asked)) == ((17, 9, 0) if is_each_turn else (17, 1, 0))


@pytest.mark.parametrize("ids", [(None, None), (1, 2), (0, 1)], ids=["no ids", "the rows' ids", "ids that restart"])
@pytest.mark.parametrize(
    "template",
    [
        "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n",
        "<|start_header_id|>user<|end_header_id|>\n\n{}<|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\n",
        "<｜User｜>{}<｜Assistant｜>",
    ],
)
def test_a_prompt_in_token_ids_answers_the_row_whose_question_it_holds(tmp_path, template, ids):
    records = [
        {"id": own, "prompt_ids": encode(template.format(f"question {n}")), "output_ids": encode("It is four.")}
        for n, own in enumerate(ids, 1)
    ]
    prompts, samples = write(tmp_path / "in.jsonl", map(asked, range(4))), write(tmp_path / "out.jsonl", records)
    result, rest = todo_of(prompts, samples, tokenizer=str(save_tokenizer(tmp_path / "model")))
    assert (rest, result.other_prompt, result.unmatched) == (lines([asked(0), asked(3)]), 0, 0)
