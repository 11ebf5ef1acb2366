from datetime import UTC, datetime

import pytest

from memewarden.bot import media
from memewarden.bot.bulletins import Cause, alarm, all_clear
from memewarden.errors import PlatformUnavailable, StoreUnavailable
from memewarden.store.opening import Opening
from tests.fakes import reddit_endpoints
from tests.fakes.judge import picture
from tests.fakes.reddit_site import AUTHOR


async def test_an_image_outlasts_its_media_host_and_a_restart(bot, reddit, memes):
    stuck = reddit.post_image("Memes", picture(0.95))
    reddit.fail(stuck["url"].partition("?")[0].removeprefix(reddit.url), 503, times=6)
    other = reddit.post_image("Memes", picture(0.6))
    await bot.run()
    assert reddit.reports_on(other) and not bot.case(stuck)
    await bot.restart()
    for _ in range(6):
        await bot.run(120)
    assert stuck["removed"] and "Hate 95%" in reddit.reports_on(stuck)[0]


async def test_a_host_that_never_recovers_ends_as_not_scanned(bot, reddit, memes, monkeypatch):
    monkeypatch.setattr(media, "RETRY_PAUSES", ())
    post = reddit.post_image("Memes", picture(0.1))
    reddit.fail("/media/", 503, times=9)
    await bot.run()
    await bot.run(media.OUTAGE_SECONDS)
    assert reddit.reports_on(post) == ["Not scanned: the download failed with HTTP status 503"]


async def test_no_cursor_passes_a_post_that_could_not_be_saved(bot, reddit, memes):
    def down(*args, **options):
        raise StoreUnavailable("The database is down.")

    post = reddit.post_image("Memes", picture(0.6))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Opening, "save", down)
        for _ in range(3):
            await bot.run(300)
    await bot.restart()
    await bot.run()
    assert len(reddit.reports_on(post)) == 1


async def test_a_removal_between_two_pages_hides_no_older_post(bot, reddit, memes, monkeypatch):
    oldest = reddit.post_image("Memes", picture(0.6))
    last_on_page, *_ = [reddit.submit("Memes") for _ in range(100)]
    page = reddit_endpoints.page

    def then_removed(request, *args, **options):
        items, after = page(request, *args, **options)
        if after == last_on_page["name"]:
            reddit.remove(last_on_page)
        return items, after

    monkeypatch.setattr(reddit_endpoints, "page", then_removed)
    await bot.run()
    assert last_on_page["removed"] and reddit.reports_on(oldest)


async def test_a_notice_that_other_modmail_has_buried_is_not_sent_again(bot, reddit, memes, clock):
    reddit.fail("removal_link_message", 503, took_effect=True)
    reddit.post_image("Memes", picture(0.95))
    await bot.listen()
    await bot.judge()
    while not reddit.mail_from_bot(to=AUTHOR):
        await bot.dispatcher.step()
    for _ in range(100):
        reddit.send_mail("Memes", "A question", "Why?", by="A_Reader")
    await bot.finish()
    assert len(reddit.mail_from_bot(to=AUTHOR)) == 1


async def test_a_bulletin_arrives_once_even_if_its_first_answer_is_lost(bot, reddit, memes, clock):
    bulletin = alarm(Cause.NO_WORKER, datetime.fromtimestamp(clock.time(), UTC))
    reddit.fail("POST /api/mod/conversations", 503, took_effect=True)
    with pytest.raises(PlatformUnavailable):
        await bot.adapter.send_bulletin(bot.community("Memes"), bulletin)
    assert not bot.adapter.is_connected
    for each in (bulletin, all_clear(Cause.NO_WORKER, bulletin.since)):
        await bot.adapter.send_bulletin(bot.community("Memes"), each)
    stopped, recovered = reddit.mail_from_bot("Scanning")
    assert "has stopped" in stopped.subject and "back to normal" in recovered.subject
    assert bot.adapter.is_connected
