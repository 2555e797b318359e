"""Hiding API keys and tokens in command lines, environments and server replies."""

from __future__ import annotations

import re
import shlex
from typing import Sequence

MASK = "***"

# A name ends in one of these, so --max-tokens, --tokenizer and --sort-key are left alone.
_NAME = (
    r"(?:[\w.-]{0,60}[_.-])?"
    r"(?:(?:api|access|secret|private|auth|admin|license|subscription)[_-]?keys?|(?:auth|access|api)?token|secret"
    r"|password|passwd|passphrase|credentials?|authorization)"
)
_HARMLESS = re.compile(r"(?:^|[_.-])(?:eos|bos|pad|unk|sep|cls|mask|stop|end|start|per|no|use|special)[_-]token$", re.I)
_SECRET_NAME = re.compile(rf"-*{_NAME}|--key|(?-i:[A-Z][A-Z0-9_]*_(?:KEY|PAT|PASS))", re.I)
_VALUE = r"""(?P<value>"[^"]*"|'[^']*'|[^\s"'&;,}]+)"""
_NAMED = (
    re.compile(rf"(?<![\w.-])(?P<name>[\w.-]{{1,80}})(?:\\?[\"']\s*:\s*\\?|=|:[ ]+(?:Bearer |Basic )?){_VALUE}"),
    re.compile(rf"(?<![\w.-])(?P<name>--[\w.-]{{1,80}})\s+(?!-){_VALUE}"),
)
_BY_SHAPE = re.compile(
    r"(?<![\w-])(?:sk-[\w-]{16,}|hf_[A-Za-z0-9]{20,}|gh[pousr]_\w{20,}|github_pat_\w{20,}|xox[abprs]-[\w-]{10,}"
    r"|AKIA[A-Z0-9]{16}|AIza[\w-]{30,}|(?:gsk_|nvapi-|xai-|glpat-)[\w-]{20,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+)"
    r"|(?<=[Bb]earer )[\w.~+/=-]{6,}"
    r"|(?<=hooks\.slack\.com/services/)[\w/]+|(?<=/api/webhooks/)[\w/-]+"
)
_URL_PASSWORD = re.compile(r"(://[^\s/:@]*:)[^\s/]+(?=@)")
_WORTH_A_LOOK = re.compile(r"key|token|secret|pass|cred|auth|bearer|://|_pat|[\w-]{19}", re.I)


def is_secret(name: str) -> bool:
    return bool(_SECRET_NAME.fullmatch(name)) and not _HARMLESS.search(name)


def mask(text: str) -> str:
    if not _WORTH_A_LOOK.search(text):
        return text
    for pattern in _NAMED:
        text = _mask_named(pattern, text)
    return _URL_PASSWORD.sub(rf"\1{MASK}", _BY_SHAPE.sub(MASK, text))


def _mask_named(pattern: re.Pattern[str], text: str) -> str:
    # A harmless name's value is searched too: --env=HF_TOKEN=abc holds a secret inside one.
    pieces, done, match = [], 0, pattern.search(text)
    while match:
        start, end = match.span("value")
        if is_secret(match["name"]) and match["value"] not in ("null", "None", '""'):
            quote = text[start] if text[start] in "\"'" else ""
            pieces += [text[done:start], quote, MASK, quote]
            done = start = end
        match = pattern.search(text, start)
    return "".join(pieces) + text[done:]


def mask_assignment(text: str) -> str:
    """Masks one argument or environment entry, whose value runs to its end whatever it holds."""
    name, equals, value = text.partition("=")
    return f"{name}={MASK}" if equals and value and is_secret(name) else mask(text)


def command_line(argv: Sequence[str]) -> str:
    """The arguments as a shell would need them, with secrets masked."""
    if len(argv) == 1:  # a title such as "sshd: root@pts/0" reads better unquoted
        return mask(argv[0])
    words, flag, taken = [], "", 0
    for word in argv:
        # vLLM and llama.cpp take several keys after one flag.
        hidden = flag and not word.startswith("--") and (taken == 0 or flag.endswith(("key", "keys")))
        if hidden:
            taken += 1
        else:
            flag, taken = (word if word.startswith("-") and is_secret(word) else ""), 0
        words.append(MASK if hidden else shlex.quote(mask_assignment(word)))
    return " ".join(words)
