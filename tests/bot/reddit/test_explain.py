import re

import pytest

from memewarden.bot.reddit.explain import fullname
from tests.fakes.judge import picture
from tests.fakes.reddit_site import AUTHOR, BOT


def link(thing):
    return f"https://www.reddit.com{thing['permalink']}"


def answers(mail):
    return [each for each in mail.messages if each["author"]["name"] == BOT]


def answer(mail):
    [only] = answers(mail)
    assert only["isInternal"]
    return only["bodyMarkdown"]


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("https://www.reddit.com/r/a_b/comments/1abc2/a_title/", "t3_1abc2"),
        ("https://old.reddit.com/r/a/comments/1abc2/a_title/?utm_source=share/x", "t3_1abc2"),
        ("https://www.reddit.com/r/a/comments/1abc2/a_title/k9z/?context=3", "t1_k9z"),
        ("https://www.reddit.com/r/a/comments/1abc2/comment/k9z/", "t1_k9z"),
        ("https://www.reddit.com/r/a/comments/1abc2//k9z", "t1_k9z"),
        ("[https://redd.it/1abc2/](https://redd.it/1abc2/)", "t3_1abc2"),
        ("https://www.reddit.com/gallery/1ABC2", "t3_1abc2"),
        ("https://i.redd.it/1abc2.png", None),
    ],
)
def test_links(address, name):
    assert fullname(address) == name


async def test_a_flagged_post_is_explained_from_its_case(bot, reddit, memes):
    post = reddit.post_gallery("Memes", picture(0.1), picture(0.7, text="some cruel words"))
    await bot.run()
    reddit.files.clear()
    mail = reddit.send_mail("Memes", "A question", f"explain {link(post)}".replace("_", "\\_"))
    await bot.run()
    for part in ('"hate" matched', "70%", "contempt, outsiders", "image 2 of 2", "`some cruel`"):
        assert part in answer(mail)


async def test_a_post_that_passed_or_was_never_seen_is_judged_afresh(bot, reddit, memes):
    passed = reddit.comment("Memes", picture(0.2))
    old = reddit.post_gallery("Memes", picture(0.1), picture(0.6), age=86_400)
    reddit.shares["AbC123"] = old
    await bot.run()
    in_subject = reddit.send_mail("Memes", "Explain", link(passed))
    shared = reddit.send_mail("Memes", "Hi", "`explain` https://www.reddit.com/r/Memes/s/AbC123")
    await bot.run()
    assert "No rule matched at hate 20%" in answer(in_subject)
    assert "image 2 of 2" in answer(shared) and "60%" in answer(shared)
    assert reddit.reports == []


async def test_an_author_never_sees_an_explanation(bot, reddit, memes):
    post = reddit.post_image("Memes", picture(0.7))
    mail = reddit.send_mail("Memes", "explain", f"explain {link(post)}", by=AUTHOR)
    await bot.run()
    assert answers(mail) == []
    reddit.reply(mail, f"explain {link(post)}", internal=True)
    await bot.run()
    assert "70%" in answer(mail)


async def test_requests_that_cannot_be_met_say_why(bot, reddit, memes):
    reddit.invite("Pics")
    deleted = reddit.post_image("Memes", picture(0.7))
    reddit.delete(deleted)
    expected = {
        f"explain {link(reddit.post_image('Pics', picture(0.7)))}": "not in this subreddit",
        f"explain {link(deleted)}": "was deleted",
        f"explain {link(reddit.submit('Memes'))}": "no image",
        "explain https://www.reddit.com/r/Memes/s/Unknown": "leads nowhere",
        "explain": "and a link",
    }
    mails = {body: reddit.send_mail("Memes", "Hi", body) for body in expected}
    talk = reddit.send_mail("Memes", "Rules", "Explain rule 3 to me, someone?")
    await bot.run()
    assert all(words in answer(mails[body]) for body, words in expected.items())
    assert answers(talk) == []


async def test_a_request_is_answered_once_though_others_write_and_reddit_fails(bot, reddit, memes):
    post = reddit.post_image("Memes", picture(0.7))
    mail = reddit.send_mail("Memes", "Hi", f"explain {link(post)}")
    reddit.reply(mail, "I wondered too.")
    reddit.fail(f"POST /api/mod/conversations/{mail.id}", 503, took_effect=True)
    await bot.run()
    await bot.restart()
    await bot.run()
    assert "70%" in answer(mail)


async def test_text_in_an_image_cannot_link_mention_or_format(bot, reddit, memes):
    text = "u/someone` [a](https://a.example)\n\n# big \u202e`"
    mail = reddit.send_mail(
        "Memes", "explain", link(reddit.post_image("Memes", picture(0.7, text=text)))
    )
    await bot.run()
    assert "u/someone" in answer(mail) and "\u202e" not in answer(mail)
    outside_code = re.sub(r"`[^`\n]+`", "", answer(mail))
    assert not any(part in outside_code for part in ("`", "u/someone", "a.example", "#"))


async def test_a_private_note_is_answered_though_the_author_writes_next(bot, reddit, memes):
    post = reddit.post_image("Memes", picture(0.7))
    mail = reddit.send_mail("Memes", "An appeal", "Why?", by=AUTHOR)
    await bot.run()
    reddit.reply(mail, "Hello?", by=AUTHOR)
    await bot.run()
    assert reddit.count(mail.id) == 0
    reddit.reply(mail, f"explain {link(post)}", internal=True)
    reddit.reply(mail, "Anyone?", by=AUTHOR)
    await bot.run()
    assert "70%" in answer(mail)
