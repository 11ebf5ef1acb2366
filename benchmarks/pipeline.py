"""How many posts a second the queue, the store and the dispatcher move, with the model replaced.

Everything else is real: the intake, SQLite with its encryption, a private Redis, a worker process
and the dispatcher. Downloads come from memory, and the platform only notes what it is told.
"""

import asyncio
import itertools
import random
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from sqlalchemy import exists, select

from benchmarks import harness, stand_in, stock
from memewarden.bot.adapter import Adapter
from memewarden.bot.dispatch import Dispatcher
from memewarden.bot.intake import Intake
from memewarden.bot.scheduler import Scheduler
from memewarden.bot.service import repeat
from memewarden.moderation.case import Case, Task
from memewarden.moderation.community import Community
from memewarden.moderation.post import Attachment, Post
from memewarden.store import Store, open_store
from memewarden.store.schema import CaseRow, UnexplainedRow
from memewarden.store.versions import Version
from memewarden.workers.private_redis import private_redis
from memewarden.workers.queue import JobQueue
from memewarden.workers.supervisor import local_worker
from memewarden.workers.wire import connect

STORED = (1_000, 1_000_000)
POSTS, REPOSTS = 3000, 300
# As many as a platform's listeners might hand over at once.
POSTERS = 32
PATIENCE_SECONDS = 1800
STAND_IN = (sys.executable, "-m", "benchmarks.stand_in")
_BUSY = select(
    exists().where(CaseRow.state.in_(["open", "acting"])) | select(UnexplainedRow.image_id).exists()
)


class Platform(Adapter):
    """Serves downloads from memory, and notes the cards that it is given."""

    name = stock.PLATFORM

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self.explained: dict[str, asyncio.Future[Case]] = defaultdict(asyncio.Future)

    async def image(self, attachment: Attachment, **_: object) -> bytes:
        return self.files.pop(attachment.url)

    async def listen(self) -> None:
        await asyncio.Future()

    async def perform(self, task: Task, case: Case) -> str:
        await self.refresh(case)
        return case.id

    async def refresh(self, case: Case) -> None:
        if not (case.awaits_keywords or self.explained[case.post.id].done()):
            self.explained[case.post.id].set_result(case)

    async def announce(self, community: Community, version: Version) -> None:
        pass


class Bot:
    """A running bot with the balanced preset in each of the stock's communities."""

    def __init__(self, store: Store, queue: JobQueue, platform: Platform) -> None:
        self.store, self.queue = store, queue
        self._platform = platform
        self._intake = Intake(store, platform)
        self._ids = itertools.count(2 * 10**17)

    @property
    def worker_pid(self) -> int:
        """The worker's process id."""
        [worker] = self.queue.workers()
        return worker.pid

    @property
    def cards(self) -> int:
        """How many cards have their keywords."""
        return sum(card.done() for card in self._platform.explained.values())

    async def post(self, data: bytes, community: int = 0) -> str:
        """Post an image, and return the post's id once it is saved. A repost is decided too."""
        post_id = str(next(self._ids))
        self._platform.files[post_id] = data
        where = {"platform": stock.PLATFORM, "community": stock.external_id(community)}
        post = Post(**where, id=post_id, url="", channel="3", author=post_id[-3:], author_name="m")
        await self._intake.take(post, [Attachment(post_id, "meme.jpg", post_id, "image/jpeg")])
        return post_id

    async def card(self, post_id: str) -> Case:
        """Wait until a flagged post's card has its keywords, and return its case."""
        async with asyncio.timeout(PATIENCE_SECONDS):
            return await self._platform.explained[post_id]

    async def idle(self) -> None:
        """Wait until every case is closed, and every card has its keywords."""
        async with asyncio.timeout(PATIENCE_SECONDS):
            while await asyncio.to_thread(self._is_busy):  # noqa: ASYNC110 (nothing signals it)
                await asyncio.sleep(0.05)

    async def flood(self, posts: Iterable[tuple[bytes, int]]) -> float:
        """Post images to communities as fast as they are taken, and time that until `idle`."""
        waiting, start = iter(posts), time.perf_counter()

        async def poster() -> None:
            for data, community in waiting:
                await self.post(data, community)

        await asyncio.gather(*(poster() for _ in range(POSTERS)))
        await self.idle()
        return time.perf_counter() - start

    def case(self, post_id: str, community: int = 0) -> Case | None:
        """Return a post's case, if it is decided."""
        home = self.store.communities.get(stock.PLATFORM, stock.external_id(community))
        case_id = home and self.store.cases.find(home, post_id=post_id)
        return self.store.cases.get(case_id) if case_id else None

    def _is_busy(self) -> bool:
        with self.store.cases.sessions.begin() as session:
            return bool(session.scalar(_BUSY))


@asynccontextmanager
async def running(*, real_models: bool, stored_cases: int = 0) -> AsyncIterator[Bot]:
    """Run a bot on a new store. The real worker takes its settings from the environment."""
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="memewarden-")))
        stock.stock(folder / "store", folder / "key", stored_cases)
        store = stack.enter_context(open_store(folder / "store", folder / "key"))
        url = await stack.enter_async_context(private_redis())
        await stack.enter_async_context(local_worker(url, None if real_models else STAND_IN))
        queue, platform = JobQueue(stack.enter_context(connect(url))), Platform()
        scheduler = await stack.enter_async_context(Scheduler(store, queue))
        dispatcher = await stack.enter_async_context(Dispatcher(store, platform))
        loops = await stack.enter_async_context(asyncio.TaskGroup())
        for part in (scheduler, dispatcher):
            stack.callback(loops.create_task(repeat(part.turn, 0)).cancel)
        yield Bot(store, queue, platform)


async def repost_seconds(bot: Bot, data: bytes, times: int = REPOSTS) -> float:
    """Return the median time from the arrival of an allowed image's repost to its closed case."""
    await bot.flood([(data, 0)])
    seconds = []
    for _ in range(times):
        start = time.perf_counter()
        post_id = await bot.post(data)
        seconds.append(time.perf_counter() - start)
        case = bot.case(post_id)
        assert case and not case.steps, "the repost was not allowed on arrival"
    return statistics.median(seconds)


async def measure(stored_cases: int, posts: int = POSTS) -> dict[str, float]:
    """Time new images of 100 kB, of which 2% are flagged, and then reposts."""
    chance = random.Random(stored_cases)
    places = chance.choices(range(len(stock.SHARES)), stock.SHARES, k=posts)
    every = round(1 / stock.FLAGGED)
    traffic = (
        (stand_in.image(chance, flagged=number % every == 0), place)
        for number, place in enumerate(places)
    )
    async with running(real_models=False, stored_cases=stored_cases) as bot:
        cpu = time.process_time()
        seconds = await bot.flood(traffic)
        cpu = time.process_time() - cpu
        assert bot.cards == len(range(0, posts, every)), "a flagged post has no card"
        repost = await repost_seconds(bot, stand_in.image(chance, flagged=False), posts // 10)
    return {
        "posts_per_second": posts / seconds,
        "bot_cpu_ms_per_post": 1000 * cpu / posts,
        "repost_ms": 1000 * repost,
    }


def posts_per_second(stored_cases: int) -> float:
    """Return the rate from the first post's arrival to the last card's keywords."""
    return asyncio.run(measure(stored_cases))["posts_per_second"]


def main() -> None:
    parser = harness.options(__doc__, needs_data=False)
    parser.add_argument("--stored", type=int, nargs="+", default=STORED, help="cases beforehand")
    parser.add_argument("--posts", type=int, default=POSTS)
    options = parser.parse_args()
    figures = {str(each): asyncio.run(measure(each, options.posts)) for each in options.stored}
    harness.print_table(
        "With the model replaced",
        ["Cases stored", "Posts a second", "Bot's CPU a post, ms", "An exact repost, ms"],
        ([stored, *(f"{each:.1f}" for each in row.values())] for stored, row in figures.items()),
    )
    if options.json:
        harness.print_json(figures)


if __name__ == "__main__":
    main()
