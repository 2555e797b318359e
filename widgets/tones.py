"""The tones that text can have, in the colours of the current theme.

They are not CSS component classes, which Textual would work out again for every widget at each change of focus.
No tone that carries meaning differs by colour alone: there is also a glyph, a word or a text style.
"""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from rich.style import Style
from textual.color import Color


class Tone(NamedTuple):
    ink: str | None = None  # a theme variable
    strength: float = 1.0
    wash: str | None = None  # a theme variable for the background
    wash_strength: float = 0.0
    style: str = ""


TONES = {
    "dim": Tone("foreground", 0.62),
    "faint": Tone("foreground", 0.3),
    "strong": Tone(style="bold"),
    "accent": Tone("text-primary"),
    "good": Tone("text-success"),
    "warn": Tone("text-warning"),
    "unseen": Tone("text-secondary"),
    "bad": Tone("text-error"),
    "keyword": Tone("text-secondary"),
    "literal": Tone("text-accent"),
    "quoted": Tone("text-success", 0.85),
    "heading": Tone("text-primary", style="bold"),
    "section": Tone("foreground", wash="foreground", wash_strength=0.12, style="bold"),
    "cursor": Tone(wash="primary", wash_strength=0.35, style="bold"),
    "resting": Tone(wash="foreground", wash_strength=0.09),
    "evidence": Tone("text-error", style="bold reverse"),
    "found": Tone("text-warning", style="reverse"),
    "added": Tone("text-success", wash="success", wash_strength=0.18, style="underline"),
    "removed": Tone("text-error", wash="error", wash_strength=0.18, style="strike"),
}


@cache
def is_only_ink(tones: str) -> bool:
    """A blank looks the same with them as without."""
    return all(TONES[name].wash is None and TONES[name].style in ("", "bold") for name in tones.split())


def style_of(name: str, theme: Mapping[str, str], background: Color) -> Style:
    tone = TONES[name]
    ink, wash = (Color.parse(theme[variable]) if variable else None for variable in (tone.ink, tone.wash))
    style = Style.parse(tone.style or "none")
    if any(colour and colour.ansi is not None for colour in (ink, wash, background)):
        # The terminal's own colours cannot be mixed.
        return style + Style(
            color=ink.rich_color if ink else None, dim=tone.strength < 1 or None, reverse=name == "cursor" or None
        )
    return style + Style(
        color=background.blend(ink, tone.strength).rich_color if ink else None,
        bgcolor=background.blend(wash, tone.wash_strength).rich_color if wash else None,
    )
