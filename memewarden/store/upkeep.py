"""Keep the cases' pictures within the room that the operator has given them."""

from dataclasses import dataclass

from sqlalchemy import case, func, or_, select, update

from memewarden.moderation.review import Appeal
from memewarden.store.database import Sessions, scrub
from memewarden.store.schema import CaseRow, ImageRow

IMAGES_AT_ONCE = 200

_KEPT = ImageRow.evidence.is_not(None)
_SIZE = func.length(ImageRow.evidence) + func.coalesce(func.length(ImageRow.boxed), 0)
_AWAITS_A_MODERATOR = or_(CaseRow.resolution.is_(None), CaseRow.appeal == Appeal.OPEN)
# The pictures that are least missed go first.
_NEED = case(
    (CaseRow.state != "closed", 2),  # The bot has yet to act on it, or to draw its card.
    (_AWAITS_A_MODERATOR, 1),
    else_=0,
)


@dataclass(frozen=True)
class Upkeep:
    """A case that loses its pictures keeps its scores, its keywords and its place in the queue."""

    sessions: Sessions

    def evidence_bytes(self) -> int:
        """Return the size of every case's pictures."""
        with self.sessions.begin() as session:
            return session.scalar(select(func.sum(_SIZE)).where(_KEPT)) or 0

    def shed_evidence(self, excess: int) -> int:
        """Delete pictures until this many bytes have gone, and return how many images lost them."""
        pictures = select(ImageRow.id, _SIZE).join(CaseRow).where(_KEPT)
        in_turn = pictures.order_by(_NEED, CaseRow.created_at, ImageRow.id).limit(IMAGES_AT_ONCE)
        count = 0
        while excess > 0:
            with self.sessions.begin() as session:
                doomed = []
                for image_id, size in session.execute(in_turn).all():
                    if excess > 0:
                        doomed.append(image_id)
                        excess -= size
                if not doomed:
                    break
                bare = update(ImageRow).values(evidence=None, boxed=None)
                session.execute(bare.where(ImageRow.id.in_(doomed)))
            count += len(doomed)
        scrub(self.sessions)
        return count
