"""The long-lived worker: it keeps the models loaded, and needs nothing but Redis."""

import logging
import threading
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING

from redis import Redis

from memewarden.models.images import decode, reduced_copy
from memewarden.moderation.assessment import Assessment
from memewarden.moderation.decision import decide
from memewarden.moderation.learning import AS_SHIPPED, Course, Edition
from memewarden.moderation.policy import Policy
from memewarden.samples import HARMLESS, png
from memewarden.workers.lanes import Handler, Incomplete, Lanes, NotYet
from memewarden.workers.queue import EXPLAIN, JUDGE, TRAIN, Explained, Result, Subject
from memewarden.workers.wire import heads_key

if TYPE_CHECKING:
    from memewarden.models.judge import Judge
    from memewarden.training.guard import Guard

log = logging.getLogger(__name__)

# How long a job may go without a sign of progress. Each frame of an image gives one.
STUCK_AFTER_SECONDS, TRAINING_STUCK_AFTER_SECONDS = 40.0, 180.0
WARMING_PAUSE_SECONDS = 0.5

_read_policy = lru_cache(maxsize=256)(Policy.model_validate_json)


def judge_image(judge: "Judge", connection: Redis, image: bytes, policy: str, edition: str) -> str:
    """Judge an image, and return the Result as JSON."""
    judge = _for_community(judge, connection, Edition.model_validate_json(edition))
    judgement = judge.judge(image)
    return Result(
        outcome=judgement.outcome,
        decision=decide(_read_policy(policy), judgement.outcome),
        # The bot has the last word, so it may want evidence that this decision does not.
        evidence=judgement.frame and reduced_copy(judgement.frame),
        features=judgement.features,
        fingerprint=judgement.fingerprint,
        model_version=judge.version,
        encoders=judge.encoders.name,
    ).model_dump_json()


def explain_image(
    judge: "Judge", connection: Redis, evidence: bytes, about: str, edition: str
) -> str:
    """Explain a reduced copy, and return what was Explained as JSON."""
    subject = Subject.model_validate_json(about)
    [frame] = decode(evidence)
    judge = _for_community(judge, connection, Edition.model_validate_json(edition))

    def acts(assessment: Assessment) -> bool:
        ruled = assessment.model_copy(update={"precedent": subject.precedent})
        return decide(subject.policy, ruled, subject.post).acts

    explanation, boxed = judge.explain(frame, subject.features, acts)
    return Explained(explanation=explanation, boxed=reduced_copy(boxed)).model_dump_json()


def train_community(judge: "Judge", connection: Redis, lessons: bytes) -> str:
    """Follow a course, and return what was Learnt as JSON."""
    from memewarden.training.adapting import Pupil

    course = Course.model_validate_json(lessons)
    base = _for_community(judge, connection, Edition(shared=course.edition.shared))
    pupil = Pupil(base.version, base.heads, base.encoders.unpack, _guard(judge))
    return pupil.learn(course).model_dump_json()


@cache
def _guard(judge: "Judge") -> "Guard":
    from memewarden.training.guard import Guard

    return Guard.encode(judge.encoders)


def _for_community(judge: "Judge", connection: Redis, edition: Edition) -> "Judge":
    if edition == AS_SHIPPED:
        return judge
    return judge.edition(edition, partial(_fetch_heads, connection))


def _warm(judge: "Judge") -> None:
    try:
        judge.warm_explainer()
    except Exception as error:
        log.warning("Images will be judged, but keywords may be missing: %s", error)


def _fetch_heads(connection: Redis, digest: str) -> bytes:
    weights = connection.get(heads_key(digest))
    if not isinstance(weights, bytes):
        raise Incomplete
    return weights


def work(connection: Redis, judge: "Judge") -> None:
    """Serve the queue until SIGINT or SIGTERM, and finish the jobs in hand."""
    warming = threading.Thread(target=_warm, args=[judge], daemon=True)
    warming.start()

    def explain_once_warm(evidence: bytes, about: str, edition: str) -> str:
        """Hand the job back while the explainer downloads, so that judging goes on."""
        warming.join(WARMING_PAUSE_SECONDS)
        if warming.is_alive():
            raise NotYet
        return explain_image(judge, connection, evidence, about, edition)

    handlers = {
        JUDGE: Handler(partial(judge_image, judge, connection), STUCK_AFTER_SECONDS),
        EXPLAIN: Handler(explain_once_warm, STUCK_AFTER_SECONDS),
        TRAIN: Handler(partial(train_community, judge, connection), TRAINING_STUCK_AFTER_SECONDS),
    }
    self_test = Handler(partial(judge.judge, png(HARMLESS)), STUCK_AFTER_SECONDS)
    log.info("The worker is ready, with model %s and %d lane(s).", judge.version, judge.lanes)
    names = {"model": judge.version, "encoders": judge.encoders.name}
    Lanes(connection, handlers, self_test, count=judge.lanes, **names).serve()
