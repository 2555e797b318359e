import gzip
import json
import os
import random
import subprocess
from collections import Counter

import pytest

from remote_agent.protocol.repair import RepairFile
from remote_agent.protocol.samples import Reading
from remote_agent.protocol.session import Refusal
from remote_agent.repair import splicing
from remote_agent.repair.copying import repair
from remote_agent.rpc.calls import Cancelled
from tests.remote_agent.samples.test_shapes import HEALTHY, INLINE, A, R
from tests.support import needs
from tests.support.command import ANDON, environment
from tests.support.samples import Reader

LEAK = "<think>\n Hmm. \n</think>\n\nParis."


class Listener:
    def __init__(self, patience=float("inf")):
        self.patience = patience

    def send(self, message):
        pass

    def check(self):
        self.patience -= 1
        if self.patience < 0:
            raise Cancelled


@pytest.fixture
def mend(tmp_path):
    def run(data, name="out", **reading):
        (tmp_path / "in.jsonl").write_bytes(data if isinstance(data, bytes) else data.encode())
        request = RepairFile(f"{tmp_path}/in.jsonl", f"{tmp_path}/{name}.jsonl", Reading(**reading))
        result = repair(request, Listener())
        return result, (tmp_path / f"{name}.jsonl").read_bytes(), (tmp_path / f"{name}.redo.jsonl").read_bytes()

    return run


def line(**record):
    return json.dumps(record) + "\n"


def chat(*messages):
    return {"choices": [{"message": message, "finish_reason": "stop"} for message in messages]}


def response(*items):
    return {"status": "completed", "output": list(items)}


def said(text):
    return {"type": "message", "content": [{"type": "output_text", "text": text}]}


THOUGHT = {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": "Hmm."}]}
ANTHROPIC = {"role": "assistant", "stop_reason": "end_turn"}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"reasoning": None, "content": LEAK}, {"reasoning": "Hmm.", "content": "Paris."}),
        ({"thinking": "", "output": "Hmm.◁/think▷Paris."}, {"thinking": "Hmm.", "output": "Paris."}),
        ({"thinking": ["", "Hm"], "output": [LEAK, "b"]}, {"thinking": ["Hmm.", "Hm"], "output": ["Paris.", "b"]}),
        (
            chat({"content": LEAK}, {"content": "b"}),
            chat({"content": "Paris.", "reasoning_content": "Hmm."}, {"content": "b"}),
        ),
        (chat({"content": LEAK, "reasoning": None}), chat({"content": "Paris.", "reasoning": "Hmm."})),
        (response(said(LEAK)), response(THOUGHT, said("Paris."))),
        (
            ANTHROPIC | {"content": [{"type": "text", "text": LEAK}]},
            ANTHROPIC
            | {
                "content": [
                    {"type": "thinking", "thinking": "Hmm.", "signature": ""},
                    {"type": "text", "text": "Paris."},
                ]
            },
        ),
        (
            {"candidates": [{"content": {"parts": [{"text": LEAK}]}}]},
            {"candidates": [{"content": {"parts": [{"text": "Hmm.", "thought": True}, {"text": "Paris."}]}}]},
        ),
        (
            {"message": {"content": LEAK}, "done": True},
            {"message": {"content": "Paris.", "thinking": "Hmm."}, "done": True},
        ),
    ],
)
def test_thinking_moves_to_the_records_own_field(mend, before, after):
    result, out, redo = mend(line(**before))
    assert (json.loads(out), redo, result.repaired) == (after, b"", 1)


def test_inline_thinking_moves_only_when_reasoning_is_expected(mend):
    assert mend(line(prompt="?", response=LEAK))[0].inline == 1
    out = mend(line(prompt="?", response=LEAK), "second", expect_reasoning=True)[1]
    assert json.loads(out) == {"prompt": "?", "response": "Paris.", "reasoning_content": "Hmm."}


LONG = " ".join(f"Step {n} follows." for n in range(40))
INLINE_BY_DESIGN = {"text completion", "vLLM offline", "SGLang /generate", "speculators, tokenised", "distilabel"}
INLINE_BY_DESIGN |= {"lm-eval", "open-r1", "Qwen2.5-Math", "FastChat", "garak"}


def with_leak(value, blank):
    """A healthy record of the shape tests, as a server with no parser would have given it."""
    if isinstance(value, str):
        return value.replace(INLINE, A).replace(A, f"<think>{LONG}</think>{A}").replace(R, "")
    if isinstance(value, list):
        return [with_leak(item, blank) for item in value if blank or R not in json.dumps(item) or A in json.dumps(item)]
    if not isinstance(value, dict):
        return value
    return {
        key: 160 if key.endswith(("tokens", "ount", "Tokens")) else with_leak(item, blank)
        for key, item in value.items()
        if blank or item != R
    }


def leaves(value):
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return [value] if items is None else [leaf for item in items for leaf in leaves(item)]


@pytest.mark.parametrize("blank", [True, False], ids=["empty field", "no field"])
@pytest.mark.parametrize("name", HEALTHY)
def test_every_known_shape_is_repaired_so_that_it_reads_clean_or_is_copied(mend, tmp_path, name, blank):
    shape, healthy, _ = HEALTHY[name]
    record = with_leak(healthy, blank)
    result, out, redo = mend(line(**record), expect_reasoning=True)
    (sample,) = Reader(tmp_path / "out.jsonl").look().samples
    assert (redo, sample.reasoning, sample.content, sample.codes) == (b"", LONG, A, ())
    if shape in INLINE_BY_DESIGN:
        assert (out.decode(), result.inline) == (line(**record), 1)
    else:
        gone = Counter(leaves(record)) - Counter(leaves(json.loads(out)))
        assert (sample.inline, set(gone) - {""}) == (False, {f"<think>{LONG}</think>{A}"})


def damaged(value, chance):
    if chance.random() < 0.06:
        return chance.choice([None, "", " ", "other", 0, 1.5, True, [], {}, [None], [LEAK, LEAK], {"text": LEAK}, LEAK])
    if isinstance(value, list):
        return [damaged(item, chance) for item in value * chance.choice([1, 1, 1, 2])]
    if isinstance(value, dict):
        return {key: damaged(item, chance) for key, item in value.items() if chance.random() > 0.04}
    return value


def words_of(record):
    texts = (leaf if isinstance(leaf, str) else repr(leaf) for leaf in leaves(record) if leaf is not None)
    return Counter(word for text in texts for word in text.replace("<think>", " ").replace("</think>", " ").split())


@pytest.mark.parametrize(
    ("name", "seed"), [*((name, 0) for name in HEALTHY), ("messages of parts", 4), ("messages of parts", 17)]
)
def test_damaged_records_of_every_shape_lose_nothing(mend, name, seed):
    chance = random.Random(f"{name}{seed}")
    forms = [with_leak(HEALTHY[name][1], blank) for blank in (True, False)]
    records = [damaged(chance.choice(forms), chance) for _ in range(60)]
    records = [*forms, *(record for record in records if isinstance(record, dict))]
    _, out, redo = mend("".join(line(row=at, **record) for at, record in enumerate(records)), expect_reasoning=True)
    written = sorted(map(json.loads, (out + redo).splitlines()), key=lambda record: record.pop("row"))
    assert not any(words_of(before) - words_of(after) for before, after in zip(records, written, strict=True))


def test_a_token_count_does_not_make_moved_inline_thinking_look_lost(mend):
    record = line(prompt="?", response=f"{LONG}</think>Paris.", completion_tokens=160)
    assert mend(record, expect_reasoning=True)[0].repaired == 1


def test_a_field_may_be_named_for_a_shape_that_has_none(mend):
    record = line(choices=[{"text": LEAK, "finish_reason": "stop"}])
    out = mend(record, fields=(("reasoning", "choices[i].thought"),))[1]
    assert json.loads(out)["choices"] == [{"text": "Paris.", "finish_reason": "stop", "thought": "Hmm."}]


@pytest.mark.parametrize(
    ("record", "fields"),
    [
        ({"reasoning": "", "responses": [LEAK, "b"]}, {"reasoning": "reasoning", "content": "responses[i]"}),
        ({"reasoning": "", "responses": [LEAK, "x</think>b"]}, {"reasoning": "reasoning", "content": "responses[i]"}),
        ({"meta": 7, "response": LEAK}, {"reasoning": "meta.thought"}),
        ({"response": LEAK}, {"reasoning": '["a.b"]'}),
        ({"response": LEAK}, {"reasoning": "response"}),
    ],
)
def test_thinking_is_never_put_where_it_would_displace_or_mislead(mend, record, fields):
    _, out, redo = mend(line(**record), fields=tuple(fields.items()))
    assert (out + redo).decode() == line(**record)


def test_a_key_that_only_a_late_record_has_is_not_shadowed(mend):
    late = line(prompt="?", response=LEAK, reasoning_content="precious")
    assert mend(200 * line(prompt="?", response="fine") + late, expect_reasoning=True)[2].decode() == late


def test_every_other_byte_survives(mend):
    rest = '"big":123456789012345678901234567890 , "x":0.1000000000000000055511151231257827'
    rest += ',"inf":1e999,"n":NaN,"e":"\\u00e9\\/é"'
    clean = '{ "content" : "\\ud800 fine",\t"reasoning":"r", "content2": -0.0}\r\n\n'
    out = mend(f'\ufeff{{"reasoning":"",{rest},"content":"\\udc00é</think>b"}}\r\n{clean}')[1]
    assert out.decode() == f'\ufeff{{"reasoning":"\\udc00é",{rest},"content":"b"}}\r\n{clean}'


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (line(reasoning="", content=LEAK, finish_reason="length"), "truncated"),
        (line(reasoning="", content="<think>Hmm"), "unclosed-thinking"),
        (line(reasoning="", content="Hmm.</think>\n"), "empty-content"),
        (line(reasoning="", content="Paris.", completion_tokens=900), "reasoning-lost"),
        (line(reasoning="", content=None, error="timed out"), "error"),
        (line(reasoning="", content="a</think>b</think>c"), "unclear-boundary"),
        (line(reasoning="", content="Sure.\n<think>a</think>b"), "unclear-boundary"),
        ('{"reasoning": "", "cont\n', "bad-line"),
    ],
)
def test_what_cannot_be_trusted_goes_unchanged_to_redo(mend, bad, reason):
    good = line(reasoning="r", content="fine")
    result, out, redo = mend(good + bad + good)
    assert (out.decode(), redo.decode(), result.reasons) == (2 * good, bad, {reason: 1})


def test_one_bad_generation_sends_the_whole_record_to_redo(mend):
    record = line(**chat({"content": LEAK}, {"content": ""}))
    assert mend(record)[1:] == (b"", record.encode())


TORN = '{"reasoning": "", "con'


def test_a_line_still_being_written_is_left_and_reported(mend, tmp_path):
    with open(tmp_path / "in.jsonl", "a"):
        result, out, redo = mend(line(reasoning="", content=LEAK) + TORN)
    assert (result.is_unfinished, result.is_torn, out.count(b"\n"), redo) == (True, False, 1, b"")


@pytest.mark.parametrize("whole", [0, 2])
@pytest.mark.parametrize("torn", [TORN, "{", TORN + "\0\0\0", '{"reasoning": "r", "content": "b"}' + TORN])
def test_a_torn_last_line_that_nobody_is_writing_goes_to_redo(mend, tmp_path, whole, torn):
    good = whole * line(reasoning="r", content="fine")
    (tmp_path / "in.jsonl").touch()
    (tmp_path / "other").mkdir()
    with open(tmp_path / "in.jsonl"), open(tmp_path / "other" / "in.jsonl", "w"):  # a reader, and a namesake's writer
        result, out, redo = mend(good + torn)
    assert (out.decode(), redo.decode(), result.is_torn, result.is_unfinished) == (good, torn, True, False)
    assert list(result.reasons) == ["bad-line"]


def test_wherever_a_job_dies_every_byte_is_in_one_of_the_two_files(mend):
    data = (line(reasoning="r", content="fine") + '{"reasoning": "é", "content": "b"}\r\n').encode()
    for size in range(0, len(data) + 1, 3):
        _, out, redo = mend(data[:size], f"cut{size}")
        assert out + redo == data[:size]


K3_THOUGHT = "Hmm.<|close|>think<|sep|><|open|>response<|sep|>"


@pytest.mark.parametrize(
    "ending",
    [
        "<|close|>response<|sep|><|close|>message<|sep|>",
        "<|close|>response<|sep|><|close|>message<|sep|><|end_of_msg|>\n",
        " <|close|> response <|sep|> <|close|> message <|sep|>",
        "<|close|>response<|close|>message",
        "<|close|>response<|sep|>",
    ],
)
def test_kimi_k3s_closing_markers_leave_the_answer(mend, ending):
    records = [f"{K3_THOUGHT}Paris.{ending}", [f"{K3_THOUGHT}It is", f"Paris.{ending}"], f"{K3_THOUGHT}{ending}"]
    _, out, redo = mend("".join(line(reasoning="", content=content) for content in records))
    assert out.decode() == line(reasoning="Hmm.", content="Paris.") + line(
        reasoning="Hmm.", content=["It is", "Paris."]
    )
    assert redo.decode() == line(reasoning="", content=records[2])  # the markers were all that it answered


def test_kimi_k3s_markers_go_when_all_are_spelt_with_spaces(mend):
    content = "<|open|> think <|sep|> Hmm. <|close|> think <|sep|> <|open|> response <|sep|> Paris. <|close|> response"
    assert mend(line(reasoning="", content=content))[1].decode() == line(reasoning="Hmm.", content="Paris.")


def test_token_ids_are_never_rewritten_whether_or_not_they_can_be_read(mend, tmp_path):
    words = ["Hmm", ".", "</think>", "Paris"]
    vocabulary = {"model": {"type": "BPE", "vocab": {word: at for at, word in enumerate(words)}, "merges": []}}
    record = line(prompt="?", reasoning="", output_ids=[0, 1, 2, 3, 1])
    blind, out, _ = mend(record)
    assert (out.decode(), "only token ids" in blind.omissions.unchecked[0][1]) == (record, True)
    (tmp_path / "tokenizer.json").write_text(json.dumps(vocabulary | {"decoder": {"type": "ByteLevel"}}))
    result, out, _ = mend(record, "decoded", tokenizer=str(tmp_path / "tokenizer.json"), expect_reasoning=True)
    assert (out.decode(), result.tokenised, result.omissions.unchecked) == (record, 1, ())
    inline = mend(line(prompt="?", output_ids=[0, 1, 2, 3, 1]), "inline", tokenizer=str(tmp_path / "tokenizer.json"))[0]
    assert (inline.tokenised, inline.inline) == (1, 0)


def test_each_model_of_a_record_gets_its_own_thinking(mend):
    def record(a, b):
        return line(prompt="?", a_reasoning=a[0], a_response=a[1], b_reasoning=b[0], b_response=b[1])

    assert mend(record(("", LEAK), ("", "So.</think>Rome.")))[1].decode() == record(
        ("Hmm.", "Paris."), ("So.", "Rome.")
    )


def test_generations_in_lists_within_lists_or_under_keys_are_repaired(mend):
    def document(message):
        return line(results={name: {"prompt": name, "response": chat(message, message)} for name in ("q1", "q2", "q3")})

    out = mend(document({"content": LEAK}))[1]
    assert out.decode() == document({"content": "Paris.", "reasoning_content": "Hmm."})


def test_a_long_text_that_was_not_checked_is_named(mend):
    result = mend(line(prompt="?", reasoning="", content=LEAK, critique=LONG) + TORN)[0]
    assert ["critique" in text for _, text in result.omissions.unchecked] == [True]


def test_a_marker_that_the_answer_speaks_of_stays(mend):
    answer = "It ends in `<|close|>response<|sep|>`\n"
    assert json.loads(mend(line(reasoning="", content=K3_THOUGHT + answer))[1])["content"] == answer


def test_many_generations_cost_one_pass_over_their_record(mend, monkeypatch):
    scanned, members_of = [], splicing._members_of
    monkeypatch.setattr(splicing, "_members_of", lambda text, at: scanned.append(at) or members_of(text, at))
    out = mend(line(**chat(*[{"content": LEAK}] * 50)))[1]
    assert json.loads(out) == chat(*[{"content": "Paris.", "reasoning_content": "Hmm."}] * 50)
    assert len(scanned) == len(set(scanned)) == 2 + 2 * 50


@pytest.mark.parametrize("seed", range(25))
def test_repair_loses_no_text_and_a_second_changes_nothing(mend, seed):
    chance = random.Random(seed)
    pieces = [
        "<think>",
        "</think>",
        "</think>",
        " ",
        "\n",
        "word",
        "日本",
        "`",
        "```\n",
        '"',
        "\\",
        "\ud800",
        "[/THINK]",
        "\u2028",
    ]
    records = [
        {
            "id": n,
            "reasoning": chance.choice(["", "", None, "kept"]),
            "content": "".join(chance.choices(pieces, k=chance.randint(0, 9))),
        }
        for n in range(80)
    ]
    result, out, redo = mend("".join(line(**record) for record in records))

    def letters(record):
        text = (record["reasoning"] or "") + "\0" + record["content"]
        return "".join(
            text.replace("<think>", "").replace("</think>", "").replace("[/THINK]", "").replace("\0", "").split()
        )

    kept, redone = ([json.loads(each) for each in data.splitlines()] for data in (out, redo))
    assert result.repaired > 0
    assert all(record == records[record["id"]] for record in redone)
    assert list(map(letters, sorted(kept + redone, key=lambda record: record["id"]))) == list(map(letters, records))
    again = mend(out, "again")
    assert (again[0].repaired, *again[1:]) == (0, out, b"")


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (gzip.compress(b'{"content": "a"}\n'), "gzip"),
        ('{"content": "a"}\n'.encode("utf-16"), "UTF-16"),
        (b'[{"content": "a"}]', "JSON array"),
    ],
    ids=["gzip", "UTF-16", "array"],
)
def test_other_forms_are_refused_by_name(mend, data, name):
    with pytest.raises(Refusal, match=name):
        mend(data)


def test_nothing_is_overwritten_and_a_dry_run_or_readonly_writes_nothing(andon, tmp_path):
    (tmp_path / "in.jsonl").write_text(line(reasoning="", content=LEAK))
    os.symlink("in.jsonl", tmp_path / "link.jsonl")
    os.symlink("nowhere", tmp_path / "dangling.jsonl")
    (tmp_path / "taken.redo.jsonl").touch()
    before = sorted(tmp_path.iterdir())
    for output in ("./in.jsonl", "link.jsonl", "dangling.jsonl", "taken.jsonl"):
        assert "overwrites nothing" in andon("repair", "in.jsonl", "-o", output).err
    assert andon("repair", "in.jsonl", "-o", "new.jsonl", "--readonly").code == 2
    dry = andon("repair", "in.jsonl", "-o", "new.jsonl", "--dry-run", "--readonly", "--json")
    assert (dry.code, dry.json["repaired"], dry.json["unchanged"], dry.json["redo"]) == (0, 1, 0, 0)
    assert sorted(tmp_path.iterdir()) == before


@pytest.mark.parametrize("has_unnamed_files", [True, False])
def test_a_dropped_link_leaves_nothing_and_a_whole_run_leaves_only_the_two_files(
    tmp_path, monkeypatch, has_unnamed_files
):
    if not has_unnamed_files:
        monkeypatch.delattr(os, "O_TMPFILE")
    (tmp_path / "in.jsonl").write_text(100 * line(reasoning="", content=LEAK))
    request = RepairFile(f"{tmp_path}/in.jsonl", f"{tmp_path}/out.jsonl", Reading())
    with pytest.raises(Cancelled):
        repair(request, Listener(patience=50))
    assert os.listdir(tmp_path) == ["in.jsonl"]
    repair(request, Listener())
    assert sorted(os.listdir(tmp_path)) == ["in.jsonl", "out.jsonl", "out.redo.jsonl"]


def test_a_full_disk_leaves_nothing(tmp_path):
    (tmp_path / "in.jsonl").write_text(5000 * line(reasoning="", content=LEAK))
    (tmp_path / "small").mkdir()
    script = (
        'mount -t tmpfs -o size=64k none small && "$@" repair in.jsonl -o small/out.jsonl; echo "$?" $(ls -A small)'
    )
    command = [*needs.namespaces("-m"), "sh", "-c", script, "sh", *ANDON]
    done = subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, text=True)
    assert (done.stdout, "No space left" in done.stderr) == ("2\n", True)


def test_every_sample_at_a_cap_that_is_reached_late_goes_to_redo(mend):
    counts = [40 + n % 50 for n in range(250)] + [128, 70] * 8
    rows = [
        line(prompt=f"Q{n}?", response=f"{n} " + " ".join(map(str, range(count))), output_tokens=count)
        for n, count in enumerate(counts)
    ]
    result, _, redo = mend("".join(rows))
    assert result.reasons == {"truncated": 8} and redo.decode() == "".join(rows[250::2])


def test_an_agents_step_with_no_text_is_kept(mend):
    log = "".join(line(step=n, tool="timetable") + line(step=n, response=f"Ferry {n} is late.") for n in range(5))
    _, kept, redo = mend(log)
    assert (kept, redo) == (log.encode(), b"")
