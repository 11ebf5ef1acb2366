"""The images that wait for a worker, to be judged or explained."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial

from sqlalchemy import BindParameter, bindparam, func, literal, select

from memewarden.moderation.assessment import Assessment, Outcome, Precedent
from memewarden.moderation.explanation import Explanation
from memewarden.moderation.fingerprint import Fingerprint
from memewarden.moderation.policy import Policy
from memewarden.moderation.post import Post
from memewarden.store.communities import load_community
from memewarden.store.lines import Left, Line, Statements, Ticket
from memewarden.store.precedents import seal_fingerprint
from memewarden.store.records import OUTCOME, read_outcome, read_post
from memewarden.store.requests import note_model
from memewarden.store.schema import BacklogRow, ImageRow, UnexplainedRow, now
from memewarden.store.settling import settle_ready, whole_cases
from memewarden.store.steps import touch

# The originals that are read in one transaction, unless one alone is larger.
BYTES_AT_ONCE = 8 * 2**20

_IDS: BindParameter[list[int | str]] = bindparam("ids", expanding=True)
_ORIGINALS = select(BacklogRow.image_id, BacklogRow.original).where(BacklogRow.image_id.in_(_IDS))
_BEHIND = (
    select(UnexplainedRow.community_id)
    .distinct()
    .where(
        select(BacklogRow.image_id)
        .where(~BacklogRow.admitted, BacklogRow.community_id == UnexplainedRow.community_id)
        .exists()
    )
)


@dataclass(frozen=True)
class Judged:
    """What a worker made of an image. One that was given up on has no model's version."""

    outcome: Outcome
    evidence: bytes | None = None
    features: bytes | None = None
    fingerprint: Fingerprint | None = None
    model_version: str | None = None
    encoders: str | None = None


@dataclass(frozen=True)
class Waiting:
    """How many of a community's images wait to be judged, and since when the oldest has."""

    count: int
    since: datetime


class Backlog(Line):
    """Every image that has no outcome yet."""

    sql = Statements(BacklogRow, func.length(BacklogRow.original))

    def admit(self, limit: int, most_bytes: float = math.inf) -> list[Ticket]:
        """Admit images until `limit` are in, or their bytes fill up, and return all that are in."""
        with self.sessions.begin() as session:
            old, new = self._admit(session.connection(), limit, most_bytes)
            self._note_turns(session.connection(), new)
            return old + new

    def read(self, ticket: Ticket) -> tuple[bytes, Policy] | None:
        """Return the original, and its community's policy."""
        return next((job for lot in self.read_all([ticket]) for job in lot.values()), None)

    def read_all(self, tickets: Sequence[Ticket]) -> Iterator[dict[Ticket, tuple[bytes, Policy]]]:
        """Read several, in lots that are small enough to hold in memory."""
        lot: list[Ticket] = []
        for ticket in tickets:
            if lot and sum(each.size for each in lot) + ticket.size > BYTES_AT_ONCE:
                yield self._read(lot)
                lot = []
            lot.append(ticket)
        if lot:
            yield self._read(lot)

    def finish(
        self,
        ticket: Ticket,
        outcome: Outcome,
        *,
        evidence: bytes | None = None,
        features: bytes | None = None,
        fingerprint: Fingerprint | None = None,
        model_version: str | None = None,
        encoders: str | None = None,
    ) -> None:
        """Finish one image, with all of its copies."""
        judged = Judged(outcome, evidence, features, fingerprint, model_version, encoders)
        tickets = [ticket]
        while tickets:
            tickets = self.finish_all(dict.fromkeys(tickets, judged)).heirs

    def finish_all(self, results: Mapping[Ticket, Judged]) -> Left:
        """Record outcomes, delete the originals, and decide the cases that wait for no more."""
        by_file = {ticket.file: judged for ticket, judged in results.items()}
        with self.sessions.begin() as session:
            left = self._leave(session.connection(), list(results))
            cases = whole_cases(session, [each.case_id for each in left.tickets])
            images = {image.id: image for case in cases for image in case.images}
            unadapted = set()
            for ticket in left.tickets:
                judged = by_file[ticket.file]
                self._record(images[ticket.image_id], judged)
                if isinstance(judged.outcome, Assessment) and judged.outcome.unadapted is None:
                    unadapted.add((ticket.community_id, judged.model_version))
            settle_ready(session, self.cipher, cases, cache(partial(load_community, session)))
            for community_id, version in unadapted:
                if version:
                    note_model(session, community_id, version)
        return left

    def waiting(self) -> dict[int, Waiting]:
        """Return what waits in each community that has anything waiting, by its id."""
        oldest = func.min(BacklogRow.image_id).label("image_id")
        lines = select(oldest, func.count().label("images")).group_by(BacklogRow.community_id)
        heads = lines.subquery()
        figures = select(BacklogRow.community_id, heads.c.images, BacklogRow.queued_at)
        with self.sessions.begin() as session:
            rows = session.execute(figures.join(heads, heads.c.image_id == BacklogRow.image_id))
            return {community: Waiting(count, since or now()) for community, count, since in rows}

    def depth(self) -> tuple[int, datetime | None]:
        """Return how many images wait in all, and since when the oldest has."""
        lines = self.waiting().values()
        return sum(each.count for each in lines), min((each.since for each in lines), default=None)

    def _read(self, lot: list[Ticket]) -> dict[Ticket, tuple[bytes, Policy]]:
        with self.sessions.begin() as session:
            database, community = session.connection(), cache(partial(load_community, session))
            tickets = {each.image_id: each for each in self._standing(database, lot)}
            originals = dict(database.execute(_ORIGINALS, {"ids": list(tickets)}).all())
            return {
                ticket: (
                    self.cipher.unseal(originals.pop(key)),
                    community(ticket.community_id).policy,
                )
                for key, ticket in tickets.items()
            }

    def _record(self, image: ImageRow, judged: Judged) -> None:
        image.outcome = self.cipher.seal(OUTCOME.dump_json(judged.outcome))
        # An image that is settled already was ruled on while it waited.
        if not image.settled:
            image.evidence = self.cipher.seal_if_any(judged.evidence)
            image.fingerprint = seal_fingerprint(self.cipher, judged.fingerprint)
        image.features = self.cipher.seal_if_any(judged.features)
        image.model_version, image.encoders = judged.model_version, judged.encoders
        image.judged_at = now()


class Unexplained(Line):
    """Every image that drew an action and has no keywords yet."""

    sql = Statements(UnexplainedRow, literal(0))

    def admit(self, limit: int) -> list[Ticket]:
        """Admit images until `limit` are in, and return all that are in.

        A community whose images still wait for their turn to be judged gets none.
        """
        with self.sessions.begin() as session:
            database = session.connection()
            old, new = self._admit(database, limit, math.inf, database.scalars(_BEHIND).all())
            self._note_turns(database, new)
            return old + new

    def read(
        self, ticket: Ticket
    ) -> tuple[bytes, bytes | None, Policy, Post, Precedent | None] | None:
        """Return the evidence, its features, its community's policy, its post and its precedent."""
        with self.sessions.begin() as session:
            if not self._standing(session.connection(), [ticket]):
                return None
            image = session.get_one(ImageRow, ticket.image_id)
            if not image.evidence:
                return None
            found = read_outcome(self.cipher, image)
            return (
                self.cipher.unseal(image.evidence),
                self.cipher.unseal_if_any(image.features),
                load_community(session, ticket.community_id).policy,
                read_post(self.cipher, image.case),
                found.precedent if isinstance(found, Assessment) else None,
            )

    def finish(
        self, ticket: Ticket, explanation: Explanation | None = None, boxed: bytes | None = None
    ) -> Left:
        """Record the explanation of an image and its copies, or that they will have none."""
        with self.sessions.begin() as session:
            left = self._leave(session.connection(), [ticket])
            leaving = {each.image_id for each in left.tickets}
            for case in whole_cases(session, [each.case_id for each in left.tickets]):
                for image in case.images:
                    if explanation and image.id in leaving:
                        image.explanation = self.cipher.seal(explanation.model_dump_json().encode())
                        # The cap on evidence may have taken its picture meanwhile.
                        image.boxed = image.evidence and self.cipher.seal_if_any(boxed)
                touch(case)
        return left
