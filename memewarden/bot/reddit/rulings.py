"""Read moderators' rulings from the mod log."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass

from memewarden.bot.reddit.client import Client
from memewarden.bot.reddit.memory import Memory
from memewarden.bot.reddit.payloads import LogEntry
from memewarden.bot.reddit.roster import Roster
from memewarden.moderation.case import Case
from memewarden.moderation.policy import Action
from memewarden.moderation.review import Resolution

APPROVALS = ("approvelink", "approvecomment")
REMOVALS = ("removelink", "removecomment", "spamlink", "spamcomment")
# It follows a removal, with the reason's title as its description.
REASON = "addremovalreason"


def resolution(entry: LogEntry, case: Case | None) -> Resolution | None:
    """Say how an approval, a removal or its reason ends a case. An undecided case is None."""
    if entry.action == REASON and not entry.description:
        return None
    if case is None or entry.mod == case.post.author:
        return Resolution.DISMISSED
    if entry.action in APPROVALS:
        # An approval that came before the report says nothing of what the bot found.
        told = (case.steps.get(action) for action in (Action.FLAG, Action.REMOVE))
        was_told = any(step and step.first_tried_at for step in told)
        return Resolution.CLEARED if was_told else Resolution.DISMISSED
    if entry.action == REASON:
        is_hate = case.community.policy.means_hate(entry.description)
        return Resolution.CONFIRMED if is_hate else Resolution.DISMISSED
    # Removing it again, or logging the two out of order, does not take back a reason.
    return None if case.review.resolution == Resolution.CONFIRMED else Resolution.DISMISSED


@dataclass(frozen=True)
class Rulings:
    """Turns what people did in the mod queue into the endings of cases."""

    client: Client
    memory: Memory
    roster: Roster

    async def follow(self, entries: Iterable[LogEntry]) -> None:
        """Apply these entries in order."""
        store = self.memory.store
        found = [(entry, await self._case_id(entry)) for entry in entries]
        relevant = [(entry, case_id) for entry, case_id in found if case_id]
        approved = await self.client.things(
            {entry.target_fullname for entry, _ in relevant if entry.action in APPROVALS}
        )
        for entry, case_id in relevant:
            thing = approved.get(entry.target_fullname)
            if entry.action in APPROVALS and thing and thing.edited > entry.time:
                continue  # The case may hold an image that the moderator never saw.
            case = await asyncio.to_thread(store.cases.get, case_id)
            if ending := resolution(entry, case):
                await asyncio.to_thread(store.reviews.observe, case_id, entry.mod, ending)

    async def _case_id(self, entry: LogEntry) -> str | None:
        """Find the case that a person has acted on, unless its post had passed."""
        if entry.action not in (*APPROVALS, *REMOVALS, REASON):
            return None
        if not self.roster.is_person(entry.mod):
            return None
        community = await self.memory.community(entry.subreddit)
        case_id = await self.memory.case_id(community, entry.target_fullname)
        case = await asyncio.to_thread(self.memory.store.cases.get, case_id) if case_id else None
        return None if case and case.number is None else case_id
