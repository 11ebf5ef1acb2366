"""The images that wait for a worker, to be judged or explained, and whose turn it is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from memewarden.moderation.assessment import Assessment, Outcome, Precedent
from memewarden.moderation.explanation import Explanation
from memewarden.moderation.fingerprint import Fingerprint
from memewarden.moderation.policy import Policy
from memewarden.moderation.post import Post
from memewarden.store.cipher import Cipher
from memewarden.store.communities import load_community
from memewarden.store.database import Sessions
from memewarden.store.precedents import seal_fingerprint
from memewarden.store.records import OUTCOME, read_outcome, read_post
from memewarden.store.requests import note_model
from memewarden.store.schema import BacklogRow, CommunityRow, UnexplainedRow, now
from memewarden.store.steps import touch

R = TypeVar("R", BacklogRow, UnexplainedRow)


@dataclass(frozen=True)
class Ticket:
    """An image that has been admitted to the queue, and how often it has failed there."""

    image_id: int
    case_id: str
    failures: int
    community_id: int


@dataclass(frozen=True)
class _Line(ABC, Generic[R]):
    """A table of waiting images. Any of them can be erased while a worker has it."""

    table: ClassVar[type[Any]]

    sessions: Sessions
    cipher: Cipher

    def admit(self, limit: int) -> list[Ticket]:
        """Admit images until `limit` are in, and return all that are in."""
        with self.sessions.begin() as session:
            admitted = select(self.table).filter_by(admitted=True).order_by("image_id")
            rows: list[R] = list(session.scalars(admitted))
            while len(rows) < limit and (row := self._next(session)):
                row.admitted = True
                rows.append(row)
            return [
                Ticket(row.image_id, row.image.case_id, row.failures, row.community_id)
                for row in rows
            ]

    def count_failure(self, ticket: Ticket) -> None:
        """Note that one more job for this image has failed."""
        with self.sessions.begin() as session:
            if row := self._row(session, ticket):
                row.failures += 1

    @abstractmethod
    def _next(self, session: Session) -> R | None:
        """Return the image whose turn it is."""

    def _row(self, session: Session, ticket: Ticket) -> R | None:
        # SQLite gives a deleted image's id to the next one.
        row: R | None = session.get(self.table, ticket.image_id)
        return row if row and row.image.case_id == ticket.case_id else None


class Backlog(_Line[BacklogRow]):
    """Every image that has no outcome yet."""

    table = BacklogRow

    def read(self, ticket: Ticket) -> tuple[bytes, Policy] | None:
        """Return the original, and its community's policy."""
        with self.sessions.begin() as session:
            if not (row := self._row(session, ticket)):
                return None
            policy = load_community(session, row.community_id).policy
            return self.cipher.unseal(row.original), policy

    def finish(
        self,
        ticket: Ticket,
        outcome: Outcome,
        *,
        evidence: bytes | None = None,
        features: bytes | None = None,
        fingerprint: Fingerprint | None = None,
        model_version: str | None = None,
    ) -> None:
        """Record an image's outcome, and delete its original."""
        with self.sessions.begin() as session:
            if row := self._row(session, ticket):
                image = row.image
                image.outcome = self.cipher.seal(OUTCOME.dump_json(outcome))
                # An image that is settled already was ruled on while it waited.
                if not image.settled:
                    image.evidence = self.cipher.seal_if_any(evidence)
                    image.fingerprint = seal_fingerprint(self.cipher, fingerprint)
                image.features = self.cipher.seal_if_any(features)
                image.model_version, image.judged_at = model_version, now()
                if model_version and isinstance(outcome, Assessment) and outcome.unadapted is None:
                    note_model(session, row.community_id, model_version)
                session.delete(row)

    def _next(self, session: Session) -> BacklogRow | None:
        """Return the oldest image of the community whose last turn was longest ago."""
        waiting = select(BacklogRow).filter_by(admitted=False)
        has_waiting = waiting.filter_by(community_id=CommunityRow.id).exists()
        in_turn = select(CommunityRow).order_by(CommunityRow.last_turn, CommunityRow.id)
        community = session.scalar(in_turn.where(has_waiting).limit(1))
        if community is None:
            return None
        community.last_turn = session.scalars(select(func.max(CommunityRow.last_turn))).one() + 1
        oldest = waiting.filter_by(community_id=community.id).order_by(BacklogRow.image_id)
        return session.scalars(oldest.limit(1)).one()


class Unexplained(_Line[UnexplainedRow]):
    """Every image that drew an action and has no keywords yet."""

    table = UnexplainedRow

    def read(
        self, ticket: Ticket
    ) -> tuple[bytes, bytes | None, Policy, Post, Precedent | None] | None:
        """Return the evidence, its features, its community's policy, its post and its precedent."""
        with self.sessions.begin() as session:
            row = self._row(session, ticket)
            if not (row and row.image.evidence):
                return None
            found = read_outcome(self.cipher, row.image)
            return (
                self.cipher.unseal(row.image.evidence),
                self.cipher.unseal_if_any(row.image.features),
                load_community(session, row.community_id).policy,
                read_post(self.cipher, row.image.case),
                found.precedent if isinstance(found, Assessment) else None,
            )

    def finish(
        self, ticket: Ticket, explanation: Explanation | None = None, boxed: bytes | None = None
    ) -> None:
        """Record an image's explanation, or that it will have none."""
        with self.sessions.begin() as session:
            if row := self._row(session, ticket):
                if explanation:
                    row.image.explanation = self.cipher.seal(explanation.model_dump_json().encode())
                    row.image.boxed = self.cipher.seal_if_any(boxed)
                touch(row.image.case)
                session.delete(row)

    def _next(self, session: Session) -> UnexplainedRow | None:
        """Return the oldest image of the community with the fewest, so that a raid waits alone."""
        oldest = func.min(UnexplainedRow.image_id)
        waiting = select(oldest).filter_by(admitted=False).group_by(UnexplainedRow.community_id)
        image_id = session.scalar(waiting.order_by(func.count(), oldest).limit(1))
        return session.get(UnexplainedRow, image_id) if image_id else None
