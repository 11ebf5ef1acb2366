"""Carry out the tasks that cases have recorded, on any platform."""

import asyncio
import logging
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Self

from memewarden.bot import metrics
from memewarden.bot.adapter import Adapter
from memewarden.bot.bell import Bell
from memewarden.bot.draining import underway
from memewarden.errors import ActionMoot, ActionRefused, MemewardenError
from memewarden.moderation.case import Case, FollowUp, Step, StepState, Task
from memewarden.moderation.community import Community
from memewarden.moderation.policy import Action
from memewarden.store import Store
from memewarden.store.actions import RetiredCard
from memewarden.store.versions import Version
from memewarden.store.watching import CASE_IS_DUE

log = logging.getLogger(__name__)

# Only what was put off, or changed by another process, waits for this.
IDLE_SECONDS = 0.25
# These are how moderators hear of anything, so they are never given up.
_INSISTENT = (Action.FLAG, FollowUp.APPEAL)


@dataclass(frozen=True)
class Dispatcher:
    """Works through one platform's cases, one step for each community at a time.

    A step that takes over `patience` seconds goes on by itself, and holds up only its community.
    """

    store: Store
    adapter: Adapter
    patience: float | None = 0.1
    _turns: dict[int, asyncio.Task[None]] = field(default_factory=dict, init=False)
    _bell: Bell = field(default_factory=Bell, init=False)
    _exits: ExitStack = field(default_factory=ExitStack, init=False)

    async def __aenter__(self) -> Self:
        self._exits.enter_context(CASE_IS_DUE.listening(self._bell.ring))
        return self

    async def __aexit__(self, *_: object) -> None:
        self._exits.close()
        for turn in self._turns.values():
            turn.cancel()
        await asyncio.gather(*self._turns.values(), return_exceptions=True)

    async def turn(self) -> None:
        """Take a step, and if nothing was due, wait until something may be."""
        if not await self.step():
            await self._bell.wait(IDLE_SECONDS)

    async def step(self) -> bool:
        """Take the steps that are due, and return whether there were any."""
        for ended in [community for community, turn in self._turns.items() if turn.done()]:
            self._turns.pop(ended).result()
        busy = set(self._turns)
        due, cards, news = await asyncio.to_thread(self._look, busy)
        turns = {
            each: underway(self._take_turn(due.get(each), cards.get(each), news.get(each)))
            for each in {*due, *cards, *news} - busy
        }
        self._turns.update(turns)
        for turn in turns.values():
            turn.add_done_callback(lambda _: self._bell.ring())
        if turns:
            await asyncio.wait(turns.values(), timeout=self.patience)
        return bool(turns)

    def _look(
        self, busy: set[int]
    ) -> tuple[dict[int, str], dict[int, RetiredCard], dict[int, tuple[Community, Version]]]:
        """Return by community the case that is due, a card to retire, and news of training."""
        actions, platform = self.store.actions, self.adapter.name
        due = actions.due(platform)
        card = actions.take_retired_card(platform, busy)
        told = self.store.versions.take_news(platform, busy)
        cards, news = {card.community_id: card} if card else {}, {told[0].id: told} if told else {}
        return due, cards, news

    async def _take_turn(
        self, case_id: str | None, card: RetiredCard | None, news: tuple[Community, Version] | None
    ) -> None:
        # In its community's turn, so that no edit under way can put back what this takes off.
        if card:
            await self._retire(card)
        if case_id:
            await self._advance(case_id)
        if news:
            await self._announce(*news)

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
                metrics.STEPS.labels(self.adapter.name, task, step.state).inc()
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

    async def _announce(self, community: Community, version: Version) -> None:
        try:
            await self.adapter.announce(community, version)
        except Exception as error:
            log.warning("%s was not told of version %d: %s", version.owner, version.number, error)

    async def _retire(self, card: RetiredCard) -> None:
        try:
            await self.adapter.retire(card.reference, card.epitaph)
        except Exception as error:
            _warn(f"Clearing the card {card.reference}", error)
        else:
            await asyncio.to_thread(self.store.actions.forget_retired_card, card)


def _warn(what: str, error: Exception) -> None:
    unforeseen = not isinstance(error, MemewardenError)
    log.warning("%s will be tried again: %s", what, error, exc_info=unforeseen)
