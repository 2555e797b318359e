"""The parent of all the demo's processes. When its stdin closes, however andon ended, it clears everything away."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from tui.demo import scripts

TOTAL, WRITTEN = 88_000, 4_200


def _write_files() -> None:
    def write(name: str, rows: list[dict[str, object]]) -> None:
        Path(name).write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")

    prompts = [scripts.prompt_for(number) for number in range(200)]
    answers = [scripts.answer_to(prompt) for prompt in prompts]
    lines = [json.dumps(prompt) for prompt in prompts]
    Path("prompts.jsonl").write_text(
        "".join(f'{{"sample_id": {n}, "prompt": {lines[n % 200]}}}\n' for n in range(TOTAL))
    )
    write("raw.jsonl", [scripts.sample(n, "", scripts.without_a_parser(*answers[n % 200])) for n in range(WRITTEN)])
    # A second run, with the parser on, to diff against. Sampling changed a few words.
    reworded = [(thought.replace("should", "ought to").replace("Let me", "I will"), text) for thought, text in answers]
    write("with-parser.jsonl", [scripts.sample(n, *reworded[n % 200]) for n in range(WRITTEN + 400)])
    os.utime("prompts.jsonl", (time.time() - 60,) * 2)
    Path("busy").touch()
    Path("sglang").mkdir()
    for name, module in (("sglang/launch_server.py", "server"), ("run_inference.py", "client")):
        Path(name).write_text(f"from tui.demo.{module} import main\n\nmain()\n")
    Path("sglang/__init__.py").touch()


def _start(log: str, *arguments: str) -> "subprocess.Popen[bytes]":
    folder, name = os.path.split(sys.executable)  # started by name, as people start theirs
    with open(log, "w") as output:
        process = subprocess.Popen(
            [name, *arguments],
            env={**os.environ, "PATH": folder},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=0,
        )
    threading.Thread(target=process.wait, daemon=True).start()
    return process


def main() -> None:
    folder, started = tempfile.mkdtemp(prefix="andon-demo-"), []
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit())
    try:
        os.chdir(folder)
        _write_files()
        started.append(
            _start("server.log", "-m", "sglang.launch_server", "--model", "simulated/reasoner-32b", "--tp", "8")
        )
        while not Path("port").exists() and started[0].returncode is None:
            time.sleep(0.01)
        files = ("--input", "prompts.jsonl", "--output", "raw.jsonl")
        started.append(_start("run.log", "run_inference.py", *files, "--port", Path("port").read_text()))
        print(os.getcwd(), flush=True)
        sys.stdin.read()
    finally:
        for process in started:
            if process.returncode is None:  # once it is reaped, its number may be another's
                with contextlib.suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
