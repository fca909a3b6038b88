"""Imputation of a panel by stochastic EM for a vector autoregression with seasonal means."""

from typing import NamedTuple

import numpy as np

from smoothrank.estimators.var.config import VAR_CONFIG as CONFIG
from smoothrank.estimators.var.process import VarProcess
from smoothrank.utils.arrays import Array
from smoothrank.utils.series import sum_by_group


class _SeasonalMean(NamedTuple):
    """Each step's phase, and the count by which a phase's mean is shrunk."""

    phases: Array
    prior_count: float


def impute_panel(
    values: Array, seasonal_phases: list[Array], seasonal_lag: int
) -> tuple[Array, Array]:
    """Replace NaN in `values` (n_series, n_steps) by conditional means.

    Parameters
    ----------
    values
        Each series is standardized, and has at least one value.
    seasonal_phases
        The phase of each step in each seasonality, by increasing period.
    seasonal_lag
        The steps in the shortest period, or 0.

    Returns
    -------
    completed : (n_series, n_steps)
    conditional_variances : (n_series,)
        The variance of an isolated missing entry.
    """
    is_observed = ~np.isnan(values)
    n_steps = values.shape[1]
    lags = list(range(1, CONFIG.n_diagonal_lags + 1))
    if seasonal_lag > CONFIG.n_diagonal_lags + 1:
        lags += [seasonal_lag - 1, seasonal_lag, seasonal_lag + 1]
    seasonal_means = _select_seasonal_means(values, seasonal_phases)
    mean = _estimate_mean(np.nan_to_num(values), is_observed, seasonal_means)
    completed = mean + _initialize_by_low_rank(values - mean, is_observed)

    rng = np.random.default_rng(0)
    step_weights = np.ones((n_steps, 1), np.float32)
    is_missing = np.ascontiguousarray(~is_observed.T)
    n_iterations = CONFIG.n_em_iterations if is_missing.any() else 1
    for iteration in range(n_iterations):
        mean = _estimate_mean(completed, np.ones(values.shape), seasonal_means)
        panel = np.ascontiguousarray((completed - mean).T, np.float32)
        process = VarProcess.from_panel(panel, lags, step_weights, is_observed.mean(axis=1))
        step_weights = process.step_weights
        if iteration < n_iterations - 1:
            panel = process.impute_missing(panel, is_missing, CONFIG.n_solver_iterations, rng)
        else:
            panel = process.impute_missing(panel, is_missing, 3 * CONFIG.n_solver_iterations, None)
        completed = np.where(is_observed, values, mean + panel.T)
    errors = process.compute_leave_one_out_errors(panel)
    return completed, np.average(errors**2, axis=0, weights=~is_missing)


def _select_seasonal_means(values: Array, seasonal_phases: list[Array]) -> list[_SeasonalMean]:
    """Select the seasonalities whose means are precise enough not to roughen the series."""
    is_observed = ~np.isnan(values)
    selected: list[_SeasonalMean] = []
    for phases in seasonal_phases:
        residuals = values - _estimate_mean(np.nan_to_num(values), is_observed, selected)
        counts = sum_by_group(1.0 * is_observed, phases)
        min_count = max(
            CONFIG.min_phase_count, _estimate_noise_ratio(np.diff(residuals), phases[1:])
        )
        if counts[counts > 0].mean() >= min_count:
            selected.append(_SeasonalMean(phases, _estimate_noise_ratio(residuals, phases)))
    return selected


def _estimate_noise_ratio(residuals: Array, phases: Array) -> float:
    """Estimate the variance within phases over that between them, by the method of moments."""
    counts = sum_by_group(1.0 - np.isnan(residuals), phases)
    residuals = np.nan_to_num(residuals)
    sum_of_squares = np.sum(residuals**2)
    pair_products = np.sum(sum_by_group(residuals, phases) ** 2) - sum_of_squares
    between = max(pair_products / max(np.sum(counts * (counts - 1)), 1), 1e-12)
    return max(sum_of_squares / max(counts.sum(), 1) / between - 1, 1e-9)


def _estimate_mean(values: Array, weights: Array, seasonal_means: list[_SeasonalMean]) -> Array:
    """Fit each series' mean, and then each seasonality's shrunken means in turn."""
    mean = np.zeros(values.shape) + np.average(values, 1, weights, keepdims=True)
    for phases, prior_count in seasonal_means:
        sums = sum_by_group(weights * (values - mean), phases)
        mean += (sums / (sum_by_group(1.0 * weights, phases) + prior_count))[:, phases]
    return mean


def _initialize_by_low_rank(values: Array, is_observed: Array) -> Array:
    """Fill by iterated singular value shrinkage, plus the interpolated residuals."""
    if is_observed.all():
        return values
    completed = _interpolate_series(values, is_observed)
    for fraction in np.geomspace(1 / 2, CONFIG.final_threshold, CONFIG.n_initial_iterations):
        eigenvalues, eigenvectors = np.linalg.eigh(completed @ completed.T)
        factors = np.maximum(1 - fraction**2 * eigenvalues[-1] / np.maximum(eigenvalues, 1e-9), 0)
        low_rank = (eigenvectors * factors) @ eigenvectors.T @ completed
        completed = np.where(is_observed, values, low_rank)
    return low_rank + _interpolate_series(values - low_rank, is_observed)


def _interpolate_series(values: Array, is_observed: Array) -> Array:
    steps = np.arange(values.shape[1])
    return np.array(
        [
            np.interp(steps, steps[mask], series[mask])
            for series, mask in zip(values, is_observed, strict=True)
        ]
    )
