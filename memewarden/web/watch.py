"""Watch volume, flags, delay, and how often moderators agree with each model version."""

from asyncio import to_thread
from collections import Counter
from typing import Literal, get_args

from fastapi import APIRouter, Request, Response

from memewarden.store.figures import Measure, delay_within
from memewarden.web import plots
from memewarden.web.pages import render
from memewarden.web.visitors import Staff

router = APIRouter()

Period = Literal["7", "30", "90"]


@router.get("/watch")
async def show(request: Request, visitor: Staff, days: Period = "30") -> Response:
    """Plot the latest days."""
    ids = [visitor.scope] if visitor.scope else list(visitor.names)
    past = await to_thread(visitor.store.figures.days, ids, int(days))
    sums = {measure: sum((day.counts[measure] for day in past), Counter()) for measure in Measure}
    agreed, ruled = sums[Measure.AGREED], sums[Measure.AGREED] + sums[Measure.OVERRULED]
    usual = delay_within(sums[Measure.DECIDED], 0.5)
    return render(
        request,
        "watch",
        days=days,
        periods=get_args(Period),
        scanned=sums[Measure.DECIDED].total(),
        flagged=sums[Measure.FLAGGED].total(),
        agreed=agreed,
        ruled=ruled,
        usual=usual and plots.span(usual),
        volume=plots.daily(past, Measure.DECIDED),
        flags=plots.daily(past, Measure.FLAGGED),
        delays=plots.delays(past),
    )
