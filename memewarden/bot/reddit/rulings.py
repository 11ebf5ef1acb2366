"""Read moderators' rulings from the mod log."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass

from memewarden.bot.reddit.additions import Additions
from memewarden.bot.reddit.client import Client
from memewarden.bot.reddit.memory import Memory
from memewarden.bot.reddit.payloads import LogEntry
from memewarden.bot.reddit.roster import Roster
from memewarden.moderation.case import Case, StepState
from memewarden.moderation.policy import Action
from memewarden.moderation.review import Resolution

APPROVALS = ("approvelink", "approvecomment")
REMOVALS = ("removelink", "removecomment", "spamlink", "spamcomment")
# It follows a removal. Its description, if it has one, is the reason's title.
REASON = "addremovalreason"


def resolution(entry: LogEntry, case: Case | None) -> Resolution | None:
    """Say how an approval, a removal or its reason ends a case. An undecided case is None."""
    if entry.action == REASON and not entry.description:
        return None
    if case is None:
        return Resolution.DISMISSED
    if entry.mod == case.post.author:
        return None if case.review.resolution else Resolution.DISMISSED
    if entry.action in APPROVALS:
        # An approval that came before the report says nothing of what the bot found.
        was_told = any(case.has(action, StepState.DONE) for action in (Action.FLAG, Action.REMOVE))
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
    additions: Additions

    async def follow(self, entries: Iterable[LogEntry]) -> None:
        """Apply these entries in order."""
        by_people = [
            entry
            for entry in entries
            if entry.action in (*APPROVALS, *REMOVALS, REASON) and self.roster.is_person(entry.mod)
        ]
        added = await self.additions.latest(entry.target_fullname for entry in by_people)
        for entry in by_people:
            # An earlier entry would cover an image that the moderator never saw.
            if entry.time >= added.get(entry.target_fullname, 0):
                await self._apply(entry)

    async def _apply(self, entry: LogEntry) -> None:
        store, community = self.memory.store, await self.memory.community(entry.subreddit)
        if not (case_id := await self.memory.case_id(community, entry.target_fullname)):
            return
        case = await asyncio.to_thread(store.cases.get, case_id)
        if case and case.number is None:
            return
        if ending := resolution(await self._with_reason(entry), case):
            await asyncio.to_thread(store.reviews.observe, case_id, entry.mod, ending)

    async def _with_reason(self, entry: LogEntry) -> LogEntry:
        """Read a reason's title from the post, if the log leaves it out."""
        if entry.action != REASON or entry.description:
            return entry
        thing = (await self.client.things([entry.target_fullname])).get(entry.target_fullname)
        return entry.model_copy(update={"description": thing.mod_reason_title}) if thing else entry
