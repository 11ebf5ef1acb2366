"""Post on both platforms while processes are killed, and count what is lost or done twice.

The real `memewarden bot`, discord.py, PRAW, database, Redis and workers run against the tests'
local Discord and Reddit. The model is replaced by a judge that reads its scores from the files,
and Reddit is polled more often than it is in service. It needs no datasets.
"""

import asyncio
import os
import random
import re
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from aiohttp import web
from aiohttp.test_utils import TestServer
from aiohttp.typedefs import Handler
from redis import Redis, RedisError

from benchmarks.chaos_ledger import Findings, audit
from benchmarks.chaos_traffic import SUBREDDITS, Traffic
from benchmarks.harness import options, print_json, print_table
from memewarden.config.settings import PREFIX
from memewarden.workers.private_redis import find_server
from memewarden.workers.supervisor import TETHER
from tests.fakes.discord import TOKEN, FakeDiscord
from tests.fakes.fixtures import ROOT
from tests.fakes.posts import sql
from tests.fakes.reddit import CREDENTIALS, FakeReddit
from tests.fakes.reddit_bot import UNFINISHED
from tests.fakes.waiting import eventually

POSTS_A_SECOND = 20
# Posting waits for a bot that is this far behind on Discord, or most posts would be found late.
MOST_UNSAVED = 6
OUTAGE_SECONDS = 3
# So that a worker that is killed is likely to have a job in hand.
JUDGE_SECONDS = 0.15
# The run ends when the bot has got no further for this long.
STALL_SECONDS = 150
# For each kind of fault, the posts that go by for each time that it happens.
POSTS_PER_FAULT = {"bot": 100, "worker": 60, "redis": 300, "discord": 700, "reddit": 700}
# The bot is killed after the platform has done what it asked, and before it has the answer.
AMBUSHES = {
    "card": r"POST /api/channels/\d+/messages multipart",
    "direct message": r"POST /api/channels/\d+/messages application/json",
    "deletion": r"DELETE /api/channels/",
    "timeout": r"PATCH /api/guilds/",
    "report": r"POST /api/report/",
    "removal": r"POST /api/remove/",
    "removal notice": r"POST /api/v1/modactions/removal_\w+_message",
    "modmail": r"POST /api/mod/conversations/",
    "download": r"GET /(attachments|media)/",
    "any request": "",
}
SAVED = "SELECT post_id, count(*) FROM cases JOIN images ON case_id = cases.id GROUP BY post_id"


@dataclass
class Process:
    """A command that is started again whenever it ends, as a service manager would."""

    command: Sequence[str]
    env: Mapping[str, str]
    log: Path
    starts: int = 0
    _running: asyncio.subprocess.Process | None = None

    async def keep_running(self) -> None:
        """Run until cancelled. The tether takes it down even if the benchmark is killed."""
        with self.log.open("a") as log:
            while True:
                self.starts += 1
                process = self._running = await asyncio.create_subprocess_exec(
                    *TETHER,
                    *self.command,
                    stdin=asyncio.subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    env=self.env,
                    cwd=self.log.parent,
                    start_new_session=True,
                )
                try:
                    await eventually(lambda p=process: p.returncode is not None, float("inf"))
                finally:
                    self._running = None
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
                    await process.wait()
                await asyncio.sleep(1)

    @property
    def is_alive(self) -> bool:
        """Whether it has been started, and not killed since."""
        return self._running is not None

    def kill(self) -> bool:
        """Send SIGKILL, and return whether there was anything to kill."""
        process, self._running = self._running, None
        if process and process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
            return True
        return False


@dataclass
class Havoc:
    """The faults, and a count of those that have happened."""

    traffic: Traffic
    processes: dict[str, list[Process]]
    redis_url: str
    data_dir: Path
    done: Counter[str] = field(default_factory=Counter)
    _ambushes: list[str] = field(default_factory=list)
    _down_until: dict[str, float] = field(default_factory=dict)

    def plan(self, posts: int) -> dict[int, list[str]]:
        """Return the faults that come before each post. Every kind happens at least once."""
        rng, plan = self.traffic.rng, {}
        moments = rng.sample(list(AMBUSHES), len(AMBUSHES))
        for kind, every in (POSTS_PER_FAULT | {"wipe": posts}).items():
            for turn in range(max(posts // every, 4 if kind == "bot" else 1)):
                fault = moments[turn % len(moments)] if kind == "bot" else kind
                plan.setdefault(rng.randrange(posts * 9 // 10), []).append(fault)
        return plan

    async def wreak(self, fault: str) -> None:
        """Bring a fault about, or lie in wait for its moment."""
        if fault in AMBUSHES:
            self._ambushes.append(fault)
        elif fault in self.processes:
            await eventually(self.traffic.rng.choice(self.processes[fault]).kill)
            self.done[f"{fault} killed"] += 1
        elif fault == "wipe":
            await eventually(self._wipe)
            self.done["redis wiped"] += 1
        else:
            self._down_until[fault] = time.monotonic() + OUTAGE_SECONDS
            self.done[f"{fault} outage"] += 1

    def unsaved(self) -> int:
        """Count the posts on Discord that the bot has not saved."""
        [(saved,)] = sql(self.data_dir, "SELECT count(*) FROM cases WHERE post_id NOT LIKE 't%'")
        return len(self.traffic.on_discord) - saved

    def stand_down(self) -> None:
        """Give up the ambushes whose moment has not come."""
        self._ambushes.clear()

    def in_front_of(self, platform: str) -> Callable[..., object]:
        """Return the middleware that plays a platform's outages, and springs the ambushes."""

        @web.middleware
        async def middleware(request: web.Request, handler: Handler) -> web.StreamResponse:
            if request.path == "/gateway":
                return await handler(request)
            if time.monotonic() < self._down_until.get(platform, 0):
                return web.Response(status=503)
            reply = await handler(request)
            asked = f"{request.method} {request.path} {request.content_type}"
            moment = next((m for m in self._ambushes if re.match(AMBUSHES[m], asked)), None)
            if moment and reply.status < 300 and self.processes["bot"][0].kill():
                self._ambushes.remove(moment)
                self.done.update(["bot killed", f"bot killed at: {moment}"])
                self.traffic.note_death(dict(sql(self.data_dir, SAVED)))
                # Discord forgets them after a few minutes, so they must not be relied on.
                self.traffic.discord.nonces.clear()
            return reply

        return middleware

    def _wipe(self) -> bool:
        with suppress(RedisError), Redis.from_url(self.redis_url) as redis:
            return bool(redis.flushall())
        return False


@asynccontextmanager
async def stage(folder: Path, seed: int, workers: int) -> AsyncIterator[Havoc]:
    """Serve both platforms, and keep Redis, the bot and the workers running."""
    # Reddit's rate limit has a benchmark of its own.
    discord, reddit = FakeDiscord(), FakeReddit(allowance=10**7)
    async with AsyncExitStack() as stack:
        socket = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "redis.sock"
        traffic = Traffic(discord, reddit, random.Random(seed))
        havoc = Havoc(traffic, {}, f"unix://{socket}", folder / "data")
        for name, fake in (("discord", discord), ("reddit", reddit)):
            fake.app.middlewares.insert(0, havoc.in_front_of(name))
            server = await stack.enter_async_context(TestServer(fake.app, access_log=None))
            fake.url = str(server.make_url("").origin())

        env = {name: value for name, value in os.environ.items() if not name.startswith(PREFIX)}
        env |= {"PYTHONPATH": str(ROOT), f"{PREFIX}REDIS_URL": havoc.redis_url, "FAKE_JUDGE": "1"}
        env["FAKE_JUDGE_SECONDS"] = str(JUDGE_SECONDS)
        settings = CREDENTIALS | {
            "discord_token": TOKEN,
            "reddit_subreddits": ",".join(SUBREDDITS),
            "data_dir": havoc.data_dir,
            "key_file": folder / "key",
            "console_port": 0,
        }
        bots = env | {f"{PREFIX}{name.upper()}": str(value) for name, value in settings.items()}
        bots |= {"FAKE_DISCORD": discord.url, "FAKE_REDDIT": reddit.url, "FAKE_REDDIT_PACE": "20"}
        cli = (sys.executable, "-m", "tests.fakes.cli")
        # With snapshots, a Redis that was killed comes back with jobs that are out of date.
        redis = (find_server(), "--port", "0", "--unixsocket", str(socket), "--save", "1", "1")
        havoc.processes = {
            "redis": [Process(redis, env, folder / "redis.log")],
            "bot": [Process((*cli, "bot"), bots, folder / "bot.log")],
            "worker": [
                Process((*cli, "worker"), env, folder / f"worker-{n}.log") for n in range(workers)
            ],
        }
        group = await stack.enter_async_context(asyncio.TaskGroup())
        for processes in havoc.processes.values():
            for process in processes:
                stack.callback(group.create_task(process.keep_running()).cancel)
        yield havoc


async def wind_down(havoc: Havoc) -> Findings:
    """Wait until the bot has nothing left to do, or gets no further, and take stock."""
    traffic, data_dir = havoc.traffic, havoc.data_dir
    state, changed_at = None, time.monotonic()
    while True:
        await asyncio.sleep(1)
        decided = {id for (id,) in sql(data_dir, "SELECT post_id FROM cases WHERE state != 'open'")}
        is_idle = not sql(data_dir, UNFINISHED)
        found = audit(traffic.entries, decided, traffic.discord, traffic.reddit)
        if state != (state := (len(decided), found.actions.total())):
            changed_at = time.monotonic()
        if (is_idle and not found.lost) or time.monotonic() > changed_at + STALL_SECONDS:
            return found
        # One post that is lost for good must not keep the cards of a raid from being counted.
        is_over = len(decided) == len(traffic.entries) or time.monotonic() > changed_at + 60
        if is_idle and is_over and traffic.discord.connected:
            havoc.stand_down()
            await traffic.unfold_raids()


async def run(
    folder: Path, *, posts: int, seed: int, workers: int
) -> tuple[Findings, Counter[str]]:
    """Return what became of the posts, and the faults that happened meanwhile."""
    async with stage(folder, seed, workers) as havoc:
        traffic, plan = havoc.traffic, havoc.plan(posts)
        await eventually(lambda: traffic.discord.connected)
        await traffic.set_up(posts)
        patience = STALL_SECONDS
        for number in range(posts):
            for fault in plan.get(number, ()):
                await havoc.wreak(fault)
            while patience > 0 and havoc.unsaved() > MOST_UNSAVED:
                patience -= await asyncio.sleep(0.1, 0.1)
            patience = STALL_SECONDS if patience > 0 else 0
            entry = await traffic.post()
            # The gateway takes a moment to notice that the bot has died.
            entry.may_be_late |= not havoc.processes["bot"][0].is_alive
            await asyncio.sleep(1 / POSTS_A_SECOND)
        found = await wind_down(havoc)
        for kind, processes in havoc.processes.items():
            restarts = sum(each.starts - 1 for each in processes)
            if by_itself := restarts - havoc.done[f"{kind} killed"]:
                havoc.done[f"{kind} ended by itself"] = by_itself
        return found, havoc.done


def main() -> None:
    """Run the benchmark. The exit status is 1 if anything went wrong."""
    parser = options(__doc__, needs_data=False)
    parser.add_argument("--posts", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a new folder for the logs and the database")
    given = parser.parse_args()
    if given.posts < 10 or given.workers < 1:
        parser.error("it takes at least 10 posts and 1 worker")
    if given.keep and given.keep.exists():
        parser.error(f"{given.keep} exists already")
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (given.keep or Path(scratch)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        found, faults = asyncio.run(
            run(folder, posts=given.posts, seed=given.seed, workers=given.workers)
        )
    wrong = {"lost": found.lost, "duplicated": found.duplicated, "uncalled_for": found.uncalled_for}
    figures = {"posts": given.posts, "seed": given.seed}
    figures |= {name: len(lines) for name, lines in wrong.items()}
    figures |= {"only_flagged_as_late": found.late, "seconds": round(time.monotonic() - began)}
    rows = [*figures.items(), *sorted(found.actions.items()), *sorted(faults.items())]
    print_table("Chaos, with the model replaced", ("What", "Count"), rows)
    for name, lines in wrong.items():
        for line in lines[:20]:
            print(f"{name}: {line}")
    if given.json:
        print_json(figures | {"actions": found.actions, "faults": faults})
    sys.exit(any(wrong.values()))


if __name__ == "__main__":
    main()
