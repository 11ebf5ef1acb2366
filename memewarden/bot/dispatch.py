"""Carry out the tasks that cases have recorded, on any platform."""

import asyncio
import logging
from dataclasses import dataclass
from datetime import UTC, datetime

from memewarden.bot.adapter import Adapter
from memewarden.errors import ActionMoot, ActionRefused, MemewardenError
from memewarden.moderation.case import Case, FollowUp, Step, StepState, Task
from memewarden.moderation.policy import Action
from memewarden.store import Store

log = logging.getLogger(__name__)

# These are how moderators hear of anything, so they are never given up.
_INSISTENT = (Action.FLAG, FollowUp.APPEAL)


@dataclass(frozen=True)
class Dispatcher:
    """Works through one platform's cases, one step for each community at a time."""

    store: Store
    adapter: Adapter

    async def step(self) -> bool:
        """Take the steps that are due, and return whether there were any."""
        case_ids = await asyncio.to_thread(self.store.actions.due, self.adapter.name)
        await asyncio.gather(*map(self._advance, case_ids))
        # Last, so that no edit that was under way can put back what this takes off a card.
        return await self._retire_a_card() or bool(case_ids)

    async def _advance(self, case_id: str) -> None:
        actions = self.store.actions
        try:
            case = await asyncio.to_thread(self.store.cases.get, case_id)
            if case is None:
                return
            task, deadline = case.next_task, case.decided_at + self.adapter.keyword_wait
            if task is None:
                await self.adapter.refresh(case)
                await asyncio.to_thread(actions.shown, case)
            elif task == Action.FLAG and case.awaits_keywords and datetime.now(UTC) < deadline:
                await asyncio.to_thread(actions.hold, case, deadline)
            elif await asyncio.to_thread(actions.begin, case_id, task):
                step = await self._attempt(task, case)
                await asyncio.to_thread(actions.finish, case, task, step)
                log.info("Case %s: %s %s. %s", case_id, task, step.state, step.problem or "")
        except Exception as error:
            _warn(f"Case {case_id}", error)
            await asyncio.to_thread(actions.postpone, case_id)

    async def _attempt(self, task: Task, case: Case) -> Step:
        try:
            return Step(StepState.DONE, reference=await self.adapter.perform(task, case))
        except ActionMoot as moot:
            return Step(StepState.SKIPPED, problem=str(moot))
        except ActionRefused as refusal:
            if task in _INSISTENT:
                raise
            return Step(StepState.FAILED, problem=str(refusal))

    async def _retire_a_card(self) -> bool:
        card = await asyncio.to_thread(self.store.actions.take_retired_card, self.adapter.name)
        if card is None:
            return False
        try:
            await self.adapter.retire(card.reference, card.epitaph)
        except Exception as error:
            _warn(f"Clearing the card {card.reference}", error)
        else:
            await asyncio.to_thread(self.store.actions.forget_retired_card, card)
        return True


def _warn(what: str, error: Exception) -> None:
    unforeseen = not isinstance(error, MemewardenError)
    log.warning("%s will be tried again: %s", what, error, exc_info=unforeseen)
