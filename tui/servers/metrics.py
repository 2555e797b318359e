"""Figures out of a Prometheus page."""

import contextlib
import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

from tui.servers.kinds import KINDS, Kind

# Each of these may report the same requests again, so their series are not added up.
_REPLICAS = ("tp_rank", "pp_rank", "moe_ep_rank", "priority")


class Figures(NamedTuple):
    running: float | None = None
    waiting: float | None = None
    generated: float | None = None
    throughput: float | None = None
    kv_cache: float | None = None
    acceptance: float | None = None


def kind_in(text: str) -> Kind | None:
    return next(
        (kind for kind in KINDS.values() if any(f"\n{prefix}" in f"\n{text}" for prefix in kind.prefixes)), None
    )


def read_figures(text: str, kind: Kind) -> Figures:
    series = _series(text, kind)

    def figure(names: tuple[str, ...], combine: Callable[[Iterable[float]], float] = sum) -> float | None:
        return next((combine(series[name].values()) for name in names if name in series), None)

    acceptance = figure(kind.acceptance, max) or None  # SGLang reports 0 when it does not speculate
    if kind.accepted_and_drafted:
        accepted, drafted = (figure((name,)) for name in kind.accepted_and_drafted)
        acceptance = accepted / drafted if accepted is not None and drafted else None
    running, has_live_counter = figure(kind.running), bool(kind.generated) and kind.generated[0] in series
    # The gauge keeps its last value when the server goes idle.
    throughput = None if has_live_counter else figure(kind.throughput)
    throughput = 0.0 if throughput and running == 0 else throughput
    return Figures(
        running, figure(kind.waiting), figure(kind.generated), throughput, figure(kind.kv_cache, max), acceptance
    )


def _series(text: str, kind: Kind) -> dict[str, dict[object, float]]:
    wanted = {*kind.running, *kind.waiting, *kind.generated, *kind.throughput, *kind.kv_cache}
    wanted |= {*kind.acceptance, *kind.accepted_and_drafted}
    starts = tuple(prefix + name for prefix in kind.prefixes for name in wanted)
    series: dict[str, dict[object, float]] = {}
    # A line at a time: a page is mostly histograms, and one bad line should cost only itself.
    for line in text.splitlines():
        with contextlib.suppress(ValueError, IndexError):
            for family in text_string_to_metric_families(line) if line.startswith(starts) else ():
                for sample in family.samples:
                    name = sample.name[len(kind.prefixes[0]) :]
                    if (
                        name in wanted
                        and math.isfinite(sample.value)
                        and sample.labels.get("mode", "decode") == "decode"
                    ):
                        key = tuple(sorted(pair for pair in sample.labels.items() if pair[0] not in _REPLICAS))
                        own = series.setdefault(name, {})
                        own[key] = max(sample.value, own.get(key, 0))
    return series
