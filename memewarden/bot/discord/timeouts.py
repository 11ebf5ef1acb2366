"""Time an author out, and lift that timeout, without touching one that somebody else set."""

from datetime import datetime, timedelta

import discord
from discord.utils import parse_time, utcnow

from memewarden.errors import ActionMoot
from memewarden.moderation.case import Case
from memewarden.moderation.policy import DEFAULT_TIMEOUT, Action

# A first try reckons from a moment later than the one on record.
LEEWAY = timedelta(seconds=30)


async def impose(client: discord.Client, case: Case, reason: str) -> str:
    """Time the author out, and return when that ends. Needs Moderate Members."""
    # Counted from the first try, so that a retry does not lengthen it.
    start = case.steps[Action.TIMEOUT].first_tried_at or utcnow()
    end = (start + (case.verdict.decision.timeout or DEFAULT_TIMEOUT)).replace(microsecond=0)
    current = await _ends_at(client, case)
    if current and current > end + LEEWAY:
        raise ActionMoot("they are timed out for longer already")
    await _set(client, case, end.isoformat(), reason)
    return end.isoformat()


async def lift(client: discord.Client, case: Case, reason: str) -> None:
    """Lift the timeout that a case imposed. Needs Moderate Members."""
    current, own = await _ends_at(client, case), parse_time(case.steps[Action.TIMEOUT].reference)
    if current is None or current < utcnow():
        return
    if current != own:
        raise ActionMoot("the one in force is not this case's")
    await _set(client, case, None, reason)


async def _ends_at(client: discord.Client, case: Case) -> datetime | None:
    member = await client.http.get_member(case.post.community, case.post.author)
    return parse_time(member.get("communication_disabled_until"))


async def _set(client: discord.Client, case: Case, end: str | None, reason: str) -> None:
    await client.http.edit_member(
        case.post.community, case.post.author, reason=reason, communication_disabled_until=end
    )
