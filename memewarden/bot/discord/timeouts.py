"""Time an author out, and lift that timeout, without touching one that somebody else set.

Discord holds one timeout for a member, so a step's reference is the end of its own timeout,
followed by the end of any that was running then.
"""

from asyncio import to_thread
from datetime import datetime, timedelta

from discord.utils import format_dt, parse_time, utcnow

from memewarden.bot.discord.client import Client
from memewarden.errors import ActionMoot
from memewarden.moderation.case import Case
from memewarden.moderation.policy import DEFAULT_TIMEOUT, LONGEST_TIMEOUT, Action

# A first try reckons from a moment later than the one on record.
LEEWAY = timedelta(seconds=30)
# Discord measures its limit by its own clock.
LONGEST = LONGEST_TIMEOUT - timedelta(minutes=5)


async def impose(client: Client, case: Case, reason: str) -> str:
    """Time the author out, and return the step's reference. Needs Timeout Members."""
    end, current = _planned_end(case), await _ends_at(client, case)
    if current and _is_own(case, current):
        return current.isoformat()
    if not current or current <= end:
        await _set(client, case, end.isoformat(), reason)
    elif all(ends[0] != current for ends, _ in await _on_record(client, case)):
        # Under another case's it would still count, since that one can be withdrawn.
        raise ActionMoot("they are timed out for longer already")
    return " ".join(each.isoformat() for each in (end, current) if each)


async def lift(client: Client, case: Case, reason: str) -> None:
    """Lift a case's timeout, down to any that still stands. Needs Timeout Members."""
    current = await _ends_at(client, case)
    if current is None:
        return
    if not _is_own(case, current):
        raise ActionMoot("the one in force is not this case's")
    rest = _left_standing(current, await _on_record(client, case))
    await _set(client, case, rest.isoformat() if rest else None, reason)
    if rest:
        raise ActionMoot(f"another one stands until {format_dt(rest)}")


def _left_standing(lifted: datetime, record: list[tuple[list[datetime], bool]]) -> datetime | None:
    """Return the latest end that ran beside a lifted one. One that a person cut short did not."""
    beside = {lifted}
    while more := {e for ends, _ in record if beside.intersection(ends) for e in ends} - beside:
        beside |= more
    void = {lifted, *(ends[0] for ends, withdrawn in record if withdrawn)}
    void -= {ends[0] for ends, withdrawn in record if not withdrawn}
    return max((end for end in beside - void if end > utcnow()), default=None)


async def _on_record(client: Client, case: Case) -> list[tuple[list[datetime], bool]]:
    record = await to_thread(client.store.actions.timeouts, case)
    return [(_ends(reference), withdrawn) for reference, withdrawn in record]


def _ends(reference: str) -> list[datetime]:
    return list(map(datetime.fromisoformat, reference.split()))


def _planned_end(case: Case) -> datetime:
    """Count from the first try, so that a retry does not lengthen a timeout."""
    start = case.steps[Action.TIMEOUT].first_tried_at or utcnow()
    length = min(case.verdict.decision.timeout or DEFAULT_TIMEOUT, LONGEST)
    return (start + length).replace(microsecond=0)


def _is_own(case: Case, end: datetime) -> bool:
    """Whether a case set the timeout with this end, even by a try that was never recorded."""
    step = case.steps[Action.TIMEOUT]
    if step.reference:
        return end == _ends(step.reference)[0]
    return bool(step.first_tried_at) and abs(end - _planned_end(case)) <= LEEWAY


async def _ends_at(client: Client, case: Case) -> datetime | None:
    member = await client.http.get_member(case.post.community, case.post.author)
    end = parse_time(member.get("communication_disabled_until"))
    return end if end and end > utcnow() else None


async def _set(client: Client, case: Case, end: str | None, reason: str) -> None:
    await client.http.edit_member(
        case.post.community, case.post.author, reason=reason, communication_disabled_until=end
    )
