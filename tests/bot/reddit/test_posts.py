from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from memewarden.bot.reddit import posts, reports
from memewarden.bot.reddit.payloads import Thing
from memewarden.bot.reddit.text import code
from memewarden.moderation.assessment import NotScanned
from memewarden.moderation.case import Step, StepState, Verdict
from memewarden.moderation.decision import Decision
from memewarden.moderation.explanation import Explanation
from memewarden.moderation.policy import Action
from tests.fakes import reddit_payloads as payloads
from tests.fakes.judge import assessment

URL = "https://preview.redd.it/a.png?s=1"
MEDIA = {
    "ready": payloads.still("a", URL),
    "animated": payloads.animation("a", URL),
    "preview-only": {"status": "valid", "e": "Image", "p": [{"u": URL}]},
    "unprocessed": {"status": "unprocessed"},
    "failed": {"status": "failed"},
    "bare": {"status": "valid", "e": "Image", "s": None},
}


def images(**fields):
    return posts.images(Thing.model_validate(payloads.thing("t3", "Memes", "a", 0, **fields)))


@given(st.lists(st.sampled_from(list(MEDIA)), min_size=2, max_size=20))
def test_no_image_of_a_gallery_is_dropped_or_misnumbered(kinds):
    found = images(**payloads.gallery({f"id{n}": MEDIA[kind] for n, kind in enumerate(kinds)}))
    by_name = {each.name: each for each in found.ready + found.awaited}
    assert len(by_name) == len(kinds) and found.complete == ("unprocessed" not in kinds)
    for n, kind in enumerate(kinds):
        image = by_name[f"image {n + 1} of {len(kinds)}"]
        assert image.id.partition(":")[0] == f"id{n}"
        assert bool(image.problem) == (kind in ("unprocessed", "failed", "bare")) != bool(image.url)


def test_a_gallery_without_metadata_is_awaited():
    for lost in ({"media_metadata": None}, {"media_metadata": None, "gallery_data": None}):
        found = images(**payloads.gallery({"a": MEDIA["ready"]}) | lost)
        assert (found.ready, len(found.awaited), found.complete) == ([], 1, False)


def test_what_nobody_uploaded_or_can_see_is_left_alone():
    media = {
        "emote|t5_1|2": payloads.still("emote", "https://emotes.example/2.png"),
        "giphy|a": {"status": "invalid"},
        "video": {"status": "valid", "e": "RedditVideo", "dashUrl": "https://v.redd.it/a"},
    }
    assert images(media_metadata=media) == posts.Images([], [], complete=True)


def test_an_upload_is_taken_whole_and_another_hosts_file_never():
    preview = payloads.preview(URL)
    for url, wanted in {
        "https://i.redd.it/a.png": "https://i.redd.it/a.png",
        "https://i.redd.it.pictures.example/a.png": URL,
        "https://i.redd.it@pictures.example/a.png": URL,
        "http://[broken": URL,
    }.items():
        assert [each.url for each in images(is_self=False, url=url, preview=preview).ready] == [
            wanted
        ]


@given(
    outcome=st.floats(0, 1).map(assessment) | st.builds(NotScanned, reason=st.text()),
    keywords=st.lists(st.text("abcdefgh", min_size=1, max_size=30), max_size=4),
    rule=st.text(min_size=1, max_size=80),
    removal=st.sampled_from(StepState),
    shadow=st.booleans(),
)
def test_a_report_fits_and_cuts_no_keyword(outcome, keywords, rule, removal, shadow):
    explanation = Explanation(keywords=keywords)
    case = SimpleNamespace(
        deciding_image=SimpleNamespace(
            name="image 20 of 20", outcome=outcome, explanation=explanation
        ),
        verdict=Verdict(19, Decision(rule=rule), shadow),
        steps={Action.REMOVE: Step(removal)},
    )
    report = reports.summary(case)
    assert len(report) <= 100 and "\n" not in report
    if not isinstance(outcome, NotScanned):
        head, _, listed = report.partition(" (rule")[0].partition(": ")
        assert f"{outcome.hate:.0%}" in head
        shown = listed.split(", ") if listed else []
        assert shown[:1] == keywords[:1] and set(shown) <= set(keywords)


@given(st.text() | st.text("` \n\r\\a"))
def test_a_code_span_cannot_be_left(text):
    span = code(text, 50)
    assert span[0] == span[-1] == "`" and 3 <= len(span) <= 52
    assert "`" not in span[1:-1] and len(span.splitlines()) == 1
