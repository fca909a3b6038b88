"""The ensemble of earlier files, with its bias correction and its band around ETS's forecasts."""

from dataclasses import dataclass, replace

import numpy as np

from smoothrank.core.predictor import PredictiveMoments
from smoothrank.core.query_points import QueryPoints
from smoothrank.ensemble.weighted_ensemble import WeightedEnsemble
from smoothrank.model_selection.regimes import FORECAST_REGIME
from smoothrank.serialization.legacy.damped_ets import DampedETS
from smoothrank.serialization.legacy.factor_posterior import CorrectedFactorPosterior
from smoothrank.utils.arrays import Array

# Not zero, so that weights can be renormalized where the reference is the only member.
_NEGLIGIBLE_WEIGHT = 1e-12


@dataclass(frozen=True)
class CorrectedEnsemble(WeightedEnsemble):
    """A weighted mean, whose variances average over only the members that have any.

    Attributes
    ----------
    bias_correction
        Added to the mean, in standard deviations of the noise.
    reference_member_index
        The ETS member. Other forecasts are clipped to its standard deviation over the square root
        of its weight.
    """

    bias_correction: float = 0.0
    reference_member_index: int | None = None

    def compute_common_variance(self, points: QueryPoints) -> Array:
        """Average the variance that all cells' forecasts share, over the factor models."""
        weighted_variances = [
            (weight, member.compute_common_variance(points))
            for weight, member in zip(self.weights[FORECAST_REGIME], self.members, strict=True)
            if weight and isinstance(member, CorrectedFactorPosterior)
        ]
        total_weight = sum(weight for weight, _ in weighted_variances)
        return sum(
            (weight / total_weight * variance for weight, variance in weighted_variances),
            np.zeros(len(points.time)),
        )

    def _combine_members(self, points: QueryPoints, with_variance: bool) -> PredictiveMoments:
        weights = self._compute_member_weights(points)
        active_indices = np.flatnonzero(weights.any(axis=1)).tolist() if len(points.time) else [0]
        reference_index = self.reference_member_index
        has_reference = reference_index in active_indices
        with_variance = with_variance or has_reference or bool(self.bias_correction)
        predictions = {
            index: self._predict_member(self.members[index], points, with_variance)
            for index in active_indices
        }
        if has_reference and reference_index is not None:
            weights = self._clip_to_reference_band(predictions, weights, points, reference_index)
        mean = np.asarray(
            sum(weights[index] * moments.mean for index, moments in predictions.items())
        )
        variances = [
            (weights[index] + 1e-300, np.array(moments.to_arrays()[1:]))
            for index, moments in predictions.items()
            if moments.signal_variance is not None
        ]
        if not variances:
            return PredictiveMoments(mean)
        total_weight = sum(weight for weight, _ in variances)
        signal, noise = np.sum([weight / total_weight * pair for weight, pair in variances], axis=0)
        return PredictiveMoments(mean + self.bias_correction * np.sqrt(noise), signal, noise)

    def _clip_to_reference_band(
        self,
        predictions: dict[int, PredictiveMoments],
        weights: Array,
        points: QueryPoints,
        reference_index: int,
    ) -> Array:
        """Clip `predictions` in place. Return weights without ETS in cells that it lacks."""
        ets, reference = self.members[reference_index], predictions[reference_index]
        assert isinstance(ets, DampedETS) and reference.total_variance is not None
        _, has_state = self.space.find_cells(ets.cell_ids, points.row, points.col)
        weights = weights * np.ones(len(points.time))
        weights[reference_index] *= np.where(has_state, 1, _NEGLIGIBLE_WEIGHT)
        forecast_weight = self.weights[FORECAST_REGIME, reference_index]
        half_width = np.sqrt(reference.total_variance / forecast_weight)
        for index, moments in predictions.items():
            if moments.signal_variance is not None:
                clipped = np.clip(
                    moments.mean, reference.mean - half_width, reference.mean + half_width
                )
                shift = weights[reference_index] / forecast_weight * (clipped - moments.mean)
                predictions[index] = replace(moments, mean=moments.mean + shift)
        return weights / weights.sum(axis=0)
