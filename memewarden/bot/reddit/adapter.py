"""Put the Reddit adapter together, and run each of its duties at its own pace."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta

import aiohttp

from memewarden.bot.adapter import Adapter, Services
from memewarden.bot.bulletins import Bulletin
from memewarden.bot.intake import Intake
from memewarden.bot.media import Downloader
from memewarden.bot.reddit import PLATFORM, feeds, posts
from memewarden.bot.reddit.account import App, allowed_subreddits
from memewarden.bot.reddit.actions import Actions
from memewarden.bot.reddit.additions import Additions
from memewarden.bot.reddit.client import Client, SignInRejected
from memewarden.bot.reddit.console import RedditDesk
from memewarden.bot.reddit.deletions import SWEEP_SECONDS, Deletions
from memewarden.bot.reddit.explain import ExplainRequests
from memewarden.bot.reddit.feeds import Feed, Listing, T
from memewarden.bot.reddit.joining import Joining
from memewarden.bot.reddit.memory import Memory
from memewarden.bot.reddit.modmail import Letter, Modmail
from memewarden.bot.reddit.payloads import LogEntry
from memewarden.bot.reddit.roster import Roster
from memewarden.bot.reddit.rulings import Rulings
from memewarden.bot.reddit.scanner import Scanner
from memewarden.bot.reddit.wiki import Wiki
from memewarden.errors import MemewardenError
from memewarden.moderation.case import Case, Task
from memewarden.moderation.community import Community
from memewarden.store.versions import Version
from memewarden.workers.lifetime import race

log = logging.getLogger(__name__)

# The seconds of rest between two turns. benchmarks/reddit.py counts what they cost in requests.
RESTS: dict[str, float] = {
    "joining": 60,
    "wiki": 60,
    "posts": 20,
    "comments": 40,
    "edits": 60,
    "mod-queue": 60,
    "second-look": 60,
    "mod-log": 30,
    "modmail-mod": 30,
    "modmail-all": 60,
    "deletions": SWEEP_SECONDS,
}


@dataclass
class Duty:
    """Something to do again and again, whatever became of the last turn."""

    name: str
    work: Callable[[], Awaitable[None]]
    _trouble: str | None = None

    async def take_turn(self) -> None:
        """Do it once. An error that lasts is logged once."""
        try:
            await self.work()
        except Exception as error:
            if str(error) != self._trouble:
                unforeseen = not isinstance(error, MemewardenError)
                log.warning("Reddit, %s: %s", self.name, error, exc_info=unforeseen)
            self._trouble = str(error)
        else:
            self._trouble = None


@asynccontextmanager
async def connect_reddit(services: Services) -> AsyncIterator["RedditAdapter"]:
    """Sign in, or raise MissingSetting or PlatformUnavailable. An outage is waited out."""
    settings = services.settings
    assert settings.reddit_refresh_token
    app, allowed = App.of(settings), allowed_subreddits(settings.reddit_subreddits)
    with Client(app, settings.reddit_refresh_token.get_secret_value().strip()) as client:
        async with aiohttp.ClientSession(headers={"User-Agent": app.user_agent}) as session:
            roster = Roster(client, Memory(services.store), allowed)
            try:
                await roster.refresh()
            except SignInRejected:
                raise
            except MemewardenError as error:
                log.warning("Waiting for Reddit: %s", error)
            else:
                if uninvited := [name for name in allowed if name not in roster.granting()]:
                    log.info("Invite u/%s to moderate r/%s.", roster.me, ", r/".join(uninvited))
            yield RedditAdapter(services, client, roster, Downloader(session, posts.MEDIA_ORIGINS))


class RedditAdapter(Adapter):
    """Reddit, through one account."""

    name = PLATFORM
    keyword_wait = timedelta(seconds=60)

    def __init__(
        self, services: Services, client: Client, roster: Roster, downloader: Downloader
    ) -> None:
        memory = Memory(services.store)
        modmail = Modmail(client, memory)
        wiki = Wiki(client, memory, roster, modmail)
        additions = Additions(client, memory)
        rulings = Rulings(client, memory, roster, additions)
        self.desk = desk = RedditDesk(client, memory, roster, wiki)
        requests = ExplainRequests(client, memory, roster, downloader, services.explainer, desk)

        def feed(listing: Listing[T], handle: Callable[[list[T]], Awaitable[None]]) -> Duty:
            return Duty(listing.name, Feed(listing, handle, client, memory, roster).poll)

        async def follow_log(entries: list[LogEntry]) -> None:
            # The policy comes first, since it says which removal reasons mean hate.
            await wiki.follow(entries)
            await rulings.follow(entries)

        mod_log, intake = feed(feeds.MOD_LOG, follow_log), Intake(services.store, downloader)
        scanner = Scanner(client, memory, roster, intake, additions, mod_log.work)
        self._client, self._modmail = client, modmail
        self._actions = Actions(client, memory, roster, modmail, additions)
        self.duties = [
            Duty("joining", Joining(memory, roster, wiki, modmail).step),
            Duty("wiki", wiki.load_next),
            feed(feeds.POSTS, scanner.take),
            feed(feeds.COMMENTS, scanner.take),
            feed(feeds.EDITS, scanner.take),
            feed(feeds.MOD_QUEUE, scanner.take),
            Duty("second-look", scanner.look_again),
            mod_log,
            feed(feeds.MOD_DISCUSSIONS, requests.follow),
            feed(feeds.MODMAIL, requests.follow),
            Duty("deletions", Deletions(client, memory, services.settings).sweep),
        ]

    @property
    def is_connected(self) -> bool:
        return self._client.is_answered

    async def listen(self) -> None:
        await race(*map(self._keep_up, self.duties))

    async def perform(self, task: Task, case: Case) -> None:
        await self._actions.perform(task, case)

    async def announce(self, community: Community, version: Version) -> None:
        subject = f"Learning from your rulings: version {version.number}"
        letter = Letter("learning", subject, version.report.summary(version.number))
        await self._modmail.tell(str(version.owner).partition(":")[2], letter)

    async def send_bulletin(self, community: Community, bulletin: Bulletin) -> None:
        letter = Letter(bulletin.mark, f"memewarden: {bulletin.title}", bulletin.text)
        since = self._client.time_of(bulletin.since)
        await self._modmail.tell_unless_there(community.review_channel, letter, since)

    async def _keep_up(self, duty: Duty) -> None:
        while True:
            await duty.take_turn()
            await asyncio.sleep(max(RESTS[duty.name], self._client.pause))
