"""The changes to a case's steps that several parts of the store make, inside a transaction."""

from collections.abc import Container
from datetime import timedelta

from sqlalchemy import exists, select
from sqlalchemy.orm import Session, object_session

from memewarden.moderation.case import FollowUp, StepState, Task
from memewarden.moderation.policy import Action
from memewarden.store.schema import ActionRow, CaseRow, RetiredCardRow, now
from memewarden.store.watching import CASE_IS_DUE

CAPPED = (Action.REMOVE, Action.TIMEOUT)
IN_SHADOW = "the policy is in shadow mode"


def step_of(case: CaseRow, task: Task) -> ActionRow | None:
    """Return a case's step for a task, if it has one."""
    return next((row for row in case.actions if row.action == task), None)


def state_of(case: CaseRow, task: Task) -> StepState | None:
    """Return how far a task has got, if the case has it."""
    row = step_of(case, task)
    return StepState(row.state) if row else None


def took_effect(case: CaseRow, task: Task) -> bool:
    """Whether a task was done, or may have been: one that was begun can be under way."""
    row = step_of(case, task)
    return bool(row and row.first_tried_at and row.state != StepState.FAILED)


def is_in_force(case: CaseRow) -> bool:
    """Whether the author has felt an action, and it has not been withdrawn since."""
    felt = any(took_effect(case, action) for action in (*CAPPED, Action.NOTIFY))
    return felt and not step_of(case, FollowUp.ACQUIT)


def touch(case: CaseRow) -> None:
    """Note a change to a decided case, so that its steps and its card are looked at again."""
    case.revision += 1
    if case.state != "open":
        case.state, case.due_at = "acting", now()
        if session := object_session(case):
            CASE_IS_DUE.announce(session)


def order(case: CaseRow, task: Task, *, automatic: bool = False) -> None:
    """Make a task due, afresh if it is over."""
    row = step_of(case, task)
    if row is None:
        row = ActionRow(action=task)
        case.actions.append(row)
    elif row.state == StepState.PENDING:
        row.automatic &= automatic
        return
    touch(case)
    row.state, row.automatic, row.serial = StepState.PENDING, automatic, case.revision
    row.first_tried_at = row.finished_at = row.reference = row.problem = None


def ensure(case: CaseRow, task: Task, *, automatic: bool = False) -> None:
    """Make a task due, unless it is done."""
    if state_of(case, task) != StepState.DONE:
        order(case, task, automatic=automatic)


def call_off(case: CaseRow, reason: str | None, *, but: Container[str] = ()) -> None:
    """Skip the steps that are still due."""
    for row in case.actions:
        if row.state == StepState.PENDING and row.action not in but:
            row.state, row.problem = StepState.SKIPPED, reason


def retire_card(session: Session, case: CaseRow, fate: str) -> None:
    """Have a case's card, if it has one, say nothing but what became of the case."""
    card = step_of(case, Action.FLAG)
    if card and card.reference:
        words = {"reference": card.reference, "epitaph": f"Case {case.number} {fate}."}
        session.add(RetiredCardRow(community_id=case.community_id, **words))


def removals_this_hour(session: Session, community_id: int) -> set[str]:
    """Return the cases in which the policy began a removal or a timeout in the last hour."""
    begun = select(ActionRow.case_id).where(
        ActionRow.first_tried_at > now() - timedelta(hours=1),
        ActionRow.action.in_(CAPPED),
        ActionRow.automatic,
        # Given a join, SQLite would begin with all of the community's cases.
        exists().where(CaseRow.id == ActionRow.case_id, CaseRow.community_id == community_id),
    )
    return set(session.scalars(begun))
