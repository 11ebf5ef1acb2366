from datetime import timedelta

import pytest

from memewarden.moderation.assessment import NotScanned
from memewarden.moderation.case import Step, StepState
from memewarden.moderation.policy import Action
from memewarden.store.opening import NewImage
from tests.fakes.judge import assessment
from tests.fakes.postgres import sqlite_only
from tests.fakes.posts import REMOVES, add_images, carry_out, decided, open_case, post, set_up, sql


@pytest.fixture(autouse=True)
def home(store):
    return set_up(store)


def test_a_post_seen_twice_is_one_case(store, home):
    seen = (home, post(), [NewImage("1", "a.png", b"image")])
    assert store.cases.open(*seen) == store.cases.open(*seen)
    assert len(store.backlog.admit(8)) == 1


def test_a_case_waits_for_all_its_images(store):
    case_id = open_case(store, b"one", b"two")
    store.backlog.finish(store.backlog.admit(8)[0], assessment(0.99))
    store.cases.settle()
    assert store.cases.get(case_id) is None
    assert store.actions.due("test") == {}


def test_only_flagged_images_keep_a_picture_and_none_keeps_its_original(store, settings):
    case = decided(store, 0.1, 0.6, 0.8)
    assert case.verdict.position == 2
    assert [image.evidence for image in case.images] == [None, b"copy", b"copy"]
    assert sql(settings.data_dir, "SELECT * FROM backlog") == []


def test_the_policy_in_force_at_the_end_decides(store):
    case_id = open_case(store, b"image")
    [ticket] = store.backlog.admit(8)
    set_up(store, policy=REMOVES)
    store.backlog.finish(ticket, assessment(0.99))
    assert store.cases.get(case_id).next_task == Action.REMOVE


def test_shadow_mode_turns_even_a_lone_notice_into_a_card(store):
    set_up(store, policy=b"mode: shadow\nrules: [{name: a, when: {hate: 0.5}, do: [notify]}]")
    case = decided(store, 0.9)
    assert case.has(Action.NOTIFY, StepState.SKIPPED)
    assert case.next_task == Action.FLAG


def test_a_case_is_due_until_its_last_step_is_over(store):
    set_up(store, policy=REMOVES)
    case = decided(store, 0.99)
    assert store.actions.due("test") == {case.community.id: case.id}
    assert carry_out(store, case) == [Action.REMOVE, Action.NOTIFY, Action.FLAG]
    assert store.actions.due("test") == {}


def test_a_postponed_case_lets_others_pass_until_the_next_setup(store):
    stuck, following = decided(store, 0.9), decided(store, 0.9)
    for _ in range(12):
        store.actions.postpone(stuck.id)
    assert store.actions.due("test") == {following.community.id: following.id}
    store.actions.finish(following, Action.FLAG, Step(StepState.DONE))
    assert store.actions.due("test") == {}
    set_up(store)
    assert store.actions.due("test") == {stuck.community.id: stuck.id}


@pytest.mark.parametrize(
    ("days", "kept"),
    [(6, {"allowed", "flagged", "open"}), (8, {"flagged", "open"}), (31, set())],
)
def test_cases_expire_with_everything_in_them(store, settings, days, kept):
    names = {
        decided(store, 0.1).id: "allowed",
        decided(store, 0.9).id: "flagged",
        open_case(store, b"image", NotScanned(reason="too large")): "open",
    }
    sql(settings.data_dir, "UPDATE cases SET created_at = datetime('now', ?)", f"-{days} days")

    store.privacy.expire(allowed=timedelta(days=7), flagged=timedelta(days=30))

    for query in ("SELECT id FROM cases", "SELECT case_id FROM images"):
        assert {names[case_id] for (case_id,) in sql(settings.data_dir, query)} == kept
    for table in ("actions", "backlog"):
        assert bool(sql(settings.data_dir, f"SELECT * FROM {table}")) == bool(kept)


@sqlite_only
def test_a_result_for_an_erased_image_does_not_land_on_another(store, home):
    open_case(store, b"erased")
    [ticket] = store.backlog.admit(1)
    store.privacy.erase_member(home, "7")
    open_case(store, b"next")
    store.backlog.finish(ticket, assessment(0.99))
    [waiting] = store.backlog.admit(1)
    assert waiting.image_id == ticket.image_id and store.backlog.read(waiting)[0] == b"next"


def test_an_edit_that_turns_a_warning_into_a_removal_brings_a_new_notice(store):
    set_up(store, policy=REMOVES.replace(b"[flag]", b"[notify]"))
    case = decided(store, 0.6)
    assert carry_out(store, case) == [Action.NOTIFY]
    case = add_images(store, case.post, 0.99)
    assert carry_out(store, case) == [Action.REMOVE, Action.NOTIFY, Action.FLAG]
