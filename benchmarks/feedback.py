"""What three communities gain from their moderators' rulings, and how well reposts are matched."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

from benchmarks import reposts
from benchmarks.accuracy import EVERYDAY, Bench
from benchmarks.community import Replay, new_community
from benchmarks.harness import options, print_json, print_table
from memewarden.config.presets import DEFAULT_PRESET
from memewarden.config.recipe import load_recipe
from memewarden.models.heads import Heads, parts
from memewarden.moderation.learning import FEWEST_RULINGS, Adaptation
from memewarden.moderation.policy import preset
from memewarden.training.adapting import Pupil
from memewarden.training.examples import some_of
from memewarden.training.features import Sample
from memewarden.training.guard import Guard
from memewarden.training.metrics import macro_auroc
from memewarden.training.trainer import fit_heads, gather

COMMUNITIES = ("harmeme", "covid_twitter", "religious")
RULINGS = 200
[THRESHOLD] = (rule.when.hate for rule in preset(DEFAULT_PRESET).rules)
# More of a set's train images than 200 rulings take. Half as many everyday ones are mixed in.
STREAMED = 900
# Each condition's share of wrong rulings.
CONDITIONS = {"right": 0.0, "a fifth wrong": 0.2}
MEASURES = ("auroc", "recall", "false_alarms", "everyday_flagged")
BARS = {
    "gain_200": ">= 10",
    "worst_change": ">= -1",
    "worst_change_wrong": ">= -1",
    "everyday_flagged": "<= 1",
    "reposts_recognised": ">= 95",
    "templates_matched": "0",
    "match_share_of_verdict": "< 5",
}


@dataclass(frozen=True)
class Setting:
    """A community's starting model, what is posted in it, and what it is scored on."""

    bench: Bench
    pupil: Pupil
    posts: list[Sample]
    everyday_posts: list[Sample]
    scored: list[Sample]
    everyday_scored: list[Sample]

    def curves(self, seeds: int, share_wrong: float, rules: Counter[str | None]) -> np.ndarray:
        """Each measure after 0 to RULINGS rulings, in percent: (seeds, counts, measures)."""
        measure, curves = cache(self._measure), []
        for seed in range(seeds):
            live, ruled_under = self._replay(seed, share_wrong, trickle=True)
            if len(live) <= RULINGS:
                raise SystemExit(f"The posts ran out after {len(live) - 1} rulings.")
            rules.update(ruled_under)
            curves.append([measure(adaptation) for adaptation in live])
        return 100 * np.array(curves)

    def without_trickle(self, seeds: int) -> tuple[float, np.ndarray]:
        """How many rulings the posts bring, and each measure before and after them, as means."""
        runs = [self._replay(seed, 0, trickle=False)[0] for seed in range(seeds)]
        after = np.mean([self._measure(live[-1]) for live in runs], axis=0)
        rulings = float(np.mean([len(live) - 1 for live in runs]))
        return rulings, 100 * np.stack([self._measure(None), after])

    def _replay(
        self, seed: int, share_wrong: float, *, trickle: bool
    ) -> tuple[list[Adaptation | None], list[str | None]]:
        """What is live at first and after each ruling, and the rule of each case ruled on."""
        rng, encoders = random.Random(seed), self.bench.extractor.encoders
        stream = self.posts + rng.sample(self.everyday_posts, len(self.posts) // 2)
        rng.shuffle(stream)
        with new_community(may_train=True, trickle=trickle) as (store, community):
            replay = Replay(store, community, self.pupil, encoders, rng, share_wrong)
            return [None, *islice(replay.rulings(stream), RULINGS)], replay.rules

    def _measure(self, adaptation: Adaptation | None) -> list[float]:
        heads = self.pupil.heads.adapted(adaptation)
        own, everyday = _hate(heads, self.scored), _hate(heads, self.everyday_scored)
        hateful = np.array([sample.example.labels["hate"] for sample in self.scored], bool)
        shares = [
            np.mean(list(map(THRESHOLD.holds, x))) for x in (own[hateful], own[~hateful], everyday)
        ]
        return [macro_auroc(hateful.astype(int), own), *shares]


def _hate(heads: Heads, samples: Sequence[Sample]) -> np.ndarray:
    """Each sample's score, which is that of its worst part, in one batch."""
    sizes = [len(parts(sample.frames)[0]) for sample in samples]
    scores = heads.scores([frame for sample in samples for frame in sample.frames])
    return np.array([float(each.max()) for each in scores.split(sizes)])


def settings(bench: Bench) -> dict[str, Setting]:
    """Prepare each community, with heads that the shipped recipe trained without its set."""
    recipe = load_recipe("shipped").model_copy(update={"aspects": ["hate"]})
    encoders, training = bench.extractor.encoders, replace(bench, split="train")
    guard, everyday = Guard.encode(encoders), (training.samples(EVERYDAY), bench.samples(EVERYDAY))
    material = gather(recipe, bench.datasets, bench.extractor)

    def without(table: Path) -> Heads:
        folder = bench.datasets.require(table).parent
        others = material.where(lambda example: folder not in example.image.parents)
        return fit_heads(recipe, bench.bundle.backbone, others)

    def setting(table: Path) -> Setting:
        examples = training.examples(table, "table", drawn=False)
        posts = bench.extractor.extract(some_of(examples, STREAMED), table)
        pupil = Pupil("left-out", without(table), encoders.unpack, guard)
        return Setting(bench, pupil, posts, everyday[0], bench.samples(table), everyday[1])

    return {name: setting(Path(name, "labels.csv")) for name in COMMUNITIES}


def learning(
    bench: Bench, with_settings: dict[str, Setting], seeds: int, plot: Path
) -> dict[str, object]:
    """Print the table, draw the curves, and return the figures, each a mean over the seeds."""
    rules: Counter[str | None] = Counter()
    with torch.no_grad():
        runs = {
            (name, condition): setting.curves(seeds, share_wrong, rules)
            for name, setting in with_settings.items()
            for condition, share_wrong in CONDITIONS.items()
        }
    means = {key: curves.mean(0) for key, curves in runs.items()}
    print_table(
        f"Model {bench.bundle.version} under {DEFAULT_PRESET}, on the {bench.split} split, "
        f"before and after {RULINGS} rulings",
        ["Community", "Rulings", *MEASURES],
        [(*key, *_first_to_last(curve)) for key, curve in means.items()],
    )
    _draw(runs, plot)
    changes = {
        key: curves[:, FEWEST_RULINGS:, 0] - curves[:, :1, 0] for key, curves in runs.items()
    }
    right, wrong = ([changes[name, c].mean(0) for name in COMMUNITIES] for c in CONDITIONS)
    return {
        "gain_200": float(np.mean(right, axis=0)[-1]),
        "gain_200_wrong": float(np.mean(wrong, axis=0)[-1]),
        "worst_change": float(np.min(right)),
        "worst_change_wrong": float(np.min(wrong)),
        "worst_change_in_one_seed": float(np.min(list(changes.values()))),
        "everyday_flagged": max(float(curve[:, -1].max()) for curve in means.values()),
        **{f"rulings_on_{rule}": 100 * count / rules.total() for rule, count in rules.items()},
        "communities": {
            f"{name}, {condition}": dict(zip(MEASURES, curve[[0, -1]].T.tolist(), strict=True))
            for (name, condition), curve in means.items()
        },
    }


def defaults(with_settings: dict[str, Setting], seeds: int) -> dict[str, float]:
    """Print and return what is learnt with the trickle off, as it is in every preset."""
    with torch.no_grad():
        ends = {name: setting.without_trickle(seeds) for name, setting in with_settings.items()}
    print_table(
        f"With no second opinions, until the posts run out or there are {RULINGS} rulings",
        ["Community", "Rulings", *MEASURES],
        [(name, round(count), *_first_to_last(curve)) for name, (count, curve) in ends.items()],
    )
    gains = [curve[-1, 0] - curve[0, 0] for _, curve in ends.values()]
    return {"gain_without_trickle": float(np.mean(gains))}


def _first_to_last(curve: np.ndarray) -> list[str]:
    return [f"{before:.1f} to {after:.1f}" for before, after in curve[[0, -1]].T]


def _draw(runs: dict[tuple[str, str], np.ndarray], path: Path) -> None:
    figure = Figure(figsize=(10, 3), layout="constrained")
    panels = dict(zip(COMMUNITIES, figure.subplots(1, 3, sharey=True), strict=True))
    for (name, condition), curves in runs.items():
        panel, auroc = panels[name], curves[..., 0]
        panel.plot(auroc.mean(0), label=f"Rulings {condition}")
        panel.fill_between(range(RULINGS + 1), auroc.min(0), auroc.max(0), alpha=0.15)
        panel.set(title=name, xlabel="Rulings")
    panels[COMMUNITIES[0]].set(ylabel="AUROC")
    panels[COMMUNITIES[-1]].legend(loc="upper left")
    figure.savefig(path, dpi=100)


def main() -> None:
    """Run the benchmark."""
    parser = options(__doc__)
    parser.add_argument("--split", choices=["val", "test"], default="test", help="tune on val")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--plot", type=Path, default=Path("learning-curves.png"))
    parser.add_argument("--only", choices=["learning", "reposts"])
    arguments = parser.parse_args()
    bench, figures = Bench.shipped(arguments.data, arguments.split), {}
    if arguments.only != "reposts":
        with_settings = settings(bench)
        figures |= learning(bench, with_settings, arguments.seeds, arguments.plot)
        figures |= defaults(with_settings, arguments.seeds)
    if arguments.only != "learning":
        figures |= reposts.measure(bench, [Path(name, "labels.csv") for name in COMMUNITIES])
    rows = [
        (name, f"{n:.2f}", BARS.get(name, ""))
        for name, n in figures.items()
        if name != "communities"
    ]
    print_table("In points and percent, unless named otherwise", ["Measure", "Value", "Bar"], rows)
    if arguments.json:
        print_json(figures)


if __name__ == "__main__":
    main()
