from PIL import ImageOps

from memewarden.moderation.learning import Learnt, Report
from memewarden.samples import HARMLESS, meme
from tests.fakes.judge import picture

MEME = meme(HARMLESS)


async def test_a_removal_for_hate_applies_to_a_repost(bot, reddit, memes):
    first = reddit.post_image("Memes", picture(0.7, showing=MEME))
    await bot.run()
    reddit.remove(first, reason="Rule 1: No hate, ever")
    await bot.run()
    repost = reddit.post_image("Memes", picture(0.1, showing=ImageOps.mirror(MEME)))
    await bot.run()
    assert bot.case(repost).verdict.decision.rule == "certain"


async def test_moderators_hear_of_a_new_version_once(bot, reddit, memes):
    feedback = bot.store.feedback
    feedback.request(bot.store.communities.named("reddit:Memes"))
    report = Report(rulings=40, held_back=20, more_caught=9, more_false_alarms=-4)
    feedback.finish(feedback.next_request(), Learnt(report=report))
    for _ in range(2):
        reddit.post_image("Memes", picture(0.7))
        await bot.run()
    [mail] = reddit.mail_from_bot("Learning")
    assert "would have caught 9 more, with 4 fewer false alarm" in mail.body
