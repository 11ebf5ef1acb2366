import itertools
import re
from datetime import timedelta
from unittest.mock import Mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memewarden.errors import InvalidPolicy
from memewarden.moderation.conditions import Conditions
from memewarden.moderation.decision import decide
from memewarden.moderation.policy import Policy, parse_policy
from memewarden.moderation.post import Post
from memewarden.moderation.vocabulary import fold
from tests.moderation.outcomes import UNSCANNED, policy_of, seen

DAY = timedelta(days=1)
CLEAN = """\
max_removals_per_hour: 5
rules:
  - name: newcomer
    when: {hate: ">= 0.6", account_age: "< 7d", member_age: "< 2h"}
    do: [remove, timeout]
    timeout: 90m
  - name: watchwords
    when:
      words: [go home, vermin]
      channel: [123]
    do: [flag]
"""


def posted(**fields):
    ids = dict.fromkeys(["platform", "community", "id", "url", "author", "author_name"], "1")
    return Post(**ids | {"channel": "1"} | fields)


def edited(old, new):
    assert old in CLEAN
    return CLEAN.replace(old, new, 1).encode()


@pytest.mark.parametrize(
    ("phrase", "text", "matches"),
    [
        ("rat", "A RAT!", True),
        ("rat", "grateful", False),
        ("go home", "go\n  home", True),
        ("go home", "home, go", False),
        ("don't belong", "you don\u2019t belong", True),
        ("rat", "\uff52\uff41\uff54", True),
        ("a.b", "axb", False),
        ("1488", "14 88", False),
        ("害虫", "他们是害虫啊", True),
    ],
)
def test_words_match_whole_in_any_letter_case(phrase, text, matches):
    assert Conditions(words=[phrase]).match(seen(text=text)) is matches


def test_a_list_of_words_is_read_once_however_many_images_it_meets(monkeypatch):
    when = Conditions(words=[f"word {n}" for n in range(100)])
    assert when.match(seen(text="a word 99")) and when == Conditions(words=when.words)
    monkeypatch.setattr("memewarden.moderation.conditions.fold", folds := Mock(wraps=fold))
    assert not when.match(seen(text="word 100")) and folds.call_count == 1


@pytest.mark.parametrize(
    ("when", "post", "matches"),
    [
        ({"channel": "5"}, posted(channel="5"), True),
        ({"channel": "5"}, posted(parent_channels=("4", "5")), True),
        ({"channel": "5"}, posted(), False),
        ({"channel": "5"}, None, False),
        ({"account_age": "< 7d"}, posted(account_age=6 * DAY), True),
        ({"account_age": "< 7d"}, posted(account_age=7 * DAY), False),
        ({"account_age": "< 7d"}, posted(member_age=DAY), False),
        ({"member_age": ">= 1w"}, posted(member_age=7 * DAY), True),
        ({"member_age": ">= 0m"}, posted(), False),
    ],
)
def test_a_condition_on_the_post_needs_the_fact_to_be_known(when, post, matches):
    assert Conditions(**when).match(seen(), post) is matches
    assert Conditions(**when, scanned=False).match(UNSCANNED, post) is matches


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.upper().encode("utf-8-sig"),
        edited("7d", "1 week"),
        edited("7d", "168 Hours"),
        edited('"< 2h"', "<120min"),
        edited("90m", "90 mins"),
        edited("[123]", "<#123>"),
        edited("[go home, vermin]", "Go Home, vermin"),
    ],
    ids=itertools.count(),
)
def test_other_ways_of_writing_mean_the_same(data):
    assert parse_policy(data) == parse_policy(CLEAN.encode())


@pytest.mark.parametrize(
    ("old", "new", "line", "fix"),
    [
        ("< 7d", "7d", 4, '"< 7d"'),
        ("< 7d", "< 7", 4, "10m, 12h, 7d"),
        ("< 7d", "< 1 month", 4, "10m, 12h, 7d"),
        ("< 7d", "< 0d", 4, "can never match"),
        ("account_age", "acount_age", 4, 'Did you mean "account_age"?'),
        ("90m", "90ms", 6, "not a length of time"),
        ("90m", "29d", 6, "1m to 28d"),
        ("90m", "0m", 6, "1m to 28d"),
        ("remove, timeout", "remove", 6, 'Add it to "do"'),
        ("[flag]", "[flair]", 11, "needs its text"),
        ("vermin", "verm*", 9, "List each form"),
        ("vermin", "'!!'", 9, "can never match"),
        (": 5", ": 0", 1, "greater than or equal to 1"),
    ],
)
def test_a_wrong_value_is_refused_with_its_line_and_the_fix(old, new, line, fix):
    with pytest.raises(InvalidPolicy, match=f"^Line {line}: .*{re.escape(fix)}.*$"):
        parse_policy(edited(old, new))


def test_what_only_another_platform_has_is_refused():
    with pytest.raises(InvalidPolicy, match='Line 11: "lock" works only on Reddit'):
        parse_policy(edited("[flag]", "[lock]"), "discord")
    with pytest.raises(InvalidPolicy, match='Line 6: "timeout" works only on Discord'):
        parse_policy(CLEAN.encode(), "reddit")


def test_a_removal_reason_keeps_its_commas():
    policy = parse_policy(b"hate_reasons: Hate, or slurs\nrules: []", "reddit")
    assert policy.means_hate("HATE, or slurs ") and not policy.means_hate("hate")


def test_a_timeout_has_a_length_and_leaves_a_card():
    policy = parse_policy(CLEAN.encode())
    assert Policy.model_validate(policy.model_dump(mode="json")) == policy
    newcomer = posted(account_age=DAY, member_age=timedelta())
    assert decide(policy, seen(0.7), newcomer).timeout == timedelta(minutes=90)
    bare = decide(policy_of(("hate: 0.5", "timeout")), seen(0.7))
    assert (bare.actions, bare.timeout) == (("flag", "timeout"), timedelta(minutes=10))


conditions = st.fixed_dictionaries(
    {"scanned": st.just(True)},
    optional={
        "words": st.lists(st.sampled_from(["a", "b", "a b"]), min_size=1),
        "channel": st.lists(st.sampled_from("12"), min_size=1),
        "member_age": st.sampled_from(["< 2d", "<= 2d", "> 2d", ">= 0d", "< 4d", ">= 4d"]),
    },
).map(Conditions.model_validate)
EVERY_KIND = [
    (seen(text=text), posted(channel=channel, member_age=age))
    for text in ("", "a", "b", "a b")
    for channel in "123"
    for age in (None, *(days * DAY for days in range(6)))
]


@settings(max_examples=150)
@given(conditions, conditions)
def test_a_rule_is_shadowed_exactly_when_no_post_reaches_it(earlier, later):
    reached = any(later.match(*each) and not earlier.match(*each) for each in EVERY_KIND)
    assert earlier.covers(later) is not reached
