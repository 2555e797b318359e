"""A run at a glance, in lines of a given width: how far it is, its datasets, and its rate over time."""

from remote_agent import units
from remote_agent.live.run import LiveRun
from tui.actions.key_words import with_keys
from tui.view import timeline
from tui.view.progress import dataset_facts, progress_facts
from widgets.braille import plot, stretched
from widgets.spans import Cell, Span, bar, flowed, joined, spans_of, width_of

_SHORTEST_BAR, _LONGEST_BAR = 10, 60
_DOT = " · "


def glance(run: LiveRun, width: int, chart_rows: int) -> list[list[Span]]:
    facts: list[Cell] = [[(with_keys(text), tone) for text, tone in spans_of(fact)] for fact in progress_facts(run)]
    if not facts:
        return []
    # Where a total came from is worth a second line only if it is in doubt.
    lines = _with_a_bar(run, facts, width)[: 2 if run.progress.doubt else 1]
    if datasets := _datasets(run, width):
        lines.append(datasets)
    if chart_rows:
        lines += _pace(run, width, chart_rows)
    return lines


def share_done(run: LiveRun) -> float | None:
    total = run.progress.total
    return (run.progress.counted or run.progress.records) / total if total else None


def _with_a_bar(run: LiveRun, facts: list[Cell], width: int) -> list[list[Span]]:
    share = share_done(run)
    if share is None:
        return flowed(facts, _DOT, width)
    first, *others = flowed(facts, _DOT, width - _SHORTEST_BAR - 2)
    tone = {"bad": "bad", "good": "good"}.get(run.verdict.health, "accent")
    return [[*bar(share, min(_LONGEST_BAR, width - width_of(first) - 2), tone), ("  ", ""), *first], *others]


def _datasets(run: LiveRun, width: int) -> list[Span]:
    """Those that are done make way for the one being written, and then those that are to come."""
    facts, done, later = dataset_facts(run), 0, 0

    def line() -> list[Span]:
        before = (f"✓ {done} done", "dim") if done else None
        return joined([before, *facts, (f"+{later} more", "dim") if later else None], "   ")

    if width_of(line()) > width:
        facts = dataset_facts(run, is_brief=True)
    while len(facts) > 1 and width_of(line()) > width:
        if spans_of(facts[0])[0][0].startswith("✓"):
            facts, done = facts[1:], done + 1
        else:
            facts, later = facts[:-1], later + 1
    return line()


def _pace(run: LiveRun, width: int, rows: int) -> list[list[Span]]:
    """Nothing until the run has been seen to write for a while."""
    room = max(4, (width - 44) // 2)
    steps, points = timeline.columns(run, 2 * room), run.story.trend.points
    rates = [step and step.rate for step in steps]
    if len(steps) < 2 or not any(rates):
        return []
    shares = [max(0, step.flagged) / step.samples if step and step.samples else None for step in steps]
    latest, top = next((share for share in reversed(shares) if share is not None), 0), max(filter(None, rates))
    scale = f" ≤{units.number(round(top))}/min, {units.duration(points[-1].at - points[0].at)}"
    words = ("rate ", f"{scale}   flagged ", f" {units.percent(100 * latest)}")
    charts = plot(stretched(rates, 2 * room), room, rows, top), plot(stretched(shares, 2 * room), room, rows, 1)
    axis = "│" if rows > 1 else ""
    tone, lines = "bad" if latest >= 0.05 else "dim", []
    for row, (rate, flagged) in enumerate(zip(*charts, strict=True), 1):
        before, between, after = words if row == rows else (" " * len(each) for each in words)
        lines.append(
            [(before + axis, "dim"), (rate, "accent"), (between + axis, "dim"), (flagged, tone), (after, "dim")]
        )
    return lines
