"""Delete what must not be kept: by age, and on request."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import ColumnElement, delete, or_, select, tuple_, update
from sqlalchemy.orm import Session

from memewarden.moderation.assessment import Assessment, NotScanned
from memewarden.moderation.community import Community
from memewarden.moderation.review import ERASED
from memewarden.store.audit import Deed, expire_events, forget_actor, record
from memewarden.store.cipher import Cipher
from memewarden.store.database import Sessions, scrub
from memewarden.store.passes import expire_passes, forget_holder
from memewarden.store.precedents import forget_image
from memewarden.store.records import OUTCOME, read_outcome
from memewarden.store.requests import delete_rulings
from memewarden.store.reviews import reviewable, take_down
from memewarden.store.schema import (
    BacklogRow,
    CaseRow,
    CommunityRow,
    CursorRow,
    ImageRow,
    PolicyRow,
    RaidRow,
    RetiredCardRow,
    RulingRow,
    UnexplainedRow,
    now,
)
from memewarden.store.steps import retire_card, touch
from memewarden.store.versions import withdraw_versions

KEEP_AFTER_LEAVING = timedelta(days=7)
CASES_AT_ONCE = 500


@dataclass(frozen=True)
class Privacy:
    """What goes from the database goes from its cards and from Redis too, moments later."""

    sessions: Sessions
    cipher: Cipher

    def expire(
        self, *, allowed: timedelta, flagged: timedelta, platform: str | None = None
    ) -> bool:
        """Delete cases past these ages, and communities long left. Undecided counts as flagged.

        Returns whether more may be left: a long transaction would hold up every other.
        """
        opened = CaseRow.created_at
        expired = or_(
            CaseRow.flagged.is_(False) & (opened < now() - allowed),
            (CaseRow.flagged.is_(True) | CaseRow.flagged.is_(None)) & (opened < now() - flagged),
        )
        if platform:
            expired &= CaseRow.community_id.in_(
                select(CommunityRow.id).filter_by(platform=platform)
            )
        left = CommunityRow.left_at < now() - KEEP_AFTER_LEAVING
        keys = select(CommunityRow.platform, CommunityRow.external_id).where(left)
        with self._deleting() as session:
            batch = session.scalars(select(CaseRow.id).where(expired).limit(CASES_AT_ONCE)).all()
            _delete_cases(session, CaseRow.id.in_(batch), "has expired")
            expire_events(session, flagged)
            expire_passes(session)
            cursor_key = tuple_(CursorRow.platform, CursorRow.community)
            session.execute(delete(CursorRow).where(cursor_key.in_(keys)))
            for community in session.scalars(select(CommunityRow).where(left)).all():
                withdraw_versions(session, community)
            session.execute(delete(CommunityRow).where(left))
        return len(batch) == CASES_AT_ONCE

    def erase_member(self, community: Community, member: str, *, by: str | None = None) -> int:
        """Delete a member's cases and their rulings, and their name as a moderator.

        Returns the number of cases.
        """
        own = (CaseRow.community_id == community.id) & (CaseRow.author_id == member)
        here = {"community_id": community.id}
        with self._deleting() as session:
            delete_rulings(session, community.id, author_id=member)
            count = _delete_cases(session, own, "was erased")
            rulings = update(RulingRow).filter_by(**here, moderator_id=member)
            session.execute(rulings.values(moderator_id=ERASED))
            session.execute(
                update(PolicyRow).filter_by(**here, set_by=member).values(set_by=ERASED)
            )
            record(session, community.id, by, Deed.ERASE)
            forget_actor(session, community.id, member)
            forget_holder(session, community.id, member)
            for column in ("resolved_by", "reported_by"):
                for case in session.scalars(select(CaseRow).filter_by(**here, **{column: member})):
                    setattr(case, column, ERASED)
                    touch(case)
            return count

    def erase_post(self, community: Community, post_id: str) -> None:
        """Delete a post's case. A ruling on it keeps its labels, but not whose post it was."""
        own = (CaseRow.community_id == community.id) & (CaseRow.post_id == post_id)
        rulings = select(RulingRow).filter_by(community_id=community.id, post_id=post_id)
        with self._deleting() as session:
            for ruling in session.scalars(rulings).all():
                ruling.author_id, ruling.post_id = ERASED, None
                forget_image(session, ruling)
            _delete_cases(session, own, "was erased")

    def posts_held(self, platform: str) -> list[tuple[str, str]]:
        """Return the community and the id of each post that has not passed, or has a ruling."""
        posts = select(CommunityRow.external_id, CaseRow.post_id).join(CaseRow.community)
        held = posts.filter_by(platform=platform).where(CaseRow.flagged.is_not(False))
        outliving = (
            select(CommunityRow.external_id, RulingRow.post_id)
            .join(CommunityRow, CommunityRow.id == RulingRow.community_id)
            .filter_by(platform=platform)
            .where(RulingRow.case_id.is_(None), RulingRow.post_id.is_not(None))
        )
        with self.sessions.begin() as session:
            rows = [
                *session.execute(outliving),
                *session.execute(held.order_by(CaseRow.created_at)),
            ]
            return [(community, post_id) for community, post_id in rows]

    def purge(self, case_id: str, moderator: str) -> None:
        """Remove a post, and destroy every copy of its images, or raise Refused.

        Other cases of the community lose their copies too, of those that drew an action.
        """
        with self._deleting() as session:
            case = reviewable(session, case_id, moderator)
            deciding = case.images[case.deciding_position or 0]
            digests = {each.digest for each in case.images if each.evidence or each is deciding}
            twins = select(ImageRow).where(ImageRow.digest.in_(digests - {None}))
            here = twins.join(CaseRow).filter_by(community_id=case.community_id)
            for image in {*case.images, *session.scalars(here)}:
                self._destroy(session, image)
            on_them = RulingRow.digest.in_(digests - {None}) | (RulingRow.case_id == case.id)
            rulings = select(RulingRow).filter_by(community_id=case.community_id).where(on_them)
            for ruling in session.scalars(rulings).all():
                forget_image(session, ruling)
            take_down(case)
            record(session, case, moderator, Deed.PURGE)

    def _destroy(self, session: Session, image: ImageRow) -> None:
        found = read_outcome(self.cipher, image)
        wordless = (
            found.model_copy(update={"text": ""})
            if isinstance(found, Assessment)
            else NotScanned(reason="a moderator purged it")
        )
        image.outcome = self.cipher.seal(OUTCOME.dump_json(wordless))
        image.name = self.cipher.seal(b"")
        image.evidence = image.boxed = image.features = image.explanation = None
        image.fingerprint = None
        image.purged = True
        for table in (BacklogRow, UnexplainedRow):
            session.execute(delete(table).filter_by(image_id=image.id))
        touch(image.case)

    @contextmanager
    def _deleting(self) -> Iterator[Session]:
        with self.sessions.begin() as session:
            yield session
        scrub(self.sessions)


def _delete_cases(session: Session, which: ColumnElement[bool], fate: str) -> int:
    """Delete cases, retire their cards, and bring the summaries of their raids up to date."""
    flagged = session.scalars(select(CaseRow).where(which).filter_by(flagged=True)).all()
    raid_ids = {case.raid_id for case in flagged if case.raid_id}
    for case in flagged:
        retire_card(session, case, fate)
    count = len(session.scalars(delete(CaseRow).where(which).returning(CaseRow.id)).all())
    for raid in session.scalars(select(RaidRow).where(RaidRow.id.in_(raid_ids))).all():
        if raid.cases:
            touch(raid.cases[0])
            continue
        if raid.reference:
            words = {"reference": raid.reference, "epitaph": f"The summary of a raid {fate}."}
            session.add(RetiredCardRow(community_id=raid.community_id, **words))
        session.delete(raid)
    return count
