"""The real Reddit adapter, scheduler and dispatcher, stepped through simulated time."""

import asyncio
import time
from contextlib import AsyncExitStack

import aiohttp

from memewarden.bot.adapter import Services
from memewarden.bot.dispatch import Dispatcher
from memewarden.bot.explainer import Explainer
from memewarden.bot.reddit import PLATFORM
from memewarden.bot.reddit.adapter import RESTS, connect_reddit
from memewarden.bot.scheduler import Scheduler
from memewarden.config.settings import Settings
from memewarden.store import open_store
from memewarden.workers.queue import JobQueue
from memewarden.workers.wire import connect
from tests.fakes.posts import sql
from tests.fakes.reddit import CREDENTIALS

UNFINISHED = """
SELECT 1 FROM cases WHERE state != 'closed' UNION SELECT 1 FROM images WHERE NOT settled
"""


def reddit_settings(folder, subreddits, **changes):
    places = {"data_dir": folder / "data", "key_file": folder / "key"}
    given = places | CREDENTIALS | {"reddit_subreddits": ",".join(subreddits)} | changes
    return Settings(_env_file=None, **given)


class SteppedBot:
    """Nothing happens between calls, so a test can put an event at any point."""

    def __init__(self, clock, settings, redis_url):
        self.clock, self.settings, self.redis_url = clock, settings, redis_url

    async def __aenter__(self):
        settings = self.settings
        async with AsyncExitStack() as stack:
            self.store = stack.enter_context(open_store(settings.data_dir, settings.key_file))
            queue = JobQueue(stack.enter_context(connect(self.redis_url)))
            session = await stack.enter_async_context(aiohttp.ClientSession())
            services = Services(settings, self.store, session, Explainer(self.store, queue))
            self.adapter = await stack.enter_async_context(connect_reddit(services))
            self._stack = stack.pop_all()
        self.scheduler = Scheduler(self.store, queue)
        self.dispatcher = Dispatcher(self.store, self.adapter, patience=None)
        self._due = dict.fromkeys(RESTS, 0)
        return self

    async def __aexit__(self, *_):
        await self._stack.aclose()

    async def restart(self):
        await self.__aexit__()
        await self.__aenter__()

    async def take_due_turns(self):
        """Do what listen() would do at this moment."""
        for duty in self.adapter.duties:
            if self._due[duty.name] <= self.clock.time():
                await duty.take_turn()
                self._due[duty.name] = self.clock.time() + RESTS[duty.name]

    async def listen(self, seconds=60):
        """Let time pass, which by default is enough for a turn of each duty but the purge."""
        self.clock.sleep(seconds)
        await self.take_due_turns()

    async def judge(self):
        """Have the worker judge and explain all that waits, and act on none of it."""
        waiting = "SELECT 1 FROM backlog UNION SELECT 1 FROM unexplained"
        await self._work_until(lambda: not self.sql(waiting), act=False)

    async def finish(self):
        """Judge and act until nothing is left to do."""
        await self._work_until(lambda: not self.sql(UNFINISHED), act=True)

    async def run(self, seconds=60):
        await self.listen(seconds)
        await self.finish()

    async def _work_until(self, done, *, act):
        deadline = time.monotonic() + 120
        while True:
            moved = await asyncio.to_thread(self.scheduler.step)
            moved |= act and await self.dispatcher.step()
            if done():
                return
            assert time.monotonic() < deadline, "there is still work to do"
            await asyncio.sleep(0 if moved else 0.02)

    def community(self, name):
        return self.store.communities.get(PLATFORM, name.lower())

    def case(self, thing):
        case_id = self.store.cases.find(self.community(thing["subreddit"]), post_id=thing["name"])
        return case_id and self.store.cases.get(case_id)

    def sql(self, statement, *values):
        return sql(self.settings.data_dir, statement, *values)
