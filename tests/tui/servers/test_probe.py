import itertools
import json
import time

import pytest

from tests.support.servers import CHAT, Server, chat_stream, endless, events_of, recorded
from tui.servers.blame import blame
from tui.servers.probe import Probe


@pytest.mark.parametrize(
    ("reply", "verdict", "field"),
    [
        (recorded("llama-parser-off.sse"), "inline", None),
        (recorded("llama-parser-on.sse"), "separate", "reasoning_content"),
        (recorded("llama-cut-short.sse"), "inconclusive", None),
        (chat_stream({"reasoning": "Hmm."}, {"content": "391"}), "separate", "reasoning"),
        (chat_stream({"content": "The password: x</think>391"}), "inline", None),
        (chat_stream({"content": "<think>Hmm"}, finish="length"), "inline", None),
        (chat_stream({"content": "<think>\n\n</think>391"}), "none", None),
        ({"choices": [{"message": {"content": "391"}, "finish_reason": "stop"}]}, "none", None),
    ],
    ids=itertools.count(),
)
async def test_the_probes_verdict(watcher_of, reply, verdict, field):
    with Server({CHAT: reply}) as server:
        probe = Probe(watcher_of(server), "Why?")
        await probe.run(20)
    assert (probe.verdict, probe.reasoning_field, probe.error) == (verdict, field, None)


@pytest.mark.parametrize("texts", [("a", "a b</think>", "a b</think>c"), ("a", " b</think>", "c")])
async def test_generate_is_read_whether_cumulative_or_incremental(watcher_of, texts):
    events = [
        {"text": text, "meta_info": {"finish_reason": {"type": "stop"} if "c" in text else None}} for text in texts
    ]
    with Server({"/generate": events_of(*events)}) as server:
        probe = Probe(watcher_of(server), "Why?", uses_generate=True)
        await probe.run(20)
    assert (probe.content, probe.verdict) == ("a b</think>c", "inline")


def stalling():
    yield events_of({"choices": [{"delta": {"content": "a"}}]})
    time.sleep(30)


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ((401, {"error": "no"}), "--api-key-env"),
        ((503, {"error": {"message": "Loading model"}}), "still loading"),
        ("<!DOCTYPE html><html>", "HTML"),
        (events_of({"error": {"message": "out of memory"}}), "out of memory"),
        (events_of({"choices": [{"delta": {"content": "a"}}]}), "ended before the answer"),
        ((302, ""), "redirects"),
        (stalling, "stalled"),
        (endless, "had not ended"),
    ],
    ids=itertools.count(),
)
async def test_each_failure_of_a_probe_has_plain_words(watcher_of, reply, words):
    with Server({CHAT: reply}) as server:
        probe = Probe(watcher_of(server), "Why?")
        await probe.run(1.5 if callable(reply) else 20)
    assert words in str(probe.error)
    assert probe.verdict == "inconclusive"
    assert "request failed" in blame(probe, None).text


async def test_no_part_of_a_secret_shows_while_it_streams(watcher_of):
    tokens = ["Use ", "Q7", "X Z", "9J", " or ", "hf_", "W" * 10, "W" * 10, " now"]
    with Server({CHAT: chat_stream(*({"content": token} for token in tokens))}) as server:
        probe, seen = Probe(watcher_of(server, "Q7X Z9J"), "Why?"), []
        await probe.run(20, lambda: seen.append((probe.content, probe.raw)))
    assert probe.content == "Use *** or *** now"
    assert {text for text, _ in seen} == {"", "Use ", "Use ***", "Use *** or ", "Use *** or ***", "Use *** or *** "}
    assert not any(part in raw for _, raw in (*seen, ("", probe.raw)) for part in tokens[1:4])
    assert all(json.dumps(token) in probe.raw for token in ("Use ", " now"))


async def test_only_the_first_of_several_choices_is_read(watcher_of):
    deltas = [{"index": at % 2, "delta": {"content": text}} for at, text in enumerate("axby")]
    with Server({CHAT: events_of(*({"choices": [each]} for each in deltas)) + "data: [DONE]\n\n"}) as server:
        probe = Probe(watcher_of(server), "Why?", {"n": 2})
        await probe.run(20)
    assert probe.content == "ab"
