"""Give an exact repost what was found in the last copy of its file, in the same community."""

from collections.abc import Callable, Collection
from datetime import timedelta

from sqlalchemy import Row, bindparam, select
from sqlalchemy.orm import Session

from memewarden.moderation.assessment import Assessment, Outcome
from memewarden.moderation.community import Community
from memewarden.moderation.decision import decide
from memewarden.moderation.learning import model_of
from memewarden.moderation.post import Post
from memewarden.store.cipher import Cipher
from memewarden.store.records import OUTCOME, read_post
from memewarden.store.schema import CaseRow, CommunityRow, ImageRow, now
from memewarden.store.versions import edition_of

# What kept a file from being scanned may pass. Until then, reposting it kills no more workers.
UNSCANNED_FOR = timedelta(hours=1)

_REUSED = ("outcome", "evidence", "features", "fingerprint", "explanation", "boxed")
# Given a join, SQLite might begin with all of the community's cases.
_ITS_CASE = select(CaseRow.id).where(CaseRow.id == ImageRow.case_id)
_LAST_COPY = (
    select(*(getattr(ImageRow, column) for column in _REUSED))
    .add_columns(
        ImageRow.model_version,
        ImageRow.judged_at,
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


def reuse(
    session: Session,
    cipher: Cipher,
    image: ImageRow,
    in_force: Callable[[int], Community],
    models: Collection[str],
) -> bool:
    """Fill an image in from its last copy, or return False if it must be judged.

    `models` are those that the workers hold, if that is known.
    """
    asked = {"community": image.case.community_id, "digest": image.digest}
    last = session.connection().execute(_LAST_COPY, asked).first()
    if not (last and last.judged_at) or last.purged:
        return False
    community, reported = in_force(image.case.community_id), image.case.reported_by
    found = OUTCOME.validate_json(cipher.unseal(last.outcome))
    if isinstance(found, Assessment):
        if not _is_current(session, cipher, community, last.model_version, models):
            return False
        post = read_post(cipher, image.case)
        if not last.evidence and (reported or not _still_passes(last, found, community, post)):
            return False
    elif reported or last.judged_at < now() - UNSCANNED_FOR:
        return False
    for column in _REUSED:
        setattr(image, column, getattr(last, column))
    image.model_version = last.model_version
    image.judged_at = now() if isinstance(found, Assessment) else last.judged_at
    return True


def _is_current(
    session: Session,
    cipher: Cipher,
    community: Community,
    version: str | None,
    models: Collection[str],
) -> bool:
    """Whether a worker would judge with this same model, heads and adapter today."""
    if not version or (models and model_of(version) not in models):
        return False
    return edition_of(session, cipher, community.id).version(model_of(version)) == version


def _still_passes(last: Row, found: Outcome, community: Community, post: Post) -> bool:
    """Whether an image that was allowed would be again.

    It has no picture left to show, and no fingerprint by which to find a newer ruling.
    """
    is_outdated = last.resolution or (last.learnt_at and last.learnt_at >= last.judged_at)
    return not (is_outdated or decide(community.policy, found, post).acts)
