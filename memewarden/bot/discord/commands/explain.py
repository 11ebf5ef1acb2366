"""Explain an image on request: /explain, and the message command."""

import re
from collections.abc import Sequence
from datetime import timedelta

import discord
from discord import Embed, app_commands
from discord.utils import format_dt, utcnow

from memewarden.bot.discord import findings
from memewarden.bot.discord.commands.access import Caller, anyone, find_channel
from memewarden.bot.discord.commands.replies import Commands, Interaction, reply, show
from memewarden.bot.discord.commands.review import NO_IMAGE, CaseNumber
from memewarden.bot.discord.images import from_upload, images_in
from memewarden.bot.discord.outbox import Letter
from memewarden.bot.discord.posts import to_post
from memewarden.bot.discord.text import inline
from memewarden.bot.explainer import Finding
from memewarden.errors import Refused
from memewarden.moderation.assessment import NotScanned
from memewarden.moderation.case import Case
from memewarden.moderation.decision import decide
from memewarden.moderation.post import Attachment, Post
from memewarden.store.reviews import GONE

# With no wait between tries, anyone could tune a meme until it passed.
MEMBER_COOLDOWN = timedelta(minutes=10)
IMAGES_FOR_MODERATORS = 4
# The same for a message that is hidden and one that does not exist, so that it tells nothing.
NOT_VISIBLE = "I cannot show you that message. It must be in this server, where we both can read."
_LINK = re.compile(
    r"<?https://(?:\w+\.)?discord(?:app)?\.com/channels/([0-9]+)/([0-9]{1,19})/([0-9]{1,19})/?>?"
)


@app_commands.command()
@app_commands.guild_only()
@app_commands.describe(
    image="An image to upload", link="A link to a message", case="The number of a case"
)
async def explain(
    interaction: Interaction,
    image: discord.Attachment | None = None,
    link: str | None = None,
    case: CaseNumber | None = None,
) -> None:
    """Say what an image scores, and why."""
    caller = await _asker(interaction)
    if [image, link, case].count(None) != 2:
        raise Refused("Give me one of these: an `image`, a `link` or a `case`.")
    if image:
        await _explain_images(caller, [from_upload(image)], None)
    elif case:
        if not _moderates(caller):
            raise Refused("Only moderators can look up a case.")
        await _explain_case(caller, await caller.numbered_case(case))
    else:
        await _explain_message(caller, await _follow(caller, link or ""))


@app_commands.context_menu(name="Explain image")
@app_commands.guild_only()
async def explain_image(interaction: Interaction, message: discord.Message) -> None:
    """Explain the images of a message that the caller is looking at."""
    await _explain_message(await _asker(interaction), message)


def _moderates(caller: Caller) -> bool:
    return caller.is_reviewer or caller.is_admin


async def _asker(interaction: Interaction) -> Caller:
    caller = await anyone(interaction)
    if not (_moderates(caller) or caller.community.options.members_may_explain):
        raise Refused("In this server, only moderators can have an image explained.")
    return caller


def _take_turn(caller: Caller) -> None:
    """Start a member's cooldown, or raise Refused if one is running."""
    if _moderates(caller):
        return
    cooldowns, key = caller.interaction.client.cooldowns, (caller.community.id, caller.member.id)
    for over in [each for each, end in cooldowns.items() if end <= utcnow()]:
        del cooldowns[over]
    if key in cooldowns:
        raise Refused(f"You can ask again {format_dt(cooldowns[key], 'R')}.")
    cooldowns[key] = utcnow() + MEMBER_COOLDOWN


async def _follow(caller: Caller, link: str) -> discord.Message:
    """Return a linked message, if the caller could see it for themselves."""
    parts = _LINK.fullmatch(link.strip())
    if not parts:
        raise Refused("That is not a link to a message. Use Copy Message Link on the message.")
    server, here = caller.member.guild, caller.interaction.channel
    channel = await find_channel(server, int(parts[2])) if parts[1] == str(server.id) else None
    if not (channel and isinstance(channel, discord.abc.Messageable)):
        raise Refused(NOT_VISIBLE)
    # Discord does not tell a bot who has passed an age gate, unless they ask from behind one.
    gated = _is_age_gated(channel) and not (_is_age_gated(here) or _moderates(caller))
    if gated or not await caller.can_read(channel):
        raise Refused(NOT_VISIBLE)
    try:
        return await channel.fetch_message(int(parts[3]))
    except (discord.NotFound, discord.Forbidden):
        raise Refused(NOT_VISIBLE) from None


def _is_age_gated(channel: object) -> bool:
    return bool(getattr(channel, "is_nsfw", bool)())


async def _explain_message(caller: Caller, message: discord.Message) -> None:
    case = await caller.case(post_id=str(message.id)) if _moderates(caller) else None
    if case and case.number:
        await _explain_case(caller, case)
    else:
        post = await to_post(message, caller.member.guild)
        await _explain_images(caller, images_in(message), post)


async def _explain_case(caller: Caller, case: Case) -> None:
    await _require_kept(caller, case)
    finding = await caller.interaction.client.explainer.case(case)
    # That can have taken minutes.
    await _require_kept(caller, case)
    await _answer(caller, f"Case {case.number}", case.deciding_image.name, finding)


async def _require_kept(caller: Caller, case: Case) -> None:
    current = await caller.case(id=case.id)
    if current is None:
        raise Refused(GONE)
    if current.images[case.verdict.position].purged:
        raise Refused(f"The image of case {case.number} was purged.")


async def _explain_images(caller: Caller, images: Sequence[Attachment], post: Post | None) -> None:
    client, policy = caller.interaction.client, caller.community.policy
    limit, explained = IMAGES_FOR_MODERATORS if _moderates(caller) else 1, 0
    for image in images:
        if explained == limit:
            await reply(caller.interaction, f"I explain at most {limit} of a message's images.")
            break
        data = await client.downloader.image(image)
        if data is None:
            continue
        if isinstance(data, NotScanned):
            finding = Finding(data, decide(policy, data, post))
        else:
            _take_turn(caller)
            finding = await client.explainer.image(data, caller.community, post)
        await _answer(caller, "Explanation", image.name, finding)
        explained += 1
    if not explained:
        raise Refused(NO_IMAGE)


async def _answer(caller: Caller, title: str, name: str, finding: Finding) -> None:
    embed, decision = Embed(title=title), finding.decision
    embed.add_field(name="Image", value=inline(name))
    embed.add_field(name="Actions", value=", ".join(decision.actions) or "None")
    unsaid = "The keywords could not be worked out."
    findings.describe(embed, finding.outcome, decision, finding.explanation, unsaid)
    pictures = findings.pictures(finding.picture, caller.community)
    await show(caller.interaction, Letter(embed, pictures=pictures))


COMMANDS: Commands = (explain, explain_image)
