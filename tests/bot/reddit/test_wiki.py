import textwrap

import pytest

from memewarden.bot.reddit.wiki import default_page, policy_file
from memewarden.errors import InvalidPolicy
from memewarden.moderation.policy import parse_policy, preset
from tests.fakes.judge import picture
from tests.fakes.reddit_site import MODERATOR

TOUCHY = 'rules:\n  - name: touchy\n    when: {hate: ">= 0.2"}\n    do: [flag]\n'


@pytest.mark.parametrize(
    "page",
    [
        TOUCHY.replace("\n", "\r\n"),
        textwrap.indent(TOUCHY, "    "),
        f"```yaml\r\n{TOUCHY}```\r\n",
        f"~~~\n{TOUCHY}~~~",
        f"\ufeff{TOUCHY}",
    ],
)
def test_a_page_means_the_same_however_an_editor_saves_it(page):
    assert parse_policy(policy_file(page)) == parse_policy(TOUCHY.encode())


def test_lines_are_counted_as_the_page_has_them():
    with pytest.raises(InvalidPolicy, match="Line 4:"):
        parse_policy(policy_file(f"```\n{TOUCHY.replace('when', 'wen')}```"))


def test_the_default_page_is_the_default_preset():
    assert parse_policy(policy_file(default_page()), "reddit") == preset("balanced")


@pytest.mark.parametrize("logged", [True, False])
async def test_an_edit_takes_effect(bot, reddit, memes, logged):
    reddit.edit_wiki("Memes", TOUCHY, logged=logged)
    await bot.run(30 if logged else 60)
    post = reddit.post_image("Memes", picture(0.3))
    await bot.run()
    assert "(rule touchy)" in reddit.reports_on(post)[0]
    assert bot.store.communities.history(bot.community("Memes"))[-1].set_by == MODERATOR.lower()


@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        (
            TOUCHY.replace("hate:", "haet:"),
            'Line 3: "haet" is not a key here. Did you mean "hate"?',
        ),
        (
            TOUCHY + '  - {name: never, when: {hate: ">= 0.9"}, do: [remove]}',
            'Line 5: rule "never" can never match',
        ),
        (TOUCHY.replace("flag", "timeout"), 'Line 4: "timeout" works only on Discord'),
        ("", "empty"),
    ],
    ids=["misspelt", "unreachable", "discord-only", "blank"],
)
async def test_a_bad_edit_gets_one_modmail_and_changes_nothing(bot, reddit, memes, page, complaint):
    good = bot.community("Memes").policy
    reddit.edit_wiki("Memes", page)
    reddit.fail("POST /api/mod/conversations", 504, took_effect=True)
    await bot.run()
    await bot.restart()
    post = reddit.post_image("Memes", picture(0.6))
    await bot.run()
    [mail] = reddit.mail_from_bot("refused")
    assert complaint in mail.body
    assert bot.community("Memes").policy == good
    assert "(rule hate)" in reddit.reports_on(post)[0]


async def test_each_bad_edit_is_answered(bot, reddit, memes):
    for _ in range(2):
        reddit.edit_wiki("Memes", "rules: 5")
        await bot.run()
    assert len(reddit.mail_from_bot("refused")) == 2


async def test_a_page_that_a_stranger_made_is_locked_and_not_obeyed(bot, reddit):
    reddit.edit_wiki("Memes", "rules: [{name: all, when: {hate: 0}, do: remove}]", by="A_Stranger")
    reddit.invite("Memes")
    await bot.run()
    assert bot.community("Memes").policy == preset("balanced")
    assert reddit.subreddit("Memes").wiki_levels == {"memewarden": 2}
    assert "a_stranger, who is not a moderator" in reddit.mail_from_bot("refused")[0].body


async def test_a_page_without_a_revision_id_is_followed(bot, reddit, memes):
    reddit.edit_wiki("Memes", TOUCHY)
    del memes.wiki["memewarden"]["revision_id"]
    memes.wiki["memewarden"]["revision_date"] = reddit.clock.time()
    await bot.run()
    assert bot.community("Memes").policy.rules[0].name == "touchy"


async def test_a_disabled_wiki_gets_one_modmail_that_names_the_policy_in_force(bot, reddit):
    memes = reddit.subreddit("Memes")
    memes.wiki_disabled = True
    reddit.invite("Memes")
    await bot.run()
    await bot.restart()
    await bot.run()
    [mail] = reddit.mail_from_bot("wiki is disabled")
    assert "the default policy, `balanced`," in mail.body

    memes.wiki_disabled = False
    reddit.edit_wiki("Memes", TOUCHY)
    await bot.run()
    memes.wiki_disabled = True
    await bot.run()
    _, mail = reddit.mail_from_bot("wiki is disabled")
    assert "the last good policy" in mail.body
    assert bot.community("Memes").policy.rules[0].name == "touchy"
