import pytest

from memewarden.config.editing import with_value, with_value_at
from memewarden.config.presets import preset_text
from memewarden.moderation.policy import parse_policy

RULES = "rules:\n- {name: é, when: {hate: 0.5}, do: flag}  # kept\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        RULES,
        f"---\n# a comment\n{RULES}",
        f"Exempt:\n{RULES}",
        f"exempt:\n  roles:\n  - 1\n  users:\n# a comment\n{RULES}".replace("\n", "\r\n"),
        f"{RULES}EXEMPT: {{users: 1}}",
        "  mode: shadow\n  rules: []",
        '{"rules": []}',
        preset_text("strict").decode(),
    ],
)
def test_one_key_changes_and_every_comment_stays(text, encoding):
    data = text.encode(encoding)
    changed = with_value(data, "exempt", {"channels": ["5"]})
    before, after = parse_policy(data), parse_policy(changed)
    assert after.exempt.model_dump() == {"channels": ("5",), "roles": (), "users": ()}
    assert after.model_copy(update={"exempt": before.exempt}) == before
    assert changed.count(b"#") == text.count("#")


def test_a_nested_value_is_replaced_however_it_was_written():
    text = "rules:\n- When:\n    hate: {}\n  do: flag\n"
    for old in ("50%", "'> 0.5'", ">-\n      >= 0.5"):
        edited = with_value_at(text.format(old).encode(), ("rules", 0, "when", "hate"), ">= 0.3")
        assert edited.decode() == text.format('">= 0.3"')
