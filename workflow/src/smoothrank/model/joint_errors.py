"""The joint distribution of the queries' errors, which totals and samples share.

It is a Gaussian factor model, so the variance of a sum and a draw both take linear time.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.special

from smoothrank.calibration.base import CalibrationFeatures
from smoothrank.calibration.distributions import BINARY
from smoothrank.calibration.error_correlation import (
    build_groupings,
    compute_forecast_shares,
    normalize_components,
)
from smoothrank.model.calibrated_predictor import CalibratedPredictor
from smoothrank.model.posterior_errors import N_POSTERIOR_SAMPLES, sample_error_loadings
from smoothrank.model_selection.missingness import FORECAST_GAP
from smoothrank.utils.arrays import Array
from smoothrank.utils.memory import require_memory
from smoothrank.utils.seeds import derive_rng

_BYTES_PER_LOADING = 40
# The correlation within a gap, for an earlier file that has no posterior and stores none.
_DEFAULT_RUN_CORRELATION = 0.5


@dataclass(frozen=True)
class JointErrors:
    """Each error is a combination of shared standard normal factors, plus a term of its own.

    Attributes
    ----------
    posterior_loadings : (n_queries, n_posterior_samples)
        On factors that all queries share.
    components
        Pairs (factor ids, loadings), each (n_queries,). Queries with one id share that factor.
    entry_ids : (n_queries,)
        Queries with one id also share their own term.
    variance : (n_queries,)
        Each error's variance.
    interval_std : (n_queries,)
        The standard deviation of a Gaussian with the same interval. It is below that of an error
        with heavy tails, and is about the slope of the error against its normal score.
    """

    posterior_loadings: Array
    components: list[tuple[Array, Array]]
    entry_ids: Array
    variance: Array
    interval_std: Array

    def compute_sum_variances(self, group_ids: Array, n_groups: int) -> Array:
        """Compute the variance of the sum of each group's errors."""
        own_variance = self.variance - self._compute_shared_variance()
        counts = _sum_loadings(group_ids, n_groups, self.entry_ids, np.ones(len(group_ids)))
        entry_variance = np.bincount(self.entry_ids, own_variance) / np.bincount(self.entry_ids)
        shared = _compute_shared_sum_variances(
            self.posterior_loadings, self.components, group_ids, n_groups
        )
        return np.maximum(shared + counts.power(2) @ entry_variance, 0)

    def draw_scores(self, n_samples: int, rng: np.random.Generator) -> Array:
        """Draw correlated standard normal scores, as (n_samples, n_queries)."""
        shared_variance = self._compute_shared_variance()
        own_variance = np.maximum(self.interval_std**2 - shared_variance, 0) + 1e-300
        factors = rng.standard_normal((n_samples, self.posterior_loadings.shape[1]))
        errors = factors @ self.posterior_loadings.T
        for ids, loadings in [*self.components, (self.entry_ids, np.sqrt(own_variance))]:
            errors += loadings * rng.standard_normal((n_samples, ids.max() + 1))[:, ids]
        return errors / np.sqrt(shared_variance + own_variance)

    def _compute_shared_variance(self) -> Array:
        return _compute_shared_variance(self.posterior_loadings, self.components)


def build_joint_errors(
    calibrated: CalibratedPredictor, features: CalibrationFeatures, level: float, of: str
) -> list[tuple[Array, JointErrors]]:
    """Model the errors of the forecasts, and independently those of the other queries.

    Parameters
    ----------
    calibrated, features
        The model and its queries.
    level
        The coverage at which scales are matched to the single queries' intervals.
    of
        "observation", or "mean" for the errors without noise.

    Returns
    -------
    The mask of each non-empty set of queries, with their errors.
    """
    is_forecast = features.gap_descriptor.gap_type == FORECAST_GAP
    is_forecast &= calibrated.calibrator.forecast_correlations is not None
    return [
        (mask, build_errors(calibrated, features.take(mask), level, of))
        for mask, build_errors in (
            (is_forecast, _build_forecast_errors),
            (~is_forecast, _build_gap_errors),
        )
        if mask.any()
    ]


def _build_forecast_errors(
    calibrated: CalibratedPredictor, features: CalibrationFeatures, level: float, of: str
) -> JointErrors:
    """Forecasts have the correlations that validation measured."""
    calibrator = calibrated.calibrator
    components = calibrator.forecast_correlations
    assert components is not None
    # Single intervals allow for the few origins, and the components for rare large errors.
    std = np.maximum(
        calibrator.predict_std(features) * np.sqrt(components.sum()),
        calibrator.predict_std(features, level),
    )
    shares = compute_forecast_shares(components, features.moments)
    return JointErrors(
        np.empty((len(std), 0)),
        _build_components(features, shares, std),
        _compute_entry_ids(calibrated, features),
        (calibrated.predict_signal_std(features, level) if of == "mean" else std) ** 2,
        std,
    )


def _build_gap_errors(
    calibrated: CalibratedPredictor, features: CalibrationFeatures, level: float, of: str
) -> JointErrors:
    """Signal errors have the posterior's correlations or, without one, those of validation."""
    state, calibrator = calibrated.state, calibrated.calibrator
    signal_std = calibrated.predict_signal_std(features, level)
    interval_std = calibrator.predict_std(features, level)
    variance = (calibrator.predict_std(features) * calibrator.standardized_rmse) ** 2
    correlations = calibrator.gap_correlations
    loadings, components = None, []
    if (noise_variance := features.moments.noise_variance) is not None:
        require_memory(
            _BYTES_PER_LOADING * N_POSTERIOR_SAMPLES * len(variance),
            "The joint distribution of these queries",
            "Give fewer at a time.",
        )
        rng = derive_rng(state.settings.seed, "totals")
        loadings = sample_error_loadings(
            calibrated.predictor, state.observations, features.points, rng
        )
        is_binary = features.families == BINARY
        variance = np.where(is_binary, signal_std**2 + noise_variance, variance)
        interval_std = np.where(is_binary, _compute_binary_slope(features), interval_std)
    has_posterior = loadings is not None
    if loadings is None:
        loadings = np.empty((len(variance), 0))
        if correlations:
            shares = normalize_components(correlations.components)[:, None]
            components = _build_components(features, shares, interval_std)
    loadings = loadings * signal_std[:, None]

    run_ids = _compute_run_ids(calibrated, features)
    lengths = np.bincount(run_ids)[run_ids]
    if correlations:
        target = correlations.get_run_correlation(features.gap_descriptor.gap_type, lengths)
    else:
        target = np.full(len(lengths), 0 if has_posterior else _DEFAULT_RUN_CORRELATION)
    if of == "observation":
        run_loadings = _compute_run_loadings(loadings, components, run_ids, interval_std, target)
        components.append((run_ids, run_loadings))
    variance = signal_std**2 if of == "mean" else np.maximum(variance, signal_std**2)
    entry_ids = _compute_entry_ids(calibrated, features)
    return JointErrors(loadings, components, entry_ids, variance, interval_std)


def _build_components(
    features: CalibrationFeatures, shares: Array, std: Array
) -> list[tuple[Array, Array]]:
    """Convert the `shares` of all variance components but the last, which is each error's own."""
    groupings = build_groupings(features.points)[:-1]
    return [
        (ids, std * np.sqrt(share))
        for ids, share in zip(groupings, shares, strict=False)
        if share.any()
    ]


def _compute_run_loadings(
    loadings: Array,
    components: list[tuple[Array, Array]],
    run_ids: Array,
    std: Array,
    target: Array,
) -> Array:
    """Share enough of the errors' own variance for each run to have the mean correlation `target`.

    A run is the queries in one gap of one cell. Real noise is often autocorrelated, and the
    posterior treats it as independent.
    """
    shared_variance = _compute_shared_variance(loadings, components)
    own_std = np.sqrt(np.maximum(std**2 - shared_variance, 0))

    def sum_pair_products(terms: Array) -> Array:
        return np.bincount(run_ids, terms) ** 2 - np.bincount(run_ids, terms**2)

    covariance = _compute_shared_sum_variances(loadings, components, run_ids, run_ids.max() + 1)
    covariance -= np.bincount(run_ids, shared_variance)
    deficit = sum_pair_products(np.sqrt(target) * std) - covariance
    available = sum_pair_products(own_std)
    fraction = np.clip(deficit, 0, np.maximum(available, 0)) / np.maximum(available, 1e-300)
    return own_std * np.sqrt(fraction[run_ids])


def _compute_shared_variance(loadings: Array, components: list[tuple[Array, Array]]) -> Array:
    return np.einsum("ij,ij->i", loadings, loadings) + sum(
        component_loadings**2 for _, component_loadings in components
    )


def _compute_shared_sum_variances(
    loadings: Array, components: list[tuple[Array, Array]], group_ids: Array, n_groups: int
) -> Array:
    n_queries = len(group_ids)
    incidence = _sum_loadings(group_ids, n_groups, np.arange(n_queries), np.ones(n_queries))
    variances = np.sum((incidence @ loadings) ** 2, axis=1)
    for ids, component_loadings in components:
        variances += (
            _sum_loadings(group_ids, n_groups, ids, component_loadings).power(2).sum(axis=1)
        )
    return variances


def _sum_loadings(group_ids: Array, n_groups: int, factor_ids: Array, loadings: Array) -> Any:
    """Sum `loadings` into a sparse matrix of groups × factors."""
    from scipy.sparse import csr_array  # A slow import that most predictions do not need.

    return csr_array((loadings, (group_ids, factor_ids)), (n_groups, factor_ids.max() + 1))


def _compute_binary_slope(features: CalibrationFeatures) -> Array:
    """Compute the covariance of a binary value with the normal score that it thresholds."""
    threshold = scipy.special.ndtri(np.clip(features.moments.mean, 1e-9, 1 - 1e-9))
    return np.exp(-(threshold**2) / 2) / np.sqrt(2 * np.pi)


def _compute_run_ids(calibrated: CalibratedPredictor, features: CalibrationFeatures) -> Array:
    """Number the distinct pairs of a cell and its last observed time before the query."""
    points = features.points
    previous_time = calibrated.state.observations.find_neighbor_times(points).previous_time
    return build_groupings(replace(points, time=previous_time))[-1]


def _compute_entry_ids(calibrated: CalibratedPredictor, features: CalibrationFeatures) -> Array:
    """Repeated queries are replicates, except in a symmetric table, whose (i, j) is its (j, i)."""
    points = features.points
    indices = np.arange(len(points.time))
    if not calibrated.predictor.space.is_self_adjoint:
        return indices
    is_known = np.minimum(points.row, points.col) >= 0
    keys = np.where(is_known, build_groupings(points)[-1], len(indices) + indices)
    return np.unique(keys, return_inverse=True)[1]
