import asyncio
from datetime import timedelta

import pytest
from discord import Permissions
from discord.utils import parse_time, utcnow

from tests.bot.discord.conftest import ALLOWED, FLAGGED, REMOVED, TIMES_OUT
from tests.fakes.discord import payloads
from tests.fakes.judge import picture
from tests.fakes.waiting import eventually

RULINGS = "SELECT hate, target, stance, humor FROM rulings"


def timeout_of(discord, server):
    return server.members[discord.author["id"]].get("communication_disabled_until")


@pytest.fixture
def appeal(bot, discord):
    async def appeal(words="It was satire."):
        form = await discord.click(discord.notices[0], "Appeal", by=discord.author)
        answer = await discord.submit(form, words, by=discord.author)
        await bot.rest()
        return answer.text

    return appeal


async def test_the_whole_journey(bot, discord, click, appeal):
    server = await discord.add_server()
    [greeting] = await eventually(lambda: discord.sent(server.general))
    assert "/setup" in greeting.text
    assert "⚠️" not in (await discord.setup(server, preset="balanced")).text

    post = await discord.post(server.general, picture(0.99))
    await bot.rest()
    [card] = discord.cards(server)
    assert "contempt, outsiders" in card.text and not discord.deleted

    await bot.restart()
    assert await click(card, "Confirm and remove") == "Confirmed as hate."
    assert list(discord.deleted) == [post["id"]]
    assert f"Confirmed as hate by <@{discord.moderator['id']}>" in card.text
    assert "Your post was removed" in discord.notices[0].text
    assert "A moderator found" in discord.notices[0].text

    await bot.restart()
    assert "with the moderators" in await appeal()
    assert "It was satire." in card.text and card.link in discord.cards(server)[1].text
    await click(card, "Accept the appeal", by=discord.colleague)
    assert "Your appeal was accepted" in discord.notices[1].text
    assert bot.sql(RULINGS) == [(False, None, None, None)]


async def test_not_hate_leaves_the_post_and_its_author_alone(card_for, click, bot, discord):
    card = await card_for(FLAGGED)
    await click(card, "Not hate")
    assert "Case 1: Not hate" in card.text and list(card.controls) == ["Undo", "Purge", "menu"]
    assert not discord.deleted and not discord.notices
    assert bot.sql(RULINGS) == [(False, None, None, None)]


async def test_two_moderators_who_click_together_settle_a_case_once(card_for, bot, discord):
    card = await card_for(FLAGGED)
    answers = await asyncio.gather(
        discord.click(card, "Confirm and remove"),
        discord.click(card, "Not hate", by=discord.colleague),
    )
    await bot.rest()
    refused = ["settled already" in answer.text for answer in answers]
    assert sorted(refused) == [False, True]
    assert bot.sql("SELECT hate FROM rulings") == [(refused[1],)]
    assert len(discord.deleted) == len(discord.notices) == refused[1]


async def test_reviewing_is_checked_at_each_click_and_is_not_administering(
    card_for, click, bot, discord, server
):
    card = await card_for(REMOVED)
    server.members[discord.colleague["id"]]["roles"] = []
    for label in card.controls:
        for person in (discord.admin, discord.colleague):
            assert "Only a reviewer" in await click(card, label, "humor=yes", by=person)
    assert bot.sql(RULINGS) == [] and card.files

    await discord.command(server, "settings", reviewer_role=server.roles[server.role])
    server.members[discord.colleague["id"]]["roles"] = [server.role]
    assert await click(card, "Confirm", by=discord.colleague) == "Confirmed as hate."
    await discord.command(server, "settings", unset="reviewer_role")
    assert "Only a reviewer" in await click(card, "Undo", by=discord.colleague)


async def test_nobody_rules_on_their_own_post(card_for, click, bot, discord):
    card = await card_for(REMOVED, by=discord.moderator)
    for label in ("Confirm", "Not hate", "Undo", "menu"):
        assert "their own post" in await click(card, label, "humor=yes")
    assert "their own post" in await click(await discord.click(card, "Purge"), "Purge it")
    assert bot.sql(RULINGS) == [] and card.files


async def test_a_control_does_not_reach_another_servers_case(card_for, click, bot, discord):
    card, other = await card_for(FLAGGED), await discord.add_server()
    await discord.setup(other)
    copy = payloads.Message(other.review["id"], discord.bot, components=card["components"])
    assert "expired" in await click(copy, "Not hate")
    assert bot.sql(RULINGS) == []


async def test_corrections_add_up_and_leave_the_case_open(card_for, click, bot):
    card = await card_for(FLAGGED)
    for choice in ("target=individual", "humor=no"):
        await click(card, "menu", choice)
    assert "Target corrected to: individual.\nHumor corrected to: no." in card.text
    await click(card, "Confirm and remove")
    assert bot.sql(RULINGS) == [(True, "individual", None, False)]


async def test_undo_lifts_the_timeout_clears_the_record_and_tells_the_author(
    card_for, click, discord, server
):
    await discord.setup(server, policy=TIMES_OUT)
    first = await card_for(REMOVED)
    await click(first, "Confirm")
    assert "Earlier confirmed cases: 1" in (await card_for(FLAGGED)).text
    assert timeout_of(discord, server) and len(discord.notices) == 1

    await click(first, "Undo")
    assert timeout_of(discord, server) is None
    assert "withdrawn" in discord.notices[1].text and "is lifted" in discord.notices[1].text
    assert "Earlier confirmed cases: None" in (await card_for(FLAGGED)).text
    assert "nothing to appeal" in await click(discord.notices[0], "Appeal", by=discord.author)

    await click(first, "Confirm")
    assert "Your post was removed" in discord.notices[2].text


async def test_undo_leaves_a_timeout_that_a_moderator_set(card_for, click, discord, server):
    await discord.setup(server, policy=TIMES_OUT)
    card = await card_for(REMOVED)
    theirs = payloads.ago(-timedelta(days=1))
    server.members[discord.author["id"]]["communication_disabled_until"] = theirs
    await click(card, "Undo")
    assert timeout_of(discord, server) == theirs and "was not lifted" in card.text


@pytest.mark.parametrize("hours", [(2, 4), (4, 2), (2, 2)])
@pytest.mark.parametrize("undone", [(0, 1), (1, 0)])
async def test_undo_leaves_the_timeouts_that_still_stand(
    card_for, click, discord, server, hours, undone
):
    theirs = payloads.ago(-timedelta(hours=1))
    server.members[discord.author["id"]]["communication_disabled_until"] = theirs
    cards = []
    for length in hours:
        await discord.setup(server, policy=TIMES_OUT.replace(b"2h", b"%dh" % length))
        cards.append(await card_for(REMOVED))
    first, second = undone
    await click(cards[first], "Undo")
    left = parse_time(timeout_of(discord, server)) - utcnow()
    assert round(left / timedelta(hours=1)) == hours[second]
    await click(cards[second], "Undo")
    assert timeout_of(discord, server) == theirs
    assert not any("is lifted" in notice.text for notice in discord.notices)


async def test_undo_brings_back_no_timeout_that_a_moderator_ended(card_for, click, discord, server):
    await discord.setup(server, policy=TIMES_OUT)
    await card_for(REMOVED)
    server.members[discord.author["id"]]["communication_disabled_until"] = None
    await discord.setup(server, policy=TIMES_OUT.replace(b"2h", b"4h"))
    await click(await card_for(REMOVED), "Undo")
    assert timeout_of(discord, server) is None


async def test_undo_lifts_a_timeout_that_was_set_but_never_recorded(
    card_for, click, bot, discord, server
):
    await discord.setup(server, policy=TIMES_OUT)
    card = await card_for(REMOVED)
    bot.sql("UPDATE actions SET state = 'pending', reference = NULL WHERE action = 'timeout'")
    await click(card, "Undo")
    assert timeout_of(discord, server) is None


async def test_a_won_appeal_lifts_the_timeout(card_for, click, appeal, discord, server):
    await discord.setup(server, policy=TIMES_OUT)
    card = await card_for(REMOVED)
    await appeal("")
    assert "No reason was given" in card.text and timeout_of(discord, server)
    await click(card, "Accept the appeal")
    assert timeout_of(discord, server) is None


async def test_an_appeal_reaches_the_moderators_once(card_for, click, bot, discord, server):
    card = await card_for(REMOVED)
    [notice], author = discord.notices, discord.author
    forms = [await discord.click(notice, "Appeal", by=author) for _ in range(2)]
    answers = [(await discord.submit(form, "Please", by=author)).text for form in forms]
    await bot.rest()
    assert "appealed this already" in answers[1] and len(discord.cards(server)) == 2

    await click(card, "Deny the appeal")
    assert "Your appeal was denied" in discord.notices[1].text and len(discord.notices) == 2
    assert "appealed this already" in await click(notice, "Appeal", by=author)


async def test_an_appeal_of_a_lone_notice_brings_a_card(appeal, bot, discord, server):
    await discord.setup(server, policy=b"rules: [{name: a, when: {hate: 0.5}, do: notify}]")
    await discord.post(server.general, FLAGGED)
    await bot.rest()
    assert discord.cards(server) == []
    await appeal()
    card, alert = discord.cards(server)
    assert "Accept the appeal" in card.controls and card.link in alert.text


async def test_an_approval_stands_while_the_job_is_still_queued(bot, discord, server, tmp_path):
    gate = tmp_path / "gate"
    await discord.post(server.general, picture(0.6, fault=gate))
    await eventually(lambda: discord.cards(server))
    await bot.explaining()
    queued = await discord.post(server.general, REMOVED)
    await bot.listen()
    assert (await discord.use("Approve image", queued)).text == "Marked as not hate."
    assert bot.sql("SELECT count(*) FROM backlog") == [(1,)]
    gate.touch()
    await bot.rest()
    assert not discord.deleted and len(discord.cards(server)) == 1


async def test_a_report_opens_a_case_for_what_the_bot_missed(bot, discord, server, click):
    missed = await discord.post(server.general, ALLOWED)
    await bot.rest()
    assert "Only a reviewer" in (await discord.use("Report image", missed, by=discord.author)).text
    await discord.use("Report image", missed)
    await bot.rest()
    [card] = discord.cards(server)
    assert f"Reported by <@{discord.moderator['id']}>" in card.text and card.files
    assert "case 1 already" in (await discord.use("Report image", missed)).text
    await click(card, "Confirm and remove")
    assert missed["id"] in discord.deleted

    words = await discord.post(server.general, content="only words")
    assert "no image" in (await discord.use("Report image", words)).text


async def test_a_case_can_be_called_up_after_its_card_is_deleted(card_for, click, discord, server):
    discord.withdraw(await card_for(FLAGGED))
    assert "Cases to review: 1" in (await discord.command(server, "status")).text
    await click(await discord.command(server, "case", number=1, by=discord.moderator), "Not hate")
    assert "Cases to review: None" in (await discord.command(server, "status")).text

    await discord.overwrite(server.general, discord.moderator, deny=Permissions(view_channel=True))
    answer = await discord.command(server, "case", number=1, by=discord.moderator)
    assert "cannot read" in answer.text and not answer.files


@pytest.fixture
def raid(bot, discord, server):
    async def raid(count, **fields):
        for _ in range(count):
            await discord.post(server.general, FLAGGED, **fields)
        await bot.rest()
        return discord.cards(server)[-1]

    return raid


async def test_a_raid_is_one_summary_that_pings_once_and_removes_all(
    raid, click, bot, discord, server
):
    role = server.roles[server.moderators]
    assert "cannot ping" in (await discord.command(server, "settings", raid_role=role)).text
    await raid(7)
    await bot.restart()
    summary = await raid(1, by=discord.moderator)
    assert len(discord.cards(server)) == 5 and discord.pings == [server.moderators]
    assert "8 flagged posts by 2 account(s)" in summary.text
    assert "Rules: `hate` (8)." in summary.text

    assert "Only a reviewer" in await click(summary, "Remove them all", by=discord.admin)
    assert "Confirmed 7" in await click(summary, "Remove them all")
    assert len(discord.deleted) == 7 and "Removed: 7. Waiting for review: 1." in summary.text
    assert bot.sql("SELECT DISTINCT source FROM rulings") == [("raid",)]


async def test_a_raid_can_be_unfolded_and_its_deleted_summary_comes_back(
    raid, click, discord, server
):
    discord.withdraw(await raid(5))
    discord.nonces.clear()
    summary = await raid(1)
    assert "Sending 2" in await click(summary, "Show a card for each")
    assert [bool(card.files) for card in discord.cards(server)] == [*[True] * 4, False, True, True]
    assert list(summary.controls) == ["Remove them all"]


async def test_removing_a_raid_leaves_what_was_not_scanned(raid, click, bot, discord, server):
    await raid(5)
    unscanned = await discord.post(server.general, FLAGGED[:30])
    await bot.rest()
    summary = await raid(1)
    assert "Confirmed 6" in await click(summary, "Remove them all")
    assert unscanned["id"] not in discord.deleted
    assert "look at each yourself: 6." in summary.text
    assert list(summary.controls) == ["Show a card for each"]


async def test_removing_a_raid_leaves_what_its_summary_did_not_show(raid, click, discord, server):
    summary = await raid(5)
    seen = payloads.Message(server.review["id"], discord.bot, components=summary["components"])
    await raid(1)
    answer = await click(seen, "Remove them all")
    assert "Confirmed 5" in answer and "I left 1" in answer and len(discord.deleted) == 5
    assert "Confirmed 1" in await click(summary, "Remove them all")
