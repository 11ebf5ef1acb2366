"""Outcomes and policies for the tests of the rules."""

from hypothesis import strategies as st

from memewarden.moderation.assessment import STANCES, TARGETS, Assessment, NotScanned
from memewarden.moderation.policy import parse_policy

UNSCANNED = NotScanned(reason="the file is empty")


def seen(hate=0.0, humor=0.0, target="undirected", stance="neutral", text=""):
    return Assessment(
        text=text,
        hate=hate,
        humor=humor,
        target={each: 0.4 if each == target else 0.2 for each in TARGETS},
        stance={each: 0.4 if each == stance else 0.3 for each in STANCES},
    )


def policy_of(*rules):
    """Return the policy whose rules, one a line from line 2, are these (when, do) pairs."""
    lines = [
        f"- {{name: r{n}, when: {{{when}}}, do: [{do}]}}" for n, (when, do) in enumerate(rules)
    ]
    return parse_policy("\n".join(["rules:", *lines]).encode())


scores = st.floats(0, 1)
assessments = st.builds(seen, scores, scores, st.sampled_from(TARGETS), st.sampled_from(STANCES))
