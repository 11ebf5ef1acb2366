"""Keep each subreddit's policy the same as its wiki page."""

import asyncio
import logging
import re
import textwrap
from collections.abc import Iterable

from praw.endpoints import API_PATH

from memewarden.bot.reddit import letters
from memewarden.bot.reddit.client import Client, Declined
from memewarden.bot.reddit.letters import WIKI_PAGE
from memewarden.bot.reddit.memory import Memory
from memewarden.bot.reddit.modmail import Modmail
from memewarden.bot.reddit.payloads import LogEntry, WikiPage
from memewarden.bot.reddit.roster import Roster
from memewarden.config.presets import DEFAULT_PRESET, preset_text
from memewarden.errors import InvalidPolicy, PlatformUnavailable

log = logging.getLogger(__name__)

REVISION = "wiki"
MODERATORS_ONLY = 2
NO_SUCH_PAGE = ("PAGE_NOT_FOUND", "PAGE_NOT_CREATED")
DISABLED = "WIKI_DISABLED"
FOR_REDDIT = """
# "do" takes flag (a report), remove, notify (a removal message), lock and flair.
# Under "exempt", "users" takes user names.

# The titles of your removal reasons that mean hate, such as ["Hate speech"].
# Removing a reported post for one of them records that the bot was right.
hate_reasons: []
"""
_FENCE = re.compile(r"^ {0,3}(```|~~~)[^\r\n]*", re.MULTILINE)


def default_page() -> str:
    """Return the default policy, indented so that Reddit shows it as code."""
    return textwrap.indent(preset_text(DEFAULT_PRESET).decode() + FOR_REDDIT, "    ")


def policy_file(page: str) -> bytes:
    """Return a page without the fences of its code block, and with every line in its place."""
    return _FENCE.sub("", page).encode(errors="replace")


class Wiki:
    """The mod log tells of most edits at once. Reading the pages in turn finds the rest."""

    def __init__(self, client: Client, memory: Memory, roster: Roster, modmail: Modmail) -> None:
        self._client, self._memory, self._roster, self._modmail = client, memory, roster, modmail
        self._turn = asyncio.Lock()
        self._last = ""
        self._edited: set[str] = set()

    async def follow(self, entries: Iterable[LogEntry]) -> None:
        """Reload the pages that the mod log says were edited."""
        edited = {
            entry.subreddit
            for entry in entries
            if entry.action == "wikirevise"
            and WIKI_PAGE in entry.details.lower()
            and entry.mod != self._roster.me
        }
        await self._load_edited(edited)

    async def load_next(self) -> None:
        """Reload one subreddit's page, after any edited ones that could not be fetched."""
        await self._load_edited(self._edited.intersection(self._roster.granting("wiki")))
        if names := sorted(self._roster.granting("wiki")):
            self._last = next((name for name in names if name > self._last), names[0])
            await self.load(self._last)

    async def load(self, subreddit: str) -> None:
        """Put a new revision in force, or tell the moderators why not. Needs Manage Wiki Pages."""
        async with self._turn:
            try:
                page = await self._read_or_create(subreddit)
                await self._modmail.forget(subreddit, letters.NO_WIKI)
                if page.revision != await self._memory.get(REVISION, subreddit):
                    await self._restrict(subreddit)
                    await self._adopt(subreddit, page)
                    await self._memory.set(REVISION, [subreddit], page.revision)
            except Declined as refusal:
                log.warning("Cannot use the wiki of r/%s: %s.", subreddit, refusal)
                if refusal.code == DISABLED:
                    await self._tell_disabled(subreddit)

    async def _tell_disabled(self, subreddit: str) -> None:
        community = await self._memory.community(subreddit)
        history = await asyncio.to_thread(self._memory.store.communities.history, community)
        await self._modmail.tell(subreddit, letters.wiki_disabled(subreddit, history[-1].preset))

    async def _load_edited(self, subreddits: set[str]) -> None:
        """One wiki's trouble must not hold up the mod log, which all subreddits share."""
        for subreddit in subreddits:
            try:
                await self.load(subreddit)
            except PlatformUnavailable as error:
                if subreddit not in self._edited:
                    log.warning("The wiki of r/%s will be read again: %s", subreddit, error)
                self._edited.add(subreddit)
            else:
                self._edited.discard(subreddit)

    async def _read_or_create(self, subreddit: str) -> WikiPage:
        path = API_PATH["wiki_page"].format(subreddit=subreddit, page=WIKI_PAGE)
        try:
            reply = await self._client.get(path)
        except Declined as refusal:
            if refusal.code not in NO_SUCH_PAGE:
                raise
            await self._client.call(
                lambda reddit: reddit.subreddit(subreddit).wiki.create(
                    name=WIKI_PAGE, content=default_page(), reason="The default policy"
                )
            )
            reply = await self._client.get(path)
        return WikiPage.model_validate(reply["data"])

    async def _restrict(self, subreddit: str) -> None:
        await self._client.call(
            lambda reddit: (
                reddit.subreddit(subreddit)
                .wiki[WIKI_PAGE]
                .mod.update(listed=True, permlevel=MODERATORS_ONLY)
            )
        )

    async def _adopt(self, subreddit: str, page: WikiPage) -> None:
        communities, source = self._memory.store.communities, policy_file(page.text)
        community = await self._memory.community(subreddit)
        if source == (await asyncio.to_thread(communities.history, community))[-1].text:
            return
        try:
            await self._require_moderator(subreddit, page.editor)
            await asyncio.to_thread(communities.set_policy, community, source, set_by=page.editor)
            log.info("r/%s has a new policy.", subreddit)
        except InvalidPolicy as error:
            letter = letters.policy_refused(subreddit, page.revision, str(error))
            await self._modmail.tell(subreddit, letter)

    async def _require_moderator(self, subreddit: str, editor: str) -> None:
        """In an open wiki anyone can make the page before the bot does."""
        if editor == self._roster.me:
            return
        path = API_PATH["list_moderator"].format(subreddit=subreddit)
        moderators = (await self._client.get(path, user=editor))["data"]["children"]
        if all(moderator["name"].lower() != editor for moderator in moderators):
            raise InvalidPolicy(
                f"It was saved by {editor}, who is not a moderator. Check it, and save it yourself."
            )
