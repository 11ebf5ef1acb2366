"""The record of what was done about each case, and of what is still due."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import bindparam, delete, select, update
from sqlalchemy.orm import Session

from memewarden.moderation.case import Case, FollowUp, Step, StepState, Task
from memewarden.moderation.policy import Action
from memewarden.store.audit import record
from memewarden.store.communities import load_community
from memewarden.store.database import Sessions
from memewarden.store.schema import ActionRow, CaseRow, CommunityRow, RetiredCardRow, now
from memewarden.store.steps import (
    CAPPED,
    IN_SHADOW,
    call_off,
    ensure,
    removals_this_hour,
    state_of,
    step_of,
)

LONGEST_WAIT_SECONDS = 900

# Built once, since the dispatcher asks after every step.
_HERE = (CommunityRow.platform == bindparam("platform")) & CommunityRow.left_at.is_(None)
_PENDING = ActionRow.state == StepState.PENDING
_REMOVES = CaseRow.actions.any(_PENDING & (ActionRow.action == Action.REMOVE))
_FIRST = (
    select(CaseRow.id)
    .filter_by(state="acting", community_id=CommunityRow.id)
    .where(CaseRow.due_at <= bindparam("now"))
    .order_by(_REMOVES.desc(), CaseRow.actions.any(_PENDING).desc(), CaseRow.due_at)
    .limit(1)
)
_DUE = select(CommunityRow.id, _FIRST.scalar_subquery()).where(_HERE)
_RETIRED = (
    select(RetiredCardRow)
    .join(CommunityRow)
    .where(_HERE, RetiredCardRow.due_at <= bindparam("now"))
    .where(RetiredCardRow.community_id.not_in(bindparam("busy", expanding=True)))
    .order_by(RetiredCardRow.due_at)
    .limit(1)
)


@dataclass(frozen=True)
class RetiredCard:
    """A card that must stop showing its case, and the words to show instead."""

    id: int
    community_id: int
    reference: str
    epitaph: str


@dataclass(frozen=True)
class Actions:
    """The steps of every decided case."""

    sessions: Sessions

    def due(self, platform: str) -> dict[int, str]:
        """Return the next case of each community: removals first, then the longest waiting."""
        with self.sessions.begin() as session:
            rows = session.connection().execute(_DUE, {"platform": platform, "now": now()})
            return {community_id: case_id for community_id, case_id in rows if case_id}

    def begin(self, case_id: str, task: Task) -> bool:
        """Note that a task is about to be attempted, or return False if it must not be.

        This is the last moment at which a ruling, a pause or the hourly cap can stop it.
        """
        with self.sessions.begin() as session:
            case = session.get(CaseRow, case_id)
            row = step_of(case, task) if case else None
            if not (case and row and row.state == StepState.PENDING):
                return False
            if row.first_tried_at:
                return True
            if task == Action.NOTIFY and state_of(case, Action.REMOVE) not in (
                None,
                StepState.DONE,
            ):
                row.state = StepState.SKIPPED
            elif row.automatic and task != Action.FLAG and (why := _restraint(session, case, task)):
                ordered = [each.action for each in case.actions if not each.automatic]
                call_off(case, why, but=[Action.FLAG, *ordered])
                ensure(case, Action.FLAG, automatic=True)
            else:
                row.first_tried_at = now()
                return True
            case.revision += 1
            return False

    def finish(self, case: Case, task: Task, step: Step) -> None:
        """Record how a task ended."""
        began = case.steps[task]
        with self.sessions.begin() as session:
            current = session.get(CaseRow, case.id)
            row = step_of(current, task) if current else None
            if not (current and row and row.serial == began.serial):
                if task == Action.FLAG and step.reference:
                    words = {"reference": step.reference, "epitaph": f"Case {case.number} is gone."}
                    session.add(RetiredCardRow(community_id=case.community.id, **words))
                return
            row.state, row.reference, row.problem = step.state, step.reference, step.problem
            row.finished_at = now()
            if step.state == StepState.DONE and task not in (Action.FLAG, FollowUp.APPEAL):
                record(session, current, None, task)
            if step.state == StepState.SKIPPED:
                row.first_tried_at = None
            # A card that an earlier try sent can be out of date.
            if task == Action.FLAG and not began.first_tried_at:
                current.shown = case.revision
            else:
                current.revision += 1
            _close_if_done(current)

    def shown(self, case: Case) -> None:
        """Record that a case's card, if it has one, shows the case as it is given here."""
        with self.sessions.begin() as session:
            if current := session.get(CaseRow, case.id):
                current.shown = case.revision
                _close_if_done(current)

    def hold(self, case: Case, until: datetime) -> None:
        """Put a case off until a moment, or until it changes."""
        unchanged = update(CaseRow).filter_by(id=case.id, revision=case.revision)
        with self.sessions.begin() as session:
            session.execute(unchanged.values(due_at=until))

    def postpone(self, case_id: str) -> None:
        """Put a case off, for twice as long each time."""
        with self.sessions.begin() as session:
            if case := session.get(CaseRow, case_id):
                wait = min(2**case.postponements, LONGEST_WAIT_SECONDS)
                case.due_at = now() + timedelta(seconds=wait)
                case.postponements += 1

    def timeouts(self, case: Case) -> list[tuple[str, bool]]:
        """Return the reference of each timeout of a case's author, and whether it is withdrawn."""
        withdrawn = CaseRow.actions.any(ActionRow.action == FollowUp.RELEASE)
        theirs = select(CaseRow.id).filter_by(
            community_id=case.community.id, author_id=case.post.author
        )
        steps = select(ActionRow).filter_by(action=Action.TIMEOUT)
        with self.sessions.begin() as session:
            released = set(session.scalars(theirs.where(withdrawn)))
            rows = session.scalars(steps.where(ActionRow.case_id.in_(theirs)))
            return [(row.reference, row.case_id in released) for row in rows if row.reference]

    def take_retired_card(self, platform: str, busy: Collection[int] = ()) -> RetiredCard | None:
        """Return a card outside the busy communities. It is offered again, unless forgotten."""
        with self.sessions.begin() as session:
            row = session.scalar(_RETIRED, {"platform": platform, "now": now(), "busy": list(busy)})
            if row is None:
                return None
            row.due_at = now() + timedelta(seconds=LONGEST_WAIT_SECONDS)
            return RetiredCard(row.id, row.community_id, row.reference, row.epitaph)

    def forget_retired_card(self, card: RetiredCard) -> None:
        """Record that a card shows its case no more."""
        with self.sessions.begin() as session:
            session.execute(delete(RetiredCardRow).filter_by(id=card.id))


def _restraint(session: Session, case: CaseRow, task: Task) -> str | None:
    """Say why the policy may only flag this case, if it may."""
    community = load_community(session, case.community_id)
    cap = community.policy.max_removals_per_hour
    if case.late:
        return "it was posted while the bot was offline"
    if community.policy.mode == "shadow":
        return IN_SHADOW
    if community.options.paused:
        return "automatic actions are paused"
    if task in CAPPED and len(removals_this_hour(session, community.id) - {case.id}) >= cap:
        return f"the cap of {cap} an hour was reached"
    return None


def _close_if_done(case: CaseRow) -> None:
    case.postponements = 0
    if case.shown == case.revision and all(row.state != StepState.PENDING for row in case.actions):
        case.state, case.due_at = "closed", None
