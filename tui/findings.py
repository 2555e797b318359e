"""Each finding in plain words, with its likely cure and the share at which it becomes an alarm."""

from typing import NamedTuple


class Meaning(NamedTuple):
    label: str  # for a narrow column
    headline: str  # completed by " in 97% of 4,210 samples"
    cure: str
    alarm_at: float  # a smaller share is a count, not an alarm


MEANINGS = {
    "reasoning-lost": Meaning(
        "lost",
        "Reasoning was generated but not saved",
        "The client reads a field that the server does not send. SGLang and llama.cpp send reasoning_content; "
        "vLLM and Ollama send reasoning. Probe the server to see which. These samples must be generated again.",
        0.02,
    ),
    "reasoning-leak": Meaning(
        "leak",
        "Reasoning is leaking into content",
        "Start the server with a reasoning parser (--reasoning-parser, or llama.cpp's --reasoning-format), and check "
        "that the client reads the field it then sends. andon repair splits the samples already written.",
        0.01,
    ),
    "error": Meaning(
        "error",
        "Requests failed",
        "Look at the server's log and health, and at the client's timeout. andon todo lists the rows to run again.",
        0.05,
    ),
    "garbled": Meaning(
        "garbled",
        "The text is garbled",
        "The tokenizer is decoding wrongly. Check that the tokenizer and transformers versions suit the model; "
        "the prompts may be damaged too.",
        0.02,
    ),
    "repetition": Meaning(
        "loop",
        "The model is stuck in a loop",
        "More tokens will not help. Use the model's recommended sampling rather than greedy decoding. "
        "A run of one character usually means NaNs on the server.",
        0.05,
    ),
    "empty-content": Meaning(
        "empty",
        "There is no answer",
        "If they hit the token limit, raise it. If nearly all have the answer in the reasoning, the server has "
        "the wrong reasoning parser, or one is on while thinking is off.",
        0.1,
    ),
    "unclosed-thinking": Meaning(
        "unclosed",
        "Thinking never closes",
        "Raise the token limit, or remove a stop string that can fire inside the thinking.",
        0.1,
    ),
    "special-token": Meaning(
        "token",
        "Control tokens are left in the text",
        "Check the chat template and stop tokens, and that skip_special_tokens is on.",
        0.02,
    ),
    "unparsed-tool-call": Meaning(
        "tool",
        "Tool calls are left unparsed",
        "Start the server with the tool-call parser for this model (--tool-call-parser).",
        0.02,
    ),
    "stray-tag": Meaning(
        "tag",
        "A thinking tag is left in the content",
        "The parser split at the first of several closing tags. Strip the rest when you use the samples.",
        0.05,
    ),
    "truncated": Meaning("cut", "The token limit was hit", "Raise max_tokens, or the server's context length.", 0.15),
    "duplicate-id": Meaning(
        "dup",
        "Ids are repeated",
        "A resume has redone rows, or shards overlap; expect as many to be missing. andon todo lists those.",
        0.01,
    ),
    "bad-line": Meaning(
        "bad line",
        "Lines are not JSON",
        "Something else writes to this file, or a writer was killed mid-line. Give each writer its own file.",
        0.02,
    ),
}
