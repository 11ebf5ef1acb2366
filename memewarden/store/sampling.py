"""Choose the few allowed images on which moderators are asked for a second opinion."""

from datetime import timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from memewarden.moderation.assessment import Assessment, Outcome
from memewarden.moderation.community import Community
from memewarden.moderation.decision import SECOND_OPINION_RULE
from memewarden.moderation.post import Post
from memewarden.store.schema import CaseRow, now

# Below this the model is sure, as it is of most everyday images.
UNCERTAIN_FROM = 0.05


def wants_second_opinion(
    session: Session, community: Community, post: Post, outcome: Outcome
) -> bool:
    """Whether an image is uncertain, and the day's trickle has room for it."""
    allowance = community.policy.learning.second_opinions_per_day
    if not (allowance and isinstance(outcome, Assessment) and not post.late):
        return False
    session.flush()  # Cases are decided in batches, and those just before this one count.
    today = (
        select(func.count())
        .select_from(CaseRow)
        .filter_by(flagged=True, community_id=community.id, rule=SECOND_OPINION_RULE)
        .where(CaseRow.created_at > now() - timedelta(days=1))
    )
    return outcome.hate >= UNCERTAIN_FROM and session.scalars(today).one() < allowance
