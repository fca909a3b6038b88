"""The calibration of earlier format 2 files: conformal intervals, widened for extrapolation."""

from dataclasses import dataclass

import numpy as np

from smoothrank.calibration.base import CalibrationFeatures
from smoothrank.model_selection.missingness import FORECAST_GAP
from smoothrank.serialization.legacy.conformal import (
    MIN_MULTIPLIER,
    ConformalQuantiles,
    IntervalScale,
    compute_conformal_quantile,
)
from smoothrank.utils.arrays import Array

# The factor on the standard deviation of every low-confidence query.
_EXTRAPOLATION_FACTOR = 1.1
# The further relative increase far inside a gap, if the variance is all signal variance. A prior
# that was learned from a few oscillations of the signal is overconfident there.
_MAX_LONG_GAP_INFLATION = 0.25
# An extrapolation in time gains this multiple of the additive effects' excess squared error per
# unit of normalized time, up to the maximum.
_EXCESS_ERROR_RATE = 2
_MAX_EXCESS_ERROR_MULTIPLE = 4


@dataclass(frozen=True)
class ConformalCalibration:
    """The stored quantiles and correction factors.

    Attributes
    ----------
    value_type
        Determines the shape of the intervals.
    imputation_quantiles, forecast_quantiles
        For queries inside the time range, and after it. If forecasts were not validated, the
        latter is None and the former serves all queries.
    max_validated_distances : (n_gap_types,)
        The largest validated distance to data in each gap type, or −1 if it was not validated.
    abs_errors
        The sorted absolute errors of the model, the additive effects and the global mean.
    refit_scale_factor
        Reduces standard deviations, because the refit also learns from the validation set.
    chain_averaging_factor
        Reduces standard deviations that are due to signal variance, because the final ensemble
        averages the chains of several folds.
    """

    value_type: str
    imputation_quantiles: ConformalQuantiles
    forecast_quantiles: ConformalQuantiles | None
    max_validated_distances: Array
    abs_errors: tuple[Array, Array, Array]
    refit_scale_factor: float = 1.0
    chain_averaging_factor: float = 1.0

    def predict_scale(
        self, features: CalibrationFeatures, level: float, common_variance: Array | None
    ) -> IntervalScale:
        """Compute the scale of prediction intervals.

        Parameters
        ----------
        features
            The queries' predictive moments and covariates.
        level
            The nominal coverage, between 0 and 1.
        common_variance : (n_forecasts,)
            For the queries that are forecasts, the variance that all cells share.

        Returns
        -------
        The standard deviations and multipliers that `compute_interval_bounds` takes.
        """
        is_forecast = features.gap_descriptor.gap_type == FORECAST_GAP
        forecast_mask = is_forecast & (self.forecast_quantiles is not None)
        std, multiplier = self._predict_conformal_scale(features, level, forecast_mask)
        std[~forecast_mask] *= self.refit_scale_factor

        extrapolation = features.extrapolation
        is_unknown_label = extrapolation.is_unknown_label
        is_distant = extrapolation.distance > 0
        moments = features.moments
        if moments.signal_variance is None or (total_variance := moments.total_variance) is None:
            # No model variance grows inside a gap, so all of the distance is extrapolation.
            time_distance = extrapolation.distance
        else:
            time_distance = extrapolation.out_of_range_distance
            signal_fraction = moments.signal_variance / (total_variance + 1e-300)
            factor = np.where(
                is_distant,
                1 + _MAX_LONG_GAP_INFLATION * np.sqrt(signal_fraction),
                self.chain_averaging_factor ** (signal_fraction**2),
            )
            std *= np.where(forecast_mask | is_unknown_label, 1, factor)
        std *= np.where(is_unknown_label | is_distant, _EXTRAPOLATION_FACTOR, 1)
        excess_error = self._compute_excess_squared_error(level, is_unknown_label, time_distance)
        std = np.sqrt(std**2 + excess_error / np.maximum(multiplier, MIN_MULTIPLIER) ** 2)

        if self.forecast_quantiles and common_variance is not None:
            std[forecast_mask] = self.forecast_quantiles.add_common_variance(
                std[forecast_mask], multiplier[forecast_mask], level, common_variance
            )
        return IntervalScale(std, multiplier)

    def _predict_conformal_scale(
        self, features: CalibrationFeatures, level: float, forecast_mask: Array
    ) -> IntervalScale:
        gap_type = features.gap_descriptor.gap_type
        std, multiplier = np.empty((2, len(gap_type)))
        for quantiles, mask in (
            (self.imputation_quantiles, ~forecast_mask),
            (self.forecast_quantiles, forecast_mask),
        ):
            if quantiles and mask.any():
                selected_features = features if mask.all() else features.take(mask)
                std[mask] = quantiles.scale_model.predict_std(selected_features)
                multiplier[mask] = quantiles.compute_quantile_multiplier(
                    std[mask], gap_type[mask], level
                )
        return IntervalScale(std, multiplier)

    def _compute_excess_squared_error(
        self, level: float, is_unknown_label: Array, time_distance: Array
    ) -> Array:
        """Compute the addition to the squared half-width for unknown labels and distant times.

        Validation seldom covers such queries. They get the amount by which a simpler baseline is
        worse than the model: the global mean for a label, and the additive effects for a time.
        """
        model_error, additive_error, global_mean_error = (
            compute_conformal_quantile(errors, level) ** 2 for errors in self.abs_errors
        )
        multiple = np.minimum(_EXCESS_ERROR_RATE * time_distance, _MAX_EXCESS_ERROR_MULTIPLE)
        excess_error = np.where(
            is_unknown_label,
            global_mean_error - model_error,
            (additive_error - model_error) * multiple,
        )
        return np.maximum(excess_error, 0)
