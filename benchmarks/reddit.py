"""Follow 50 busy subreddits, and count what is missed and how many requests it takes.

The real adapter, PRAW, database, Redis and worker run against the tests' local Reddit, on a
simulated clock that PRAW's own pacing obeys too. The judge reads its scores from the files, and
requests take no time, so the bot polls as often as it ever can. It needs no datasets.
"""

import asyncio
import random
import re
import statistics
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from benchmarks.harness import options, print_json, print_table
from benchmarks.reddit_traffic import POLICY, Traffic
from memewarden.workers.private_redis import private_redis
from tests.fakes.fixtures import fake_worker
from tests.fakes.reddit import ALLOWANCE, WINDOW_SECONDS, FakeReddit, SimulatedTime
from tests.fakes.reddit_bot import SteppedBot, reddit_settings

SUBREDDITS = [f"subreddit_{number:02}" for number in range(50)]
# Links are looked at again for ten minutes, so the load is not steady before then.
WARM_UP_MINUTES = 10
WIND_DOWN_SECONDS = 300


async def pass_time(bot: SteppedBot, traffic: Traffic, seconds: float, *, busy: bool) -> None:
    """Step the bot through each second. Traffic goes on while PRAW makes it wait."""
    end = bot.clock.time() + seconds
    while bot.clock.time() < end:
        bot.clock.sleep(1)
        traffic.catch_up(busy=busy)
        await bot.take_due_turns()
        await bot.finish()


async def follow(bot: SteppedBot, reddit: FakeReddit, minutes: int) -> dict[str, object]:
    """Join, warm up, measure, and then give what is under way the time to end."""
    for name in SUBREDDITS:
        reddit.invite(name)
        reddit.edit_wiki(name, POLICY.format(threshold=0.5))
    await bot.run()
    joining = len(reddit.requests)
    traffic = Traffic(reddit, SUBREDDITS, random.Random(0))
    await pass_time(bot, traffic, 60 * WARM_UP_MINUTES, busy=True)
    start = bot.clock.time()
    await pass_time(bot, traffic, 60 * minutes, busy=True)
    measured = [(when, path) for when, path in reddit.requests if when > start]
    elapsed = (bot.clock.time() - start) / 60
    await pass_time(bot, traffic, WIND_DOWN_SECONDS, busy=False)

    missed = traffic.missed(bot)
    kinds = Counter(re.sub(r"/r/[^/]+|(?<=conversations/).+", "", path) for _, path in measured)
    by_minute = Counter((when - start - 1) // 60 for when, _ in measured)
    return {
        "missed": sum(missed.values()),
        "requests_per_minute": round(len(measured) / elapsed, 1),
        "allowance_per_minute": ALLOWANCE * 60 // WINDOW_SECONDS,
        "busiest_minute": max(by_minute.values()),
        "rate_limited": reddit.refused,
        "requests_to_join": joining,
        "median_seconds_to_report": statistics.median(traffic.report_delays.values()),
        "subreddits": len(SUBREDDITS),
        "minutes_measured": minutes,
        "sent": dict(traffic.sent),
        "missed_by_kind": missed,
        "requests_by_kind": {kind: round(n / elapsed, 1) for kind, n in kinds.most_common()},
    }


async def measure(minutes: int) -> dict[str, object]:
    """Start the local Reddit, Redis and a worker, and return the figures."""
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        clock = SimulatedTime()
        clock.install(patch.setattr)
        async with (
            FakeReddit(clock).serving(patch.setattr) as reddit,
            private_redis() as url,
            fake_worker(url),
            SteppedBot(clock, reddit_settings(Path(folder), SUBREDDITS), url) as bot,
        ):
            return await follow(bot, reddit, minutes)


def main() -> None:
    parser = options(__doc__, needs_data=False)
    parser.add_argument("--minutes", type=int, default=10, choices=range(1, 61), metavar="1-60")
    arguments = parser.parse_args()
    figures = asyncio.run(measure(arguments.minutes))
    tables = {name: value for name, value in figures.items() if isinstance(value, dict)}
    totals = {name: value for name, value in figures.items() if name not in tables}
    for title, rows in ({"reddit": totals} | tables).items():
        print_table(title.replace("_", " ").capitalize(), ("What", "Figure"), rows.items())
    if arguments.json:
        print_json(figures)


if __name__ == "__main__":
    main()
