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
