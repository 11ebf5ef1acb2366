"""Measure whether two pictures differ only as copies do.

Resizing and compression disturb a picture all over, and most where it is busy. An edit disturbs
it in one place.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

# Of 255 levels: the most that a cell of a copy's sketch differs by.
MOST_DRIFT = 6
# Cutting a border off can miss by this share of a cell.
SLIP = 0.2
# The noise, in levels, that rounding leaves even where nothing was lost.
ROUNDING, ROUNDING_IN_COLOUR = 0.15, 0.3
# A busy cell is allowed at most this many times the mean noise. On a plain background the only
# busy cells are the caption's, and a change to all of it would pass for noise.
MOST_NOISE = 3
# What a difference counts for beside a border, whose colour compression smears into the picture.
BESIDE_BORDER = 0.6
# Faint words can lie in a margin, so it is cut off only for a fit that is this many levels better.
WORTH_CUTTING = 0.3


@dataclass(frozen=True)
class View:
    """A picture, or what is inside its border. Older fingerprints have no grain or tints."""

    sketch: np.ndarray
    is_cut: bool
    grain: np.ndarray | None = None
    tints: Sequence[np.ndarray] = ()

    def mirrored(self) -> Self:
        """In a mirror, a chessboard's colours change places."""
        grain = None if self.grain is None else -self.grain[:, ::-1]
        tints = [tint[:, ::-1] for tint in self.tints]
        return replace(self, sketch=self.sketch[:, ::-1], grain=grain, tints=tints)


@dataclass(frozen=True)
class Likeness:
    """Two pictures, laid over each other."""

    new: View
    old: View
    is_mirrored: bool
    is_bordered: bool

    @classmethod
    def closest(cls, new: Sequence[View], old: Sequence[View]) -> Self:
        """The best fit of any two views. The noise of a worse one could hide an edit."""
        fits = (
            cls(one.mirrored() if is_mirrored else one, other, is_mirrored, cut != other_cut)
            for is_mirrored in (False, True)
            for (cut, one), (other_cut, other) in product(enumerate(new), enumerate(old))
        )
        return min(fits, key=cls._misfit)

    def standout(self) -> float:
        """How many times the usual noise the worst difference is; infinite for another picture."""
        new, old = self.new, self.old
        difference = self._difference(new.sketch, old.sketch)
        slopes = _slopes(new.sketch, old.sketch)
        if (np.abs(difference) - SLIP * np.abs(slopes).max(0)).max() > MOST_DRIFT:
            return np.inf
        peaks = [_peak(difference, slopes.sum(0))]
        if new.grain is not None and old.grain is not None:
            peaks.append(_peak(self._difference(new.grain, old.grain), (new.grain + old.grain) / 2))
        return float(np.sqrt(np.mean(np.square(peaks))))

    def standout_in_colour(self) -> float:
        """The same for the tints, which show words that are no brighter than their background."""
        peaks = (
            _peak(self._difference(new, old), _slopes(new, old).sum(0), ROUNDING_IN_COLOUR)
            for new, old in zip(self.new.tints, self.old.tints, strict=False)
        )
        return max(peaks, default=0)

    def _misfit(self) -> float:
        gap = np.abs(self.new.sketch - self.old.sketch).mean()
        return float(gap + WORTH_CUTTING * self.new.is_cut)

    def _difference(self, new: np.ndarray, old: np.ndarray) -> np.ndarray:
        difference = new - old
        if self.is_bordered:
            difference[[0, -1]] *= BESIDE_BORDER
            difference[:, [0, -1]] *= BESIDE_BORDER
        return difference


def _slopes(new: np.ndarray, old: np.ndarray) -> np.ndarray:
    """The step from each cell to the four beside it, in the mean of two pictures."""
    middle: np.ndarray = (new + old) / 2
    return _around(middle)[1::2] - middle


def _peak(difference: np.ndarray, detail: np.ndarray, rounding: float = ROUNDING) -> float:
    """The largest ratio of a cell's difference to that of other cells that are as busy."""
    # Blurring and sharpening change all detail in proportion.
    blur = (difference * detail).sum() / (np.square(detail).sum() + 1)
    noise = np.abs(difference - blur * detail).ravel()
    busyness = _around(np.square(detail)).mean(0).ravel() ** 0.25
    causes = np.stack([np.ones_like(busyness), busyness], 1)
    usual = causes @ np.linalg.lstsq(causes, noise)[0].clip(0)
    return float((noise / (rounding + usual.clip(max=MOST_NOISE * noise.mean()))).max())


def _around(cells: np.ndarray) -> np.ndarray:
    """Each cell's 3 by 3 neighbourhood, (9, rows, columns). The odd ones share a side with it."""
    edged = np.pad(cells, 1, mode="edge")
    return np.lib.stride_tricks.sliding_window_view(edged, cells.shape).reshape(9, *cells.shape)
