"""Carry out actions on Reddit, each at most once, and never over a person's head."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

import praw
from praw.endpoints import API_PATH
from praw.models import Comment, Submission

from memewarden.bot.reddit import letters, posts, reports
from memewarden.bot.reddit.additions import Additions
from memewarden.bot.reddit.client import Client, Declined
from memewarden.bot.reddit.memory import Memory
from memewarden.bot.reddit.modmail import Modmail
from memewarden.bot.reddit.payloads import Conversation, Thing
from memewarden.bot.reddit.roster import PERMISSIONS, Roster
from memewarden.errors import ActionMoot, ActionRefused, PlatformUnavailable
from memewarden.moderation.case import Case, FollowUp, StepState, Task
from memewarden.moderation.policy import Action

FORBIDDEN = "HTTP status 403"

Handler = Callable[[Case, Thing], Awaitable[None]]


@dataclass(frozen=True)
class Actions:
    """Looks at a post again just before each action, since a moderator may have been first."""

    client: Client
    memory: Memory
    roster: Roster
    modmail: Modmail
    additions: Additions

    async def perform(self, task: Task, case: Case) -> None:
        """Carry out a task, or raise ActionMoot, or ActionRefused with the permission needed."""
        handlers: dict[Task, tuple[Handler, str | None]] = {
            Action.FLAG: (self._flag, None),
            Action.REMOVE: (self._remove, "posts"),
            Action.LOCK: (self._lock, "posts"),
            Action.FLAIR: (self._flair, "flair"),
            Action.NOTIFY: (self._notify, "mail"),
            FollowUp.ACQUIT: (self._restore, "posts"),
        }
        if task not in handlers:
            raise ActionMoot("Reddit has no such action")
        handler, permission = handlers[task]
        thing = await self._fetch(case)
        await self._defer_to_people(task, thing)
        try:
            await handler(case, thing)
        except Declined as refusal:
            if permission and refusal.code == FORBIDDEN:
                problem = f"the bot lacks the {PERMISSIONS[permission]} permission"
                raise ActionRefused(problem) from refusal
            raise

    async def _fetch(self, case: Case) -> Thing:
        post, thing = case.post, None
        if post.community in self.roster.granting():
            thing = (await self.client.things([post.id])).get(post.id)
        if thing is None:
            raise PlatformUnavailable(f"The bot cannot see the post in r/{post.community}")
        if posts.is_withdrawn(thing):
            await asyncio.to_thread(self.memory.store.privacy.erase_post, case.community, post.id)
            raise ActionMoot("its author deleted it")
        return thing

    async def _defer_to_people(self, action: Task, thing: Thing) -> None:
        if self.roster.is_person(thing.banned_by):
            raise ActionMoot("a moderator removed it first")
        if thing.approved_by not in (None, "", self.roster.me):
            # What no person has seen is still reported, which leaves the approval standing.
            added = (await self.additions.latest([thing.name])).get(thing.name, thing.edited)
            added_since = thing.approved_at_utc is not None and added > thing.approved_at_utc
            unseen = added_since or not self.roster.is_person(thing.approved_by)
            if not (action == Action.FLAG and unseen):
                raise ActionMoot("it was approved")

    async def _flag(self, case: Case, thing: Thing) -> None:
        summary, me = reports.summary(case), self.roster.me
        if me not in (*thing.reporters, *thing.past_reporters):
            await self._on(thing, lambda model: model.report(summary))
        # Reddit counts a report on a removed post as dealt with, though nobody has seen it.
        elif me not in thing.reporters and thing.banned_by != me:
            await self.modmail.tell(thing.subreddit, letters.flagged_again(case, summary))
        for task, step in case.steps.items():
            if step.state == StepState.FAILED:
                letter = letters.failed(case, task, self.client.now())
                await self.modmail.tell(thing.subreddit, letter)

    async def _remove(self, case: Case, thing: Thing) -> None:
        if thing.banned_by != self.roster.me:
            await self._on(thing, lambda model: model.mod.remove())
        elif thing.mod_note:
            return
        # PRAW sends a note only with a removal, which a retry must not repeat.
        note = {"item_ids": [thing.name], "mod_note": reports.summary(case), "reason_id": None}
        path, form = API_PATH["removal_reasons"], {"json": json.dumps(note)}
        with suppress(Declined):  # The removal stands without it.
            await self.client.call(lambda reddit: reddit.post(path, data=form))

    async def _restore(self, case: Case, thing: Thing) -> None:
        """Take back the bot's own removal. Any other approval would dismiss members' reports."""
        if thing.banned_by == self.roster.me:
            await self._on(thing, lambda model: model.mod.approve())
        elif thing.approved_by != self.roster.me:
            raise ActionMoot("the bot had not removed it")

    async def _lock(self, case: Case, thing: Thing) -> None:
        await self._on(thing, lambda model: model.mod.lock())

    async def _flair(self, case: Case, thing: Thing) -> None:
        if thing.is_comment:
            raise ActionMoot("a comment has no flair")
        # PRAW's own method would first fetch the post with all its comments.
        path = API_PATH["flair"].format(subreddit=thing.subreddit)
        form = {"link": thing.name, "text": case.verdict.decision.flair, "css_class": ""}
        await self.client.call(lambda reddit: reddit.post(path, data=form))

    async def _notify(self, case: Case, thing: Thing) -> None:
        title, text = reports.notice_title(case), reports.notice(case)

        def is_notice(mail: Conversation) -> bool:
            return title in mail.subject or any(text in each.body for each in mail.messages)

        if tried_at := case.steps[Action.NOTIFY].first_tried_at:
            since = self.client.time_of(tried_at)
            if await self.modmail.holds(thing.subreddit, "all", is_notice, since):
                return
        if case.has(Action.REMOVE, StepState.DONE):
            await self._on(
                thing,
                lambda model: model.mod.send_removal_message(
                    title=title, message=text, type="private"
                ),
            )
        else:
            await self.client.call(
                lambda reddit: reddit.subreddit(thing.subreddit).modmail.create(
                    subject=title, body=text, recipient=thing.author, author_hidden=True
                )
            )

    async def _on(self, thing: Thing, act: Callable[[Comment | Submission], object]) -> None:
        def work(reddit: praw.Reddit) -> None:
            act((reddit.comment if thing.is_comment else reddit.submission)(thing.name[3:]))

        await self.client.call(work)
