import pytest

from memewarden.bot import media
from memewarden.moderation.assessment import NotScanned
from tests.bot.reddit.conftest import POLICY
from tests.fakes import reddit_payloads as payloads
from tests.fakes.judge import picture
from tests.fakes.reddit_site import BOT

HATEFUL = picture(0.7)


@pytest.fixture
async def three(bot, reddit):
    for name in ("Memes", "Pics", "Art"):
        reddit.invite(name)
        reddit.edit_wiki(name, POLICY)
    await bot.run()


def reported(reddit):
    return sorted(name for name, _ in reddit.reports)


def names(things):
    return sorted(thing["name"] for thing in things)


async def test_every_way_an_image_arrives(bot, reddit, memes):
    def link(url, **fields):
        return reddit.submit("Memes", is_self=False, url=url, **fields)

    def preview():
        return payloads.preview(reddit.host(HATEFUL))

    original = reddit.post_gallery("Elsewhere", picture(0.1), HATEFUL)
    things = [
        reddit.post_image("Memes", HATEFUL),
        reddit.post_gallery("Memes", HATEFUL, picture(0.1)),
        link(original["url"], crosspost_parent_list=[original]),
        reddit.submit("Memes", media_metadata=reddit.uploads(HATEFUL)),
        reddit.comment("Memes", HATEFUL),
        reddit.comment(
            "Memes", media_metadata={"giphy|a": payloads.animation("a", reddit.host(HATEFUL))}
        ),
        link("https://news.example/story", preview=preview()),
        link("https://v.redd.it/a", is_video=True, thumbnail="default", preview=preview()),
        link(
            "https://pictures.example/a.gif",
            preview=payloads.preview(reddit.host(picture(0.1)), animated=reddit.host(HATEFUL)),
        ),
    ]
    reddit.submit("Memes")
    reddit.comment("Memes")
    await bot.run()
    await bot.run()
    assert reported(reddit) == names(things)
    assert bot.sql("SELECT count(*) FROM cases") == [(len(things),)]


async def test_a_gallery_of_twenty_is_one_case_that_shows_its_hateful_image(bot, reddit, memes):
    harmless = [picture(n / 100) for n in range(19)]
    gallery = reddit.post_gallery("Memes", *harmless, picture(0.7, text="the last"))
    await bot.run()
    case = bot.case(gallery)
    assert bot.sql("SELECT count(*) FROM cases") == [(1,)]
    assert case.deciding_image.outcome.text == "the last"
    assert [bool(image.evidence) for image in case.images] == [False] * 19 + [True]
    [report] = reddit.reports_on(gallery)
    assert "image 20 of 20" in report


async def test_a_post_that_automoderator_holds_is_scanned_and_stays_held(bot, reddit, memes):
    hateful = reddit.hold(reddit.post_image("Memes", HATEFUL))
    harmless = reddit.hold(reddit.comment("Memes", picture(0.1)))
    await bot.run()
    await bot.run()
    assert reported(reddit) == names([hateful])
    assert bot.case(harmless).deciding_image.outcome.hate == 0.1
    for thing in (hateful, harmless):
        assert (thing["banned_by"], thing["approved"]) == ("AutoModerator", False)
        assert bot.case(thing).review.resolution is None


async def test_an_image_edited_in_joins_the_one_case(bot, reddit, memes):
    comment = reddit.comment("Memes", picture(0.1))
    old = reddit.submit("Memes", age=86_400)
    await bot.run()
    for thing in (comment, old):
        reddit.edit(thing, HATEFUL)
    await bot.run()
    reddit.edit(comment)
    await bot.run()
    assert reported(reddit) == names([comment, old])
    assert len(bot.case(comment).images) == 2


async def test_an_early_edit_that_reddit_does_not_mark_is_seen(bot, reddit, memes, clock):
    things = [reddit.comment("Memes"), reddit.submit("Memes")]
    clock.sleep(1)
    for _ in range(200):
        reddit.comment("Memes")
        reddit.submit("Memes")
    await bot.run()
    await bot.run(119)
    for thing in things:
        reddit.edit(thing, HATEFUL)
        assert not thing["edited"]
    await bot.restart()
    await bot.run()
    assert reported(reddit) == names(things)
    assert bot.store.cursors.get("reddit", "", "waiting") == "{}"


async def test_a_start_during_an_outage_forgets_no_second_look(bot, reddit, memes):
    link = reddit.submit("Memes", is_self=False, url="https://news.example/story")
    await bot.run()
    for _ in range(200):
        reddit.submit("Memes")
    link["preview"] = payloads.preview(reddit.host(HATEFUL))
    reddit.fail("/subreddits/mine", 503, times=6)
    await bot.restart()
    await bot.run()
    await bot.run()
    assert reported(reddit) == names([link])


async def test_media_that_is_not_ready_is_fetched_again_even_after_a_restart(bot, reddit, memes):
    gallery = reddit.post_gallery("Memes", picture(0.1), None)
    link = reddit.submit("Memes", is_self=False, url="https://news.example/story")
    await bot.run()
    assert len(bot.case(gallery).images) == 1
    await bot.restart()
    await bot.run()
    late = gallery["gallery_data"]["items"][1]["media_id"]
    gallery["media_metadata"][late] = payloads.still(late, reddit.host(HATEFUL))
    link["preview"] = payloads.preview(reddit.host(HATEFUL))
    await bot.run(120)
    assert reported(reddit) == names([gallery, link])
    assert "image 2 of 2" in reddit.reports_on(gallery)[0]


async def test_media_that_never_arrives_is_reported_as_not_scanned(bot, reddit, memes):
    stuck = reddit.comment("Memes", None)
    offsite = reddit.submit("Memes", is_self=False, url="https://pictures.example/a.JPG?x=1")
    reddit.submit("Memes", is_self=False, url="https://news.example/story")
    await bot.run()
    await bot.run(300)
    assert reddit.reports == []
    await bot.run(301)
    assert reported(reddit) == names([stuck, offsite])
    assert reddit.reports_on(stuck) == ["Not scanned: Reddit did not finish processing it"]
    assert "hosted elsewhere" in reddit.reports_on(offsite)[0]
    assert bot.store.cursors.get("reddit", "", "waiting") == "{}"


async def test_an_image_over_the_limit_is_an_outcome_for_the_policy(
    bot, reddit, memes, monkeypatch
):
    monkeypatch.setattr(media, "MAX_IMAGE_BYTES", 2**20)
    huge = picture(0.1) + bytes(2**20)
    first = reddit.post_image("Memes", huge)
    await bot.run()
    assert reddit.reports_on(first) == ["Not scanned: the file is over the limit of 1 MiB"]
    reddit.edit_wiki("Memes", "rules: [{name: unseen, when: {scanned: false}, do: remove}]")
    await bot.run()
    second = reddit.post_image("Memes", huge)
    await bot.run()
    assert second["removed"]
    assert isinstance(bot.case(second).deciding_image.outcome, NotScanned)


async def test_an_exempt_user_is_not_scanned(bot, reddit, memes):
    reddit.edit_wiki("Memes", POLICY + "exempt: {users: [u/TRUSTED_one]}")
    await bot.run()
    post = reddit.post_image("Memes", HATEFUL, author="Trusted_One")
    await bot.run()
    assert bot.case(post) is None


async def test_an_odd_item_does_not_hold_up_the_rest(bot, reddit, memes, caplog):
    odd = reddit.submit("Memes", media_metadata=["not", "a", "mapping"])
    post = reddit.post_image("Memes", HATEFUL)
    await bot.run()
    assert reported(reddit) == names([post])
    assert f"Skipped {odd['id']}" in caplog.text


async def test_an_item_that_reddit_lists_late_is_not_lost(bot, reddit, memes):
    await bot.run()
    post = reddit.post_image("Memes", HATEFUL, age=50)
    await bot.run()
    assert reported(reddit) == names([post])


async def test_downtime_is_caught_up_on_and_only_flagged(bot, reddit, memes, clock):
    clock.sleep(60)
    things = [reddit.post_image("Memes", picture(0.95)), reddit.comment("Memes", picture(0.95))]
    for _ in range(250):
        clock.sleep(30)
        reddit.submit("Memes")
        reddit.comment("Memes")
    await bot.restart()
    await bot.run()
    assert reported(reddit) == names(things)
    assert not any(thing["removed"] for thing in things)


async def test_a_gap_past_the_end_of_a_combined_listing(bot, reddit, three, clock, caplog):
    reddit.submit("Memes", age=600)
    clock.sleep(60)
    posts = [reddit.post_image(name, HATEFUL) for name in ("Memes", "Pics", "Art")]
    for name, count in (("Memes", 600), ("Pics", 1100)):
        for _ in range(count):
            clock.sleep(1)
            reddit.submit(name)
    await bot.run()
    assert reported(reddit) == names([posts[0], posts[2]])
    assert "no more posts of r/pics, so some may be lost" in caplog.text
    assert "of r/memes" not in caplog.text


async def test_subreddits_share_each_request(bot, reddit, three):
    reddit.requests.clear()
    await bot.run()
    assert [path for _, path in reddit.requests if path.endswith("/new")] == [
        "GET /r/art+memes+pics/new"
    ]


@pytest.mark.parametrize("goes_private", [True, False])
async def test_one_subreddit_that_demotes_the_bot_stops_no_other(bot, reddit, three, goes_private):
    pics = reddit.subreddit("Pics")
    del pics.moderators[BOT]
    pics.private = goes_private
    things = [reddit.post_image("Memes", HATEFUL), reddit.hold(reddit.comment("Art", HATEFUL))]
    reddit.fail("/subreddits/mine", 503, times=3)  # So that the bot still asks for r/Pics.
    await bot.run()
    assert reported(reddit) == names(things)


async def test_a_subreddit_that_was_shut_for_a_while_catches_up(bot, reddit, three):
    post = reddit.post_image("Pics", HATEFUL)
    reddit.subreddit("Pics").banned = True
    await bot.run()
    reddit.requests.clear()
    await bot.run()
    assert reddit.count("/new") == reddit.count("/r/art+memes/new") == 1
    reddit.subreddit("Pics").banned = False
    await bot.run(600)
    assert reported(reddit) == names([post])


@pytest.mark.parametrize("broken", [["Art"], ["Memes"], ["Art", "Pics"]])
async def test_a_subreddit_that_breaks_a_listing_stalls_no_other(bot, reddit, three, broken):
    posts = {name: reddit.post_image(name, HATEFUL) for name in ("Art", "Memes", "Pics")}
    for name in broken:
        reddit.fail(name.lower(), 500, times=1000)
    for _ in range(3):
        await bot.run()
    assert reported(reddit) == names(post for name, post in posts.items() if name not in broken)
    reddit.faults.clear()
    await bot.run(600)
    assert reported(reddit) == names(posts.values())


async def test_an_outage_of_a_listing_is_not_blamed_on_its_subreddits(bot, reddit, three):
    posts = [reddit.post_image(name, HATEFUL) for name in ("Art", "Memes", "Pics")]
    reddit.fail("/new", 503, times=1000)
    for _ in range(2):
        reddit.requests.clear()
        await bot.run()
        assert len({path for _, path in reddit.requests if path.endswith("/new")}) <= 2
    reddit.faults.clear()
    await bot.run()
    assert reported(reddit) == names(posts)


async def test_a_wiki_that_keeps_failing_holds_up_no_other_subreddit(bot, reddit, three):
    post = reddit.post_image("Memes", HATEFUL)
    await bot.run()
    reddit.fail("/r/pics/wiki", 500, times=100)
    reddit.edit_wiki("Pics", POLICY + "mode: shadow")
    reddit.approve(post)
    await bot.run()
    assert bot.case(post).review.labels.hate is False
    reddit.faults.clear()
    await bot.run()
    assert bot.community("Pics").policy.mode == "shadow"
