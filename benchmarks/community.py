"""One community's days, replayed through the real store and the real training job."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import func, update

from memewarden.config.presets import DEFAULT_PRESET, preset_text
from memewarden.models.encoders import Encoders
from memewarden.moderation.community import Community
from memewarden.moderation.learning import Adaptation
from memewarden.moderation.post import Post
from memewarden.store import Store, open_store
from memewarden.store.opening import NewImage
from memewarden.store.schema import CaseRow
from memewarden.training.adapting import Pupil
from memewarden.training.features import Sample

POSTS_A_DAY, SECOND_OPINIONS_A_DAY = 75, 20
# Moderators look at their cards this many times a day.
VISITS_A_DAY = 5
SHARE_OF_MISSES_REPORTED = 0.1
KEPT = {"allowed": timedelta(days=7), "flagged": timedelta(days=30)}
POLICY = preset_text(DEFAULT_PRESET)
TRICKLE = b"learning: {second_opinions_per_day: %d}" % SECOND_OPINIONS_A_DAY


@contextmanager
def new_community(*, may_train: bool, trickle: bool = False) -> Iterator[tuple[Store, Community]]:
    """Yield a store that is thrown away afterwards, and its one community."""
    policy = POLICY + TRICKLE if trickle else POLICY
    with (
        TemporaryDirectory() as folder,
        open_store(Path(folder, "store"), Path(folder, "key"), may_train=may_train) as store,
    ):
        yield (
            store,
            store.communities.set_up("bench", "1", review_channel="1", set_by="1", policy=policy),
        )


@dataclass
class Replay:
    """Stands in for the platform, the moderators and the queue. Features come from the cache."""

    store: Store
    community: Community
    pupil: Pupil
    encoders: Encoders
    rng: random.Random
    share_wrong: float
    live: Adaptation | None = None
    # The rule of each case that was ruled on.
    rules: list[str | None] = field(default_factory=list)

    def rulings(self, stream: Sequence[Sample]) -> Iterator[Adaptation | None]:
        """Post the samples in order, and after each ruling yield the adaptation that is live."""
        size = POSTS_A_DAY // VISITS_A_DAY
        for visit, start in enumerate(range(0, len(stream), size), 1):
            samples = stream[start : start + size]
            for sample, case_id in zip(samples, self._post(samples), strict=True):
                if self._review(sample, case_id):
                    yield self.live
            if visit % VISITS_A_DAY == 0:
                self._end_the_day()

    def _post(self, samples: Sequence[Sample], reported_by: str | None = None) -> list[str]:
        store, posted = self.store, {}
        for sample in samples:
            origin = f"{sample.example.image}"
            people = {"author": "member", "author_name": "member"}
            post = Post(platform="bench", community="1", id=origin, url="", channel="1", **people)
            image = NewImage(origin, origin, origin.encode())
            posted[store.cases.open(self.community, post, [image], reported_by=reported_by)] = (
                sample
            )
        heads = self.pupil.heads.adapted(self.live)
        for ticket in store.backlog.admit(len(samples)):
            frames = posted[ticket.case_id].frames
            worst, found = heads.assess(frames)
            store.backlog.finish(
                ticket,
                found,
                evidence=b"copy",
                features=self.encoders.pack(frames[worst]),
                model_version=self.pupil.name,
            )
        store.cases.settle()
        return list(posted)

    def _review(self, sample: Sample, case_id: str) -> bool:
        """Rule on a post if it has a card or is reported, and let any training that is due run."""
        store, hate = self.store, bool(sample.example.labels["hate"])
        if not store.cases.find(self.community, id=case_id, flagged=True):
            if not (hate and self.rng.random() < SHARE_OF_MISSES_REPORTED):
                return False
            [case_id] = self._post([sample], reported_by="moderator")
        store.reviews.rule(case_id, "moderator", hate=hate ^ (self.rng.random() < self.share_wrong))
        self.rules.append(store.cases.get(case_id).verdict.decision.rule)
        if request := store.feedback.next_request():
            store.feedback.finish(request, self.pupil.learn(store.feedback.course(request)))
            self.live = store.versions.edition(self.community.id).adaptation
        return True

    def _end_the_day(self) -> None:
        """Make every case a day older, and let the old ones expire."""
        with self.store.cases.sessions.begin() as session:
            session.execute(
                update(CaseRow).values(created_at=func.datetime(CaseRow.created_at, "-1 day"))
            )
        self.store.feedback.keep_examples()
        self.store.privacy.expire(**KEPT)
