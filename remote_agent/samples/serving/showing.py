"""Reading an indexed sample back from its file, as a row of the list or in full."""

from __future__ import annotations

import os
import zlib
from dataclasses import replace

from remote_agent.protocol.findings import BAD_LINE, BITS, DUPLICATE, SAME, codes_of
from remote_agent.protocol.samples import Finding, Row, Sample
from remote_agent.samples.files.fetching import Fetcher
from remote_agent.samples.indexing.index import REPEATED_ID, Index
from remote_agent.samples.indexing.repeats import same_answer

_PREVIEW = 160
_COMPARED = 6000  # characters of each prompt, which may begin with many worked examples
_WORTH_DROPPING = 16


def as_row(index: Index, row: int, fetcher: Fetcher) -> Row:
    """Its prompt is long, for ``told_apart`` to cut."""
    item, sample = index.fetch(row, fetcher)
    prompt, answer = item.raw[:_PREVIEW].decode("utf-8", "replace"), ""
    if sample:
        prompt, answer = sample.prompt or "", sample.content or next(iter(sample.tool_calls), "") or sample.error or ""
    return Row(
        key=index.key(row),
        line=index.line(row),
        id=sample.id if sample else None,
        codes=codes_of(index.flags[row], index.reader.rule_codes),
        tokens=None if index.tokens[row] < 0 else index.tokens[row],
        prompt=prompt[:_COMPARED],
        answer=_on_one_line(answer),
        place=row,
    )


def told_apart(rows: list[Row]) -> tuple[Row, ...]:
    """With their prompts from the word at which they first differ."""
    prompts = {row.prompt for row in rows if row.prompt}
    shared = os.path.commonprefix(list(prompts)) if len(prompts) > 1 else ""  # noqa: RUF071 (they are no paths)
    cut = max(shared.rfind(" "), shared.rfind("\n")) + 1
    cut = len(shared) if len(shared) - cut > 2 * _WORTH_DROPPING else cut  # a script that has no spaces
    if cut < _WORTH_DROPPING:
        return tuple(replace(row, prompt=_on_one_line(row.prompt)) for row in rows)
    return tuple(replace(row, prompt=row.prompt and f"…{_on_one_line(row.prompt[cut:])}") for row in rows)


def _on_one_line(text: str) -> str:
    return " ".join(text[: 2 * _PREVIEW].split())[:_PREVIEW]


def as_sample(index: Index, row: int, fetcher: Fetcher, raw: bool = False) -> Sample:
    item, sample = index.fetch(row, fetcher)
    if sample is None:
        text = item.raw.decode("utf-8", "replace")
        findings = (Finding(BAD_LINE, item.problem),)
        return Sample(index.key(row), index.line(row), content=text, findings=findings, raw=text if raw else None)
    texts, found, failures = index.reader.check(sample)
    if index.flags[row] & BITS[DUPLICATE]:
        found.append(REPEATED_ID)
    if index.flags[row] & BITS[SAME]:
        found.append(same_answer(texts))
    other_form = None
    if texts.is_inline:
        other_form = ("", sample.content or "")
    elif texts.thinking and texts.thinking.closings and not texts.has_reasoning:
        other_form = texts.thinking.split(sample.content or "")
    turns = sample.turns
    return Sample(
        key=index.key(row),
        line=index.line(row),
        id=sample.id,
        prompt=sample.prompt,
        reasoning=texts.reasoning,
        content=texts.content,
        finish=sample.finish,
        tokens=sample.tokens,
        findings=tuple(found),
        tool_calls=sample.tool_calls,
        turns=tuple(turns) if len(turns) > 1 else (),
        inline=texts.is_inline,
        other_form=other_form,
        raw=item.raw.decode("utf-8", "replace").strip() if raw else None,
        unchecked=tuple(check for check, _ in failures),
        undecoded=zlib.crc32(str(sample.token_ids).encode()) if sample.is_undecoded else None,
    )
