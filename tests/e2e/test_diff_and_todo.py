import json

import psutil

from tests.support.console import open_console
from tui.screens.dialogs import run_diff


def write(path, *records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def sample(number, reasoning="", content=None, **more):
    return {
        "id": number,
        "prompt": f"question {number}",
        "reasoning": reasoning,
        "content": content or f"answer {number}",
    } | more


def leaked(number):
    return sample(number, content=f"First think about part {number}.\n</think>\nanswer {number}")


def parsed(number, **more):
    return sample(number, f"First think about part {number}.\n", **more)


def counts(result):
    return [result.code, *(result.json[name] for name in ("same", "changed", "only_a", "only_b"))]


def test_a_repaired_run_agrees_with_one_made_with_the_parser_on_across_hosts(andon, tmp_path, sshd, python38):
    write(tmp_path / "raw.jsonl", *map(leaked, range(5)))
    write(tmp_path / "good.jsonl", *map(parsed, range(4, -1, -1)))
    remote = ("-F", sshd.config, "--python", python38, "--json")
    assert andon("repair", f"box:{tmp_path}/raw.jsonl", "-o", tmp_path / "fixed.jsonl", *remote).json["repaired"] == 5
    assert counts(andon("diff", f"box:{tmp_path}/fixed.jsonl", "good.jsonl", *remote)) == [0, 5, 0, 0, 0]
    report = andon("diff", "raw.jsonl", "good.jsonl").out
    assert ["reasoning-leak", "100%", "0%"] in [line.split() for line in report.splitlines()]


def test_generations_of_one_id_are_matched_in_any_order(andon, tmp_path):
    write(tmp_path / "a.jsonl", *(parsed(1, content=text) for text in "abc"))
    write(tmp_path / "b.jsonl", *(parsed(1, content=text) for text in "cxab"))
    for one in ((), ("--id", 1)):
        assert counts(andon("diff", "a.jsonl", "b.jsonl", *one, "--json")) == [1, 3, 0, 0, 1]


def test_token_ids_are_not_taken_for_an_empty_answer(andon, tmp_path):
    for name, first in (("a", 100), ("b", 200)):
        write(tmp_path / f"{name}.jsonl", {"id": 1, "prompt": "question 1", "output_ids": [*range(first, first + 40)]})
    write(tmp_path / "text.jsonl", parsed(1))
    for other, who in (("b.jsonl", "Both have"), ("text.jsonl", "The first has")):
        shown = andon("diff", "a.jsonl", other, "--id", 1).out
        assert f"Reasoning and content · not compared\n{who} only token ids" in shown
        assert "empty" not in shown and "added" not in shown
    for other, code, words in (("a.jsonl", 0, "The ids are the same."), ("b.jsonl", 1, "The ids differ.")):
        result = andon("diff", "a.jsonl", other, "--id", 1)
        assert (result.code, words in result.out) == (code, True)


def test_one_pair_is_printed_by_id(andon, tmp_path):
    write(tmp_path / "a.jsonl", parsed(1), leaked(2))
    write(tmp_path / "b.jsonl", parsed(1), parsed(2, content="reply 2"))
    assert counts(andon("diff", "a.jsonl", "b.jsonl", "--id", 1, "--json")) == [0, 1, 0, 0, 0]
    shown = andon("diff", "a.jsonl", "b.jsonl", "--id", 2)
    assert shown.code == 1
    assert "5 words moved from content to reasoning" in shown.out
    assert "[-answer-] {+reply+} 2" in shown.out
    assert "in neither file" in andon("diff", "a.jsonl", "b.jsonl", "--id", 3).err
    assert andon("diff", "a.jsonl", "missing.jsonl").code == 2


def test_todo_writes_the_rows_with_no_good_sample_in_any_file(andon, tmp_path):
    def row(number):
        return f'{{"id":  {number}, "x": 1.50}}\n'

    (tmp_path / "prompts.jsonl").write_text("".join(map(row, range(6))))
    write(
        tmp_path / "a.jsonl", parsed(0), parsed(1, finish_reason="length"), parsed(2, finish_reason="length"), leaked(3)
    )
    write(tmp_path / "b.jsonl", parsed(2), parsed(5))
    result = andon("todo", "a.jsonl", "b.jsonl", "--input", "prompts.jsonl", "-o", "rest.jsonl", "--json").json
    assert (tmp_path / "rest.jsonl").read_text() == row(1) + row(3) + row(4)
    assert (result["todo"], result["never_written"], result["repairable"]) == (3, 1, 1)


def test_diff_and_todo_name_what_they_pass_over(andon, tmp_path):
    (tmp_path / "run").mkdir()
    with write(tmp_path / "run" / "out.jsonl", parsed(0)).open("a") as file:
        file.write("Killed\n")
    write(tmp_path / "run" / "prompts.jsonl", {"id": 0, "prompt": "question 0"})
    result = andon("todo", "run", "--input", "run/prompts.jsonl", "-o", "rest.jsonl", "--json").json
    assert [each["path"].rpartition("/")[2] for each in result["skipped"]] == ["prompts.jsonl"]
    assert [each["text"] for each in result["unchecked"]] == ["1 line with no readable record"]
    shown = andon("diff", "run", "run/out.jsonl")
    assert (shown.code, "prompts.jsonl, because" in shown.err, "no readable record" in shown.err) == (0, True, True)


def test_todo_refuses_another_runs_input(andon, tmp_path):
    write(tmp_path / "prompts.jsonl", {"id": "x", "prompt": "something else"})
    write(tmp_path / "a.jsonl", parsed(0))
    result = andon("todo", "a.jsonl", "--input", "prompts.jsonl", "-o", "rest.jsonl")
    assert (result.code, "No sample matches" in result.err, (tmp_path / "rest.jsonl").exists()) == (2, True, False)


async def test_d_compares_with_the_repaired_form_then_marks_then_another_file_and_run(tmp_path, monkeypatch):
    monkeypatch.setattr(run_diff, "_REACH", 2)
    raw = write(tmp_path / "raw.jsonl", parsed(0), parsed(1), leaked(2))
    write(tmp_path / "second.jsonl", parsed(0, content="new 0"), parsed(1, content="new 1"), parsed(2))
    async with open_console(samples=str(raw)) as console:
        await console.press("3")
        await console.sees("First think about part 2")
        await console.press("d")
        await console.sees("as stored", "5 words moved from content to reasoning", "reasoning-leak → none")
        await console.press("escape", "up", "space", "up", "d")
        await console.sees("id 1 of raw.jsonl", "id 0 of raw.jsonl", "[-1-]", "{+0+}")
        await console.press("escape", "escape")
        await console.sees("answer 0")
        await console.press("d")
        await console.sees("the same id in another file")
        await console.press("enter")
        await console.sees("Which file?")
        await console.press("enter")
        await console.sees("id 0 of second.jsonl", "{+new+}")
        await console.press("escape", "D")
        await console.sees("the same id in another file")
        await console.press("G", "enter")
        await console.sees("Which file?")
        await console.press("enter")
        await console.sees("0 same, 3 changed", "33% → 0%", "question 1")
        await console.press("G")
        await console.sees("question 2")
        await console.press("enter", "[")
        await console.sees("Pair 2 of 3", "id 1 of second.jsonl")


async def test_a_mark_stays_on_its_row_when_the_cursor_moves_on_before_the_host_has_answered(tmp_path):
    raw = write(tmp_path / "raw.jsonl", *map(parsed, range(4)))
    async with open_console(samples=str(raw)) as console:
        await console.press("3")
        await console.sees("First think about part 3")
        agent = psutil.Process(console.host.client.hello.pid)
        agent.suspend()
        try:
            await console.press("up", "space", "up", "up", "d")
        finally:
            agent.resume()
        await console.sees("id 2 of raw.jsonl", "id 0 of raw.jsonl", "[-2-]", "{+0+}")


async def test_another_generation_of_the_prompt_with_folds_and_change_keys(tmp_path):
    lines = [f"Line {n} says one thing or another." for n in range(400)]
    changed = [f"Line {n} is new." if n in (100, 300) else text for n, text in enumerate(lines)]
    raw = write(
        tmp_path / "raw.jsonl",
        sample(0, "r", "\n".join(changed)),
        sample(1, "r", "\n".join(lines), prompt="question 0"),
    )
    async with open_console(samples=str(raw), size=(120, 24)) as console:
        await console.sees("Line 0 says")
        await console.press("d")
        await console.sees("another generation")
        await console.press("down", "enter")
        await console.sees("words the same", "Line 100 {+is new.+}", "Line 300 {+is new.+}")
        await console.press("z", "n", "n")
        await console.sees("Line 300 {+is new.+}")
        assert "Line 100" not in console.text
        await console.press("N", "u")
        await console.sees("Line 100 [-says one thing or another.-]")


async def test_a_run_is_repaired_from_the_banners_details(tmp_path):
    raw = write(tmp_path / "raw.jsonl", *map(leaked, range(4)))
    async with open_console(samples=str(raw)) as console:
        await console.sees("Reasoning is leaking")
        await console.press("!", "r")
        await console.sees("Write the repaired copy to")
        await console.press("enter")
        await console.sees("4 repaired and 0 unchanged")
    assert json.loads((tmp_path / "raw.repaired.jsonl").read_text().splitlines()[0])["content"] == "answer 0"
