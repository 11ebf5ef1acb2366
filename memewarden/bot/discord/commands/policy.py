"""/policy: show, change, try and revert a server's policy."""

import difflib
import io
from asyncio import to_thread
from collections import Counter
from typing import Literal

import discord
from discord import Embed, File, app_commands
from discord.utils import format_dt

from memewarden.bot.discord import PLATFORM, controls, health
from memewarden.bot.discord.commands.access import Caller, admin
from memewarden.bot.discord.commands.replies import Commands, Controls, Interaction, reply, typed
from memewarden.bot.discord.controls import Verb
from memewarden.bot.discord.text import block, person, some
from memewarden.config.editing import as_text, with_value
from memewarden.config.presets import PRESETS, preset_text
from memewarden.errors import DownloadFailed, InvalidPolicy, Refused
from memewarden.moderation.community import PolicyVersion
from memewarden.moderation.policy import MAX_POLICY_BYTES, Action, Policy, parse_policy
from memewarden.moderation.review import Resolution
from memewarden.moderation.trial import POSTS_TRIED, PastPost, changes
from memewarden.store.communities import CHANGED_MEANWHILE

FORM_HOLDS = 4000
GROUPS_SHOWN = 6
VERSIONS_SHOWN = 15
PRESET_CHOICES = [app_commands.Choice(name=name, value=name) for name in PRESETS]

group = app_commands.Group(
    name="policy",
    description="See and change which images get which actions.",
    guild_only=True,
    default_permissions=discord.Permissions(manage_guild=True),
)


def gist(policy: Policy) -> str:
    """Say how far a policy goes by itself."""
    if policy.mode == "shadow":
        return "The policy is in shadow mode: cards say what would happen, and nothing is touched."
    cap = f"That stops at {policy.max_removals_per_hour} posts an hour, and on `/pause`."
    times_out = " It times people out by itself." if Action.TIMEOUT in policy.actions else ""
    if Action.REMOVE in policy.actions:
        return f"**The policy removes some posts by itself.**{times_out} {cap}"
    return f"The policy removes nothing.{times_out and f'{times_out} {cap}'}"


async def given(
    interaction: Interaction, preset: str | None, file: discord.Attachment | None
) -> str | bytes | None:
    """Return the preset's name or the file's bytes, whichever was given."""
    if preset and file:
        raise Refused("Choose either a preset or a policy file, not both.")
    try:
        read = interaction.client.downloader.read
        return await read(file.url, MAX_POLICY_BYTES) if file else preset
    except DownloadFailed as error:
        raise InvalidPolicy(str(error)) from error


@group.command()
async def show(interaction: Interaction) -> None:
    """Show the policy in force."""
    caller = await admin(interaction)
    version = (await _history(caller))[-1]
    embed = Embed(description=block(as_text(version.text), 2000))
    await reply(interaction, f"{_line(version)}\n{gist(caller.community.policy)}", embed=embed)


@group.command()
async def edit(interaction: Interaction) -> None:
    """Edit the policy in a form."""
    version = (await _history(await admin(interaction, deferred=False)))[-1]
    text = as_text(version.text)
    if len(text) > FORM_HOLDS:
        raise Refused("It is too long for a form. Use `/policy export`, then `/policy import`.")
    form_id = Verb.SAVE_POLICY.id(version.number)
    form = controls.form("Edit the policy", form_id, "YAML", default=text, max_length=FORM_HOLDS)
    await interaction.response.send_modal(form)


async def save(interaction: Interaction, based_on: str) -> None:
    """Put a form's policy in force, or hand it back so that the typing is not lost."""
    caller, draft = await admin(interaction), typed(interaction).encode()
    try:
        if based_on != str(len(await _history(caller))):
            raise InvalidPolicy(CHANGED_MEANWHILE)
        await _apply(caller, draft)
    except InvalidPolicy as error:
        words = f"Nothing was changed, and your draft is attached.\n{block(str(error))}"
        await reply(interaction, words, file=File(io.BytesIO(draft), "draft.yaml"))


@group.command(name="import")
@app_commands.describe(file="A policy, as a YAML file")
async def import_file(interaction: Interaction, file: discord.Attachment) -> None:
    """Put a policy file in force."""
    caller = await admin(interaction)
    await _apply(caller, await given(interaction, None, file) or b"")


@group.command()
async def export(interaction: Interaction) -> None:
    """Get the policy in force as a file."""
    version = (await _history(await admin(interaction)))[-1]
    await reply(interaction, _line(version), file=File(io.BytesIO(version.text), "policy.yaml"))


@group.command()
@app_commands.choices(name=PRESET_CHOICES)
@app_commands.describe(name="Of these, only strict removes posts by itself")
async def preset(interaction: Interaction, name: str) -> None:
    """Replace the whole policy with a ready-made one."""
    await _apply(await admin(interaction), name)


@group.command()
@app_commands.describe(mode="In shadow mode, cards say what would happen and nothing is touched")
async def mode(interaction: Interaction, mode: Literal["enforce", "shadow"]) -> None:
    """Switch shadow mode on or off."""
    await _change(await admin(interaction), "mode", mode)


@group.command()
@app_commands.describe(
    channel="A channel or a category", role="A role", exempt="False to scan it again"
)
async def exempt(
    interaction: Interaction,
    channel: discord.abc.GuildChannel | None = None,
    role: discord.Role | None = None,
    exempt: bool = True,
) -> None:
    """Stop scanning a channel or a role, or start again."""
    caller = await admin(interaction)
    if not (channel or role):
        raise Refused("Give me a `channel`, a `role`, or both.")
    lists = caller.community.policy.exempt.model_dump(mode="json")
    for key, thing in (("channels", channel), ("roles", role)):
        if thing:
            others = [each for each in lists[key] if each != str(thing.id)]
            lists[key] = [*others, str(thing.id)] if exempt else others
    await _change(caller, "exempt", lists)


@group.command()
async def history(interaction: Interaction) -> None:
    """Show who changed the policy, when, and what they changed."""
    versions = await _history(await admin(interaction))
    newest = versions[: -VERSIONS_SHOWN - 1 : -1]
    changed = await to_thread(_diffs, versions, [version.number for version in newest])
    embed = Embed(title="Policy history", description="\n".join(map(_line, newest)))
    await reply(interaction, "", embed=embed, file=File(io.BytesIO(changed), "changes.diff"))


@group.command()
@app_commands.describe(version="A number from /policy history; by default, the one before this")
async def revert(interaction: Interaction, version: int | None = None) -> None:
    """Put an earlier policy back in force."""
    caller = await admin(interaction)
    versions = await _history(caller)
    number = len(versions) - 1 if version is None else version
    if not 1 <= number < len(versions):
        raise Refused("There is no such earlier version. `/policy history` lists them.")
    earlier = versions[number - 1]
    await _apply(caller, earlier.preset or earlier.text)


@group.command()
@app_commands.choices(preset=PRESET_CHOICES)
@app_commands.describe(file="A draft, as a YAML file", preset="A ready-made policy")
async def test(
    interaction: Interaction, file: discord.Attachment | None = None, preset: str | None = None
) -> None:
    """Show what a draft would have changed over recent posts, and change nothing."""
    caller = await admin(interaction)
    source = await given(interaction, preset, file)
    if source is None:
        raise Refused("Give me a `file` or a `preset` to try.")
    text = preset_text(source) if isinstance(source, str) else source
    draft = await to_thread(parse_policy, text, PLATFORM)
    posts = await to_thread(interaction.client.store.cases.recent, caller.community, POSTS_TRIED)
    groups = await to_thread(changes, caller.community.policy, draft, posts)
    total = f"{sum(map(len, groups.values()))} of the last {len(posts)} posts with images"
    lines = [f"The draft would have treated {total} otherwise.", gist(draft)]
    lines += health.of_policy(caller.member.guild, draft)
    embed = Embed(title="Nothing was changed", description="\n".join(lines))
    for actions, past in list(groups.items())[:GROUPS_SHOWN]:
        before, after = (", ".join(each) or "allow" for each in actions)
        embed.add_field(name=f"{before} → {after}: {len(past)}", value=_posts(past), inline=False)
    await reply(interaction, "", embed=embed)


async def _history(caller: Caller) -> list[PolicyVersion]:
    return await to_thread(caller.interaction.client.store.communities.history, caller.community)


async def _change(caller: Caller, key: str, value: object) -> None:
    version = (await _history(caller))[-1]
    note = version.preset and (
        f"It is now your own copy of {version.preset}, so its thresholds stay as they are "
        "when the bot is upgraded."
    )
    await _apply(caller, await to_thread(with_value, version.text, key, value), note)


async def _apply(caller: Caller, policy: str | bytes, note: str | None = None) -> None:
    communities = caller.interaction.client.store.communities
    now = await to_thread(communities.set_policy, caller.community, policy, set_by=caller.id)
    lines = [
        "The new policy is in force, and `/policy revert` takes it back.",
        gist(now.policy),
        note,
    ]
    lines += health.of_policy(caller.member.guild, now.policy)
    await reply(caller.interaction, "\n".join(filter(None, lines)))


def _diffs(versions: list[PolicyVersion], numbers: list[int]) -> bytes:
    texts = [[], *(as_text(version.text).splitlines() for version in versions)]
    diffs = (
        difflib.unified_diff(
            texts[n - 1], texts[n], f"version {n - 1}", f"version {n}", n=1, lineterm=""
        )
        for n in numbers
    )
    return "\n".join(line for diff in diffs for line in diff).encode()


def _line(version: PolicyVersion) -> str:
    kind = f"the {version.preset} preset" if version.preset else "a policy of your own"
    when = format_dt(version.set_at)
    return f"Version {version.number}: {kind}, set by {person(version.set_by)} on {when}."


def _posts(posts: list[PastPost]) -> str:
    ruled = Counter(each.resolution for each in posts)
    links = some([f"[post]({each.post.url})" for each in posts], 5)
    confirmed, cleared = ruled[Resolution.CONFIRMED], ruled[Resolution.CLEARED]
    return f"{links}\nModerators confirmed {confirmed} and cleared {cleared}."


COMMANDS: Commands = (group,)
CONTROLS: Controls = {Verb.SAVE_POLICY: save}
