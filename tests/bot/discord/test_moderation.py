import io
import json
import re
from datetime import timedelta

import pytest
from discord import Permissions
from discord.utils import parse_time, utcnow
from PIL import Image

from memewarden.bot import media
from memewarden.bot.discord import timeouts
from tests.bot.discord.conftest import ALLOWED, FLAGGED, REMOVED, TIMES_OUT
from tests.fakes.discord import payloads
from tests.fakes.judge import BOX_COLOUR, picture
from tests.fakes.posts import FLAGS, REMOVES
from tests.fakes.waiting import eventually


def colour_at(message, place):
    evidence = Image.open(io.BytesIO(message.files["SPOILER_evidence.jpg"]))
    return pytest.approx(evidence.getpixel(place), abs=10)


async def test_two_servers_act_on_the_same_image_by_their_own_policies(bot, discord, server):
    mild = await discord.add_server()
    await discord.setup(mild, policy=FLAGS)
    await discord.post(mild.general, ALLOWED)
    kept = await discord.post(mild.general, REMOVED)
    removed = await discord.post(server.general, REMOVED)
    await bot.rest()

    [mild_card], [card], [notice] = discord.cards(mild), discord.cards(server), discord.notices
    assert "Case 1: Image flagged" in mild_card.text and kept.link in mild_card.text
    assert "The post was removed.\nThe author was notified." in card.text
    assert "Your post was removed" in notice.text and "`A **server**`" in notice.text
    assert "`image.png`" in notice.text and "%" not in notice.text
    assert discord.deleted == {removed["id"]: "Case 1%2C rule certain"}


async def test_one_card_shows_the_deciding_image_behind_a_spoiler(card_for):
    card = await card_for(ALLOWED, b"damaged", FLAGGED, picture(0.8, colour="blue"), ALLOWED)
    assert (
        "image 4 of 5 (1 more flagged, 1 not scanned)" in card.text and "Hate **80%**" in card.text
    )
    assert colour_at(card, (50, 50)) == (0, 0, 255)


async def test_a_removal_does_not_wait_for_keywords_and_its_card_gains_them(
    bot, discord, server, tmp_path
):
    gate = tmp_path / "gate"
    await discord.post(server.general, picture(0.95, text="go away now", fault=gate))
    [card] = await eventually(lambda: discord.cards(server))
    assert discord.deleted and discord.notices and "Keywords are on their way" in card.text
    assert colour_at(card, (4, 4)) != BOX_COLOUR

    gate.touch()
    await bot.rest()
    assert discord.cards(server) == [card]
    assert "at hate 95% and humor 20%; the keywords are contempt, outsiders." in card.text
    assert "Words that drove the score: `go away`" in card.text
    assert colour_at(card, (4, 4)) == BOX_COLOUR


async def test_the_action_stands_if_its_explanation_fails(card_for, discord):
    card = await card_for(picture(0.95, fault="unexplained"))
    assert discord.deleted and card.files and "There are no keywords." in card.text


async def test_a_message_delivered_twice_gets_one_card(bot, discord, server):
    await discord.publish("MESSAGE_CREATE", await discord.post(server.general, FLAGGED))
    await bot.rest()
    assert len(discord.cards(server)) == 1


async def test_documents_and_the_bots_own_messages_open_no_case(bot, discord, server):
    await discord.post(server.general, discord.upload(b"%PDF-1.7", "a.pdf", "application/pdf"))
    await discord.post(server.general, FLAGGED, by=discord.bot)
    await discord.post(server.general, content="only words")
    await bot.rest()
    assert bot.sql("SELECT * FROM cases") == []


async def test_an_oversized_image_is_shown_as_not_scanned_and_a_policy_can_act_on_it(
    card_for, discord, server, monkeypatch
):
    monkeypatch.setattr(media, "MAX_IMAGE_BYTES", 2**20)
    card = await card_for(ALLOWED.ljust(2**21))
    assert "Image not scanned" in card.text and "over the limit of 1 MiB" in card.text
    await discord.setup(server, policy=b"rules: [{name: a, when: {scanned: no}, do: remove}]")
    assert "Post removed" in (await card_for(ALLOWED.ljust(2**21))).text


async def test_exempt_roles_and_users_are_not_even_downloaded(bot, discord, server):
    trusted = server.join(payloads.user("trusted"))
    exemptions = json.dumps({"roles": [server.moderators], "users": [trusted["id"]]})
    await discord.setup(server, policy=FLAGS + f"exempt: {exemptions}".encode())
    discord.downloads.clear()
    await discord.post(server.general, FLAGGED, by=discord.moderator)
    await discord.post(server.general, FLAGGED, by=trusted)
    watched = await discord.post(server.general, FLAGGED)
    await bot.rest()
    assert discord.downloads == [watched["attachments"][0]["id"]]


async def test_rules_can_tell_newcomers_from_regulars(card_for, discord, server):
    rules = b"""rules:
    - {name: new-account, when: {hate: 0.5, account_age: < 2d}, do: flag}
    - {name: new-member, when: {hate: 0.5, member_age: < 2d}, do: flag}
    - {name: regular, when: {hate: 0.5}, do: flag}"""
    await discord.setup(server, policy=rules)
    day = timedelta(days=1)
    authors = {
        "new-account": server.join(payloads.user("a", day), age=day),
        "new-member": server.join(payloads.user("b"), age=day),
        "regular": discord.author,
    }
    for rule, author in authors.items():
        assert f"Rule: `{rule}`" in (await card_for(FLAGGED, by=author)).text


async def test_shadow_mode_says_what_would_have_happened(card_for, discord, server):
    await discord.setup(server, policy=TIMES_OUT + b"mode: shadow")
    card = await card_for(REMOVED)
    assert "would have been removed" in card.text and "timed out for 2 hours" in card.text
    assert not discord.deleted and not discord.notices
    assert "communication_disabled_until" not in server.members[discord.author["id"]]


async def test_a_timeout_lasts_as_the_rule_says_and_never_shortens_another(
    card_for, discord, server, monkeypatch
):
    monkeypatch.setattr(timeouts, "LEEWAY", timedelta(hours=1))
    await discord.setup(server, policy=TIMES_OUT)
    member = server.members[discord.author["id"]]
    assert "was timed out for 2 hours" in (await card_for(REMOVED)).text
    left = parse_time(member["communication_disabled_until"]) - utcnow()
    assert timedelta(hours=1) < left <= timedelta(hours=2)
    assert "You were timed out for 2 hours" in discord.notices[0].text

    end = payloads.ago(-timedelta(hours=2, minutes=30))
    longer = member["communication_disabled_until"] = end
    assert "timed out for longer already" in (await card_for(REMOVED)).text
    assert member["communication_disabled_until"] == longer


async def test_the_longest_timeout_works_when_the_bots_clock_is_fast(card_for, discord, server):
    await discord.setup(server, policy=TIMES_OUT.replace(b"2h", b"28d"))
    assert "was timed out for 28 days" in (await card_for(REMOVED)).text


async def test_a_refused_timeout_names_the_permission(bot, discord):
    server = await discord.add_server()
    assert "I need Timeout Members" in (await discord.setup(server, policy=TIMES_OUT)).text
    await discord.post(server.general, REMOVED)
    await bot.rest()
    assert "lacks the Timeout Members" in discord.cards(server)[0].text
    assert "timed out" not in discord.notices[0].text


async def test_a_pause_drops_removal_to_flagging_until_an_admin_resumes(card_for, discord, server):
    assert "Paused" in (await discord.command(server, "pause", by=discord.moderator)).text
    await discord.command(server, "resume", by=discord.moderator)
    assert "not removed: automatic actions are paused" in (await card_for(REMOVED)).text
    assert not discord.deleted and not discord.notices
    await discord.command(server, "resume")
    assert "Post removed" in (await card_for(REMOVED)).text


async def test_past_the_hourly_cap_only_a_moderator_removes(card_for, click, discord, server):
    await discord.setup(server, policy=REMOVES + b"max_removals_per_hour: 1")
    await card_for(REMOVED)
    card = await card_for(REMOVED)
    assert "the cap of 1 an hour was reached" in card.text and len(discord.deleted) == 1
    await click(card, "Confirm and remove")
    assert len(discord.deleted) == len(discord.notices) == 2


async def test_a_refused_removal_names_the_permission_and_sends_no_notice(
    card_for, click, bot, discord, server
):
    await discord.overwrite(server.general, discord.bot, deny=Permissions(manage_messages=True))
    card = await card_for(REMOVED)
    assert "Removal failed" in card.text and "Manage Messages" in card.text
    states = dict(bot.sql("SELECT action, state FROM actions"))
    assert states == {"remove": "failed", "notify": "skipped", "flag": "done"}
    await click(card, "Confirm and remove")
    assert discord.notices == []

    await discord.overwrite(server.general, discord.bot)
    await click(card, "Try removing again")
    assert "Post removed" in card.text and len(discord.notices) == 1


async def test_closed_dms_are_noted_and_the_removal_stands(card_for, discord):
    discord.dms_open = False
    assert "their direct messages are closed" in (await card_for(REMOVED)).text
    assert len(discord.deleted) == 1


async def test_a_webhooks_post_is_removed_with_no_one_to_notify_or_time_out(
    card_for, discord, server
):
    await discord.setup(server, policy=TIMES_OUT)
    card = await card_for(REMOVED, by=payloads.user("Hook", bot=True), webhook_id="1")
    assert "Post removed" in card.text and card.text.count("it is a webhook") == 2
    assert discord.refusals == []


async def test_a_post_that_its_author_deletes_keeps_its_evidence(card_for, click, discord, server):
    card = await card_for(FLAGGED)
    discord.withdraw(list(discord.messages[server.general["id"]].values())[-1])
    await click(card, "Confirm and remove")
    assert "Post removed" in card.text and card.files


async def test_a_backlog_outlasts_the_signed_url(bot, discord, server, tmp_path):
    gate = tmp_path / "gate"
    await discord.post(server.general, picture(0.6, fault=gate))
    await eventually(lambda: discord.cards(server))
    await bot.explaining()
    await discord.post(server.general, FLAGGED)
    await bot.listen()
    discord.expire_urls()
    assert bot.sql("SELECT count(*) FROM backlog") == [(1,)]
    gate.touch()
    await bot.rest()
    assert "Hate **70%**" in discord.cards(server)[1].text


async def test_a_card_arrives_even_if_discord_refuses_its_picture(card_for, discord):
    discord.refuses_pictures = True
    card = await card_for(FLAGGED)
    assert card.files == {} and "contempt" in card.text


async def test_users_text_stays_text(card_for, click, bot, discord, server):
    hostile = "``` @everyone <@&1> [free](https://example.invalid) **" + "😀" * 5000
    policy = REMOVES.replace(b"certain", json.dumps(hostile[:54]).encode())
    await discord.setup(server, policy=policy)
    author = server.join(payloads.user(hostile))
    card = await card_for(discord.upload(picture(0.95, text=hostile), hostile), by=author)
    [notice] = discord.sent(author)
    await discord.submit(await discord.click(notice, "Appeal", by=author), hostile[:500], by=author)
    await bot.rest()
    explained = await discord.command(server, "explain", case=1)

    for message, quotes in ((card, 7), (notice, 2), (explained, 4)):
        outside_code = re.sub("```.*?```|`.*?`", "", message.text, flags=re.DOTALL)
        assert message.text.count("@everyone") == quotes
        assert not re.search("everyone|<@&|example", outside_code)
    assert discord.pings == []


async def test_a_refused_card_waits_until_the_channel_is_mended(bot, discord, server):
    await discord.overwrite(server.review, discord.bot, deny=Permissions(embed_links=True))
    await discord.post(server.general, FLAGGED)
    await eventually(lambda: (403, 50013) in discord.refusals)
    await discord.overwrite(server.review, discord.bot)
    await bot.rest()
    assert len(discord.cards(server)) == 1


async def test_rate_limits_lose_and_repeat_nothing(bot, discord, server):
    discord.throttled = 7  # More than discord.py retries by itself.
    for score in (0.91, 0.92, 0.93):
        await discord.post(server.general, picture(score))
    await bot.rest()
    assert len(discord.cards(server)) == len(discord.notices) == len(discord.deleted) == 3
    assert discord.refusals.count((429, 0)) >= 7


async def test_one_servers_rate_limit_holds_up_no_other(bot, discord, server):
    other = await discord.add_server()
    await discord.setup(other, policy=REMOVES)
    discord.slowed.add(server.review["id"])
    await discord.post(server.general, FLAGGED)
    await eventually(lambda: (429, 0) in discord.refusals)
    await discord.post(other.general, REMOVED)
    await eventually(lambda: discord.cards(other))
    assert discord.deleted and not discord.cards(server)


@pytest.mark.parametrize(("image", "notices"), [(FLAGGED, 0), (REMOVED, 1)], ids=["card", "notice"])
async def test_a_crash_between_sending_and_recording_sends_nothing_twice(
    bot, discord, server, image, notices
):
    discord.answering.clear()
    await discord.post(server.general, image)
    await eventually(lambda: discord.cards(server) or discord.notices)
    await bot.stop()
    discord.answering.set()
    discord.nonces.clear()  # Discord forgets them after a few minutes.
    await bot.start()
    await bot.rest()
    [card] = discord.cards(server)
    assert len(discord.notices) == notices and "contempt" in card.text


async def test_a_cards_nonce_comes_from_its_case(card_for, bot):
    card = await card_for(FLAGGED)
    [(case_id,)] = bot.sql("SELECT id FROM cases")
    assert case_id in card["nonce"]
