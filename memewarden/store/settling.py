"""Apply the policy in force to a case's new images, and record what it asks for."""

from collections.abc import Callable, Iterable

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session, joinedload, undefer

from memewarden.moderation.assessment import Assessment
from memewarden.moderation.case import FollowUp, StepState
from memewarden.moderation.community import Community
from memewarden.moderation.decision import (
    REPORTED_RULE,
    SECOND_OPINION_RULE,
    Decision,
    decide,
    gravest,
)
from memewarden.moderation.policy import Action
from memewarden.store.audit import record
from memewarden.store.cipher import Cipher
from memewarden.store.figures import Measure, count, count_post
from memewarden.store.precedents import find_precedent, read_fingerprint
from memewarden.store.records import OUTCOME, read_outcome, read_post
from memewarden.store.sampling import wants_second_opinion
from memewarden.store.schema import CaseRow, ImageRow, UnexplainedRow, now
from memewarden.store.steps import (
    IN_SHADOW,
    call_off,
    ensure,
    order,
    retire_card,
    state_of,
    step_of,
    touch,
)
from memewarden.store.watching import IMAGE_WAITS

WITHDRAWAL = (FollowUp.RELEASE, FollowUp.ACQUIT)

_WHOLE = (
    select(CaseRow)
    .where(CaseRow.id.in_(bindparam("ids", expanding=True)))
    .options(
        joinedload(CaseRow.images).options(
            undefer(ImageRow.evidence), undefer(ImageRow.fingerprint)
        )
    )
)


def whole_cases(session: Session, ids: list[str]) -> list[CaseRow]:
    """Load cases with all that deciding them reads, the oldest first."""
    cases = session.scalars(_WHOLE, {"ids": ids}).unique()
    return sorted(cases, key=lambda case: case.created_at)


def settle_ready(
    session: Session, cipher: Cipher, cases: Iterable[CaseRow], in_force: Callable[[int], Community]
) -> None:
    """Decide those that are ready. An allowed image's picture is dropped before it is written."""
    with session.no_autoflush:
        for case in filter(_is_ready, cases):
            _settle(session, cipher, case, in_force(case.community_id))


def _is_ready(case: CaseRow) -> bool:
    """Whether a case has something to decide, and all of its images are judged.

    A new verdict can replace a case's steps, so a withdrawal is carried out first.
    """
    if any(image.outcome is None for image in case.images):
        return False
    if case.revision and any(state_of(case, task) == StepState.PENDING for task in WITHDRAWAL):
        return False
    return case.state == "open" or not all(image.settled for image in case.images)


def _settle(session: Session, cipher: Cipher, case: CaseRow, community: Community) -> None:
    """Let the gravest image decide. One added by an edit can only make a case graver."""
    post = read_post(cipher, case)
    policy, is_first = community.policy, case.deciding_position is None
    fresh = [image for image in case.images if not image.settled]
    for image in fresh:
        _recall(session, cipher, image)
    under_review = case.flagged and not case.resolution
    standing = [case.images[case.deciding_position or 0]] if under_review else []
    # With no rivals, a moderator ruled on the post before it was judged.
    rivals = standing + fresh or case.images
    outcomes = [read_outcome(cipher, image) for image in rivals]
    index = gravest(policy, outcomes, post)
    winner = rivals[index]
    decision = decide(policy, outcomes[index], post) if winner in fresh else Decision()
    asked = None
    if is_first and fresh and case.reported_by:
        asked = REPORTED_RULE
    elif is_first and winner.evidence and not decision.rule:
        is_wanted = wants_second_opinion(session, community, post, outcomes[index])
        asked = SECOND_OPINION_RULE if is_wanted else None
    if asked:
        decision = Decision(actions=(Action.FLAG,), rule=asked)

    if is_first or decision.actions:
        case.state = "closed" if is_first else case.state
        case.policy_id, case.decided_at = community.policy_id, now()
        case.deciding_position, case.rule = winner.position, decision.rule
        case.shadow = policy.mode == "shadow" and not asked
        case.flagged = bool(decision.actions)
    if is_first:
        count_post(session, case.community_id, now() - case.created_at)
    if decision.actions:
        _order(session, case, decision)
        _ask_for_keywords(session, winner)
    for image, outcome in zip(rivals, outcomes, strict=True):
        drew = decision if image is winner else decide(policy, outcome, post)
        if not (drew.actions or image in standing):
            image.evidence = image.boxed = image.fingerprint = None
        image.settled = True


def _recall(session: Session, cipher: Cipher, image: ImageRow) -> None:
    """Add to an image's outcome the ruling on an earlier copy of it, as that now stands."""
    if isinstance(found := read_outcome(cipher, image), Assessment):
        owner, marks = image.case.community_id, read_fingerprint(cipher, image.fingerprint)
        precedent = find_precedent(session, cipher, owner, image.digest, marks, found)
        # A repost of what a likeness excused has no picture, nor the means to find that again.
        if precedent != found.precedent and (precedent or image.evidence):
            recalled = found.model_copy(update={"precedent": precedent})
            image.outcome = cipher.seal(OUTCOME.dump_json(recalled))


def _order(session: Session, case: CaseRow, decision: Decision) -> None:
    session.flush()
    if case.resolution or step_of(case, FollowUp.ACQUIT):
        # The ruling was on other images, and nobody would notice a change to its card.
        retire_card(session, case, "has a new card, because its post was edited")
        case.resolution = case.resolved_by = case.appeal = case.appeal_text = case.folded = None
        case.actions.clear()
        session.flush()
    if case.number is None:
        case.community.posts_flagged += 1
        case.number = case.community.posts_flagged
        count(session, case.community_id, Measure.FLAGGED)
    record(session, case, case.reported_by, Action.FLAG, decision.rule or "")
    case.timeout_seconds = int(decision.timeout.total_seconds()) if decision.timeout else None
    case.flair = decision.flair
    for action in (*decision.actions, *([Action.FLAG] if case.shadow else [])):
        ensure(case, action, automatic=True)
    if Action.NOTIFY in decision.actions and state_of(case, Action.REMOVE) == StepState.PENDING:
        # An earlier notice spoke of a post that was still up.
        order(case, Action.NOTIFY, automatic=True)
    if case.shadow:
        call_off(case, IN_SHADOW, but=[Action.FLAG])
    touch(case)


def _ask_for_keywords(session: Session, image: ImageRow) -> None:
    if image.evidence and not image.explanation:
        owner = image.case.community_id
        session.add(UnexplainedRow(image=image, community_id=owner, digest=image.digest))
        IMAGE_WAITS.announce(session)
