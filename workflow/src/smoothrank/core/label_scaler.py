"""Standardization of values whose units may differ between rows and between columns."""

from dataclasses import dataclass

import numpy as np

from smoothrank.core.baselines import compute_stable_mean
from smoothrank.core.observations import Observations
from smoothrank.utils.arrays import Array

# The first axis of a `LabelScaler`'s parameters.
_MAGNITUDE, _CENTER, _SCALE = range(3)

# Bounds the memory of the backfitting.
_MAX_SAMPLE_SIZE = 2_000_000
# A sampler amplifies the rounding errors by which two encodings of one table differ. Quantizing
# the standardized values to this step gives both the same input.
_QUANTIZATION_STEP = 2.0**-14


@dataclass(frozen=True)
class ScalerConfig:
    """The hand-set constants of `LabelScaler`.

    Attributes
    ----------
    min_factor_ratio, min_z_score
        The labels of an axis get separate factors if one differs from the median by this ratio,
        after subtracting this many standard errors.
    min_count_for_scale
        A label with fewer observations has the median scale.
    log_scale_variance
        The sampling variance of a label's log scale, times its observation count.
    n_backfitting_sweeps
    """

    min_factor_ratio: float = 8.0
    min_z_score: float = 4.0
    min_count_for_scale: int = 8
    log_scale_variance: float = 2.0
    n_backfitting_sweeps: int = 6


SCALER = ScalerConfig()


@dataclass(frozen=True)
class LabelScaler:
    """The map value = magnitude · (center + scale · standardized value) of each cell.

    A cell's magnitude and scale are products of a row's and a column's, and its center is a sum.

    Attributes
    ----------
    row_parameters : (3, n_rows + 1)
    col_parameters : (3, n_cols + 1)
        The magnitude, center and scale of each label, and lastly of an unknown label.
    """

    row_parameters: Array
    col_parameters: Array

    @classmethod
    def from_global_scale(
        cls, observations: Observations, center: float, scale: float
    ) -> "LabelScaler":
        """Give all cells the same `center` and `scale`."""
        space = observations.space
        return cls(
            np.tile(np.array([[1.0], [center], [scale]]), space.n_rows + 1),
            np.tile([[1.0], [0.0], [1.0]], space.n_cols + 1),
        )

    @classmethod
    def from_observations(
        cls, observations: Observations, fits_magnitudes: bool = True
    ) -> "LabelScaler":
        """Fit one center and one scale, or separate ones where labels differ greatly.

        Parameters
        ----------
        observations
            The values to standardize.
        fits_magnitudes
            If false, all magnitudes are 1. This suits values such as logarithms, which a change of
            units shifts and does not multiply.

        Returns
        -------
        A scaler whose standardized values have a root mean square of 1, unless they are all zero.
        At most one axis has separate centers and scales.
        """
        values = observations.value
        if fits_magnitudes:
            scaler = cls.fit_magnitudes(observations)
            _, magnitudes = scaler.get_center_and_scale(observations.row, observations.col)
            values = values / magnitudes
        else:
            scaler = cls.from_global_scale(observations, 0.0, 1.0)
        center = compute_stable_mean(values)
        scaler.row_parameters[_CENTER] = center
        values = values - center
        if not observations.space.is_self_adjoint:
            values = scaler._fit_label_scales(observations, values)
        # Dividing by the maximum keeps the squares from overflowing.
        if max_abs_value := np.abs(values).max():
            rms = max_abs_value * np.sqrt(np.mean((values / max_abs_value) ** 2))
            scaler.row_parameters[_SCALE] *= rms
        return scaler

    @classmethod
    def fit_magnitudes(cls, observations: Observations) -> "LabelScaler":
        """Fit only the magnitudes: geometric means, which are robust to a few outliers."""
        scaler = cls.from_global_scale(observations, 0.0, 1.0)
        if magnitudes := _estimate_magnitudes(observations):
            scaler.row_parameters[_MAGNITUDE], scaler.col_parameters[_MAGNITUDE] = magnitudes
        return scaler

    def get_center_and_scale(self, row: Array, col: Array) -> tuple[Array, Array]:
        """Return each cell's center and scale in the values' units, including its magnitude."""
        by_row, by_col = self.row_parameters, self.col_parameters
        magnitude = by_row[_MAGNITUDE, row] * by_col[_MAGNITUDE, col]
        center = magnitude * (by_row[_CENTER, row] + by_col[_CENTER, col])
        scale = magnitude * by_row[_SCALE, row] * by_col[_SCALE, col]
        return center, scale

    def standardize_values(self, observations: Observations) -> Array:
        """Compute the standardized values, rounded to multiples of `_QUANTIZATION_STEP`."""
        center, scale = self.get_center_and_scale(observations.row, observations.col)
        n_steps = np.rint((observations.value - center) / (scale * _QUANTIZATION_STEP))
        return n_steps * _QUANTIZATION_STEP

    def _fit_label_scales(self, observations: Observations, values: Array) -> Array:
        """Set separate centers and scales on the first axis whose scales differ greatly, if any.

        `values` are globally centered. Returns them standardized by the new parameters.
        """
        for parameters, index in (
            (self.row_parameters, observations.row),
            (self.col_parameters, observations.col),
        ):
            if estimates := _estimate_means_and_scales(values, index, parameters.shape[1]):
                means, scales = estimates
                parameters[_CENTER] += means
                parameters[_SCALE] = scales
                centers = parameters[_CENTER]
                return (values - centers[index] + centers[-1]) / scales[index]
        return values


def compute_magnitudes(observations: Observations) -> Array:
    """Fit the labels' magnitudes, and return that of each observation's cell."""
    scaler = LabelScaler.fit_magnitudes(observations)
    _, magnitudes = scaler.get_center_and_scale(observations.row, observations.col)
    return magnitudes


def _estimate_magnitudes(observations: Observations) -> tuple[Array, Array] | None:
    """Estimate row and column magnitudes, by backfitting additive effects on log |value|.

    Returns None if too few nonzero values remain to estimate the residual variance.
    """
    space = observations.space
    sample = np.flatnonzero(observations.value)
    if len(sample) < 2:
        return None
    sample = sample[:: len(sample) // _MAX_SAMPLE_SIZE + 1]
    residuals = np.log(np.abs(observations.value[sample]))
    row, col = observations.row[sample], observations.col[sample]
    if space.is_self_adjoint:
        residuals = np.tile(residuals, 2)
        row, col = np.concatenate([row, col]), np.concatenate([col, row])
    residuals -= residuals.mean()

    row_effects = np.zeros(space.n_rows + 1)
    col_effects = np.zeros(space.n_cols + 1)
    row_counts = np.bincount(row, minlength=len(row_effects))
    col_counts = np.bincount(col, minlength=len(col_effects))
    axes = ((row, row_effects, row_counts), (col, col_effects, col_counts))
    for _ in range(SCALER.n_backfitting_sweeps):
        for index, effects, counts in axes:
            increments = np.bincount(index, residuals, len(effects)) / np.maximum(counts, 1)
            effects += increments
            residuals -= increments[index]

    n_parameters = np.count_nonzero(row_counts) + np.count_nonzero(col_counts) - 1
    degrees_of_freedom = len(residuals) - n_parameters
    if degrees_of_freedom < len(residuals) / 2:
        return None
    variance = residuals @ residuals / degrees_of_freedom
    row_magnitudes = _shrink_factors(row_effects, row_counts, variance)
    if space.is_self_adjoint:
        return row_magnitudes, row_magnitudes
    return row_magnitudes, _shrink_factors(col_effects, col_counts, variance)


def _estimate_means_and_scales(
    values: Array, index: Array, n_labels: int
) -> tuple[Array, Array] | None:
    """Estimate each label's mean and relative scale; None unless the scales differ greatly."""
    counts = np.bincount(index, minlength=n_labels)
    divisors = np.maximum(counts, 1)
    means = np.bincount(index, values, n_labels) / divisors
    mean_deviations = np.bincount(index, np.abs(values - means[index]), n_labels) / divisors
    has_scale = (counts >= SCALER.min_count_for_scale) & (mean_deviations > 1e-12 * np.abs(means))
    if has_scale.sum() < 2:
        return None
    log_scales = np.log(np.where(has_scale, mean_deviations, 1))
    scales = _shrink_factors(log_scales, counts * has_scale, SCALER.log_scale_variance)
    return None if (scales == 1).all() else (means, scales)


def _shrink_factors(log_factors: Array, counts: Array, variance: float) -> Array:
    """Compute empirical Bayes factors relative to the median label's.

    Each of the `log_factors` has the sampling variance `variance` / count. The result is all ones
    unless some factor is significantly beyond `min_factor_ratio`.
    """
    is_observed = counts > 0
    log_factors = np.where(is_observed, log_factors - np.median(log_factors[is_observed]), 0)
    sampling_variances = variance / np.maximum(counts, 1)
    lower_bounds = np.abs(log_factors) - SCALER.min_z_score * np.sqrt(sampling_variances)
    if np.max(lower_bounds) < np.log(SCALER.min_factor_ratio):
        return np.ones(len(log_factors))
    prior_variance = np.mean(log_factors[is_observed] ** 2)
    return np.exp(log_factors / (1 + sampling_variances / prior_variance))
