"""The `Calibrator` of a model from an earlier file, which keeps that file's intervals."""

from dataclasses import dataclass

import numpy as np
import scipy.special

from smoothrank.calibration.base import CalibrationFeatures
from smoothrank.calibration.distributions import compute_normal_multiplier
from smoothrank.calibration.quantile_interpolation import interpolate_quantiles
from smoothrank.model_selection.missingness import FORECAST_GAP
from smoothrank.serialization.legacy.calibration import ConformalCalibration
from smoothrank.serialization.legacy.conformal import IntervalScale
from smoothrank.serialization.legacy.ensemble import CorrectedEnsemble
from smoothrank.serialization.legacy.format_v1 import CalibrationV1
from smoothrank.serialization.legacy.interval_bounds import compute_interval_bounds
from smoothrank.serialization.state import ModelState
from smoothrank.utils.arrays import Array

# With fewer validation observations, no interval is narrower than the values' Student's t interval.
_MIN_CALIBRATION_SIZE = 20


@dataclass(frozen=True)
class LegacyCalibrator:
    """Derives every quantile from the central intervals of `calibration`."""

    calibration: ConformalCalibration | CalibrationV1
    state: ModelState
    n_validation_observations: int
    forecast_correlations = None
    gap_correlations = None

    @property
    def standardized_rmse(self) -> float:
        """The root mean square of error / std, taken as 1 for counts."""
        calibration = self.calibration
        if isinstance(calibration, CalibrationV1) or calibration.value_type == "count":
            return 1.0
        scores = np.concatenate(calibration.imputation_quantiles.scores_by_group)
        return float(np.sqrt(np.mean(scores**2)))

    def predict_quantiles(self, features: CalibrationFeatures, levels: Array) -> Array:
        if levels.ndim > 1:
            return interpolate_quantiles(self, features, levels)
        bounds = [
            self.predict_interval(features, abs(2 * level - 1))[int(2 * level > 1)]
            for level in levels
        ]
        return np.array(bounds)

    def predict_interval(self, features: CalibrationFeatures, level: float) -> tuple[Array, Array]:
        scale = self._predict_scale(features, level)
        value_type = self.state.fitted_ensemble.value_type or "real"
        return compute_interval_bounds(value_type, features.moments.mean, *scale)

    def predict_std(self, features: CalibrationFeatures, level: float | None = None) -> Array:
        if level is None:
            return self._predict_scale(features, 0.9).std
        std, multiplier = self._predict_scale(features, level)
        return std * multiplier / compute_normal_multiplier(level)

    def compute_band(
        self, features: CalibrationFeatures, std: Array, level: float
    ) -> tuple[Array, Array]:
        # The mean of a count need not be a whole number.
        is_skewed = self.state.fitted_ensemble.value_type in ("positive", "count")
        return compute_interval_bounds(
            "positive" if is_skewed else "real",
            features.moments.mean,
            std,
            compute_normal_multiplier(level),
        )

    def _predict_scale(self, features: CalibrationFeatures, level: float) -> IntervalScale:
        ensemble = self.state.fitted_ensemble.predictor
        is_forecast = features.gap_descriptor.gap_type == FORECAST_GAP
        common_variance = None
        if is_forecast.any() and isinstance(ensemble, CorrectedEnsemble):
            common_variance = ensemble.compute_common_variance(features.points.take(is_forecast))
        scale = self.calibration.predict_scale(features, level, common_variance)
        if self.n_validation_observations >= _MIN_CALIBRATION_SIZE or not self.state.has_values:
            return scale
        values = self.state.observations.value
        t_quantile = scipy.special.stdtrit(len(values) - 1, (1 + level) / 2)
        half_width = np.maximum(scale.std * scale.multiplier, t_quantile * values.std(ddof=1))
        return IntervalScale(half_width, np.ones(len(half_width)))
