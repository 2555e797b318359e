"""The Samples screen and the job behind it, in the real console."""

import asyncio
import contextlib
import json
import signal
import subprocess

import pytest

from remote_agent.protocol.samples import ListRows, RunSpec
from remote_agent.samples.serving.watching import Watched
from tests.support.console import open_console
from tests.support.lab import LEAKING_JOB
from tests.support.samples import append, leaking, lines, row, write
from tui.hosts.host import Host


@pytest.fixture
def file(tmp_path):
    odd = {20: leaking(20), 150: row(150, finish_reason="length"), 70: row(70, "a Needle here")}
    return write(tmp_path / "raw.jsonl", [odd.get(number) or row(number) for number in range(300)])


@contextlib.asynccontextmanager
async def browsing(file, **options):
    async with open_console(samples=str(file), **options) as console:
        await console.press("3")
        await console.sees("Prompt", "flagged")
        yield console


async def is_on(console, number):
    await console.sees(f"id {number} · raw.jsonl line {number + 1:,}")


async def test_following_stops_when_the_cursor_moves_and_counts_what_is_new(file):
    async with browsing(file) as console:
        await console.sees("answer 299", "thought 299", "following", "No alarm in 300 samples; 2 flagged")
        append(file, [row(300)])
        await is_on(console, 300)
        await console.press("k")
        await is_on(console, 299)
        append(file, [row(301), row(302)])
        await console.sees("2 new · f follows")
        await is_on(console, 299)
        await console.press("f")
        await is_on(console, 302)
        await console.press("g")
        await is_on(console, 0)
        assert len(console.app.screen.tab.browser.list.keys) < 100

        write(file, [row(0, "begun again")])
        await console.sees("begun again", "No findings in 1 sample")


@pytest.mark.parametrize(("before", "keys", "number"), [("k", "gjjjk", 2), ("g", "nj", 21), ("G", "gG", 299)])
async def test_keys_pressed_before_a_jump_has_landed_count_from_there(file, monkeypatch, before, keys, number):
    is_open, call, asked = asyncio.Event(), Host.call, []

    async def held_call(self, request, *rest):
        reply = await call(self, request, *rest)
        if isinstance(request, ListRows):
            await is_open.wait()
            asked.append(request.where)
        return reply

    async with browsing(file) as console:
        await is_on(console, 299)
        await console.press(before)
        await is_on(console, {"k": 298, "g": 0, "G": 299}[before])
        monkeypatch.setattr(Host, "call", held_call)
        await console.press(*keys)
        is_open.set()
        await console.until(lambda: "at" in asked)
        await is_on(console, number)


async def test_moving_by_finding_filter_search_and_id(file):
    async with browsing(file) as console:
        await is_on(console, 299)
        for key, number in (("N", 150), ("N", 20), ("n", 150)):
            await console.press(key)
            await is_on(console, number)
        await console.press("n")
        await console.sees("No flagged sample after this one.")

        await console.press("c")
        await console.sees("reasoning-leak (1)", "truncated (1)")
        await console.press("j", "j", "enter")
        await is_on(console, 20)
        await console.sees("reasoning-leak: 1")
        assert "question 21" not in console.text

        await console.press("escape", "/")
        await console.enter("needle")
        await is_on(console, 70)
        await console.sees("“needle”: 1")
        await console.press("/")
        await console.enter("NEEDLE")
        await console.sees("No sample passes the filter")

        await console.press("i")
        await console.enter("233")
        await is_on(console, 233)
        await console.press("i")
        await console.enter("x")
        await console.sees("No sample here has the id x.")


async def test_evidence_zoom_raw_copy_and_save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record = row(0, "".join(f"musing {n}\n" for n in range(90_000)) + "</think>At last.", reasoning="")
    async with browsing(write(tmp_path / "raw.jsonl", [record])) as console:
        await console.sees("musing 0", "the thinking is in here")
        assert "At last." not in console.text
        await console.press("e")
        await console.sees("</think>At last.")
        await console.pilot.resize_terminal(160, 30)
        await console.until(lambda: len(console.text.splitlines()) == 30 and "</think>At last." in console.text)

        await console.press("tab", "tab", "z")
        await console.until(lambda: "question 0" not in console.text and "Content ·" in console.text)
        await console.press("y")
        await console.until(lambda: console.app.clipboard == record["content"])
        await console.press("escape")
        await console.sees("question 0")

        await console.press("v")
        await console.sees('"prompt": "question 0",')
        await console.press("y")
        await console.until(lambda: console.app.clipboard == json.dumps(record))
        for outcome in ("Saved ", "File exists"):
            await console.press("s")
            await console.sees("sample-0.json", "Save on this machine as:")
            await console.press("enter")
            await console.sees(outcome)
        assert (tmp_path / "sample-0.json").read_bytes() == lines([record])


async def test_the_map_leads_to_where_it_went_bad_and_the_reader_reads_on_from_there(tmp_path):
    rows = [*map(row, range(200)), *map(leaking, range(200, 260))]
    for each in rows:
        each["prompt"] = f"Solve the following problem with care. {each['id']} apples"
    async with browsing(write(tmp_path / "raw.jsonl", rows)) as console:
        await console.sees("m goes to where it went bad", "…259 apples")
        await console.press("m")
        await console.sees("↑ 201")
        await console.press("enter")
        await console.sees("id 200 · 201 of 260", "Reasoning is leaking", " Answer ", "▲ reasoning-leak")
        await console.press("left")
        await console.sees("id 199 · 200 of 260", "t folds it", rows[199]["reasoning"])
        await console.press("t")
        await console.sees("t unfolds it")
        assert rows[199]["reasoning"] not in console.text
        await console.press("n", "v")
        await console.sees('"id": 200,')
        await console.press("*")
        await console.until(lambda: '"id": ' in console.text and '"id": 200,' not in console.text)
        await console.press("escape")
        await console.sees("m goes to where it went bad")
        await console.pilot.click("MapStrip", offset=(3, 0))
        await console.sees("↑ 1 ")


async def test_turns_and_tool_calls_are_shown_on_a_small_screen(tmp_path):
    call = {"function": {"name": "add", "arguments": "{}"}}
    turns = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Sum?"}]
    turns += [
        {"role": "assistant", "content": "First this.", "tool_calls": [call]},
        {"role": "tool", "content": "Five."},
    ]
    file = write(tmp_path / "raw.jsonl", [{"messages": [*turns, {"role": "assistant", "tool_calls": [call]}]}])
    async with browsing(file, size=(80, 24)) as console:
        await console.sees("system: Be brief.", "user: Sum?", "Tool call", "add({})")
        await console.press("enter")
        await console.sees(" System ", "First this.", "→ add({})", " Tool result ", "Five.")


async def test_a_field_is_picked_for_a_file_that_defeats_the_guess_and_is_remembered(tmp_path):
    file = write(tmp_path / "raw.jsonl", [{"alpha": "first", "beta": "second"}])
    async with browsing(file) as console:
        await console.sees("none yet", "alpha,", "beta.")
        await console.press("F")
        await console.sees("Which field?")
        await console.press("j", "j", "j", "enter")
        await console.sees("Read the content from")
        await console.press("G", "enter")
        await console.sees("content=beta", "Content · 6 chars")
    async with browsing(file) as console:
        await console.sees("content=beta", "Content · 6 chars")


async def test_the_banner_is_explained_and_a_mute_is_remembered(tmp_path):
    file = write(tmp_path / "raw.jsonl", [*map(row, range(5)), *map(leaking, range(5, 10))])
    async with browsing(file) as console:
        await console.sees("Reasoning is leaking into content in 50% of 10 samples.")
        await console.press("!")
        await console.sees("began at id 5, line 6 of raw.jsonl", "before </think>", "--reasoning-parser")
        await console.press("enter")
        await is_on(console, 5)
        await console.press("!", "m", "enter", "escape")
        await console.sees("Muted: reasoning-leak")
    async with browsing(file) as console:
        await console.sees("No findings in 10 samples. Muted: reasoning-leak")


async def test_progress_and_time_left_with_a_given_total(file):
    async with browsing(file, total=1000) as console:
        await console.sees("30% of 1,000", "total: as given")
        assert "samples/min" not in console.text
        for number in (300, 301):
            append(file, [row(number, usage={"completion_tokens": 9})])
            await is_on(console, number)
        await console.press("1")
        await console.sees("302 of 1,000", " · ends ")


SHARD = """
    prompts = open(sys.argv[1])
    out = open(sys.argv[2], "w")
    for n in range(3):
        print(json.dumps({"id": n, "prompt": "?", "response": "Yes."}), file=out, flush=True)
    idle()
"""


async def test_jobs_of_one_script_are_one_run_whose_total_is_their_input(lab):
    write(lab.folder / "prompts.jsonl", [{"prompt": "?"}] * 40)
    for name in ("a.jsonl", "b.jsonl"):
        lab.job(SHARD, "prompts.jsonl", name)
    async with open_console() as console:
        await console.sees("Ids are repeated in 50% of 6 samples", "a.jsonl +1 · 6", "6 of 40")
        await console.press("3")
        await console.sees("total: rows of prompts.jsonl", "a.jsonl -/min", "b.jsonl -/min")
        await console.press("l")
        await console.sees("is thrown away")


@pytest.mark.parametrize("halt", [signal.SIGSTOP, signal.SIGKILL])
async def test_a_shard_that_is_halted_has_no_rate_while_the_other_goes_on(lab, halt):
    body = """
        out = open(sys.argv[1], "w")
        ready()
        for n in range(10**6):
            print(json.dumps({"id": f"{out.name} {n}", "prompt": "?", "response": "Yes."}), file=out, flush=True)
            time.sleep(0.05)
    """
    first, _ = (lab.job(body, name) for name in ("a.jsonl", "b.jsonl"))
    async with open_console() as console:
        await console.sees("a.jsonl +1")
        run = console.view.run
        await console.until(lambda: all(map(run.rate_of, run.status.files)))
        await console.press("3")
        first.send_signal(halt)
        await console.sees("a.jsonl 0/min")
        halted, other = sorted(run.status.files, key=lambda file: file.path)
        assert halted.rate > 0 and run.rate_of(other) > 0


async def test_a_job_that_moves_on_to_its_next_file_keeps_its_count(lab):
    body = """
        for part in range(2):
            with open(f"part-{part}.jsonl", "w") as out:
                print(json.dumps({"id": part, "response": f"From part {part}."}), file=out, flush=True)
                ready()
                while not os.path.exists(f"go-{part}"):
                    time.sleep(0.05)
    """
    lab.job(body)
    async with open_console() as console:
        await console.sees("From part 0.")
        (lab.folder / "go-0").touch()
        await console.sees("From part 1.", "No findings in 2 samples")


async def test_a_jobs_output_is_followed_and_the_job_is_remembered_after_it_ends(lab):
    log = lab.folder / "job.log"
    with open(log, "ab") as output:
        job = lab.job(LEAKING_JOB, stdout=output, stderr=subprocess.STDOUT)
    async with open_console() as console:
        await console.sees("Reasoning is leaking")
        append(log, b"loading\n\r 10%|#   \r 20%|##  ")
        await console.press("l")
        await console.sees("loading", "20%|##")
        append(log, b"\r 30%|### \n\x1b[31mKeyError\x1b[0m: 'reasoning'\n")
        await console.sees("30%|###", "KeyError: 'reasoning'")
        assert "10%|" not in console.text and "20%|" not in console.text
    job.kill()
    job.wait()
    written = len((lab.folder / "raw.jsonl").read_bytes().splitlines())
    async with open_console() as console:
        await console.sees("ended", "last sample", f"{written} written", f"Answer {written - 1}.")
        await console.press("l")
        await console.sees("KeyError: 'reasoning'")


def test_the_end_of_a_large_file_is_judged_before_the_rest_is_read(tmp_path):
    file = write(tmp_path / "raw.jsonl", [*map(row, range(29_000)), *map(leaking, range(29_000, 30_000))])
    spec = RunSpec((str(file),))
    watched = Watched(spec)

    def newest():
        return watched.rows(ListRows(spec, "last", reach=0)).rows

    while [each.id for each in newest()] != [29_999]:
        watched.step()
    (early,), status = newest(), watched.status()
    assert (early.line, early.codes, status.samples, status.progress < 1) == (None, ("reasoning-leak",), 200, True)
    while not watched.step():
        pass
    assert (newest()[0].key, newest()[0].line, watched.status().samples) == (early.key, 30_000, 30_000)


async def test_the_console_keeps_its_place_when_the_provisional_rows_give_way(tmp_path):
    file = write(tmp_path / "raw.jsonl", lines([row(None)]) * 59_998)
    append(file, [row("a"), row("b")])
    async with browsing(file) as console:
        await console.sees("answer b")
        await console.press("k")
        await console.sees("No findings in 60,000 samples", "id a · raw.jsonl line 59,999")
        assert " new · " not in console.text


async def test_the_reader_goes_from_part_to_part(tmp_path):
    texts = {name: "\n".join(f"{name} {n}." for n in range(99)) for name in ("prompt", "reasoning", "content")}
    async with browsing(write(tmp_path / "raw.jsonl", [{"id": 0, **texts}])) as console:
        await console.sees("content 0.")
        await console.press("tab", "enter")  # from the prompt's pane, too
        await console.sees("] Next part", "prompt 20.")
        await console.press("]", "]")
        await console.sees(" Answer ", "content 20.")
        await console.press("[")
        await console.sees("t folds it", "reasoning 20.")
