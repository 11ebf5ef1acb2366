"""Word the card that moderators see, and the notice that an author gets."""

from discord import Colour, Embed

from memewarden.bot.discord.text import block, inline
from memewarden.moderation.assessment import Assessment, NotScanned
from memewarden.moderation.case import Case, StepState, Task
from memewarden.moderation.policy import Action

SHADOW_REPORTS: dict[Task, str] = {
    Action.FLAG: "The post would have been flagged.",
    Action.REMOVE: "The post would have been removed.",
    Action.NOTIFY: "The author would have been notified.",
}
REPORTS: dict[tuple[Task, StepState], str] = {
    (Action.FLAG, StepState.PENDING): "Flagged for review.",
    (Action.REMOVE, StepState.SKIPPED): "The post was not removed: {problem}.",
    (Action.REMOVE, StepState.DONE): "The post was removed.",
    (Action.REMOVE, StepState.FAILED): "**The post is still up:** {problem}.",
    (Action.NOTIFY, StepState.DONE): "The author was notified.",
    (Action.NOTIFY, StepState.FAILED): "The notice did not reach the author: {problem}.",
    (Action.NOTIFY, StepState.SKIPPED): "The author was not notified.",
}


def footer(case: Case) -> str:
    """Return the line by which the bot knows its own messages about a case."""
    return f"Case {case.id}"


def card(case: Case) -> Embed:
    """Say what was found, under which rule, and what was done about it."""
    post, image = case.post, case.deciding_image
    embed = _heading(case).set_footer(text=footer(case))
    embed.add_field(name="Author", value=f"<@{post.author}> {inline(post.author_name)}")
    embed.add_field(name="Post", value=f"[Jump to it]({post.url}) in <#{post.channel}>")
    embed.add_field(name="Rule", value=inline(case.verdict.decision.rule or "none"))
    if isinstance(image.outcome, Assessment):
        embed.add_field(name="Scores", value=_scores(image.outcome), inline=False)
        if image.outcome.text:
            embed.description = f"Text in the image:\n{block(image.outcome.text)}"
    else:
        embed.description = f"Nobody has looked at this image:\n{block(image.outcome.reason)}"
    embed.add_field(name="Image", value=_which_image(case), inline=False)
    embed.add_field(name="Actions", value=_report(case), inline=False)
    return embed


def notice(case: Case, server_name: str) -> Embed:
    """Tell an author what happened to their post, and why."""
    fate = "removed" if case.has(Action.REMOVE, StepState.DONE) else "noted"
    finding = (
        "could not check an image in it"
        if isinstance(case.deciding_image.outcome, NotScanned)
        else "found that an image in it may break the server's rules"
    )
    return Embed(
        title=f"Your post was {fate}",
        description=(
            f"This is about your post in <#{case.post.channel}> on {inline(server_name)}. "
            f"An automatic filter {finding} (rule {inline(case.verdict.decision.rule or 'none')}). "
            "Filters make mistakes: if this is one, please tell the server's moderators."
        ),
    ).set_footer(text=footer(case))


def _heading(case: Case) -> Embed:
    if case.verdict.shadow:
        return Embed(title="Shadow mode: nothing was touched", colour=Colour.light_grey())
    if case.has(Action.REMOVE, StepState.DONE):
        return Embed(title="Post removed", colour=Colour.red())
    if case.has(Action.REMOVE, StepState.FAILED):
        return Embed(title="Removal failed", colour=Colour.red())
    if isinstance(case.deciding_image.outcome, NotScanned):
        return Embed(title="Image not scanned", colour=Colour.yellow())
    return Embed(title="Image flagged", colour=Colour.orange())


def _scores(found: Assessment) -> str:
    target, stance = found.likeliest_target, found.likeliest_stance
    return (
        f"Hate **{found.hate:.0%}** · Humor {found.humor:.0%}\n"
        f"Target, if hateful: {target} ({found.target[target]:.0%})\n"
        f"Stance toward LGBTQ+: {stance} ({found.stance[stance]:.0%})"
    )


def _which_image(case: Case) -> str:
    name = inline(case.deciding_image.name)
    if len(case.images) == 1:
        return name
    unscanned = sum(isinstance(image.outcome, NotScanned) for image in case.images)
    place = f"{name}, image {case.verdict.position + 1} of {len(case.images)}"
    return f"{place} ({unscanned} not scanned)" if unscanned else place


def _report(case: Case) -> str:
    if case.verdict.shadow:
        return "\n".join(SHADOW_REPORTS[action] for action in case.steps)
    return "\n".join(
        REPORTS[action, step.state].format(problem=step.problem)
        for action, step in case.steps.items()
    )
