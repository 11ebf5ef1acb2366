"""Work out the bars of each plot. The templates draw them as SVG."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from memewarden.moderation.assessment import Assessment
from memewarden.moderation.policy import Policy
from memewarden.moderation.trial import PastPost
from memewarden.store.figures import BANDS, Day, Measure, delay_within

BINS = 25


@dataclass(frozen=True)
class Bar:
    """A pale bar with a strong one before it. Heights run from 0 to 1."""

    title: str
    strong: float
    pale: float = 0


@dataclass(frozen=True)
class Plot:
    """Bars, with the labels of the axes from top to bottom and from left to right."""

    bars: list[Bar]
    up: list[str]
    across: list[str]


def daily(days: Sequence[Day], measure: Measure) -> Plot:
    """Plot one count for each day."""
    totals = [day.total(measure) for day in days]
    top = _round_up(max(totals))
    bars = [Bar(f"{_date(day)}: {n:,}", n / top) for day, n in zip(days, totals, strict=True)]
    return Plot(bars, [f"{top:,}", f"{top // 2:,}", "0"], _dates(days))


def delays(days: Sequence[Day]) -> Plot:
    """Plot each day's median and 95th percentile, with one step up for each band."""
    steps = [0, *BANDS]
    edges = [
        [delay_within(day.counts[Measure.DECIDED], share) or 0 for share in (0.5, 0.95)]
        for day in days
    ]
    top = max(2, *(2 * math.ceil(steps.index(slow) / 2) for _, slow in edges))
    bars = [
        Bar(
            f"{_date(day)}: half within {span(usual)}, 95% within {span(slow)}",
            steps.index(usual) / top,
            steps.index(slow) / top,
        )
        for day, (usual, slow) in zip(days, edges, strict=True)
    ]
    return Plot(bars, [span(steps[top]), span(steps[top // 2]), "0"], _dates(days))


def histogram(posts: Sequence[PastPost], policy: Policy) -> Plot:
    """Plot posts by their highest hate score, and how many of them a policy acts on."""
    every, acted = Counter[int](), Counter[int]()
    for past in posts:
        if scores := [each.hate for each in past.outcomes if isinstance(each, Assessment)]:
            place = min(int(max(scores) * BINS), BINS - 1)
            every[place] += 1
            acted[place] += bool(past.actions_under(policy))
    top = _round_up(max(every.values(), default=0))
    # Most posts score near 0, and would flatten the rest on a linear scale.
    bars = [
        Bar(
            f"From {n / BINS:.0%}: {every[n]} post(s), {acted[n]} acted on",
            math.sqrt(acted[n] / top),
            math.sqrt(every[n] / top),
        )
        for n in range(BINS)
    ]
    return Plot(bars, [f"{top:,}", f"{top / 4:g}", "0"], ["0%", "50%", "100%"])


def span(seconds: int) -> str:
    """Write a band's edge in its largest unit."""
    unit, length = ("h", 3600) if seconds >= 3600 else ("min", 60) if seconds >= 60 else ("s", 1)
    return f"{seconds // length} {unit}"


def _round_up(largest: int) -> int:
    """Return an even, round number that is no smaller."""
    step = max(4, 2 * 10 ** (len(str(largest)) - 1))
    return step * max(1, math.ceil(largest / step))


def _date(day: Day) -> str:
    return f"{day.date.day} {day.date:%b}"


def _dates(days: Sequence[Day]) -> list[str]:
    return [_date(days[n]) for n in (0, len(days) // 2, -1)]
