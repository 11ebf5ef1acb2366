import pytest

from memewarden.moderation.review import Resolution
from tests.fakes.judge import picture
from tests.fakes.reddit_site import AUTOMODERATOR, MODERATOR

HATE = "rule 1: no HATE, ever"


@pytest.fixture
async def flagged(bot, reddit, memes):
    """Return a function that has the bot report so many new posts."""

    async def flagged(count, **fields):
        posts = [reddit.post_image("Memes", picture(0.7), **fields) for _ in range(count)]
        await bot.run()
        assert all(reddit.reports_on(post) for post in posts)
        return posts

    return flagged


def ending(bot, thing):
    review = bot.case(thing).review
    return review.resolution, review.labels.hate


async def test_what_each_action_of_a_moderator_means(bot, reddit, flagged):
    approved, hateful, repost, bare, spam = await flagged(5)
    reddit.approve(approved)
    reddit.remove(hateful, reason=HATE)
    reddit.remove(repost, reason="Repost")
    reddit.remove(bare)
    reddit.remove(spam, verb="spam")
    await bot.run()
    assert ending(bot, approved) == (Resolution.CLEARED, False)
    assert ending(bot, hateful) == (Resolution.CONFIRMED, True)
    for post in (repost, bare, spam):
        assert ending(bot, post) == (Resolution.DISMISSED, None)


async def test_the_latest_word_stands(bot, reddit, flagged):
    reason_later, appealed, corrected, removed_twice = await flagged(4)
    reddit.remove(reason_later)
    for post in (appealed, corrected, removed_twice):
        reddit.remove(post, reason=HATE)
    await bot.run()
    reddit.give_reason(reason_later, MODERATOR, HATE)
    reddit.approve(appealed)
    reddit.give_reason(corrected, MODERATOR, "Repost")
    reddit.remove(removed_twice)
    reddit.give_reason(removed_twice, MODERATOR, note="Only a note")
    await bot.run()
    await bot.restart()
    await bot.run()
    labels = [ending(bot, post)[1] for post in (reason_later, appealed, corrected, removed_twice)]
    assert labels == [True, False, None, True]


async def test_software_never_rules(bot, reddit, flagged):
    approved, removed, by_reddit = await flagged(3)
    reddit.approve(approved, AUTOMODERATOR)
    reddit.remove(removed, AUTOMODERATOR, reason=HATE)
    reddit.remove(by_reddit, "reddit")
    own = reddit.post_image("Memes", picture(0.95))
    await bot.run()
    await bot.run()
    assert own["removed"]
    assert {ending(bot, post) for post in (approved, removed, by_reddit, own)} == {(None, None)}


async def test_approving_what_the_bot_removed_is_not_hate(bot, reddit, memes):
    comment = reddit.comment("Memes", picture(0.95))
    await bot.run()
    reddit.approve(comment)
    await bot.run()
    assert ending(bot, comment) == (Resolution.CLEARED, False) and comment["approved"]


async def test_nobody_rules_on_their_own_post(bot, reddit, flagged):
    [post] = await flagged(1, author=MODERATOR)
    reddit.approve(post)
    await bot.run()
    assert ending(bot, post) == (Resolution.DISMISSED, None)


async def test_a_ruling_covers_the_flagged_image_alone(bot, reddit, memes):
    gallery = reddit.post_gallery("Memes", picture(0.1), picture(0.2), picture(0.7))
    unflagged = reddit.post_image("Memes", picture(0.3))
    await bot.run()
    reddit.remove(gallery, reason=HATE)
    reddit.approve(unflagged)
    await bot.run()
    assert bot.sql("SELECT position, hate FROM rulings") == [(2, True)]


async def test_rulings_made_during_downtime_are_found(bot, reddit, flagged, clock):
    [post] = await flagged(1)
    reddit.approve(post)
    for _ in range(250):
        clock.sleep(10)
        reddit.record("Memes", MODERATOR, "editflair")
    await bot.restart()
    await bot.run()
    assert ending(bot, post) == (Resolution.CLEARED, False)


async def test_an_edit_that_adds_no_image_loses_no_ruling(bot, reddit, memes, clock):
    comment = reddit.comment("Memes", picture(0.7))
    await bot.run(300)
    reddit.approve(comment)
    clock.sleep(5)
    reddit.edit(comment)
    await bot.run()
    assert ending(bot, comment) == (Resolution.CLEARED, False)


async def test_a_ruling_never_covers_an_image_added_after_it(bot, reddit, memes, clock):
    comment = reddit.comment("Memes", picture(0.6))
    await bot.run(300)
    reddit.remove(comment, reason=HATE)
    clock.sleep(5)
    reddit.edit(comment, picture(0.8))
    [edits] = (duty for duty in bot.adapter.duties if duty.name == "edits")
    await edits.take_turn()
    await bot.finish()
    await bot.restart()
    await bot.run()
    assert bot.sql("SELECT position, hate FROM rulings") == [(0, True)]


async def test_approving_a_post_whose_report_never_arrived_is_no_ruling(bot, reddit, memes):
    post = reddit.post_image("Memes", picture(0.7))
    reddit.fail("/api/report", 503)
    await bot.listen()
    await bot.judge()
    await bot.dispatcher.step()
    reddit.approve(post)
    await bot.run()
    assert reddit.reports == [] and ending(bot, post) == (Resolution.DISMISSED, None)


async def test_nobody_takes_back_a_ruling_on_their_own_post(bot, reddit, flagged):
    [post] = await flagged(1, author=MODERATOR)
    reddit.remove(post, "Another_Moderator", reason=HATE)
    reddit.approve(post)
    await bot.run()
    assert ending(bot, post) == (Resolution.CONFIRMED, True)


async def test_a_reason_that_the_log_does_not_name_is_read_from_the_post(bot, reddit, flagged):
    [post] = await flagged(1)
    reddit.remove(post, reason=HATE)
    reddit.log[-1]["description"] = None
    await bot.run()
    assert ending(bot, post) == (Resolution.CONFIRMED, True)
