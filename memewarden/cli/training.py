"""The commands that train and measure a model."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from memewarden.cli.options import ModelOption, PolicyOption, load_policy, make_folder, settings_for
from memewarden.config.presets import DEFAULT_PRESET
from memewarden.errors import InvalidRecipe

ImageLayout = Literal["table", "folders", "pridemm", "harmeme", "hateful-memes"]


def train(
    recipe: Annotated[str, typer.Argument(help="A recipe file, or an included recipe's name.")],
    data: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="Where the recipe's datasets are. May be repeated."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to put the model.")] = Path(
        "model"
    ),
    force: Annotated[bool, typer.Option("--force", help="Replace a model that is there.")] = False,
) -> None:
    """Train a model. Run it again after an interruption and it carries on."""
    from memewarden.config.recipe import load_recipe

    steps, settings = load_recipe(recipe), settings_for()
    if (out / "model.json").exists() and not force:
        raise InvalidRecipe(f"{out} already holds a model. Choose another --out, or add --force.")
    make_folder(out, "--out")

    from memewarden.training import trainer
    from memewarden.training.datasets import Datasets

    bundle = trainer.train(steps, Datasets(*(data or [Path(recipe).parent])), settings)
    bundle.save(out)
    typer.echo(
        f"Saved model {bundle.version} in {out}. Try it with: memewarden check --model {out}"
    )


def evaluate(
    dataset: Annotated[Path, typer.Argument(help="A CSV or JSON Lines file, or a folder.")],
    layout: Annotated[
        ImageLayout | None, typer.Option(help="By default, table for a file, else folders.")
    ] = None,
    split: Annotated[
        Literal["train", "val", "test", "all"], typer.Option(help="Which examples to score.")
    ] = "test",
    given_text: Annotated[
        bool, typer.Option("--given-text", help="Use the dataset's text in place of OCR.")
    ] = False,
    policy: PolicyOption = DEFAULT_PRESET,
    model: ModelOption = None,
    out: Annotated[Path, typer.Option(help="The report to write.")] = Path("report.html"),
) -> None:
    """Measure a model on labelled images, and write a report."""
    from memewarden.config.recipe import PictureSource
    from memewarden.errors import InvalidDataset
    from memewarden.models.bundle import Bundle
    from memewarden.training.datasets import Datasets
    from memewarden.training.evaluation import score, summarise
    from memewarden.training.features import Extractor
    from memewarden.training.report import render

    rules, settings = load_policy(policy), settings_for(model)
    source = PictureSource(
        path=dataset,
        layout=layout or ("folders" if dataset.is_dir() else "table"),
        text="given" if given_text else "ocr",
    )
    examples = [e for e in Datasets(Path()).load_pictures(source) if split in (e.split, "all")]
    if not examples:
        raise InvalidDataset(f"{dataset} has no example in the {split} split. Try --split all.")
    make_folder(out.parent, "--out")

    bundle = Bundle.load(settings.model_dir)
    extractor = Extractor(bundle.backbone.encoders(settings), settings.cache_dir)
    results = score(bundle.heads, extractor.extract(examples, dataset), rules)
    figures = summarise(results)
    title = f"Model {bundle.version} on {dataset.name}, {split} split, {policy} policy"
    out.write_text(render(title, results, figures), encoding="utf-8")
    for name, figure in figures.items():
        typer.echo(f"{name:<26}{figure}, of {figure.count}")
    typer.echo(f"Percentages, with 95% intervals. The plots and worst mistakes are in {out}.")
