import tempfile
from collections import Counter
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from memewarden.store import open_store
from tests.fakes.judge import assessment
from tests.fakes.posts import decided, open_case, set_up


def test_an_admitted_image_keeps_its_place_until_it_is_judged(store):
    set_up(store)
    first, second, third = (open_case(store, b"%d" % number) for number in range(3))
    tickets = store.backlog.admit(2)
    assert [ticket.case_id for ticket in tickets] == [first, second]
    assert store.backlog.admit(2) == tickets

    store.backlog.finish(tickets[0], assessment(0))
    assert [ticket.case_id for ticket in store.backlog.admit(2)] == [second, third]


@settings(max_examples=10)
@given(st.lists(st.sampled_from("abc"), max_size=12), st.integers(1, 4))
def test_no_community_gets_two_turns_ahead_of_one_that_waits(arrivals, limit):
    with (
        tempfile.TemporaryDirectory() as folder,
        open_store(Path(folder, "data"), Path(folder, "key")) as store,
    ):
        for name in "abc":
            set_up(store, name)
        owners = {
            open_case(store, b"%d" % n, community=name): name for n, name in enumerate(arrivals)
        }
        posted, admitted = Counter(arrivals), set()
        for left in range(len(arrivals), 0, -1):
            tickets = store.backlog.admit(limit)
            assert len(tickets) == min(limit, left)
            admitted |= {ticket.case_id for ticket in tickets}
            turns = Counter(owners[case_id] for case_id in admitted)
            for waiting in posted - turns:
                assert max(turns.values()) <= turns[waiting] + 1
            store.backlog.finish(tickets[0], assessment(0))
        assert store.backlog.admit(limit) == []


def test_the_bytes_admitted_are_bounded_and_a_large_image_keeps_its_turn(store):
    set_up(store)
    files = b"a" * 400, b"b" * 400, b"c" * 5000, b"d"
    first, second, large, small = (open_case(store, each) for each in files)
    for expected in ([first, second], [large], [small]):
        tickets = store.backlog.admit(8, most_bytes=1000)
        assert [ticket.case_id for ticket in tickets] == expected
        for ticket in tickets:
            store.backlog.finish(ticket, assessment(0))


def test_what_waits_is_counted_by_community(store):
    home, other = set_up(store), set_up(store, "other")
    assert store.backlog.depth() == (0, None)
    open_case(store, b"a", b"b")
    open_case(store, b"c", community="other")
    waiting = store.backlog.waiting()
    assert (waiting[home.id].count, waiting[other.id].count) == (2, 1)
    assert waiting[home.id].since < waiting[other.id].since
    assert store.backlog.depth() == (3, waiting[home.id].since)


def test_a_flooded_community_waits_for_its_keywords_and_no_other_does(store):
    set_up(store), set_up(store, "quiet")
    flooded, quiet = decided(store, 0.9), decided(store, 0.9, community="quiet")
    open_case(store, b"waits")
    assert [ticket.case_id for ticket in store.unexplained.admit(2)] == [quiet.id]
    store.backlog.admit(1)
    assert {ticket.case_id for ticket in store.unexplained.admit(2)} == {quiet.id, flooded.id}
