"""Time an author out, and lift that timeout, without touching one that somebody else set."""

from datetime import datetime, timedelta

import discord
from discord.utils import parse_time, utcnow

from memewarden.errors import ActionMoot
from memewarden.moderation.case import Case
from memewarden.moderation.policy import DEFAULT_TIMEOUT, LONGEST_TIMEOUT, Action

# A first try reckons from a moment later than the one on record.
LEEWAY = timedelta(seconds=30)
# Discord measures its limit by its own clock.
LONGEST = LONGEST_TIMEOUT - timedelta(minutes=5)


async def impose(client: discord.Client, case: Case, reason: str) -> str:
    """Time the author out, and return when that ends. Needs Moderate Members."""
    end, current = _planned_end(case), await _ends_at(client, case)
    if current and _is_own(case, current):
        return current.isoformat()
    if current and current > end:
        raise ActionMoot("they are timed out for longer already")
    await _set(client, case, end.isoformat(), reason)
    return end.isoformat()


async def lift(client: discord.Client, case: Case, reason: str) -> None:
    """Lift the timeout that a case imposed. Needs Moderate Members."""
    current = await _ends_at(client, case)
    if current is None or current < utcnow():
        return
    if not _is_own(case, current):
        raise ActionMoot("the one in force is not this case's")
    await _set(client, case, None, reason)


def _planned_end(case: Case) -> datetime:
    """Count from the first try, so that a retry does not lengthen a timeout."""
    start = case.steps[Action.TIMEOUT].first_tried_at or utcnow()
    length = min(case.verdict.decision.timeout or DEFAULT_TIMEOUT, LONGEST)
    return (start + length).replace(microsecond=0)


def _is_own(case: Case, end: datetime) -> bool:
    """Whether a case set the timeout with this end, even by a try that was never recorded."""
    step = case.steps[Action.TIMEOUT]
    if step.reference:
        return end == parse_time(step.reference)
    return bool(step.first_tried_at) and abs(end - _planned_end(case)) <= LEEWAY


async def _ends_at(client: discord.Client, case: Case) -> datetime | None:
    member = await client.http.get_member(case.post.community, case.post.author)
    return parse_time(member.get("communication_disabled_until"))


async def _set(client: discord.Client, case: Case, end: str | None, reason: str) -> None:
    await client.http.edit_member(
        case.post.community, case.post.author, reason=reason, communication_disabled_until=end
    )
