"""The factor model's posterior in older files, whose predictions include three corrections.

Those files' calibrations were fitted to the corrected moments, so the corrections must stay.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from smoothrank.core.observations import Observations
from smoothrank.core.predictor import PredictiveMoments
from smoothrank.core.query_points import QueryPoints
from smoothrank.estimators.dynamic_factor.posterior import DynamicFactorPosterior
from smoothrank.estimators.dynamic_factor.state_space.kalman import VARIANCE_INDICES
from smoothrank.estimators.dynamic_factor.terms.grouping import CELL_GROUPING
from smoothrank.estimators.dynamic_factor.terms.low_rank_posterior import (
    QuantizedDraws,
    partition_queries,
)
from smoothrank.estimators.dynamic_factor.terms.random_effect_posterior import RandomEffectPosterior
from smoothrank.serialization.legacy.seasonal_shrinkage import SeasonalHistory
from smoothrank.utils.arrays import Array
from smoothrank.utils.indexing import find_sorted_keys

# The term covariance is phased in over this many knot steps, so that the variance is continuous
# at the last observed time.
_COVARIANCE_ONSET_STEPS = 0.1


@dataclass(frozen=True)
class CorrectedFactorPosterior(DynamicFactorPosterior):
    """A posterior that only predicts. An update refits its table.

    Attributes
    ----------
    seasonal_shrinkage_weight
        The weight of the seasonal average in a long-range forecast.
    subtracts_term_covariance
        Whether forecast variances exclude the negative covariance of the low-rank term and the
        cell effect.
    """

    has_posterior_variance: ClassVar[bool] = False

    seasonal_shrinkage_weight: float = 0.0
    subtracts_term_covariance: bool = False

    def predict_mean(self, time: Array, row: Array, col: Array) -> Array:
        points = self._to_canonical_points(QueryPoints(time, row, col))
        return self._shrink_forecasts(points, self._predict_unshrunk_mean(points))

    def predict(self, points: QueryPoints) -> PredictiveMoments:
        moments = super().predict(points)
        mean = self._shrink_forecasts(self._to_canonical_points(points), moments.mean)
        return replace(moments, mean=mean)

    def can_warm_start(self, observations: Observations) -> bool:
        return False

    def compute_common_variance(self, points: QueryPoints) -> Array:
        """Compute the forecast variance due to the mean of all cells, by the delta method."""
        mean_cell = replace(
            self.low_rank,
            row_loadings=_average_over_labels(self.low_rank.row_loadings),
            col_loadings=_average_over_labels(self.low_rank.col_loadings),
        )
        times, time_indices = np.unique(points.time, return_inverse=True)
        times = np.append(times, self.low_rank.loading_basis.end_time)
        labels = np.zeros(len(times), np.int32)
        draws = mean_cell.evaluate_draws(
            self.axis_metadata.time_axis, QueryPoints(times, labels, labels)
        )
        variance = np.var(draws[:-1] - draws[-1], axis=1, dtype=np.float64)
        return variance[time_indices] * self.compute_mean_derivative(points) ** 2

    @cached_property
    def _seasonal_history(self) -> SeasonalHistory | None:
        basis = self.low_rank.loading_basis
        return SeasonalHistory.from_temporal_structure(
            self.temporal_structure, basis.start_time, basis.end_time
        )

    def _predict_unshrunk_mean(self, points: QueryPoints) -> Array:
        return super().predict_mean(*points)

    def _shrink_forecasts(self, points: QueryPoints, means: Array) -> Array:
        if not (self.seasonal_shrinkage_weight and self._seasonal_history):
            return means
        return self._seasonal_history.shrink_forecasts(
            self.seasonal_shrinkage_weight, self._predict_unshrunk_mean, points, means
        )

    def _compute_signal_variance(
        self, points: QueryPoints, summed_variance: Array, noise_variance: Array
    ) -> Array:
        """Subtract the larger of two estimates of the terms' negative covariance."""
        variance = super()._compute_signal_variance(points, summed_variance, noise_variance)
        for effect in self.random_effects:
            if self.subtracts_term_covariance and effect.grouping == CELL_GROUPING:
                canceled_variance = self._estimate_canceled_variance(points, effect)
                variance = np.minimum(variance, summed_variance - canceled_variance)
        return variance

    def _estimate_canceled_variance(
        self, points: QueryPoints, cell_effect: RandomEffectPosterior
    ) -> Array:
        """Estimate the forecast variance that cancels between two terms; 0 up to the last time.

        The cell effect compensates for the low-rank term's error at the last observed time. That
        compensation persists as far as the observations still explain the cell effect.
        """
        time_axis = self.axis_metadata.time_axis
        end_time = self.low_rank.loading_basis.end_time
        horizon_steps = (points.time - end_time) / self.temporal_structure.knot_step
        future = np.flatnonzero(horizon_steps > 0)
        persistence = self._compute_explained_variance_ratio(points.take(future), cell_effect)
        canceled_variance = np.zeros(len(points.time))
        for batch in partition_queries(len(future)):
            batch_points = points.take(future[batch])
            end_points = replace(batch_points, time=np.full(len(batch_points.time), end_time))
            draws = self.low_rank.evaluate_draws(time_axis, batch_points).astype(np.float64)
            end_draws = self.low_rank.evaluate_draws(time_axis, end_points)
            increments = draws - persistence[batch, None] * end_draws
            canceled_variance[future[batch]] = draws.var(1, ddof=1) - increments.var(1, ddof=1)
        return np.minimum(horizon_steps / _COVARIANCE_ONSET_STEPS, 1) * canceled_variance

    def _compute_explained_variance_ratio(
        self, points: QueryPoints, cell_effect: RandomEffectPosterior
    ) -> Array:
        """Compute 1 − posterior variance / prior variance; 0 for an unobserved cell."""
        group_ids = CELL_GROUPING.compute_group_ids(self.axis_metadata, points.row, points.col)
        series, is_observed = find_sorted_keys(cell_effect.series_ids, group_ids)
        base_variance = np.exp(cell_effect.hyperparameters[VARIANCE_INDICES]).sum()
        prior_variance = base_variance * cell_effect.variance_multipliers[series]
        variance = cell_effect.compute_moments(self.axis_metadata, points).variance
        return is_observed * np.maximum(1 - variance / prior_variance, 0)


def _average_over_labels(draws: QuantizedDraws) -> QuantizedDraws:
    """Average all items but the last, which is the unknown label, into one item."""
    return QuantizedDraws(
        draws.mean[:-1].mean(axis=0, keepdims=True),
        draws.quantization_step,
        draws.deviations[:-1].mean(axis=0, keepdims=True),
    )
