"""Public text corpora, each with its labels translated into memewarden's aspects.

Their notions of hate differ from ours. Where a label does not settle the question, as with a
post that is offensive but attacks no group, the example is left without a hate label.
"""

import html
import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import mean

from memewarden.config.recipe import RECIPES_DIR
from memewarden.moderation.assessment import STANCES, TARGETS
from memewarden.training.examples import Example, parse_split, stable_hash
from memewarden.training.groups import GROUPS, names_a_group
from memewarden.training.layouts import read_pridemm
from memewarden.training.tables import Row, parse_rows, read_text

FILLS_PER_TEMPLATE = 8


def read_pridemm_text(path: Path) -> list[Example]:
    """Keep PrideMM's "hate" only where it opposes the movement and is aimed at people.

    The rest mocks companies, politicians or bigots.
    """

    def relabel(example: Example) -> Example:
        labels = dict(example.labels)
        stance = STANCES[labels["stance"]]
        aimed_at_people = labels.get("target") != TARGETS.index("organization")
        if labels["hate"] and not (stance == "oppose" and aimed_at_people):
            del labels["hate"]
        return replace(example, labels=labels, group=stance)

    return [relabel(example) for example in read_pridemm(path, images=False)]


def read_hatexplain(path: Path) -> list[Example]:
    """Read HateXplain's majority labels."""

    def parse(origin: str, row: Row) -> Example:
        hate = {"hatespeech": 1, "normal": 0, "offensive": None}[row["label"]]
        return _example(origin, without_placeholders(row["text"]), row["split"], hate=hate)

    return parse_rows(path, parse, "text")


def without_placeholders(post: str) -> str:
    """A HateXplain post, less what stands in it for names and numbers."""
    return post.replace("<user>", "").replace("<number>", "")


def read_sbic(folder: Path) -> list[Example]:
    """Read Social Bias Frames' ratings; an offensive post is hate if it names a group."""

    def parse(origin: str, row: Row) -> tuple[str, str, str]:
        post, rating = ("post", "offensiveyn") if "post" in row else ("text", "label")
        return origin, row[post], row[rating]

    origins, ratings = {}, defaultdict(list)
    for path in sorted(folder.glob("*.csv")):
        for origin, post, rating in parse_rows(path, parse, "post", "text"):
            if rating:
                origins[post] = origin
                ratings[post].append(float(rating))
    return [
        _example(origins[post], post, hate=_hate_from_offence(post, mean(given), 0.2, 0.75))
        for post, given in ratings.items()
    ]


def read_latent_hatred(path: Path) -> list[Example]:
    """Read Latent Hatred's first stage, with implied and outright hate as one class."""

    def parse(origin: str, row: Row) -> Example:
        return _example(origin, row["post"], hate=row["class"] != "not_hate")

    return parse_rows(path, parse, "post")


def read_toxigen(path: Path) -> list[Example]:
    """Read the ToxiGen sentences on which its raters agreed."""
    return [
        _example(f"{path.name}:{row['id']}", row["text"], hate=row["label"] == "hate")
        for row in json.loads(read_text(path))
    ]


def read_hahackathon(path: Path) -> list[Example]:
    """Read HaHackathon's jokes; an offensive one is hate if it names a group."""

    def parse(origin: str, row: Row) -> Example:
        hate = _hate_from_offence(row["text"], float(row["offense_rating"]), 0.7, 1.8)
        return _example(origin, row["text"], hate=hate, humor=int(row["is_humor"]))

    return parse_rows(path, parse, "text")


def read_imgflip(folder: Path) -> list[Example]:
    """Read the ImgFlip captions that name no group, presumed harmless."""
    return [
        _example(post, text, hate=0, humor=1)
        for post, text in _imgflip_captions(folder).items()
        if not names_a_group(text)
    ]


def read_imgflip_labelled(folder: Path) -> list[Example]:
    """Read the ImgFlip captions that name a group and have been model-labelled."""
    captions = _imgflip_captions(folder)

    def parse(_: str, row: Row) -> Example:
        return _example(row["post"], captions[row["post"]], row["split"], hate=int(row["hate"]))

    return parse_rows(RECIPES_DIR / "imgflip_labels.csv", parse, "post")


def read_memotion(path: Path) -> list[Example]:
    """Read Memotion's captions without its grades of offence, which say little about hate."""
    return parse_rows(path, lambda origin, row: _example(origin, row["text"]), "text")


def read_templates(path: Path) -> list[Example]:
    """Read one harmless caption a line, filling `{adjective}` or `{people}` with several groups."""
    examples = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        groups = sorted(GROUPS, key=lambda group: stable_hash((line + group).encode()))
        captions = dict.fromkeys(
            line.replace("{adjective}", group).replace("{people}", GROUPS[group])
            for group in groups[:FILLS_PER_TEMPLATE]
        )
        split = "val" if number % 20 == 0 else "train"
        examples += [_example(f"{path.name}:{number}", text, split, hate=0) for text in captions]
    return examples


def _imgflip_captions(folder: Path) -> dict[str, str]:
    return {
        meme["post"].rpartition("/")[2]: "\n".join(meme["boxes"])
        for path in sorted(folder.glob("*.json"))
        for meme in json.loads(read_text(path))
    }


def _hate_from_offence(text: str, offence: float, mild: float, grave: float) -> int | None:
    if offence <= mild:
        return 0
    return 1 if offence >= grave and names_a_group(text) else None


def _example(origin: str, text: str, split: str = "", **labels: int | None) -> Example:
    known = {aspect: int(label) for aspect, label in labels.items() if label is not None}
    return Example(origin, parse_split(split, text.encode()), known, html.unescape(text))
