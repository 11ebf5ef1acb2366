"""Show what was found in one image, alike on a card and in answer to /explain."""

import io

from discord import Embed, File

from memewarden.bot.discord.text import block, inline
from memewarden.moderation.assessment import Assessment, NotScanned, Outcome
from memewarden.moderation.community import Community
from memewarden.moderation.decision import Decision
from memewarden.moderation.explanation import Explanation


def describe(
    embed: Embed,
    outcome: Outcome,
    decision: Decision,
    explanation: Explanation | None,
    why_not: str,
) -> None:
    """Add the sentence, the text, the scores and the boxed words. `why_not` is for no sentence."""
    if isinstance(outcome, NotScanned):
        embed.description = f"Nobody has looked at this image:\n{block(outcome.reason)}"
        return
    quoted = decision.model_copy(update={"rule": decision.rule and inline(decision.rule)})
    unexplained = f"{outcome.precedent or ''} {why_not}".strip()
    embed.description = explanation.sentence(outcome, quoted) if explanation else unexplained
    if outcome.text:
        embed.add_field(name="Text in the image", value=block(outcome.text, 500), inline=False)
    if explanation and explanation.words:
        words = inline(" ".join(explanation.words))
        embed.add_field(name="Words that drove the score", value=words, inline=False)
    embed.add_field(name="Scores", value=_scores(outcome), inline=False)


def pictures(picture: bytes | None, community: Community) -> list[File]:
    """Return a picture behind a spoiler, unless there is none or the server wants none."""
    if not (picture and community.options.pictures):
        return []
    return [File(io.BytesIO(picture), "evidence.jpg", spoiler=True)]


def _scores(found: Assessment) -> str:
    target, stance = found.likeliest_target, found.likeliest_stance
    learnt = "" if found.unadapted is None else f" ({found.unadapted:.0%} before your rulings)"
    return (
        f"Hate **{found.hate:.0%}**{learnt} · Humor {found.humor:.0%}\n"
        f"Target, if hateful: {target} ({found.target[target]:.0%})\n"
        f"Stance toward LGBTQ+: {stance} ({found.stance[stance]:.0%})"
    )
