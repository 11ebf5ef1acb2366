"""Semantify's measures of an explanation. docs/explanations.md defines each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict

FOLDS = 5
RESAMPLES = 2000
INVERSE_PENALTY = 10


@dataclass(frozen=True)
class Simulation:
    """For each image, the simulator's held-out probability of the verdict that it really got."""

    from_input: np.ndarray
    from_keywords: np.ndarray
    from_both: np.ndarray

    @classmethod
    def run(cls, inputs: np.ndarray, keywords: np.ndarray, verdicts: np.ndarray) -> Self:
        """Fit one kind of simulator, on the same folds whichever method gave the keywords."""

        def confidence(features: np.ndarray) -> np.ndarray:
            folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0)
            simulator = LogisticRegression(C=INVERSE_PENALTY, max_iter=1000)
            held_out = cross_val_predict(
                simulator, features, verdicts, cv=folds, method="predict_proba"
            )
            return held_out[np.arange(len(verdicts)), verdicts.astype(int)]

        return cls(*map(confidence, [inputs, keywords, np.hstack([inputs, keywords])]))

    def las(self, rows: np.ndarray) -> float:
        """Leakage-adjusted simulatability (Hase et al. 2020) over some of the images."""
        gain = (self.from_both[rows] > 0.5).astype(int) - (self.from_input[rows] > 0.5)
        leaks = self.from_keywords[rows] > 0.5
        return float(np.mean([gain[group].mean() for group in (leaks, ~leaks) if group.any()]))

    def comprehensiveness(self, rows: np.ndarray) -> float:
        """The confidence lost without the keywords."""
        return float((self.from_both - self.from_input)[rows].mean())

    def sufficiency(self, rows: np.ndarray) -> float:
        """The confidence lost with only the keywords."""
        return float((self.from_both - self.from_keywords)[rows].mean())


def resamples(count: int) -> np.ndarray:
    """The bootstrap's draws, which are the same for every method so that its intervals pair."""
    return np.random.default_rng(0).integers(count, size=(RESAMPLES, count))


def diversities(embeddings: Sequence[np.ndarray]) -> tuple[float, float]:
    """The spread between images and within them, from each image's (keywords, width) array."""

    def spread(points: np.ndarray) -> float:
        return float(np.linalg.norm(points - points.mean(0), axis=1).mean())

    explained = [words for words in embeddings if len(words)]
    between = spread(np.stack([words.mean(0) for words in explained]))
    return between, float(np.mean([spread(words) for words in explained]))
