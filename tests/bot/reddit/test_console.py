import pytest

from memewarden.bot.adapter import Services
from memewarden.bot.reddit import PLATFORM
from tests.bot.reddit.test_explain import answer, answers
from tests.fakes.console import served
from tests.fakes.judge import picture
from tests.fakes.posts import FLAGS
from tests.fakes.reddit_site import AUTHOR, BOT, MODERATOR


@pytest.fixture
async def console(bot, memes):
    adapters = {PLATFORM: bot.adapter}
    async with served(Services(bot.settings, bot.store, None, None, adapters=adapters)) as console:
        yield console


async def test_modmail_gets_a_moderator_a_private_link_and_rulings_act(bot, reddit, memes, console):
    memes.moderators |= {"Postie": ["posts", "mail"], "Mail_Only": ["mail"]}
    post = reddit.post_image("Memes", picture(0.95))
    mails = [reddit.send_mail("Memes", "Console", "please", by) for by in memes.moderators]
    outsider = reddit.send_mail("Memes", "console", "console", AUTHOR)
    await bot.run()
    await bot.run()
    assert [to for to, _ in sorted(reddit.direct_messages)] == [MODERATOR.lower(), "postie"]
    assert "sign-in" not in answer(mails[0]) and "is for moderators with" in answer(mails[-1])
    assert answers(outsider) == [] and post["banned_by"] == BOT

    client = await console.follow(dict(reddit.direct_messages)["postie"])
    assert (await client.get("/tune")).status_code == 403
    for verbs, removed_by in ((["clear"], None), (["undo", "confirm"], BOT)):
        for verb in verbs:
            assert (await client.post(f"/review/{bot.case(post).id}/{verb}")).status_code == 303
        await bot.run()
        await bot.run()
        assert post["banned_by"] == removed_by
        assert bot.case(post).review.labels.hate == bool(removed_by)

    del memes.moderators["Postie"]
    await bot.listen()
    assert (await client.get("/review")).status_code == 401


async def test_a_policy_is_saved_to_the_wiki_and_never_over_an_edit(bot, reddit, memes, console):
    client = await console.sign_in(bot.community("Memes"), MODERATOR.lower())
    draft = FLAGS.decode().replace("0.5", "0.33")

    async def save():
        form = {"policy": draft, "based_on": bot.community("Memes").policy_id}
        return await client.post("/tune", data=form)

    def threshold():
        return bot.community("Memes").policy.rules[-1].when.hate.threshold

    reddit.edit_wiki("Memes", FLAGS.decode().replace("0.5", "0.66"))
    assert "Someone changed the policy" in (await save()).text and threshold() == 0.66

    assert (await save()).status_code == 303
    await bot.run()
    await bot.run()
    assert threshold() == 0.33 and "0.33" in str(memes.wiki["memewarden"])
    assert bot.store.communities.history(bot.community("Memes"))[-1].set_by == MODERATOR.lower()

    memes.moderators[BOT], draft = ["posts", "mail"], FLAGS.decode()
    assert "cannot be saved" in (await save()).text and threshold() == 0.33
