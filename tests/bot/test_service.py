from memewarden.bot import housekeeping, metrics, vitals
from memewarden.bot.housekeeping import expire
from tests.fakes.posts import decided, set_up, sql


def test_what_passed_on_reddit_goes_in_two_days_without_signing_in_there(store, settings):
    for name in ("home", "subreddit"):
        set_up(store, name)
    kept, gone = decided(store, 0.1), decided(store, 0.1, community="subreddit")
    data = settings.data_dir
    sql(data, "UPDATE communities SET platform = 'reddit' WHERE external_id = 'subreddit'")
    sql(data, "UPDATE cases SET created_at = datetime('now', '-2 days')")
    expire(store, settings)
    assert store.cases.get(kept.id) and not store.cases.get(gone.id)


def test_evidence_is_brought_within_its_cap(store, settings, monkeypatch):
    set_up(store)
    cases = [decided(store, 0.7) for _ in range(3)]
    each = store.upkeep.evidence_bytes() // 3
    monkeypatch.setattr(housekeeping, "MEGABYTE", each)
    housekeeping.cap_evidence(store, settings.model_copy(update={"max_evidence_mb": 2}))
    kept = [store.cases.get(case.id).deciding_image.evidence for case in cases]
    assert kept == [None, b"copy", b"copy"]
    assert f"memewarden_evidence_bytes {2 * each}.0" in metrics.render().decode()


def test_a_probe_that_hangs_ends_readiness_and_then_liveness(monkeypatch):
    seen = vitals.Vitals()
    monkeypatch.setattr(vitals, "monotonic", lambda: 0)
    seen.note("database", True)
    seen.note("redis", False)
    for seconds, ready, live in ((1, True, True), (60, False, True), (600, False, False)):
        monkeypatch.setattr(vitals, "monotonic", lambda seconds=seconds: seconds)
        assert (seen.readiness(), seen.is_live()) == ({"database": ready, "redis": False}, live)
