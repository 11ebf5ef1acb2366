from datetime import timedelta

import pytest

from memewarden.models.sketches import fingerprint
from memewarden.moderation.assessment import NotScanned
from memewarden.moderation.explanation import Explanation
from memewarden.moderation.learning import Adaptation, Learnt
from memewarden.moderation.policy import Action
from memewarden.samples import backdrop
from memewarden.store import lines, reposts
from memewarden.store.opening import NewImage, NewPost
from tests.fakes.judge import assessment
from tests.fakes.posts import REMOVES, carry_out, open_case, post, set_up, sql

MARKS = fingerprint([backdrop()], ["words"], [[]])


@pytest.fixture(autouse=True)
def home(store):
    store.cases.judges.add(("1", "ocr"))
    return set_up(store)


def judge(store, score, version="1"):
    """Judge the one image that is admitted."""
    [ticket] = store.backlog.admit(8)
    outcome = assessment(score, "words")
    store.backlog.finish(
        ticket, outcome, evidence=b"copy", fingerprint=MARKS, model_version=version, encoders="ocr"
    )


def judged(store, file, score, version="1", **where):
    """Return the case of a file that must go to a worker."""
    case_id = open_case(store, file, **where)
    judge(store, score, version)
    return store.cases.get(case_id)


def reposted(store, file):
    """Return the case of a file that must not."""
    case_id = open_case(store, file)
    assert store.backlog.admit(8) == []
    return store.cases.get(case_id)


def test_a_repost_is_decided_on_arrival_with_its_evidence_and_keywords(store):
    judged(store, b"emoji", 0.1), judged(store, b"hate", 0.9)
    store.unexplained.finish(store.unexplained.admit(1)[0], Explanation(keywords=("a",)), b"boxed")
    assert not reposted(store, b"emoji").steps
    again = reposted(store, b"hate")
    image = again.deciding_image
    assert (image.evidence, image.boxed, image.explanation.keywords) == (b"copy", b"boxed", ("a",))
    assert (again.number, again.awaits_keywords) == (2, False)


def test_copies_that_wait_together_share_a_verdict_and_an_explanation(store, home, monkeypatch):
    monkeypatch.setattr(lines, "COPIES_AT_ONCE", 2)
    raid = [NewPost(home, post(), [NewImage("1", "a.png", b"raid")]) for _ in range(5)]
    ids = [each.case_id for each in store.cases.open_all([*raid, raid[0]])]
    judge(store, 0.9)
    [ticket] = store.unexplained.admit(8)
    [heir] = store.unexplained.finish(ticket, Explanation(keywords=("a",)), b"boxed").heirs
    assert not store.unexplained.finish(heir, Explanation(keywords=("a",)), b"boxed").heirs
    cases = [store.cases.get(each) for each in ids]
    assert [case.number for case in cases] == [1, 2, 3, 4, 5, 1]
    assert {case.deciding_image.boxed for case in cases} == {b"boxed"}
    assert store.communities.tally(home).scanned == 5


def test_copies_outlive_the_erasure_of_the_one_that_a_worker_has(store, home, settings):
    first = store.cases.open(home, post(author="1"), [NewImage("1", "a.png", b"raid")])
    [ticket] = store.backlog.admit(8)
    second = open_case(store, b"raid")
    store.privacy.erase_member(home, "1")
    store.backlog.finish(ticket, assessment(0.1))
    judge(store, 0.9)
    assert (store.cases.get(first), store.cases.get(second).number) == (None, 1)
    store.privacy.erase_member(home, "7")
    assert sql(settings.data_dir, "SELECT id FROM images") == []
    judged(store, b"raid", 0.9)


def test_a_ruling_reaches_reposts_without_a_worker_and_no_other_community(store):
    set_up(store, "other")
    case = judged(store, b"meme", 0.9)
    store.reviews.rule(case.id, "moderator", hate=False)
    assert [reposted(store, b"meme").verdict.decision.acts for _ in range(2)] == [False] * 2
    assert judged(store, b"meme", 0.9, community="other").verdict.decision.acts


def test_what_a_likeness_excused_stays_excused_until_the_ruling_is_undone(store):
    case = judged(store, b"meme", 0.9)
    store.reviews.rule(case.id, "moderator", hate=False)
    assert not judged(store, b"resized", 0.9).steps
    assert not reposted(store, b"resized").steps
    store.reviews.undo(case.id, "moderator")
    assert judged(store, b"resized", 0.9).deciding_image.evidence == b"copy"
    assert reposted(store, b"meme").steps


def test_an_allowed_file_is_judged_again_when_its_picture_is_needed(store, home):
    judged(store, b"emoji", 0.1)
    store.cases.open(home, post(), [NewImage("1", "a.png", b"emoji")], reported_by="8")
    judge(store, 0.1)
    judged(store, b"other", 0.1)
    set_up(store, policy=b"rules: [{name: a, when: {hate: 0.1}, do: flag}]")
    assert judged(store, b"other", 0.1).deciding_image.evidence == b"copy"


def test_a_new_model_or_adapter_has_its_own_say(store, home):
    judged(store, b"hate", 0.9)
    store.cases.judges.clear()
    store.cases.judges.add(("2", "ocr"))
    judged(store, b"hate", 0.9, "2")
    reposted(store, b"hate")

    store.feedback.request(home)
    learnt = Learnt(base="2", adaptation=Adaptation(base="2", weights=bytes(12)))
    version = store.feedback.finish(store.feedback.next_request(), learnt)
    judged(store, b"hate", 0.9, f"2/{version.number}")
    reposted(store, b"hate")
    store.versions.roll_back(home)
    judged(store, b"hate", 0.9, "2")


@pytest.mark.parametrize("judges", [set(), {("1", "another ocr")}])
def test_nothing_is_taken_over_from_another_ocr_or_before_the_workers_are_known(store, judges):
    judged(store, b"unread", 0.1)
    store.cases.judges.clear()
    store.cases.judges.update(judges)
    assert judged(store, b"unread", 0.9).verdict.decision.acts


def test_a_report_counts_though_it_shares_a_transaction_with_its_post(store, home):
    judged(store, b"emoji", 0.1)
    given = home, post(), [NewImage("1", "a.png", b"emoji")]
    plain, reported = store.cases.open_all([NewPost(*given), NewPost(*given, reported_by="8")])
    judge(store, 0.1)
    assert plain.case_id == reported.case_id
    assert store.cases.get(plain.case_id).review.reported_by == "8"


def test_a_late_repost_and_an_edit_that_adds_one_are_only_flagged(store, home):
    set_up(store, policy=REMOVES)
    judged(store, b"hate", 0.99), judged(store, b"emoji", 0.1)
    hate, emoji = NewImage("1", "a.png", b"hate"), NewImage("2", "b.png", b"emoji")
    store.cases.open(home, edited := post(), [emoji])
    for late in (post(late=True), edited.model_copy(update={"late": True})):
        case = store.cases.get(store.cases.open(home, late, [hate]))
        assert Action.REMOVE in case.steps and carry_out(store, case) == [Action.FLAG]


def test_a_file_that_was_set_aside_gets_another_chance_later(store, monkeypatch):
    open_case(store, b"poison")
    store.backlog.finish(store.backlog.admit(8)[0], NotScanned(reason="it kills workers"))
    assert reposted(store, b"poison").deciding_image.outcome.reason == "it kills workers"
    monkeypatch.setattr(reposts, "UNSCANNED_FOR", timedelta())
    judged(store, b"poison", 0.1)
