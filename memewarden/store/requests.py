"""When a community is to be trained again. Each call is part of a transaction."""

from sqlalchemy import bindparam, delete, func, select
from sqlalchemy.orm import Session

from memewarden.moderation.learning import FEWEST_RULINGS, base_of
from memewarden.store.schema import CommunityRow, RulingRow, VersionRow, now
from memewarden.store.versions import latest_version, live_version, withdraw_versions

# Training is due when the rulings have grown by this share, or by this many.
GROWTH, MOST_NEW_RULINGS = 0.2, 100

_LAST_BASE = (
    select(VersionRow.base)
    .where(VersionRow.community_id == bindparam("owner"))
    .order_by(VersionRow.id.desc())
    .limit(1)
)


def request_training(community: CommunityRow, *, asked: bool = False) -> None:
    """Have a community trained on its rulings as they are now, in place of a job under way."""
    community.train_as_of = now()
    community.training_asked |= asked


def note_ruling(session: Session, community: CommunityRow) -> None:
    """Follow up a ruling that was made, changed or undone."""
    community.learnt_at = now()
    rulings = select(func.count()).select_from(RulingRow).filter_by(community_id=community.id)
    total = new = session.scalars(rulings).one()
    if last := latest_version(session, community.id):
        new = session.scalars(rulings.where(RulingRow.ruled_at > last.as_of)).one()
    enough = max(FEWEST_RULINGS, min(MOST_NEW_RULINGS, GROWTH * total))
    if new >= enough and not community.train_as_of:
        request_training(community)


def note_model(session: Session, community_id: int, version: str) -> None:
    """Train again, once, if the model that a community had adapted has been replaced."""
    base = session.connection().scalar(_LAST_BASE, {"owner": community_id})
    if base and base != base_of(version) and live_version(session, community_id):
        community = session.get_one(CommunityRow, community_id)
        if not community.train_as_of:
            request_training(community)


def delete_rulings(session: Session, community_id: int, **whose: str) -> int:
    """Delete some rulings, replace whatever was learnt from them, and return their number."""
    rulings = delete(RulingRow).filter_by(community_id=community_id, **whose)
    if count := len(session.scalars(rulings.returning(RulingRow.id)).all()):
        community = session.get_one(CommunityRow, community_id)
        withdraw_versions(session, community)
        community.learnt_at = now()
        if community.train_as_of or latest_version(session, community_id):
            request_training(community)
    return count
