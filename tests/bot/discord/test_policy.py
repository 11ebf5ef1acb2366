from functools import partial

import pytest

from tests.bot.discord.conftest import ALLOWED, FLAGGED, REMOVED
from tests.fakes.judge import picture
from tests.fakes.posts import FLAGS, REMOVES


@pytest.fixture
def policy(discord, server):
    async def policy(command, /, file=None, **options):
        files = {} if file is None else {"file": discord.upload(file, "a.yaml", "text/plain")}
        return await discord.command(server, f"policy {command}", **files, **options)

    return policy


async def in_force(policy):
    return (await policy("export")).files["policy.yaml"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_a_file_from_windows_means_the_same_and_comes_back_as_it_was(
    policy, card_for, encoding
):
    file = REMOVES.decode().upper().replace("0.9", "90%").replace("\n", "\r\n").encode(encoding)
    assert "is in force" in (await policy("import", file)).text
    assert await in_force(policy) == file
    assert '{HATE: ">= 90%"}' in (await policy("show")).text
    assert "Post removed" in (await card_for(picture(0.9))).text
    assert "Image flagged" in (await card_for(picture(0.89))).text


async def test_a_wrong_policy_is_refused_and_the_last_good_one_stays(
    policy, card_for, discord, server
):
    shadowed = FLAGS + b"  - {name: late, when: {hate: 0.9}, do: [remove]}"
    complaints = {
        b"mode: enforce\nrulez: []": 'Line 2: "rulez" is not a key here. Did you mean "rules"?',
        shadowed: 'Line 4: rule "late" can never match',
        FLAGS.replace(b"[flag]", b"[lock]"): 'Line 3: "lock" works only on Reddit',
        FLAGS.ljust(2**17): "over the limit of 64 KiB",
        picture(): "cannot be used",
        b"": "empty",
    }
    for file, complaint in complaints.items():
        for ask in (partial(policy, "import"), partial(policy, "test")):
            assert complaint in (await ask(file)).text
        assert complaint in (await discord.setup(server, policy=file)).text
    assert "not both" in (await discord.setup(server, policy=FLAGS, preset="strict")).text
    assert "Post removed" in (await card_for(REMOVED)).text


async def test_a_form_edits_the_policy_and_hands_back_a_refused_draft(policy, bot, discord):
    form, stale = await policy("edit"), await policy("edit")
    text = form["components"][0]["component"]["value"]
    assert text == REMOVES.decode()
    await bot.restart()
    submit = partial(discord.submit, by=discord.admin)

    refusal = await submit(form, text + "mod: shadow")
    assert "Line 5" in refusal.text and refusal.files["draft.yaml"].endswith(b"mod: shadow")
    assert "Manage Server" in (await discord.submit(form, text, by=discord.moderator)).text
    assert "shadow mode" in (await submit(form, text + "mode: shadow")).text
    assert "while you were editing" in (await submit(stale, text)).text

    await policy("import", FLAGS + b"#" * 4000)
    assert "too long for a form" in (await policy("edit")).text


async def test_history_says_who_changed_what_and_revert_takes_it_back(policy, discord):
    assert "no such earlier" in (await policy("revert")).text
    await policy("import", REMOVES.replace(b"0.5", b"0.4"))
    await policy("preset", name="humor-friendly")
    history = await policy("history")
    assert f"Version 3: the humor-friendly preset, set by <@{discord.admin['id']}>" in history.text
    assert b'+  - {name: hate, when: {hate: ">= 0.4"}' in history.files["changes.diff"]

    await policy("revert", version=1)
    assert await in_force(policy) == REMOVES
    await policy("revert")
    assert "Version 5: the humor-friendly preset" in (await policy("show")).text


async def test_exemptions_and_shadow_mode_need_no_file(policy, bot, discord, server):
    await policy("preset", name="strict")
    assert "your own copy" in (await policy("mode", mode="shadow")).text
    await policy("exempt", channel=server.category, role=server.roles[server.moderators])
    await discord.post(server.general, FLAGGED)
    await bot.rest()
    await policy("exempt", channel=server.category, exempt=False)
    await discord.post(server.general, FLAGGED, by=discord.moderator)
    watched = await discord.post(server.general, FLAGGED)
    await bot.rest()
    [card] = discord.cards(server)
    assert watched.link in card.text and "Shadow mode" in card.text
    assert b"# The first rule that matches decides." in await in_force(policy)


async def test_a_name_in_place_of_an_id_draws_a_warning(policy):
    answer = await policy("import", FLAGS + b"exempt: {channels: [memes]}")
    assert "match nothing here: `memes`" in answer.text


async def test_a_draft_is_tried_on_recent_posts_and_changes_nothing(
    policy, click, bot, discord, server
):
    posts = [await discord.post(server.general, each) for each in (ALLOWED, FLAGGED, picture(0.3))]
    await bot.rest()
    await click(discord.cards(server)[0], "Not hate")
    draft = (
        b"rules: [{name: a, when: {hate: 0.6}, do: remove}, {name: b, when: {hate: 0.2}, do: flag}]"
    )
    text = (await policy("test", draft)).text
    assert "2 of the last 3 posts" in text and f"allow → flag: 1: [post]({posts[2].link})" in text
    assert f"flag → flag, remove: 1: [post]({posts[1].link})" in text and "cleared 1" in text
    assert "1 of the last 3" in (await policy("test", preset="balanced")).text
    assert await in_force(policy) == REMOVES and not discord.deleted
