from dataclasses import replace
from datetime import timedelta

import pytest
from PIL import ImageDraw, ImageOps

from memewarden.config.presets import preset_text
from memewarden.errors import Refused
from memewarden.models.sketches import fingerprint
from memewarden.moderation.learning import AS_SHIPPED, Adaptation, Learnt, Report
from memewarden.moderation.policy import Action
from memewarden.moderation.review import Labels
from memewarden.samples import HARMLESS, backdrop, meme
from memewarden.store.opening import NewImage
from memewarden.store.versions import KEPT, State
from tests.fakes.judge import assessment
from tests.fakes.posts import FLAGS, post, set_up, sql

SHARES = FLAGS + b"learning: {share: true}"
MEME = meme(HARMLESS)
PICTURES_KEPT = """
    SELECT count(fingerprint), count(evidence), count(text), count(features) FROM rulings
"""


@pytest.fixture
def permitted(store):
    return replace(store, feedback=replace(store.feedback, may_train=True))


def judged(store, score=0.7, *, showing=None, text="", version="m", **fields):
    new = post(**fields)
    community = store.communities.get("test", new.community)
    case_id = store.cases.open(community, new, [NewImage("1", "a.png", new.id.encode())])
    [ticket] = store.backlog.admit(8)
    store.backlog.finish(
        ticket,
        assessment(score, "words"),
        evidence=b"copy",
        features=b"seen",
        fingerprint=showing and fingerprint([showing], [text], [[]]),
        model_version=version,
    )
    store.cases.settle()
    return store.cases.get(case_id)


def ruled(store, moderator="mod", **given):
    case = judged(store, **given)
    store.reviews.rule(case.id, moderator, hate=True)
    return case


def course(store, community):
    store.feedback.request(community)
    return store.feedback.course(store.feedback.next_request())


def train(store, community, objection=None):
    store.feedback.request(community)
    adaptation = Adaptation(base="m", weights=bytes(12))
    learnt = Learnt(base="m", report=Report(objection=objection), adaptation=adaptation)
    return store.feedback.finish(store.feedback.next_request(), learnt).number


def test_without_permission_only_scores_are_kept_and_handed_out(store, settings):
    home = set_up(store)
    ruled(store, showing=MEME)
    judged(store, 0.1, showing=meme("Another"))
    given = course(store, home)
    assert [(one.features, one.found.text) for one in given.specimens] == [(None, "")] * 2
    assert sql(settings.data_dir, PICTURES_KEPT) == [(1, 0, 0, 0)]
    assert sql(settings.data_dir, "SELECT count(fingerprint) FROM images") == [(1,)]


def test_with_permission_a_ruling_outlives_its_case(permitted):
    home = set_up(permitted)
    ruled(permitted, showing=MEME)
    permitted.feedback.keep_examples()
    permitted.privacy.expire(allowed=timedelta(), flagged=timedelta())
    assert [one.features for one in course(permitted, home).specimens] == [b"seen"]
    assert judged(permitted, 0.1, showing=MEME).verdict.decision.actions


@pytest.mark.parametrize("how", ["purge", "deletion"])
def test_a_purge_or_a_deleted_post_takes_the_picture_out_of_its_ruling(permitted, settings, how):
    home, case = set_up(permitted), ruled(permitted, showing=MEME)
    permitted.feedback.keep_examples()
    assert sql(settings.data_dir, PICTURES_KEPT) == [(1, 1, 1, 1)]
    if how == "purge":
        permitted.privacy.purge(case.id, "mod")
    else:
        permitted.privacy.erase_post(home, case.post.id)
    assert not course(permitted, home).specimens
    assert sql(settings.data_dir, PICTURES_KEPT) == [(0, 0, 0, 0)]
    assert not sql(settings.data_dir, "SELECT * FROM ruling_keys")


def test_the_latest_ruling_on_an_image_applies(store):
    set_up(store)
    ruled(store, showing=MEME)
    repost = judged(store, 0.7, showing=ImageOps.mirror(MEME))
    store.reviews.rule(repost.id, "mod", hate=False)
    assert not judged(store, 0.75, showing=MEME).verdict.decision.actions
    store.reviews.undo(repost.id, "mod")
    assert judged(store, 0.1, showing=MEME).verdict.decision.actions


def small_print(text):
    screenshot = backdrop().resize((1080, 4000))
    ImageDraw.Draw(screenshot).text((30, 200), text, font_size=24)
    return {"showing": screenshot, "text": text}


def with_yellow_cross(image):
    bordered = ImageOps.expand(image, 150, "white")
    for line in ((20, 20, 130, 130), (20, 130, 130, 20)):
        ImageDraw.Draw(bordered).line(line, fill="yellow", width=14)
    return bordered


@pytest.mark.parametrize(
    ("cleared", "changed"),
    [
        ({"showing": MEME, "text": "I hate rats"}, {"showing": MEME, "text": "I hate gays"}),
        ({"showing": MEME}, {"showing": with_yellow_cross(MEME)}),
    ],
    ids=["a word that grey does not show", "a pale symbol"],
)
def test_an_approval_does_not_cover_a_copy_that_scores_much_higher(store, cleared, changed):
    set_up(store)
    store.reviews.rule(judged(store, 0.77, **cleared).id, "mod", hate=False)
    assert not judged(store, 0.8, **changed).verdict.decision.actions
    assert judged(store, 0.9, **changed).verdict.decision.actions


def test_a_repost_is_removed_only_if_its_words_are_the_same(store):
    set_up(store, policy=preset_text("strict"))
    hateful = small_print("Refugees do not belong")
    ruled(store, **hateful)
    assert Action.REMOVE in judged(store, 0.1, **hateful).verdict.decision.actions
    other = judged(store, 0.1, **small_print("Puppies are our friends"))
    assert Action.REMOVE not in other.verdict.decision.actions


def test_a_likeness_with_no_words_is_only_flagged(store):
    set_up(store, policy=preset_text("strict"))
    ruled(store, showing=with_yellow_cross(backdrop()))
    assert judged(store, 0.1, showing=backdrop()).verdict.decision.actions == (Action.FLAG,)


def test_a_post_is_watched_for_deletion_while_its_ruling_holds_its_picture(permitted, settings):
    home, case = set_up(permitted), ruled(permitted, showing=MEME)
    permitted.feedback.keep_examples()
    assert permitted.privacy.posts_held("test") == [("home", case.post.id)]
    permitted.privacy.expire(allowed=timedelta(), flagged=timedelta())
    assert permitted.privacy.posts_held("test") == [("home", case.post.id)]
    permitted.privacy.erase_post(home, case.post.id)
    assert sql(settings.data_dir, PICTURES_KEPT) == [(0, 0, 0, 0)]
    assert not permitted.privacy.posts_held("test")


def test_shared_heads_go_with_a_community_that_they_learnt_from(permitted, monkeypatch):
    set_up(permitted, policy=SHARES)
    version = permitted.feedback.finish_pool(permitted.feedback.pool(), "m", Report(), b"heads")
    permitted.communities.leave("test", "home")
    monkeypatch.setattr("memewarden.store.privacy.KEEP_AFTER_LEAVING", timedelta())
    permitted.privacy.expire(allowed=timedelta(), flagged=timedelta())
    assert permitted.versions.weights(version.number) is None


def test_training_is_due_after_ten_rulings_and_after_a_change_of_model(store):
    home = set_up(store)
    for _ in range(10):
        assert not store.feedback.next_request()
        ruled(store)
    assert store.feedback.next_request()
    train(store, home)
    ruled(store)
    assert not store.feedback.next_request()
    judged(store, version="upgraded")
    assert store.feedback.next_request()


def test_only_families_that_the_live_version_never_saw_are_held_back(store):
    home = set_up(store)
    ruled(store, showing=MEME)
    train(store, home)
    ruled(store, showing=ImageOps.mirror(MEME))
    ruled(store, showing=meme("Another"))
    new, repost, old = course(store, home).specimens
    assert new.held_back and not repost.held_back and not old.held_back
    assert repost.family == old.family != new.family


def test_versions_are_promoted_and_rolled_back_in_one_community_alone(store):
    home, away = set_up(store), set_up(store, "away")
    ruled(store, community="away")
    first, second = train(store, home), train(store, home)
    *_, rejected = (train(store, home, "it is worse") for _ in range(KEPT + 2))
    assert store.versions.edition(home.id).number == second
    assert store.versions.edition(away.id) == AS_SHIPPED
    with pytest.raises(Refused, match="it is worse"):
        store.versions.promote(rejected)
    assert [store.versions.roll_back(home) for _ in range(2)] == [first, None]
    store.versions.promote(rejected, force=True)
    assert store.versions.edition(home.id).number == rejected
    assert not course(store, home).specimens


@pytest.mark.parametrize("how", ["withdraw", "erase"])
def test_deleted_rulings_take_with_them_all_that_was_learnt(permitted, how):
    store, home = permitted, set_up(permitted, policy=SHARES)
    store.reviews.correct(ruled(store, "rogue", author="leaver").id, "mod", Labels(humor=True))
    ruled(store)
    number = train(store, home)
    store.feedback.finish_pool(pool := store.feedback.pool(), "m", Report(), b"heads")
    store.feedback.request(home)
    under_way = store.feedback.next_request()
    if how == "withdraw":
        store.feedback.withdraw(home, "rogue")
    else:
        store.privacy.erase_member(home, "leaver")

    assert store.versions.edition(home.id) == AS_SHIPPED
    assert {version.state for version in store.versions.history()} == {State.WITHDRAWN}
    assert store.feedback.finish(under_way, Learnt()) is None
    assert len(store.feedback.course(store.feedback.next_request()).specimens) == 1
    with pytest.raises(Refused):
        store.versions.promote(number, force=True)
    with pytest.raises(Refused, match="meanwhile"):
        store.feedback.finish_pool(pool, "m", Report(), b"heads")


def test_shared_heads_learn_from_and_serve_only_those_that_opt_in(permitted):
    store = permitted
    giver, taker = (set_up(store, name, SHARES) for name in ("giver", "taker"))
    loner = set_up(store, "loner")
    ruled(store, community="giver")
    ruled(store, community="loner")
    pool = store.feedback.pool()
    assert len(pool.specimens) == 1
    store.feedback.finish_pool(pool, "m", Report(), b"heads")
    assert store.versions.edition(taker.id).shared and not store.versions.edition(loner.id).shared

    store.communities.set_policy(giver, FLAGS, set_by="admin")
    assert not store.versions.edition(taker.id).shared
