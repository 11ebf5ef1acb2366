"""Datasets of memes: a user's own, and the published ones as their authors lay them out."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from memewarden.errors import InvalidDataset
from memewarden.models.files import files_under
from memewarden.moderation.assessment import TARGETS
from memewarden.training.examples import SPLITS, Example, parse_labels, parse_split
from memewarden.training.tables import Row, parse_rows, refuse

FOLDER_LABELS = {"harmless": 0, "hateful": 1}


def read_table(path: Path) -> list[Example]:
    """Read a CSV or JSON Lines file with an `image` or `text` column, and one for each label."""
    return parse_rows(path, partial(parse_example, path.parent), "image", "text")


def parse_example(folder: Path, origin: str, row: Row) -> Example:
    """Read one row of a table that is in a folder, or raise ValueError."""
    return _example(
        origin,
        image=_image(folder, str(row["image"])) if row.get("image") else None,
        text=str(row["text"]) if "text" in row else None,
        labels={"humor": row.get("humour", ""), **row},
        split=str(row.get("split", "")),
        group=str(row.get("group") or row.get("kind") or ""),
    )


def read_folders(root: Path) -> list[Example]:
    """Read pictures under `hateful` and `harmless` folders, themselves optionally in splits."""
    examples, problems = [], []
    for path in files_under(root):
        place = path.relative_to(root)
        folders = [part.lower() for part in place.parts[:-1]]
        hate = next((FOLDER_LABELS[name] for name in folders if name in FOLDER_LABELS), None)
        if hate is None:
            problems.append(f"{place} is in no folder named hateful or harmless")
            continue
        split = next((name for name in folders if name in SPLITS), "")
        examples.append(_example(str(place), path, None, {"hate": hate}, split))
    refuse(root, problems)
    return examples


def read_pridemm(path: Path, *, images: bool = True) -> list[Example]:
    """Read PrideMM.csv, with its pictures in `Images` beside it."""

    def parse(origin: str, row: Row) -> Example:
        image = _image(path.parent / "Images", row["name"]) if images else None
        return _example(origin, image, row["text"], {**row, "humor": row["humour"]}, row["split"])

    return parse_rows(path, parse, "name")


def read_harmeme(root: Path) -> list[Example]:
    """Read HarMeme's `annotations` and `images` folders."""

    def parse(split: str, origin: str, row: Row) -> Example:
        harm, *aimed_at = row["labels"]
        if harm not in {"not harmful", "somewhat harmful", "very harmful"}:
            raise ValueError(f"the label {harm!r} is not one of HarMeme's")
        target = "".join(aimed_at[:1]).replace("society", TARGETS[0])
        labels = {"hate": harm != "not harmful", "target": target}
        return _example(origin, _image(root / "images", row["image"]), row["text"], labels, split)

    return [
        example
        for split in ("train", "val", "test")
        for example in parse_rows(root / "annotations" / f"{split}.jsonl", partial(parse, split))
    ]


def read_hateful_memes(root: Path) -> list[Example]:
    """Read either release of Hateful Memes; the second by its `seen` splits."""

    def parse(split: str, origin: str, row: Row) -> Example:
        labels = {"hate": row.get("label", "")}  # The first release withholds its test labels.
        return _example(origin, _image(root, row["img"]), row["text"], labels, split)

    files = [
        (name.removesuffix("_seen"), root / f"{name}.jsonl")
        for name in ("train", "dev", "dev_seen", "test", "test_seen")
        if (root / f"{name}.jsonl").exists()
    ]
    if not files:
        raise InvalidDataset(f"{root} holds no train.jsonl, dev.jsonl or test.jsonl.")
    return [example for split, path in files for example in parse_rows(path, partial(parse, split))]


def _image(folder: Path, name: str) -> Path:
    path = folder / name.replace("\\", "/")
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    return path


def _example(
    origin: str,
    image: Path | None,
    text: str | None,
    labels: Mapping[str, object],
    split: str,
    group: str = "",
) -> Example:
    if image is None and text is None:
        raise ValueError("it has neither an image nor a text")
    content = image.read_bytes() if image and not split.strip() else (text or "").encode()
    return Example(origin, parse_split(split, content), parse_labels(labels), text, image, group)
