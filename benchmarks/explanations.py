"""How faithful, useful and quick the shipped model's explanations are."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import mean

import numpy as np
import torch
from torch.nn import functional as F

from benchmarks import baselines
from benchmarks.accuracy import EVERYDAY, IMGFLIP, Bench
from benchmarks.harness import options, print_json, print_table
from benchmarks.plain import plain_design
from benchmarks.simulation import Simulation, diversities, resamples
from memewarden.config.presets import DEFAULT_PRESET
from memewarden.config.recipe import Layout, SemantifyTraining
from memewarden.config.settings import Settings
from memewarden.models.attribution import Part
from memewarden.models.explainer import Explainer
from memewarden.models.hub import load_tokenizer
from memewarden.models.judge import Judge
from memewarden.models.keywords import Filters, Retrieval, Subject
from memewarden.models.runtime import Runtime, in_torch
from memewarden.models.text_encoder import TextTower
from memewarden.models.wording import normalise
from memewarden.moderation.assessment import Assessment
from memewarden.moderation.decision import decide
from memewarden.moderation.policy import preset
from memewarden.samples import encode
from memewarden.training.corpora import without_placeholders
from memewarden.training.datasets import draw_onto
from memewarden.training.examples import Example, parse_split, stable_hash
from memewarden.training.features import Sample, frames_of
from memewarden.training.metrics import share
from memewarden.training.progress import progress
from memewarden.training.tables import Row, parse_rows

# Each dataset's path and layout, whether it is text to be drawn, and how much of it to judge.
SOURCES: list[tuple[Path, Layout, bool, int | None]] = [
    (Path("text/dynahate.csv"), "table", True, 330),
    (Path("text/PrideMM.csv"), "pridemm-text", True, None),
    (IMGFLIP, "imgflip-labelled", True, None),
    (Path("religious/labels.csv"), "table", False, None),
    (Path("covid_twitter/labels.csv"), "table", False, None),
    (Path("symbols/labels.csv"), "table", False, None),
]
RATIONALES = Path("text/hatexplain_rationales.csv")
RATIONALES_USED = 300
TIMED = 30
VARIANTS = {
    "semantify": Filters(),
    "without_top_k": Filters(top_k=None),
    "without_epsilon": Filters(epsilon=None),
    "without_clip": Filters(most_relevant=None),
    "without_preservation": Filters(preservation=False),
}
POLICY = preset(DEFAULT_PRESET)

Keywords = dict[str, list[list[str]]]


def acts(assessment: Assessment) -> bool:
    """Whether the default policy acts."""
    return decide(POLICY, assessment).acts


def shuffled(example: Example) -> int:
    """A sort key that is as good as random, and the same in every run."""
    return stable_hash(f"{example.image and example.image.name} {example.text}".encode())


def balanced_samples(bench: Bench) -> list[Sample]:
    """As many allowed images as flagged ones from each source, so that style gives nothing away."""
    labels = bench.datasets.require(SemantifyTraining.model_fields["labels"].default)
    taught = set(parse_rows(labels, lambda _, row: row["key"], "key"))
    chosen = []
    for path, layout, drawn, limit in SOURCES:
        if path == IMGFLIP and not bench.datasets.find(path):
            print(f"There is no {path} in the data, so it is left out.")
            continue
        examples = [e for e in bench.examples(path, layout, drawn=drawn) if e.key not in taught]
        examples.sort(key=shuffled)
        samples = bench.extractor.extract(examples[:limit], path)
        verdicts = list(zip(samples, bench.score(samples), strict=True))
        flagged = [sample for sample, result in verdicts if result.flagged]
        allowed = [sample for sample, result in verdicts if not result.flagged]
        chosen += [sample for pair in zip(flagged, allowed, strict=False) for sample in pair]
    return sorted(chosen, key=lambda sample: shuffled(sample.example))


def subject_of(sample: Sample, bench: Bench, explainer: Explainer) -> Subject:
    """What there is to explain, with the classifier's answers shared among the methods."""
    heads = bench.bundle.heads
    features = sample.frames[heads.assess(sample.frames)[0]]
    part = Part.worst(features, heads, bench.extractor.encoders)
    subject = explainer.subject(features, part, acts)
    return replace(subject, keeps_verdict=cache(subject.keeps_verdict))


def find_keywords(subjects: Sequence[Subject], bench: Bench, explainer: Explainer) -> Keywords:
    """Each method's keywords for each subject."""
    model = explainer.semantify
    assert model is not None
    others = {
        "integrated_gradients": baselines.integrated_gradients(bench.bundle, model),
        "clip": baselines.clip_alone(model),
        "random": baselines.random_words(model),
    }
    found: Keywords = {name: [] for name in VARIANTS | others}
    for subject in progress(subjects, "Explaining"):
        retrieval = Retrieval(model, subject)
        for name, filters in VARIANTS.items():
            found[name].append(retrieval.keywords(filters))
        for name, method in others.items():
            found[name].append(method(subject))
    return found


def simulate(subjects: Sequence[Subject], found: Keywords, bench: Bench) -> dict[str, object]:
    """Print and return the paper's measures."""
    lora = bench.bundle.backbone.lora
    assert lora is not None
    # With its LoRA weights at zero this is the public encoder, which was never taught about hate.
    tower, tokenizer = in_torch(TextTower(lora), torch.device("cpu")), load_tokenizer(lora.base)

    @cache
    def embed(text: str) -> np.ndarray:
        return F.normalize(tower(torch.tensor([tokenizer.encode(text).ids])))[0].numpy()

    inputs = np.stack([[*embed(s.passage), *F.normalize(s.image, dim=0)] for s in subjects])
    verdicts = np.array([subject.offensive for subject in subjects])
    everything, draws = np.arange(len(subjects)), resamples(len(subjects))
    simulations, rows = {}, []
    figures: dict[str, dict[str, object]] = {}
    for name, keywords in found.items():
        words = [np.array([embed(word) for word in some]) for some in keywords]
        means = np.stack([one.mean(0) if len(one) else 0 * embed("") for one in words])
        one = simulations[name] = Simulation.run(inputs, means, verdicts)
        ours = simulations["semantify"]
        lead = np.percentile([ours.las(draw) - one.las(draw) for draw in draws], [2.5, 97.5])
        between, within = diversities(words)
        measures = {
            "las": one.las(everything),
            "comprehensiveness": one.comprehensiveness(everything),
            "sufficiency": one.sufficiency(everything),
            "diversity_between": between,
            "diversity_within": within,
            "accuracy_from_keywords": float((one.from_keywords > 0.5).mean()),
            "accuracy_from_both": float((one.from_both > 0.5).mean()),
        }
        for measure, value in {**measures, "las_lead_interval": lead.tolist()}.items():
            figures.setdefault(measure, {})[name] = value
        las, *rest = (f"{value:.3f}" for value in measures.values())
        rows.append((name, las, "{:.3f} to {:.3f}".format(*lead), *rest))
    alone = float((ours.from_input > 0.5).mean())
    header = ["Method", "LAS", "Semantify's lead", "Compr.", "Suff.", "Between", "Within"]
    print_table(
        f"{len(subjects)} images, half flagged; accuracy from the input alone is {alone:.3f}",
        [*header, "Keywords", "Both"],
        rows,
    )
    return {**figures, "images": len(subjects), "accuracy_from_input": alone}


def shares(subjects: Sequence[Subject], found: Keywords) -> dict[str, float]:
    """Print and return how often there are enough keywords, and how often they keep the verdict."""

    def kept(method: str, among: set[bool]) -> list[bool]:
        pairs = zip(subjects, found[method], strict=True)
        return [
            s.keeps_verdict(" ".join(words)) for s, words in pairs if words and s.offensive in among
        ]

    ours = zip(subjects, found["semantify"], strict=True)
    figures = {
        "flagged_with_three_keywords": share([len(w) >= 3 for s, w in ours if s.offensive]),
        "verdict_kept": share(kept("semantify", {False, True})),
        "verdict_kept_by_random_words": share(kept("random", {False, True})),
        "flag_kept": share(kept("semantify", {True})),
        "flag_kept_by_random_words": share(kept("random", {True})),
    }
    print_table("Keywords", ["Measure", "% (95% interval)"], figures.items())
    return {name: 100 * figure.value for name, figure in figures.items()}


def rationale_f1(bench: Bench, explainer: Explainer) -> dict[str, float]:
    """Compare the boxed words with those that HateXplain's annotators marked, through OCR."""

    def parse(origin: str, row: Row) -> Example:
        text = without_placeholders(row["text"])
        return Example(origin, parse_split(row["split"], b""), text=text, group=row["rationale"])

    posts = parse_rows(bench.datasets.require(RATIONALES), parse, "text")
    posts = sorted((post for post in posts if post.split == bench.split), key=shuffled)
    heads, encoders, scores, flagged = bench.bundle.heads, bench.extractor.encoders, [], []
    for post in progress(
        draw_onto(posts[:RATIONALES_USED], bench.datasets.read(EVERYDAY)), "Boxing"
    ):
        features = encoders.features(frames_of(post)[0])
        words = explainer.words(features, Part.worst(features, heads, encoders))
        boxed = Counter(normalise(" ".join(word.text for word in words)).split())
        marked = Counter(normalise(post.group).split())
        scores.append(2 * (boxed & marked).total() / max(1, boxed.total() + marked.total()))
        flagged.append(acts(heads.assess([features])[1]))
    f1, rows = np.array(scores), []
    for name, some in {"All": f1, "Flagged": f1[flagged]}.items():
        low, high = np.percentile(some[resamples(len(some))].mean(1), [2.5, 97.5])
        rows.append((name, len(some), f"{some.mean():.3f} ({low:.3f} to {high:.3f})"))
    print_table("Boxed words", ["Posts", "Count", "Token F1 (95% interval)"], rows)
    return {"token_f1": float(f1.mean()), "token_f1_flagged": float(f1[flagged].mean())}


def timing(flagged: Sequence[Sample], judge: Judge, runtime: Runtime) -> dict[str, float]:
    """Time explanations of flagged images, the slow kind, beside the plain design's verdicts."""
    files = [encode(frames_of(sample.example)[0], "PNG") for sample in flagged[:TIMED]]
    plain = plain_design(runtime.device)
    plain(files[0])
    judge.warm_explainer()
    plain_ms, ours_ms = [], []
    for data in progress(files, "Timing"):
        judgement = judge.judge(data)
        assert judgement.frame is not None
        began = time.perf_counter()
        judge.explain(judgement.frame, judgement.features, acts)
        middle = time.perf_counter()
        plain(data)
        ours_ms.append(1000 * (middle - began))
        plain_ms.append(1000 * (time.perf_counter() - middle))
    ratio = mean(ours_ms) / mean(plain_ms)
    times = {"An explanation": ours_ms, "The plain design's verdict": plain_ms}
    print_table(
        f"{len(files)} flagged images: a ratio of {ratio:.2f}",
        ["Work", "Mean ms", "Slowest ms"],
        [(name, round(mean(ms)), round(max(ms))) for name, ms in times.items()],
    )
    return {"time_ratio": ratio, "explanation_ms": mean(ours_ms), "plain_ms": mean(plain_ms)}


def main() -> None:
    """Run the benchmark."""
    parser = options(__doc__)
    parser.add_argument("--split", choices=["val", "test"], default="test", help="tune on val")
    parser.add_argument("--show", type=int, default=0, help="print this many flagged images' text")
    arguments = parser.parse_args()
    bench, runtime = (
        Bench.shipped(arguments.data, arguments.split),
        Runtime.from_settings(Settings()),
    )
    encoders = bench.extractor.encoders
    explainer = Explainer(bench.bundle, encoders, runtime)
    samples = balanced_samples(bench)
    subjects = [subject_of(sample, bench, explainer) for sample in samples]
    found = find_keywords(subjects, bench, explainer)
    flagged = [number for number, subject in enumerate(subjects) if subject.offensive]
    for number in flagged[: arguments.show]:
        keywords = ", ".join(found["semantify"][number])
        print(f"{samples[number].example.origin}\t{subjects[number].passage}\t{keywords}")
    figures = simulate(subjects, found, bench) | shares(subjects, found)
    figures |= rationale_f1(bench, explainer)
    judge = Judge(bench.bundle, encoders, runtime)
    figures |= timing([samples[number] for number in flagged], judge, runtime)
    if arguments.json:
        print_json(figures)


if __name__ == "__main__":
    main()
