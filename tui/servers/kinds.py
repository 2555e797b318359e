"""What differs between inference servers. Adding one is adding a row, and a test."""

from typing import NamedTuple


class Kind(NamedTuple):
    name: str
    owner: str = ""  # owned_by in /v1/models
    prefixes: tuple[str, ...] = ()  # of its metrics
    health: str | None = None  # never a route that generates, as SGLang's /health does
    enable_metrics: str = "This server offers no metrics that andon knows."
    enable_parser: str = "start it with its reasoning parser on"
    reasoning_field: str | None = None
    # The names of each figure's metric, best first.
    running: tuple[str, ...] = ()
    waiting: tuple[str, ...] = ()
    generated: tuple[str, ...] = ()  # a counter of tokens
    throughput: tuple[str, ...] = ()  # a gauge, for where no counter moves while a request runs
    kv_cache: tuple[str, ...] = ()
    acceptance: tuple[str, ...] = ()
    accepted_and_drafted: tuple[str, ...] = ()


SGLANG = Kind(
    "sglang",
    owner="sglang",
    prefixes=("sglang:", "sglang_"),
    health="/ready",
    enable_metrics="Start the server with --enable-metrics for its figures.",
    enable_parser="start it with --reasoning-parser",
    reasoning_field="reasoning_content",
    running=("num_running_reqs",),
    waiting=("num_queue_reqs",),
    generated=("realtime_tokens_total", "generation_tokens_total"),
    throughput=("gen_throughput",),
    kv_cache=("token_usage",),
    acceptance=("spec_accept_rate",),
)
VLLM = Kind(
    "vllm",
    owner="vllm",
    prefixes=("vllm:", "vllm_"),
    health="/health",
    enable_metrics="Start the server without --disable-log-stats for its figures.",
    enable_parser="start it with --reasoning-parser",
    reasoning_field="reasoning",
    running=("num_requests_running",),
    waiting=("num_requests_waiting",),
    generated=("generation_tokens_total",),
    kv_cache=("kv_cache_usage_perc", "gpu_cache_usage_perc"),
    accepted_and_drafted=("spec_decode_num_accepted_tokens_total", "spec_decode_num_draft_tokens_total"),
)
LLAMA_CPP = Kind(
    "llama.cpp",
    owner="llamacpp",
    prefixes=("llamacpp:",),
    health="/health",
    enable_metrics="Start the server with --metrics for its figures.",
    enable_parser="start it with --reasoning-format deepseek, which is its --reasoning-parser",
    reasoning_field="reasoning_content",
    running=("requests_processing",),
    waiting=("requests_deferred",),
    generated=("tokens_predicted_total",),
    kv_cache=("kv_cache_usage_ratio",),
)
OLLAMA = Kind(
    "ollama",
    owner="library",
    health="/api/version",
    enable_metrics="Ollama has no metrics.",
    enable_parser='use a model whose template supports thinking, and send "think": true',
    reasoning_field="reasoning",
)
OPENAI = Kind("openai", prefixes=("tgi_",), running=("batch_current_size",), waiting=("queue_size",))
KINDS = {kind.name: kind for kind in (SGLANG, VLLM, LLAMA_CPP, OLLAMA, OPENAI)}
