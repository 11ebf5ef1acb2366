"""Read a case's rows as the plain types that the rest of memewarden knows."""

from datetime import timedelta

from pydantic import TypeAdapter
from sqlalchemy import Row, select
from sqlalchemy.orm import Session

from memewarden.moderation.assessment import NotScanned, Outcome
from memewarden.moderation.case import ORDER_OF_TASKS, Case, JudgedImage, Step, StepState, Verdict
from memewarden.moderation.decision import Decision
from memewarden.moderation.explanation import Explanation
from memewarden.moderation.policy import Action
from memewarden.moderation.post import Post
from memewarden.moderation.review import Appeal, Labels, Resolution, Review
from memewarden.store.cipher import Cipher
from memewarden.store.communities import load_community
from memewarden.store.schema import CaseRow, ImageRow, RulingRow, UnexplainedRow
from memewarden.store.steps import is_in_force, step_of

OUTCOME: TypeAdapter[Outcome] = TypeAdapter(Outcome)


def read_post(cipher: Cipher, case: CaseRow | Row) -> Post:
    """Return who posted where."""
    return Post.model_validate_json(cipher.unseal(case.post))


def read_outcome(cipher: Cipher, image: ImageRow | Row) -> Outcome:
    """Return what was found in an image. One that an edit added can still be waiting."""
    if image.outcome is None:
        return NotScanned(reason="it is waiting for a worker")
    return OUTCOME.validate_json(cipher.unseal(image.outcome))


def ruling_on(session: Session, case: CaseRow) -> RulingRow | None:
    """Return the ruling on a case's deciding image."""
    keys = {"case_id": case.id, "position": case.deciding_position}
    return session.scalar(select(RulingRow).filter_by(**keys))


def read_case(session: Session, cipher: Cipher, case: CaseRow) -> Case:
    """Return the whole of a decided case."""
    assert case.deciding_position is not None and case.decided_at is not None
    steps = {
        task: Step(StepState(row.state), row.first_tried_at, row.reference, row.problem, row.serial)
        for task in ORDER_OF_TASKS
        if (row := step_of(case, task))
    }
    decision = Decision(
        actions=tuple(task for task in steps if isinstance(task, Action)),
        rule=case.rule,
        timeout=timedelta(seconds=case.timeout_seconds) if case.timeout_seconds else None,
        flair=case.flair,
    )
    earlier = select(RulingRow.case_number).filter_by(
        community_id=case.community_id, author_id=case.author_id, hate=True
    )
    return Case(
        id=case.id,
        number=case.number,
        revision=case.revision,
        decided_at=case.decided_at,
        post=read_post(cipher, case),
        community=load_community(session, case.community_id),
        images=tuple(_read_image(cipher, image) for image in case.images),
        verdict=Verdict(case.deciding_position, decision, bool(case.shadow)),
        steps=steps,
        review=_read_review(session, cipher, case),
        awaits_keywords=bool(session.get(UnexplainedRow, case.images[case.deciding_position].id)),
        earlier_confirmed=tuple(sorted(set(session.scalars(earlier)) - {case.number, 0})),
    )


def _read_image(cipher: Cipher, image: ImageRow) -> JudgedImage:
    explanation = cipher.unseal_if_any(image.explanation)
    return JudgedImage(
        name=cipher.unseal(image.name).decode(),
        outcome=read_outcome(cipher, image),
        evidence=cipher.unseal_if_any(image.evidence),
        features=cipher.unseal_if_any(image.features),
        explanation=Explanation.model_validate_json(explanation) if explanation else None,
        boxed=cipher.unseal_if_any(image.boxed),
        purged=image.purged,
    )


def _read_review(session: Session, cipher: Cipher, case: CaseRow) -> Review:
    return Review(
        resolution=Resolution(case.resolution) if case.resolution else None,
        moderator=case.resolved_by,
        labels=Labels.model_validate(ruling_on(session, case) or {}),
        in_force=is_in_force(case),
        reported_by=case.reported_by,
        appeal=Appeal(case.appeal) if case.appeal else None,
        appeal_text=(cipher.unseal_if_any(case.appeal_text) or b"").decode(),
    )
