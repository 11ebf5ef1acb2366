"""Join the subreddits that invite the bot, and keep their moderators told of what it lacks."""

from memewarden.bot.reddit import letters, wiki
from memewarden.bot.reddit.memory import Memory
from memewarden.bot.reddit.modmail import Modmail
from memewarden.bot.reddit.roster import Roster
from memewarden.bot.reddit.wiki import Wiki
from memewarden.errors import PlatformUnavailable
from memewarden.moderation.policy import Action


class Joining:
    """Each part is done once and can be taken up again, so a crash halfway loses nothing."""

    def __init__(self, memory: Memory, roster: Roster, wiki: Wiki, modmail: Modmail) -> None:
        self._memory, self._roster, self._wiki, self._modmail = memory, roster, wiki, modmail
        self._lacking: dict[str, list[str]] = {}

    async def step(self) -> None:
        """Accept invitations, write the policy page, say hello, and check permissions."""
        await self._roster.refresh()
        if await self._roster.accept_invitations():
            await self._roster.refresh()
        loaded = await self._memory.all(wiki.REVISION)
        present = self._roster.granting()
        self._lacking = {name: self._lacking[name] for name in present if name in self._lacking}
        troubles = []
        for subreddit in present:
            try:
                await self._settle_in(subreddit, has_policy=subreddit in loaded)
            except PlatformUnavailable as error:
                troubles.append(error)
        if troubles:
            raise troubles[0]

    async def _settle_in(self, subreddit: str, *, has_policy: bool) -> None:
        if subreddit not in self._lacking:
            if not has_policy and subreddit in self._roster.granting("wiki"):
                await self._wiki.load(subreddit)
            await self._modmail.tell(subreddit, letters.hello(subreddit))
        await self._check_permissions(subreddit)

    async def _check_permissions(self, subreddit: str) -> None:
        sets_flair = Action.FLAIR in (await self._memory.community(subreddit)).policy.actions
        lacking = self._roster.lacking(subreddit, sets_flair=sets_flair)
        if lacking == self._lacking.get(subreddit):
            return
        if lacking:
            await self._modmail.tell(subreddit, letters.lacking(lacking))
        else:
            await self._modmail.forget(subreddit, letters.LACKING)
        self._lacking[subreddit] = lacking
