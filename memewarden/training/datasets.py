"""Turn a recipe's sources into examples."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from memewarden.config.recipe import RECIPES_DIR, Layout, PictureSource, Source
from memewarden.errors import InvalidDataset, InvalidRecipe
from memewarden.training import corpora, layouts
from memewarden.training.examples import Example, parse_key, parse_labels, stable_hash
from memewarden.training.groups import touches_lgbtq
from memewarden.training.tables import Row, parse_rows

Labels = dict[str, int]

READERS: dict[Layout, Callable[[Path], list[Example]]] = {
    "table": layouts.read_table,
    "folders": layouts.read_folders,
    "pridemm": layouts.read_pridemm,
    "harmeme": layouts.read_harmeme,
    "hateful-memes": layouts.read_hateful_memes,
    "pridemm-text": corpora.read_pridemm_text,
    "hatexplain": corpora.read_hatexplain,
    "sbic": corpora.read_sbic,
    "latent-hatred": corpora.read_latent_hatred,
    "toxigen": corpora.read_toxigen,
    "hahackathon": corpora.read_hahackathon,
    "imgflip": corpora.read_imgflip,
    "imgflip-labelled": corpora.read_imgflip_labelled,
    "memotion": corpora.read_memotion,
    "templates": corpora.read_templates,
}

# The splits that OCR reads, for each value of a source's `text`.
OCR_SPLITS: dict[str, set[str]] = {
    "ocr": {"train", "val", "test"},
    "given-for-training": {"val", "test"},
    "given": set(),
}

# The kinds of picture that carry no words of their own, and so can take a caption.
BACKGROUNDS = {"", "photo", "face", "cat", "meme-template", "pride-flag"}


class Datasets:
    """The folders in which sources are looked up, in order."""

    def __init__(self, *folders: Path) -> None:
        self._folders = folders

    def find(self, path: Path) -> Path | None:
        """Return where a dataset is, looking last among those that come with the recipes."""
        candidates = (folder / path for folder in (*self._folders, RECIPES_DIR))
        return next((candidate for candidate in candidates if candidate.exists()), None)

    def require(self, path: Path) -> Path:
        """Return where a dataset is, or raise InvalidDataset."""
        if (found := self.find(path)) is None:
            searched = " or ".join(str(folder) for folder in self._folders)
            raise InvalidDataset(f"There is no {path} in {searched}.")
        return found

    def read(self, path: Path, layout: Layout = "table") -> list[Example]:
        """Return every example of a dataset, as published."""
        found = self.require(path)
        if not (examples := READERS[layout](found)):
            raise InvalidDataset(f"{found} holds no examples.")
        return examples

    def load(self, source: Source) -> list[Example]:
        """Return a source's labelled examples, weighted and with its assumed labels."""
        try:
            assumed = parse_labels({str(key): word for key, word in source.assume.items()})
        except ValueError as error:
            raise InvalidRecipe(f"Under `assume` for {source.path}, {error}.") from error
        relabelled = _read_hate_labels(self.require(source.relabel)) if source.relabel else {}
        examples = [
            _adjust(example, source, assumed, relabelled)
            for example in self.read(source.path, source.layout)
            if not source.kinds or example.group in source.kinds
        ]
        if not any(example.labels for example in examples):
            raise InvalidDataset(f"{source.path} has no hate, target, stance or humor labels.")
        return [example for example in examples if example.labels and example.weight]

    def load_pictures(self, source: PictureSource) -> list[Example]:
        """Return a source's examples, each with a picture, and a text unless OCR is to read it."""
        examples = self.load(source)
        if source.drawn_onto:
            examples = draw_onto(examples, self.read(source.drawn_onto))
        if bare := [example.origin for example in examples if example.image is None]:
            raise InvalidDataset(
                f"{bare[0]} has no image. Name one, or give the source `drawn_onto`."
            )
        read = OCR_SPLITS[source.text]
        return [replace(example, ocr=example.split in read) for example in examples]


def draw_onto(captions: Sequence[Example], pictures: Sequence[Example]) -> list[Example]:
    """Give each caption an unrelated picture from its own split, whatever its labels."""
    pools = {
        split: [one.image for one in pictures if one.split == split and one.group in BACKGROUNDS]
        for split in {caption.split for caption in captions}
    }
    if empty := [split for split, pool in pools.items() if not pool]:
        raise InvalidDataset(f"There is no picture in the {empty[0]} split to draw captions onto.")

    def place(caption: Example) -> Example:
        pool = pools[caption.split]
        image = pool[stable_hash((caption.text or "").encode()) % len(pool)]
        return replace(caption, image=image, drawn=True)

    return [place(caption) for caption in captions]


def _read_hate_labels(table: Path) -> dict[str, Labels]:
    """Read a hate label for each text's key; a blank one makes it unknown."""

    def parse(_: str, row: Row) -> tuple[str, Labels]:
        return parse_key(row["key"]), parse_labels({"hate": row["hate"]})

    return dict(parse_rows(table, parse, "key"))


def _adjust(
    example: Example, source: Source, assumed: Labels, relabelled: dict[str, Labels]
) -> Example:
    if touches_lgbtq(f"{example.text} {example.group}"):
        assumed = {aspect: label for aspect, label in assumed.items() if aspect != "stance"}
    labels = {**assumed, **example.labels}
    if labels.get("hate") == 0:
        labels.pop("target", None)
    # A caption that is harmless without its picture still shows what the meme was aimed at.
    if (verdict := relabelled.get(example.key)) is not None:
        labels = verdict | {aspect: label for aspect, label in labels.items() if aspect != "hate"}
    weight = source.weight * (source.hateful_weight if labels.get("hate") else 1)
    return replace(example, labels=labels, weight=weight)
