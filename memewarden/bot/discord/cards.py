"""Word what moderators see: a case's card, and a raid's summary."""

from collections import Counter

from discord import ButtonStyle, Colour, Embed

from memewarden.bot.discord import controls, findings
from memewarden.bot.discord.controls import Verb
from memewarden.bot.discord.outbox import Letter
from memewarden.bot.discord.text import block, inline, person, some
from memewarden.moderation import wording
from memewarden.moderation.case import Case
from memewarden.moderation.wording import APPEALS, Heading
from memewarden.store.raids import Raid

COLOURS = {
    Heading.APPEALED: Colour.blurple(),
    Heading.CLEARED: Colour.green(),
    Heading.FAILED: Colour.red(),
    Heading.REMOVED: Colour.red(),
    Heading.ASKED: Colour.light_grey(),
    Heading.SHADOW: Colour.light_grey(),
    Heading.NOT_SCANNED: Colour.yellow(),
    Heading.FLAGGED: Colour.orange(),
}


def card(case: Case) -> Letter:
    """Say what was found, under which rule, and what was done about it."""
    post, image, review = case.post, case.deciding_image, case.review
    title = wording.heading(case)
    embed = Embed(title=f"Case {case.number}: {title}", colour=COLOURS[title])
    mention = "The webhook" if post.authorless else f"<@{post.author}>"
    embed.add_field(name="Author", value=f"{mention} {inline(post.author_name)}")
    embed.add_field(name="Post", value=f"[Jump to it]({post.url}) in <#{post.channel}>")
    embed.add_field(name="Rule", value=inline(case.verdict.decision.rule or "none"))
    unsaid = wording.unsaid(case)
    findings.describe(embed, image.outcome, case.verdict.decision, image.explanation, unsaid)
    fields = {
        "Image": wording.which_image(case, inline),
        "Earlier confirmed cases": some([str(n) for n in reversed(case.earlier_confirmed)])
        or "None",
        "Actions": "\n".join(wording.report(case)) or "Flagged for review.",
        "Review": "\n".join(wording.rulings(case, person)),
    }
    if review.appeal:
        fields[APPEALS[review.appeal]] = block(review.appeal_text or "No reason was given.", 500)
    for name, value in fields.items():
        if value:
            embed.add_field(name=name, value=value, inline=False)
    pictures = findings.pictures(image.boxed or image.evidence, case.community)
    return Letter(embed, controls.for_card(case), pictures)


def appeal_alert(case: Case, card_url: str) -> Letter:
    """Point to a card that has an appeal. The author's words stay on the card, to go with it."""
    where = f"Read it on [the card]({card_url}), or with `/case {case.number}`."
    return Letter(Embed(title=f"Case {case.number} was appealed", description=where))


def summary(raid: Raid) -> Letter:
    """Say how large a raid is, with a link to each of its newest posts."""
    posts = raid.posts
    waiting = [each for each in posts if not each.resolved]
    unscanned = [str(each.number) for each in waiting if not each.scanned]
    channels = list(dict.fromkeys(f"<#{each.post.channel}>" for each in posts))
    links = [f"[{each.number}]({each.post.url})" for each in reversed(posts)]
    rules = Counter(each.rule or "none" for each in posts).most_common()
    lines = (
        f"{len(posts)} flagged posts by {len({each.post.author for each in posts})} account(s), "
        f"in {some(channels)}.",
        f"Rules: {some([f'{inline(rule)} ({count})' for rule, count in rules], 5)}.",
        f"Removed: {sum(each.removed for each in posts)}. Waiting for review: {len(waiting)}.",
        *([f"Not scanned, so look at each yourself: {some(unscanned)}."] if unscanned else []),
        f"Cases: {some(links, 20)}. See any one with `/case`.",
    )
    embed = Embed(title="Raid", description="\n".join(lines), colour=Colour.dark_red())
    # The button says how far this drawing goes, since the raid can grow before the click.
    shown = f"{raid.id}:{max(each.flagged_at for each in posts).timestamp()}"
    remove = controls.button("Remove them all", Verb.REMOVE_RAID, shown, ButtonStyle.danger)
    unfold = controls.button("Show a card for each", Verb.UNFOLD_RAID, raid.id)
    offers = (
        (remove, any(each.scanned for each in waiting)),
        (unfold, any(each.folded for each in posts)),
    )
    return Letter(embed, controls.view(*(control for control, of_use in offers if of_use)))
