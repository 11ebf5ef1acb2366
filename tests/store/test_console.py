from collections import Counter
from datetime import timedelta

import pytest

from memewarden.errors import Refused
from memewarden.moderation.review import ERASED, Labels
from memewarden.store import open_configured
from memewarden.store.docket import View
from memewarden.store.figures import Measure, delay_within
from memewarden.store.passes import Kind
from tests.fakes.posts import REMOVES, carry_out, decided, set_up, sql


def totals(store, community):
    days = store.figures.days([community.id], 2)
    return [sum(day.total(measure) for day in days) for measure in Measure]


def log(store, community):
    events = store.docket.events(community.id, before=None, limit=100)
    return [(event.actor, event.deed) for event in reversed(events)]


def test_counts_follow_rulings_and_outlive_cases_and_the_log(store):
    home = set_up(store, policy=REMOVES)
    _, wrong, right = (decided(store, score) for score in (0.1, 0.6, 0.95))
    carry_out(store, right)
    store.reviews.rule(wrong.id, "mod", hate=True)
    store.reviews.undo(wrong.id, "mod")
    store.reviews.rule(wrong.id, "mod", hate=False)
    store.reviews.rule(right.id, "mod", hate=True)
    store.reviews.correct(right.id, "mod", Labels(humor=True))
    store.communities.configure(home, by="mod", paused=True)

    assert totals(store, home) == [3, 2, 1, 1]
    assert log(store, home) == [
        ("admin", "policy"),
        *((None, deed) for deed in ("flag", "flag", "remove", "notify")),
        *(("mod", deed) for deed in ("confirmed", "undo", "cleared", "confirmed", "correct")),
        ("mod", "settings"),
    ]
    store.privacy.expire(allowed=timedelta(), flagged=timedelta())
    assert totals(store, home) == [3, 2, 1, 1] and log(store, home) == []


def test_erasure_reaches_the_log_and_the_passes(store, settings):
    home = set_up(store)
    store.passes.set_address("http://console")
    session = store.passes.sign_in(store.passes.link(home, "mod").partition("#")[2])
    case = decided(store, 0.7)
    store.reviews.rule(case.id, "mod", hate=True)
    assert store.passes.find(Kind.SESSION, session).holder == "mod"

    store.privacy.erase_member(home, "mod", by="mod")
    assert (ERASED, "confirmed") in log(store, home) and "'mod'" not in str(log(store, home))
    assert sql(settings.data_dir, "SELECT holder FROM passes") == []
    store.privacy.erase_member(home, case.post.author, by="admin")
    assert [deed for _, deed in log(store, home)] == ["policy", "sign-in", "erase", "erase"]
    assert log(store, home)[-2:] == [(ERASED, "erase"), ("admin", "erase")]


def test_every_view_pages_and_a_stale_policy_is_refused(store):
    home = set_up(store, policy=REMOVES)
    first, second = decided(store, 0.95), decided(store, 0.7)
    [newest] = store.docket.cases(View.WAITING, home.id, limit=1)
    [older] = store.docket.cases(View.WAITING, None, before=(newest.opened_at, newest.id), limit=9)
    assert (newest.id, older.id) == (second.id, first.id)

    carry_out(store, first)
    store.reviews.appeal(first.id, first.post.author, "")
    store.reviews.rule(second.id, "mod", hate=False)
    assert [store.docket.count(view, home.id, limit=9) for view in View] == [1, 1, 0, 1, 0]

    store.communities.set_policy(home, "strict", set_by="a", only_if_unchanged=True)
    with pytest.raises(Refused):
        store.communities.set_policy(home, "balanced", set_by="b", only_if_unchanged=True)


def test_an_upgrade_logs_and_counts_the_cases_that_it_finds(settings, first_release):
    with open_configured(settings) as store:
        assert (None, "flag") in log(store, store.communities.get("test", "home"))
    counts = sql(settings.data_dir, "SELECT measure, total FROM counts WHERE measure = 'flagged'")
    assert counts == [("flagged", 1)]


def test_a_delay_is_the_edge_of_its_band():
    bands = Counter({"1": 50, "5": 45, "60": 5})
    assert [delay_within(bands, share) for share in (0.5, 0.95, 0.96)] == [1, 5, 60]
    assert delay_within(Counter(), 0.5) is None


def test_recent_posts_come_newest_first_with_all_their_images(store):
    home = set_up(store)
    _, several, ruled = decided(store, 0.1), decided(store, 0.2, 0.3), decided(store, 0.7)
    store.reviews.rule(ruled.id, "mod", hate=False)
    assert [
        (past.post, [each.hate for each in past.outcomes], past.resolution)
        for past in store.cases.recent(home, 2)
    ] == [(ruled.post, [0.7], "cleared"), (several.post, [0.2, 0.3], None)]
