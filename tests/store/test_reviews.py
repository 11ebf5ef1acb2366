import tempfile
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import event

from memewarden.errors import Refused
from memewarden.moderation.case import FollowUp, Step, StepState
from memewarden.moderation.policy import Action
from memewarden.moderation.review import Resolution, Source
from memewarden.store import open_store
from memewarden.store.opening import NewImage
from tests.fakes.judge import assessment
from tests.fakes.postgres import sqlite_only
from tests.fakes.posts import REMOVES, add_images, carry_out, decided, open_case, post, set_up, sql

TIMES_OUT = REMOVES.replace(b"notify]", b"notify, timeout]")


@pytest.fixture(autouse=True)
def home(store):
    return set_up(store, policy=TIMES_OUT)


def test_a_ruling_between_reading_a_case_and_acting_on_it_stops_the_action(store):
    case = decided(store, 0.99)
    store.reviews.rule(case.id, "moderator", hate=False)
    assert not store.actions.begin(case.id, case.next_task)
    assert carry_out(store, case) == [Action.FLAG]


def test_a_timeout_that_was_under_way_during_a_ruling_is_lifted(store):
    case = decided(store, 0.99)
    store.actions.begin(case.id, Action.TIMEOUT)
    store.reviews.rule(case.id, "moderator", hate=False)
    store.actions.finish(case, Action.TIMEOUT, Step(StepState.DONE))
    assert carry_out(store, case) == [FollowUp.RELEASE, FollowUp.ACQUIT, Action.FLAG]


def test_a_pause_stops_what_was_decided_before_it_but_not_a_moderator(store, home):
    automatic, confirmed = decided(store, 0.99), decided(store, 0.99)
    store.communities.configure(home, paused=True)
    store.reviews.rule(confirmed.id, "moderator", hate=True)
    assert carry_out(store, automatic) == [Action.FLAG]
    assert carry_out(store, confirmed) == [Action.REMOVE, Action.NOTIFY, Action.FLAG]


def test_shadow_mode_stops_what_was_decided_before_it(store):
    case = decided(store, 0.99)
    set_up(store, policy=TIMES_OUT + b"mode: shadow")
    assert carry_out(store, case) == [Action.FLAG]


def test_a_failed_removal_does_not_let_a_second_ruling_overturn_the_first(store):
    case = decided(store, 0.99)
    store.actions.begin(case.id, Action.REMOVE)
    store.actions.finish(case, Action.REMOVE, Step(StepState.FAILED))
    store.reviews.rule(case.id, "moderator", hate=False)
    with pytest.raises(Refused, match="settled already"):
        store.reviews.rule(case.id, "colleague", hate=True)


@pytest.mark.parametrize("move", ["appeal", "undo"])
def test_a_ruling_on_a_whole_raid_leaves_what_was_appealed_or_withdrawn(store, move):
    case = decided(store, 0.99)
    carry_out(store, case)
    MOVES[move](store, case)
    with pytest.raises(Refused):
        store.reviews.rule(case.id, "moderator", hate=True, source=Source.RAID)


def test_clearing_a_card_lifts_its_timeout_but_passes_no_image_that_still_waits(store, home):
    case = decided(store, 0.99)
    carry_out(store, case)
    store.cases.open(home, case.post, [NewImage("edited in", "b.png", b"other")])
    store.reviews.rule(case.id, "moderator", hate=False)
    store.backlog.finish(store.backlog.admit(1)[0], assessment(0.6), evidence=b"copy")
    store.cases.settle()
    assert carry_out(store, case) == [FollowUp.RELEASE, FollowUp.ACQUIT]
    store.cases.settle()
    assert carry_out(store, case) == [Action.FLAG]
    assert store.cases.get(case.id).verdict.position == 1


def test_purge_reaches_the_twins_of_each_image_that_drew_an_action(store, home):
    files = [NewImage(name, name, name.encode()) for name in ("gravest", "flagged", "harmless")]
    case_id = store.cases.open(home, post(), files)
    for ticket, score in zip(store.backlog.admit(8), (0.8, 0.7, 0.1), strict=True):
        store.backlog.finish(
            ticket, assessment(score), evidence=b"copy", model_version="1", encoders="1"
        )
    store.cases.judges.add(("1", "1"))
    twins = [store.cases.open(home, post(), [file]) for file in files]
    store.cases.settle()
    store.privacy.purge(case_id, "moderator")
    assert [store.cases.get(twin).deciding_image.purged for twin in twins] == [True, True, False]


@pytest.fixture
def queries(store):
    """Each statement that the store runs, with its values."""
    run = []
    engine = store.cases.sessions.kw["bind"]
    event.listen(engine, "before_cursor_execute", lambda *given: run.append(given[2:4]))
    return run


@sqlite_only
def test_checking_the_cap_reads_only_the_last_hours_actions(store, settings, queries):
    store.actions.begin(decided(store, 0.99).id, Action.REMOVE)
    [(query, values)] = [each for each in queries if "first_tried_at >" in each[0]]
    plan = sql(settings.data_dir, f"EXPLAIN QUERY PLAN {query}", *values)
    assert "ix_actions_first_tried_at" in plan[0][-1]


def test_a_raid_is_read_in_as_many_queries_however_large_it_is(store, queries):
    counts = []
    for _ in range(2):
        for _ in range(5):
            store.raids.fold((case := decided(store, 0.6)).id)
            carry_out(store, case)
        queries.clear()
        assert store.raids.to_summarise(case.id)
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_the_cap_counts_posts_in_the_last_hour_in_one_community(store, settings):
    for name in ("home", "other"):
        set_up(store, name, TIMES_OUT + b"max_removals_per_hour: 2")
    done = [carry_out(store, decided(store, 0.99)) for _ in range(3)]
    assert [len(tasks) for tasks in done] == [4, 4, 1]
    assert Action.REMOVE in carry_out(store, decided(store, 0.99, community="other"))
    sql(settings.data_dir, "UPDATE actions SET first_tried_at = datetime('now', '-61 minutes')")
    assert Action.REMOVE in carry_out(store, decided(store, 0.99))


def test_a_removal_goes_ahead_of_older_cards(store):
    decided(store, 0.6)
    removal = decided(store, 0.99)
    assert store.actions.due("test") == {removal.community.id: removal.id}


def test_what_is_seen_on_a_platform_labels_one_image_and_the_latest_word_stands(store, settings):
    case = decided(store, 0.1, 0.99, 0.2)
    labels = {
        Resolution.CLEARED: [(1, 0)],
        Resolution.CONFIRMED: [(1, 1)],
        Resolution.DISMISSED: [],
    }
    for resolution, rows in labels.items():
        store.reviews.observe(case.id, "moderator", resolution)
        assert sql(settings.data_dir, "SELECT position, hate FROM rulings") == rows
    assert carry_out(store, case) == []


def test_an_approval_before_the_verdict_leaves_no_action_label_or_picture(store, settings):
    case_id = open_case(store, b"image")
    store.reviews.observe(case_id, "moderator", Resolution.CLEARED)
    store.backlog.finish(store.backlog.admit(1)[0], assessment(0.99), evidence=b"copy")
    store.cases.settle()
    case = store.cases.get(case_id)
    assert (case.steps, case.deciding_image.evidence) == ({}, None)
    assert sql(settings.data_dir, "SELECT * FROM rulings") == []


def test_only_the_author_can_appeal(store):
    case = decided(store, 0.99)
    carry_out(store, case)
    with pytest.raises(Refused):
        store.reviews.appeal(case.id, "someone else", "words")
    assert store.cases.get(case.id).review.appeal is None


def test_a_ruling_outlives_its_case_and_still_counts(store, settings):
    first = decided(store, 0.6)
    store.reviews.rule(first.id, "moderator", hate=True)
    sql(settings.data_dir, "UPDATE cases SET created_at = datetime('now', '-31 days')")
    store.privacy.expire(allowed=timedelta(days=7), flagged=timedelta(days=30))
    assert store.cases.get(first.id) is None
    assert decided(store, 0.6).earlier_confirmed == (1,)
    assert decided(store, 0.6, author="8").earlier_confirmed == ()


def test_a_card_that_was_being_sent_as_its_case_was_erased_is_blanked(store, home):
    case = decided(store, 0.6)
    store.actions.begin(case.id, Action.FLAG)
    store.privacy.erase_member(home, case.post.author)
    store.actions.finish(case, Action.FLAG, Step(StepState.DONE, reference="card"))
    assert store.actions.take_retired_card("test").reference == "card"


MOVES = {
    "confirm": lambda store, case: store.reviews.rule(case.id, "moderator", hate=True),
    "clear": lambda store, case: store.reviews.rule(case.id, "moderator", hate=False),
    "undo": lambda store, case: store.reviews.undo(case.id, "moderator"),
    "appeal": lambda store, case: store.reviews.appeal(case.id, case.post.author, "words"),
    "purge": lambda store, case: store.privacy.purge(case.id, "moderator"),
    "edit": lambda store, case: add_images(store, case.post, 0.6),
    "act": carry_out,
}


@sqlite_only
@settings(max_examples=25)
@given(st.sampled_from([0.6, 0.99]), st.lists(st.sampled_from(sorted(MOVES)), max_size=6))
def test_in_any_order_of_events_a_case_ends_at_rest_and_as_last_ruled(score, moves):
    with (
        tempfile.TemporaryDirectory() as folder,
        open_store(Path(folder, "data"), Path(folder, "key")) as store,
    ):
        set_up(store, policy=TIMES_OUT)
        case, done = add_images(store, post(), score), []
        for move in moves:
            with suppress(Refused):
                result = MOVES[move](store, case)
                done += result if move == "act" else []
        done += carry_out(store, case)
        case = store.cases.get(case.id)
        assert store.actions.due("test") == {} and case.card

    ruled = {Resolution.CONFIRMED: True, Resolution.CLEARED: False, None: None}
    assert case.review.labels.hate == ruled[case.review.resolution]
    assert done.count(Action.TIMEOUT) <= 1
    if case.review.resolution == Resolution.CONFIRMED:
        assert Action.REMOVE in done and case.review.in_force
    if case.review.resolution == Resolution.CLEARED and "edit" not in moves:
        assert done.count(Action.TIMEOUT) == done.count(FollowUp.RELEASE)
