"""Fold a burst of flagged posts into one raid, so that moderators get one summary."""

import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import select, update
from sqlalchemy.orm import Session, selectinload

from memewarden.moderation.assessment import Assessment
from memewarden.moderation.case import StepState
from memewarden.moderation.decision import SECOND_OPINION_RULE
from memewarden.moderation.policy import Action
from memewarden.moderation.post import Post
from memewarden.store.cipher import Cipher
from memewarden.store.database import Sessions
from memewarden.store.records import read_outcome, read_post
from memewarden.store.reviews import give_own_card
from memewarden.store.schema import CaseRow, RaidRow
from memewarden.store.steps import state_of, step_of

POSTS_IN_A_RAID = 5
STARTS_WITHIN = timedelta(minutes=1)
ENDS_AFTER = timedelta(minutes=5)


@dataclass(frozen=True)
class RaidPost:
    """One case of a raid. `flagged_at` is when it was last put before the moderators."""

    case_id: str
    number: int | None
    post: Post
    rule: str | None
    resolved: bool
    removed: bool
    folded: bool
    scanned: bool
    flagged_at: datetime


@dataclass(frozen=True)
class Raid:
    """A raid. `reference` is the platform's id for its summary."""

    id: str
    started_at: datetime
    reference: str | None
    posts: tuple[RaidPost, ...]


@dataclass(frozen=True)
class Raids:
    """The raids that still have cases."""

    sessions: Sessions
    cipher: Cipher

    def fold(self, case_id: str) -> bool:
        """Return whether a raid's summary stands in for a case's card, deciding that only once."""
        with self.sessions.begin() as session:
            case = session.get(CaseRow, case_id)
            if case and case.folded is None:
                is_apart = case.late or case.reported_by or case.rule == SECOND_OPINION_RULE
                raid = None if is_apart else _raid_for(session, case)
                case.folded = raid is not None
                if raid:
                    raid.cases.append(case)
                    raid.last_post_at = max(raid.last_post_at, case.created_at)
            return bool(case and case.folded)

    def to_summarise(self, case_id: str) -> Raid | None:
        """Return the raid that a case is part of, unless its summary can wait.

        Platforms allow few edits, so those are left to the last case that is in hand.
        """
        with self.sessions.begin() as session:
            raid = session.scalar(select(RaidRow).join(CaseRow).where(CaseRow.id == case_id))
            if raid is None:
                return None
            in_hand = select(CaseRow.id).filter_by(raid_id=raid.id, state="acting", postponements=0)
            if raid.reference and session.scalar(in_hand.where(CaseRow.id != case_id).limit(1)):
                return None
            raid_id = raid.id
        return self.get(raid_id)

    def get(self, raid_id: str) -> Raid | None:
        """Return a raid, unless it has expired."""
        whole = selectinload(RaidRow.cases).options(
            selectinload(CaseRow.actions), selectinload(CaseRow.images)
        )
        with self.sessions.begin() as session:
            if not (raid := session.get(RaidRow, raid_id, options=[whole])):
                return None
            return Raid(
                raid.id, raid.started_at, raid.reference, tuple(map(self._post, raid.cases))
            )

    def set_reference(self, raid_id: str, reference: str) -> None:
        """Record where a raid's summary is."""
        with self.sessions.begin() as session:
            session.execute(update(RaidRow).filter_by(id=raid_id).values(reference=reference))

    def unfold(self, raid_id: str) -> int:
        """Order a card for each of a raid's cases that has none, and return how many those are."""
        with self.sessions.begin() as session:
            cases = session.scalars(select(CaseRow).filter_by(raid_id=raid_id, folded=True)).all()
            for case in cases:
                give_own_card(case)
            return len(cases)

    def _post(self, case: CaseRow) -> RaidPost:
        flag = step_of(case, Action.FLAG)
        outcome = read_outcome(self.cipher, case.images[case.deciding_position or 0])
        return RaidPost(
            case_id=case.id,
            number=case.number,
            post=read_post(self.cipher, case),
            rule=case.rule,
            resolved=bool(case.resolution),
            removed=state_of(case, Action.REMOVE) == StepState.DONE,
            folded=bool(case.folded),
            scanned=isinstance(outcome, Assessment),
            flagged_at=max(filter(None, [case.decided_at, flag.first_tried_at if flag else None])),
        )


def _raid_for(session: Session, case: CaseRow) -> RaidRow | None:
    """Return the raid that is going on, or a new one if this case completes a burst."""
    raids = select(RaidRow).filter_by(community_id=case.community_id)
    if raid := session.scalar(raids.where(RaidRow.last_post_at > case.created_at - ENDS_AFTER)):
        return raid
    carded = select(CaseRow).filter_by(
        community_id=case.community_id, flagged=True, folded=False, raid_id=None
    )
    live = carded.filter_by(late=False, reported_by=None).where(CaseRow.rule != SECOND_OPINION_RULE)
    near = CaseRow.created_at.between(
        case.created_at - STARTS_WITHIN, case.created_at + STARTS_WITHIN
    )
    burst = list(session.scalars(live.where(near)))
    if len(burst) + 1 < POSTS_IN_A_RAID:
        return None
    raid = RaidRow(id=secrets.token_hex(10), community_id=case.community_id, cases=burst)
    raid.last_post_at = case.created_at
    session.add(raid)
    return raid
