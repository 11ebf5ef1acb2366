"""Give an exact repost what was found in the last copy of its file, in the same community."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import Row, bindparam, select
from sqlalchemy.orm import Session

from memewarden.moderation.assessment import Assessment, Outcome
from memewarden.moderation.community import Community
from memewarden.moderation.decision import decide
from memewarden.moderation.learning import model_of
from memewarden.moderation.post import Post
from memewarden.store.cipher import Cipher
from memewarden.store.records import OUTCOME
from memewarden.store.schema import CaseRow, CommunityRow, ImageRow, now
from memewarden.store.versions import edition_of

# What kept a file from being scanned may pass. Until then, reposting it kills no more workers.
UNSCANNED_FOR = timedelta(hours=1)

REUSED = (
    *("outcome", "evidence", "features", "fingerprint", "explanation", "boxed"),
    *("model_version", "encoders", "judged_at"),
)
# Given a join, SQLite might begin with all of the community's cases.
_ITS_CASE = select(CaseRow.id).where(CaseRow.id == ImageRow.case_id)
_LAST_COPY = (
    select(*(getattr(ImageRow, column) for column in REUSED))
    .add_columns(
        ImageRow.purged,
        _ITS_CASE.with_only_columns(CaseRow.resolution).scalar_subquery().label("resolution"),
        select(CommunityRow.learnt_at)
        .where(CommunityRow.id == bindparam("community"))
        .scalar_subquery()
        .label("learnt_at"),
    )
    .where(ImageRow.digest == bindparam("digest"))
    .where(_ITS_CASE.where(CaseRow.community_id == bindparam("community")).exists())
    .order_by(ImageRow.id.desc())
    .limit(1)
)


@dataclass(frozen=True)
class Reposts:
    """Looks files up in one transaction. `judges` are the workers' models and their encoders."""

    session: Session
    cipher: Cipher
    in_force: Callable[[int], Community]
    judges: Collection[tuple[str, str]]

    def take_over(
        self, community_id: int, digest: str, sealed_post: bytes, is_reported: bool
    ) -> dict[str, Any] | None:
        """Return the REUSED columns of a file's last copy, or None if it must be judged."""
        asked = {"community": community_id, "digest": digest}
        last = self.session.connection().execute(_LAST_COPY, asked).first()
        if not (last and last.judged_at) or last.purged:
            return None
        columns = {column: getattr(last, column) for column in REUSED}
        found = OUTCOME.validate_json(self.cipher.unseal(last.outcome))
        if not isinstance(found, Assessment):
            return None if is_reported or last.judged_at < now() - UNSCANNED_FOR else columns
        if not self._is_current(community_id, last):
            return None
        if not last.evidence:
            post = Post.model_validate_json(self.cipher.unseal(sealed_post))
            if is_reported or not _still_passes(last, found, self.in_force(community_id), post):
                return None
        return columns | {"judged_at": now()}

    def _is_current(self, community_id: int, last: Row) -> bool:
        """Whether a worker would judge with this same OCR, model, heads and adapter today."""
        model = model_of(last.model_version or "")
        if (model, last.encoders) not in self.judges:
            return False
        edition = edition_of(self.session, self.cipher, community_id)
        return edition.version(model) == last.model_version


def _still_passes(last: Row, found: Outcome, community: Community, post: Post) -> bool:
    """Whether an image that was allowed would be again.

    It has no picture left to show, and no fingerprint by which to find a newer ruling.
    """
    is_outdated = last.resolution or (last.learnt_at and last.learnt_at >= last.judged_at)
    return not (is_outdated or decide(community.policy, found, post).acts)
