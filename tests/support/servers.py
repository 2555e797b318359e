"""A scripted HTTP server on loopback. The SGLang, vLLM and Ollama pages follow those servers' sources or API."""

import contextlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

RECORDED = Path(__file__).parents[1] / "tui" / "servers" / "replies"
CHAT = "/v1/chat/completions"
STREAM = "text/event-stream"


def recorded(name):
    """A reply of a real llama.cpp server running SmolLM2-135M-Instruct."""
    return (RECORDED / name).read_text()


def models(owner):
    return {"object": "list", "data": [{"id": "org/model", "owned_by": owner}]}


def chat_stream(*deltas, finish="stop"):
    choices = [{"delta": {"role": "assistant", "content": None}}, *({"delta": delta} for delta in deltas)]
    events = [{"choices": [choice]} for choice in (*choices, {"delta": {}, "finish_reason": finish})]
    return events_of(*events, {"choices": [], "usage": {}}) + "data: [DONE]\n\n"


def events_of(*events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events)


def endless():
    while True:
        yield events_of({"choices": [{"delta": {"content": "la "}}]})
        time.sleep(0.01)


def sglang(parser=None, running=12):
    figures = {"num_running_reqs": running, "num_queue_reqs": 3 * bool(running), "token_usage": 0.5}
    figures |= {"gen_throughput": 900, "spec_accept_rate": 0.75}
    lines = (
        f'sglang:{name}{{tp_rank="{rank}",model_name="m"}} {value}'
        for name, value in figures.items()
        for rank in (0, 1)
    )
    info = {"model_path": "org/model", "reasoning_parser": parser}
    return {"/v1/models": models("sglang"), "/ready": "", "/model_info": info, "/metrics": "\n".join(lines)}


class Server:
    """A route's value is its JSON, its text, (status, text), or a function that yields the pieces of a stream."""

    def __init__(self, routes, key=None, tls=None):
        self.routes = routes
        self.requests = []
        self.hung_up = threading.Event()
        self._key = key
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self._http.daemon_threads = True
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.port = self._http.server_port
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._http.shutdown()
        self._http.server_close()

    def paths(self):
        return [request["path"] for request in self.requests]

    def _answer(self, request):
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        key = request.headers.get("Authorization", "").removeprefix("Bearer ")
        self.requests.append(
            {"path": request.path, "at": time.monotonic(), "key": key, "body": body and json.loads(body)}
        )
        reply = self.routes.get(request.path, (404, {"detail": "Not Found"}))
        if self._key and key != self._key and request.path.startswith("/v1"):
            reply = (401, {"error": f"Incorrect key {key}"})
        status, reply = reply if isinstance(reply, tuple) else (200, reply)
        pieces = reply() if callable(reply) else [reply if isinstance(reply, str) else json.dumps(reply)]
        request.send_response(status)
        request.send_header(
            "Content-Type", STREAM if callable(reply) or pieces[0].startswith("data:") else "text/plain"
        )
        request.end_headers()
        for piece in pieces:
            request.wfile.write(piece.encode())

    def _handler(server):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                with contextlib.suppress(OSError):
                    return server._answer(self)
                server.hung_up.set()
                return None

            do_POST = do_GET

            def log_message(self, *arguments):
                pass

        return Handler
