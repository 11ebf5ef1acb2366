import re

from hypothesis import example, given
from hypothesis import strategies as st

from memewarden.bot.discord.text import block, inline

PIECES = ["`", "```", "\n", " ", "\\", "@everyone", "[a](b)", "\u202e", "\u200b", "😀" * 300]


@given(st.lists(st.sampled_from(PIECES) | st.text()).map("".join))
@example("")
def test_no_text_gets_out_of_its_code_or_over_its_length(text):
    assert re.fullmatch("`[^`\n\u202e]{1,100}`", inline(text))
    assert re.fullmatch("```\n[^`\u202e]{1,900}\n```", block(text))


def test_ordinary_text_is_kept():
    assert inline("José_99") == "`José_99`"
    assert block("two\nlines") == "```\ntwo\nlines\n```"
