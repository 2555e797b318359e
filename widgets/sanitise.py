"""The one gate between a host's strings and the terminal. It imports no Textual, since the commands use it too."""

import re

# C0 and C1 controls, bidirectional overrides, line separators and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def _stand_in(match: re.Match[str]) -> str:
    code = ord(match[0])
    if code == 0x0D and match.string[match.end() : match.end() + 1] == "\n":
        return " "
    if code in (0x85, 0x2028, 0x2029):
        return "↵"
    return chr(0x2400 + code) if code < 0x20 else "\ufffd"


def sanitise(text: str) -> str:
    """Each unsafe character becomes one visible one, so that offsets into the text still hold."""
    return _UNSAFE.sub(_stand_in, text)


def one_line(text: str) -> str:
    if text.isascii() and text.isprintable():
        return text
    return sanitise(text).replace("\n", "↵").replace("\t", " ")
