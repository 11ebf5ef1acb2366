"""Withdraw rulings, and export and import them as a dataset in the `table` layout."""

import hashlib
import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from memewarden.cli.learning import CommunityOption
from memewarden.cli.options import existing_store, make_folder, settings_for
from memewarden.errors import InvalidDataset, MissingSetting

if TYPE_CHECKING:
    from memewarden.models.judge import Judge
    from memewarden.store.archive import Arrival
    from memewarden.training.examples import Example

app = typer.Typer(help="Export, import and withdraw a community's rulings.", no_args_is_help=True)

TABLE = "labels.jsonl"
PERSON = re.compile(r"[\w-]*", re.ASCII)


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    community: CommunityOption,
) -> None:
    """Write the rulings and their pictures, unencrypted, as a dataset that `train` reads."""
    from memewarden.moderation.fingerprint import families
    from memewarden.moderation.learning import NOT_PERMITTED
    from memewarden.training.examples import parse_split

    settings = settings_for()
    if not settings.training_permitted:
        raise MissingSetting(f"Rulings keep no pictures to export. {NOT_PERMITTED}")
    if folder.is_dir() and any(folder.iterdir()):
        raise InvalidDataset(f"{folder} is not empty. Choose another folder.")
    rows, images = [], []
    with existing_store(settings) as store:
        owner = store.communities.named(community)
        store.feedback.keep_examples()
        make_folder(folder / "images", "FOLDER")
        folder.chmod(0o700)
        for number, entry in enumerate(store.archive.entries(owner), 1):
            name = f"images/{number}.jpg"
            (folder / name).write_bytes(entry.picture)
            people = {"author": entry.author, "moderator": entry.moderator}
            rows.append(
                {"image": name, "text": entry.text, **dict(entry.labels), **people}
                | {"digest": entry.digest}
            )
            images.append((entry.digest, entry.fingerprint))
    with (folder / TABLE).open("w", encoding="utf-8") as table:
        for row, family in zip(rows, families(images), strict=True):
            # Reposts get the split of the first of them.
            split = parse_split("", str(images[family][0]).encode())
            print(json.dumps(row | {"split": split}), file=table)
    typer.echo(f"Wrote {len(rows)} ruling(s) to {folder / TABLE}.")


@app.command(name="import")
def import_(
    table: Annotated[Path, typer.Argument(help="A CSV or JSON Lines file, or an export's folder.")],
    community: CommunityOption,
) -> None:
    """Add labelled images as rulings. Nothing is added if any row is wrong."""
    from memewarden.errors import UnreadableImage
    from memewarden.models.judge import Judge
    from memewarden.moderation.review import ERASED
    from memewarden.training.layouts import parse_example
    from memewarden.training.progress import progress
    from memewarden.training.tables import Row, parse_rows, refuse

    settings, path = settings_for(), table / TABLE if table.is_dir() else table

    def parse(origin: str, row: Row) -> tuple["Example", Row]:
        example = parse_example(path.parent, origin, row)
        if not (example.image and example.labels):
            raise ValueError("a ruling needs an image, and at least one label")
        for column in ("author", "moderator"):
            # An id that a spreadsheet has rounded could never be erased or withdrawn.
            if (name := str(row.get(column, ""))) != ERASED and not PERSON.fullmatch(name):
                raise ValueError(f"{column} is {name!r}; write a whole id or name, as text")
        return example, row

    with existing_store(settings) as store:
        owner = store.communities.named(community)
        if not (rows := parse_rows(path, parse, "image")):
            raise InvalidDataset(f"{path} holds no rulings.")
        judge, arrivals, problems = Judge.load(settings), [], []
        for example, row in progress(rows, "Reading the images"):
            try:
                arrivals.append(_arrival(judge, example, row))
            except UnreadableImage as error:
                problems.append(f"{example.origin}: {error}")
        refuse(path, problems)
        added = store.archive.add(owner, arrivals)
    typer.echo(f"Added {added} ruling(s). {len(rows) - added} were on files that have one already.")


@app.command()
def withdraw(
    community: CommunityOption,
    moderator: Annotated[
        str | None, typer.Option(metavar="ID", help="A Discord id, or a Reddit name.")
    ] = None,
    everyone: Annotated[bool, typer.Option("--all", help="Every moderator's.")] = False,
) -> None:
    """Delete a moderator's rulings, and the versions that learnt from them, for good."""
    if everyone == (moderator is not None):
        raise typer.BadParameter("give either --moderator or --all.")
    with existing_store(settings_for()) as store:
        count = store.feedback.withdraw(store.communities.named(community), moderator)
    typer.echo(f"Withdrew {count} ruling(s).")


def _arrival(judge: "Judge", example: "Example", row: dict[str, object]) -> "Arrival":
    from memewarden.errors import UnreadableImage
    from memewarden.models.files import read_image
    from memewarden.models.images import reduced_copy
    from memewarden.moderation.assessment import CLASSES, NotScanned
    from memewarden.moderation.review import ERASED, Labels
    from memewarden.store.archive import Arrival, Entry

    assert example.image
    judgement = judge.judge(data := read_image(example.image))
    if isinstance(found := judgement.outcome, NotScanned):
        raise UnreadableImage(found.reason)
    assert judgement.frame
    entry = Entry(
        labels=Labels.model_validate({a: CLASSES[a][n] for a, n in example.labels.items()}),
        author=str(row.get("author") or ERASED),
        moderator=str(row.get("moderator") or ERASED),
        digest=str(row.get("digest") or hashlib.sha256(data).hexdigest()),
        picture=reduced_copy(judgement.frame),
        text=found.text,
        fingerprint=judgement.fingerprint,
    )
    return Arrival(entry, found, judgement.features, judge.version)
