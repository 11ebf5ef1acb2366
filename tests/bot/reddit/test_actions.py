from datetime import timedelta

import pytest

from memewarden.moderation.case import StepState
from memewarden.moderation.policy import Action
from tests.bot.reddit.conftest import POLICY
from tests.fakes.judge import picture
from tests.fakes.reddit_site import AUTHOR, AUTOMODERATOR, BOT, MODERATOR

CERTAIN, LIKELY = picture(0.95), picture(0.7)


def policy(actions):
    flair = ", flair: Under review" if "flair" in actions else ""
    return f"rules: [{{name: hate, when: {{hate: 0.5}}, do: [{actions}]{flair}}}]"


async def test_a_removal_has_a_note_a_report_and_a_way_to_appeal(bot, reddit, memes):
    things = [reddit.post_image("Memes", CERTAIN), reddit.comment("Memes", CERTAIN)]
    await bot.run()
    notices = [mail.body for mail in reddit.mail_from_bot(to=AUTHOR)]
    for thing in things:
        assert (thing["removed"], thing["banned_by"]) == (True, BOT)
        assert "Hate 95%" in thing["mod_note"] and "(rule certain)" in thing["mod_note"]
        assert reddit.reports_on(thing) == ["Removed. Hate 95%: contempt, outsiders (rule certain)"]
        [notice] = [each for each in notices if thing["permalink"] in each]
        assert "was removed" in notice and "To appeal, reply" in notice and "95" not in notice
    assert not any(entry["action"].startswith("spam") for entry in reddit.log)


async def test_lock_flair_and_a_notice_without_removal(bot, reddit, memes):
    reddit.edit_wiki("Memes", policy("flag, lock, flair, notify"))
    await bot.run()
    post, comment = reddit.post_image("Memes", LIKELY), reddit.comment("Memes", LIKELY)
    await bot.run()
    assert post["locked"] and comment["locked"] and not post["removed"]
    assert post["link_flair_text"] == "Under review"
    assert bot.case(comment).has(Action.FLAIR, StepState.SKIPPED)
    assert ["for review" in mail.body for mail in reddit.mail_from_bot(to=AUTHOR)] == [True, True]


async def test_shadow_mode_only_reports(bot, reddit, memes):
    reddit.edit_wiki("Memes", POLICY + "mode: shadow")
    await bot.run()
    post = reddit.post_image("Memes", CERTAIN)
    await bot.run()
    assert reddit.reports_on(post)[0].startswith("Shadow, would remove. Hate 95%")
    assert not post["removed"] and reddit.mail_from_bot(to=AUTHOR) == []


async def test_a_refused_removal_is_failed_explained_and_not_announced(bot, reddit, memes):
    posts = [reddit.post_image("Memes", CERTAIN) for _ in range(2)]
    await bot.listen()
    memes.moderators[BOT] = ["wiki", "mail"]
    await bot.finish()
    for post in posts:
        assert bot.case(post).has(Action.REMOVE, StepState.FAILED)
        assert reddit.reports_on(post)[0].startswith("Not removed. Hate 95%")
    [mail] = reddit.mail_from_bot("could not remove")
    assert "lacks the Manage Posts & Comments permission" in mail.body
    assert reddit.mail_from_bot(to=AUTHOR) == []


async def test_a_report_does_not_wait_for_modmail(bot, reddit, memes):
    reddit.fail("/api/remove", 403)
    reddit.fail("POST /api/mod/conversations", "RATELIMIT", times=100)
    post = reddit.post_image("Memes", CERTAIN)
    await bot.listen()
    await bot.judge()
    for _ in range(3):
        await bot.dispatcher.step()
    assert len(reddit.reports_on(post)) == 1


async def test_an_error_inside_a_200_is_no_success(bot, reddit, memes):
    reddit.fail("/api/remove", "SUBREDDIT_NOTALLOWED")
    reddit.fail("/api/report", "RATELIMIT")
    post = reddit.post_image("Memes", CERTAIN)
    await bot.run()
    assert bot.case(post).steps[Action.REMOVE].problem == "Reddit refused with SUBREDDIT_NOTALLOWED"
    assert len(reddit.reports_on(post)) == 1 and reddit.mail_from_bot(to=AUTHOR) == []


async def test_a_removal_stands_without_its_note(bot, reddit, memes):
    reddit.fail("removal_reasons", "TOO_LONG")
    post = reddit.post_image("Memes", CERTAIN)
    await bot.run()
    assert bot.case(post).has(Action.REMOVE, StepState.DONE)
    assert len(reddit.mail_from_bot(to=AUTHOR)) == 1


@pytest.mark.parametrize("reads_the_log_first", [True, False])
async def test_an_approval_while_the_job_is_queued_stands(bot, reddit, memes, reads_the_log_first):
    post = reddit.post_image("Memes", CERTAIN)
    await bot.listen()
    reddit.approve(post)
    if reads_the_log_first:
        await bot.listen()
    await bot.finish()
    await bot.run()
    assert post["approved"] and not post["removed"]
    assert reddit.reports == [] and reddit.mail_from_bot(to=AUTHOR) == []
    assert bot.sql("SELECT * FROM rulings") == []


async def test_an_edit_that_adds_no_image_leaves_an_approval_alone(bot, reddit, memes, clock):
    comment = reddit.comment("Memes", CERTAIN)
    await bot.listen(300)
    reddit.approve(comment)
    clock.sleep(5)
    reddit.edit(comment)
    await bot.finish()
    assert comment["approved"] and reddit.reports == []


async def test_a_moderators_removal_is_left_as_it_is(bot, reddit, memes):
    post = reddit.post_image("Memes", CERTAIN)
    await bot.listen()
    reddit.remove(post, reason="Repost")
    await bot.finish()
    assert (post["banned_by"], post["mod_reason_title"]) == (MODERATOR, "Repost")
    assert reddit.reports == [] and reddit.mail_from_bot(to=AUTHOR) == []


async def test_what_automoderator_approved_is_reported_but_stays_up(bot, reddit, memes):
    post = reddit.post_image("Memes", CERTAIN)
    reddit.approve(post, AUTOMODERATOR)
    await bot.run()
    assert post["approved"] and reddit.reports_on(post)[0].startswith("Not removed.")
    assert reddit.mail_from_bot(to=AUTHOR) == []


@pytest.mark.parametrize("age", [60, 300], ids=["unmarked", "marked"])
async def test_an_image_added_just_after_an_approval_is_reported(bot, reddit, memes, clock, age):
    comment = reddit.comment("Memes", picture(0.1))
    await bot.run(age)
    reddit.approve(comment)
    clock.sleep(5)
    reddit.edit(comment, CERTAIN)
    await bot.run()
    assert comment["approved"] and "image 2 of 2" in reddit.reports_on(comment)[0]


@pytest.mark.parametrize("age", [60, 300], ids=["unmarked", "marked"])
@pytest.mark.parametrize("reads_the_log_first", [True, False])
async def test_an_image_added_after_a_ruling_goes_to_modmail(
    bot, reddit, memes, clock, age, reads_the_log_first
):
    comment = reddit.comment("Memes", LIKELY)
    await bot.run(age)
    reddit.approve(comment)
    clock.sleep(5)
    if reads_the_log_first:
        await bot.run()
    reddit.edit(comment, CERTAIN)
    await bot.run()
    [mail] = reddit.mail_from_bot("flagged an edit")
    assert "Hate 95% in image 2 of 2" in mail.body and comment["permalink"] in mail.body
    assert comment["approved"]
    assert bot.sql("SELECT position, hate FROM rulings") == [(0, False)]


@pytest.mark.parametrize("took_effect", [True, False])
async def test_a_server_error_on_each_write_repeats_nothing(bot, reddit, memes, took_effect):
    post = reddit.post_image("Memes", CERTAIN)
    for write in ("/api/remove", "removal_link_message", "/api/report"):
        reddit.fail(write, 502, took_effect=took_effect)
    await bot.listen()
    await bot.judge()
    for _ in range(6):
        await bot.dispatcher.step()
        bot.sql("UPDATE cases SET due_at = created_at WHERE state = 'acting'")
    assert not any(reddit.faults.values()) and bot.case(post).next_task is None
    assert post["removed"] and post["mod_note"] and reddit.mail_from_bot("edit") == []
    assert [entry["action"] for entry in reddit.log].count("removelink") == 1
    assert len(reddit.reports_on(post)) == len(reddit.mail_from_bot(to=AUTHOR)) == 1


async def test_a_crash_between_acting_and_recording_repeats_nothing(bot, reddit, memes):
    post = reddit.post_image("Memes", CERTAIN)
    await bot.listen()
    await bot.judge()
    for action in (Action.REMOVE, Action.NOTIFY, Action.FLAG):
        case = bot.case(post)
        assert case.next_task == action and bot.store.actions.begin(case.id, action)
        await bot.adapter.perform(action, case)
        await bot.restart()
        await bot.dispatcher.step()
    assert all(step.state == StepState.DONE for step in bot.case(post).steps.values())
    assert len(reddit.reports_on(post)) == len(reddit.mail_from_bot(to=AUTHOR)) == 1


async def test_a_report_waits_only_so_long_for_keywords(bot, reddit, memes, tmp_path):
    bot.adapter.keyword_wait = timedelta(seconds=0.2)
    post = reddit.post_image("Memes", picture(0.7, fault=tmp_path / "go"))
    try:
        await bot.run()
    finally:
        (tmp_path / "go").touch()
    assert reddit.reports_on(post) == ["Hate 70% (rule hate)"]
