"""Detection of missing-value sentinels like −999, and of isolated gross errors.

A heavy tail is not an outlier. A value is extreme only beyond a gap in the order statistics that
the tail below the gap makes improbable. An extreme value is still real if it is zero, or if other
extreme values corroborate it.
"""

import re
from dataclasses import dataclass

import numpy as np

from smoothrank.core.covariates import CovariateTable
from smoothrank.core.label_scaler import compute_magnitudes
from smoothrank.core.observations import Observations
from smoothrank.core.time_axis import TimeAxis
from smoothrank.preprocessing.corroboration import (
    mask_explained_values,
    mask_recurring_values,
    mask_runs,
    mask_simultaneous_values,
)
from smoothrank.utils.arrays import Array


@dataclass(frozen=True)
class OutlierConfig:
    """What counts as a gross error.

    Attributes
    ----------
    min_observations, max_outlier_fraction, max_sentinel_fraction
        The limits on the table's size, on its outliers, and on those that all have one value.
    min_outlier_score, min_gap_ratio
        An outlier's score is at least this, and at least this multiple of the score below the gap.
    min_gap_significance
        The negative log probability that a gap must exceed, under a Pareto fit to the tail below.
    max_tail_size, min_distinct_tail_scores, min_tail_spacings
        That tail has up to this many observations, but is extended to this many distinct scores.
        With fewer spacings between those, there is no estimate.
    prior_count, n_backfitting_sweeps
        Each label's center and scale are shrunk as if it had this many more average observations.
    """

    min_observations: int = 20
    max_outlier_fraction: float = 0.02
    max_sentinel_fraction: float = 0.2
    min_outlier_score: float = 15.0
    min_gap_ratio: float = 3.0
    min_gap_significance: float = 8.0
    max_tail_size: int = 40
    min_distinct_tail_scores: int = 6
    min_tail_spacings: int = 3
    prior_count: float = 3.0
    n_backfitting_sweeps: int = 3


CONFIG = OutlierConfig()

_MAX_QUANTILE_SAMPLE_SIZE = 500_000
# Codes for a missing value, besides those whose digits are all nines: the limits of integer types,
# and the fill values of GrADS, CMIP and netCDF.
_SENTINEL_MAGNITUDES = (32767, 32768, 65535, 2**31 - 1, 2**31, 2**32 - 1, 1e20, 1e30, 9.96921e36)
_NINES = re.compile(r"9\.?9[9.]*(e\+\d+)?")


def detect_outliers(
    observations: Observations, time_axis: TimeAxis, covariate_table: CovariateTable | None = None
) -> Array:
    """Mask the sentinels and the isolated gross errors."""
    indices = np.flatnonzero(_mask_extreme_values(observations) & (observations.value != 0))
    outlier_mask = np.zeros(len(observations), bool)
    if not len(indices):
        return outlier_mask
    values = observations.value[indices]
    is_recurring = mask_recurring_values(observations, indices, time_axis)
    is_clustered = mask_runs(observations, indices) | mask_simultaneous_values(
        observations, indices
    )
    if covariate_table:
        is_clustered |= mask_explained_values(observations, indices, time_axis, covariate_table)
    is_code = _mask_conventional_codes(values)
    # One negative constant in otherwise non-negative data is a code, whatever its digits.
    if np.count_nonzero(observations.value < 0) == np.count_nonzero(values < 0):
        is_sign_code = (values < 0) & (len(np.unique(values[values < 0])) == 1)
    else:
        is_sign_code = np.zeros(len(values), bool)
    # An outage fills a run or a time with codes. A payment of 999 every month is real.
    is_sentinel = (is_code & (values < 0)) | ((is_code | is_sign_code) & ~is_recurring)
    outlier_mask[indices] = is_sentinel | ~(is_recurring | is_clustered)
    return outlier_mask


def _mask_conventional_codes(values: Array) -> Array:
    magnitudes, inverse = np.unique(np.abs(values), return_inverse=True)
    has_only_nines = np.array([bool(_NINES.fullmatch(f"{value:.12g}")) for value in magnitudes])
    is_type_limit = np.isclose(magnitudes[:, None], _SENTINEL_MAGNITUDES, rtol=1e-6).any(axis=1)
    return (has_only_nines | is_type_limit)[inverse]


def _mask_extreme_values(observations: Observations) -> Array:
    values = observations.value
    extreme_mask = np.zeros(len(values), bool)
    if len(values) < CONFIG.min_observations:
        return extreme_mask
    relative_values = values / compute_magnitudes(observations)
    deviations = relative_values - np.median(_subsample_for_quantile(relative_values))
    if np.count_nonzero(deviations) < CONFIG.min_observations:
        return extreme_mask

    scores = _compute_robust_scores(observations, deviations)
    extreme_mask |= _mask_scores_beyond_gap(scores, values, CONFIG.min_outlier_score)
    extreme_mask |= _mask_scores_beyond_gap(-scores, values, CONFIG.min_outlier_score)
    # Among right-skewed values, a negative sentinel may have a small score.
    extreme_mask |= _mask_scores_beyond_gap(-deviations, values, 0.0) & (values < 0)
    extreme_mask |= np.isin(values, _find_repeated_extremes(values, extreme_mask))
    return extreme_mask


def _subsample_for_quantile(values: Array) -> Array:
    return values[:: len(values) // _MAX_QUANTILE_SAMPLE_SIZE + 1]


def _compute_robust_scores(observations: Observations, deviations: Array) -> Array:
    """Standardize the `deviations` from the median by robust row and column effects.

    The effects on the center are Huber M-estimates, by backfitting. The scale is a geometric mean
    of absolute residuals, with a factor for each row and column.
    """
    nonzero_deviations = np.abs(deviations[deviations != 0])
    huber_threshold = np.quantile(_subsample_for_quantile(nonzero_deviations), 0.75)
    indices = [observations.row.astype(np.intp), observations.col.astype(np.intp)]
    axes = [(index, np.bincount(index) + CONFIG.prior_count) for index in indices]
    residuals = deviations
    for _ in range(CONFIG.n_backfitting_sweeps):
        for index, counts in axes:
            sums = np.bincount(index, np.clip(residuals, -huber_threshold, huber_threshold))
            residuals = residuals - (sums / counts)[index]
    log_residuals = np.log(np.abs(residuals) + 0.2 * huber_threshold)
    log_scales = np.full(len(log_residuals), log_residuals.mean())
    for index, counts in axes:
        log_scales += (np.bincount(index, log_residuals - log_scales) / counts)[index]
    return residuals / np.exp(log_scales)


def _mask_scores_beyond_gap(scores: Array, values: Array, min_score: float) -> Array:
    """Mask the scores above the lowest significant gap whose upper end exceeds `min_score`."""
    n_scores = len(scores)
    if scores.max() <= min_score:
        return np.zeros(n_scores, bool)
    max_outliers = max(CONFIG.max_outlier_fraction * n_scores, 1)
    max_sentinels = max(int(CONFIG.max_sentinel_fraction * n_scores), 2)
    tail_size = min(6 + n_scores // 40, CONFIG.max_tail_size)

    n_top = max_sentinels + CONFIG.max_tail_size
    top_indices = np.argpartition(-scores, min(n_top, n_scores - 1))[:n_top]
    top_indices = top_indices[np.argsort(-scores[top_indices])]
    top_indices = top_indices[scores[top_indices] > 0]
    # Ties would make the tail seem arbitrarily light, so spacings are between distinct scores.
    negated_scores, ranks = np.unique(-scores[top_indices], return_index=True)
    distinct_scores = -negated_scores
    log_spacings = -np.diff(np.log(distinct_scores))
    is_wide = (log_spacings > np.log(CONFIG.min_gap_ratio)) & (distinct_scores[:-1] > min_score)

    threshold = np.inf
    for gap in np.flatnonzero(is_wide):
        n_above = ranks[gap + 1]
        is_sentinel = np.ptp(values[top_indices[:n_above]]) == 0
        if n_above > max_sentinels or (n_above > max_outliers and not is_sentinel):
            continue
        # With many ties, `tail_size` distinct scores would extend into the bulk of the values.
        tail_stop = max(
            np.searchsorted(ranks, n_above + tail_size), gap + 1 + CONFIG.min_distinct_tail_scores
        )
        tail_index = _estimate_tail_index(log_spacings[gap + 1 : tail_stop])
        if log_spacings[gap] > CONFIG.min_gap_significance * tail_index / np.sqrt(gap + 1):
            threshold = distinct_scores[gap]
    return scores >= threshold


def _estimate_tail_index(log_spacings: Array) -> float:
    """Compute Hill's estimator, from the log spacings of descending order statistics."""
    if len(log_spacings) < CONFIG.min_tail_spacings:
        return np.inf
    return float(np.mean(log_spacings * np.arange(1, len(log_spacings) + 1)))


def _find_repeated_extremes(values: Array, extreme_mask: Array) -> Array:
    """Find the values that are flagged more than once, and in most of their occurrences."""
    candidates, flagged_counts = np.unique(values[extreme_mask], return_counts=True)
    is_repeated = flagged_counts > 1
    candidates = candidates[is_repeated]
    _, total_counts = np.unique(values[np.isin(values, candidates)], return_counts=True)
    return candidates[2 * flagged_counts[is_repeated] > total_counts]
