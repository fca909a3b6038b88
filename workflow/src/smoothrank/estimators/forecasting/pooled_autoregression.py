"""One direct multi-horizon regression for all series (Montero-Manso and Hyndman 2021).

Its regressors are moving averages at several rates, as in a heterogeneous autoregression (Corsi
2009), so that gaps need no imputation.
"""

from dataclasses import replace

import numpy as np

from smoothrank.estimators.forecasting.autoregression_features import (
    AutoregressionFeatures,
    build_features,
)
from smoothrank.estimators.forecasting.config import AUTOREGRESSION_CONFIG as CONFIG
from smoothrank.estimators.forecasting.decomposition import get_seasonal_effects
from smoothrank.estimators.forecasting.huber_ridge import fit_huber_ridge
from smoothrank.estimators.forecasting.panel import ForecastPaths, Panel
from smoothrank.utils.arrays import Array
from smoothrank.utils.series import compute_ewma, sum_by_series_group

_EPSILON = 1e-9


def forecast_by_autoregression(panel: Panel) -> ForecastPaths:
    """Forecast with seasonal lags; on the square-root scale if the panel is non-negative."""
    if panel.is_nonnegative:
        return _forecast_nonnegative_series(panel)
    # Series in different units share coefficients, so each is standardized. The median keeps the
    # scales equal where the units are.
    center = np.nanmean(panel.values, axis=1, keepdims=True)
    std = np.nanstd(panel.values, axis=1, keepdims=True) * panel.magnitudes
    scale = (std + np.minimum(np.median(std), CONFIG.max_scale_ratio * std)) / panel.magnitudes
    scale += _EPSILON
    paths = _forecast_series(replace(panel, values=(panel.values - center) / scale))
    return paths._replace(mean=center + scale * paths.mean, std=scale * paths.std)


def forecast_by_adjusted_autoregression(panel: Panel) -> ForecastPaths:
    """Forecast the seasonally adjusted series, without seasonal lags."""
    n_steps = panel.values.shape[1]
    factor, offset = get_seasonal_effects(panel)
    is_adjustable = panel.is_observed & (factor[:, :n_steps] > CONFIG.min_seasonal_factor)
    factor = np.where(is_adjustable.any(axis=1, keepdims=True), factor, 1)
    past_factor = np.where(factor > CONFIG.min_seasonal_factor, factor, np.nan)[:, :n_steps]
    adjusted = (panel.values - offset[:, :n_steps]) / past_factor
    paths = forecast_by_autoregression(replace(panel, values=adjusted, seasons=()))
    future_factor = factor[:, n_steps:]
    # The variance of intermittent values is proportional to their mean, as in a Poisson process.
    exponent = 1 / 2 if panel.is_intermittent else 1
    return paths._replace(
        mean=paths.mean * future_factor + offset[:, n_steps:],
        std=paths.std * np.maximum(future_factor, CONFIG.min_seasonal_factor) ** exponent,
    )


def _forecast_nonnegative_series(panel: Panel) -> ForecastPaths:
    """Forecast the square roots, unless the series are so intermittent that squaring is biased."""
    if panel.is_intermittent:
        paths = _forecast_series(panel)
        return paths._replace(mean=np.maximum(paths.mean, 0))
    paths = _forecast_series(replace(panel, values=np.sqrt(panel.values)))
    root = np.maximum(paths.mean, 0)
    mean = root**2 / (1 - np.minimum(panel.root_noise_fractions, CONFIG.max_noise_fraction))
    return paths._replace(mean=mean, std=paths.std * np.sqrt(4 * root**2 + 2 * paths.std**2))


def _forecast_series(panel: Panel) -> ForecastPaths:
    """Forecast `panel.values` as they are."""
    values = panel.values
    n_steps = values.shape[1]
    rng = np.random.default_rng(0)
    origins, horizons = _sample_training_pairs(panel, rng)
    n_pairs = len(origins)
    origins = np.append(origins, np.full(panel.horizon, n_steps - 1))
    horizons = np.append(horizons, np.arange(1, panel.horizon + 1))
    features = build_features(values, panel.seasons, origins, origins + horizons)
    scale, has_history = _estimate_error_scale(features.one_step_errors, origins)
    design = _Design(panel, features, scale)

    targets = values[:, (origins + horizons)[:n_pairs]] - features.prior_forecast[:, :n_pairs]
    series, pairs = np.nonzero(~np.isnan(targets) & has_history[:, :n_pairs])
    sample = rng.permutation(len(pairs))[: 2 * CONFIG.n_examples]
    series, pairs = series[sample], pairs[sample]
    example_scale = scale[series, pairs].astype(np.float32)
    example_design = design.select_rows(series, pairs) / example_scale[:, None]
    example_targets = targets[series, pairs].astype(np.float32) / example_scale
    recency = np.exp(CONFIG.recency_rate * (origins[pairs] / n_steps - 1))

    max_horizon = horizons[pairs].max(initial=1)
    n_knots = int(np.ceil(np.log(max_horizon) / np.log(CONFIG.horizon_ratio))) + 1
    knots = np.minimum(CONFIG.horizon_ratio ** np.arange(n_knots), max_horizon)
    mean = features.prior_forecast[:, n_pairs:].copy()
    std_ratio = np.zeros(panel.horizon)
    knot_ratio = 0.0 if len(pairs) else 1.0
    for knot, indicator in zip(knots, np.eye(n_knots), strict=True):
        hat = np.interp(horizons, knots, indicator)
        future = np.flatnonzero(hat[n_pairs:])
        if len(examples := np.flatnonzero(hat[pairs])):
            weights = (recency * hat[pairs])[examples]
            # Examples whose horizons overlap are correlated.
            ridge = CONFIG.ridge + CONFIG.group_ridge * design.is_shared * knot / n_steps
            ridge += CONFIG.ridge_per_column * len(ridge) / max(weights.sum() / np.sqrt(knot), 1)
            coefficients, abs_error = fit_huber_ridge(
                example_design[examples], example_targets[examples], weights, ridge
            )
            changes = design.predict_pairs(n_pairs + future, coefficients)
            mean[:, future] += hat[n_pairs + future] * changes
            knot_ratio = max(knot_ratio, np.sqrt(2) * abs_error)
        std_ratio += hat[n_pairs:] * knot_ratio
    # Beyond the trained horizons, the error grows as a random walk's.
    std_ratio *= np.sqrt(np.maximum(horizons[n_pairs:] / max_horizon, 1))
    noise_fraction = np.full(len(values), std_ratio[0] / (std_ratio[:n_steps].max() + _EPSILON))
    return ForecastPaths(mean, scale[:, n_pairs:] * std_ratio, noise_fraction)


def _sample_training_pairs(panel: Panel, rng: np.random.Generator) -> tuple[Array, Array]:
    """Sample distinct pairs of an origin and a horizon, preferring late and short ones."""
    n_steps = panel.values.shape[1]
    series_per_step = panel.is_observed.sum() / n_steps
    n_pairs = int(np.clip(CONFIG.n_examples / series_per_step, CONFIG.min_pairs, CONFIG.max_pairs))
    max_horizon = max(n_steps // 2, 1)
    horizons = ((max_horizon + 1) ** np.sqrt(rng.random(n_pairs)) * rng.random(n_pairs) + 1).astype(
        int
    )
    horizons = np.minimum(horizons, max_horizon)
    first_origin = min(round(panel.seasons[0].period) if panel.seasons else 2, n_steps // 2)
    n_origins = np.maximum(n_steps - horizons - first_origin, 0)
    origins = first_origin + (n_origins * np.sqrt(rng.random(n_pairs))).astype(int)
    pairs = np.unique(np.column_stack([origins, horizons])[n_origins > 0], axis=0)
    return pairs[:, 0], pairs[:, 1]


def _estimate_error_scale(errors: Array, origins: Array) -> tuple[Array, Array]:
    """Average the absolute one-step `errors` at each origin, and mask the origins that have any."""
    fast, slow = (
        compute_ewma(np.abs(errors), rate)[:, origins]
        for rate in (CONFIG.base_level_rate / 2, CONFIG.level_rates[-1])
    )
    final_scales = slow[:, -1][slow[:, -1] > 0]
    pooled_scale = np.median(final_scales) if len(final_scales) else _EPSILON
    scale = np.nan_to_num((fast + slow) / 2, nan=pooled_scale)
    return scale + CONFIG.pooled_scale_fraction * pooled_scale, ~np.isnan(slow)


class _Design:
    """The features, their means over groups, and the products of both with the relative scale.

    `is_shared` masks the columns that series share. The products are formed only as needed.
    """

    def __init__(self, panel: Panel, features: AutoregressionFeatures, scale: Array) -> None:
        columns = features.columns
        scale = scale.astype(np.float32)
        weights = (~np.isnan(features.prior_forecast) / scale)[:, :, None]
        weighted_summary = weights * columns[:, :, features.summary_indices]
        self.blocks = [columns] + [
            sum_by_series_group(weighted_summary, group_ids)
            / (sum_by_series_group(weights, group_ids) + _EPSILON)
            for group_ids in panel.groupings
        ]
        self.multipliers = [np.ones_like(scale)]
        if panel.groupings:
            self.multipliers.append(np.tanh(np.log(scale / np.median(scale, axis=0))))
        self._block_stops = np.cumsum([block.shape[2] for block in self.blocks])
        is_shared = np.arange(self._block_stops[-1]) >= columns.shape[2]
        self.is_shared = np.tile(is_shared, len(self.multipliers))

    def select_rows(self, series: Array, pairs: Array) -> Array:
        rows = np.hstack([block[series, pairs] for block in self.blocks])
        return np.hstack(
            [rows * multiplier[series, pairs, None] for multiplier in self.multipliers]
        )

    def predict_pairs(self, pairs: Array, coefficients: Array) -> Array:
        """Multiply by `coefficients` for every series, at the consecutive `pairs`."""
        span = slice(pairs[0], pairs[-1] + 1) if len(pairs) else slice(0)
        by_block = np.split(
            coefficients.reshape(len(self.multipliers), -1).T, self._block_stops[:-1]
        )
        terms = np.sum(
            [
                block[:, span] @ coefficient_block
                for block, coefficient_block in zip(self.blocks, by_block, strict=True)
            ],
            axis=0,
        )
        return np.sum(
            terms * np.stack([multiplier[:, span] for multiplier in self.multipliers], axis=2),
            axis=2,
        )
