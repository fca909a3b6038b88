"""The factor model and the calibration of format 1. They only predict; nothing fits them."""

from dataclasses import dataclass

import numpy as np

from smoothrank.calibration.base import CalibrationFeatures
from smoothrank.core.knots import find_knot_interval
from smoothrank.core.observations import Observations
from smoothrank.core.predictor import PredictiveMoments, Predictor
from smoothrank.core.query_points import QueryPoints
from smoothrank.core.space import MatrixSpace
from smoothrank.estimators.dynamic_factor.terms.low_rank_posterior import LegendreBasis
from smoothrank.serialization.array_checks import (
    require_increasing,
    require_label_arrays,
    require_shape,
    validate_object,
)
from smoothrank.serialization.legacy.conformal import IntervalScale, compute_conformal_quantile
from smoothrank.utils.arrays import Array

_MAX_BATCH_NUMBERS = 2**20

N_LEGACY_SPARSITY_FEATURES = 5


@dataclass(frozen=True)
class SqrtScalerV1:
    """Standardizes values; if `uses_sqrt`, after the transform √(value − `min_value`)."""

    uses_sqrt: bool
    min_value: float
    center: float
    scale: float

    def __call__(self, values: Array) -> Array:
        transformed = np.sqrt(values - self.min_value) if self.uses_sqrt else values
        return np.rint((transformed - self.center) / self.scale * 2**14) / 2**14


@dataclass(frozen=True)
class CellResidualsV1:
    """Each cell's residual: a random intercept plus an Ornstein–Uhlenbeck process.

    The three arrays have one entry per observation. The variance ratios are relative to the noise.
    """

    observations: Observations
    intercept_means: Array
    process_means: Array
    variance_factors: Array
    intercept_variance_ratio: float
    process_variance_ratio: float
    lengthscale: float

    def predict_residual_moments(self, points: QueryPoints) -> tuple[Array, Array]:
        """Compute the residual's mean, and a new value's variance relative to the noise.

        The process is interpolated as a bridge between the two neighboring observations.
        """
        cell_start, cell_stop, insertion_index = self.observations.locate_points(*points)
        previous_time, next_time, cell_count = self.observations.find_neighbor_times(points)
        previous_index = np.minimum(
            np.maximum(insertion_index - 1, cell_start), len(self.intercept_means) - 1
        )
        next_index = np.minimum(insertion_index, cell_stop - 1)
        previous_decay = np.exp((previous_time - points.time) / self.lengthscale)
        next_decay = np.exp((points.time - next_time) / self.lengthscale)
        determinant = 1 - (previous_decay * next_decay) ** 2 + 1e-12
        bridge = previous_decay * (1 - next_decay**2) * self.process_means[previous_index]
        bridge += next_decay * (1 - previous_decay**2 + 1e-12) * self.process_means[next_index]
        mean = np.where(cell_count, self.intercept_means[previous_index] + bridge / determinant, 0)

        process_ratio, intercept_ratio = self.process_variance_ratio, self.intercept_variance_ratio
        bridge_variance = (1 - previous_decay**2) * (1 - next_decay**2) / determinant
        explained_fraction = (1 - bridge_variance) * process_ratio / (1 + process_ratio)
        intercept_variance = intercept_ratio / (
            1 + intercept_ratio * cell_count / (1 + process_ratio)
        )
        variance_factor = np.where(cell_count, self.variance_factors[previous_index], 1)
        return mean, variance_factor * (
            1 + intercept_variance + process_ratio * (1 - explained_fraction)
        )


@dataclass(frozen=True)
class PolynomialFactorModelV1(Predictor):
    """Posterior draws of a CP model with polynomial loadings, plus each cell's residual.

    Attributes
    ----------
    row_loadings, col_loadings : (n_labels + 1, n_basis_functions, n_draws, n_components)
        The last entry is for an unknown label.
    temporal_factors : (n_knots, n_draws, n_components)
    noise_variance_factors
        The noise variance's factors by row, by column and by knot.
    inverse_link_coefficients
        The quadratic that inverts the square root, if the scaler applies one.
    """

    scaler: SqrtScalerV1
    knots: Array
    row_loadings: Array
    col_loadings: Array
    temporal_factors: Array
    residuals: CellResidualsV1
    noise_variance_factors: tuple[Array, Array, Array]
    inverse_link_coefficients: Array

    def predict_mean(self, time: Array, row: Array, col: Array) -> Array:
        return self.predict(QueryPoints(time, row, col)).mean

    def predict(self, points: QueryPoints) -> PredictiveMoments:
        batch_size = max(_MAX_BATCH_NUMBERS // self.row_loadings[0].size, 1)
        batches = (
            self._evaluate_draws(points.take(slice(start, start + batch_size)))
            for start in range(0, len(points.time), batch_size)
        )
        mean, signal_variance = np.hstack(
            [[draws.mean(axis=1), draws.var(axis=1)] for draws in batches]
        )
        residual_mean, relative_variance = self.residuals.predict_residual_moments(points)
        row_factors, col_factors, knot_factors = self.noise_variance_factors
        noise_variance = (
            relative_variance
            * row_factors[points.row]
            * col_factors[points.col]
            * np.interp(points.time, self.knots, knot_factors)
        )
        values, derivative = self._invert_scaler(mean + residual_mean)
        return PredictiveMoments(
            values, signal_variance * derivative**2, noise_variance * derivative**2
        )

    def has_support(self, time: Array, index: Array, axis: int) -> Array:
        return np.ones(len(index), bool)

    def _evaluate_draws(self, points: QueryPoints) -> Array:
        """Return the standardized low-rank term, of shape (n_queries, n_draws)."""
        knot, fraction = find_knot_interval(self.knots, points.time)
        previous_factors = self.temporal_factors[knot]
        next_factors = self.temporal_factors[np.minimum(knot + 1, len(self.knots) - 1)]
        components = previous_factors + fraction.astype(np.float32)[:, None, None] * (
            next_factors - previous_factors
        )
        basis = LegendreBasis(self.row_loadings.shape[1]).evaluate_at(points.time)
        for loadings, codes in ((self.row_loadings, points.row), (self.col_loadings, points.col)):
            components *= np.einsum("qb,qbdk->qdk", basis, loadings[codes])
        return components.sum(axis=2, dtype=np.float64)

    def _invert_scaler(self, standardized: Array) -> tuple[Array, Array | float]:
        """Return values in the data's units, within one range of the data, and the derivative."""
        scaler, values = self.scaler, self.residuals.observations.value
        low, high = scaler(np.array([values.min(), values.max()]))
        standardized = np.clip(standardized, 2 * low - high, 2 * high - low)
        if not scaler.uses_sqrt:
            return scaler.center + scaler.scale * standardized, scaler.scale
        root = np.maximum(scaler.center / scaler.scale + standardized, 0)
        square = np.maximum(
            np.polynomial.polynomial.polyval(root, self.inverse_link_coefficients), 0
        )
        return scaler.min_value + scaler.scale**2 * square, scaler.scale**2 * (2 * root + 0.1)


@dataclass(frozen=True)
class ErrorScaleModelV1:
    """A log-linear model of the absolute error, with a factor for each row and column."""

    base_scale: float
    min_value: float
    value_scale: float
    feature_minimums: Array
    feature_means: Array
    coefficients: Array
    row_factors: Array
    col_factors: Array

    def __call__(self, features: CalibrationFeatures) -> Array:
        points, moments = features.points, features.moments
        relative_mean = np.maximum(moments.mean - self.min_value, 0) / self.value_scale
        variance = (
            np.zeros_like(relative_mean)
            if moments.total_variance is None
            else moments.total_variance
        )
        log_std = np.log(1e-6 + variance / self.base_scale**2) / 2
        design = np.vstack(
            [
                np.ones_like(relative_mean),
                np.log(0.02 + relative_mean),
                log_std,
                features.sparsity_features[:N_LEGACY_SPARSITY_FEATURES],
            ]
        )
        design = np.maximum(design, self.feature_minimums[:, None]) - self.feature_means[:, None]
        scale = self.base_scale * np.exp(self.coefficients @ design)
        return scale * self.row_factors[points.row] * self.col_factors[points.col]


@dataclass(frozen=True)
class CalibrationV1:
    """Normalized split-conformal calibration with symmetric intervals.

    `group_scores` holds the sorted |error| / scale of groups with the increasing `group_scales`.
    The last three fields hold the sorted absolute errors of the model and of two baselines.
    """

    error_scale_model: ErrorScaleModelV1
    group_scales: Array
    group_scores: tuple[Array, ...]
    model_errors: Array
    additive_errors: Array
    global_mean_errors: Array

    def predict_scale(
        self, features: CalibrationFeatures, level: float, common_variance: Array | None
    ) -> IntervalScale:
        """Return the half-width of the interval as `std`, with a multiplier of 1."""
        scale = self.error_scale_model(features)
        quantiles = [compute_conformal_quantile(scores, level) for scores in self.group_scores]
        half_width = scale * np.interp(np.log(scale), np.log(self.group_scales), quantiles)
        # An extrapolation adds the squared error that a simpler model has in excess.
        model_loss, additive_loss, global_mean_loss = (
            compute_conformal_quantile(errors, level) ** 2
            for errors in (self.model_errors, self.additive_errors, self.global_mean_errors)
        )
        extrapolation = features.extrapolation
        is_unknown, distance = extrapolation.is_unknown_label, extrapolation.distance
        excess_loss = np.where(
            is_unknown,
            global_mean_loss - model_loss,
            (additive_loss - model_loss) * np.minimum(2 * distance, 4),
        )
        widened = np.maximum(np.sqrt(half_width**2 + np.maximum(excess_loss, 0)), 1.1 * half_width)
        return IntervalScale(
            np.where(is_unknown | (distance > 0), widened, half_width), np.ones(len(scale))
        )


@validate_object.register
def _validate_polynomial_factor_model_v1(
    model: PolynomialFactorModelV1, space: MatrixSpace
) -> None:
    require_increasing(model.knots)
    require_shape(np.float32, (space.n_rows + 1, None, None, None), model.row_loadings)
    require_shape(np.float32, (space.n_cols + 1, *model.row_loadings.shape[1:]), model.col_loadings)
    require_shape(
        np.float32, (len(model.knots), *model.row_loadings.shape[2:]), model.temporal_factors
    )
    require_label_arrays(space, *model.noise_variance_factors[:2])
    require_shape(np.floating, (len(model.knots),), model.noise_variance_factors[2])
    residuals = model.residuals
    require_shape(
        np.floating,
        (max(len(residuals.observations), 1),),
        residuals.intercept_means,
        residuals.process_means,
        residuals.variance_factors,
    )


@validate_object.register
def _validate_error_scale_model_v1(scale_model: ErrorScaleModelV1, space: MatrixSpace) -> None:
    require_shape(
        np.float64,
        (3 + N_LEGACY_SPARSITY_FEATURES,),
        scale_model.feature_minimums,
        scale_model.feature_means,
        scale_model.coefficients,
    )
    require_label_arrays(space, scale_model.row_factors, scale_model.col_factors)
