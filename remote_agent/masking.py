"""Hiding API keys and tokens in command lines, environments and server replies."""

from __future__ import annotations

import re
import shlex
from typing import Sequence

from remote_agent.patterns import compile_later

MASK = "***"

# A name ends in one of these, so --max-tokens, --tokenizer and --sort-key are left alone.
_NAME = (
    r"(?:[\w.-]{0,60}(?:[_.-]|(?-i:(?<=[a-z])(?=[A-Z]))))?"
    r"(?:(?:api|access|secret|private|auth|admin|master|license|subscription|openai|anthropic|azure|wandb|hf)[_-]?keys?"
    r"|(?:auth|access|api)?token|secret|(?:pg)?password|passwd|passphrase|credentials?|authorization)(?:[_-]?\d+)?"
)
_HARMLESS = compile_later(
    r"(?:^|[_.-])(?:eos|bos|pad|unk|sep|cls|mask|stop|end|start|per|no|use|special)[_-]token$", re.I
)
_VARIABLE = r"[A-Z][A-Z0-9_]*_(?:KEY|PAT|PASS)(?:_?\d+)?|[A-Z0-9_]*API_KEY_(?!(?:FILE|PATH|ENV|NAME)$)[A-Z0-9_]+"
_SECRET_NAME = compile_later(rf"-*{_NAME}|--key|--notify|ANDON_NOTIFY|(?-i:{_VARIABLE})", re.I)
# What leads up to a value: a JSON key, an assignment, a header, or an option in a command or in a list of words.
_LEADS = (
    compile_later(r"""(?<![\w.-])(?P<name>[\w.-]{1,80})(?:\\?["']\s*:\s*|=| = |:(?!:|//) *)"""),
    compile_later(r"""(?<![\w.-])(?P<name>--[\w.-]{1,80})(?:\s+(?![\s-])|["'],\s*)"""),
)
# A closing quote is optional, because a reply may have been cut short.
_VALUE = compile_later(
    r"""\\"(?:(?!\\").)*(?:\\")?|"(?:\\.|[^"\\])*"?|'[^']*'?|\[[^\]]*\]?"""
    r"""|(?:(?i:bearer|basic|token) +)?[^\s"'&;,}]+(?:,[^\s"'&;,}=]+(?![^\s"'&;,}]))*"""
)
_SCHEME = compile_later(r"(?:bearer|basic|token) +", re.I)
_FURTHER_KEYS = compile_later(r"(?: +[\w.][\w.-]*(?![^\s;]))*")
_NOTHING = ("null", "None", '""', "''", "[]")
_BY_SHAPE = compile_later(
    r"(?<![\w-])(?:sk-[\w-]{16,}|hf_[A-Za-z0-9]{20,}|gh[pousr]_\w{20,}|github_pat_\w{20,}|xox[abprs]-[\w-]{10,}"
    r"|AKIA[A-Z0-9]{16}|AIza[\w-]{30,}|(?:gsk_|nvapi-|xai-|glpat-)[\w-]{20,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+)"
    r"|(?<=[Bb]earer )[\w.~+/=-]{6,}"
    r"|(?<=hooks\.slack\.com/services/)[\w/]+|(?<=/api/webhooks/)[\w/-]+"
)
_URL_PASSWORD = compile_later(r"(://[^\s/:@]*:)[^\s/]+(?=@)")
_WORTH_A_LOOK = compile_later(r"key|token|secret|notify|pass|cred|auth|bearer|://|_pat|[\w-]{19}", re.I)


def is_secret(name: str) -> bool:
    return bool(_SECRET_NAME.fullmatch(name)) and not _HARMLESS.search(name)


def mask(text: str) -> str:
    if not _WORTH_A_LOOK.search(text):
        return text
    for pattern in _LEADS:
        text = _mask_named(pattern, text)
    return _URL_PASSWORD.sub(rf"\1{MASK}", _BY_SHAPE.sub(MASK, text))


def _mask_named(lead: re.Pattern[str], text: str) -> str:
    # A harmless name's value is searched too: --env=HF_TOKEN=abc holds a secret inside one.
    pieces, done = [], 0
    for match in lead.finditer(text):
        name = match["name"]
        value = _VALUE.match(text, match.end()) if match.start() >= done and is_secret(name) else None
        if value and value[0] not in _NOTHING:
            pieces += [text[done : value.start()], _hidden(value[0])]
            further = _FURTHER_KEYS.match(text, value.end()) if _takes_several(name) and match[0][-1] == " " else None
            done = (further or value).end()
    return "".join(pieces) + text[done:]


def _hidden(value: str) -> str:
    """Its quotes or its scheme stay, so that JSON remains JSON and a header can still be read."""
    for opening, closing in (('\\"', '\\"'), ('"', '"'), ("'", "'")):
        if value.startswith(opening):
            return opening + MASK + closing
    if value.startswith("["):
        return f'["{MASK}"]'
    scheme = _SCHEME.match(value)
    return (scheme[0] if scheme else "") + MASK


def _takes_several(flag: str) -> bool:
    # vLLM and llama.cpp take several keys after one flag.
    return flag.startswith("--") and flag.endswith(("key", "keys"))


def mask_assignment(text: str) -> str:
    """Masks one argument or environment entry, whose value runs to its end whatever it holds."""
    name, equals, value = text.partition("=")
    return f"{name}={MASK}" if equals and value and is_secret(name) else mask(text)


def command_line(argv: Sequence[str]) -> str:
    """The arguments as a shell would need them, with secrets masked."""
    if len(argv) == 1:  # a title such as "sshd: root@pts/0" reads better unquoted
        return mask(argv[0])
    return " ".join(word if word == MASK else shlex.quote(word) for word in masked_words(argv))


def masked_words(argv: Sequence[str]) -> list[str]:
    words, flag, taken = [], "", 0
    for word in argv:
        hidden = flag and not word.startswith("--") and (taken == 0 or (_takes_several(flag) and word[:1] != "-"))
        if hidden:
            taken += 1
        else:
            flag, taken = (word if word.startswith("-") and is_secret(word) else ""), 0
        words.append(MASK if hidden else mask_assignment(word))
    return words
