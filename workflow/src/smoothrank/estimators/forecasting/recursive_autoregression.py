"""One autoregression on consecutive lags of all series, iterated to each horizon.

Unlike the direct regression, it can follow a cycle or a growth that is under way (Marcellino, Stock
and Watson 2006).
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from smoothrank.estimators.forecasting.config import AUTOREGRESSION_CONFIG as CONFIG
from smoothrank.estimators.forecasting.huber_ridge import fit_huber_ridge
from smoothrank.estimators.forecasting.panel import ForecastPaths, Panel
from smoothrank.utils.arrays import Array, compile_in_place_kernel
from smoothrank.utils.series import compute_ewma

_EPSILON = 1e-9


def forecast_by_recursion(panel: Panel) -> ForecastPaths:
    """Forecast square roots if the panel suits them, and otherwise standardized series."""
    if panel.is_nonnegative and not panel.is_intermittent:
        root, std, noise_fraction = _forecast_series(panel, np.sqrt(panel.values))
        root = np.maximum(root, 0)
        mean = root**2 + noise_fraction[:, None] * std[:, :1] ** 2
        return ForecastPaths(mean, std * np.sqrt(4 * root**2 + 2 * std**2), noise_fraction)
    center = np.nanmean(panel.values, axis=1, keepdims=True)
    scale = np.nanstd(panel.values, axis=1, keepdims=True) + _EPSILON
    paths = _forecast_series(panel, (panel.values - center) / scale)
    mean = np.maximum(center + scale * paths.mean, 0 if panel.is_nonnegative else -np.inf)
    return paths._replace(mean=mean, std=scale * paths.std)


def _forecast_series(panel: Panel, values: Array) -> ForecastPaths:
    n_series, n_steps = values.shape
    series = values.copy()
    for history, is_observed in zip(series, panel.is_observed, strict=True):
        if not is_observed.all():
            history[:] = np.interp(
                np.arange(n_steps), np.flatnonzero(is_observed), history[is_observed]
            )
    n_lags = _select_lag_count(panel)
    coefficients = _fit_coefficients(series, panel.is_observed, n_lags)

    # The last path is the impulse response. Bounds keep an explosive root from running away.
    starts = np.vstack([series[:, -n_lags:], np.eye(n_lags)[-1]])
    paths = np.pad(starts, ((0, 0), (0, panel.horizon)))
    margins = CONFIG.max_excursion * np.ptp(series, axis=1)
    bounds = np.column_stack([series.min(axis=1) - margins, series.max(axis=1) + margins])
    bounds = np.vstack([bounds, [-CONFIG.max_scale_ratio, CONFIG.max_scale_ratio]])
    _continue_paths(coefficients, bounds, paths)
    responses = paths[-1, n_lags - 1 :]

    scale = series.std(axis=1, keepdims=True)
    if n_steps > n_lags:
        windows = sliding_window_view(series, n_lags + 1, axis=1)[:, -CONFIG.max_lags :]
        sizes = np.abs(np.einsum("ijk,k->ij", windows, np.append(-coefficients, 1)))
        sizes[~panel.is_observed[:, -sizes.shape[1] :]] = np.nan
        mean_sizes = compute_ewma(sizes, CONFIG.level_rates[-2])[:, -1:]
        scale = np.where(np.isnan(mean_sizes), scale, np.sqrt(np.pi / 2) * mean_sizes)
    noise_fraction = np.full(n_series, np.clip(1 - responses[1], 0, 1))
    std = scale * np.sqrt(np.cumsum(responses[:-1] ** 2))
    return ForecastPaths(paths[:-1, n_lags:], std, noise_fraction)


def _select_lag_count(panel: Panel) -> int:
    """Reach past the longest period, twice if that is short, within a third of the table."""
    periods = [round(season.period) for season in panel.seasons if season.period < CONFIG.max_lags]
    period = max(periods, default=1)
    n_lags = period + 2 if 3 * period > CONFIG.max_lags else max(2 * period + 1, CONFIG.min_lags)
    return max(min(n_lags, panel.values.shape[1] // 3), 1)


def _fit_coefficients(series: Array, is_observed: Array, n_lags: int) -> Array:
    """Fit sampled windows that end on an observation. The oldest lag's coefficient is the first."""
    has_started = np.logical_or.accumulate(is_observed, axis=1)
    indices, starts = np.nonzero(is_observed[:, n_lags:] & has_started[:, :-n_lags])
    if not len(starts):
        return np.eye(n_lags)[-1]
    weights = np.exp(CONFIG.recency_rate * starts / series.shape[1])
    if len(starts) > CONFIG.max_pairs:
        keys = np.random.default_rng(0).standard_exponential(len(starts)) / weights
        sample = np.argpartition(keys, CONFIG.max_pairs)[: CONFIG.max_pairs]
        indices, starts, weights = indices[sample], starts[sample], np.ones(len(sample))
    windows = sliding_window_view(series, n_lags + 1, axis=1)[indices, starts]
    volatility = np.abs(np.diff(windows[:, :-1])).sum(axis=1, keepdims=True)
    windows = windows / np.sqrt(volatility + volatility.mean() / 2 + _EPSILON)
    lags, targets = windows[:, :-1], windows[:, -1]
    coefficients = fit_huber_ridge(lags, targets, weights, CONFIG.lag_ridge)[0].astype(float)
    if coefficients.sum() > 1 and n_lags > 1:
        # An explosive root would turn steady growth exponential, so a unit root is imposed.
        changes = windows - lags[:, -1:]
        earlier = fit_huber_ridge(changes[:, :-2], changes[:, -1], weights, CONFIG.lag_ridge)[0]
        coefficients = np.append(earlier, 1 - earlier.sum(dtype=float))
    return coefficients


@compile_in_place_kernel
def _continue_paths(coefficients: Array, bounds: Array, paths: Array) -> None:
    """Fill `paths` after their first `len(coefficients)` steps, within `bounds` (n_paths, 2)."""
    n_lags = len(coefficients)
    for index in range(paths.shape[0]):
        for step in range(n_lags, paths.shape[1]):
            total = 0.0
            for lag in range(n_lags):
                total += coefficients[lag] * paths[index, step - n_lags + lag]
            paths[index, step] = min(max(total, bounds[index, 0]), bounds[index, 1])
