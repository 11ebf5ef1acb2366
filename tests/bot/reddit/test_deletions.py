from memewarden.bot.reddit import deletions
from memewarden.moderation.review import ERASED
from tests.fakes.judge import picture


def held(bot):
    return {name for (name,) in bot.sql("SELECT post_id FROM cases")}


async def test_what_its_author_deletes_is_purged(bot, reddit, memes):
    post, kept, ruled = (reddit.post_image("Memes", picture(0.6 + n / 10)) for n in range(3))
    comment = reddit.comment("Memes", picture(0.7))
    await bot.run()
    reddit.approve(ruled)
    reddit.remove(kept)
    await bot.run()
    for thing in (post, comment, ruled):
        reddit.delete(thing)
    await bot.run(deletions.SWEEP_SECONDS)
    assert held(bot) == {kept["name"]}
    assert bot.sql("SELECT count(*) FROM images") == [(1,)]
    assert bot.sql("SELECT author_id FROM rulings") == [(ERASED,)]


async def test_a_post_deleted_before_its_action_is_purged_at_once(bot, reddit, memes):
    post = reddit.post_image("Memes", picture(0.95))
    await bot.listen()
    reddit.delete(post)
    await bot.finish()
    assert held(bot) == set() and reddit.reports == [] and not post["removed"]


async def test_an_outage_purges_nothing(bot, reddit, memes):
    post = reddit.post_image("Memes", picture(0.7))
    await bot.run()
    reddit.fail("/api/info", 503, times=3)
    await bot.run(deletions.SWEEP_SECONDS)
    assert not any(reddit.faults.values()) and held(bot) == {post["name"]}


async def test_a_post_that_passed_is_kept_for_under_two_days(bot, reddit, memes):
    flagged = reddit.post_image("Memes", picture(0.7))
    reddit.post_image("Memes", picture(0.1))
    await bot.run()
    bot.sql("UPDATE cases SET created_at = datetime('now', '-2850 minutes')")
    await bot.run(deletions.SWEEP_SECONDS)
    assert held(bot) == {flagged["name"]}


async def test_every_post_has_its_turn_across_restarts(bot, reddit, memes, monkeypatch):
    monkeypatch.setattr(deletions, "PAGE", 2)
    posts = [reddit.post_image("Memes", picture(0.7)) for _ in range(5)]
    await bot.run()
    reddit.delete(posts[-1])
    for _ in range(3):
        await bot.restart()
        await bot.run()
    assert held(bot) == {post["name"] for post in posts[:-1]}


async def test_an_image_that_is_edited_out_is_purged(bot, reddit, memes):
    emptied, reworded = (reddit.comment("Memes", picture(0.7)) for _ in range(2))
    await bot.run(300)
    emptied["media_metadata"] = None
    for comment in (emptied, reworded):
        reddit.edit(comment)
    await bot.run(deletions.SWEEP_SECONDS)
    assert held(bot) == {reworded["name"]}
