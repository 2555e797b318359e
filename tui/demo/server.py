"""The demo's inference server: it speaks as SGLang does with no reasoning parser, and has a worker for each GPU."""

import contextlib
import json
import os
import re
import subprocess
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from tui.demo import scripts

GPUS = 8
MODEL = "simulated/reasoner-32b"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    running = 0
    generated = 0

    def log_message(self, format: str, *args: Any) -> None:
        print(time.strftime("[%H:%M:%S]"), format % args, flush=True)

    def do_GET(self) -> None:
        metrics = {
            "num_running_reqs": Handler.running,
            "num_queue_reqs": 0,
            "generation_tokens_total": Handler.generated,
            "token_usage": 0.04 + 0.37 * Handler.running,
        }
        pages = {
            "/ready": "",
            "/metrics": "".join(f'sglang:{name}{{tp_rank="0"}} {value}\n' for name, value in metrics.items()),
            "/v1/models": json.dumps({"data": [{"id": MODEL, "owned_by": "sglang"}]}),
            "/model_info": json.dumps({"model_path": MODEL, "reasoning_parser": None}),
        }
        self._reply(pages.get(self.path, "not found"), 200 if self.path in pages else 404)

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        text = scripts.without_a_parser(*scripts.answer_to(body.get("text") or body["messages"][-1]["content"]))
        Handler.running += 1
        try:
            if body.get("stream"):
                self._stream(text)
            else:
                time.sleep(0.45)
                message = {"role": "assistant", "content": text, "reasoning_content": None}
                self._reply(json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}))
        finally:
            Handler.running -= 1
            Handler.generated += len(text) // 4
            Path("busy").touch()

    def _stream(self, text: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Connection", "close")
        self.end_headers()
        for word in re.finditer(r"\S+\s*", text):
            finish = "stop" if word.end() == len(text) else None
            event: dict[str, Any] = {"choices": [{"delta": {"content": word[0]}, "finish_reason": finish}]}
            if self.path == "/generate":
                event = {"text": text[: word.end()], "meta_info": {"finish_reason": finish and {"type": finish}}}
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())
            time.sleep(0.015)
        self.wfile.write(b"data: [DONE]\n\n")

    def _reply(self, text: str, status: int = 200) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()


def main() -> None:
    # Each worker is a shell waiting on a pipe, so it ends when this process does. It holds a pretend device.
    workers = []
    for index in range(GPUS):
        with open(f"nvidia{index}", "w") as device:
            title = f"sglang::scheduler_TP{index}"
            workers.append(subprocess.Popen([title], executable="/bin/sh", stdin=subprocess.PIPE, stdout=device))
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    Path("workers").write_text(json.dumps([worker.pid for worker in workers]))
    Path("port.new").write_text(str(server.server_port))
    os.replace("port.new", "port")
    server.serve_forever()
