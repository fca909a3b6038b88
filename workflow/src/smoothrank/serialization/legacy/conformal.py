"""The split conformal quantiles of earlier files, of scores that a scale model has normalized."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.special

from smoothrank.calibration.error_scale import ErrorScaleModel
from smoothrank.model_selection.missingness import GAP_TYPE_NAMES
from smoothrank.utils.arrays import Array

# A gap type with fewer validation observations than this counts as not validated.
_MIN_VALIDATION_COUNT = 20
# The floor on a quantile multiplier that converts a half-width back to a standard deviation.
MIN_MULTIPLIER = 0.1

# With this many scores, a gap type's quantile has the same weight as the overall quantile.
_GAP_TYPE_PRIOR_COUNT = 150


class IntervalScale(NamedTuple):
    """Each query's calibrated error `std`, and the quantile `multiplier` of its interval."""

    std: Array
    multiplier: Array


@dataclass(frozen=True)
class ConformalQuantiles:
    """The distribution of nonconformity scores, by predicted scale and by gap type.

    Attributes
    ----------
    scale_model
        Predicts the standard deviations that normalize the scores.
    group_scales : (n_groups,)
        The median standard deviation in each group of observations, in increasing order.
    scores_by_group, scores_by_gap_type
        The sorted scores of each group, and of each gap type.
    common_variance_fraction
        The fraction of a forecast's variance that all cells share; None unless for forecasts.
    common_variance_weight
        The weight of any further common variance that the model predicts.
    """

    scale_model: ErrorScaleModel
    group_scales: Array
    scores_by_group: tuple[Array, ...]
    scores_by_gap_type: tuple[Array, ...]
    common_variance_fraction: float | None = None
    common_variance_weight: float = 1.0

    def compute_quantile_multiplier(self, std: Array, gap_type: Array, level: float) -> Array:
        """Interpolate the groups' quantiles in log `std`, times a shrunken factor per gap type."""
        group_quantiles = [
            compute_conformal_quantile(scores, level) for scores in self.scores_by_group
        ]
        overall_quantile = max(float(np.mean(group_quantiles)), 1e-9)
        gap_factors = np.ones(len(GAP_TYPE_NAMES))
        for index, scores in enumerate(self.scores_by_gap_type):
            if len(scores) >= _MIN_VALIDATION_COUNT:
                ratio = max(compute_conformal_quantile(scores, level) / overall_quantile, 1e-9)
                weight = len(scores) / (len(scores) + _GAP_TYPE_PRIOR_COUNT)
                gap_factors[index] = ratio**weight
        quantile = np.interp(np.log(std), np.log(self.group_scales), group_quantiles)
        return quantile * gap_factors[gap_type]

    def add_common_variance(
        self, std: Array, multiplier: Array, level: float, common_variance: Array
    ) -> Array:
        """Increase forecasts' `std` where the model's `common_variance` exceeds the calibrated one.

        A few calm origins cannot rule out a shock to all cells that the model considers possible.
        """
        if self.common_variance_fraction is None:
            return std
        squared_gaussian_quantile = 2 * scipy.special.erfinv(level) ** 2
        modeled_variance = (
            squared_gaussian_quantile
            * common_variance
            / np.maximum(multiplier, MIN_MULTIPLIER) ** 2
        )
        excess_variance = np.maximum(modeled_variance - self.common_variance_fraction * std**2, 0)
        return np.sqrt(std**2 + self.common_variance_weight * excess_variance)


def compute_conformal_quantile(scores: Array, level: float) -> float:
    """Interpolate the order statistic (n + 1) · `level` of n sorted, non-negative `scores`.

    Beyond the largest score, the quantile is extrapolated with a half-normal tail.
    """
    n_scores = len(scores)
    rank = (n_scores + 1) * level
    if rank <= n_scores:
        return float(np.interp(rank, np.arange(n_scores + 1), np.append(0, scores)))
    at_level, at_largest_score = scipy.special.erfinv([level, n_scores / (n_scores + 1)])
    return float(scores[-1] * at_level / at_largest_score)
