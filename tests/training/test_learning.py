"""Adapting and retraining, on small real heads over made-up features."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from memewarden.config.recipe import Architecture
from memewarden.models.adaptation import CERTAIN, LEARNT_CEILING, adapt_score
from memewarden.models.encoders import Features
from memewarden.models.heads import EXCERPT_CEILING, SYMBOL_CEILING, Heads, Shape
from memewarden.moderation.assessment import CLASSES
from memewarden.moderation.learning import AS_SHIPPED, Adaptation, Course, Edition, Specimen
from memewarden.moderation.policy import parse_policy
from memewarden.training.adapting import Pupil
from memewarden.training.gate import Trial, gate
from memewarden.training.guard import Guard
from memewarden.training.retraining import retrain
from tests.fakes.judge import assessment
from tests.fakes.posts import FLAGS

WIDTH = 16
POLICY = parse_policy(FLAGS)
# The first feature of a text is what the heads take for hate, and that of a picture is its topic.
AXIS = torch.eye(WIDTH)[0]


class World:
    def __init__(self):
        torch.manual_seed(0)
        widths = dict.fromkeys(["image_width", "text_width", "hidden_width"], WIDTH)
        parts = {"aspects": [*CLASSES], "wording": True, "symbol_prompts": None}
        self.heads = Heads(Shape(**widths, **parts, architecture=Architecture())).eval()
        self.heads.wording.load_state_dict({"weight": AXIS[None], "bias": torch.zeros(1)})
        self.heads.fusion.load_state_dict(
            {"weight": torch.tensor([[0.05, 1.0]]), "bias": torch.tensor([-2.0])}
        )
        harmless = (torch.randn(20, WIDTH) - 3 * AXIS for _ in range(3))
        pictures, tested, replayed = harmless
        self.guard = Guard(pictures, tested, 9 * AXIS[None], replayed)
        self.frames = {}
        self.pupil = Pupil("m", self.heads, self.frames.get, self.guard)

    def specimen(self, topic, *, wording=0, ruled=True, **labels):
        number = len(self.frames)
        image, text = torch.randn(2, 1, WIDTH) / 2
        frame = self.frames[b"%d" % number] = Features(
            "", image + topic * AXIS, text + wording * AXIS
        )
        return Specimen(
            ruling=number + 1 if ruled else None,
            labels=labels,
            found=self.heads.assess([frame])[1],
            base="m",
            features=b"%d" % number,
            family=number,
            held_back=True,
        )

    def on_topic(self, count):
        return [self.specimen(3 if n % 2 else -3, hate=bool(n % 2)) for n in range(count)]

    def learn(self, specimens, edition=AS_SHIPPED, may_train=True):
        given = {"edition": edition, "may_train": may_train, "specimens": specimens}
        return self.pupil.learn(Course(policy=POLICY, **given))

    def assess(self, heads, specimen):
        return heads.assess([self.frames[specimen.features]])[1]


@pytest.fixture
def world():
    return World()


def test_an_adaptation_learns_what_a_community_calls_hate(world):
    learnt = world.learn(world.on_topic(40))
    assert not learnt.report.objection
    assert "caught 20 more, with no more false alarm" in str(learnt.report)
    heads, (other, topical) = world.heads.adapted(learnt.adaptation), world.on_topic(2)
    found = world.assess(heads, topical)
    assert world.assess(heads, other).hate < 0.5 < found.hate
    assert found.unadapted == pytest.approx(world.assess(world.heads, topical).hate)


def test_a_version_is_not_tested_on_rulings_that_the_live_one_learnt_from(world):
    old = world.on_topic(40)
    live = Edition(number=1, adaptation=world.learn(old).adaptation)
    seen = [one.model_copy(update={"held_back": False}) for one in old]
    assert "there are 4" in world.learn(seen + world.on_topic(4), live).report.objection


def test_rulings_that_contradict_the_guard_set_are_stopped(world):
    rulings = [world.specimen(-3, wording=-3, hate=True) for _ in range(60)]
    assert "guard set" in world.learn(rulings).report.objection


def test_reports_of_misses_are_offset_by_the_posts_that_nobody_reported(world):
    reported = [world.specimen(0, hate=True) for _ in range(12)]
    silent = [world.specimen(0, ruled=False, hate=False) for _ in range(600)]
    probe = world.specimen(0)
    naive, fair = (
        world.assess(world.heads.adapted(world.learn(each).adaptation), probe).hate
        for each in (reported, reported + silent)
    )
    assert fair < 0.5 < naive


def test_without_permission_the_score_is_only_recalibrated(world):
    cleared = [world.specimen(0, wording=3, hate=False) for _ in range(20)]
    scores_only = [one.model_copy(update={"features": None}) for one in cleared]
    learnt = world.learn(scores_only, may_train=False)
    assert not learnt.report.objection and learnt.report.more_false_alarms < -15
    assert not learnt.adaptation.weighs_features
    assert (adapt_score(learnt.adaptation, torch.linspace(0.01, 0.99, 50)).diff() > 0).all()


def test_features_from_other_encoders_are_sent_back(world):
    rulings = world.on_topic(12)
    del world.frames[rulings[3].features]
    learnt = world.learn(rulings)
    assert learnt.stale == [rulings[3].ruling] and not learnt.adaptation


@given(st.lists(st.floats(-50, 50), min_size=3, max_size=3), st.floats(0, 1))
def test_no_adaptation_makes_a_score_certain_or_excuses_a_certain_one(weights, hate):
    adaptation = Adaptation(base="m", weights=np.array(weights, "<f4").tobytes())
    adapted = float(adapt_score(adaptation, torch.tensor([hate]))[0])
    assert adapted <= max(hate, LEARNT_CEILING) + 1e-5
    assert hate < CERTAIN or adapted >= hate - 1e-5


def shifted(heads, bias, *, width=3):
    weights = np.array([bias] + [0] * (width - 1), "<f4")
    return heads.adapted(Adaptation(base="m", weights=weights.tobytes()))


@pytest.mark.parametrize(("bias", "width"), [(2, 3), (2, 3 + 2 * WIDTH), (-3, 3)])
def test_a_symbol_is_neither_lifted_past_its_ceiling_nor_recalibrated_away(world, bias, width):
    world.heads.symbols = lambda image: torch.full([len(image)], 20.0)
    hate = shifted(world.heads, bias, width=width).hate(AXIS[None], -9 * AXIS[None])
    assert hate.item() == pytest.approx(SYMBOL_CEILING)


def test_a_long_text_keeps_its_ceiling_with_and_without_an_adaptation(world):
    _, found = shifted(world.heads, 2).assess([Features("", AXIS[None], 20 * AXIS.repeat(2, 1))])
    assert found.hate == found.unadapted == pytest.approx(EXCERPT_CEILING)


def trials(*rows, **fields):
    return [
        Trial({"hate": hate}, assessment(live), assessment(new), **{"family": n} | fields)
        for n, (hate, live, new) in enumerate(rows)
    ]


BETTER = [(1, 0.4, 0.8), (0, 0.3, 0.1)] * 6


@pytest.mark.parametrize(
    ("held_back", "guard", "objection"),
    [
        (trials(*BETTER), trials((0, 0.1, 0.4)), "None"),
        (trials(*BETTER), trials((0, 0.1, 0.6)), "flags 1 more of the guard"),
        (trials(*BETTER), trials((1, 0.9, 0.4)), "outright hate"),
        (trials(*BETTER, family=1), [], "not clearly better"),
        (trials(*[(1, 0.7, 0.7), (0, 0.2, 0.2)] * 6), [], "not clearly better"),
        (trials(*[(1, 0.6, 0.9), (0, 0.4, 0.6)] * 6), [], "more mistakes"),
        (trials(*[(1, 0.02, 0.3), (0, 0.01, 0.4)] * 6), [], "ranks"),
    ],
)
def test_the_gate_says_why(held_back, guard, objection):
    assert objection in str(gate(POLICY, 12, held_back, guard).objection)


def test_retraining_moves_each_labelled_aspect_and_nothing_else(world):
    others = {"target": "individual", "humor": True}
    rulings = [world.specimen(0, wording=n % 2 * 4 - 2, hate=n % 2, **others) for n in range(30)]
    frames, before = list(world.frames.values()), world.heads.weights()
    report, new = retrain(world.heads, world.heads, rulings, frames, world.guard, {"a": POLICY})
    assert not report.objection and world.heads.weights() == before
    old = world.heads.state_dict()
    moved = {name for name, value in new.state_dict().items() if not value.equal(old[name])}
    parts = {name.removeprefix("memeclip.").split(".")[0] for name in moved}
    assert parts == {"hate", "wording", "target", "humor"}
