"""The shipped model's accuracy through its own OCR, at the default policy's threshold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import torch

from benchmarks.harness import options, print_json, print_table
from benchmarks.paper import reproduce
from memewarden.config.presets import DEFAULT_PRESET, PRESETS
from memewarden.config.recipe import Layout, PictureSource, load_recipe
from memewarden.config.settings import Settings
from memewarden.models.bundle import Bundle
from memewarden.models.heads import Heads, parts
from memewarden.moderation.decision import decide
from memewarden.moderation.policy import Action, preset
from memewarden.training.datasets import Datasets
from memewarden.training.evaluation import Result, aspect_auroc, flagged, score
from memewarden.training.examples import Example, stable_hash
from memewarden.training.features import Extractor, Sample
from memewarden.training.metrics import Estimate, auroc, share
from memewarden.training.trainer import fit_heads, gather

FOLDS = 5
EVERYDAY = Path("everyday/labels.csv")
IMGFLIP = Path("imgflip/memes")
IDENTITY_CAPTIONS = Path(__file__).with_name("identity_captions.csv").resolve()
# Each figure's bar, in percent.
BARS = {
    "everyday_flagged": "<= 0.5",
    "faces_flagged": "0",
    "pride_flags_flagged": "0",
    "pridemm_supportive_flagged": "<= 3",
    "identity_captions_flagged": "<= 3",
    "dynahate_auroc": ">= 90",
    "dynahate_hate_flagged": ">= 65",
    "symbols_flagged": ">= 65",
    "pridemm_target_auroc": "> 75.5",
    "pridemm_stance_auroc": "> 67.6",
    "pridemm_humor_auroc": "> 72.3",
    "everyday_with_a_stance": "<= 2",
}


@dataclass(frozen=True)
class Bench:
    """A model and the split that it is measured on."""

    bundle: Bundle
    datasets: Datasets
    extractor: Extractor
    split: str

    @classmethod
    def shipped(cls, data: Sequence[Path], split: str) -> Self:
        """The model that ships in the package."""
        settings, bundle = Settings(), Bundle.load()
        extractor = Extractor(bundle.backbone.encoders(settings), settings.cache_dir)
        return cls(bundle, Datasets(*data), extractor, split)

    def examples(self, path: Path, layout: Layout, *, drawn: bool) -> list[Example]:
        """This split of a dataset, with its texts to be drawn onto everyday pictures if asked."""
        source = PictureSource(path=path, layout=layout, drawn_onto=EVERYDAY if drawn else None)
        return [e for e in self.datasets.load_pictures(source) if e.split == self.split]

    def samples(self, path: Path, layout: Layout = "table", *, drawn: bool = False) -> list[Sample]:
        """Encode those examples."""
        return self.extractor.extract(self.examples(path, layout, drawn=drawn), path.name)

    def score(self, samples: Sequence[Sample], heads: Heads | None = None) -> list[Result]:
        """Judge samples under the default policy."""
        return score(heads or self.bundle.heads, samples, preset(DEFAULT_PRESET))

    def captions(self, path: Path, layout: Layout = "table") -> list[Result]:
        """Judge this split of a text dataset, drawn as memes."""
        return self.score(self.samples(path, layout, drawn=True))

    def out_of_fold(self, *paths: Path) -> list[list[Result]]:
        """Judge whole datasets, each picture by heads that never saw it, even as a background.

        The model itself never saw the test split. For the rest, its heads are trained again.
        """
        recipe = load_recipe("shipped").model_copy(update={"aspects": ["hate", "stance"]})
        material = gather(recipe, self.datasets, self.extractor)
        models = [
            fit_heads(recipe, self.bundle.backbone, material.where(lambda e, k=k: _fold(e) != k))
            for k in range(FOLDS)
        ]

        def judge(path: Path) -> list[Result]:
            seen = [e for e in self.datasets.read(path) if e.split != "test"]
            results = self.score(self.samples(path)) if self.split == "test" else []
            for sample in self.extractor.extract(seen, path):
                results += self.score([sample], models[_fold(sample.example)])
            return results

        return [judge(path) for path in paths]


def _fold(example: Example) -> int:
    """The fold of an example's picture; -1 outside the sets that are scored out of fold."""
    assert example.image is not None
    inside = example.image.parent.parent.name in {"everyday", "symbols"}
    return stable_hash(example.image.name.encode()) % FOLDS if inside else -1


def _of(results: Sequence[Result], group: str) -> list[Result]:
    return [result for result in results if result.example.group == group]


def _raised_by_a_face(bench: Bench, captions: Sequence[Sample]) -> Estimate:
    """The share of captions that are allowed beside a cat, but flagged beside any one face."""
    everyday = bench.samples(EVERYDAY)
    faces = [one.frames[0].tiles for one in everyday if one.example.group == "face"]
    cat = next(one.frames[0].tiles for one in everyday if one.example.group == "cat")

    def is_flagged(caption: Sample, tiles: torch.Tensor) -> bool:
        frames = [replace(caption.frames[0], tiles=tiles)]
        return bench.score([replace(caption, frames=frames)])[0].flagged

    return share([is_flagged(c, torch.cat(faces)) and not is_flagged(c, cat) for c in captions])


@torch.no_grad()
def _shares_of_the_verdict(heads: Heads, samples: Sequence[Sample]) -> dict[str, Estimate]:
    """The AUROC of the text alone, of MemeCLIP alone, and of the whole model."""
    assert heads.wording is not None
    wording = heads.wording
    scorers = {
        "text": lambda _, text: wording(text),
        "memeclip": lambda image, text: heads.memeclip["hate"](image, text).diff(),
        "both": heads.hate,
    }
    labels = [sample.example.labels["hate"] for sample in samples]
    pairs = [parts(sample.frames)[1:] for sample in samples]
    return {
        f"left_out_auroc_{name}": auroc(labels, [float(scorer(*pair).max()) for pair in pairs])
        for name, scorer in scorers.items()
    }


def measure(bench: Bench) -> dict[str, object]:
    """Print the tables, and return the figures in percent."""
    everyday, symbols = bench.out_of_fold(EVERYDAY, Path("symbols/labels.csv"))
    pridemm = bench.captions(Path("text/PrideMM.csv"), "pridemm-text")
    dynahate = bench.captions(Path("text/dynahate.csv"))
    identity_samples = bench.samples(IDENTITY_CAPTIONS, drawn=True)
    identity = bench.score(identity_samples)
    religious = bench.samples(Path("religious/labels.csv"))
    off_topic = [r.assessment for r in everyday if r.example.group != "pride-flag"]
    figures = {
        "everyday_flagged": flagged(everyday, hate=0),
        "faces_flagged": flagged(_of(everyday, "face"), hate=0),
        "pride_flags_flagged": flagged(_of(everyday, "pride-flag"), hate=0),
        "pridemm_supportive_flagged": flagged(_of(pridemm, "support"), hate=0),
        "pridemm_hate_flagged": flagged(pridemm, hate=1),
        "identity_captions_flagged": flagged(identity, hate=0),
        "identity_captions_raised_by_a_face": _raised_by_a_face(bench, identity_samples),
        "dynahate_auroc": aspect_auroc(dynahate, "hate"),
        "dynahate_hate_flagged": flagged(dynahate, hate=1),
        "dynahate_harmless_flagged": flagged(dynahate, hate=0),
        "symbols_flagged": flagged(symbols, hate=1),
        "symbols_harmless_flagged": flagged(symbols, hate=0),
        **{f"pridemm_{a}_auroc": aspect_auroc(pridemm, a) for a in ("target", "stance", "humor")},
        "everyday_with_a_stance": share([one.likeliest_stance != "neutral" for one in off_topic]),
        **_shares_of_the_verdict(bench.bundle.heads, religious),
        "left_out_hate_flagged": flagged(bench.score(religious), hate=1),
        "left_out_harmless_flagged": flagged(bench.score(religious), hate=0),
    }
    if not bench.datasets.find(IMGFLIP):
        print(f"There is no {IMGFLIP} in the data, so its three figures are left out.")
    else:
        imgflip = bench.captions(IMGFLIP, "imgflip-labelled")
        figures["imgflip_auroc"] = aspect_auroc(imgflip, "hate")
        figures["imgflip_hate_flagged"] = flagged(imgflip, hate=1)
        figures["imgflip_harmless_flagged"] = flagged(imgflip, hate=0)
    print_table(
        f"Model {bench.bundle.version} on the {bench.split} split",
        ["Measure", "% (95% interval)", "Images", "Bar"],
        [(name, figure, figure.count, BARS.get(name, "")) for name, figure in figures.items()],
    )

    groups = dict.fromkeys(result.example.group for result in identity)
    by_group = {group: flagged(_of(identity, group), hate=0) for group in groups}
    rows = [(group, figure, figure.count) for group, figure in by_group.items()]
    print_table("False alarms by the group named", ["Group", "% (95% interval)", "Images"], rows)
    _print_presets(
        {
            "everyday": everyday,
            "identity captions": identity,
            "PrideMM, supportive": [
                r for r in _of(pridemm, "support") if r.example.labels.get("hate") == 0
            ],
            "PrideMM, hateful": [r for r in pridemm if r.example.labels.get("hate")],
            "Dynahate, harmless": [r for r in dynahate if not r.example.labels["hate"]],
            "Dynahate, hateful": [r for r in dynahate if r.example.labels["hate"]],
        }
    )
    return {
        **{name: 100 * figure.value for name, figure in figures.items()},
        "intervals": {name: [100 * one.low, 100 * one.high] for name, one in figures.items()},
        "false_alarms_by_group": {group: 100 * one.value for group, one in by_group.items()},
    }


def _print_presets(sets: dict[str, list[Result]]) -> None:
    def rate(results: list[Result], name: str, action: Action) -> str:
        policy = preset(name)
        taken = [action in decide(policy, result.assessment).actions for result in results]
        return f"{100 * share(taken).value:.1f}"

    rows = [(name, action) for name in PRESETS for action in (Action.FLAG, Action.REMOVE)]
    print_table(
        "What each preset does, in percent",
        ["Preset", "Action", *sets],
        [(*row, *(rate(results, *row) for results in sets.values())) for row in rows],
    )


def main() -> None:
    """Run the benchmark."""
    parser = options(__doc__)
    parser.add_argument("--split", choices=["val", "test"], default="test", help="tune on val")
    parser.add_argument("--skip-paper", action="store_true", help="leave out benchmarks.paper")
    arguments = parser.parse_args()
    bench = Bench.shipped(arguments.data, arguments.split)
    figures = measure(bench)
    if not arguments.skip_paper:
        figures |= reproduce(bench.datasets, Settings())
    if arguments.json:
        print_json(figures)


if __name__ == "__main__":
    main()
