from importlib.resources import files

import pytest
from hypothesis import given, settings

from memewarden.config.presets import DEFAULT_PRESET, PRESETS, preset_text
from memewarden.errors import InvalidPolicy
from memewarden.moderation.decision import decide
from memewarden.moderation.policy import Action, parse_policy, preset
from tests.moderation.outcomes import UNSCANNED, assessments


def test_every_file_is_listed():
    names = {file.name for file in files("memewarden.config.presets").iterdir()}
    assert {name for name in names if name.endswith(".yaml")} == {f"{n}.yaml" for n in PRESETS}


@pytest.mark.parametrize("name", PRESETS)
@settings(derandomize=True, deadline=None, max_examples=25)
@given(assessments)
def test_only_hate_is_punished_and_nothing_excuses_it(name, image):
    policy = preset(name)
    assert Action.FLAG in decide(policy, image.model_copy(update={"hate": 1.0})).actions
    assert not decide(policy, image.model_copy(update={"hate": 0.0})).actions


@pytest.mark.parametrize("name", PRESETS)
def test_an_unscanned_image_is_flagged(name):
    assert decide(preset(name), UNSCANNED).actions == (Action.FLAG,)


def test_the_default_only_flags_and_ignores_humor():
    for rule in preset(DEFAULT_PRESET).rules:
        assert rule.do == (Action.FLAG,)
        assert rule.when.humor is None


def test_a_name_may_be_in_any_case_and_a_wrong_one_is_corrected():
    assert preset("Strict") == preset("strict")
    with pytest.raises(InvalidPolicy, match='Did you mean "strict"'):
        preset("strikt")


@pytest.mark.parametrize("name", PRESETS)
@settings(derandomize=True, deadline=None, max_examples=25)
@given(assessments)
def test_a_symbol_or_a_long_text_alone_is_flagged_and_never_removed(name, image):
    for hate in (0.9, 0.95):
        decision = decide(preset(name), image.model_copy(update={"hate": hate}))
        assert decision.actions == (Action.FLAG,)


@pytest.mark.parametrize("platform", ["discord", "reddit"])
@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_suits_every_platform(name, platform):
    assert parse_policy(preset_text(name), platform) == preset(name)
