"""The running mean and the retained draws of the low-rank term."""

import numpy as np

from smoothrank.estimators.dynamic_factor.temporal_structure import TemporalStructure
from smoothrank.estimators.dynamic_factor.terms.low_rank_posterior import (
    LegendreBasis,
    LowRankArrays,
    LowRankPosterior,
    QuantizedDraws,
)
from smoothrank.utils.arrays import Array


class LowRankAccumulator:
    """Collects the draws of one run, which must all have the same number of components.

    Attributes
    ----------
    mean
        The running mean. Each array has the shape of `QuantizedDraws.mean`.
    retained_draws
        The draws that the posterior stores.
    """

    def __init__(self) -> None:
        self.mean = LowRankArrays(np.empty(0), np.empty(0), np.empty(0))
        self.retained_draws: list[LowRankArrays] = []
        self._n_draws = 0

    def add_draw(self, draw: LowRankArrays, mean_shift: Array, is_retained: bool) -> None:
        """Add `draw`. Its factors at the knots enter `mean` with `mean_shift` added."""
        self._n_draws += 1
        if self._n_draws == 1:
            self.mean = LowRankArrays(*(np.zeros(array.shape) for array in draw))
        for mean, array in zip(self.mean, draw, strict=True):
            mean += (array - mean) / self._n_draws
        self.mean.temporal_factors[: len(mean_shift), 0] += mean_shift / self._n_draws
        if is_retained:
            self.retained_draws.append(draw)

    def build_posterior(
        self, structure: TemporalStructure, basis: LegendreBasis
    ) -> LowRankPosterior:
        """Quantize the retained draws, recentered on `mean`."""
        draws_by_part = zip(*self.retained_draws, strict=True)
        quantized_parts = (
            QuantizedDraws.from_draws(list(draws), mean)
            for draws, mean in zip(draws_by_part, self.mean, strict=True)
        )
        return LowRankPosterior(
            structure.knots, structure.factor_seasonalities, basis, *quantized_parts
        )
