"""Word what an author is told. It has no scores or keywords, which would help to tune a meme."""

from discord import ButtonStyle, Embed
from discord.utils import format_dt, snowflake_time

from memewarden.bot.discord import controls
from memewarden.bot.discord.outbox import Letter
from memewarden.bot.discord.text import inline
from memewarden.moderation.assessment import NotScanned
from memewarden.moderation.case import Case, FollowUp, StepState, Task
from memewarden.moderation.policy import Action
from memewarden.moderation.review import Appeal, Resolution
from memewarden.moderation.vocabulary import spell


def notice(task: Task, case: Case, server_name: str) -> Letter:
    """Tell an author of an action, that it was withdrawn, or that their appeal was lost."""
    posted = format_dt(snowflake_time(int(case.post.id)))
    image = case.deciding_image.name
    about = (
        f"This is about your post of {posted} in <#{case.post.channel}> on {inline(server_name)}"
        + (f", with the image {inline(image)}." if image else ".")
    )
    words = {Action.NOTIFY: _action, FollowUp.ACQUIT: _withdrawal, FollowUp.UPHOLD: _denial}
    title, *sentences = words[task](case)
    embed = Embed(title=title, description=" ".join(filter(None, [about, *sentences])))
    if task != Action.NOTIFY or case.review.appeal:
        return Letter(embed)
    appeal = controls.button("Appeal", controls.Verb.ASK_APPEAL, case.id, ButtonStyle.primary)
    return Letter(embed, controls.view(appeal))


def _action(case: Case) -> tuple[str, ...]:
    decision = case.verdict.decision
    if case.review.resolution == Resolution.CONFIRMED:
        why = "A moderator found that it breaks the server's rules on hateful images."
    else:
        unscanned = isinstance(case.deciding_image.outcome, NotScanned)
        finding = (
            "could not check it" if unscanned else "found that it may break the server's rules"
        )
        why = f"An automatic filter {finding} (rule {inline(decision.rule or 'none')})."
    timed_out = case.has(Action.TIMEOUT, StepState.DONE) and FollowUp.RELEASE not in case.steps
    return (
        f"Your post was {'removed' if case.has(Action.REMOVE, StepState.DONE) else 'noted'}",
        why,
        f"You were timed out for {spell(decision.timeout)}."
        if timed_out and decision.timeout
        else "",
        "" if case.review.appeal else "If this is a mistake, choose Appeal to tell the moderators.",
    )


def _withdrawal(case: Case) -> tuple[str, ...]:
    won = case.review.appeal == Appeal.WON
    lifted = case.has(FollowUp.RELEASE, StepState.DONE)
    removed = case.has(Action.REMOVE, StepState.DONE)
    return (
        "Your appeal was accepted" if won else "The action on your post was withdrawn",
        "A moderator has withdrawn the action, and it is off your record.",
        "Your timeout is lifted." if lifted else "",
        "Discord cannot bring back a removed post." if removed else "",
    )


def _denial(case: Case) -> tuple[str, ...]:
    return "Your appeal was denied", "A moderator has looked again, and the action stands."
