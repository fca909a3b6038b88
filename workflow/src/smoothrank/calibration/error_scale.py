"""A heteroscedastic model of the errors' standard deviation, fitted to out-of-fold errors."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.optimize

from smoothrank.calibration.base import CalibrationFeatures
from smoothrank.calibration.config import CALIBRATION_CONFIG as CONFIG
from smoothrank.core.observations import Observations
from smoothrank.core.remapping import IndexRemapping
from smoothrank.core.time_axis import TIME_TOLERANCE, TimeGrid
from smoothrank.model_selection.missingness import (
    CONSECUTIVE_GAP,
    ENTRY_GAP,
    FORECAST_GAP,
    GAP_TYPE_NAMES,
    TIME_BLOCK_GAP,
    GapDescriptor,
)
from smoothrank.utils.arrays import Array

# The first rows of the design matrix. Gap type indicators and the sparsity features follow.
_INTERCEPT, _LOG_MODEL_STD, _LOG_LEVEL, _SIGNAL_FRACTION = range(4)

# The standard deviation of a Gaussian, divided by its mean absolute value.
_STD_PER_MEAN_ABS_ERROR = np.sqrt(np.pi / 2)
# The candidates for the shrinkage of label factors, as numbers of observations with a ratio of 1.
_PRIOR_COUNTS = 3.0 ** np.arange(1, 7)
# Successive times are in one cluster, however few times the table has.
_MAX_CLUSTER_STEPS = 1.5


@dataclass(frozen=True)
class ErrorScaleModel:
    """The model's standard deviation, times a log-linear correction and a factor for each label.

    Attributes
    ----------
    base_std
        The errors' overall standard deviation, for a predictor without variances.
    min_value, value_std
        Of the validation values. They normalize the level of a prediction.
    feature_ranges : (3, n_features)
        Each feature's minimum, center and maximum in the validation set. Features are clipped to
        this range, because their effect beyond it is unknown.
    coefficients : (n_features,)
        Of the centered features.
    row_factors, col_factors : (n_labels + 1,)
        The last entry is for an unknown label.
    gap_distances : (n_gap_types, n_gaps)
        The largest distance to data in each of the longest held-out gaps of a type, in increasing
        order after padding with −1. None for forecasts, and in earlier files.
    """

    base_std: float
    min_value: float
    value_std: float
    feature_ranges: Array
    coefficients: Array
    row_factors: Array
    col_factors: Array
    gap_distances: Array | None = None

    def predict_std(self, features: CalibrationFeatures) -> Array:
        """Compute the standard deviation of each query's error."""
        model_std, design = self.build_design(features)
        # Earlier files lack the last features.
        design = design[: len(self.coefficients)]
        minimum, center, maximum = self.feature_ranges[:, :, None]
        std = model_std * np.exp(self.coefficients @ (np.clip(design, minimum, maximum) - center))
        std = std * self.row_factors[features.points.row] * self.col_factors[features.points.col]
        if self.gap_distances is None or features.moments.signal_variance is None:
            return std
        prior_std = model_std * max(np.exp(self.coefficients[_INTERCEPT]), 1)
        return _shrink_long_gaps(std, prior_std, features.gap_descriptor, self.gap_distances)

    def remap_indices(self, remapping: IndexRemapping) -> "ErrorScaleModel":
        """Convert to an extended table. A new label gets the unknown label's factor."""
        distances = self.gap_distances
        return replace(
            self,
            gap_distances=None if distances is None else remapping.time_scale_factor * distances,
            row_factors=remapping.reindex_labels(self.row_factors, 0, self.row_factors[-1]),
            col_factors=remapping.reindex_labels(self.col_factors, 1, self.col_factors[-1]),
        )

    def build_design(self, features: CalibrationFeatures) -> tuple[Array, Array]:
        """Return the uncorrected standard deviations, and the design (n_features, n_queries)."""
        moments = features.moments
        gap_type = features.gap_descriptor.gap_type
        n_queries = len(gap_type)
        if moments.signal_variance is None or moments.noise_variance is None:
            model_std = np.full(n_queries, self.base_std)
            signal_fraction = np.zeros(n_queries)
        else:
            variance = moments.signal_variance + moments.noise_variance
            model_std = np.sqrt(variance) + 1e-12 * self.base_std
            signal_fraction = (np.sqrt(moments.signal_variance) / model_std) ** 2
        level = np.maximum(moments.mean - self.min_value, 0) / self.value_std
        gap_indicators = gap_type == np.arange(ENTRY_GAP + 1, FORECAST_GAP)[:, None]
        design = np.vstack(
            [
                np.ones(n_queries),
                np.log(model_std / self.base_std),
                np.log(CONFIG.min_level + level),
                signal_fraction,
                gap_indicators,
                features.sparsity_features,
            ]
        )
        return model_std, design


def fit_error_scale_model(
    validation_set: Observations, features: CalibrationFeatures, sample_weights: Array
) -> tuple[ErrorScaleModel, Array]:
    """Fit the log-linear correction by Lomax regression, and then the label factors.

    Parameters
    ----------
    validation_set
        The held-out observations.
    features
        Their out-of-fold predictions and covariates.
    sample_weights : (n_observations,)
        The weights in the regression, with a mean of 1.

    Returns
    -------
    model
    fitted_std : (n_observations,)
        Each observation's standard deviation, with its cluster left out of the label factors.
    """
    values = validation_set.value
    abs_errors = _STD_PER_MEAN_ABS_ERROR * np.abs(values - features.moments.mean)
    unfitted = np.empty(0)
    model = ErrorScaleModel(
        base_std=float(abs_errors.mean()) or 1e-150,
        min_value=float(values.min()),
        value_std=float(values.std()) or 1.0,
        feature_ranges=unfitted,
        coefficients=unfitted,
        row_factors=unfitted,
        col_factors=unfitted,
    )
    model_std, design = model.build_design(features)
    centers = np.append(0.0, np.average(design[1:], axis=1, weights=sample_weights))
    feature_ranges = np.stack([design.min(axis=1), centers, design.max(axis=1)])
    design -= centers[:, None]

    # Normalized, so that the ridge penalty on the intercept does not depend on the errors' scale.
    ratios = abs_errors / model_std
    typical_ratio = float(np.median(ratios)) or float(ratios.mean()) or 1.0
    ratios = np.maximum(ratios / typical_ratio, 1e-3)
    bounds = _build_coefficient_bounds(features, len(design))
    coefficients = _fit_lomax_regression(design, ratios, sample_weights, bounds)
    # Convert the Lomax scale to a mean.
    residual_ratios = np.minimum(ratios * np.exp(-coefficients @ design), CONFIG.max_error_ratio)
    coefficients[_INTERCEPT] += np.log(residual_ratios.mean())
    fitted_ratios = np.exp(coefficients @ design)
    coefficients[_INTERCEPT] += np.log(typical_ratio)

    cluster_ids = _compute_cluster_ids(features)
    row_factors, cross_validated_factors = _fit_label_factors(
        features.points.row, validation_set.space.n_rows, ratios / fitted_ratios, cluster_ids
    )
    fitted_ratios = fitted_ratios * cross_validated_factors
    col_factors, cross_validated_factors = _fit_label_factors(
        features.points.col, validation_set.space.n_cols, ratios / fitted_ratios, cluster_ids
    )
    fitted_ratios = fitted_ratios * cross_validated_factors

    model = replace(
        model,
        gap_distances=_find_longest_gaps(features.gap_descriptor, cluster_ids),
        feature_ranges=feature_ranges,
        coefficients=coefficients,
        row_factors=row_factors,
        col_factors=col_factors,
    )
    return model, model_std * typical_ratio * fitted_ratios


def _find_longest_gaps(gaps: GapDescriptor, cluster_ids: Array) -> Array | None:
    """Compute `ErrorScaleModel.gap_distances`."""
    if (gaps.gap_type == FORECAST_GAP).all():
        return None
    starts = np.flatnonzero(np.diff(cluster_ids, prepend=-1))
    is_of_type = gaps.gap_type[starts] == np.arange(len(GAP_TYPE_NAMES))[:, None]
    distances = np.where(is_of_type, np.maximum.reduceat(gaps.distance_to_data, starts), -1)
    padded = np.pad(distances, ((0, 0), (CONFIG.full_gap_count, 0)), constant_values=-1)
    return np.sort(padded)[:, -CONFIG.full_gap_count :].copy()


def _shrink_long_gaps(
    std: Array, prior_std: Array, gaps: GapDescriptor, gap_distances: Array
) -> Array:
    """Shrink log `std` toward the prior where few held-out gaps were as long as a query's.

    A long gap's errors are about one draw, however many there are. So a correction that rests on
    a few gaps is mostly noise. By firm thresholding, one that this noise cannot explain is kept.
    """
    n_stored = gap_distances.shape[1]
    counts = np.full(len(std), n_stored)
    for gap_type in (CONSECUTIVE_GAP, TIME_BLOCK_GAP):
        mask = gaps.gap_type == gap_type
        counts[mask] -= np.searchsorted(
            gap_distances[gap_type], gaps.distance_to_data[mask] - TIME_TOLERANCE
        )
    log_ratio = np.log(prior_std / std)
    threshold = CONFIG.max_gap_log_error / np.sqrt(np.maximum(counts, 1))
    max_shift = np.maximum(2 * threshold - np.abs(log_ratio), 0)
    return std * np.exp((1 - counts / n_stored) * np.clip(log_ratio, -max_shift, max_shift))


def _build_coefficient_bounds(
    features: CalibrationFeatures, n_features: int
) -> scipy.optimize.Bounds:
    """Constrain intervals to widen with the data's sparsity and with the model's uncertainty."""
    lower = np.full(n_features, -np.inf)
    lower[n_features - len(features.sparsity_features) :] = 0
    lower[_LOG_MODEL_STD] = CONFIG.min_model_std_coefficient
    if (features.gap_descriptor.gap_type == FORECAST_GAP).all():
        lower[_SIGNAL_FRACTION] = 0
    return scipy.optimize.Bounds(lower, np.inf)


def _fit_lomax_regression(
    design: Array, targets: Array, sample_weights: Array, bounds: scipy.optimize.Bounds
) -> Array:
    """Fit the log scale of a Lomax distribution by ridge-penalized maximum likelihood.

    Its heavy tail keeps a few outlying errors from widening the intervals of similar queries.
    `design` is (n_features, n_observations), and the result is (n_features,).
    """

    def compute_loss_and_gradient(coefficients: Array) -> tuple[float, Array]:
        log_scale = coefficients @ design
        scaled = targets * np.exp(-np.clip(log_scale, -30, 30))
        losses = log_scale + (CONFIG.tail_shape + 1) * np.log1p(scaled / CONFIG.tail_shape)
        derivatives = 1 - (CONFIG.tail_shape + 1) * scaled / (CONFIG.tail_shape + scaled)
        loss = np.sum(sample_weights * losses) + CONFIG.ridge / 2 * coefficients @ coefficients
        gradient = design @ (sample_weights * derivatives) + CONFIG.ridge * coefficients
        return loss / len(targets), gradient / len(targets)

    return scipy.optimize.minimize(
        compute_loss_and_gradient,
        np.zeros(len(design)),
        jac=True,
        bounds=bounds,
        options={"ftol": 1e-12, "gtol": 1e-7},
    ).x


def _compute_cluster_ids(features: CalibrationFeatures) -> Array:
    """Number the clusters of correlated errors, each of which is one gap in one cell."""
    time, row, col = features.points
    gap_type = features.gap_descriptor.gap_type
    starts_cell = (np.diff(row, prepend=-1) != 0) | (np.diff(col, prepend=-1) != 0)
    changes_gap_type = np.diff(gap_type, prepend=-1) != 0
    max_interval = max(CONFIG.cluster_interval, _MAX_CLUSTER_STEPS * TimeGrid.from_times(time).step)
    skips_time = (np.diff(time, prepend=0) > max_interval) & (gap_type != FORECAST_GAP)
    return np.cumsum(starts_cell | changes_gap_type | skips_time | (gap_type == ENTRY_GAP)) - 1


def _fit_label_factors(
    label_index: Array, n_labels: int, ratios: Array, cluster_ids: Array
) -> tuple[Array, Array]:
    """Estimate each label's mean of `ratios`, shrunk toward 1.

    The shrinkage is selected by the leave-one-cluster-out exponential likelihood. Returns the
    factors, (n_labels + 1,), and each observation's factor without its cluster, (n_observations,).
    """
    ratios = np.minimum(ratios, CONFIG.max_error_ratio)
    ratios = ratios / ratios.mean()
    weights = np.bincount(cluster_ids)[cluster_ids] ** CONFIG.cluster_weight_exponent
    weighted_ratios = weights * ratios
    label_sums = np.bincount(label_index, weighted_ratios, n_labels + 1)
    label_weights = np.bincount(label_index, weights, n_labels + 1)
    other_sums = label_sums[label_index] - np.bincount(cluster_ids, weighted_ratios)[cluster_ids]
    other_weights = label_weights[label_index] - np.bincount(cluster_ids, weights)[cluster_ids]

    candidates = [(other_sums + count) / (other_weights + count) for count in _PRIOR_COUNTS]
    losses = [np.sum(np.log(factors) + ratios / factors) for factors in candidates]
    best_index = int(np.argmin(losses))
    prior_count = _PRIOR_COUNTS[best_index]
    label_factors = (label_sums + prior_count) / (label_weights + prior_count)
    return label_factors.astype(np.float32), candidates[best_index]
