"""A run and its samples, put into the words and spans that the panes show."""

import json
import os
import re

from remote_agent import units
from remote_agent.live.run import LiveRun
from remote_agent.protocol import remedies
from remote_agent.protocol.findings import EMPTY, ERROR, LEAK
from remote_agent.protocol.rules import kind_of, not_checked_for
from remote_agent.protocol.samples import Row, Sample
from tui.actions.key_words import is_advised, with_keys
from tui.view.run_view import RunView
from widgets.colouring import Colours, Stretch
from widgets.spans import Cell
from widgets.text_pane import Page, TextPane
from widgets.wrapping import Highlight

_MOST_MATCHES = 500
_LONGEST_FILTER = 28  # in a subtitle, which must keep room for the count


def row_cells(row: Row, run: LiveRun, id_width: int) -> list[Cell]:
    codes = [code for code in row.codes if code not in run.muted]
    finding: Cell = ("✓", "faint")
    if codes:
        more = f" +{len(codes) - 1}" if len(codes) > 1 else ""
        finding = (f"▲ {kind_of(codes[0]).label}{more}", "bad")
    label = f"#{row.line}" if row.line else "…"
    if row.id is not None:
        label = str(row.id)
    return [
        label if len(label) <= id_width else f"…{label[1 - id_width :]}",
        finding,
        (units.number(row.tokens), "dim"),
        row.prompt,
        (row.answer, "dim"),
    ]


def run_title(run: LiveRun) -> str:
    status, done = run.status, run.records
    if status is None:
        return run.name
    if done is None:
        return f"{run.name} · reading {status.progress:.0%}"
    parts = [run.name, f"{status.samples:,}"]
    if run.rate:
        parts.append(f"{units.number(run.rate)}/min")
    return " · ".join(parts)


def run_subtitle(place: RunView, matches: int, searched: float) -> str:
    parts = []
    if place.is_filtered:
        code = "flagged" if place.code == "any" else place.code
        sought = [place.text and f"“{place.text}”", place.regex and f"/{place.regex}/", place.expression]
        what = " and ".join(filter(None, [code, *map(_in_brief, filter(None, sought))]))
        parts.append(f"{what}: {matches:,}" + (f", searching {searched:.0%}" if searched < 1 else ""))
    if not place.run.is_fresh and place.run.status:
        parts.append(f"{units.duration(place.run.feed.sight.age)} old")
    elif place.is_following:
        parts.append("following")
    else:
        parts.append(f"{place.new_rows:,} new · f follows" if place.new_rows else "f follows")
    return " · ".join(parts)


def _in_brief(text: str) -> str:
    return text if len(text) <= _LONGEST_FILTER else f"{text[: _LONGEST_FILTER - 1]}…"


def why_no_rows(run: LiveRun) -> str:
    if run.feed.error or run.status is None:
        return with_keys(run.feed.error or "") or f"Opening {run.name}…"
    if run.status.rows:
        return "No sample passes the filter. Esc clears it."
    for file in run.status.files:
        if file.is_missing:
            return f"{file.path}: {file.problem}. Its samples will appear here once there are any."
        if file.problem:
            needs_a_hint = file.keys and not is_advised(remedies.CHOOSE_THE_CONTENT, file.problem)
            hint = " Press F on the Samples screen to choose." if needs_a_hint else ""
            return with_keys(f"{file.path}: {file.problem}.{hint}")
    return f"{run.name} has no whole record yet. The job may be buffering its output."


def matches_in(text: str, wanted: str | None) -> list[Highlight]:
    if not wanted:
        return []
    found = re.finditer(re.escape(wanted), text, re.I if wanted == wanted.lower() else 0)
    return [(*match.span(), "found") for match, _ in zip(found, range(_MOST_MATCHES), strict=False)]


def found_in(sample: Sample, field: str, text: str, place: RunView) -> list[Highlight]:
    """What either kind of search matches in the text of that field."""
    spans: list[Highlight] = [(start, end, "found") for name, start, end in sample.spans if name == field]
    return [*matches_in(text, place.text), *spans]


def evidence_in(sample: Sample, field: str) -> list[Highlight]:
    highlights: list[Highlight] = []
    for finding in sample.findings:
        if finding.field != field:
            continue
        shape = kind_of(finding.code).evidence
        if shape == "end of a stretch":
            highlights.insert(0, (0, finding.start, "warn"))
        highlights.append((finding.start, finding.end, "bad" if shape == "stretch" else "evidence"))
    return highlights


def fill_reasoning(pane: TextPane, sample: Sample, place: RunView) -> None:
    text = sample.reasoning or ""
    pane.set_titles(f"Reasoning · {length_of(text)}", "split from the content" if sample.inline else "")
    _show(pane, text, [*evidence_in(sample, "reasoning"), *found_in(sample, "reasoning", text, place)])


def why_no_reasoning(sample: Sample, place: RunView) -> str | None:
    """None if it has some, or if no sample of the run does."""
    status = place.run.status
    if (sample.reasoning or "").strip():
        return None
    if LEAK in sample.codes:
        return "the thinking is in here"
    return "no reasoning" if status is None or any("reasoning" in file.fields for file in status.files) else None


def why_no_content(sample: Sample) -> str:
    why = next((finding.evidence for finding in sample.findings if finding.code in (ERROR, EMPTY)), None)
    if why:
        return f"No text: {why}."
    if sample.is_undecoded:
        return "Only token ids were saved. Press = to name their tokenizer."
    return "No text: only reasoning was written." if (sample.reasoning or "").strip() else "The answer is empty."


def fill_content(pane: TextPane, sample: Sample, place: RunView) -> None:
    text = sample.content or ""
    page = Page().add(text, end="")
    page.highlights += [*evidence_in(sample, "content"), *found_in(sample, "content", text, place)]
    for call in sample.tool_calls:
        page.add("\n\n" if page.text else "", end="").add("Tool call", "accent strong").add(call, end="")
    title = " · ".join(filter(None, ("Content", length_of(text), why_no_reasoning(sample, place))))
    pane.set_titles(title, " ".join(f"▲ {code}" for code in sample.codes) or sample.finish or "")
    _show(pane, page.text, page.highlights, why_no_content(sample))


def fill_prompt(pane: TextPane, sample: Sample, place: RunView) -> None:
    page = Page()
    for role, text in sample.turns:
        page.add(f"{role}:", "accent strong", end=" ").add(text)
    if not sample.turns:
        page.add(sample.prompt or "The record does not hold its prompt.", "" if sample.prompt else "dim")
    for finding in sample.findings:
        page.add(f"▲ {finding.code}: {finding.evidence}", "bad")
    for check in sample.unchecked:
        page.add(f"? {not_checked_for(check)} on this sample.", "unseen")
    where = os.path.basename(sample.key[0]) + (f" line {sample.line:,}" if sample.line else "")
    facts = [None if sample.id is None else f"id {sample.id}", where, sample.finish]
    pane.set_titles(
        "Prompt" + (f" · {len(sample.turns)} turns" if sample.turns else ""), " · ".join(filter(None, facts))
    )
    found = matches_in(page.text, place.text) if sample.turns else found_in(sample, "prompt", page.text, place)
    _show(pane, page.text, [*page.highlights, *found])


def pretty(raw: str) -> str:
    try:
        return json.dumps(json.loads(raw), indent=2, ensure_ascii=False)
    except (ValueError, RecursionError):
        return raw


def _show(pane: TextPane, text: str, highlights: list[Highlight], empty: str = "") -> None:
    # The same sample comes again when a scan ends or the view changes, and the reader must not lose their place.
    if text != pane.text:
        pane.colouring = Colours(text, [Stretch(0, len(text), "markdown")])
    pane.show(text, highlights, empty, keep_place=text == pane.text)


def length_of(text: str) -> str:
    return f"{len(text):,} chars" if text.strip() else "empty"
