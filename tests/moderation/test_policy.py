import contextlib
import itertools
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memewarden.errors import InvalidPolicy
from memewarden.moderation.assessment import STANCES, TARGETS
from memewarden.moderation.conditions import Conditions
from memewarden.moderation.policy import MAX_RULES, Policy, parse_policy
from tests.moderation.outcomes import UNSCANNED, policy_of, seen

# Communities have saved policies like this one. It must stay valid in every release.
CLEAN = """\
mode: enforce
exempt: {channels: [123456789012345678], roles: ["42"], users: [AutoModerator]}
rules:
  - name: certain-hate
    when: {hate: ">= 0.97", target: [community, individual]}
    do: [remove, notify]
  - name: edgy-joke
    when:
      hate: "< 0.85"
      humor: ">= 0.7"
      stance: [support]
    do: []
  - name: hate
    when: {hate: ">= 0.6"}
    do: [flag]
  - name: unreadable
    when: {scanned: false}
    do: [flag]
"""
POLICY = parse_policy(CLEAN.encode())


def edited(old, new):
    assert old in CLEAN
    return CLEAN.replace(old, new, 1).encode()


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "  \n").encode(),
        CLEAN.upper().encode(),
        CLEAN.title().encode(),
        f"---\n{CLEAN}".encode(),
        POLICY.model_dump_json().encode(),
        edited(">= 0.97", ">= 97%"),
        edited(">= 0.97", ">=97 %"),
        edited(">= 0.6", ">= .60"),
        edited(">= 0.6", ">= 0,6"),
        edited('">= 0.6"', "60%"),
        edited('">= 0.6"', "0.6"),
        edited('">= 0.6"', "“≥ 0.6”"),
        edited('"< 0.85"', "< 85%"),
        edited("[flag]", "flag"),
        edited("[flag]", "[flag, Flag]"),
        edited("[support]", "support"),
        edited("[remove, notify]", "remove, notify"),
        edited('["42"]', "42"),
        edited('["42"]', "<@&42>"),
        edited("AutoModerator", "/u/AutoModerator"),
        edited("false", "no"),
        edited(">= 0.6", "\uff1e\uff1d\uff16\uff10\uff05"),
        edited("mode: enforce\n", ""),
    ],
    ids=itertools.count(),
)
def test_other_ways_of_writing_a_policy_mean_the_same(data):
    assert parse_policy(data) == POLICY


@pytest.mark.parametrize(
    ("old", "new", "line", "fix"),
    [
        ("rules:", "rule:", 3, 'Did you mean "rules"?'),
        ("humor:", "Humour:", 10, 'Did you mean "humor"?'),
        ("channels", "channel", 2, 'Did you mean "channels"?'),
        ("enforce", "shadwo", 1, 'Did you mean "shadow"?'),
        ("individual", "organisation", 5, 'Did you mean "organization"?'),
        ("[flag]", "[ban]", 15, "flag, remove, notify"),
        ("    do: []\n", "", 7, '"do" is missing'),
        ("do: []", "do:", 12, "[]"),
        ('">= 0.7"', ">= 0.7", 10, 'humor: ">= 0.7"'),
        ('">= 0.7"', "> 70%", 10, 'humor: "> 70%"'),
        ('">= 0.6"', ">= 0.6", 14, 'hate: ">= 0.6"'),
        ('">= 0.7"', "", 10, '"humor" is empty'),
        ('">= 0.7"', "high", 10, '">= 0.6"'),
        (">= 0.7", "= 0.7", 10, "not a comparison"),
        (">= 0.7", ">= 70", 10, 'Did you mean ">= 70%"?'),
        (">= 0.7", "> 100%", 10, "can never match"),
        (">= 0.7", "< 0", 10, "can never match"),
        (">= 0.7", "< -0.1", 10, "out of range"),
        ("[support]", "[]", 11, '"stance" is empty'),
        ('{hate: ">= 0.6"}', "{}", 14, "no conditions"),
        ("scanned: false", "scanned: false, hate: 0.5", 17, "can never match"),
        ("humor:", "Hate:", 10, "given twice"),
        ("name: hate", "name: Edgy-Joke", 13, "Rename one"),
        (", target: [community, individual]}", ", humor: 2}", 5, '">= 2%"'),
        ('">= 0.6"', '">= 0.98", target: community', 13, 'Move it above "certain-hate"'),
    ],
)
def test_a_wrong_policy_is_refused_with_its_line_and_the_fix(old, new, line, fix):
    with pytest.raises(InvalidPolicy, match=f"^Line {line}: .*{re.escape(fix)}.*$"):
        parse_policy(edited(old, new))


def test_the_number_of_rules_is_bounded():
    with pytest.raises(InvalidPolicy, match="at most"):
        policy_of(*[(f"hate: < 0.{n:03}1", "flag") for n in range(MAX_RULES + 1)])


@pytest.mark.parametrize(
    ("channels", "roles", "user", "exempt"),
    [
        (["7", "123456789012345678"], [], "1", True),
        (["7"], ["8", "42"], "1", True),
        ([], [], "automoderator", True),
        ([], [], "AutoModerator", True),
        (["42"], ["123456789012345678"], "42", False),
    ],
)
def test_exemptions(channels, roles, user, exempt):
    assert POLICY.exempt.covers(channels, roles, user) is exempt


def test_ids_stay_as_typed():
    policy = parse_policy(b"exempt: {users: [0123, no, 1_000, 1e5]}\nrules: []")
    assert policy.exempt.users == ("0123", "no", "1_000", "1e5")


@pytest.mark.parametrize("blank", [b"exempt:", b"exempt:\n  roles:"])
def test_blank_exemptions_cover_nobody(blank):
    assert parse_policy(blank + b"\nrules: []") == Policy(rules=())


@pytest.mark.parametrize("policy", [POLICY, policy_of(("hate: 0.0000001", ""))])
def test_a_policy_survives_the_trip_to_a_worker(policy):
    assert Policy.model_validate(policy.model_dump(mode="json")) == policy


def test_the_examples_in_the_reference_are_valid():
    page = (Path(__file__).parents[2] / "docs/policy.md").read_text(encoding="utf-8")
    examples = re.findall("```yaml\n(.*?)```", page, re.DOTALL)
    assert examples
    for example in examples:
        parse_policy(example.encode())


comparisons = st.sampled_from(
    [">= 0", "> 0", "<= 0", "< 0.5", "<= 0.5", "> 0.5", "0.5", "< 1", "1"]
)
conditions = (
    st.fixed_dictionaries(
        {"scanned": st.just(True)},
        optional={
            "hate": comparisons,
            "humor": comparisons,
            "target": st.lists(st.sampled_from(TARGETS), min_size=1),
            "stance": st.lists(st.sampled_from(STANCES), min_size=1),
        },
    )
    | st.just({"scanned": False})
).map(Conditions.model_validate)
STEPS = (0, 0.25, 0.5, 0.75, 1)
EVERY_KIND = [
    UNSCANNED,
    *itertools.starmap(seen, itertools.product(STEPS, STEPS, TARGETS, STANCES)),
]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(conditions, conditions)
def test_a_rule_is_shadowed_exactly_when_no_image_reaches_it(earlier, later):
    reached = any(later.match(each) and not earlier.match(each) for each in EVERY_KIND)
    assert earlier.covers(later) is not reached


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.integers(0, len(CLEAN)),
    st.integers(0, 20),
    st.text("\t\n :-[]{}\"'>&*!%#,\\|?a1é", max_size=4),
)
def test_any_slip_gives_a_policy_or_a_refusal(start, length, typed):
    with contextlib.suppress(InvalidPolicy):
        policy = parse_policy((CLEAN[:start] + typed + CLEAN[start + length :]).encode())
        assert Policy.model_validate_json(policy.model_dump_json()) == policy
