"""Run images through the whole spine with no platform, and keep nothing."""

import asyncio
import tempfile
from collections.abc import Mapping
from contextlib import AsyncExitStack
from pathlib import Path

from memewarden.bot.scheduler import Scheduler
from memewarden.moderation.case import Case
from memewarden.moderation.post import Post
from memewarden.store import Store, open_store
from memewarden.store.opening import NewImage
from memewarden.workers.private_redis import private_redis
from memewarden.workers.queue import JobQueue
from memewarden.workers.supervisor import local_worker
from memewarden.workers.wire import connect

DEMO = "demo"


async def rehearse(images: Mapping[str, bytes]) -> list[Case]:
    """Return one decided and explained case for each named image, under the default policy."""
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="memewarden-")))
        store = stack.enter_context(open_store(folder / "store", folder / "key"))
        url = await stack.enter_async_context(private_redis())
        await stack.enter_async_context(local_worker(url))
        scheduler = Scheduler(store, JobQueue(stack.enter_context(connect(url))))
        case_ids = [_open_case(store, name, data) for name, data in images.items()]
        while True:
            await asyncio.to_thread(scheduler.step)
            cases = [case for case in map(store.cases.get, case_ids) if case]
            if len(cases) == len(case_ids) and not any(case.awaits_keywords for case in cases):
                return cases
            await asyncio.sleep(0.1)


def _open_case(store: Store, name: str, data: bytes) -> str:
    community = store.communities.set_up(DEMO, DEMO, review_channel=DEMO, set_by=DEMO)
    post = Post(
        platform=DEMO, community=DEMO, id=name, url="", channel=DEMO, author=DEMO, author_name=DEMO
    )
    return store.cases.open(community, post, [NewImage(name, name, data)])
