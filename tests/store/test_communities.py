import pytest

from memewarden.errors import InvalidPolicy
from memewarden.moderation.policy import parse_policy, preset
from tests.fakes.posts import REMOVES, set_up


def test_a_community_that_was_only_met_is_not_set_up(store):
    assert store.communities.meet("test", "home")
    assert not store.communities.meet("test", "home")
    assert store.communities.get("test", "home") is None


def test_a_first_setup_takes_the_default_preset(store):
    assert set_up(store, policy=None).policy == preset("balanced")


def test_moving_the_review_channel_keeps_the_policy(store):
    set_up(store, policy=REMOVES)
    moved = store.communities.set_up("test", "home", review_channel="other", set_by="admin")
    assert (moved.review_channel, moved.policy) == ("other", parse_policy(REMOVES))


@pytest.mark.parametrize("policy", [b"rulez: []", b"", "no-such-preset"])
def test_a_bad_policy_changes_nothing(store, policy):
    before = set_up(store)
    with pytest.raises(InvalidPolicy):
        store.communities.set_up("test", "home", review_channel="other", set_by="a", policy=policy)
    assert store.communities.get("test", "home") == before
