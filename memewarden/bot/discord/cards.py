"""Word what moderators see: a case's card, and a raid's summary."""

from collections import Counter
from collections.abc import Iterator

from discord import ButtonStyle, Colour, Embed

from memewarden.bot.discord import controls, findings
from memewarden.bot.discord.controls import Verb
from memewarden.bot.discord.outbox import Letter
from memewarden.bot.discord.text import block, inline, person, some
from memewarden.moderation.assessment import NotScanned
from memewarden.moderation.case import Case, FollowUp, StepState, Task
from memewarden.moderation.decision import SECOND_OPINION_RULE
from memewarden.moderation.policy import Action
from memewarden.moderation.review import Appeal, Resolution
from memewarden.moderation.vocabulary import spell
from memewarden.store.raids import Raid

# Each task's subject, and what is done to it.
DEEDS: dict[Task, tuple[str, str]] = {
    Action.REMOVE: ("The post", "removed"),
    Action.TIMEOUT: ("The author", "timed out for {length}"),
    Action.NOTIFY: ("The author", "notified"),
    FollowUp.RELEASE: ("The timeout", "lifted"),
    FollowUp.ACQUIT: ("The author", "told that the action was withdrawn"),
    FollowUp.UPHOLD: ("The author", "told that the appeal was denied"),
}
REPORTS = {
    StepState.PENDING: "{subject} is being {done}.",
    StepState.DONE: "{subject} was {done}.",
    StepState.SKIPPED: "{subject} was not {done}{because}.",
    StepState.FAILED: "**{subject} could not be {done}**{because}.",
}
RULINGS = {
    Resolution.CONFIRMED: "Confirmed as hate",
    Resolution.CLEARED: "Marked as not hate",
    Resolution.DISMISSED: "Closed",
}
APPEALS = {Appeal.OPEN: "Appeal", Appeal.WON: "Appeal, accepted", Appeal.LOST: "Appeal, denied"}


def card(case: Case) -> Letter:
    """Say what was found, under which rule, and what was done about it."""
    post, image, review = case.post, case.deciding_image, case.review
    title, colour = _heading(case)
    embed = Embed(title=f"Case {case.number}: {title}", colour=colour)
    mention = "The webhook" if post.authorless else f"<@{post.author}>"
    embed.add_field(name="Author", value=f"{mention} {inline(post.author_name)}")
    embed.add_field(name="Post", value=f"[Jump to it]({post.url}) in <#{post.channel}>")
    embed.add_field(name="Rule", value=inline(case.verdict.decision.rule or "none"))
    findings.describe(embed, image.outcome, case.verdict.decision, image.explanation, _unsaid(case))
    fields = {
        "Image": _which_image(case),
        "Earlier confirmed cases": some([str(n) for n in reversed(case.earlier_confirmed)])
        or "None",
        "Actions": "\n".join(_report(case)) or "Flagged for review.",
        "Review": "\n".join(_review(case)),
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


def _heading(case: Case) -> tuple[str, Colour]:
    if case.review.appeal == Appeal.OPEN:
        return "Appealed", Colour.blurple()
    if case.review.resolution == Resolution.CLEARED:
        return "Not hate", Colour.green()
    if case.has(Action.REMOVE, StepState.FAILED):
        return "Removal failed", Colour.red()
    if case.has(Action.REMOVE, StepState.DONE):
        return "Post removed", Colour.red()
    if case.verdict.decision.rule == SECOND_OPINION_RULE:
        return "Second opinion, please", Colour.light_grey()
    if case.verdict.shadow:
        return "Shadow mode: nothing was touched", Colour.light_grey()
    if isinstance(case.deciding_image.outcome, NotScanned):
        return "Image not scanned", Colour.yellow()
    return "Image flagged", Colour.orange()


def _unsaid(case: Case) -> str:
    if case.deciding_image.purged:
        return "The image was purged."
    return "Keywords are on their way." if case.awaits_keywords else "There are no keywords."


def _which_image(case: Case) -> str:
    name = "Purged" if case.deciding_image.purged else inline(case.deciding_image.name)
    if len(case.images) == 1:
        return name
    others = (image for image in case.images if image is not case.deciding_image)
    counts = {
        "more flagged": sum(bool(image.evidence) for image in others),
        "not scanned": sum(isinstance(image.outcome, NotScanned) for image in case.images),
    }
    unseen = ", ".join(f"{count} {kind}" for kind, count in counts.items() if count)
    place = f"{name}, image {case.verdict.position + 1} of {len(case.images)}"
    return f"{place} ({unseen})" if unseen else place


def _report(case: Case) -> Iterator[str]:
    timeout = case.verdict.decision.timeout
    for task, step in case.steps.items():
        if task in DEEDS:
            subject, done = DEEDS[task]
            in_shadow = case.verdict.shadow and step.state == StepState.SKIPPED
            yield (
                "{subject} would have been {done}." if in_shadow else REPORTS[step.state]
            ).format(
                subject=subject,
                done=done.format(length=spell(timeout) if timeout else "a while"),
                because=f": {step.problem}" if step.problem else "",
            )


def _review(case: Case) -> Iterator[str]:
    review = case.review
    if review.reported_by:
        yield f"Reported by {person(review.reported_by)}."
    if review.resolution and review.moderator:
        yield f"{RULINGS[review.resolution]} by {person(review.moderator)}."
    for aspect, label in review.labels.model_dump(exclude={"hate"}, exclude_none=True).items():
        word = ("no", "yes")[label] if isinstance(label, bool) else label
        yield f"{aspect.title()} corrected to: {word}."
