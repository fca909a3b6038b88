"""The calibrator: a scale regression, then quantile recalibration (Kuleshov et al. 2018).

Both are fitted to out-of-fold errors, so intervals are split conformal ones.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.special

from smoothrank.calibration.base import CalibrationFeatures
from smoothrank.calibration.config import CALIBRATION_CONFIG as CONFIG
from smoothrank.calibration.distributions import (
    BINARY,
    COUNT,
    GAMMA,
    BaseDistribution,
    compute_normal_multiplier,
)
from smoothrank.calibration.error_correlation import (
    GapCorrelations,
    estimate_gap_correlations,
    estimate_variance_components,
)
from smoothrank.calibration.error_scale import ErrorScaleModel, fit_error_scale_model
from smoothrank.core.remapping import IndexRemapping
from smoothrank.model_selection.metrics import compute_rms
from smoothrank.model_selection.missingness import FORECAST_GAP, GAP_TYPE_NAMES, GapDescriptor
from smoothrank.model_selection.out_of_fold import OutOfFoldPredictions
from smoothrank.utils.arrays import Array


@dataclass(frozen=True)
class Calibration:
    """The `Calibrator` that `fit_calibration` learns.

    Attributes
    ----------
    gap_scale_model, forecast_scale_model
        If forecasts were not validated, the latter is None and the former serves all queries.
    score_knots : (n_knots,)
        Standard normal quantiles.
    score_quantiles : (n_gap_types, n_knots)
        The same quantiles of the normal scores that were observed in each gap type.
    max_validated_distances : (n_gap_types,)
        The largest validated distance to data in each gap type, or −1 if it was not validated.
    excess_errors
        The mean squared errors of the additive effects and of the global mean, in multiples of the
        model's, less 1.
    standardized_rmse, forecast_correlations, gap_correlations
        As in `Calibrator`.
    """

    gap_scale_model: ErrorScaleModel
    forecast_scale_model: ErrorScaleModel | None
    score_knots: Array
    score_quantiles: Array
    max_validated_distances: Array
    excess_errors: tuple[float, float]
    standardized_rmse: float
    forecast_correlations: Array | None
    gap_correlations: GapCorrelations | None = None

    def remap_indices(self, remapping: IndexRemapping) -> "Calibration":
        """Convert to the times and labels of an extended table."""
        distances = self.max_validated_distances
        return replace(
            self,
            gap_scale_model=self.gap_scale_model.remap_indices(remapping),
            forecast_scale_model=self.forecast_scale_model
            and self.forecast_scale_model.remap_indices(remapping),
            max_validated_distances=np.where(
                distances < 0, -1, remapping.time_scale_factor * distances
            ),
        )

    def predict_quantiles(self, features: CalibrationFeatures, levels: Array) -> Array:
        distribution = _build_distribution(features, self.predict_std(features))
        scores = self._find_scores(features, np.reshape(levels, (len(levels), -1)))
        quantiles = distribution.compute_values(scores)
        return np.where(features.families == COUNT, np.rint(quantiles), quantiles)

    def predict_interval(self, features: CalibrationFeatures, level: float) -> tuple[Array, Array]:
        distribution = _build_distribution(features, self.predict_std(features))
        tail = (1 - level) / 2
        upper_level: Array | float = 1 - tail
        if (is_count := features.families == COUNT).any():
            # No count is below a likely zero, so the upper tail gets that probability too.
            zero_scores = distribution.compute_scores(np.zeros(len(is_count)), position=1)
            upper_level -= is_count * np.clip(scipy.special.ndtr(zero_scores) - tail, 0, tail)
        return distribution.compute_interval(
            self._find_scores(features, tail), self._find_scores(features, upper_level)
        )

    def predict_std(self, features: CalibrationFeatures, level: float | None = None) -> Array:
        features = _add_rounding_variance(features)
        is_forecast = features.gap_descriptor.gap_type == FORECAST_GAP
        std = self.gap_scale_model.predict_std(features)
        if self.forecast_scale_model and is_forecast.any():
            std[is_forecast] = self.forecast_scale_model.predict_std(features.take(is_forecast))
        std = self._widen_extrapolations(features, _limit_forecast_std(features, std))
        if level is None:
            return std
        lower, upper = (self._find_scores(features, (1 + sign * level) / 2) for sign in (-1, 1))
        return std * (upper - lower) / (2 * compute_normal_multiplier(level))

    def compute_band(
        self, features: CalibrationFeatures, std: Array, level: float
    ) -> tuple[Array, Array]:
        # The mean of a count need not be a whole number.
        families = np.where(features.families == COUNT, GAMMA, features.families)
        multiplier = compute_normal_multiplier(level)
        distribution = BaseDistribution(families, features.moments.mean, std)
        return distribution.compute_interval(-multiplier, multiplier)

    def _find_scores(self, features: CalibrationFeatures, level: Array | float) -> Array:
        """Find each query's normal score at `level`. Beyond the knots, scores are linear."""
        gap_type = features.gap_descriptor.gap_type
        nominal = scipy.special.ndtri(level)
        clipped = np.clip(nominal, self.score_knots[0], self.score_knots[-1])
        scores = np.zeros(len(gap_type))
        for index, quantiles in enumerate(self.score_quantiles):
            slope = np.ptp(quantiles) / np.ptp(self.score_knots)
            score = np.interp(clipped, self.score_knots, quantiles) + slope * (nominal - clipped)
            scores = np.where(gap_type == index, score, scores)
        return scores

    def _widen_extrapolations(self, features: CalibrationFeatures, std: Array) -> Array:
        """Widen the queries that validation does not cover, toward a simpler baseline's error.

        That is the global mean for an unknown label, and the additive effects for a distant time.
        """
        is_unknown_label, distance, out_of_range_distance = features.extrapolation
        # A model's variance grows inside a gap already.
        has_variance = features.moments.signal_variance is not None
        time_distance = out_of_range_distance if has_variance else distance
        additive_excess, mean_excess = self.excess_errors
        excess = np.where(
            is_unknown_label, mean_excess, additive_excess * np.minimum(2 * time_distance, 4)
        )
        factor = np.where(is_unknown_label | (distance > 0), CONFIG.extrapolation_factor, 1)
        return np.hypot(factor * std, np.sqrt(excess) * self.gap_scale_model.base_std)


def fit_calibration(
    out_of_fold: OutOfFoldPredictions,
    features: CalibrationFeatures,
    baseline_errors: tuple[Array, Array],
) -> Calibration:
    """Calibrate on out-of-fold errors, separately for gaps and for forecasts.

    Parameters
    ----------
    out_of_fold
        Gives the held-out observations of all splits, and their weights.
    features
        Their out-of-fold predictions and covariates.
    baseline_errors
        The errors of the additive effects and of the global mean on those observations.

    Returns
    -------
    The calibration.
    """
    validation_set, weights = out_of_fold.validation_set, out_of_fold.sample_weights
    gap_mask, forecast_mask = out_of_fold.imputation_mask, out_of_fold.forecast_mask
    errors = validation_set.value - features.moments.mean
    features = _add_rounding_variance(features)
    if (model_variance := features.moments.total_variance) is not None:
        # A constant series' exact predictions say nothing about the others' errors.
        weights = weights * np.where((model_variance > 0) | (errors != 0), 1, 1e-9)
        # One shock reaches many forecasts, and the estimators' variances have grown with it since.
        max_errors = np.where(
            forecast_mask, CONFIG.max_forecast_error * np.sqrt(model_variance), np.inf
        )
        errors = np.clip(errors, -max_errors, max_errors)
        validation_set = validation_set.with_values(
            np.where(
                np.abs(errors) < max_errors, validation_set.value, features.moments.mean + errors
            )
        )
    std = np.ones(len(errors))

    def fit_scale(mask: Array) -> ErrorScaleModel:
        model, std[mask] = fit_error_scale_model(
            validation_set.select_subset(mask), features.take(mask), weights[mask]
        )
        return model

    gap_scale_model = fit_scale(gap_mask)
    forecast_scale_model = fit_scale(forecast_mask) if forecast_mask.any() else None
    std = _limit_forecast_std(features, std)
    distribution = _build_distribution(features, std)
    positions = np.random.default_rng(0).random(len(errors))
    scores = distribution.compute_scores(validation_set.value, positions)

    knots = np.linspace(-CONFIG.max_score, CONFIG.max_score, CONFIG.n_score_knots)
    # The intervals of binary values need no scores, unless all values are binary.
    is_binary = features.families == BINARY
    gap_mask = gap_mask & ~is_binary if (gap_mask & ~is_binary).any() else gap_mask
    overall_quantiles = _estimate_quantiles(scores[gap_mask], weights[gap_mask], knots)
    score_quantiles = np.tile(overall_quantiles, (len(GAP_TYPE_NAMES), 1))
    for gap_type in np.unique(features.gap_descriptor.gap_type):
        mask = features.gap_descriptor.gap_type == gap_type
        if gap_type == FORECAST_GAP:
            # A few origins cannot tell a bias from the direction of their shocks.
            censored = _censor_zero_scores(scores, validation_set.value, distribution, positions)
            mirrored = np.append(censored[mask], -censored[mask])
            score_quantiles[gap_type] = _estimate_quantiles(
                mirrored, np.tile(weights[mask], 2), knots
            )
        else:
            quantiles = _estimate_quantiles(scores[mask], weights[mask], knots)
            weight = mask.sum() / (mask.sum() + CONFIG.gap_type_prior_count)
            score_quantiles[gap_type] += weight * (quantiles - overall_quantiles)

    for gap_type in range(FORECAST_GAP):
        mask = gap_mask & (features.gap_descriptor.gap_type == gap_type)
        score_quantiles[gap_type] += _compute_centering_shift(
            score_quantiles[gap_type], knots, features, std, mask if mask.any() else gap_mask
        )

    standardized = np.clip(errors / std, -CONFIG.max_error_ratio, CONFIG.max_error_ratio)
    correlations = None
    if forecast_scale_model:
        correlations, degrees_of_freedom = estimate_variance_components(
            standardized[forecast_mask],
            validation_set.points.take(forecast_mask),
            out_of_fold.split_indices[forecast_mask],
            weights[forecast_mask],
        )
        # Correlated errors determine their own scale poorly, as in Student's t interval.
        level = (1 + CONFIG.reference_level) / 2
        t_quantile = scipy.special.stdtrit(max(degrees_of_freedom, 3), level)
        score_quantiles[FORECAST_GAP] *= t_quantile / scipy.special.ndtri(level)
    model_error, *other_errors = (
        np.mean(np.abs(method_errors[gap_mask])) + 1e-150
        for method_errors in (errors, *baseline_errors)
    )
    additive_excess, mean_excess = (
        float(max(min(error / model_error, 1e150) ** 2 - 1, 0)) for error in other_errors
    )
    return Calibration(
        gap_scale_model,
        forecast_scale_model,
        knots,
        score_quantiles,
        _compute_max_validated_distances(features.gap_descriptor),
        (additive_excess, mean_excess),
        compute_rms(standardized[gap_mask]),
        correlations,
        estimate_gap_correlations(
            standardized[gap_mask],
            validation_set.points.take(gap_mask),
            out_of_fold.split_indices[gap_mask],
            _compute_run_ids(out_of_fold)[gap_mask],
            features.gap_descriptor.gap_type[gap_mask],
        ),
    )


def _compute_run_ids(out_of_fold: OutOfFoldPredictions) -> Array:
    """Number the runs of a cell's successive observations that a split holds out together."""
    indices = np.concatenate([split.validation_indices for split in out_of_fold.splits.values()])
    skips_observation = np.diff(indices, prepend=-1) != 1
    return np.cumsum(skips_observation | out_of_fold.validation_set.mask_cell_starts())


def _build_distribution(features: CalibrationFeatures, std: Array) -> BaseDistribution:
    """Build the distributions. Only noise moves a forecast's median below its mean.

    A trend is about as likely to be overestimated as underestimated, however uncertain it is.
    """
    moments = features.moments
    distribution = BaseDistribution(features.families, moments.mean, std)
    is_forecast = features.gap_descriptor.gap_type == FORECAST_GAP
    if moments.noise_variance is None or moments.total_variance is None or not is_forecast.any():
        return distribution
    noise_fraction = (moments.noise_variance + 1e-300) / (moments.total_variance + 1e-300)
    medians = replace(distribution, std=std * np.sqrt(noise_fraction)).compute_values(0.0)
    continuous = replace(distribution, families=np.minimum(features.families, GAMMA))
    offsets = np.clip(continuous.compute_scores(medians), 0, 1)
    return replace(
        distribution, score_offset=offsets * (is_forecast & (features.families != BINARY))
    )


def _compute_centering_shift(
    quantiles: Array, knots: Array, features: CalibrationFeatures, std: Array, mask: Array
) -> float:
    """Find the shift of the scores at which the queries in `mask` have their predicted means.

    The held-out errors' own mean is mostly chance. It hardly moves one interval, but it would
    accumulate in a long sum of draws. Counts with a mean below 1 call for no shift, since rounding
    dominates their bias.
    """
    is_sparse = (features.families == COUNT) & (features.moments.mean < 1)
    indices = np.flatnonzero(mask & ~is_sparse)
    sample = indices[:: len(indices) // CONFIG.max_centering_size + 1]
    distribution = _build_distribution(features.take(sample), std[sample])
    probabilities = scipy.special.softmax(-(knots**2) / 2)
    # The bias is nearly linear in a small shift.
    shifts = CONFIG.max_centering_shift * np.array([-1.0, 1.0])
    means = probabilities @ distribution.compute_values((quantiles + shifts[:, None])[..., None])
    biases = np.sum((means - distribution.mean) / distribution.std, axis=1)
    if not biases[0] < biases[1]:
        return 0.0
    return float(np.interp(0, biases, shifts) * len(indices) / mask.sum())


def _censor_zero_scores(
    scores: Array, values: Array, distribution: BaseDistribution, positions: Array
) -> Array:
    """Give a zero a random score below the mean's, where a gamma distribution peaks at zero.

    Its exact score is minus infinity, which mirroring would turn into a huge upper quantile.
    """
    families, mean, std = distribution.families, distribution.mean, distribution.std
    is_censored = (families == GAMMA) & (values == 0) & (std > mean)
    levels = positions * scipy.special.ndtr(distribution.compute_scores(mean, positions))
    return np.where(is_censored, np.maximum(scipy.special.ndtri(levels), scores), scores)


def _limit_forecast_std(features: CalibrationFeatures, std: Array) -> Array:
    """Keep the correction small, since one early origin in a different regime can dominate it."""
    variance = features.moments.total_variance
    if variance is None:
        return std
    is_limited = (features.gap_descriptor.gap_type == FORECAST_GAP) & (variance > 0)
    lower, upper = np.outer(CONFIG.forecast_std_ratios, np.sqrt(variance))
    return np.where(is_limited, np.clip(std, lower, upper), std)


def _add_rounding_variance(features: CalibrationFeatures) -> CalibrationFeatures:
    """Give a count at least a little variance, since it can always change by 1."""
    moments = features.moments
    if moments.noise_variance is None:
        return features
    noise_variance = moments.noise_variance + CONFIG.min_count_variance * (
        features.families == COUNT
    )
    return replace(features, moments=replace(moments, noise_variance=noise_variance))


def _estimate_quantiles(scores: Array, weights: Array, knots: Array) -> Array:
    """Estimate the quantiles of `scores` at the levels Φ(`knots`), shrunk toward Student's t.

    Order statistic k of n has the level k / (n + 1). Beyond those, the tails are Gaussian.
    """
    order = np.argsort(scores, kind="stable")
    scores, weights = scores[order], weights[order]
    levels = (np.cumsum(weights) + (weights.mean() - weights) / 2) / (
        weights.sum() + weights.mean()
    )
    nominal = scipy.special.ndtri(levels)
    clipped = np.clip(knots, nominal[0], nominal[-1])
    quantiles = np.interp(clipped, nominal, scores) + (knots - clipped)
    prior = scipy.special.stdtrit(max(len(scores) // 2, 2), scipy.special.ndtr(knots))
    return prior + len(scores) / (len(scores) + CONFIG.prior_count) * (quantiles - prior)


def _compute_max_validated_distances(gap_descriptor: GapDescriptor) -> Array:
    max_distances = np.full(len(GAP_TYPE_NAMES), -1.0)
    for gap_type in range(len(GAP_TYPE_NAMES)):
        distances = gap_descriptor.distance_to_data[gap_descriptor.gap_type == gap_type]
        if len(distances) >= CONFIG.min_validation_count:
            max_distances[gap_type] = distances.max()
    return max_distances
