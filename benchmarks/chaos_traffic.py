"""The communities of the chaos benchmark, and what is posted in them."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, field

from discord import Permissions

from benchmarks.chaos_ledger import FLAG, NOTIFY, REMOVE, TIMEOUT, Entry
from memewarden.bot.discord import permissions
from tests.fakes.discord import FakeDiscord, payloads
from tests.fakes.judge import picture
from tests.fakes.reddit import FakeReddit
from tests.fakes.waiting import eventually

POLICY = """
max_removals_per_hour: 100000
rules:
  - {name: certain, when: {hate: ">= 0.9"}, do: [%s]}
  - {name: likely, when: {hate: ">= 0.7"}, do: [flag, notify]}
  - {name: hate, when: {hate: ">= 0.5"}, do: [flag]}
"""
# Each score, its share of the posts, and what the policy does about it.
SCORES = {
    0.02: (60, ()),
    0.6: (15, (FLAG,)),
    0.8: (10, (FLAG, NOTIFY)),
    0.95: (15, (FLAG, NOTIFY, REMOVE)),
}
SUBREDDITS = [f"subreddit_{number}" for number in range(5)]
# So that most servers get a card for each post. The first gets enough for a raid.
POSTS_PER_SERVER, IN_THE_FIRST = 40, 0.3
REPOSTS, WITH_A_SECOND_IMAGE = 0.1, 0.2


@dataclass
class Traffic:
    """Posts by turns on Discord and on Reddit, and keeps an entry for each post."""

    discord: FakeDiscord
    reddit: FakeReddit
    rng: random.Random
    entries: list[Entry] = field(default_factory=list)
    # With the number of images in each.
    on_discord: list[tuple[Entry, int]] = field(default_factory=list)

    async def set_up(self, posts: int) -> None:
        """Invite the bot, which is running, and give it its policies as moderators would."""
        for name in SUBREDDITS:
            self.reddit.edit_wiki(name, POLICY % "remove, notify")
            self.reddit.invite(name)
        for _ in range(2 + posts // POSTS_PER_SERVER):
            granted = permissions.INVITE | Permissions(moderate_members=True)
            server = await self.discord.add_server(granted)
            await eventually(lambda server=server: self.discord.sent(server.general))
            await self.discord.setup(server, policy=(POLICY % "remove, notify, timeout").encode())
        await eventually(lambda: len(self.reddit.mail_from_bot("is watching")) == len(SUBREDDITS))

    async def post(self) -> Entry:
        """Make the next post."""
        number, rng = len(self.entries), self.rng
        [score] = rng.choices(list(SCORES), [share for share, _ in SCORES.values()])
        owed = frozenset(SCORES[score][1])
        images = [picture(score, text="again" if rng.random() < REPOSTS else f"post {number}")]
        if rng.random() < WITH_A_SECOND_IMAGE:
            images.insert(rng.randrange(2), picture(0.01, text=f"beside {number}"))
        post = self._post_on_reddit if number % 2 else self._post_on_discord
        self.entries.append(await post(f"author_{number}", images, owed))
        return self.entries[-1]

    def note_death(self, saved: Mapping[str, int]) -> None:
        """Allow for the messages whose images the bot had not all saved when it was killed."""
        for entry, images in self.on_discord:
            entry.may_be_late |= saved.get(entry.id, 0) < images

    async def unfold_raids(self) -> None:
        """Ask for a card for each post of every raid, as a moderator."""
        for server in self.discord.servers:
            for summary in self.discord.cards(server):
                if "Show a card for each" in summary.controls:
                    await self.discord.click(summary, "Show a card for each")

    async def _post_on_discord(self, name: str, images: list[bytes], owed: frozenset[str]) -> Entry:
        servers = self.discord.servers
        server = servers[0] if self.rng.random() < IN_THE_FIRST else self.rng.choice(servers[1:])
        author = server.join(payloads.user(name))
        unheard = not self.discord.connected
        message = await self.discord.post(server.general, *images, by=author)
        entry = Entry(message["id"], author["id"], owed | {TIMEOUT} if REMOVE in owed else owed)
        entry.may_be_late = unheard
        self.on_discord.append((entry, len(images)))
        return entry

    async def _post_on_reddit(self, name: str, images: list[bytes], owed: frozenset[str]) -> Entry:
        reddit = self.reddit
        kinds = [reddit.comment, reddit.post_gallery if images[1:] else reddit.post_image]
        thing = self.rng.choice(kinds)(self.rng.choice(SUBREDDITS), *images, author=name)
        return Entry(thing["name"], name, owed)
