"""Open cases, decide them, and look them up."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session, selectinload

from memewarden.moderation.assessment import Assessment, NotScanned
from memewarden.moderation.case import Case, FollowUp, StepState
from memewarden.moderation.community import Community
from memewarden.moderation.decision import decide
from memewarden.moderation.post import Post
from memewarden.moderation.review import Resolution
from memewarden.moderation.trial import PastPost
from memewarden.store.cipher import Cipher
from memewarden.store.database import Sessions
from memewarden.store.records import OUTCOME, read_case, read_outcome, read_post
from memewarden.store.schema import ActionRow, BacklogRow, CaseRow, CommunityRow, ImageRow, now
from memewarden.store.settling import settle

# Emoji and raids repeat one file. Short, so that a new model soon has its say.
REUSE_FOR = timedelta(hours=1)
_REUSED = (
    "outcome",
    "evidence",
    "features",
    "fingerprint",
    "explanation",
    "boxed",
    "model_version",
    "judged_at",
)
_WITHDRAWAL = (FollowUp.RELEASE, FollowUp.ACQUIT)


@dataclass(frozen=True)
class NewImage:
    """An image as it was downloaded, or the reason why it was not."""

    external_id: str
    name: str
    content: bytes | NotScanned


@dataclass(frozen=True)
class Cases:
    """Every case that has not expired."""

    sessions: Sessions
    cipher: Cipher

    def known_images(self, community: Community, post_id: str) -> set[str]:
        """Return the platform's ids of the images that a post's case has already."""
        ids = select(ImageRow.external_id).join(CaseRow)
        with self.sessions.begin() as session:
            return set(session.scalars(ids.filter_by(community_id=community.id, post_id=post_id)))

    def open(
        self,
        community: Community,
        post: Post,
        images: Sequence[NewImage],
        *,
        reported_by: str | None = None,
    ) -> str:
        """Save a post as one case, put its new images in the backlog, and return the case's id.

        A reported post is flagged whatever its score, and is judged afresh if it had passed.
        """
        keys = {"community_id": community.id, "post_id": post.id}
        with self.sessions.begin() as session:
            if reported_by:
                session.execute(delete(CaseRow).filter_by(**keys, number=None))
            case = session.scalar(select(CaseRow).filter_by(**keys))
            if case is None:
                # A random id is never reused as a job id or a nonce, even by a new database.
                case = CaseRow(id=secrets.token_hex(10), author_id=post.author, **keys)
                case.post = self.cipher.seal(post.model_dump_json().encode())
                case.late, case.reported_by = False, reported_by
                session.add(case)
                session.get_one(CommunityRow, community.id).posts_scanned += 1
            for image in images:
                if all(row.external_id != image.external_id for row in case.images):
                    self._add_image(session, community, post, case, image)
            return case.id

    def settle(self) -> None:
        """Decide the cases that have new images, once all of those are judged."""
        undecided = select(CaseRow.id).filter_by(state="open")
        edited = select(ImageRow.case_id).filter_by(settled=False)
        unjudged = CaseRow.images.any(ImageRow.outcome.is_(None))
        # A new verdict can replace a case's steps, so a withdrawal is carried out first.
        withdrawing = CaseRow.actions.any(
            ActionRow.action.in_(_WITHDRAWAL) & (ActionRow.state == StepState.PENDING)
        )
        new = CaseRow.id.in_(undecided.union(edited))
        ready = select(CaseRow).where(new, ~unjudged, ~withdrawing)
        with self.sessions.begin() as session:
            for case in session.scalars(ready.order_by(CaseRow.created_at)).all():
                settle(session, self.cipher, case)

    def get(self, case_id: str) -> Case | None:
        """Return a case, unless it is undecided or gone."""
        with self.sessions.begin() as session:
            case = session.get(CaseRow, case_id)
            return read_case(session, self.cipher, case) if case and case.decided_at else None

    def find(self, community: Community, **key: str | int) -> str | None:
        """Return the id of a community's case, decided or not, by `post_id`, `number` or `id`."""
        with self.sessions.begin() as session:
            return session.scalar(select(CaseRow.id).filter_by(community_id=community.id, **key))

    def recent(self, community: Community, limit: int) -> list[PastPost]:
        """Return a community's newest decided cases."""
        decided = (
            select(CaseRow).filter_by(community_id=community.id).where(CaseRow.state != "open")
        )
        newest = decided.order_by(CaseRow.created_at.desc()).limit(limit)
        with self.sessions.begin() as session:
            return [
                PastPost(
                    read_post(self.cipher, case),
                    [read_outcome(self.cipher, image) for image in case.images],
                    Resolution(case.resolution) if case.resolution else None,
                )
                for case in session.scalars(newest.options(selectinload(CaseRow.images)))
            ]

    def _add_image(
        self, session: Session, community: Community, post: Post, case: CaseRow, image: NewImage
    ) -> None:
        name = self.cipher.seal(image.name.encode())
        row = ImageRow(position=len(case.images), external_id=image.external_id, name=name)
        case.images.append(row)
        case.late |= post.late
        if isinstance(image.content, NotScanned):
            row.outcome = self.cipher.seal(OUTCOME.dump_json(image.content))
            return
        row.digest = hashlib.sha256(image.content).hexdigest()
        twin = _judged_twin(session, community, row.digest)
        # A twin that was allowed has no picture left to show.
        if twin and (twin.evidence or not self._would_act(community, post, case, twin)):
            for column in _REUSED:
                setattr(row, column, getattr(twin, column))
        else:
            original = self.cipher.seal(image.content)
            session.add(BacklogRow(image=row, community_id=community.id, original=original))

    def _would_act(self, community: Community, post: Post, case: CaseRow, image: ImageRow) -> bool:
        found = read_outcome(self.cipher, image)
        # Without its fingerprint, the ruling that allowed it could not be found again.
        was_excused = isinstance(found, Assessment) and found.precedent
        return bool(
            case.reported_by or was_excused or decide(community.policy, found, post).actions
        )


def _judged_twin(session: Session, community: Community, digest: str) -> ImageRow | None:
    same = select(ImageRow).filter_by(digest=digest, purged=False)
    since = now() - REUSE_FOR
    since = max(since, session.get_one(CommunityRow, community.id).learnt_at or since)
    fresh = same.where(ImageRow.judged_at > since, ImageRow.model_version.is_not(None))
    here = fresh.join(CaseRow).filter_by(community_id=community.id)
    return session.scalar(here.order_by(ImageRow.id.desc()).limit(1))
