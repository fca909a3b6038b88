"""The distributions that calibration starts from, given a mean and a standard deviation.

A value's normal score is the standard normal quantile of its cumulative probability.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.special

from smoothrank.calibration.config import CALIBRATION_CONFIG as CONFIG
from smoothrank.utils.arrays import Array

# A count is a gamma variable rounded to the nearest integer. Only intervals treat binary values
# differently from Gaussian ones.
GAUSSIAN, GAMMA, COUNT, BINARY = range(4)
FAMILY_BY_VALUE_TYPE = {"positive": GAMMA, "count": COUNT, "binary": BINARY}
# Beyond this shape, a gamma distribution is Gaussian to within rounding.
_MAX_GAMMA_SHAPE = 1e8
# A gamma variable below this many standard deviations stands for an exact zero.
_ZERO_WIDTH = 1e-3
# Keeps normal scores finite.
_MIN_TAIL_PROBABILITY = 1e-15


def compute_normal_multiplier(level: float) -> float:
    """Compute the half-width of the standard normal's central interval with coverage `level`."""
    return scipy.special.ndtri((1 + level) / 2)


@dataclass(frozen=True)
class BaseDistribution:
    """One distribution per query, whose median is at the unshifted normal score `score_offset`.

    All attributes are (n_queries,).
    """

    families: Array
    mean: Array
    std: Array
    score_offset: Array | float = 0.0

    def compute_values(self, scores: Array | float) -> Array:
        """Invert `compute_scores`, for `scores` with any leading axes. Counts are not rounded."""
        scores = scores + self.score_offset + np.zeros(self.mean.shape)
        values = self.mean + self.std * scores
        is_gamma, shape, scale = self._gamma_parameters
        probability = np.minimum(
            scipy.special.ndtr(scores[..., is_gamma]), 1 - _MIN_TAIL_PROBABILITY
        )
        quantiles = scale * scipy.special.gammaincinv(shape, probability)
        values[..., is_gamma] = quantiles * (quantiles > _ZERO_WIDTH * self.std[is_gamma])
        return values

    def compute_scores(self, values: Array, position: Array | float = 0.5) -> Array:
        """Compute normal scores.

        A count, or a zero, stands for a range of probabilities. `position` is the fraction of that
        range to use: a uniform draw gives randomized quantile residuals (Dunn and Smyth 1996).
        """
        scores = (values - self.mean) / self.std
        is_gamma, shape, scale = self._gamma_parameters
        half_width = np.where(self.families == COUNT, 1 / 2, (values <= 0) * self.std * _ZERO_WIDTH)
        lower, upper = (
            scipy.special.gammainc(shape, np.maximum(bound[is_gamma], 0) / scale)
            for bound in (values - half_width, values + half_width)
        )
        probability = lower + np.broadcast_to(position, values.shape)[is_gamma] * (upper - lower)
        probability = np.clip(probability, _MIN_TAIL_PROBABILITY, 1 - _MIN_TAIL_PROBABILITY)
        scores[is_gamma] = scipy.special.ndtri(probability)
        return scores - self.score_offset

    def compute_interval(
        self, lower_scores: Array | float, upper_scores: Array | float
    ) -> tuple[Array, Array]:
        """Compute the interval between two scores, extended to contain the mean.

        A count's interval holds the integers within it, and starts at 0 if that is nearest.
        """
        lower, upper = self.compute_values(lower_scores), self.compute_values(upper_scores)
        is_count = self.families == COUNT
        lower = np.where(is_count, np.where(2 * lower < 1, 0, np.ceil(lower)), lower)
        upper = np.where(is_count, np.floor(upper), upper)
        return np.minimum(lower, self.mean), np.maximum(upper, self.mean)

    @cached_property
    def _gamma_parameters(self) -> tuple[Array, Array, Array]:
        """The mask of the gamma distributions, and their shapes and scales."""
        is_gamma = (self.families == GAMMA) | (self.families == COUNT)
        is_gamma &= self.mean < np.sqrt(_MAX_GAMMA_SHAPE) * self.std
        std = self.std[is_gamma]
        root_shape = np.maximum(self.mean[is_gamma] / std, np.sqrt(CONFIG.min_gamma_shape))
        return is_gamma, root_shape**2, std / root_shape
