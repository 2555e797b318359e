"""Which lines of a log are failures, and what a log's end says of its job."""

import time

import pytest

from remote_agent.logs.reading import LogReader
from remote_agent.logs.sources import _added

UNCAUGHT = 'Traceback (most recent call last):\n  File "run.py", line 9, in <module>\n    main()\n'
CAUGHT = 'Traceback (most recent call last):\n  File "run.py", line 4, in ask\n    post()\n'


def read(text, started=0.0, at=1.0):
    reader = LogReader(started)
    for line in text.replace("\r", "\n").split("\n"):
        reader.add(line, at)
    return reader.status(at, has_ended=True)


@pytest.mark.parametrize(
    "text",
    [
        "2026-01-02 03:04:05,678 - ERROR - Sample 12: bad gateway",
        "ERROR:root:boom",
        *("An error occurred: 'choices'", "Unexpected error: x", "OpenAI API error: timeout", "Got exception: x"),
        *("Task 12 generated an exception: x", "HTTP 500: Internal Server Error", "Worker 3 error: x"),
        "Could not get response for 12: TimeoutError()",
        "2026-01-02 03:04:05,678 - __main__ - WARNING - Error on 12: timeout",
        "Error processing sample 12: timed out",
        "[12] Error: HTTP Error 500: Internal Server Error",
        "Failed to get a response for 12",
        "WARNING:root:request 12 failed: 400, skipping",
        "sample 12 failed: timed out",
        "[warn] skipping prompt 12 after an error",
        "id=12 openai.BadRequestError: Error code: 400 - too long",
        "12: <urlopen error [Errno 111] Connection refused>",
        "Request 12 failed after 3 retries",
        "ERROR attempt 3/3 failed for 12",
        "ERROR 429: Rate limit reached. Please try again in 2s",
        "Error: HTTPConnectionPool(host='x'): Max retries exceeded with url",
        '{"level": "error", "event": "request"}',
        " 12%|█▏  | 12/100 [00:01<00:09,  9.9it/s]Error on 12: timed out",
        "\x1b[31mERROR\x1b[0m boom",
        f"ERROR:root:request 12\n{CAUGHT}OSError: down",
        f"{CAUGHT}OSError: down\n\nDuring handling of the above exception:\n\n{CAUGHT}URLError: x",
    ],
)
def test_one_failure(text):
    assert read(f"{text}\nnext").failed == 1


@pytest.mark.parametrize(
    "text",
    [
        " 12%|█▏  | 12/100 [00:01<00:09,  9.9it/s, errors=3, failed=3]",
        "run.py:3: FutureWarning: this will be an error in 5.0",
        "WARNING: failed to import flash_attn",
        "Processed 500, failed: 0",
        "Done: 100 ok, 0 errors",
        "Error rate: 0.2%",
        "Error handling in Python is done with try and except. Step 1: wrap the call",
        "Answer 3: syntax error: a colon is missing",
        "mean squared error: 0.3",
        "Prompt 7: Find the error in this code. It raises ValueError: invalid literal",
        "Answer: the test failed because of a timeout",
        "INFO:openai._base_client:Retrying request to /chat/completions in 0.4 seconds",
        'INFO:httpx:HTTP Request: POST http://x "HTTP/1.1 500 Internal Server Error"',
        "ERROR request 12 failed (attempt 1/3): timed out",
        "ERROR request 12 failed: timed out\nWARNING retrying in 2 s",
        f"{CAUGHT}OSError: down\nRetrying 12",
        f"WARNING request failed, will retry\n{CAUGHT}OSError: down",
        f"Exception ignored in: <function close>\n{CAUGHT}OSError: closed",
        "timeout=600 max_retries=3",
        "=" * 200 + " a report on the error",
    ],
)
def test_no_failure(text):
    assert read(f"{text}\nnext").failed == 0


def test_failures_are_grouped_by_what_does_not_vary():
    codes = [400] * 5 + [500] * 2
    log = read("".join(f"ERROR id a{n}f failed: HTTP Error {code}\n" for n, code in enumerate(codes)))
    assert [(kind.count, kind.examples[0][-3:], len(kind.examples)) for kind in log.commonest] == [
        (5, "400", 3),
        (2, "500", 2),
    ]


TORCHRUN = (
    "".join(f"[rank1]: {line}\n" for line in f"{UNCAUGHT}torch.OutOfMemoryError: CUDA out of memory".splitlines())
    + "[rank0]:[W102 ProcessGroupNCCL.cpp:1250] Warning: destroy_process_group() was not called\n"
    + f"E0102 03:04:05.678 api.py:869] failed (exitcode: 1) local_rank: 1\n{UNCAUGHT}torch.ChildFailedError: \n"
    + "=====\nrun.py FAILED\n-----\n"
    + "Failures:\n  <NO_OTHER_FAILURES>\nRoot Cause (first observed failure):\n[0]:\n  rank: 1\n"
)


@pytest.mark.parametrize(
    ("text", "fatal"),
    [
        (f"{UNCAUGHT}KeyError: 'id'\n", "KeyError: 'id'"),
        (
            f" 5%|▏ | 5/100 [00:01<00:09,  9.9it/s]{UNCAUGHT}KeyError: 1\n 5%|▏ | 5/100 [00:01<00:09,  9.9it/s]",
            "KeyError: 1",
        ),
        (f"{UNCAUGHT}openai.APIError: Error code: 400\nUnclosed client session\n", "openai.APIError: Error code: 400"),
        (f"{UNCAUGHT}ValidationError: 1 error\nprompt\n  Field required\n", "ValidationError: 1 error"),
        (TORCHRUN, "torch.OutOfMemoryError: CUDA out of memory"),
        ("run.sh: line 3: 4242 Killed                  python run.py\n", "run.sh: line 3: 4242 Killed"),
        (
            "[Rank 1] Watchdog caught collective operation timeout: WorkNCCL\nterminate called after throwing",
            "[Rank 1] Watch",
        ),
        (f"{UNCAUGHT}KeyError: 1\nsample 6 ok\n", None),
        (f"{CAUGHT}KeyError: 1\n", None),
        (f"ERROR:root:sample 6\n{UNCAUGHT}KeyError: 1\n" * 2, None),
        (f"ERROR:root:sample 6\n{UNCAUGHT}KeyError: 1\n", "KeyError: 1"),
        (f"{UNCAUGHT}KeyboardInterrupt\n", None),
        ("ERROR sample 6: CUDA out of memory, halving the batch\n", None),
    ],
    ids=range(13),
)
def test_what_a_log_ends_with(text, fatal):
    log = read(text)
    assert (log.fatal[: len(fatal or "")] if log.is_uncaught else None) == fatal


def logged(process, text, level="ERROR"):
    return "".join(f"({process} pid=5) {level} 01-02 03:04:05 [core.py:1] {line}\n" for line in text.splitlines())


@pytest.mark.parametrize("refusal", ["Error with model", f"Error in the prompt\n{CAUGHT}ValueError: too long"])
@pytest.mark.parametrize(
    ("client_says", "failed"),
    [
        ("", 4),
        ("ERROR request 7 failed: 400\n", 4),
        (f"ERROR request 7\n{CAUGHT}HTTPError: 400\n", 4),
        ("request 7 failed, retrying\n", 0),
        ("Retrying request to /chat/completions in 0.4 seconds\n", 0),
        ("ERROR request 7 failed: 400\nRetrying in 2 s\n", 0),
    ],
)
def test_a_request_counts_once_where_the_server_and_the_client_share_a_log(refusal, client_says, failed):
    server_says = logged("APIServer", refusal) + 'INFO:     127.0.0.1:5 - "POST /v1/completions HTTP/1.1" 400\n'
    for text in (4 * (server_says + client_says), 4 * server_says + 4 * client_says):
        status = read(text)
        assert (status.failed, status.failed_lately, sum(kind.count for kind in status.commonest)) == 3 * (failed,)
        assert (status.first_failure_at is None) == (not failed)


@pytest.mark.parametrize(
    ("later", "client_says", "expected"),
    [
        (3600, 3 * "ERROR request 7 failed: timed out\n", (8, 3, 3610)),
        (3600, 3 * "request 7 timed out, retrying\n", (5, 0, 10)),
        (2, 2 * "request 7 failed, retrying\nRetrying in 2 s\n", (3, 3, 10)),
        (20, 3 * "ERROR request 7 failed\n" + "request 8 failed, retrying\n", (4, 4, 30)),
    ],
)
def test_the_client_answers_only_for_as_many_of_the_servers_failures_as_were_recent(later, client_says, expected):
    reader = LogReader(0)
    for text, at in ((5 * logged("APIServer", "Error with model"), 10), (client_says, 10 + later)):
        for line in text.splitlines():
            reader.add(line, at)
    status = reader.status(10 + later, has_ended=True)
    assert (status.failed, status.failed_lately, status.last_failure_at) == expected


def test_what_a_healthy_vllm_says_as_it_starts_is_no_failure():
    missing = "Module x was found but failed to import\n{}ModuleNotFoundError: No module named 'x'\n"
    warning = logged("Worker", f"No fast kernels\n{CAUGHT}OSError: libx.so", "WARNING")
    status = read(missing.format(CAUGHT) + warning)
    assert (status.failed, status.fatal, status.last_error) == (0, None, None)
    assert read(missing.format(UNCAUGHT)).is_uncaught
    for announcement in ("", "ERROR:root:Failed to import x\n", "sample 3: failed to import the verifier\n"):
        status = read(f"{announcement}{CAUGHT}ImportError: no x")
        assert (status.failed, status.fatal) == (1, "ImportError: no x")


def test_vllms_front_end_only_reports_what_killed_its_engine():
    engine = logged("EngineCore", f"{CAUGHT}RuntimeError: CUDA error\nDumping the scheduler's state")
    front = logged("APIServer", f"{CAUGHT}EngineDeadError: See above") + "(APIServer pid=5) INFO:     Shutting down\n"
    assert read(engine + front).fatal == "RuntimeError: CUDA error"


def test_an_earlier_attempt_is_left_out_by_its_crash_or_its_stamps():
    failures = "ERROR request failed\n" * 9
    assert read(f"Loading 5 prompts\n{failures}{UNCAUGHT}OSError\n" + "Loading\n" * 4 + "ERROR again\n").failed == 1
    old, new = (f"{time.strftime('%F %T', time.localtime(at))} ERROR request failed\n" for at in (1e9, 1e9 + 500))
    assert read(old * 9, started=1e9 + 400, at=1e9 + 500).failed == 0
    assert read(old * 9 + new, started=1e9 + 400, at=1e9 + 500).failed == 1


def test_stamps_in_another_time_zone_are_not_taken_for_an_earlier_attempts():
    line = f"{time.strftime('%F %T', time.localtime(1e9 - 8 * 3600))} ERROR request failed\n"
    assert read(line * 9, started=1e9 - 60, at=1e9).failed == 9


@pytest.mark.parametrize(
    ("line", "bar"),
    [
        ("Generating:  12%|█▏  | 12/100 [00:01<00:09,  9.9it/s]", (12, 100)),
        ("Progress: 12/100", (12, 100)),
        ("[12/100] done", (12, 100)),
        ("Loading checkpoint shards: 100%|██| 4/4 [00:01<00:00,  3it/s]", None),
        ("The answer is 3/4", None),
    ],
)
def test_which_bars_count_samples(line, bar):
    found = read(line).bar
    assert (found and (found.done, found.total)) == bar


def test_the_place_in_a_pane_is_found_again_after_its_oldest_lines_have_gone():
    lines = [f"line {n}" for n in range(100)]
    assert _added(lines[:60], lines[:70]) == _added(lines[:60], lines[10:70]) == lines[60:70]
