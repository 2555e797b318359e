"""The demo's run_inference.py: a batch client as people write them."""

import argparse
import http.client
import json
import signal
import sys

from tui.demo import scripts


def main() -> None:
    parser = argparse.ArgumentParser()
    for name in ("--input", "--output", "--port"):
        parser.add_argument(name)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit("\nSIGTERM: the output is flushed, exiting"))
    with open(options.output, encoding="utf-8") as done, open(options.input, encoding="utf-8") as prompts:
        start, rows = len(done.readlines()), prompts.readlines()
    print(f"Resuming at row {start} of {len(rows)}", flush=True)
    server = http.client.HTTPConnection("127.0.0.1", int(options.port))
    with open(options.output, "a", encoding="utf-8") as output:
        for row in map(json.loads, rows[start:]):
            body = {"messages": [{"role": "user", "content": row["prompt"]}]}
            server.request("POST", "/v1/chat/completions", json.dumps(body))
            message = json.load(server.getresponse())["choices"][0]["message"]
            sample = scripts.sample(row["sample_id"], message.get("reasoning") or "", message["content"])
            print(json.dumps(sample, ensure_ascii=False), file=output, flush=True)
            print(f"\r{row['sample_id'] + 1}/{len(rows)} samples", end="", file=sys.stderr, flush=True)
