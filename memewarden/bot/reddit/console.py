"""Send a moderator their link to the console, and answer what the console asks of Reddit."""

import textwrap
from asyncio import to_thread

from praw.endpoints import API_PATH

from memewarden.bot.desk import Desk, Standing
from memewarden.bot.reddit import PLATFORM
from memewarden.bot.reddit.client import Client, Declined
from memewarden.bot.reddit.letters import WIKI_PAGE
from memewarden.bot.reddit.memory import Memory
from memewarden.bot.reddit.roster import PERMISSIONS, Roster
from memewarden.bot.reddit.wiki import Wiki, policy_file
from memewarden.config.editing import as_text
from memewarden.config.presets import preset_text
from memewarden.errors import Refused
from memewarden.moderation.community import Community
from memewarden.moderation.policy import parse_policy
from memewarden.store.communities import CHANGED_MEANWHILE

# Asking for every page would use up the requests that moderation needs.
REMEMBER_SECONDS = 30
NO_ROLE = f"The console is for moderators with {PERMISSIONS['posts']} or {PERMISSIONS['wiki']}."
SENT = "I have sent your link to you alone, as a direct message, since others can read modmail."


class RedditDesk(Desk):
    """Whoever may manage posts reviews, and whoever may edit the policy's wiki page administers."""

    def __init__(self, client: Client, memory: Memory, roster: Roster, wiki: Wiki) -> None:
        super().__init__(memory.store)
        self._client, self._memory, self._roster, self._wiki = client, memory, roster, wiki
        self._held: dict[tuple[str, str], tuple[float, set[str]]] = {}

    def title(self, external_id: str) -> str:
        return f"r/{external_id}"

    async def standing(self, community: Community, person: str) -> Standing:
        held = await self._permissions(community.external_id, person)
        return Standing(bool(held & {"all", "posts"}), bool(held & {"all", "wiki"}))

    async def publish(self, community: Community, policy: str | bytes, person: str) -> None:
        """Write the wiki page first, or the next look at it would bring the old policy back."""
        subreddit = community.external_id
        text = as_text(preset_text(policy) if isinstance(policy, str) else policy)
        page = textwrap.indent(text, "    ")
        source = policy_file(page)
        await to_thread(parse_policy, source, PLATFORM)
        if subreddit not in self._roster.granting("wiki"):
            raise Refused(f"The policy is a wiki page, and the bot lacks {PERMISSIONS['wiki']}.")
        await self._wiki.load(subreddit)
        if (await self._memory.community(subreddit)).policy_id != community.policy_id:
            raise Refused(CHANGED_MEANWHILE)
        try:
            await self._client.call(
                lambda reddit: (
                    reddit.subreddit(subreddit)
                    .wiki[WIKI_PAGE]
                    .edit(content=page, reason=f"Saved in the console by {person}")
                )
            )
        except Declined as refusal:
            raise Refused(f"The policy's wiki page cannot be saved. {refusal}.") from refusal
        await to_thread(self.store.communities.set_policy, community, source, set_by=person)

    async def invite(self, subreddit: str, person: str) -> str:
        """Send a moderator their link, and return what to say in modmail, or raise Refused."""
        community = await self._memory.community(subreddit)
        if not (await self.standing(community, person)).is_staff:
            raise Refused(NO_ROLE)
        subject, body = f"The console of r/{subreddit}", await self.invitation(community, person)
        try:
            await self._client.call(
                lambda reddit: reddit.redditor(person).message(subject=subject, message=body)
            )
        except Declined as refusal:
            advice = f"Allow messages from u/{self._roster.me}, then ask again."
            raise Refused(f"I cannot send you your link. {advice}") from refusal
        return SENT

    async def _permissions(self, subreddit: str, person: str) -> set[str]:
        if subreddit not in self._roster.granting():
            return set()
        asked_at, held = self._held.get((subreddit, person), (0.0, set()))
        if self._client.now() - asked_at > REMEMBER_SECONDS:
            path = API_PATH["list_moderator"].format(subreddit=subreddit)
            seats = (await self._client.get(path, user=person))["data"]["children"]
            theirs = (seat for seat in seats if seat["name"].lower() == person)
            held = {permission for seat in theirs for permission in seat["mod_permissions"]}
            self._held[subreddit, person] = (self._client.now(), held)
        return held
