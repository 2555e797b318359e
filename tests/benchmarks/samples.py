"""Reading samples: the newest of a large file, a whole check, keys under load, a long sample, and the word diff."""

import json
import os
import random
import shutil
import statistics
import subprocess
import time
import venv

from remote_agent.protocol.samples import Sample
from tests.benchmarks.bench import ANDON, PEERS, Screen, percentile, report, samples_file, times_to, writer
from tui.diffing.samples import compare

JQ = ("jq", "-c", 'select(.reasoning == "") | .id')


def gigabyte():
    # Just under 10,000 characters a line, above which toolong hangs.
    return samples_file("large.jsonl", 104_000, 9_950)


def newest():
    files = (gigabyte(), samples_file("tiny.jsonl", 5, 9_950))
    ours = (("NEWEST", *ANDON, "--samples", file) for file in files)
    large, tiny, toolong = times_to(*ours, ("NEWEST", PEERS / "tl", gigabyte()))
    figures = (
        f"{large:.2f} s; toolong {toolong:.2f} s, tiny file {tiny:.2f} s: {large / toolong:.2f} ×, {large / tiny:.2f} ×"
    )
    name = f"Launch to the newest sample of {os.path.getsize(gigabyte()) / 1e9:.1f} GB"
    report(name, figures, "0.5 × and 1.3 ×", large <= min(0.5 * toolong, 1.3 * tiny))


def newest_of_ten_gigabytes():
    with open("huge.jsonl", "wb") as huge:
        for _ in range(10):
            with open(gigabyte(), "rb") as part:
                shutil.copyfileobj(part, huge)
        os.fsync(huge.fileno())
    files = ("huge.jsonl", samples_file("tiny.jsonl", 5, 9_950))
    large, tiny = times_to(*(("NEWEST", *ANDON, "--samples", file) for file in files))
    report(
        "The same for 10 GB",
        f"{large:.2f} s; tiny file {tiny:.2f} s: {large / tiny:.2f} ×",
        "1.3 ×",
        large <= 1.3 * tiny,
    )
    os.unlink("huge.jsonl")


def bare_python():
    """This Python, without orjson."""
    venv.create("bare")
    return os.path.abspath("bare/bin/python")


def race_with_jq(name, ours, theirs):
    def seconds(argv):
        began = time.monotonic()
        assert subprocess.run(argv, stdout=subprocess.DEVNULL).returncode in (0, 1)
        return time.monotonic() - began

    rounds = [(seconds(ours), seconds(theirs)) for _ in range(11)]
    andon, jq = map(statistics.median, zip(*rounds, strict=True))
    report(name, f"{andon:.1f} s; jq {jq:.1f} s: {jq / andon:.2f} × as fast", "1.5 × jq", jq / andon >= 1.5)


def check():
    ours = [*ANDON, "check", gigabyte(), "--python", bare_python()]
    race_with_jq("andon check, 1 GB, no orjson", ours, [*JQ, gigabyte()])


def key_delays(screen, keys_and_patterns):
    delays = []
    for key, pattern in keys_and_patterns:
        time.sleep(random.uniform(0.05, 0.15))
        pressed = screen.press(key)
        delays.append(1000 * (screen.wait_for(pattern, pressed, 10) - pressed))
    return f"95th percentile {percentile(delays, 0.95):.0f} ms, median {statistics.median(delays):.0f} ms", percentile(
        delays, 0.95
    )


def keys():
    with writer("busy", 200), Screen(*ANDON) as screen:
        screen.wait_for("question")
        screen.wait_for("Prompt", screen.press("3"))
        time.sleep(2)
        screen.wait_for(r"› +0 ", screen.press("g"))
        figures, worst = key_delays(screen, (("j", rf"› +{n} ") for n in range(1, 201)))
    report("Key to paint at 200 samples a second", figures, "50 ms", worst <= 50)


def long_answers():
    """Of a megabyte each. Every line on screen has a numbered word, which shows that it was painted."""
    prose = "so **the sum** of `x[i]` is \\(n^2\\), and then we check it once more"
    code = "    row{0} = solve(items[{0}:], 'a text', limit=1.5e3)  # and a remark"
    return {
        "Markdown": "\n".join(f"- row{n} {prose}" for n in range(13_500)),
        "code": "```python\n" + "\n".join(code.format(n) for n in range(13_500)) + "\n```",
        "one paragraph": " ".join(f"row{n} {prose}" for n in range(13_500)),
    }


def scrolling():
    page_down, page_up = "\x1b[6~", "\x1b[5~"
    moves = [*[page_down] * 40, *"j" * 40, "G", *[page_up] * 40, *"k" * 40, "g"]
    for kind, answer in long_answers().items():
        with open("long.jsonl", "w") as file:
            print(json.dumps({"id": 0, "prompt": "question", "content": answer}), file=file)
        with Screen(*ANDON, "--samples", "long.jsonl") as screen:
            screen.wait_for("chars")
            screen.wait_for("Enter Read", screen.press("3"))
            time.sleep(2)
            screen.wait_for("Answer", screen.press("\r"))
            time.sleep(2)
            figures, worst = key_delays(screen, ((key, r"row\d") for key in moves))
        report(f"Scrolling 1 MB in the reader: {kind}", figures, "50 ms", worst <= 50)


def diff():
    chance = random.Random(0)
    ours = [f"w{n}" for n in chance.choices(range(3000), k=20_000)]
    theirs = [word if chance.random() > 0.05 else "other" for word in ours]
    pair = [Sample(("f", 0, 0), content=" ".join(words)) for words in (ours, theirs)]
    began = time.monotonic()
    compare(*pair)
    report("Diff of two 20,000-word samples", f"{1000 * (time.monotonic() - began):.0f} ms")
