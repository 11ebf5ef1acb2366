import pytest

from memewarden.moderation.policy import preset
from tests.fakes.judge import picture
from tests.fakes.reddit_site import BOT, MODERATOR


async def test_only_an_allowed_subreddit_is_joined(bot, reddit):
    reddit.invite("Memes")
    reddit.invite("Elsewhere")
    reddit.subreddit("AddedByHand").moderators[BOT] = ["all"]
    await bot.run()
    posts = [reddit.post_image(name, picture(0.85)) for name in ("Memes", "AddedByHand")]
    await bot.run()
    assert BOT not in reddit.subreddit("Elsewhere").moderators
    assert [name for name, _ in reddit.reports] == [posts[0]["name"]]
    assert [mail.subreddit.name for mail in reddit.mail_from_bot()] == ["Memes"]
    assert bot.community("Memes").policy == preset("balanced")


async def test_joining_scans_no_history(bot, reddit):
    reddit.post_image("Memes", picture(0.85), age=600)
    reddit.invite("Memes")
    await bot.run()
    await bot.run()
    assert bot.sql("SELECT * FROM cases") == []


@pytest.mark.parametrize("write", ["accept_moderator_invite", "wiki/edit", "POST /api/mod/conv"])
@pytest.mark.parametrize("took_effect", [True, False])
async def test_joining_is_completed_once_after_a_fault(bot, reddit, write, took_effect):
    reddit.invite("Memes")
    reddit.fail(write, 502, took_effect=took_effect)
    await bot.run()
    for _ in range(2):
        await bot.restart()
        await bot.run()
    assert len(reddit.mail_from_bot()) == 1
    assert [entry["action"] for entry in reddit.log].count("wikirevise") == 1
    assert reddit.subreddit("Memes").wiki_levels == {"memewarden": 2}


async def test_missing_permissions_are_named_once_and_the_default_applies(bot, reddit):
    reddit.invite("Memes", ["access"])
    await bot.run()
    post = reddit.post_image("Memes", picture(0.85))
    await bot.restart()
    await bot.run()
    [mail] = reddit.mail_from_bot("lacks permissions")
    for name in ("Manage Posts & Comments", "Manage Wiki Pages", "Manage Mod Mail"):
        assert name in mail.body
    assert "Flair" not in mail.body
    assert len(reddit.reports_on(post)) == 1

    reddit.subreddit("Memes").moderators[BOT] = ["posts", "wiki", "mail"]
    await bot.run()
    assert "memewarden" in reddit.subreddit("Memes").wiki
    assert len(reddit.mail_from_bot()) == 2


async def test_flair_is_asked_for_only_by_a_policy_that_sets_it(bot, reddit, memes):
    memes.moderators[BOT] = ["posts", "wiki", "mail"]
    reddit.edit_wiki("Memes", "rules: [{name: a, when: {hate: 0.5}, do: flair, flair: Held}]")
    await bot.run()
    await bot.run()
    [mail] = reddit.mail_from_bot("lacks permissions")
    assert "Manage Flair" in mail.body


async def test_a_subreddit_that_drops_the_bot_can_invite_it_back(bot, reddit, memes):
    before = reddit.post_image("Memes", picture(0.6))
    await bot.run()
    memes.moderators = {MODERATOR: ["all"]}
    await bot.run()
    assert bot.store.communities.present("reddit") == set()
    meanwhile = reddit.post_image("Memes", picture(0.61))
    reddit.invite("Memes")
    await bot.run(300)
    after = reddit.post_image("Memes", picture(0.62))
    await bot.run()
    assert [bool(bot.case(post)) for post in (before, meanwhile, after)] == [True, False, True]


async def test_the_user_agent_names_the_app_and_its_operator(bot, reddit, memes):
    reddit.post_image("Memes", picture(0.1))
    await bot.run()
    assert len(reddit.user_agents) == 2  # PRAW's, and that of the downloads.
    for agent in reddit.user_agents:
        assert agent.startswith("python:memewarden:v") and "(by /u/An_Operator)" in agent


async def test_a_subreddit_that_cannot_be_set_up_holds_up_no_other(bot, reddit):
    reddit.fail("/r/memes/wiki", 500, times=100)
    for name in ("Memes", "Pics"):
        reddit.invite(name)
    await bot.run()
    assert [mail.subreddit.name for mail in reddit.mail_from_bot()] == ["Pics"]
