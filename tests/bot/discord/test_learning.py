import pytest
from PIL import ImageDraw, ImageOps

from memewarden.models.images import decode
from memewarden.samples import HARMLESS, HATEFUL, encode, meme
from tests.fakes.judge import picture
from tests.fakes.posts import REMOVES
from tests.fakes.waiting import eventually

MEME = meme(HARMLESS)
ALTERED = [
    ImageOps.mirror(MEME),
    decode(encode(MEME, "JPEG", quality=40))[0],
    ImageOps.scale(MEME, 0.6),
    ImageOps.expand(MEME, 30, "white"),
]


@pytest.fixture
def is_allowed(bot, discord, server):
    async def is_allowed(file, where=server):
        before = len(discord.cards(where))
        await discord.post(where.general, file)
        await bot.rest()
        return len(discord.cards(where)) == before

    return is_allowed


async def test_a_ruling_applies_to_altered_reposts_here_until_it_is_undone(
    card_for, click, is_allowed, bot, discord
):
    card = await card_for(picture(0.7, showing=MEME))
    await click(card, "Confirm and remove")
    for image in ALTERED:
        await discord.post(discord.servers[0].general, picture(0.1, showing=image))
    await bot.rest()
    assert len(discord.deleted) == 1 + len(ALTERED)
    assert "ruled in case 1 that this image is hate" in discord.cards(discord.servers[0])[1].text

    elsewhere = await discord.add_server()
    await discord.setup(elsewhere, policy=REMOVES)
    assert await is_allowed(picture(0.1, showing=MEME), elsewhere)
    await click(card, "Undo")
    assert await is_allowed(picture(0.1, showing=ALTERED[0]))


async def test_a_hateful_memes_template_with_harmless_text_inherits_nothing(
    card_for, click, is_allowed
):
    await click(await card_for(picture(0.7, showing=meme(HATEFUL))), "Confirm and remove")
    assert await is_allowed(picture(0.1, showing=MEME))


async def test_an_image_that_won_its_appeal_is_allowed_but_not_with_words_added(
    card_for, click, is_allowed, bot, discord
):
    card = await card_for(picture(0.95, showing=MEME))
    form = await discord.click(discord.notices[0], "Appeal", by=discord.author)
    await discord.submit(form, "It is about coffee.", by=discord.author)
    await bot.rest()
    await click(card, "Accept the appeal")
    for image in (MEME, ALTERED[2], ALTERED[2]):
        assert await is_allowed(picture(0.95, showing=image))
    assert len(discord.deleted) == 1

    added = MEME.copy()
    ImageDraw.Draw(added).text((20, 440), HATEFUL, font_size=14)
    assert "Post removed" in (await card_for(picture(0.95, showing=added))).text


async def test_explain_gives_the_verdict_that_a_repost_would_get(card_for, click, discord, server):
    await click(await card_for(picture(0.7, showing=MEME)), "Confirm and remove")
    upload = discord.upload(picture(0.1, showing=ALTERED[0]))
    answer = await discord.command(server, "explain", image=upload)
    assert "this image is hate" in answer.text and "contempt, outsiders" in answer.text


async def test_the_trickle_asks_about_uncertain_images_up_to_its_allowance(
    card_for, is_allowed, discord, server
):
    await discord.setup(server, policy=REMOVES + b"learning: {second_opinions_per_day: 1}")
    assert await is_allowed(picture(0.01))
    assert "Second opinion" in (await card_for(picture(0.3))).text
    assert await is_allowed(picture(0.4)) and not discord.notices


async def test_retrain_names_the_missing_permission_and_reports_a_failed_job(discord, server):
    refusal = await discord.command(server, "retrain", by=discord.author)
    assert "Only a reviewer" in refusal.text
    answer = await discord.command(server, "retrain")
    assert "MEMEWARDEN_TRAINING_PERMITTED" in answer.text
    # The fake judge has no heads to train.
    [report] = await eventually(lambda: discord.cards(server))
    assert "Version 1 is not live" in report.text and "job failed" in report.text
    assert "Version 1: rejected" in (await discord.command(server, "model versions")).text
    assert "nothing to roll back" in (await discord.command(server, "model rollback")).text


async def test_an_administrator_withdraws_one_moderators_rulings(
    card_for, click, bot, discord, server
):
    await click(await card_for(picture(0.7)), "Not hate")
    await click(await card_for(picture(0.8)), "Not hate", by=discord.colleague)
    question = await discord.command(server, "model withdraw", moderator=discord.moderator)
    assert "Manage Server" in await click(question, "Withdraw them")
    assert await click(question, "Withdraw them", by=discord.admin) == "Withdrew 1 ruling(s)."
    assert bot.sql("SELECT moderator_id FROM rulings") == [(discord.colleague["id"],)]
    assert "Image flagged" in (await card_for(picture(0.7))).text
