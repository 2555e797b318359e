"""One request, to see what the server really sends."""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import Any

import httpx
import orjson
from httpx_sse import EventSource

from remote_agent.protocol.rewriting import JudgeReply
from remote_agent.protocol.samples import Sample
from remote_agent.protocol.session import Refusal
from tui.servers.endpoint import Page, ServerError, dig, error_in, read_page
from tui.servers.watcher import Watcher

DEFAULT_PROMPT = "What is 17 times 23?"
_REASONING_FIELDS = ("reasoning_content", "reasoning", "thinking")
_MOST_STREAMED = 32 * 1024 * 1024
_MOST_TEXT = 1024 * 1024
_RAW_KEPT = 256 * 1024


def parse_body(text: str) -> dict[str, Any]:
    try:
        body = orjson.loads(text)
    except ValueError:
        body = None
    if not isinstance(body, dict):
        raise Refusal('The body should be a JSON object, such as {"max_tokens": 512}.')
    return body


@dataclass
class Probe:
    """It fills in as the reply streams, and keeps what it had if that fails."""

    watcher: Watcher
    prompt: str
    body: dict[str, Any] = field(default_factory=dict)
    uses_generate: bool = False  # SGLang's own route, which applies no chat template and no parser
    tags: tuple[tuple[str, str], ...] = ()
    turns: tuple[tuple[str, str], ...] = ()
    reasoning: str = ""
    content: str = ""
    reasoning_field: str | None = None
    finish: str | None = None
    raw: str = ""
    first_token: float | None = None  # seconds
    error: ServerError | None = None
    sample: Sample | None = None  # once it has ended

    async def run(self, seconds: float, changed: Callable[[], None] = lambda: None) -> None:
        began, endpoint = time.monotonic(), self.watcher.endpoint
        route = "/generate" if self.uses_generate else "/v1/chat/completions"
        try:
            async with (
                asyncio.timeout(seconds),
                endpoint.request(route, seconds / 2, self._request()) as response,
                contextlib.aclosing(self._events(response)) as events,
            ):
                async for event in events:
                    self._take(event)
                    if self.first_token is None and (self.reasoning or self.content):
                        self.first_token = time.monotonic() - began
                    changed()
        except TimeoutError:
            self.error = ServerError(f"the stream had not ended after {seconds:g} s, so it was cut. Set max_tokens.")
        except ServerError as error:
            self.error = error
        hide = endpoint.hide
        self.reasoning, self.content = hide(self.reasoning), hide(self.content)
        request = JudgeReply(self.prompt, self.reasoning, self.content, self.finish, self.tags)
        self.sample = await self.watcher.endpoint.host.call(request, Sample)

    @property
    def verdict(self) -> str:
        codes = self.sample.codes if self.sample else ()
        if self.reasoning.strip():
            return "separate"
        if "reasoning-leak" in codes or "unclosed-thinking" in codes:
            return "inline"
        # Cut off with no sign either way, it may have been thinking whose closing tag never came.
        return "inconclusive" if self.error or "truncated" in codes or not self.content.strip() else "none"

    def _request(self) -> dict[str, Any]:
        if self.uses_generate:
            sampling = {"max_new_tokens": self.body.get("max_tokens", 1024)}
            own = {key: value for key, value in self.body.items() if key != "max_tokens"}
            return {"text": self.prompt, "sampling_params": sampling, "stream": True} | own
        is_plain_chat = self.turns and all(role in ("system", "user", "assistant") for role, _ in self.turns)
        messages = [
            {"role": role, "content": text} for role, text in (self.turns if is_plain_chat else [("user", self.prompt)])
        ]
        # JSON allows a lone surrogate, and UTF-8 does not.
        messages = [each | {"content": each["content"].encode("utf-8", "replace").decode()} for each in messages]
        return {"model": self.watcher.status.model or "default", "messages": messages, "stream": True} | self.body

    async def _events(self, response: httpx.Response) -> AsyncGenerator[Any, None]:
        endpoint = self.watcher.endpoint
        if response.status_code != 200 or "event-stream" not in response.headers.get("content-type", ""):
            page = await read_page(response)
            self._note_raw(page.text)
            if page.status != 200 or not (dig(page.json, "choices") or dig(page.json, "text") or error_in(page.json)):
                raise endpoint.explain(page)
            yield page.json
            return
        response.stream = _Bounded(response.stream)  # type: ignore[arg-type]
        async for event in EventSource(response).aiter_sse():
            self._note_raw(f"data: {event.data}\n")
            if event.data.strip() == "[DONE]":
                return
            try:
                yield orjson.loads(event.data or "null")
            except ValueError:
                raise endpoint.explain(Page(200, event.data)) from None
        if self.finish is None:
            raise ServerError("the stream ended before the answer did.")

    def _note_raw(self, text: str) -> None:
        if len(self.raw) < _RAW_KEPT:
            self.raw += self.watcher.endpoint.hide(text)[:_RAW_KEPT]

    def _take(self, event: Any) -> None:
        if error := error_in(event):
            raise ServerError(f"the server reported an error in its reply: {self.watcher.endpoint.hide(error)[:300]}")
        if self.uses_generate:
            text = _text(dig(event, "text"))
            # Cumulative, unless the server was started with --incremental-streaming-output.
            self.content = text if text.startswith(self.content) else self.content + text
            finish = dig(event, "meta_info", "finish_reason", "type")
        else:
            choice = dig(event, "choices", 0)
            message = dig(choice, "delta") or dig(choice, "message")
            name = next((name for name in _REASONING_FIELDS if _text(dig(message, name))), None)
            self.reasoning_field = self.reasoning_field or name
            self.reasoning += _text(dig(message, name)) if name else ""
            self.content += _text(dig(message, "content"))
            finish = dig(choice, "finish_reason")
        self.finish = _text(finish) or self.finish
        if self.finish in ("abort", "error"):
            raise ServerError(f"the server gave the request up (its finish reason is {self.finish}).")
        if len(self.reasoning) + len(self.content) > _MOST_TEXT:
            raise ServerError("the stream passed a million characters, so it was cut. Set max_tokens.")


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""


class _Bounded(httpx.AsyncByteStream):
    """The event parser would keep a line that never ends."""

    def __init__(self, stream: httpx.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for data in self._stream:
            size += len(data)
            if size > _MOST_STREAMED:
                raise ServerError("the stream passed 32 MiB, so it was cut. Set max_tokens.")
            yield data

    async def aclose(self) -> None:
        await self._stream.aclose()
