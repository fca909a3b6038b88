"""Exponential smoothing of each seasonally adjusted series, averaged over a grid of parameters.

The models are ETS with and without a damped trend (Gardner and McKenzie 1985). Their average
follows Kolassa (2011).
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import scipy.special

from smoothrank.estimators.forecasting.decomposition import get_seasonal_effects
from smoothrank.estimators.forecasting.panel import ForecastPaths, Panel
from smoothrank.utils.arrays import Array, compile_in_place_kernel
from smoothrank.utils.series import compute_ewma

_EPSILON = 1e-12


@dataclass(frozen=True)
class SmoothingConfig:
    """The grid of parameters, and how its models are weighted.

    Attributes
    ----------
    n_level_rates, min_level_rate
        The level's smoothing rates, spaced evenly in their square root up to 1.
    slope_rates, damping_factors
        The slope's smoothing rates, relative to the level's, and its damping.
    trend_penalty
        The prior log odds against a trend.
    recency_rate
        The log of the last error's weight relative to the first.
    local_rate
        The smoothing rate of the local level and of the local absolute error.
    min_seasonal_factor
        A smaller factor counts as this one, since it says little about the level.
    min_validation_horizon
        Models are scored one step ahead, and up to this many steps or one period ahead.
    max_steps
        Only the latest steps are smoothed.
    """

    n_level_rates: int = 8
    min_level_rate: float = 0.02
    slope_rates: tuple[float, ...] = (0.03, 0.1, 0.3)
    damping_factors: tuple[float, ...] = (0.9, 1.0)
    trend_penalty: float = 2.0
    recency_rate: float = 2.0
    local_rate: float = 0.1
    min_seasonal_factor: float = 0.5
    min_validation_horizon: int = 6
    max_steps: int = 2000


CONFIG = SmoothingConfig()


def forecast_by_ets(panel: Panel) -> ForecastPaths:
    """Average the models with every level rate, without a trend and with each damped one."""
    trends = [(0.0, 0.0), *product(CONFIG.slope_rates, CONFIG.damping_factors)]
    n_steps = panel.values.shape[1]
    recent = slice(max(n_steps - CONFIG.max_steps, 0), n_steps)
    factor, offset = get_seasonal_effects(panel)
    values = panel.values[:, recent] - offset[:, recent]
    level_rates = np.linspace(np.sqrt(CONFIG.min_level_rate), 1, CONFIG.n_level_rates) ** 2
    grid = [(rate, *trend) for trend in trends for rate in level_rates]
    alpha, beta, phi = np.array(grid).T.copy()

    initial_level, slope = _estimate_initial_state(values, factor[:, recent])
    recency = ~np.isnan(values) * np.exp(CONFIG.recency_rate * np.linspace(-1, 0, values.shape[1]))
    error_weights = recency
    if panel.is_nonnegative:
        # The variance is taken to grow with the level.
        local_level = np.nan_to_num(compute_ewma(values, CONFIG.local_rate))
        error_weights = recency / (local_level + CONFIG.local_rate)
    max_length = max(values.shape[1] // CONFIG.min_validation_horizon, 1)
    periods = [round(season.period) for season in panel.seasons if season.period <= max_length]
    block_length = max([min(CONFIG.min_validation_horizon, max_length), *periods])
    states = np.zeros((len(values), _N_STATES, len(grid)))
    states[:, _LEVEL] = initial_level[:, None]
    states[:, _SLOPE] = slope[:, None]
    _run_smoothing(
        values,
        np.ascontiguousarray(factor[:, recent]),
        error_weights,
        np.stack([alpha, beta, phi]),
        (block_length, CONFIG.min_seasonal_factor**2, CONFIG.local_rate),
        states,
    )

    sample_size = recency.sum(axis=1) ** 2 / (np.sum(recency**2, axis=1) + _EPSILON)
    log_loss = np.log(np.sqrt(states[:, _LOSS] * states[:, _BLOCK_LOSS]) + _EPSILON**2)
    has_trend = beta > 0
    log_prior = -(CONFIG.trend_penalty + np.log(len(trends))) * has_trend
    # The likelihood is tempered by half, because the errors are neither Gaussian nor independent.
    weights = _compute_model_weights(-sample_size[:, None] / 4 * log_loss, log_prior)

    trend_sums = np.cumsum(phi[:, None] ** np.arange(1, panel.horizon + 1), axis=1)
    mean = np.sum(weights * states[:, _LEVEL], axis=1, keepdims=True)
    mean = mean + (weights * states[:, _SLOPE]) @ trend_sums
    mean = mean * factor[:, n_steps:] + offset[:, n_steps:]

    persistence = (alpha[:, None] * (1 + beta[:, None] * trend_sums)) ** 2
    variance_ratio = weights @ (1 + np.cumsum(persistence, axis=1) - persistence)
    rms_error = np.sqrt(states[:, _LOSS] / (error_weights.sum(axis=1, keepdims=True) + _EPSILON))
    error_scale = np.sum(weights * (rms_error + states[:, _LOCAL_ERROR]), axis=1, keepdims=True) / 2
    seasonal_scale = np.sqrt(np.maximum(factor, CONFIG.local_rate))
    seasonal_scale = seasonal_scale[:, n_steps:] / seasonal_scale.mean(axis=1, keepdims=True)
    return ForecastPaths(
        np.maximum(mean, 0) if panel.is_nonnegative else mean,
        error_scale * seasonal_scale * np.sqrt(variance_ratio),
        noise_fraction=1 - weights @ alpha,
    )


def _estimate_initial_state(values: Array, factor: Array) -> tuple[Array, Array]:
    """Compute each adjusted series' mean over its first values, and its regression slope."""
    is_observed = ~np.isnan(values)
    weights, weighted_values = is_observed * factor**2, np.nan_to_num(values) * factor
    steps = np.arange(values.shape[1])
    centered = steps - (weights @ steps / (weights.sum(axis=1) + _EPSILON))[:, None]
    # The penalty keeps the slope of a few adjacent values small.
    slope = np.sum(weighted_values * centered, axis=1) / (
        np.sum(weights * centered**2, axis=1) + values.shape[1]
    )
    is_early = np.cumsum(is_observed, axis=1) <= CONFIG.min_validation_horizon
    level = np.sum(weighted_values * is_early, axis=1) / (
        np.sum(weights * is_early, axis=1) + _EPSILON
    )
    return level, slope


def _compute_model_weights(log_likelihood: Array, log_prior: Array) -> Array:
    """Compute posterior weights (n_series, n_models). EM learns the prior from all series."""
    weights = scipy.special.softmax(log_likelihood + log_prior, axis=1)
    for _ in range(2):
        pooled_prior = np.log(weights.sum(axis=0) + np.exp(log_prior))
        weights = scipy.special.softmax(log_likelihood + pooled_prior, axis=1)
    return weights


# The rows of a series' states. The block's level and slope are forecasts from the block's start.
_N_STATES = 7
_LEVEL, _SLOPE, _BLOCK_LEVEL, _BLOCK_SLOPE, _LOSS, _BLOCK_LOSS, _LOCAL_ERROR = range(_N_STATES)


@compile_in_place_kernel
def _run_smoothing(
    values: Array,
    factor: Array,
    error_weights: Array,
    parameters: Array,
    settings: tuple[int, float, float],
    states: Array,
) -> None:
    """Advance `states` (n_series, _N_STATES, n_models) through `values` (n_series, n_steps).

    `parameters` is (3, n_models), with α, β and φ. `settings` has the block length, the minimum
    squared seasonal factor and the local rate. A series starts at its first value.
    """
    block_length, min_squared_factor, local_rate = settings
    n_series, n_steps = values.shape
    for series in range(n_series):
        state = states[series]
        has_started = False
        for step in range(n_steps):
            value, seasonal = values[series, step], factor[series, step]
            is_observed = not np.isnan(value)
            if not (has_started or is_observed):
                continue
            starts_block = not has_started or (n_steps - step) % block_length == 0
            has_started = True
            gain = seasonal / max(seasonal**2, min_squared_factor)
            weight = error_weights[series, step]
            for k in range(state.shape[1]):
                if starts_block:
                    state[_BLOCK_LEVEL, k] = state[_LEVEL, k]
                    state[_BLOCK_SLOPE, k] = state[_SLOPE, k]
                state[_SLOPE, k] *= parameters[2, k]
                state[_LEVEL, k] += state[_SLOPE, k]
                state[_BLOCK_SLOPE, k] *= parameters[2, k]
                state[_BLOCK_LEVEL, k] += state[_BLOCK_SLOPE, k]
                if is_observed:
                    error = value - seasonal * state[_LEVEL, k]
                    state[_LOSS, k] += weight * error**2
                    state[_BLOCK_LOSS, k] += (
                        weight * (value - seasonal * state[_BLOCK_LEVEL, k]) ** 2
                    )
                    state[_LOCAL_ERROR, k] += local_rate * (abs(error) - state[_LOCAL_ERROR, k])
                    state[_LEVEL, k] += parameters[0, k] * gain * error
                    state[_SLOPE, k] += parameters[0, k] * parameters[1, k] * gain * error
