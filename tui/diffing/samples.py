"""The difference between two samples, as blocks to draw."""

import re
from collections.abc import Iterator
from dataclasses import replace

from remote_agent import units
from remote_agent.protocol.findings import ERROR, LEAK
from remote_agent.protocol.samples import Sample
from tui.diffing.alignment import Match, Words, align, shared
from widgets.diff_blocks import APART, CHANGE, FOLD, HEADING, NOTE, SAME, Block
from widgets.spans import Span

_UNRELATED_BELOW = 0.2  # of the shorter text's words
_PASSAGE = 60  # words, after which a block ends at the next sentence
_FOLD_ABOVE = 80
_TAG = re.compile(r"<[^<>]+>")
_FIELDS = ("reasoning", "content")


def stored_and_repaired(sample: Sample) -> tuple[Sample, Sample]:
    assert sample.other_form
    other = replace(sample, reasoning=sample.other_form[0], content=sample.other_form[1])
    findings = tuple(finding for finding in sample.findings if finding.code != LEAK)
    return (other, replace(sample, findings=findings)) if sample.inline else (sample, replace(other, findings=findings))


def compare(a: Sample, b: Sample) -> list[Block]:
    alphabet: dict[str, str] = {}
    blocks = [*_metadata(a, b), *(_undecoded(a, b) or _generated(a, b, alphabet))]
    before, after = (_earlier_turns(each) for each in (a, b))
    if before != after:
        blocks += _section("Earlier turns", Words.of(before, alphabet), Words.of(after, alphabet))
    return blocks


def _undecoded(a: Sample, b: Sample) -> list[Block]:
    """Nothing, if the texts of both are known."""
    lacking = [name for name, each in (("The first has", a), ("The second has", b)) if each.is_undecoded]
    if not lacking:
        return []
    why = f"{'Both have' if len(lacking) > 1 else lacking[0]} only token ids, and no tokenizer was found."
    if len(lacking) > 1:
        why += " The ids are the same." if a.undecoded == b.undecoded else " The ids differ."
    return [_heading("Reasoning and content", "not compared"), _note(why, "warn")]


def _earlier_turns(sample: Sample) -> str:
    """Nothing, unless the model has spoken in them."""
    has_spoken = any(role == "assistant" for role, _ in sample.turns)
    return "\n".join(f"{role}: {text}" for role, text in sample.turns) if has_spoken else ""


def _generated(a: Sample, b: Sample, alphabet: dict[str, str]) -> list[Block]:
    ours, theirs = ([Words.of(getattr(each, name) or "", alphabet) for name in _FIELDS] for each in (a, b))
    had_words = list(map(bool, ours))
    ours, move = _undo_move(ours, theirs)
    blocks = [_note(move, "accent strong")] if move else []
    sections = [("Reasoning", ours[0], theirs[0]), ("Content", ours[1], theirs[1])]
    if a.tool_calls or b.tool_calls:
        calls = [Words.of("\n".join(each.tool_calls), alphabet) for each in (a, b)]
        sections.append(("Tool calls", calls[0], calls[1]))
    for number, (name, left, right) in enumerate(sections):
        if left or right:
            blocks += _section(name, left, right)
        elif move and number < len(_FIELDS) and had_words[number]:
            blocks.append(_heading(name, f"all of it moved to the {_FIELDS[1 - number]}"))
        else:
            blocks.append(_heading(name, _emptiness(a, b, name.lower())))
    return blocks


def _emptiness(a: Sample, b: Sample, field: str) -> str:
    """For a field in which neither has a word."""
    sizes = [len(getattr(each, field, None) or "") for each in (a, b)]
    if any(sizes):
        return f"only white space, {sizes[0]:,} → {units.count(sizes[1], 'character')}"
    return "none in the last turn of either" if _earlier_turns(a) or _earlier_turns(b) else "empty in both"


def _note(text: str, tone: str = "") -> Block:
    return Block(NOTE, ((text, tone),))


def _metadata(a: Sample, b: Sample) -> Iterator[Block]:
    facts = (
        ("finish reason", a.finish, b.finish),
        ("tokens", *(None if each.tokens is None else f"{each.tokens:,}" for each in (a, b))),
        ("findings", *(", ".join(each.codes) or "none" for each in (a, b))),
    )
    for name, before, after in facts:
        if before != after:
            yield Block(NOTE, ((f"{name}: ", "dim"), (f"{before or 'unknown'} → {after or 'unknown'}", "strong")))
    before, after = (next((found.evidence for found in each.findings if found.code == ERROR), None) for each in (a, b))
    if before and after and before != after:
        yield Block(NOTE, (("error: ", "dim"), (f"{before} → {after}", "strong")))
    if a.prompt and b.prompt and a.prompt.strip() != b.prompt.strip():
        yield _note("The prompts differ.", "warn")


def _undo_move(ours: list[Words], theirs: list[Words]) -> tuple[list[Words], str | None]:
    """Our words, with those that the other sample has in the other field put there, and a note saying so."""
    if [each.code for each in ours] == [each.code for each in theirs]:
        return ours, None
    whole, boundary, other_boundary = ours[0] + ours[1], len(ours[0]), len(theirs[0])
    matches = align(whole, theirs[0] + theirs[1])
    cut = _our_place_for(other_boundary, matches, whole) if other_boundary else 0
    start, end = sorted((boundary, cut))
    moved = sum(max(0, min(end, match.a + match.size) - max(start, match.a)) for match in matches)
    staying = sum(shared(align(left, right)) for left, right in zip(ours, theirs, strict=True))
    crossed = sum(shared(align(left, right)) for left, right in zip(ours, theirs[::-1], strict=True))
    if all(ours) and crossed > max(shared(matches), staying, 0.6 * len(whole)):
        return ours[::-1], f"The fields are swapped: {units.count(crossed, 'word')} moved between them."
    regrouped = [whole[:cut], whole[cut:]]
    gain = sum(shared(align(left, right)) for left, right in zip(regrouped, theirs, strict=True)) - staying
    if moved < 0.5 * (end - start - 2) or gain < max(1, moved // 2):
        return ours, None
    source, target = _FIELDS[::-1] if cut > boundary else _FIELDS
    return regrouped, f"{units.count(moved, 'word')} moved from {source} to {target}."


def _our_place_for(theirs: int, matches: list[Match], ours: Words) -> int:
    """Where our text reaches the word at their position. A closing tag goes with the thinking before it."""
    following = next((match for match in matches if match.b + match.size > theirs), Match(len(ours), theirs, 0))
    if following.b < theirs:
        return following.a + theirs - following.b
    start = max((match.a + match.size for match in matches if match.b + match.size <= theirs), default=0)
    tags = (at + 1 for at in range(start, following.a) if _TAG.fullmatch(ours.words[at].strip()))
    return max(tags, default=following.a if following.b == theirs and following.size else start)


def _heading(name: str, summary: str) -> Block:
    return Block(HEADING, ((name, "accent strong"), (f" · {summary}", "")))


def _section(name: str, a: Words, b: Words) -> list[Block]:
    matches = align(a, b)
    common = shared(matches)
    if min(len(a), len(b)) >= 8 and common < _UNRELATED_BELOW * min(len(a), len(b)):
        step = 4 * _PASSAGE
        starts = range(0, max(len(a), len(b)), step)
        sides = ((a, "removed"), (b, "added"))
        apart = (tuple(("".join(side.words[at : at + step]), tone) for side, tone in sides) for at in starts)
        return [_heading(name, "the texts are unrelated"), *(Block(APART, parts) for parts in apart)]
    if common == len(a) == len(b):
        is_exact = "".join(a.words).strip() == "".join(b.words).strip()
        summary = "the same" if is_exact else "the same words, with other white space"
    else:
        summary = f"{units.count(len(a) - common, 'word')} removed, {len(b) - common:,} added"
    return [_heading(name, summary), *_fold(list(_passages(a, b, matches)))]


def _passages(a: Words, b: Words, matches: list[Match]) -> Iterator[tuple[Block, int]]:
    """Blocks that end at a line's end or a sentence's where they can, each with its number of words."""
    parts: list[tuple[list[str], str]] = []
    count = 0
    for word, tone in _in_order(a, b, matches):
        if not parts or parts[-1][1] != tone:
            parts.append(([], tone))
        parts[-1][0].append(word)
        count += 1
        is_sentence_end = count >= _PASSAGE and word.rstrip().endswith((".", "?", "!", "。"))
        if (not tone and ("\n" in word or is_sentence_end or count >= 3 * _PASSAGE)) or count >= 10 * _PASSAGE:
            yield _block(parts), count
            parts, count = [], 0
    if parts:
        yield _block(parts), count


def _in_order(a: Words, b: Words, matches: list[Match]) -> Iterator[Span]:
    at_a = at_b = 0
    for match in (*matches, Match(len(a), len(b), 0)):
        yield from ((word, "removed") for word in a.words[at_a : match.a])
        yield from ((word, "added") for word in b.words[at_b : match.b])
        at_a, at_b = match.a + match.size, match.b + match.size
        # Of the two spellings of a shared word, the one with more white space after it suits both sides.
        pairs = zip(b.words[match.b : at_b], a.words[match.a : at_a], strict=True)
        yield from ((max(pair, key=len), "") for pair in pairs)


def _block(parts: list[tuple[list[str], str]]) -> Block:
    return Block(
        CHANGE if any(tone for _, tone in parts) else SAME, tuple(("".join(words), tone) for words, tone in parts)
    )


def _fold(passages: list[tuple[Block, int]]) -> Iterator[Block]:
    """Hides long equal stretches, apart from a block of context at each end."""
    run: list[tuple[Block, int]] = []
    for passage in (*passages, None):
        if passage and passage[0].kind == SAME:
            run.append(passage)
            continue
        hidden = sum(count for _, count in run[1:-1])
        blocks = [block for block, _ in run]
        if hidden > _FOLD_ABOVE:
            blocks[1:-1] = [Block(FOLD, ((f"⋯ {hidden:,} words the same ⋯", "dim"),), tuple(blocks[1:-1]))]
        yield from (*blocks, *(passage[:1] if passage else ()))
        run = []
