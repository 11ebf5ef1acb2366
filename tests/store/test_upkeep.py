from datetime import timedelta

from memewarden.store import privacy
from tests.fakes.posts import carry_out, decided, set_up, sql


def test_the_pictures_that_are_least_needed_go_first_and_their_cases_stay(store):
    set_up(store)
    undrawn, unreviewed, older, newer = cases = [decided(store, 0.7) for _ in range(4)]
    for case in (newer, older):
        store.reviews.rule(case.id, "moderator", hate=True)
    for case in (unreviewed, older, newer):
        carry_out(store, case)
    each, gone = store.upkeep.evidence_bytes() // 4, []

    for expected in (older, newer, unreviewed, undrawn):
        assert store.upkeep.shed_evidence(each) == 1
        gone.append(expected)
        for case in cases:
            image = store.cases.get(case.id).deciding_image
            assert (image.evidence is None) == (case in gone)
            assert image.outcome == case.deciding_image.outcome
    assert store.upkeep.evidence_bytes() == store.upkeep.shed_evidence(each) == 0


def test_old_cases_go_a_few_at_a_time(store, settings, monkeypatch):
    monkeypatch.setattr(privacy, "CASES_AT_ONCE", 2)
    set_up(store)
    for _ in range(3):
        decided(store, 0.1)
    for more, left in ((True, 1), (False, 0)):
        assert store.privacy.expire(allowed=timedelta(), flagged=timedelta()) == more
        assert sql(settings.data_dir, "SELECT count(*) FROM cases") == [(left,)]
