"""The benchmark must be able to notice a miss."""

import random

import pytest

from benchmarks.reddit import pass_time
from benchmarks.reddit_traffic import POLICY, Traffic
from memewarden.bot.reddit.adapter import RESTS


@pytest.mark.parametrize("reads_posts", [True, False])
async def test_what_the_bot_does_not_read_counts_as_missed(
    bot, reddit, memes, monkeypatch, reads_posts
):
    reddit.edit_wiki("Memes", POLICY.format(threshold=0.5))
    monkeypatch.setitem(RESTS, "posts", 20 if reads_posts else 3600)
    await bot.run()
    traffic = Traffic(reddit, ["Memes"], random.Random(0))
    await pass_time(bot, traffic, 20, busy=True)
    await pass_time(bot, traffic, 200, busy=False)
    missed = traffic.missed(bot)
    if reads_posts:
        assert not any(missed.values()) and traffic.sent["rulings"] >= 2
    else:
        assert missed["images"] and missed["reports"]
