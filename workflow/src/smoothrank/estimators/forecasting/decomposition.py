"""Classical seasonal decomposition, with indices shrunk toward those of related series."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from smoothrank.estimators.forecasting.panel import Panel, SeasonalPhases
from smoothrank.utils.arrays import Array
from smoothrank.utils.series import compute_moving_sum, sum_by_group, sum_by_series_group

_EPSILON = 1e-12


@dataclass(frozen=True)
class DecompositionConfig:
    """`memory` times √(number of periods) is the age, in periods, at which a weight falls by e,
    in a panel without gaps.

    A value's weight is its expected size relative to its series' mean, and at least
    `min_relative_level`. In pooling, a series' variance includes `seasonal_variance_fraction` of
    its seasonal variance, so that one extreme pattern does not dominate. With
    `min_smoothed_phases`, adjacent phases are pooled too.
    """

    memory: float = 0.85
    min_relative_level: float = 0.02
    seasonal_variance_fraction: float = 0.1
    min_smoothed_phases: int = 48


CONFIG = DecompositionConfig()


class SeasonalEffects(NamedTuple):
    """value = `factor` · adjusted value + `offset`, each (n_series, n_steps + horizon)."""

    factor: Array
    offset: Array


_EFFECTS_BY_PANEL: WeakKeyDictionary[Panel, SeasonalEffects] = WeakKeyDictionary()


def get_seasonal_effects(panel: Panel) -> SeasonalEffects:
    """Return the effects, which several forecasters share and none may modify."""
    if panel not in _EFFECTS_BY_PANEL:
        _EFFECTS_BY_PANEL[panel] = _estimate_seasonal_effects(panel)
    return _EFFECTS_BY_PANEL[panel]


def _estimate_seasonal_effects(panel: Panel) -> SeasonalEffects:
    """Backfit all seasonalities: as factors in a non-negative panel, and otherwise as offsets."""
    n_series, n_steps = panel.values.shape
    values = np.nan_to_num(panel.values)
    is_multiplicative = panel.is_nonnegative
    scale = 1.0 if is_multiplicative else np.nanstd(panel.values, axis=1, keepdims=True) + _EPSILON
    indices: dict[int, Array] = {}

    def combine_indices(n_times: int) -> SeasonalEffects:
        factor, offset = np.ones((n_series, n_times)), np.zeros((n_series, n_times))
        for position, index in indices.items():
            phases = panel.seasons[position].phases[:n_times]
            if is_multiplicative:
                factor *= np.maximum(1 + index, 0)[:, phases]
            else:
                offset += (index * scale)[:, phases]
        return SeasonalEffects(factor, offset)

    # With gaps or several periods, the trend depends on the season, and needs a second sweep.
    for _ in range(1 if len(panel.seasons) == 1 and panel.density == 1 else 2):
        for position, season in enumerate(panel.seasons):
            factor, offset = combine_indices(n_steps)
            sums, exposures = (
                compute_moving_sum(panel.is_observed * array, round(season.period))
                for array in (values - offset, factor)
            )
            indices.pop(position, None)
            factor, offset = combine_indices(n_steps)
            expected = sums / np.maximum(exposures, 1 / 2) * factor + offset
            weights = panel.is_observed * (
                np.maximum(expected, CONFIG.min_relative_level) if is_multiplicative else 1.0
            )
            deviations = panel.is_observed * (values - expected) / scale
            indices[position] = _estimate_indices(panel, season, deviations, weights)
    return combine_indices(n_steps + panel.horizon)


def _estimate_indices(
    panel: Panel, season: SeasonalPhases, deviations: Array, weights: Array
) -> Array:
    """Estimate Σ `deviations` / Σ `weights` at each phase, as (n_series, n_phases).

    The table, each label, adjacent phases and each series in turn add their mean residual, with
    James–Stein shrinkage.
    """
    n_steps = weights.shape[1]
    phases = season.phases[:n_steps]
    memory_steps = CONFIG.memory * np.sqrt(n_steps * season.period) / panel.density
    recency = np.exp(np.arange(1 - n_steps, 1) / memory_steps)

    def sum_by_phase(series: Array) -> Array:
        sums = sum_by_group(series * recency, phases)
        return np.pad(sums, ((0, 0), (0, season.phases.max() - phases.max())))

    def average_over_phases(array: Array, phase_weights: Array) -> Array:
        totals = phase_weights.sum(axis=1, keepdims=True) + _EPSILON
        return np.sum(phase_weights * array, axis=1, keepdims=True) / totals

    sums, exposures = sum_by_phase(deviations), sum_by_phase(weights)
    raw_indices = sums / (exposures + _EPSILON)
    residuals = deviations - weights * raw_indices[:, phases]
    sum_of_squares = (residuals**2 / (weights + _EPSILON)) @ recency
    counts = sum_by_phase(1.0 * (weights > 0))
    degrees_of_freedom = np.sum(
        counts - sum_by_phase((weights > 0) * recency) / (counts + _EPSILON), axis=1
    )
    # Without repeated phases, the seasonal variance stands in for the noise variance.
    seasonal_variance = average_over_phases(raw_indices**2, exposures)[:, 0]
    variance = (2 * sum_of_squares + seasonal_variance) / (2 * degrees_of_freedom + 1)
    pooling_variance = (
        variance + np.median(variance) + CONFIG.seasonal_variance_fraction * seasonal_variance
    )
    precision = 1 / (pooling_variance[:, None] + _EPSILON)
    sum_variances = sum_by_phase(weights * recency) * variance[:, None] * precision**2

    poolings: list[Callable[[Array], Array]] = [
        partial(sum_by_series_group, group_ids=ids) for ids in panel.groupings
    ]
    if sums.shape[1] >= CONFIG.min_smoothed_phases:
        poolings.append(_sum_adjacent_phases)
    indices = np.zeros(sums.shape)
    poolings.append(np.asarray)
    for pool in poolings:
        totals = pool(exposures * precision) + _EPSILON
        means = pool((sums - exposures * indices) * precision) / totals
        noise = pool(sum_variances) / totals**2
        signal = np.maximum(average_over_phases(means**2 - noise, totals), 0)
        indices += means * signal / (signal + noise + _EPSILON)
    return indices


def _sum_adjacent_phases(array: Array) -> Array:
    return np.roll(array, 1, axis=1) + array + np.roll(array, -1, axis=1)
