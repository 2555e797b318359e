"""Memory: at a million samples, and over a long run."""

import itertools
import time

from tests.benchmarks.bench import ANDON, Screen, crowd, report, running, samples_file, writer


def _megabytes(screen, field="VmRSS"):
    """Of the console, the agent's core, and its workers together."""

    def read(process):
        with open(f"/proc/{process.pid}/status") as status:
            return next((int(line.split()[1]) * 1024 / 1e6 for line in status if line.startswith(field)), 0)

    (core,) = screen.process.children()
    return read(screen.process), read(core), sum(map(read, core.children()))


def million():
    file = samples_file("million.jsonl", 1_000_000, 200)
    with crowd(2000), Screen(*ANDON, "--samples", file) as screen:
        screen.wait_for("of 1,000,000 samples")
        for key in "231":
            screen.press(key)
            time.sleep(2)
        console, core, workers = _megabytes(screen, "VmHWM")
    figures = f"core {core:.0f} MB, with its workers {core + workers:.0f} MB, console {console:.0f} MB"
    report(
        "Peak memory at a million samples",
        figures,
        "30, 120, 150 MB",
        core <= 30 and core + workers <= 120 and console <= 150,
    )


def soak():
    churn = running("sh", "-c", "while :; do for n in 1 2 3 4 5 6 7 8 9 10; do sleep 2.$n & done; sleep 1; done")
    with crowd(500), churn, writer("soak", 20), Screen(*ANDON) as screen:
        screen.wait_for("question")
        keys, readings = itertools.cycle("2jj3kkfdq1!q456?q1"), {}
        for minute in range(1, 21):
            while time.monotonic() < screen.began + 60 * minute:
                screen.press(next(keys))
                time.sleep(1.5)
            readings[minute] = _megabytes(screen)
    parts = zip(("console", "core", "workers"), readings[5], readings[10], readings[20], strict=True)
    figures = ", ".join(f"{name} {'/'.join(f'{size:.0f}' for size in sizes)}" for name, *sizes in parts)
    is_flat = all(late <= 1.05 * early + 1 for early, late in zip(readings[10], readings[20], strict=True))
    report("MB after 5, 10 and 20 minutes of churn", figures, "flat", is_flat)
