"""Predictions, statuses, intervals and quantiles of a fitted ensemble.

Queries are in internal coordinates: times normalized to [0, 1], and row and column indices.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from smoothrank.calibration.base import CalibrationFeatures, Calibrator
from smoothrank.calibration.calibrator import Calibration
from smoothrank.calibration.distributions import BINARY
from smoothrank.calibration.families import select_families
from smoothrank.core.query_points import QueryPoints
from smoothrank.ensemble.search_trainer import create_search_trainer
from smoothrank.ensemble.validation_report import ValidationReport
from smoothrank.model.diagnostics import QueryDiagnostics, diagnose_queries
from smoothrank.model.quantile_levels import format_quantile_name, validate_interval
from smoothrank.model.schema_metadata import build_axis_metadata
from smoothrank.model_selection.missingness import (
    MissingnessPattern,
)
from smoothrank.model_selection.observation_counts import ObservationCounts
from smoothrank.model_selection.regimes import SHORT_GAP_REGIME
from smoothrank.serialization.legacy.calibrator import LegacyCalibrator
from smoothrank.serialization.state import ModelState
from smoothrank.utils.arrays import Array
from smoothrank.utils.errors import InputError
from smoothrank.utils.parallel import map_parallel

_QUERY_BATCH_SIZE = 2**17
# A factor model's insignificant components add posterior variance but little error. So the
# variance of the signal is multiplied by `FactorSummary.active_fraction` to this empirical power.
_ACTIVE_FRACTION_EXPONENT = 0.7
# Lower bounds that keep the divisions and powers in `predict_signal_std` finite.
_MIN_VARIANCE = 1e-300
_MIN_STD = 1e-150
_MIN_CALIBRATION_RATIO = 1e-9


class CalibratedPredictor:
    """A model's ensemble together with its calibration and the description of its training data."""

    def __init__(self, state: ModelState) -> None:
        self.state = state
        self.predictor = state.fitted_ensemble.predictor
        self.can_forecast = state.can_forecast
        self.value_type = state.fitted_ensemble.value_type or "real"

    @cached_property
    def validation_report(self) -> ValidationReport:
        """If all hyperparameters were given, the validation is run here, on first use."""
        state = self.state
        if report := state.fitted_ensemble.validation_report:
            return report
        axis_metadata = self.missingness_pattern.axis_metadata
        trainer = create_search_trainer(state.observations, state.settings, axis_metadata)
        return trainer.run_validation()

    @cached_property
    def calibrator(self) -> Calibrator:
        report = self.validation_report
        if isinstance(report.calibration, Calibration):
            return report.calibration
        return LegacyCalibrator(report.calibration, self.state, report.n_validation_observations)

    @cached_property
    def observation_counts(self) -> ObservationCounts:
        return ObservationCounts(self.state.observations)

    @cached_property
    def missingness_pattern(self) -> MissingnessPattern:
        return MissingnessPattern(
            self.state.observations, build_axis_metadata(self.state.table_schema)
        )

    def __call__(
        self,
        points: QueryPoints,
        interval: float | None = None,
        of: str = "observation",
        quantiles: Sequence[float] = (),
    ) -> dict[str, Array]:
        """Compute the columns of `Model.predict` at `points`; `status` holds integer codes."""
        self.validate_interval_options(interval, of)
        # Built once, before the threads that share them.
        _ = (
            self.observation_counts,
            self.missingness_pattern,
            (interval or quantiles) and self.calibrator,
        )

        def predict_batch(start: int) -> dict[str, Array]:
            batch = points.take(slice(start, start + _QUERY_BATCH_SIZE))
            return self._predict_columns(batch, interval, of, quantiles)

        batches = map_parallel(predict_batch, range(0, len(points.time), _QUERY_BATCH_SIZE))
        return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}

    def predict_matrix(self, time: float) -> Array:
        return self.predictor.predict_matrix(time)

    def build_self_contained_state(self) -> ModelState:
        """Return the state, with everything that is otherwise computed from the training values."""
        fitted = replace(self.state.fitted_ensemble, validation_report=self.validation_report)
        return replace(self.state, fitted_ensemble=fitted)

    def validate_interval_options(self, interval: Any, of: Any) -> None:
        """Raise an InputError unless these options of `Model.predict` are valid for this model."""
        if interval is not None:
            validate_interval(interval)
        if of not in ("observation", "mean"):
            raise InputError(f'of must be "observation" or "mean", not {of!r}.')
        if of == "mean":
            self.state.require_default_method("A confidence interval for the mean")

    def compute_diagnostics(self, points: QueryPoints) -> QueryDiagnostics:
        return diagnose_queries(
            self.state, self.missingness_pattern, self.observation_counts, points
        )

    def build_features(self, diagnostics: QueryDiagnostics) -> CalibrationFeatures:
        """Predict the moments of the diagnosed queries, and add what calibrates them."""
        points = diagnostics.points
        return CalibrationFeatures(
            points,
            self.predictor.predict(points),
            diagnostics.gap_descriptor,
            self.observation_counts.compute_sparsity_features(*points),
            select_families(self.value_type, self.predictor.variable_types, points),
            diagnostics.extrapolation,
        )

    def predict_signal_std(self, features: CalibrationFeatures, level: float) -> Array:
        """Compute the standard error of the signal: the expected value, without observation noise.

        Validation observes only signal plus noise, so this is a heuristic in three steps:

        1. Calibration multiplies the total standard deviation by a ratio. The signal's posterior
           standard deviation gets that ratio to the power of its fraction of the total variance:
           all of it without noise, and none if noise dominates.
        2. Where noise dominates, `_signal_variance_shrinkage` applies instead.
        3. For an unknown label or an extrapolation, the result is at least the square root of the
           calibrated variance minus the noise variance.
        """
        moments = features.moments
        calibrated_std = self.calibrator.predict_std(features, level)
        signal_variance, noise_variance = moments.signal_variance, moments.noise_variance
        if signal_variance is None or noise_variance is None:
            return calibrated_std
        total_variance = signal_variance + noise_variance + _MIN_VARIANCE
        ratio = np.maximum(calibrated_std / np.sqrt(total_variance), _MIN_CALIBRATION_RATIO)
        signal_std = np.sqrt(signal_variance) * ratio ** (signal_variance / total_variance)
        signal_std *= self._signal_variance_shrinkage ** (noise_variance / total_variance / 2)
        extrapolation = features.extrapolation
        is_low_confidence = extrapolation.is_unknown_label | (extrapolation.distance > 0)
        excess_std = np.sqrt(np.maximum(calibrated_std**2 - noise_variance, 0))
        return np.maximum(signal_std, is_low_confidence * excess_std) + _MIN_STD

    @cached_property
    def _signal_variance_shrinkage(self) -> float:
        """The members' variance multipliers, averaged with the weights for queries near data."""
        multipliers = [
            summary.active_fraction**_ACTIVE_FRACTION_EXPONENT if summary else 1
            for summary in (member.factor_summary for member in self.predictor.members)
        ]
        return sum(self.predictor.weights[SHORT_GAP_REGIME] * multipliers)

    def _predict_columns(
        self, queries: QueryPoints, interval: float | None, of: str, quantiles: Sequence[float]
    ) -> dict[str, Array]:
        diagnostics = self.compute_diagnostics(queries)
        points, status = diagnostics.points, diagnostics.status_codes
        if interval is None and not quantiles:
            return {"prediction": self.predictor.predict_point_means(points), "status": status}
        features = self.build_features(diagnostics)
        mean = features.moments.mean
        is_binary = (features.families == BINARY) & (of == "observation")
        columns = {"prediction": mean, "status": status}
        if interval is not None:
            if of == "observation":
                bounds = self.calibrator.predict_interval(features, interval)
            else:
                bounds = self._compute_band(features, interval)
            outcomes = _compute_binary_interval(mean, interval)
            for name, bound, outcome in zip(("lower", "upper"), bounds, outcomes, strict=True):
                bound = self.predictor.apply_constraints(bound, points)
                columns[name] = np.where(is_binary, outcome, bound)
        if quantiles:
            if of == "observation":
                values = list(self.calibrator.predict_quantiles(features, np.array(quantiles)))
            else:
                values = [
                    self._compute_band(features, max(abs(2 * level - 1), 1e-9))[int(2 * level > 1)]
                    for level in quantiles
                ]
            for level, quantile in zip(quantiles, values, strict=True):
                quantile = self.predictor.apply_constraints(quantile, points)
                columns[format_quantile_name(level)] = np.where(
                    is_binary, level > 1 - mean, quantile
                )
        return columns

    def _compute_band(self, features: CalibrationFeatures, level: float) -> tuple[Array, Array]:
        return self.calibrator.compute_band(
            features, self.predict_signal_std(features, level), level
        )


def _compute_binary_interval(probability: Array, level: float) -> tuple[Array, Array]:
    """Return [0, 1], except that an outcome rarer than (1 − `level`) / 2 is excluded.

    The bound on that outcome's side is `probability`, so that the interval contains the prediction.
    """
    tail_probability = (1 - level) / 2
    lower = np.where(probability > 1 - tail_probability, probability, 0.0)
    upper = np.where(probability < tail_probability, probability, 1.0)
    return lower, upper
