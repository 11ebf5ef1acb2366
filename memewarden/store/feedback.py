"""Rulings as something to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select, update
from sqlalchemy.orm import Session, undefer

from memewarden.errors import Refused
from memewarden.moderation.assessment import Assessment, Precedent
from memewarden.moderation.community import Community
from memewarden.moderation.fingerprint import Fingerprint, families
from memewarden.moderation.learning import Course, Learnt, Report, Specimen, base_of
from memewarden.moderation.policy import Policy
from memewarden.moderation.review import Labels
from memewarden.store.cipher import Cipher
from memewarden.store.communities import load_community
from memewarden.store.database import Sessions, scrub
from memewarden.store.precedents import find_precedent, read_fingerprint
from memewarden.store.records import read_outcome
from memewarden.store.requests import delete_rulings, request_training
from memewarden.store.schema import CaseRow, CommunityRow, ImageRow, RulingRow, VersionRow, now
from memewarden.store.versions import (
    Version,
    add_version,
    edition_of,
    live_version,
    shared_version,
    sharing,
)

# A job takes the newest of each, which bounds its size and its time.
MOST_RULINGS, MOST_UNRULED = 2000, 1000


@dataclass(frozen=True)
class Request:
    """A community that is to be trained on the rulings that it had at one moment."""

    community_id: int
    as_of: datetime


@dataclass(frozen=True)
class Pool:
    """The rulings of the communities that share, and the installation's live version."""

    as_of: datetime
    policies: dict[str, Policy]
    specimens: list[Specimen]
    live: int | None
    live_base: str | None


@dataclass(frozen=True)
class Feedback:
    """Unless it `may_train`, it keeps no picture with a ruling, and hands out only scores."""

    sessions: Sessions
    cipher: Cipher
    may_train: bool

    def precedent(
        self,
        community: Community,
        digest: str | None,
        fingerprint: Fingerprint | None,
        found: Assessment | None = None,
    ) -> Precedent | None:
        """Return the ruling that applies to an image."""
        with self.sessions.begin() as session:
            return find_precedent(session, self.cipher, community.id, digest, fingerprint, found)

    def keep_examples(self) -> None:
        """Copy each ruled image, its text and its features, so that they outlive its case."""
        its_image = (ImageRow.case_id == RulingRow.case_id) & (
            ImageRow.position == RulingRow.position
        )
        bare = select(RulingRow, ImageRow).join(ImageRow, its_image)
        copyable = bare.where(RulingRow.text.is_(None), ImageRow.evidence.is_not(None))
        with self.sessions.begin() as session:
            for ruling, image in session.execute(copyable).all() if self.may_train else ():
                if isinstance(found := read_outcome(self.cipher, image), Assessment):
                    ruling.evidence, ruling.features = image.evidence, image.features
                    ruling.text = self.cipher.seal(found.text.encode())

    def request(self, community: Community) -> None:
        """Have a community trained now, and its moderators told whatever comes of it."""
        with self.sessions.begin() as session:
            request_training(session.get_one(CommunityRow, community.id), asked=True)

    def next_request(self) -> Request | None:
        """Return the request that has waited longest."""
        as_of = CommunityRow.train_as_of
        waiting = select(CommunityRow).where(as_of.is_not(None)).order_by(as_of)
        with self.sessions.begin() as session:
            row = session.scalar(waiting.limit(1))
            return Request(row.id, row.train_as_of) if row and row.train_as_of else None

    def course(self, request: Request) -> Course:
        """Return what a worker needs to train a community."""
        self.keep_examples()
        owner = request.community_id
        with self.sessions.begin() as session:
            policy = load_community(session, owner).policy
            edition = edition_of(session, self.cipher, owner)
            live = live_version(session, owner)
            drafts = self._drafts(session, owner, request.as_of, live.as_of if live else None)
        specimens = _in_families(drafts)
        return Course(policy=policy, edition=edition, may_train=self.may_train, specimens=specimens)

    def finish(self, request: Request, learnt: Learnt) -> Version | None:
        """Record what a job learnt, unless the request has been superseded."""
        with self.sessions.begin() as session:
            community = session.get(CommunityRow, request.community_id)
            if not (community and community.train_as_of == request.as_of):
                return None
            if learnt.stale:
                stale = update(RulingRow).where(RulingRow.id.in_(learnt.stale))
                session.execute(stale.filter_by(community_id=community.id).values(features=None))
                return None
            row = VersionRow(community=community, base=learnt.base, as_of=request.as_of)
            row.untold = community.training_asked or not learnt.report.objection
            community.train_as_of, community.training_asked = None, False
            weights = learnt.adaptation.weights if learnt.adaptation else None
            return add_version(session, self.cipher, row, learnt.report, weights)

    def unencoded(self, community_id: int) -> int | None:
        """Return a ruling whose features must be computed again from its copy."""
        copied = select(RulingRow.id).where(RulingRow.evidence.is_not(None))
        with self.sessions.begin() as session:
            lacking = copied.filter_by(community_id=community_id, features=None).limit(1)
            return session.scalar(lacking) if self.may_train else None

    def copy_of(self, ruling_id: int) -> bytes | None:
        """Return a ruling's reduced copy."""
        with self.sessions.begin() as session:
            sealed = session.scalar(select(RulingRow.evidence).filter_by(id=ruling_id))
            return self.cipher.unseal_if_any(sealed)

    def set_features(self, ruling_id: int, features: bytes | None) -> None:
        """Record a ruling's new features. With none, its copy is of no more use."""
        with self.sessions.begin() as session:
            if (ruling := session.get(RulingRow, ruling_id)) and ruling.evidence:
                ruling.features = self.cipher.seal_if_any(features)
                ruling.evidence = ruling.evidence if features else None

    def withdraw(self, community: Community, moderator: str | None) -> int:
        """Delete one moderator's rulings, or everyone's, and what was learnt. Return how many."""
        whose = {} if moderator is None else {"moderator_id": moderator}
        with self.sessions.begin() as session:
            count = delete_rulings(session, community.id, **whose)
        scrub(self.sessions)
        return count

    def pool(self) -> Pool:
        """Return all that the installation's heads may learn from."""
        self.keep_examples()
        as_of, drafts = now(), []
        with self.sessions.begin() as session:
            sharers, live = sharing(session), shared_version(session, None)
            for name, owner in sharers.items():
                seen = live.as_of if live and name in live.sources else None
                drafts += self._drafts(session, owner, as_of, seen)
            policies = {name: load_community(session, one).policy for name, one in sharers.items()}
            number, base = (live.id, live.base) if live else (None, None)
        return Pool(as_of, policies, _in_families(drafts), number, base)

    def finish_pool(self, pool: Pool, base: str, report: Report, weights: bytes | None) -> Version:
        """Record heads that were retrained, or raise Refused if a ruling went meanwhile."""
        used = {specimen.ruling for specimen in pool.specimens if specimen.ruling}
        with self.sessions.begin() as session:
            standing = select(RulingRow.id).where(RulingRow.ruled_at <= pool.as_of)
            if not used <= set(session.scalars(standing)):
                raise Refused("A ruling was changed or withdrawn meanwhile. Please retrain again.")
            row = VersionRow(base=base, as_of=pool.as_of, sources=list(pool.policies))
            return add_version(session, self.cipher, row, report, weights)

    def _drafts(
        self, session: Session, owner: int, as_of: datetime, seen_until: datetime | None
    ) -> list["_Draft"]:
        """A community's rulings, then the images that it allowed, each as a family of its own."""

        def specimen(row: RulingRow | ImageRow, at: datetime | None, **known: object) -> Specimen:
            return Specimen.model_validate(
                known
                | {
                    "features": self.cipher.unseal_if_any(row.features) if self.may_train else None,
                    "family": 0,
                    "held_back": not (seen_until and at and at <= seen_until),
                }
            )

        rulings = (
            select(RulingRow)
            .filter_by(community_id=owner)
            .where(RulingRow.ruled_at <= as_of, RulingRow.found.is_not(None))
            .options(undefer(RulingRow.features), undefer(RulingRow.fingerprint))
            .order_by(RulingRow.ruled_at.desc())
        )
        allowed = (
            select(ImageRow)
            .join(CaseRow)
            .filter_by(community_id=owner, flagged=False, resolution=None)
            .where(ImageRow.judged_at <= as_of, ImageRow.features.is_not(None))
            .options(undefer(ImageRow.features))
            .order_by(ImageRow.id.desc())
        )
        if self.may_train:
            rulings = rulings.where(RulingRow.features.is_not(None))
        drafts = []
        for row in session.scalars(rulings.limit(MOST_RULINGS)):
            scores = Assessment.model_validate_json(self.cipher.unseal(row.found or b""))
            known = {"labels": Labels.model_validate(row), "found": scores, "base": row.base}
            ruled = specimen(row, row.ruled_at, ruling=row.id, **known)
            drafts.append((ruled, row.digest, read_fingerprint(self.cipher, row.fingerprint)))
        for image in session.scalars(allowed.limit(MOST_UNRULED)):
            found, base = read_outcome(self.cipher, image), base_of(image.model_version or "")
            if isinstance(found, Assessment) and not found.precedent:
                known = {"labels": Labels(hate=False), "found": found.bare(), "base": base}
                drafts.append(
                    (specimen(image, image.judged_at, ruling=None, **known), image.digest, None)
                )
        return drafts


_Draft = tuple[Specimen, str | None, Fingerprint | None]


def _in_families(drafts: Sequence[_Draft]) -> list[Specimen]:
    """Number the families. An allowed copy of an image that was ruled on is left out."""
    numbers = families([(digest, fingerprint) for _, digest, fingerprint in drafts])
    pairs = [(specimen, number) for (specimen, *_), number in zip(drafts, numbers, strict=True)]
    ruled = {number for specimen, number in pairs if specimen.ruling}
    kept = [(one, number) for one, number in pairs if one.ruling or number not in ruled]
    seen = {number for specimen, number in kept if not specimen.held_back}
    return [
        specimen.model_copy(update={"family": number, "held_back": number not in seen})
        for specimen, number in kept
    ]
