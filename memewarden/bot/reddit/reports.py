"""What the bot says about a case: in a report, in a mod note, and to the author."""

from memewarden.bot.reddit.text import plain, shorten
from memewarden.moderation.assessment import NotScanned
from memewarden.moderation.case import Case, StepState
from memewarden.moderation.decision import SECOND_OPINION_RULE
from memewarden.moderation.policy import Action

REPORT_LIMIT = 100


def summary(case: Case) -> str:
    """Return the score and the keywords in 100 characters, and the rule if there is room."""
    image = case.deciding_image
    where = f" in {image.name}" if image.name else ""
    if isinstance(image.outcome, NotScanned):
        return shorten(f"{_fate(case)}Not scanned{where}: {image.outcome.reason}", REPORT_LIMIT)
    precedent = image.outcome.precedent
    found = (
        "Repost of confirmed hate"
        if precedent and precedent.hate
        else f"Hate {image.outcome.hate:.0%}"
    )
    text, joint = f"{_fate(case)}{found}{where}", ": "
    if explanation := image.explanation:
        symbol = ["hate symbol"] if explanation.symbol else []
        for keyword in map(plain, (*symbol, *explanation.keywords)):
            if len(longer := f"{text}{joint}{keyword}") <= REPORT_LIMIT:
                text, joint = longer, ", "
    with_rule = f"{text} (rule {plain(case.verdict.decision.rule or '')})"
    return with_rule if len(with_rule) <= REPORT_LIMIT else text


def notice_title(case: Case) -> str:
    """Return the subject of the author's notice, by which a retry knows it. At most 50 long."""
    return f"Your {_kind(case)} may break the rules ({case.id[:8]})"


def notice(case: Case) -> str:
    """Tell the author what happened and how to appeal, but not the score."""
    removed = case.has(Action.REMOVE, StepState.DONE)
    what = "removed automatically" if removed else "sent to the moderators for review"
    unscanned = isinstance(case.deciding_image.outcome, NotScanned)
    why = "could not be checked" if unscanned else "may break the rules against hateful content"
    return (
        f"[Your {_kind(case)}]({case.post.url}) in r/{case.post.community} was {what}, "
        f"because {case.deciding_image.name or 'an image'} in it {why}.\n\n"
        "A bot decided this, and it can be wrong. To appeal, reply to this message, and a "
        "moderator will look at it."
    )


def _fate(case: Case) -> str:
    removal = case.steps.get(Action.REMOVE)
    if case.verdict.shadow:
        return "Shadow, would remove. " if removal else "Shadow. "
    if case.verdict.decision.rule == SECOND_OPINION_RULE:
        return "Second opinion, please. "
    if removal is None or removal.state == StepState.PENDING:
        return ""
    return "Removed. " if removal.state == StepState.DONE else "Not removed. "


def _kind(case: Case) -> str:
    return "comment" if case.post.id.startswith("t1_") else "post"
